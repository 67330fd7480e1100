"""Sets a ticket going again, stops it, and ends it."""

from tierwork.orchestrator.engine import jobs, tickets
from tierwork.orchestrator.model.states import JobState
from tierwork.orchestrator.model.ticket import Order, TicketState
from tierwork.orchestrator.tickets.visit import Visit


def restart(visit: Visit, by: str, at: float, *, keeps_text: bool = False) -> None:
    """A pull request that is still open is looked after again. Otherwise the work begins anew.

    A label is consent to the issue's text as it stands, and `/tierwork retry` only to the text that was pinned.
    """
    before, issue = visit.ticket.order, visit.issue
    is_labelled = bool(issue and issue.has_label(visit.settings.label))
    order = Order(
        by=by, at=at, needs_label=is_labelled, task=before.task, flags=before.flags.but(output_dir=None, yes=True)
    )
    if keeps_text and issue:
        is_trusted = (before.text_approved and before.pinned == issue.text) or visit.forge.can_write(issue.author)
        order = order.but(pinned=issue.text, text_approved=is_trusted)
    if visit.pull:
        visit.move(TicketState.OPEN, order=order)
    else:
        visit.move(TicketState.QUEUED, **tickets.restarted(order))


def drop_round(visit: Visit, why: str, by: str = "Tierwork") -> None:
    """Cancels the ticket's job and pushes nothing of it. What it was given is left for another."""
    if not (round := visit.ticket.round):
        return
    visit.hold.save()
    tickets.end_job(visit.store.acting_as(by), round.job, JobState.CANCELLED, why)
    jobs.published(visit.store, round.job, None)
    talk = visit.ticket.conversation
    tried = [key for key in talk.tried if key not in round.keys]
    visit.hold.save(round=None, conversation=talk.but(requests=[*round.requests, *talk.requests], tried=tried))


def end(visit: Visit, state: TicketState, reason: str | None, *, by: str = "Tierwork", at: float | None = None) -> None:
    """A label that the issue was given before `at`, by default before now, does not start it again."""
    issue, label, talk = visit.issue, visit.settings.label, visit.ticket.conversation
    event = visit.forge.label_event(issue.number, label) if issue and issue.has_label(label) else None
    if event and at and event.at > at:
        visit.come_back(0)
    elif event:
        visit.hold.save(conversation=talk.but(label_event=event.id))
    drop_round(visit, reason or f"Its pull request was {state}.", by)
    visit.move(state, reason)
