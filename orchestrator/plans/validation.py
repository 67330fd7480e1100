"""Turns a plan as it was written into the plan that runs, or says what is wrong with it."""

import re
from collections.abc import Collection, Iterable, Sequence
from typing import Any, TypeVar

from tierwork.config.errors import TierworkError
from tierwork.config.providers import NO_WEB_SEARCH
from tierwork.config.settings import JobSettings
from tierwork.orchestrator.plans import graph
from tierwork.orchestrator.plans.for_each import expand
from tierwork.orchestrator.plans.schema import Plan, PlanSettings, SubtaskSpec, inside
from tierwork.routing.project.diff.scope import unshared
from tierwork.routing.project.paths import is_glob, matches
from tierwork.routing.risk import Rating, rate_paths, rate_text
from tierwork.routing.roles import find_role
from tierwork.routing.strategies import Strategy

MAX_PARTS = 12
C = TypeVar("C", bound=PlanSettings)


def with_settings(plan: C, settings: JobSettings, goal: str = "", *, by_person: bool = False) -> C:
    """Adds what the user set. A model can add to that, but take nothing away."""
    protected = list(dict.fromkeys([*plan.protected, *protected_paths(settings)]))
    changes: dict[str, Any] = {"goal": plan.goal or goal, "protected": protected}
    for switch in ("network", "web"):
        if switch in settings.model_fields_set and not (by_person and switch in plan.model_fields_set):
            changes[switch] = getattr(settings, switch)
    return plan.model_copy(update=changes)


def protected_paths(settings: JobSettings) -> list[str]:
    try:
        return list(map(inside, settings.protected))
    except ValueError as error:
        raise TierworkError("invalid-settings", f"protected: {error}.") from error


def check_web(plan: PlanSettings, has_web_search: bool) -> None:
    if plan.web and not has_web_search:
        raise _error(NO_WEB_SEARCH)


def validate(
    plan: Plan,
    files: Sequence[str],
    *,
    allow_network: bool,
    has_web_search: bool = True,
    met: Collection[str] = (),
) -> Plan:
    """Expands `for_each` over these files, and checks all that holds for any plan."""
    subtasks = expand(plan.subtasks, files)
    graph.layers(subtasks, met)
    if plan.network and not allow_network:
        raise _error("The plan asks for `network: true`, which the operator's sandbox.allow_network forbids.")
    check_web(plan, has_web_search)
    for spec in subtasks:
        _check_subtask(spec, plan)
    ids = {*met, *(spec.id for spec in (*plan.subtasks, *subtasks))}
    for criterion in plan.criteria:
        if criterion.subtask and criterion.subtask not in ids:
            raise _error(f"The criterion {criterion.text!r} names {criterion.subtask}, which is not a subtask.")
    return plan.model_copy(update={"subtasks": subtasks})


def _check_subtask(spec: SubtaskSpec, plan_settings: PlanSettings) -> None:
    role = find_role(spec.role, plan_settings.roles)
    if spec.outputs and not role.writes:
        raise _error(f"Subtask {spec.id} has outputs, but its role {role.name} cannot change files.")
    for name in spec.reviewers:
        find_role(name, plan_settings.roles)
    if barred := [path for path in spec.outputs if not is_glob(path) and matches(path, plan_settings.protected)]:
        raise _error(f"Subtask {spec.id} has the output {barred[0]}, which is protected.")


def within_strategy(plan: Plan, strategy: Strategy) -> None:
    """Checks what the job's strategy asks of a plan that is otherwise valid."""
    for spec in plan.subtasks:
        family = find_role(spec.role, plan.roles).family
        if family not in strategy.families:
            allowed = ", ".join(strategy.families)
            raise _error(f"Subtask {spec.id} would change files or has a role of the {family} family. Use: {allowed}.")
    if strategy.disjoint_owners and (pairs := graph.sharing_outputs(plan.subtasks, plan.shared)):
        raise _error(f"Subtasks {pairs[0]} share outputs in one layer. Give a file one owner.")


def reviewed(specs: Sequence[SubtaskSpec]) -> list[SubtaskSpec]:
    """A model cannot turn review off."""
    return [spec.model_copy(update={"review": "auto"}) if spec.review == "never" else spec for spec in specs]


def validate_parts(parts: Sequence[SubtaskSpec], whole: SubtaskSpec, plan_settings: PlanSettings) -> list[SubtaskSpec]:
    """The parts of a split, with the same scope and review as the subtask that they replace."""
    if not 2 <= len(parts) <= MAX_PARTS or any(part.for_each for part in parts):
        raise _error(f"Give between 2 and {MAX_PARTS} subtasks, none with `for_each`.")
    order = graph.layers(parts)
    strict = whole.review == "always" or (whole.review == "auto" and not whole.checks and not whole.interim_checks)
    validated = []
    for part in reviewed(parts):
        _check_subtask(part, plan_settings)
        own = unshared(part.outputs, plan_settings.shared)
        if outside := [path for path in own if whole.outputs and not matches(path, whole.outputs)]:
            raise _error(f"Subtask {part.id} has the output {outside[0]}, which is outside your own outputs.")
        if part.run:  # it would be the one way to change files with no verdict
            raise _error(f"Subtask {part.id} needs a brief; a split cannot add `run` commands.")
        changes = {
            "outputs": part.outputs or (whole.outputs if find_role(part.role, plan_settings.roles).writes else []),
            "review": "always" if strict else part.review,
            "reviewers": list(dict.fromkeys([*whole.reviewers, *part.reviewers])),
        }
        validated.append(part.model_copy(update=changes))
    if whole.interim_checks:  # its other checks run with the final ones, but these would never run
        (last,) = (part for part in validated if part.id == order[-1][-1])
        others = [part for part in validated if part is not last]
        due = {"deps": [part.id for part in others], "interim_checks": [*last.interim_checks, *whole.interim_checks]}
        return [*others, last.model_copy(update=due)]
    return validated


def rate_plan(plan: Plan, *, by_person: bool) -> Rating:
    """The rules on what a plan declares. A person's words are the task's text; a model's are not."""
    roles = [find_role(spec.role, plan.roles) for spec in plan.subtasks]
    if not any(spec.run or role.runs_commands for spec, role in zip(plan.subtasks, roles, strict=True)):
        return Rating("R0")
    texts = [spec.run for spec in plan.subtasks]
    if by_person:
        texts += [plan.goal, *(text for s in plan.subtasks for text in (s.name, s.brief, s.acceptance, *s.steps))]
    ratings = [rate_text(*filter(None, texts)), *(rate_paths([*s.outputs, *plan.shared]) for s in plan.subtasks)]
    worst = max([Rating("R1"), *ratings], key=lambda rating: rating.level)
    if worst.level < "R4" and not any(role.writes for role in roles):  # only an act outside the workspace would last
        return Rating("R0")
    return Rating(worst.level, worst.reasons, frozenset().union(*(rating.kinds for rating in ratings)))


def rate_commands(commands: Iterable[str | None]) -> Rating:
    """A setup or a check runs in a checkout that is thrown away, so only an act outside the workspace counts."""
    # This variable chooses a kind of build, and names no place that a command acts on.
    texts = [command.replace("NODE_ENV=production", "") for command in commands if command]
    steps = [step for text in texts for step in re.split(r"&&|\|\||[;\n]", text)]
    # The rules read a clause from its verb on, so each step is also rated without the program that runs it.
    rating = rate_text(
        *texts, *steps, *(re.sub(r"^\s*(?:echo|make|just|(?:ba)?sh|\w+ run)\s+", "", step) for step in steps)
    )
    return rating if rating.level == "R4" else Rating("R0")


def _error(message: str) -> TierworkError:
    return TierworkError("invalid-plan", message)
