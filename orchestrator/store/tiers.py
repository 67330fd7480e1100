"""Chooses a subtask's tier, with the fleet's own attempts as the ladder's history."""

import random
from functools import lru_cache

from sqlmodel import col, select

from tierwork.config.schema import Tier
from tierwork.orchestrator.store.tables import REPLAY, Attempt, Subtask
from tierwork.orchestrator.store.transactions import Store, Tx, query
from tierwork.routing.ladder import MEMORY, Ladder, Try
from tierwork.routing.retries import highest

FRESH_SECONDS = 5


def starting(tx: Tx, subtask: Subtask) -> Tier:
    """The first of: the user's flag, the plan, a role or strategy that starts high, the ladder."""
    job, spec = tx.job, subtask.spec
    if spec.run:
        return "low"
    by_role: Tier | None = "high" if job.role(spec).tier == "high" else None
    wanted = job.order.tier or spec.tier or by_role or job.route.strategy.start_tier
    return allowed(tx, subtask, wanted or _ladder(tx, subtask).start(_dice(subtask)))


would_start = query(starting)


def allowed(tx: Tx, subtask: Subtask, tier: Tier) -> Tier:
    """That tier, lifted to the floor of the job's risk."""
    writes = not subtask.spec.run and tx.job.role(subtask.spec).writes
    return highest(tier, tx.job.route.floor.lowest_writer) if writes else tier


def above(tx: Tx, subtask: Subtask) -> Tier:
    return _ladder(tx, subtask).climb(subtask.tier or "low", _dice(subtask))


def spending_cap(tx: Tx, subtask: Subtask) -> float | None:
    """The most that one attempt may spend. A tier that the user set has no cap."""
    order = tx.job.order
    if order.tier or (order.own_plan and subtask.spec.tier):
        return None
    return _ladder(tx, subtask).cap(subtask.tier or "low")


def _dice(subtask: Subtask) -> random.Random:
    return random.Random(f"{subtask.job_id} {subtask.id} {subtask.attempt}")


@lru_cache(maxsize=2)
def _recent_ladders(store: Store, period: int) -> dict[tuple[str, ...], Ladder]:
    return {}


def _ladder(tx: Tx, subtask: Subtask) -> Ladder:
    policy, category, family = tx.job.settings.ladder, tx.job.route.category, tx.job.role(subtask.spec).family
    ladders = _recent_ladders(tx.store, int(tx.now // FRESH_SECONDS))
    if (policy, category, family) not in ladders:
        ladders[policy, category, family] = Ladder(policy, _history(tx, category, family))
    return ladders[policy, category, family]


def _history(tx: Tx, category: str, family: str) -> list[Try]:
    columns = (Attempt.tier, Attempt.model, Attempt.outcome, Attempt.cost_usd, Attempt.first)
    latest = (
        select(*columns)  # type: ignore[call-overload]
        .where(Attempt.category == category, Attempt.family == family, Attempt.model != REPLAY)
        .where(col(Attempt.outcome).in_(("accepted", "rejected", "promoted")))
        .order_by(col(Attempt.ended_at).desc())
        .limit(MEMORY)
    )
    return [
        Try(tier, outcome == "accepted", cost_usd, first)
        for tier, model, outcome, cost_usd, first in reversed(tx.execute(latest).all())
        if model == tx.store.settings.tiers[tier].model
    ]
