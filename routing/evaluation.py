"""Measures routing against recorded outcomes and labelled tasks, both given as JSON Lines."""

import json
import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Annotated, Any, Literal, TypeVar, get_args

from pydantic import BaseModel, Field, NonNegativeInt, StringConstraints, ValidationError

from tierwork.config.errors import TierworkError
from tierwork.config.schema import TIERS, AnyCase, Tier, explain
from tierwork.routing.ladder import Ladder, Policy, Try
from tierwork.routing.retries import after_rejection
from tierwork.routing.route import OpenAnswer
from tierwork.routing.strategies import Category, strategies

MAX_SHUFFLES = 40
TASKS_TO_REPLAY = 20_000  # over all shuffles: a long file averages itself
OPEN_ANSWERS = get_args(OpenAnswer)
TOO_LIGHT = 3  # the weight of too light a route, which ships a bug where too heavy a one only wastes money
BINS = 5
_RECORDED = '{"low": {"solved": true, "cost_usd": 0.02}, "medium": {…}, "high": {…}}'
_LABELLED = '{"task": "Fix a typo", "category": "simple"}'

Line = TypeVar("Line", bound=BaseModel)


class _Outcome(BaseModel):
    solved: bool
    cost_usd: float = Field(ge=0, allow_inf_nan=False)
    calls: NonNegativeInt = 0


class _Recorded(BaseModel):
    low: _Outcome
    medium: _Outcome
    high: _Outcome


@dataclass(frozen=True)
class _Attempt:
    """A recorded outcome as it would have ended under a limit. A stopped attempt has no result for the checks."""

    solved: bool
    cost_usd: float
    stopped: bool = False


_Task = Mapping[Tier, _Attempt]


@dataclass(frozen=True, kw_only=True)
class Review:
    """The rest of a job, which recorded outcomes lack. docs/concepts/ladder.md gives the source of each default."""

    cost_usd: float = 0.07
    false_pass: float = 0.73  # of wrong results
    false_fail: float = 0.2  # of right results
    profile_usd: float = 0.0005
    fix_share: float = 0.25  # what a fix on the same tier costs, against the attempt
    max_fix_rounds: int = 3


class _Labelled(BaseModel):
    task: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
    category: Annotated[Literal[Category, OpenAnswer], AnyCase]


def evaluate_ladder(
    text: str,
    file: str,
    max_turns: Mapping[Tier, int] | None = None,
    false_accept: float = 0,
    review: Review | None = None,
) -> list[dict[str, Any]]:
    """The share solved and the mean cost per task: of each tier alone, and of each policy of the ladder.

    The checks pass a wrong result with the probability `false_accept`. With a `review`, every row has it but the last.
    """
    tasks = [
        {tier: _within_turns(getattr(line, tier), max_turns[tier] if max_turns else None) for tier in TIERS}
        for line in _read_lines(text, file, _Recorded, _RECORDED)
    ]
    seeds = range(min(MAX_SHUFFLES, max(1, TASKS_TO_REPLAY // len(tasks))))
    results: dict[str, list[_Attempt]] = {tier: [task[tier] for task in tasks] for tier in TIERS}
    unreviewed = results["high"]
    policies: list[Policy | Tier] = [*(TIERS if review else ()), "thorough", "balanced"]
    for policy in policies:
        results[policy] = [result for seed in seeds for result in _replay(policy, tasks, false_accept, review, seed)]
    if review:
        results["high_unreviewed"] = unreviewed
    return [
        {"name": name, "solved": fmean(r.solved for r in ends), "cost_usd": fmean(r.cost_usd for r in ends)}
        for name, ends in results.items()
    ]


def _within_turns(recorded: _Outcome, max_turns: int | None) -> _Attempt:
    if max_turns is not None and recorded.calls > max_turns:
        return _Attempt(False, recorded.cost_usd * (max_turns / recorded.calls), stopped=True)
    return _Attempt(recorded.solved, recorded.cost_usd)


def _replay(
    policy: Policy | Tier, tasks: Sequence[_Task], false_accept: float, review: Review | None, seed: int
) -> list[_Attempt]:
    """One pass of a ladder that starts with no history."""
    rng = random.Random(seed)
    ladder = Ladder(policy) if policy in ("thorough", "balanced") else _OneTier(policy)
    shuffled = rng.sample(tasks, len(tasks))
    if review:
        return [_reviewed_work(task, ladder, false_accept, review, rng) for task in shuffled]
    return [_work(task, ladder, false_accept, rng) for task in shuffled]


class _OneTier(Ladder):
    def __init__(self, tier: Tier) -> None:
        super().__init__("thorough")  # which sets no cap
        self._tier = tier

    def start(self, rng: random.Random) -> Tier:
        return self._tier

    def climb(self, tier: Tier, rng: random.Random) -> Tier:
        return self._tier


def _within_cap(attempt: _Attempt, cap: float | None) -> _Attempt:
    return _Attempt(False, cap, stopped=True) if cap is not None and attempt.cost_usd > cap else attempt


def _work(task: _Task, ladder: Ladder, false_accept: float, rng: random.Random) -> _Attempt:
    """The ladder sees only the attempts that it chose, and learns what the checks said of them, right or wrong."""
    tier, spent, first = ladder.start(rng), 0.0, True
    while True:
        attempt = _within_cap(task[tier], ladder.cap(tier))
        accepted = attempt.solved or (not attempt.stopped and rng.random() < false_accept)
        ladder.learn(Try(tier, accepted, attempt.cost_usd, first))
        spent += attempt.cost_usd
        if accepted or tier == "high":
            return _Attempt(attempt.solved, spent)
        tier, first = ladder.climb(tier, rng), False


def _reviewed_work(task: _Task, ladder: Ladder, false_accept: float, review: Review, rng: random.Random) -> _Attempt:
    """As a job of one subtask goes. Only a tier's own outcome is recorded, so a fix on that tier does not change it."""
    start = tier = ladder.start(rng)
    attempt, spent, fix_rounds = _within_cap(task[tier], ladder.cap(tier)), review.profile_usd, 0
    while True:
        reviewed = attempt.solved or (not attempt.stopped and rng.random() < false_accept)
        accepted = reviewed and rng.random() < (1 - review.false_fail if attempt.solved else review.false_pass)
        cost_usd = attempt.cost_usd + (review.cost_usd if reviewed else 0)
        ladder.learn(Try(tier, accepted, cost_usd, first=tier == start))
        spent += cost_usd
        move = "climb" if attempt.stopped else after_rejection(fix_rounds, review.max_fix_rounds)
        if accepted or move == "fault":
            return _Attempt(accepted and attempt.solved, spent)
        fix_rounds += not attempt.stopped
        if move == "climb" and (higher := ladder.climb(tier, rng)) != tier:
            tier, attempt = higher, _within_cap(task[higher], ladder.cap(higher))
        elif attempt.stopped:
            return _Attempt(False, spent)
        else:
            attempt = _Attempt(attempt.solved, review.fix_share * task[tier].cost_usd)


def read_labelled(text: str, file: str) -> list[tuple[str, str]]:
    """Each line's task and category. Other keys are ignored."""
    return [(line.task, line.category) for line in _read_lines(text, file, _Labelled, _LABELLED)]


def evaluate_routes(pairs: Sequence[tuple[str, str, float]]) -> dict[str, Any]:
    """Scores one or more (labelled category, predicted category, confidence), as docs/concepts/ladder.md defines."""
    confusion: dict[str, Counter[str]] = defaultdict(Counter)
    for labelled, predicted, _ in pairs:
        confusion[labelled][predicted] += 1
    open_labelled = [predicted in OPEN_ANSWERS for labelled, predicted, _ in pairs if labelled in OPEN_ANSWERS]
    open_wrongly = [predicted in OPEN_ANSWERS for labelled, predicted, _ in pairs if labelled not in OPEN_ANSWERS]
    bins = _calibration((confidence, labelled == predicted) for labelled, predicted, confidence in pairs)
    return {
        "tasks": len(pairs),
        "confusion": {labelled: dict(row) for labelled, row in sorted(confusion.items())},
        "accuracy": fmean(labelled == predicted for labelled, predicted, _ in pairs),
        "open_set_accuracy": fmean(open_labelled) if open_labelled else None,
        "false_open_rate": fmean(open_wrongly) if open_wrongly else None,
        "calibration": bins,
        "calibration_error": sum(b["tasks"] * abs(b["confidence"] - b["accuracy"]) for b in bins) / len(pairs),
        "cost_weighted_error": fmean(_error_cost(labelled, predicted) for labelled, predicted, _ in pairs),
    }


def _calibration(answers: Iterable[tuple[float, bool]]) -> list[dict[str, float]]:
    bins = defaultdict(list)
    for confidence, right in answers:
        bins[min(int(confidence * BINS), BINS - 1)].append((confidence, right))
    return [
        {"tasks": len(held), "confidence": fmean(c for c, _ in held), "accuracy": fmean(right for _, right in held)}
        for _, held in sorted(bins.items())
    ]


def _error_cost(labelled: str, predicted: str) -> float:
    if labelled == predicted:
        return 0
    return TOO_LIGHT if _weight(predicted) < _weight(labelled) else 1


def _weight(category: str) -> float:
    if category == "mixed":
        return strategies()["medium_change"].weight
    return strategies()["spec_driven" if category in OPEN_ANSWERS else category].weight


def _read_lines(text: str, file: str, form: type[Line], example: str) -> list[Line]:
    def invalid(problem: str) -> TierworkError:
        return TierworkError("invalid-input", f"{file}: {problem}. Put one JSON object on each line, such as {example}")

    lines = []
    for number, line in enumerate(text.split("\n"), 1):
        try:
            if line.strip():
                lines.append(form.model_validate(json.loads(line)))
        except ValidationError as error:
            raise invalid(f"Line {number}: {'; '.join(explain(error).splitlines())}") from error
        except (ValueError, RecursionError) as error:
            raise invalid(f"Line {number} is not JSON") from error
    if not lines:
        raise invalid("It holds no tasks")
    return lines
