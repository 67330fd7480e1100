"""The transitions of tickets: opening one, giving it a job, and moving it on."""

import secrets
from collections.abc import Callable, Collection, Mapping
from typing import Any

from sqlalchemy import func, select

from tierwork.config.errors import TierworkError
from tierwork.orchestrator.engine import jobs, permissions, subtasks
from tierwork.orchestrator.engine.forge_queue import Hold, wake, wake_ticket_of_job
from tierwork.orchestrator.model.states import JOB_ENDED, EventKind, JobState
from tierwork.orchestrator.model.ticket import TICKET_ACTIVE, Conversation, Order, Purpose, Round, TicketState
from tierwork.orchestrator.store.db import lock_fleet
from tierwork.orchestrator.store.tables import Job, Ticket
from tierwork.orchestrator.store.transactions import Tx, fleet_query, fleet_transition, transition


def _of_issue(tx: Tx, repo: str, issue: int | None) -> Ticket | None:
    lock_fleet(tx.connection())
    wanted = select(Ticket).where(Ticket.repo == repo, Ticket.issue == issue).with_for_update()
    return tx.first(wanted) if issue else None


def _add(tx: Tx, repo: str, issue: int | None, order: Order) -> Ticket:
    id, now = secrets.token_hex(4), tx.now
    tx.add(ticket := Ticket(id=id, repo=repo, issue=issue, order=order, created_at=now, queued_at=now, due_at=now))
    return ticket


@fleet_transition
def open_labelled(tx: Tx, repo: str, issue: int, order: Order, label_event: int) -> None:
    if not _of_issue(tx, repo, issue):
        _add(tx, repo, issue, order).conversation = Conversation(label_event=label_event)


@fleet_transition
def open_submitted(tx: Tx, job: Job, issue: int | None, order: Order) -> None:
    """`job` has no files yet. It is there so that the submitter has something to follow."""
    if tx.row(Job, job.id):  # it was committed and the answer got lost
        return
    order = order.but(at=tx.now)
    if ticket := _of_issue(tx, str(job.repo), issue):
        if ticket.state in TICKET_ACTIVE or (ticket.state == TicketState.CANCELLED and ticket.pull):
            way_out = "To add to its task, comment on it. After a stop, `/tierwork retry` takes it up again."
            raise TierworkError(
                "wrong-state", f"Issue #{issue} has a ticket already, which is {ticket.state}. {way_out}"
            )
        ticket.change(**restarted(order), state=TicketState.QUEUED, reason=None, ended_at=None)
        ticket.change(queued_at=tx.now, due_at=tx.now, lease=None)  # a visit under way knows nothing of this
    ticket = ticket or _add(tx, str(job.repo), issue, order)
    ticket.title = ticket.title or order.task.partition("\n")[0][:200]
    ticket.round, ticket.jobs = Round(job=job.id, purpose=Purpose.TASK), [*ticket.jobs, job.id]
    jobs.add(tx, job.as_new(ticket=ticket.id))


def restarted(order: Order) -> dict[str, Any]:
    """The changes with which a ticket begins anew. It keeps what it has spent."""
    return {"order": order, **dict.fromkeys(("pull", "pull_number", "ci", "base_seen"))}


@fleet_transition
def wake_changed(tx: Tx, repo: str, issues: Collection[int], pulls: Collection[int]) -> set[int]:
    """Returns those of the issues that have a ticket."""
    wake(tx, Ticket.repo == repo, Ticket.issue.in_(issues))
    wake(tx, Ticket.repo == repo, Ticket.pull_number.in_(pulls))
    return {one or 0 for one in tx.all(select(Ticket.issue).where(Ticket.repo == repo, Ticket.issue.in_(issues)))}


@fleet_transition
def wake_all(tx: Tx, repo: str) -> None:
    wake(tx, Ticket.repo == repo, Ticket.state.in_(TICKET_ACTIVE))


@fleet_transition
def note_glance(tx: Tx, id: str, changes: Mapping[str, Any]) -> None:
    """What a poll found out about a pull request. A visit that began meanwhile may have looked earlier."""
    ticket = tx.first(select(Ticket).where(Ticket.id == id).with_for_update())
    if ticket and not ticket.lease:
        ticket.change(**changes)


def _has_turn(tx: Tx, ticket: Ticket, most: int) -> bool:
    in_line = Ticket.state.in_((TicketState.WORKING, TicketState.QUEUED))
    others = select(func.count()).where(in_line, Ticket.repo == ticket.repo, Ticket.id != ticket.id)
    since = ticket.queued_at if ticket.state == TicketState.QUEUED else tx.now
    ahead = (Ticket.state == TicketState.QUEUED) & (Ticket.queued_at < since) & Ticket.problem.is_(None)
    return (tx.first(others.where((Ticket.state == TicketState.WORKING) | ahead)) or 0) < most


has_turn = fleet_query(_has_turn)


def start_round(hold: Hold[Ticket], round: Round, add_job: Callable[[Tx], None], most: int) -> bool:
    """Stores the job, unless other tickets have taken the turn meanwhile."""

    def work(tx: Tx) -> bool:
        lock_fleet(tx.connection())
        ticket = hold.locked(tx)
        if tx.repeated and ticket.round == round and ticket.state == TicketState.WORKING:
            return True
        if not _has_turn(tx, ticket, most):
            return False
        talk = ticket.conversation
        ticket.conversation = talk.but(requests=[], tried=[*talk.tried, *round.keys])
        ticket.round, ticket.jobs = round, list(dict.fromkeys([*ticket.jobs, round.job]))
        if round.purpose != Purpose.TASK:
            ticket.rounds += 1
        if round.purpose == Purpose.CI and ticket.pull:
            ticket.pull = ticket.pull.but(ci_rounds=ticket.pull.ci_rounds + 1)
        _move(tx, ticket, TicketState.WORKING, None)
        add_job(tx)
        return True

    return hold.store.run(work, write=True)


def move(hold: Hold[Ticket], state: TicketState, reason: str | None = None, **changes: Any) -> None:
    def work(tx: Tx) -> None:
        (ticket := hold.locked(tx)).change(**changes)
        _move(tx, ticket, state, reason)

    hold.store.run(work, write=True)


def _move(tx: Tx, ticket: Ticket, state: TicketState, reason: str | None) -> None:
    before, ticket.state, ticket.reason = ticket.state, state, reason
    if before == state:
        return
    ticket.ended_at = None if state in TICKET_ACTIVE else tx.now
    if state == TicketState.QUEUED:
        ticket.queued_at = tx.now
    elif state == TicketState.MERGED:
        ticket.merged_at = ticket.merged_at or tx.now
    if before in (TicketState.QUEUED, TicketState.WORKING) and state != TicketState.WORKING:
        queued = select(Ticket.id).where(Ticket.state == TicketState.QUEUED, Ticket.repo == ticket.repo)
        wake(tx, Ticket.id.in_(tx.all(queued.where(Ticket.problem.is_(None)).order_by(Ticket.queued_at).limit(3))))


def forget(hold: Hold[Ticket]) -> None:
    hold.store.run(lambda tx: tx.delete(hold.locked(tx)), write=True)


@transition
def end_job(tx: Tx, state: JobState, reason: str) -> None:
    if tx.job.state not in JOB_ENDED:
        subtasks.end_job(tx, state, reason, by=tx.store.person())


@transition
def approve_push(tx: Tx) -> None:
    """Lets the fleet push a job's change to CI's own files."""
    permissions.refuse(tx.store, "let a change to CI's own files be pushed", f"approve {tx.job.id}")
    tx.existing(Ticket, str(tx.job.ticket)).approved_push = tx.job.id
    tx.record(EventKind.APPROVED, "the change to CI's own files", by=tx.store.person())
    wake_ticket_of_job(tx)
