"""A visit to a ticket, from start to end. It acts only on what the forge and the database show, so it may repeat."""

from collections.abc import Callable
from typing import TypeVar

from tierwork.orchestrator.engine import permissions, tickets, versions
from tierwork.orchestrator.engine.forge_queue import Hold
from tierwork.orchestrator.forges.connection import Named
from tierwork.orchestrator.forges.rest import ForgeError
from tierwork.orchestrator.model.states import JobState, JobWait, Stage, SubtaskState
from tierwork.orchestrator.model.ticket import TICKET_ACTIVE, TicketState
from tierwork.orchestrator.store.queries import JobView
from tierwork.orchestrator.store.tables import Ticket
from tierwork.orchestrator.tickets import comments, delivering, lifecycle, mirror, starting, upkeep
from tierwork.orchestrator.tickets.visit import Visit

T = TypeVar("T")
LONGEST_PAUSE = 86_400  # between visits, in case a forge fails to list a change


def tend(hold: Hold[Ticket], named: Named) -> float | None:
    """Returns the seconds until the next visit, unless a change brings one sooner."""
    visit = Visit(hold, named)
    hold.save(budget_usd=named.settings.ticket_budget_usd)
    _read_issue(visit)  # first, since a merge closes the issue only after the pull request
    delivering.recover(visit)
    _read_pull_request(visit)
    _follow_label(visit)
    if visit.issue and visit.ticket.state in TICKET_ACTIVE:
        starting.pin_text(visit, visit.issue)
    comments.hear(visit)
    if visit.ticket.state in TICKET_ACTIVE:
        _advance(visit)
    if visit.ticket.state in TICKET_ACTIVE:
        visit.come_back(LONGEST_PAUSE)
    elif not visit.ticket.order.flags.pr:  # it was there only to fetch a job's files
        tickets.forget(hold)
    visit.show_status()
    return visit.again_in


def _unless_deleted(visit: Visit, read: Callable[[int], T], number: int) -> T | None:
    try:
        return read(number)
    except ForgeError as error:
        if error.status not in (404, 410):
            raise
        visit.forge.project()  # raises if it is the whole repository that the token cannot see
        return None


def _read_issue(visit: Visit) -> None:
    issue = _unless_deleted(visit, visit.forge.issue, visit.ticket.issue) if visit.ticket.issue else None
    if issue and not issue.is_pull_request:
        visit.issue, visit.on_issue = issue, visit.forge.comments(issue.number, on_pull_request=False)
        visit.hold.save(title=issue.text.title, issue_url=issue.url)


def _read_pull_request(visit: Visit) -> None:
    ticket = visit.ticket
    if not (ticket.pull_number and ticket.pull) or ticket.state == TicketState.MERGED:
        return
    if not (pull := _unless_deleted(visit, visit.forge.pull_request, ticket.pull_number)):
        if ticket.state != TicketState.CLOSED:
            lifecycle.end(visit, TicketState.CLOSED, "It was deleted.")
    elif pull.state == "open":
        visit.pull, visit.on_pull = pull, visit.forge.comments(pull.number, on_pull_request=True)
        if ticket.state == TicketState.CLOSED:
            visit.move(TicketState.OPEN)
    elif ticket.state != (state := TicketState(pull.state)):
        visit.hold.save(person_pushed=ticket.person_pushed or pull.tip not in ticket.pull.pushed)
        lifecycle.end(visit, state, None)


def _follow_label(visit: Visit) -> None:
    ticket, issue, label = visit.ticket, visit.issue, visit.settings.label
    if ticket.state not in TICKET_ACTIVE:
        event = (
            visit.forge.label_event(issue.number, label) if issue and issue.is_open and issue.has_label(label) else None
        )
        if event and event.id != ticket.conversation.label_event and visit.forge.can_write(event.by):
            lifecycle.restart(visit, event.by, event.at)
    elif ticket.issue and not issue:
        lifecycle.end(visit, TicketState.CANCELLED, f"{visit.forge.repository} has no issue {ticket.issue}.")
    elif issue and not issue.is_open:
        lifecycle.end(visit, TicketState.CANCELLED, "The issue was closed.")
    elif issue and ticket.order.needs_label and not issue.has_label(label):
        lifecycle.end(visit, TicketState.CANCELLED, "The label was taken off.")


def _advance(visit: Visit) -> None:
    view, pull, owned = visit.job(), visit.pull, visit.ticket.pull
    if view and view.job.ended_at:
        delivering.deliver(visit, view.job)
    elif view and pull and mirror.tip(visit.named, pull.base, pull.head) != view.job.source.head:
        delivering.start_again(visit)
    elif view and view.job.stage != Stage.FETCH:
        _follow_job(visit, view)
    elif pull and owned:
        upkeep.look_after(visit, pull, owned)
    else:
        if visit.issue:
            starting.pin_text(visit, visit.issue)  # a comment may have given a new order
        starting.first_job(visit)


def _follow_job(visit: Visit, view: JobView) -> None:
    """Asks for what the job needs of a person. Questions come one at a time, so that a reply has one meaning."""
    job, reason = view.job, str(view.job.reason)
    for question in view.open_questions[:1]:
        words = (
            f"Tierwork has a question: {question.text}\n{question.context}\nThe next comment from a writer answers it."
        )
        visit.say(("question", job.id, versions.of_question(job, question)), words)
    if job.state != JobState.WAITING:
        visit.come_back(max(visit.settings.poll_seconds, 60))  # to show the cost
        return visit.move(TicketState.WORKING)
    waiting = [one for one in (*view.steps, *view.subtasks) if one.state == SubtaskState.WAITING]
    if job.waiting_for == JobWait.APPROVAL:
        if permissions.needs_admin(job):
            reason += f" Only an admin can, in the console or with `tierwork approve {job.id}`. A comment cannot."
        else:
            reason += " To approve it, comment `/tierwork approve`."
        plan = "\n".join(f"{one.id}: {one.spec.title}" for one in view.subtasks)
        visit.say(("plan", job.id, versions.of_approval(job, view.subtasks)), reason, plan[:20_000])
    elif job.waiting_for != JobWait.ANSWER and not (waiting and all(one.not_before for one in waiting)):
        reason += " Once that is seen to, `/tierwork retry` goes on."
        visit.say(
            ("wait", job.id, versions.of_wait(job, [*view.subtasks, *view.steps])), f"Job `{job.id}` waits. {reason}"
        )
    visit.move(TicketState.WAITING, reason)
