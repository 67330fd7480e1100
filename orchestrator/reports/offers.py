"""What one person can decide about a job as it stands. A page offers nothing else, since it would be refused."""

from dataclasses import dataclass

from tierwork.orchestrator.engine import decisions, permissions
from tierwork.orchestrator.model.states import FAULTS, UNFINISHED, SubtaskState, SubtaskWait
from tierwork.orchestrator.model.ticket import TicketState
from tierwork.orchestrator.store import ticket_list
from tierwork.orchestrator.store.queries import JobView
from tierwork.orchestrator.store.tables import Subtask, Ticket
from tierwork.orchestrator.store.transactions import Store
from tierwork.routing.project.paths import is_a

MOST_FAULTS = 20


@dataclass(frozen=True)
class Fault:
    """A subtask that waits for a retry or a skip."""

    subtask: Subtask
    can_skip: bool
    goes_untested: bool  # then a skip lets the job go on without its tests
    dependents: list[Subtask]  # those that a skip takes along


@dataclass(frozen=True)
class Offers:
    decide: bool
    approve: bool
    push: bool  # its change to CI's own files is held back until somebody approves it
    resume: bool
    budget_ceiling_usd: float | None  # None for an admin
    raise_budget: bool
    faults: list[Fault]
    more_faults: int
    tell: list[Subtask]  # those that can be told something of their own


def offers(store: Store, view: JobView, ticket: Ticket | None) -> Offers:
    job, is_admin = view.job, store.role == "admin"
    decide = store.role != "viewer" and not job.ended_at
    waiting = [row for row in (*view.steps, *view.subtasks) if row.state == SubtaskState.WAITING]
    faulty = [row for row in waiting if row.waiting_for in (*FAULTS, SubtaskWait.DISK)]
    ceiling = None if is_admin else store.settings.job.budget_usd
    has_room = (ceiling is None or job.budget_usd < ceiling) and not (ticket and ticket_list.limits(ticket, job))
    return Offers(
        decide=decide,
        approve=decide and (is_admin or not permissions.needs_admin(job)),
        push=store.role != "viewer" and _is_held_back(view, ticket),
        resume=decide and not decisions.held_by_daily_budget(store.settings, waiting),
        budget_ceiling_usd=ceiling,
        raise_budget=decide and has_room,
        faults=[_fault(view, row) for row in faulty[:MOST_FAULTS]],
        more_faults=len(faulty[MOST_FAULTS:]),
        tell=[row for row in view.subtasks if row.has_agent and row.state in UNFINISHED],
    )


def _is_held_back(view: JobView, ticket: Ticket | None) -> bool:
    job = view.job
    if not (job.awaits_forge and ticket and ticket.state == TicketState.WAITING) or ticket.approved_push == job.id:
        return False
    return any(is_a("ci", path) for row in view.subtasks for path in row.changed_paths)


def _fault(view: JobView, subtask: Subtask) -> Fault:
    unfinished = {row.id: row for row in view.subtasks if row.state in UNFINISHED and row is not subtask}
    dependents, todo = [], list(subtask.dependents)
    while todo:
        if row := unfinished.pop(todo.pop(), None):
            dependents.append(row)
            todo += row.dependents
            if row.attempt:  # it may have been split
                todo += (part.id for part in unfinished.values() if part.parent == row.id)
    dependents.sort(key=lambda row: row.position)
    return Fault(subtask, decisions.can_skip(subtask), subtask.waiting_for == SubtaskWait.ENVIRONMENT, dependents)
