"""Sums of what calls cost and how attempts ended, for `usage` and the metrics."""

from collections import Counter
from dataclasses import dataclass, field, fields
from datetime import UTC, datetime
from itertools import pairwise
from typing import Any, Literal

from sqlalchemy import select
from sqlmodel import col, func

from tierwork.config.prices import Usage
from tierwork.orchestrator.store.budget import DAY, midnight
from tierwork.orchestrator.store.tables import REPLAY, Attempt, Call, Event, Job
from tierwork.orchestrator.store.transactions import Tx, fleet_query

By = Literal["model", "tier", "role", "category", "job", "day"]
TOKEN_KINDS = ("input", "output", "cache_read", "cache_write")


@dataclass(kw_only=True)
class Totals(Usage):
    key: str
    calls: int = 0
    cost_usd: float = 0
    estimated_usd: float = 0
    accepted: int = 0
    first_tries: int = 0
    first_tries_passed: int = 0
    promotions: int = 0

    @property
    def first_try_pass_rate(self) -> float | None:
        return self.first_tries_passed / self.first_tries if self.first_tries else None

    @property
    def cost_per_accepted_usd(self) -> float | None:
        return self.cost_usd / self.accepted if self.accepted else None


@dataclass
class Summary:
    rows: dict[str, Totals] = field(default_factory=dict)
    total: Totals = field(default_factory=lambda: Totals(key="total"))
    promotions: Counter[tuple[str, str, str]] = field(default_factory=Counter)  # from, to, why

    def add(self, key: str | float, **amounts: float) -> None:
        name = key if isinstance(key, str) else datetime.fromtimestamp(int(key) * DAY, UTC).date().isoformat()
        for totals in (self.rows.setdefault(name, Totals(key=name)), self.total):
            for counter, amount in amounts.items():
                setattr(totals, counter, getattr(totals, counter) + amount)


@fleet_query
def summarize(tx: Tx, by: By, job_id: str | None = None, days: float | None = None) -> Summary:
    summary = Summary()
    key, chosen = _selection(tx, Call, by, job_id, days)
    counters = [counter.name for counter in fields(Usage)]
    sums = (func.sum(getattr(Call, name)) for name in (*counters, "cost_usd"))
    billed = select(key, col(Call.state), func.count(), *sums).where(
        *chosen, col(Call.state).in_(("settled", "estimated"))
    )
    for name, state, calls, *counts, usd in tx.execute(billed.group_by(key, col(Call.state))):
        counted = dict(zip(counters, counts, strict=True))
        summary.add(name, calls=calls, cost_usd=usd, estimated_usd=usd * (state == "estimated"), **counted)
    _add_attempts(tx, summary, *_selection(tx, Attempt, by, job_id, days))
    return summary


def _selection(tx: Tx, table: Any, by: By, job_id: str | None, days: float | None) -> tuple[Any, list[Any]]:
    key = func.floor(table.started_at / DAY) if by == "day" else getattr(table, "job_id" if by == "job" else by)
    chosen = [table.job_id == job_id if job_id else table.model != REPLAY]
    return key.label("key"), chosen + ([table.started_at > tx.now - days * DAY] if days is not None else [])


def _add_attempts(tx: Tx, summary: Summary, key: Any, chosen: list[Any]) -> None:
    """A lost attempt or a conflict says nothing about the work, so it is no try."""
    order = [col(Attempt.job_id), col(Attempt.subtask_id), col(Attempt.number)]
    judged = select(key, *order, col(Attempt.tier), col(Attempt.outcome), col(Attempt.reason)).where(
        *chosen, col(Attempt.model).is_not(None), col(Attempt.outcome).in_(("accepted", "rejected", "promoted"))
    )
    before: Any
    tries: list[Any] = [None, *tx.execute(judged.order_by(*order))]
    for before, this in pairwise(tries):
        first = before is None or (before.job_id, before.subtask_id) != (this.job_id, this.subtask_id)
        passed = this.outcome == "accepted"
        summary.add(this.key, accepted=passed, first_tries=first, first_tries_passed=first and passed)
        if not first and before.tier != this.tier:
            summary.add(before.key, promotions=1)
            summary.promotions[before.tier, this.tier, before.reason or ""] += 1


@dataclass(frozen=True)
class Tallies:
    jobs: dict[str, int]  # by state
    attempts: dict[tuple[str, str], int]  # by tier and outcome
    tokens: dict[tuple[str, str], int]  # by tier and kind
    cost_usd: dict[str, float]  # by tier
    today_usd: float  # as the daily budget counts it: with what is reserved
    lost_leases: int


@fleet_query
def tally(tx: Tx) -> Tallies:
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
