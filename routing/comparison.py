"""Scores policies that worked on the same tasks, with 95% intervals."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from statistics import fmean, quantiles

Interval = tuple[float, float]
Z = 1.96
MIN_TASKS = 10
MARGIN = 0.1  # solve rates that are known this closely are known well enough
RESAMPLES = 2000


@dataclass(frozen=True)
class Result:
    """`state` is the job's own opinion of its work, and `solved` that of the hidden tests."""

    policy: str
    job: str
    state: str
    solved: bool
    cost_usd: float
    confidence: float | None = None  # the final reviewer's, if it passed the work

    @property
    def is_false_accept(self) -> bool:
        return self.state == "succeeded" and not self.solved

    @property
    def outcome(self) -> str:
        return "solved" if self.solved else "wrongly accepted" if self.is_false_accept else "not solved"


@dataclass(frozen=True)
class Score:
    name: str
    tasks: int
    solved: int
    false_accepts: int
    cost_usd: float
    solved_interval: Interval
    false_accepts_interval: Interval
    cost_per_task_interval: Interval | None


def score(name: str, results: Sequence[Result]) -> Score:
    tasks, costs = len(results), [one.cost_usd for one in results]
    solved, wrong = sum(one.solved for one in results), sum(one.is_false_accept for one in results)
    total = round(sum(costs), 6)
    return Score(name, tasks, solved, wrong, total, wilson(solved, tasks), wilson(wrong, tasks), _bootstrap(costs))


def wilson(hits: int, tries: int) -> Interval:
    if not tries:
        return 0, 1
    centre = (hits + Z**2 / 2) / (tries + Z**2)
    half = Z * math.sqrt(hits * (tries - hits) / tries + Z**2 / 4) / (tries + Z**2)
    return round(max(0, centre - half), 4), round(min(1, centre + half), 4)


def _bootstrap(values: Sequence[float]) -> Interval | None:
    """Of the mean. Costs have a long tail, for which a symmetric interval would reach below zero."""
    if len(values) < 2:
        return None
    rng = random.Random(0)
    cuts = quantiles((fmean(rng.choices(values, k=len(values))) for _ in range(RESAMPLES)), n=40)
    return round(cuts[0], 6), round(cuts[-1], 6)


def is_too_small(solved: Sequence[Sequence[bool]]) -> bool:
    """Whether some two policies can be called neither different nor alike. Each has a row, with a column per task."""
    if len(solved[0]) < MIN_TASKS:
        return True
    if len(solved) == 1:
        low, high = wilson(sum(solved[0]), len(solved[0]))
        return high - low > 2 * MARGIN
    differences = (_difference(one, other) for one, other in combinations(solved, 2))
    return any(low <= 0 <= high and max(-low, high) > MARGIN for low, high in differences)


def _difference(one: Sequence[bool], other: Sequence[bool]) -> Interval:
    """Agresti and Min's interval for the difference of paired proportions."""
    pairs = list(zip(one, other, strict=True))
    wins, losses, total = pairs.count((True, False)) + 0.5, pairs.count((False, True)) + 0.5, len(pairs) + 2
    half = Z * math.sqrt(wins + losses - (wins - losses) ** 2 / total) / total
    return (wins - losses) / total - half, (wins - losses) / total + half
