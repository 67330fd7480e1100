"""What a writer's comment does: it is a command, it answers the open question, or it adds to the task."""

from contextlib import suppress

from tierwork.config.errors import TierworkError
from tierwork.orchestrator.engine import decisions, tickets, versions
from tierwork.orchestrator.engine.tell import tell
from tierwork.orchestrator.forges import feedback
from tierwork.orchestrator.forges.forge import Post
from tierwork.orchestrator.forges.text import Marker, command_in, visible_text, without_quotes
from tierwork.orchestrator.intake import approvals
from tierwork.orchestrator.model.states import FAULTS, JobState, JobWait, Stage
from tierwork.orchestrator.model.ticket import TICKET_ACTIVE, Purpose, TicketState
from tierwork.orchestrator.store.transactions import Store
from tierwork.orchestrator.tickets import lifecycle
from tierwork.orchestrator.tickets.visit import Visit, is_outage


def hear(visit: Visit) -> None:
    for post in sorted([*visit.on_issue, *visit.on_pull], key=lambda post: post.id):
        words = visible_text(post.body)
        if post.id in visit.ticket.conversation.heard or Marker.of(post.body) or not words:
            continue
        if not visit.forge.can_write(post.author):
            continue
        requests, answers = list[str](), list[str]()
        try:
            if command := command_in(words):
                if post.at >= int(visit.ticket.order.at):
                    _COMMANDS.get(command, _unknown)(visit, post)
            elif _answers(visit, post, words):
                answers.append(feedback.comment_key(post))
            elif post in visit.on_issue and not feedback.is_thanks(words):
                requests = _add_to_task(visit, post, words)
        except TierworkError as error:
            if is_outage(error):
                raise
            visit.say(("reply", post.id), f"Nothing was done for the comment of {post.author}. {error}")
        talk = visit.ticket.conversation
        visit.remember(
            heard=[*talk.heard, post.id], requests=[*talk.requests, *requests], answers=[*talk.answers, *answers]
        )


def _as_writer(visit: Visit, post: Post) -> Store:
    """A writer may do what a member of the team may in the console."""
    return visit.store.acting_as(post.author, remote=True, role="member")


def _answers(visit: Visit, post: Post, words: str) -> bool:
    if not (view := visit.job()):
        return False
    text = without_quotes(words)
    for question in [] if view.job.ended_at else view.open_questions[:1]:
        if visit.follows(post, "question", view.job.id, version := versions.of_question(view.job, question)):
            approvals.answer(_as_writer(visit, post), view.job.id, {question.id: text}, revise=False, seen=[version])
            return True
    return any(one.answer == text for one in view.questions)  # a visit may have been cut off right after that


def _add_to_task(visit: Visit, post: Post, words: str) -> list[str]:
    """Returns what is left for a later job. A first job that has yet to start reads all comments by itself."""
    text, view, round = f"A comment from {post.author}:\n\n{words}", visit.job(), visit.ticket.round
    if not view or not round or view.job.stage == Stage.FETCH:
        return [text] if visit.pull else []
    if any(one.text == text for one in view.job.request.additions):
        return []
    if round.purpose == Purpose.TASK:
        with suppress(TierworkError):  # such as when the job has just ended
            tell(_as_writer(visit, post), view.job.id, text, None)
            return []
    return [text]


def _approve(visit: Visit, post: Post) -> None:
    """Only what Tierwork had asked for by then."""
    order, view, writer = visit.ticket.order, visit.job(), _as_writer(visit, post)
    if order.pinned and not order.text_approved and visit.follows(post, "text", order.at, order.pins):
        visit.hold.save(order=order.but(text_approved=True))
    elif view and visit.follows(post, "push", view.job.id):
        tickets.approve_push(writer, view.job.id)
    elif view and visit.follows(post, "plan", view.job.id, version := versions.of_approval(view.job, view.subtasks)):
        if view.job.waiting_for == JobWait.APPROVAL:
            decisions.approve(writer, view.job.id, None, None, [version])
    else:
        raise TierworkError("wrong-state", "Tierwork had not asked for an approval of what the ticket now holds.")


def _retry(visit: Visit, post: Post) -> None:
    ticket, view = visit.ticket, visit.job()
    if visit.issue and not visit.issue.is_open:
        raise TierworkError("wrong-state", "The issue is closed. Reopen it first.")
    if ticket.state not in TICKET_ACTIVE:
        lifecycle.restart(visit, post.author, post.at, keeps_text=True)
    elif view and view.job.state == JobState.WAITING:
        faults = [one.id for one in (*view.steps, *view.subtasks) if one.waiting_for in FAULTS]
        decisions.resume(_as_writer(visit, post), view.job.id, retry=faults)
    elif not view and (owned := ticket.pull):
        talk = ticket.conversation
        again = talk.but(tried=[], failed=[], requests=[*talk.failed, *talk.requests])
        visit.hold.save(pull=owned.but(ci_rounds=0, reran=[]), conversation=again)


def _stop(visit: Visit, post: Post) -> None:
    if visit.ticket.state in TICKET_ACTIVE:
        lifecycle.end(visit, TicketState.CANCELLED, f"{post.author} stopped it.", by=post.author, at=post.at)


def _unknown(visit: Visit, post: Post) -> None:
    raise TierworkError(
        "invalid-option", "The commands are `/tierwork approve`, `/tierwork retry` and `/tierwork stop`."
    )


_COMMANDS = {"approve": _approve, "retry": _retry, "stop": _stop}
