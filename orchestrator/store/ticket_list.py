"""Reads tickets, and the repositories that the fleet watches."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sqlalchemy import func, select

from tierwork.config.schema import FORGE
from tierwork.orchestrator.model.states import Stage
from tierwork.orchestrator.model.ticket import TICKET_ACTIVE, TicketState
from tierwork.orchestrator.store import fleet
from tierwork.orchestrator.store.tables import Job, Ticket
from tierwork.orchestrator.store.transactions import Tx, fleet_query


@dataclass(frozen=True)
class RepositoryStatus:
    name: str
    problem: str | None  # why its tickets wait


@dataclass(frozen=True)
class Outcome:
    """How a ticket ended."""

    repo: str
    ended_at: float
    merged: bool
    person_pushed: bool
    rounds: int
    seconds: float  # from its start to its end
    cost_usd: float


def repositories_in(tx: Tx) -> list[RepositoryStatus]:
    """Those of this process's settings, and those that a worker watches."""
    stuck = select(Ticket.repo, Ticket.problem).where(Ticket.state.in_(TICKET_ACTIVE), Ticket.problem.is_not(None))
    of_tickets, watches = dict(tx.execute(stuck).all()), {one.repo: one.problem for one in fleet.watches(tx)}
    if not (names := sorted({*tx.store.settings.repositories, *watches})):
        return []
    unserved = _unserved(tx)
    return [RepositoryStatus(name, unserved or watches.get(name) or of_tickets.get(name)) for name in names]


repositories = fleet_query(repositories_in)


@fleet_query
def newest(tx: Tx, states: Collection[TicketState], repo: str | None, limit: int) -> Sequence[Ticket]:
    """Only an index is sorted, since a row may hold a whole issue."""
    wanted = select(Ticket.id).where(Ticket.state.in_(states), *([Ticket.repo == repo] if repo else []))
    ids = wanted.order_by(Ticket.created_at.desc()).limit(limit)
    return tx.all(select(Ticket).where(Ticket.id.in_(ids)).order_by(Ticket.created_at.desc()))


@fleet_query
def outcomes(tx: Tx, repo: str | None = None) -> list[Outcome]:
    """Oldest first. A ticket that ended before it had a job says nothing about the fleet's work."""
    ended = func.coalesce(Ticket.merged_at, Ticket.ended_at)
    facts = Ticket.merged_at.is_not(None), Ticket.person_pushed, Ticket.rounds, ended - Ticket.created_at
    wanted = select(Ticket.repo, ended, *facts, Ticket.spent_usd).where(ended.is_not(None), Ticket.jobs != [])
    return [Outcome(*row) for row in tx.execute(wanted.where(*([Ticket.repo == repo] if repo else [])).order_by(ended))]


@fleet_query
def counts(tx: Tx) -> dict[tuple[str, TicketState], int]:
    rows = tx.execute(select(Ticket.repo, Ticket.state, func.count()).group_by(Ticket.repo, Ticket.state))
    return {(repo, state): count for repo, state, count in rows}


@fleet_query
def find(tx: Tx, id: str | None) -> Ticket | None:
    return tx.row(Ticket, id) if id else None


def limits(ticket: Ticket, job: Job) -> bool:
    """Whether the ticket has no more money left than its job, so that a higher budget for the job would not help."""
    return bool(ticket.budget_usd) and ticket.budget_usd - ticket.spent_usd <= job.budget_usd - job.spent_usd + 1e-9


def delivering(tx: Tx, job: Job) -> Ticket | None:
    """The ticket that has yet to deliver this job's result."""
    ticket = tx.row(Ticket, job.ticket) if job.ticket else None
    return ticket if ticket and ticket.round and ticket.round.job == job.id else None


of_job = fleet_query(delivering)


def hindrance(tx: Tx, job: Job) -> str | None:
    """What keeps the fleet from fetching this job's files, or from publishing its result."""
    if not (job.stage == Stage.FETCH or job.awaits_forge) or not (ticket := delivering(tx, job)):
        return None
    is_held = ticket.state != TicketState.WORKING and ticket.approved_push != job.id
    return _unserved(tx) or ticket.problem or (ticket.reason if is_held else None)


@fleet_query
def is_being_published(tx: Tx, job: Job) -> bool:
    return bool(job.awaits_forge and delivering(tx, job) and not hindrance(tx, job))


def _unserved(tx: Tx) -> str | None:
    return fleet.missing_workers([FORGE], fleet.alive(tx))


@fleet_query
def with_open_pull_request(tx: Tx, repo: str) -> tuple[float, Sequence[Ticket]]:
    """The time now, and those that have no job under way."""
    return tx.now, tx.all(select(Ticket).where(Ticket.state == TicketState.OPEN, Ticket.repo == repo))
