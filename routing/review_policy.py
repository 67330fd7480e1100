"""Decides whether a subtask's work, or a job's whole change, is due a review, and on which tier."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tierwork.config.schema import Tier
from tierwork.routing.route import Route
from tierwork.routing.tier_choice import highest


@dataclass(frozen=True, kw_only=True)
class Work:
    """What the decision depends on, besides the job's route."""

    review: str = "auto"  # the plan's wish: auto, always or never
    changed: bool = True
    checked: bool = True
    by_command: bool = False  # a `run` subtask made it, and no agent
    model_planned: bool = True  # as opposed to a plan that a person wrote or edited
    needs_reviewer: bool = False  # it names specialists, or has a criterion that only a reviewer can confirm
    final_review_follows: bool = False  # it replaces the reviews that R2 and a missing check call for
    red_flags: Callable[[], Sequence[str]] = tuple  # finding them reads files, so it is only done if they matter
    passed_on: Tier | None = None  # the tier of a verdict that it has passed already


def verdict_due(route: Route, work: Work) -> Tier | None:
    """The tier that must pass this work, or None if no verdict, or no further one, is due."""
    tier = route.floor.verdict_tier
    if work.passed_on and highest(tier, work.passed_on) == work.passed_on:
        return None
    if work.by_command:
        # A person's own command is taken as it is. A planner must not be able to get risky work past review with one.
        due = work.model_planned and ((work.changed and route.risk >= "R3") or bool(work.red_flags()))
        return tier if due else None
    asked = work.review == "always" or (work.review == "auto" and route.strategy.review == "always")
    unchecked = work.review == "auto" and not work.checked and not work.final_review_follows
    risky = work.changed and (route.risk >= "R3" if work.final_review_follows else route.floor.verdict)
    return tier if asked or unchecked or risky or work.needs_reviewer or work.red_flags() else None


@dataclass(frozen=True, kw_only=True)
class WholeChange:
    """What decides whether a job that started from a task can do without its final review."""

    subtasks: int
    proven_by_user_check: bool  # a check from the user failed before the job, and passes now
    tests_untouched: bool
    red_flags: bool
    all_checks_sound: bool  # none still fails or is flaky, and no setup or check had to be dropped
    verdict_due: bool  # its one subtask is due a verdict anyway, which the final review then gives
    goes_beyond_task: bool = False  # it has additions to the task or earlier work, which the checks were not given for


def final_review_due(route: Route, change: WholeChange, review_tier: Tier) -> Tier | None:
    """The final reviewer's tier, or None if there is independent evidence. A test by the author is not independent."""
    independent = change.proven_by_user_check and change.tests_untouched and not change.red_flags
    covers_all = change.subtasks == 1 and not change.goes_beyond_task
    if independent and covers_all and change.all_checks_sound and not change.verdict_due:
        return None
    # Below R2 the risk calls for no verdict, so it sets no floor for this one.
    return highest(review_tier, route.floor.verdict_tier) if route.floor.verdict else review_tier
