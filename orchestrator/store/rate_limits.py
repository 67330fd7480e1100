"""Holds the whole fleet's calls to a model within the operator's limits, and back after the API's refusal."""

from sqlmodel import col, func, select

from tierwork.orchestrator.store.db import lock_fleet
from tierwork.orchestrator.store.tables import Call, Throttle
from tierwork.orchestrator.store.transactions import Tx, fleet_transition


def wait_for(tx: Tx, model: str, likely_tokens: int) -> float:
    """The seconds until a call of this size is worth trying again; 0 if it may start now."""
    if (throttle := tx.row(Throttle, model)) and throttle.until > tx.now:
        return throttle.until - tx.now
    tiers = [tier for tier in tx.store.settings.tiers.values() if model in (tier.model, tier.backup_model)]
    max_requests = min((tier.requests_per_minute for tier in tiers if tier.requests_per_minute), default=None)
    max_tokens = min((tier.tokens_per_minute for tier in tiers if tier.tokens_per_minute), default=None)
    if not max_requests and not max_tokens:
        return 0
    lock_fleet(tx.connection)
    recent = select(func.count(), func.sum(Call.tokens), func.min(Call.started_at))
    count, tokens, oldest = tx.execute(recent.where(col(Call.started_at) > tx.now - 60, Call.model == model)).one()
    if count and (count >= (max_requests or count + 1) or (max_tokens and tokens + likely_tokens > max_tokens)):
        return float(min(oldest + 60 - tx.now, 5))
    return 0


@fleet_transition
def throttle(tx: Tx, model: str, seconds: float) -> None:
    """Holds back every worker's calls to this model."""
    lock_fleet(tx.connection)
    before = tx.row(Throttle, model)
    tx.put(Throttle(model=model, until=max(tx.now + seconds, before.until if before else 0)))
