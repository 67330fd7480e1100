"""Which tier tries a subtask next, and what one attempt may spend. docs/concepts/ladder.md gives the reasoning."""

import random
from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from tierwork.config.schema import TIERS, Tier

Policy = Literal["balanced", "thorough"]

MEMORY = 1000  # the latest attempts count; older ones are forgotten
WARM_AFTER = 20  # accepted attempts, all tiers together
BORROWED = 5  # what a tier's first tries say about its later ones, and the reverse, in attempts
SAMPLING_SHARE = 0.2  # of choices, made on prices with random noise: the fewer attempts, the more noise
EXPLORATION_SHARE = 0.01  # of choices, offered to a tier at random
CAP_AFTER = 5  # accepted attempts on the tier
CAP_MARGIN = 1.25
TAIL_POWER = 0.25
OUTLIER_SHARE = 0.03  # of the results of lower tiers


@dataclass(frozen=True)
class Try:
    """An attempt that has ended. It is `first` if no lower tier had failed on its subtask before."""

    tier: Tier
    accepted: bool
    cost_usd: float
    first: bool


class _Price(NamedTuple):
    usd: float
    attempts: float


class Ladder:
    """The choices for one kind of work. They depend only on `history`, oldest first, and on the `rng` passed in."""

    def __init__(self, policy: Policy, history: Iterable[Try] = ()) -> None:
        self._policy = policy
        self._history: deque[Try] = deque()
        self._costs: dict[tuple[Tier, bool, bool], deque[float]] = defaultdict(deque)  # by tier, first, accepted
        self._latest: dict[Tier, deque[Try]] = {tier: deque(maxlen=2) for tier in TIERS}
        for try_ in history:
            self.learn(try_)

    def learn(self, try_: Try) -> None:
        self._history.append(try_)
        self._costs[try_.tier, try_.first, try_.accepted].append(try_.cost_usd)
        self._latest[try_.tier].append(try_)
        if len(self._history) > MEMORY:
            old = self._history.popleft()
            self._costs[old.tier, old.first, old.accepted].popleft()

    def start(self, rng: random.Random) -> Tier:
        return self._choose(TIERS, rng, first=True) if self._adapts() else "low"

    def climb(self, tier: Tier, rng: random.Random) -> Tier:
        """A higher tier than the one that fell short, if there is one."""
        if tier != "low":
            return "high"
        if self._policy == "thorough":
            return "medium"
        # Fix rounds are few, and what `low` fails `medium` mostly fails too, so `medium` is used only if it pays.
        return self._choose(TIERS[1:], rng, first=False) if self._adapts() else "high"

    def cap(self, tier: Tier) -> float | None:
        """The most that one attempt on this tier should spend, in USD; None if there is no cap."""
        if not self._adapts():
            return None
        costs = sorted(self._costs[tier, True, True] + self._costs[tier, False, True], reverse=True)
        if len(costs) < CAP_AFTER:
            return None
        # Lower tiers solve a few subtasks that the top one would not. That makes up for its costliest few.
        outliers = int(self._accepted(TIERS[:-1]) * OUTLIER_SHARE) if tier == "high" else 0
        highest, median = costs[min(outliers, len(costs) // 5)], costs[len(costs) // 2]
        # A cap hides what lies beyond it: if the work has grown, only an uncapped attempt can show that.
        if not median or all(not try_.accepted and try_.cost_usd > highest for try_ in self._latest[tier]):
            return None
        # The highest cost so far is a poor guide if costs are few or widely spread, so the margin is larger then.
        return highest * (max(CAP_MARGIN, (highest / median) ** TAIL_POWER) + 3 / len(costs))

    def _accepted(self, tiers: Sequence[Tier]) -> int:
        return sum(len(self._costs[tier, first, True]) for tier in tiers for first in (True, False))

    def _adapts(self) -> bool:
        return self._policy == "balanced" and self._accepted(TIERS) >= WARM_AFTER

    def _choose(self, tiers: Sequence[Tier], rng: random.Random, *, first: bool) -> Tier:
        """The tier with the lowest price, or now and then another, to keep its price known."""
        known = {tier: price for tier in tiers if (price := self._price(tier, first))}
        if not known:
            return tiers[-1]
        if rng.random() < SAMPLING_SHARE:
            prices = {tier: known.get(tier, _Price(max(known.values()).usd, 1)) for tier in tiers}
            return min(tiers, key=lambda tier: prices[tier].usd * rng.lognormvariate(0, prices[tier].attempts ** -0.5))
        best, other = min(known, key=known.__getitem__), rng.choice(list(known))
        # A tier that is ten times as expensive is tried a tenth as often, which keeps the cost of exploring small.
        return other if rng.random() * known[other].usd < EXPLORATION_SHARE * known[best].usd else best

    def _price(self, tier: Tier, first: bool) -> _Price | None:
        """What one accepted result costs on this tier; None if nothing is known."""
        own, other = self._record(tier, first), self._record(tier, not first)
        weight = BORROWED / max(other[0], BORROWED)
        attempts, accepted, spent = (mine + weight * theirs for mine, theirs in zip(own, other, strict=True))
        if not attempts:
            return None
        rate = 1 if tier == "high" else (accepted + 0.5) / (attempts + 1)
        return _Price(spent / attempts / rate, attempts)

    def _record(self, tier: Tier, first: bool) -> tuple[int, int, float]:
        """How many attempts count toward the price, how many of them were accepted, and what they cost."""
        accepted = self._costs[tier, first, True]
        # What the top tier fails reaches it by every route, so no choice of route saves that money.
        failed = () if tier == "high" else self._costs[tier, first, False]
        return len(accepted) + len(failed), len(accepted), sum(accepted) + sum(failed)
