"""Sums over all the jobs that are stored, for the metrics."""

from dataclasses import dataclass

from sqlalchemy import select
from sqlmodel import col, func

from tierwork.orchestrator.store.budget import midnight
from tierwork.orchestrator.store.tables import REPLAY, Attempt, Call, Event, Job
from tierwork.orchestrator.store.transactions import Tx, fleet_query

TOKEN_KINDS = ("input", "output", "cache_read", "cache_write")


@dataclass(frozen=True)
class Tallies:
    jobs: dict[str, int]  # by state
    attempts: dict[tuple[str, str], int]  # by tier and outcome
    tokens: dict[tuple[str, str], int]  # by tier and kind
    cost_usd: dict[str, float]  # by tier
    today_usd: float  # as the daily budget counts it: with what is reserved
    lost_leases: int


@fleet_query
def take(tx: Tx) -> Tallies:
    jobs = select(col(Job.state), func.count()).group_by(col(Job.state))
    ending = (col(Attempt.tier), col(Attempt.outcome))
    ended = (*(column.is_not(None) for column in ending), col(Attempt.model).is_distinct_from(REPLAY))
    attempts = select(*ending, func.count()).where(*ended).group_by(*ending)
    sums = (func.sum(getattr(Call, f"{kind}_tokens")).label(kind) for kind in TOKEN_KINDS)
    billed = select(col(Call.tier), func.sum(Call.cost_usd).label("usd"), *sums).where(col(Call.state) != "open")
    tiers = tx.execute(billed.where(col(Call.model) != REPLAY).group_by(col(Call.tier))).all()
    today = select(func.sum(Call.cost_usd)).where(col(Call.started_at) >= midnight(tx))
    return Tallies(
        jobs=dict(tx.execute(jobs).all()),
        attempts={(str(tier), str(outcome)): count for tier, outcome, count in tx.execute(attempts)},
        tokens={(row.tier, kind): getattr(row, kind) for row in tiers for kind in TOKEN_KINDS},
        cost_usd={row.tier: row.usd for row in tiers},
        today_usd=tx.execute(today).scalar() or 0,
        lost_leases=tx.execute(select(func.count()).where(col(Event.kind) == "lost")).scalar_one(),
    )
