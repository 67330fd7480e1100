"""Sums of what calls cost and how attempts ended, for `usage` and the metrics."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from datetime import UTC, datetime
from itertools import pairwise
from typing import Any, Literal

from sqlalchemy import bindparam, func, select

from tierwork.config.prices import Counts
from tierwork.orchestrator.model.states import AttemptOutcome, CallState, EventKind
from tierwork.orchestrator.store.db import run_plainly
from tierwork.orchestrator.store.tables import NO_JOB, REPLAY, Attempt, Call, Event, Job, Ticket
from tierwork.orchestrator.store.transactions import Tx, fleet_query

By = Literal["model", "tier", "role", "category", "job", "day", "person", "repo"]
UNNAMED = "(none)"  # stands for the person or the repository of a job that has none
TOKEN_KINDS = ("input", "output", "cache_read", "cache_write")


@dataclass(kw_only=True)
class Totals(Counts):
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
def booked_call(tx: Tx, call_id: str) -> Call:
    return tx.existing(Call, call_id)


@fleet_query
def summarize(tx: Tx, by: By, job_id: str | None = None, days: float | None = None) -> Summary:
    summary = Summary()
    key, chosen = _selection(tx, Call, by, job_id, days)
    counters = [counter.name for counter in fields(Counts)]
    sums = (func.sum(getattr(Call, name)) for name in (*counters, "cost_usd"))
    billed = select(key, Call.state, func.count(), *sums).where(
        *chosen, Call.state.in_((CallState.SETTLED, CallState.ESTIMATED))
    )
    for name, state, number, *counts, usd in tx.execute(billed.group_by(key, Call.state)):
        counted = dict(zip(counters, counts, strict=True))
        summary.add(
            name, calls=number, cost_usd=usd, estimated_usd=usd if state == CallState.ESTIMATED else 0, **counted
        )
    _add_attempts(tx, summary, *_selection(tx, Attempt, by, job_id, days))
    return summary


@fleet_query
def uncached_models(tx: Tx, job_id: str | None = None, days: float | None = None) -> list[str]:
    """The paid models that never read from the prompt cache, though they had conversations of several turns."""
    _, chosen = _selection(tx, Call, "model", job_id, days)
    paid = select(Call.model).where(*chosen, Call.state == CallState.SETTLED, Call.cost_usd > 0)
    never_read = paid.group_by(Call.model).having(func.sum(Call.cache_read_tokens) == 0)
    conversation = (Call.model, Call.job_id, Call.subtask_id, Call.attempt, Call.role)
    repeated = paid.where(Call.job_id != NO_JOB).group_by(*conversation).having(func.count() > 1).distinct()
    models = set(tx.all(never_read))
    return sorted(models.intersection(tx.all(repeated))) if models else []


@fleet_query
def calls(tx: Tx, job_id: str, subtask: str | None, offset: int, limit: int | None) -> Sequence[Call]:
    found = select(Call).where(Call.job_id == job_id, *([Call.subtask_id == subtask] if subtask else []))
    return tx.all(found.order_by(Call.started_at, Call.id).offset(offset).limit(limit))


def _selection(tx: Tx, table: Any, by: By, job_id: str | None, days: float | None) -> tuple[Any, list[Any]]:
    key: Any
    if by == "day":
        key = func.floor(table.started_at / DAY)
    elif by in ("person", "repo"):
        of_job = select(func.coalesce(getattr(Job, by), UNNAMED)).where(Job.id == table.job_id)
        key = func.coalesce(of_job.scalar_subquery(), NO_JOB)
    else:
        key = getattr(table, "job_id" if by == "job" else by)
    chosen = [table.job_id == job_id if job_id else table.model != REPLAY]
    return key.label("key"), chosen + ([table.started_at > tx.now - days * DAY] if days is not None else [])


def _add_attempts(tx: Tx, summary: Summary, key: Any, chosen: list[Any]) -> None:
    """An attempt that was lost, met a conflict or was inconclusive says nothing about the work, so it is no try."""
    order = [Attempt.job_id, Attempt.subtask_id, Attempt.number]
    judged = select(key, *order, Attempt.tier, Attempt.outcome, Attempt.reason).where(
        *chosen,
        ~Attempt.inconclusive,
        Attempt.model.is_not(None),
        Attempt.outcome.in_((AttemptOutcome.ACCEPTED, AttemptOutcome.REJECTED, AttemptOutcome.PROMOTED)),
    )
    before: Any
    tries: list[Any] = [None, *tx.execute(judged.order_by(*order))]
    for before, this in pairwise(tries):
        first = before is None or (before.job_id, before.subtask_id) != (this.job_id, this.subtask_id)
        passed = this.outcome == AttemptOutcome.ACCEPTED
        summary.add(this.key, accepted=passed, first_tries=first, first_tries_passed=first and passed)
        if not first and before.tier != this.tier:
            summary.add(before.key, promotions=1)
            summary.promotions[before.tier, this.tier, before.reason or ""] += 1


@fleet_query
def spent_today(tx: Tx) -> float:
    billed = (Call.started_at >= midnight(tx), Call.state != CallState.OPEN, Call.model != REPLAY)
    return tx.first(select(func.sum(Call.cost_usd)).where(*billed)) or 0


def estimates_in(tx: Tx, job_ids: Sequence[str]) -> dict[str, float]:
    """By job, what it counts for calls whose final usage never arrived."""
    found = select(Call.job_id, func.sum(Call.cost_usd)).where(Call.state == CallState.ESTIMATED).group_by(Call.job_id)
    batches = (job_ids[start : start + 5000] for start in range(0, len(job_ids), 5000))  # a query's values are limited
    return {id: usd for ids in batches for id, usd in tx.execute(found.where(Call.job_id.in_(ids)))}


estimates = fleet_query(estimates_in)


@fleet_query
def estimated_today(tx: Tx) -> float:
    """The part of `spent_today` that is for calls whose final usage never arrived."""
    estimated = select(Call.started_at, Call.cost_usd).where(Call.state == CallState.ESTIMATED).subquery()
    return tx.scalar(select(func.sum(estimated.c.cost_usd)).where(estimated.c.started_at >= midnight(tx))) or 0


@dataclass
class Spend:
    jobs: int = 0
    cost_usd: float = 0
    estimated_usd: float = 0  # a part of the cost


@fleet_query
def spend(tx: Tx, since: float, repo: str | None) -> tuple[dict[str | None, Spend], dict[str | None, Spend]]:
    """By person and by repository, for the jobs that started since then. It reads one row of an index for each."""
    run_plainly(tx.connection())
    keys, recent = (Job.person, Job.repo), Job.created_at >= since
    totals = select(*keys, func.count(), func.sum(Job.spent_usd)).where(recent).group_by(*keys)
    of_calls = select(*keys, func.sum(Call.cost_usd)).join(Job, Job.id == Call.job_id).group_by(*keys)
    estimated = {
        (row[0], row[1]): row[2] for row in tx.execute(of_calls.where(Call.state == CallState.ESTIMATED, recent))
    }
    people: dict[str | None, Spend] = defaultdict(Spend)
    repositories: dict[str | None, Spend] = defaultdict(Spend)
    for person, name, jobs, usd in tx.execute(totals):
        for row in (people[person], repositories[name]) if repo in (None, name) else ():
            row.jobs += jobs
            row.cost_usd += usd
            row.estimated_usd += estimated.get((person, name), 0)
    return dict(people), dict(repositories)


@dataclass(frozen=True)
class Merges:
    """Of tickets that have ended. Those that were not merged are paid for too."""

    ended: int = 0
    merged: int = 0
    cost_usd: float = 0

    def __add__(self, other: "Merges") -> "Merges":
        return Merges(self.ended + other.ended, self.merged + other.merged, self.cost_usd + other.cost_usd)

    @property
    def rate(self) -> float | None:
        return self.merged / self.ended if self.ended else None

    @property
    def cost_per_merged_usd(self) -> float | None:
        return self.cost_usd / self.merged if self.merged else None


@fleet_query
def merges(tx: Tx, bounds: Sequence[float], repo: str | None) -> list[dict[str, Merges]]:
    """For the time between each two bounds, by repository: the tickets that had a job and ended then."""
    sums = func.count(), func.count(Ticket.merged_at), func.sum(Ticket.spent_usd)
    chosen = Ticket.ended_at >= bindparam("since"), Ticket.ended_at < bindparam("until"), Ticket.jobs != []
    found = select(Ticket.repo, *sums).where(*chosen).group_by(Ticket.repo)
    parts = (tx.execute(found, {"since": since, "until": until}) for since, until in pairwise(bounds))
    return [
        {name: Merges(ended, merged, usd) for name, ended, merged, usd in rows if repo in (None, name)}
        for rows in parts
    ]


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
    jobs = select(Job.state, func.count()).group_by(Job.state)
    ending = (Attempt.tier, Attempt.outcome)
    ended = (*(column.is_not(None) for column in ending), Attempt.model.is_distinct_from(REPLAY))
    attempts = select(*ending, func.count()).where(*ended).group_by(*ending)
    sums = (func.sum(getattr(Call, f"{kind}_tokens")).label(kind) for kind in TOKEN_KINDS)
    billed = select(Call.tier, func.sum(Call.cost_usd).label("usd"), *sums).where(Call.state != CallState.OPEN)
    tiers = tx.execute(billed.where(Call.model != REPLAY).group_by(Call.tier)).all()
    today = select(func.sum(Call.cost_usd)).where(Call.started_at >= midnight(tx))
    return Tallies(
        jobs=dict(tx.execute(jobs).all()),
        attempts={(str(tier), str(outcome)): count for tier, outcome, count in tx.execute(attempts)},
        tokens={(row.tier, kind): getattr(row, kind) for row in tiers for kind in TOKEN_KINDS},
        cost_usd={row.tier: row.usd for row in tiers},
        today_usd=tx.execute(today).scalar() or 0,
        lost_leases=tx.execute(select(func.count()).where(Event.kind == EventKind.LOST)).scalar_one(),
    )


DAY = 86_400


def midnight(tx: Tx) -> float:
    """When the day of the daily budget began."""
    return tx.now - tx.now % DAY
