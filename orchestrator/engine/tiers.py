"""Chooses a subtask's tier, with the fleet's own attempts as the ladder's history."""

import random
from functools import lru_cache

from sqlalchemy import and_, or_, select

from tierwork.config.schema import Tier
from tierwork.orchestrator.model.states import AttemptOutcome, SubtaskKind
from tierwork.orchestrator.store.tables import REPLAY, Attempt, Subtask
from tierwork.orchestrator.store.transactions import Store, Tx, query
from tierwork.routing.ladder import MEMORY, Ladder, Try
from tierwork.routing.tier_choice import pick_tier

FRESH_SECONDS = 5


def choose(tx: Tx, subtask: Subtask, *, climb: bool = False) -> Tier:
    """The tier of its next attempt."""
    job, spec = tx.job, subtask.spec
    if subtask.kind == SubtaskKind.COMMAND:  # no agent works on it, so any queue would do
        return "low"
    if job.request.stays_on_tier and job.request.tier:
        return job.request.tier
    return pick_tier(
        job.route,
        job.role(spec),
        requested=job.request.tier or spec.tier,
        current=subtask.tier,
        climb=climb,
        ladder=lambda: _ladder(tx, subtask),
        rng=random.Random(f"{subtask.job_id} {subtask.id} {subtask.attempt}"),
    )


would_start = query(choose)


def spending_cap(tx: Tx, subtask: Subtask) -> float | None:
    """The most that one attempt may spend. A tier that the user set has no cap."""
    request = tx.job.request
    if request.tier or (subtask.spec.tier and not request.model_plans):
        return None
    return _ladder(tx, subtask).cap(subtask.tier or "low")


@lru_cache(maxsize=2)
def _recent_ladders(store: Store, period: int) -> dict[tuple[str, ...], Ladder]:
    return {}


def _ladder(tx: Tx, subtask: Subtask) -> Ladder:
    policy, category, family = tx.job.settings.ladder, tx.job.route.category, tx.job.role(subtask.spec).family
    ladders = _recent_ladders(tx.store, int(tx.now // FRESH_SECONDS))
    if (policy, category, family) not in ladders:
        ladders[policy, category, family] = Ladder(policy, history(tx, category, family))
    return ladders[policy, category, family]


def history(tx: Tx, category: str, family: str) -> list[Try]:
    """The latest attempts, oldest first, that were made with the model and the effort that their tier has now."""
    rungs = (
        and_(Attempt.tier == name, Attempt.model == tx.store.settings.model(name).id, Attempt.effort == tier.effort)
        for name, tier in tx.store.settings.tiers.items()
    )
    latest = (
        select(Attempt.tier, Attempt.outcome, Attempt.cost_usd, Attempt.first)
        .where(Attempt.category == category, Attempt.family == family, Attempt.model != REPLAY, ~Attempt.inconclusive)
        .where(Attempt.outcome.in_((AttemptOutcome.ACCEPTED, AttemptOutcome.REJECTED, AttemptOutcome.PROMOTED)))
        .where(or_(*rungs))
        .order_by(Attempt.ended_at.desc())
        .limit(MEMORY)
    )
    return [
        Try(tier, outcome == AttemptOutcome.ACCEPTED, cost_usd, first)
        for tier, outcome, cost_usd, first in reversed(tx.execute(latest).all())
        if tier
    ]
