"""Stored turns. Each is written once, with the files as they stood after it, and never rewritten."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import func, select

from tierwork.orchestrator.engine import subtasks
from tierwork.orchestrator.engine.fencing import leased
from tierwork.orchestrator.engine.scheduler import advance
from tierwork.orchestrator.git.packs import Pack
from tierwork.orchestrator.model.attempt_result import AttemptResult
from tierwork.orchestrator.model.messages import Notes, ToolCall
from tierwork.orchestrator.model.states import AttemptOutcome, EventKind
from tierwork.orchestrator.store import blobs
from tierwork.orchestrator.store.tables import Event, Message, Subtask
from tierwork.orchestrator.store.transactions import Tx, fleet_query


def agent_conversation(subtask: Subtask) -> str:
    """The name of the conversation that the subtask's own agent is in."""
    return f"agent {subtask.conversation}"


@fleet_query
def load(tx: Tx, job_id: str, subtask_id: str, conversation: str) -> Sequence[Message]:
    return tx.rows(Message, job_id, subtask_id, conversation)


@fleet_query
def transcript(tx: Tx, job_id: str, subtask_id: str, offset: int = 0, limit: int | None = None) -> Sequence[Message]:
    """All of a subtask's conversations, in the order of time."""
    messages = select(Message).filter_by(job_id=job_id, subtask_id=subtask_id)
    return tx.all(messages.order_by(Message.at, Message.conversation, Message.number).offset(offset).limit(limit))


@fleet_query
def replies(tx: Tx, job_id: str) -> Sequence[Message]:
    """All that models said in a job, in order."""
    return tx.all(select(Message).where(Message.job_id == job_id, Message.role == "assistant").order_by("at"))


def append(tx: Tx, subtask: Subtask, message: Message) -> None:
    if not (tx.repeated and tx.row(Message, message.job_id, message.subtask_id, message.conversation, message.number)):
        tx.add(message.as_new(at=tx.now))  # a copy, as the transaction may be repeated
    for call in message.notes.calls[-1:]:  # `between_calls` has recorded the others
        _record_call(tx, subtask, call)


@leased
def between_calls(tx: Tx, subtask: Subtask, ended: ToolCall, following: str) -> None:
    """Shows the progress of a turn with several tool calls, whose results are stored together at its end."""
    _record_call(tx, subtask, ended)
    subtask.activity = following


@leased
def start_once(tx: Tx, subtask: Subtask, reply: Message, index: int, text: str) -> bool:
    """Records that this tool call of the reply starts. False if it has started before, on whichever worker."""
    call = f"{reply.conversation}/{reply.number}/{index}"
    started = select(Event.data).filter_by(job_id=tx.job.id, subtask_id=subtask.id, kind=EventKind.TOOL_STARTED)
    if any(data["call"] == call for data in tx.all(started)):
        return False
    tx.record(EventKind.TOOL_STARTED, text, subtask, call=call)
    return True


def _record_call(tx: Tx, subtask: Subtask, call: ToolCall) -> None:
    tx.record(EventKind.TOOL, call.text, subtask, tool=call.tool, error=call.error)


def _save_work(tx: Tx, subtask: Subtask, work: Pack | None) -> None:
    if work:
        blobs.save(tx, work)
        subtask.work = work.commit


@leased
def save(tx: Tx, subtask: Subtask, message: Message, work: Pack | None = None) -> int:
    """Returns the job's revision."""
    append(tx, subtask, message)
    _save_work(tx, subtask, work)
    subtask.activity = None
    return tx.job.revision


@leased
def submit_for_review(
    tx: Tx, subtask: Subtask, result: AttemptResult, message: Message | None, work: Pack | None, revision: int
) -> float:
    """Stores the last turn and passes the work to review, whose message is the chain's next link. Returns its cost.

    `revision` is the last that the agent has been told.
    """
    if message:
        append(tx, subtask, message)
    _save_work(tx, subtask, work)
    attempt = tx.open_attempt(subtask)
    assert attempt
    attempt.result = result
    missed = any(one.revision > revision for one in tx.job.additions_for(subtask))
    if missed and result.kind == "finished" and subtask.has_agent:
        take_back(tx, subtask)
        advance(tx)
        return attempt.cost_usd
    subtasks.mark_queued(tx, subtask, "review")
    subtask.sent_at, subtask.review_losses = tx.now, 0
    tx.record(EventKind.HANDED_IN, result.kind, subtask)
    return attempt.cost_usd


def take_back(tx: Tx, subtask: Subtask) -> None:
    """Returns finished work to its agent, which has yet to hear an addition. That uses no fix round."""
    subtasks.reset_to_pending(tx, subtask)
    subtasks.end_attempt(tx, subtask, AttemptOutcome.CANCELLED, "the user added to the task, so its agent goes on")
    resume_with(tx, subtask, "Your work has not been judged yet, and your files are as you left them.")
    subtask.queue = subtask.tier


def resume_with(tx: Tx, subtask: Subtask, text: str) -> None:
    """Opens a new round of the subtask's conversation with these words."""
    key: dict[str, Any] = {
        "job_id": subtask.job_id,
        "subtask_id": subtask.id,
        "conversation": agent_conversation(subtask),
    }
    if number := tx.first(select(func.count()).select_from(Message).filter_by(**key)):
        content = [{"type": "text", "text": text}]
        tx.add(Message(**key, number=number, role="user", content=content, notes=Notes(starts_round=True), at=tx.now))
