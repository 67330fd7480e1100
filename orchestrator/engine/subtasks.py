"""The small changes that transitions are made of: adding subtasks, queueing them, and ending them and their job."""

from collections.abc import Sequence
from dataclasses import replace

from sqlalchemy import bindparam, func, select, update

from tierwork.config.errors import TierworkError
from tierwork.config.text import dollars
from tierwork.orchestrator.engine import fair_queueing, layers
from tierwork.orchestrator.engine.forge_queue import wake_ticket_of_job
from tierwork.orchestrator.model.states import (
    ACTIVE,
    UNFINISHED,
    AttemptOutcome,
    CallState,
    EventKind,
    JobState,
    SubtaskKind,
    SubtaskState,
)
from tierwork.orchestrator.plans import graph
from tierwork.orchestrator.plans.schema import MAX_SUBTASKS, SubtaskSpec
from tierwork.orchestrator.store.columns import Base
from tierwork.orchestrator.store.tables import Attempt, Call, Layer, Subtask, Ticket
from tierwork.orchestrator.store.transactions import Dispatch, Tx

_ONE_MORE_MET = (
    update(Base.metadata.tables["subtask"])
    .where(Subtask.job_id == bindparam("job"), Subtask.id == bindparam("dependent"))
    .values(unmet=Subtask.unmet - 1)
)


def add(tx: Tx, new: Sequence[tuple[SubtaskKind, SubtaskSpec]], parent: Subtask | None = None) -> None:
    """Adds new layers after the last. The specs may depend on each other and on subtasks that are there already."""
    job_id, specs = tx.job.id, [spec for _, spec in new]
    outside = {dep for spec in specs for dep in spec.deps} - {spec.id for spec in specs}
    rows = {id: row for id in outside if (row := tx.subtask(id))}
    depths, ranks = graph.layers(specs, met=rows), graph.ranks(specs)
    first_layer = tx.first(select(func.max(Layer.number) + 1).where(Layer.job_id == job_id)) or 0
    last_position = tx.first(select(func.max(Subtask.position)).where(Subtask.job_id == job_id)) or 0
    for position, (kind, spec) in enumerate(new, last_position + 1):
        row = rows[spec.id] = Subtask(job_id=job_id, id=spec.id, kind=kind, spec=spec, position=position)
        tx.add(row)
        # The longest remaining path goes first, and plan order breaks a tie.
        row.priority = position - ranks[spec.id] * MAX_SUBTASKS * 100
        if parent:
            row.parent, row.depth, row.priority = parent.id, parent.depth + 1, parent.priority
    for number, ids in enumerate(depths, first_layer):
        tx.add(Layer(job_id=job_id, number=number, size=len(ids)))
        for id in ids:
            rows[id].layer = number
    _link(specs, rows)


def _link(specs: Sequence[SubtaskSpec], rows: dict[str, Subtask]) -> None:
    dependents: dict[str, list[str]] = {}
    for spec in specs:
        for dep in dict.fromkeys(spec.deps):
            if rows[dep].state == SubtaskState.SKIPPED:
                raise TierworkError("invalid-dependencies", f"{spec.id} depends on {dep}, which was skipped.")
            if rows[dep].state != SubtaskState.DONE:
                rows[spec.id].unmet += 1
                dependents.setdefault(dep, []).append(spec.id)
    for dep, ids in dependents.items():
        rows[dep].dependents = [*rows[dep].dependents, *ids]


def enqueue(tx: Tx, subtask: Subtask, queue: str) -> None:
    mark_queued(tx, subtask, queue)
    dispatch(tx, subtask)


def mark_queued(tx: Tx, subtask: Subtask, queue: str, reason: str | None = None) -> None:
    """Puts it in a queue without sending its message."""
    set_unleased(subtask, SubtaskState.REVIEWING if queue == "review" else SubtaskState.QUEUED, reason)
    subtask.queue, subtask.queued_at, subtask.sent_at = queue, tx.now, None


def dispatch(tx: Tx, subtask: Subtask) -> None:
    """Sends its message after the commit. If this process is not the job's runner, the runner's sweeper will."""
    if tx.store.publish is None or tx.job.runner != tx.store.runner:
        subtask.sent_at = None
    elif fair_queueing.admit(tx, subtask):
        _send(tx, subtask)
    else:
        subtask.sent_at, subtask.held_back = None, True


def refill_window(tx: Tx, queue: str) -> None:
    for subtask in fair_queueing.next_in_line(tx, queue):
        _send(tx, subtask)


def refill_windows(tx: Tx) -> None:
    held_back = select(Subtask.queue).where(Subtask.job_id == tx.job.id, Subtask.state.in_(ACTIVE), Subtask.held_back)
    for queue in tx.all(held_back.distinct()):
        refill_window(tx, str(queue))


def _send(tx: Tx, subtask: Subtask) -> None:
    subtask.sent_at, subtask.held_back = tx.now, False
    attempt = subtask.attempt + (tx.open_attempt(subtask) is None)
    message = Dispatch(subtask.job_id, subtask.id, str(subtask.queue), subtask.tier, attempt, subtask.position)
    if not subtask.is_step:
        layer = tx.existing(Layer, subtask.job_id, subtask.layer or 0)
        message = replace(message, layer=layer.number, layer_size=layer.size, opens_chord=not layer.opened)
        layer.opened = True
    tx.outgoing.append(message)


def set_unleased(subtask: Subtask, state: SubtaskState, reason: str | None = None) -> None:
    """Puts it in a state in which no worker holds it."""
    subtask.state, subtask.reason, subtask.held_back = state, reason, False
    subtask.lease = subtask.lease_until = subtask.worker = subtask.activity = None
    subtask.waiting_for = subtask.question = subtask.not_before = None


def reset_to_pending(tx: Tx, subtask: Subtask) -> None:
    """Also takes it from any worker that holds it."""
    abandon_calls(tx, subtask)
    set_unleased(subtask, SubtaskState.PENDING)


def abandon_calls(tx: Tx, subtask: Subtask) -> None:
    """Counts its calls in flight at their reservations, since their usage may never arrive."""
    of_subtask = (Call.job_id == subtask.job_id, Call.state == CallState.OPEN, Call.subtask_id == subtask.id)
    for call in tx.all(select(Call).where(*of_subtask)):
        call.state = CallState.ESTIMATED
        charge(tx, call, call.cost_usd)


def charge(tx: Tx, call: Call, usd: float) -> None:
    tx.existing(Attempt, call.job_id, call.subtask_id, call.attempt).cost_usd += usd
    tx.job.spent_usd += usd
    if tx.job.ticket:
        tx.execute(update(Ticket).where(Ticket.id == tx.job.ticket).values(spent_usd=Ticket.spent_usd + usd))


def end_attempt(tx: Tx, subtask: Subtask, outcome: AttemptOutcome, reason: str | None = None) -> None:
    if attempt := tx.open_attempt(subtask):
        attempt.outcome, attempt.reason, attempt.ended_at = outcome, reason, tx.now
        attempt.base, attempt.work = subtask.base, subtask.work
        tx.record(EventKind(outcome), reason or "", subtask, cost_usd=attempt.cost_usd)


def complete(tx: Tx, subtask: Subtask, remark: str = "") -> None:
    set_unleased(subtask, SubtaskState.DONE)
    tx.record(EventKind.DONE, remark + (subtask.summary or ""), subtask)
    others = [id for id in subtask.dependents if id != subtask.parent]  # there may be thousands, so none is loaded
    if others:
        tx.execute(_ONE_MORE_MET, [{"job": subtask.job_id, "dependent": id} for id in others])
    if subtask.parent in subtask.dependents:
        _part_done(tx, tx.existing(Subtask, subtask.job_id, str(subtask.parent)))


def _part_done(tx: Tx, whole: Subtask) -> None:
    whole.unmet -= 1
    if whole.unmet == 0:
        parts = tx.subtasks(Subtask.parent == whole.id)
        whole.summary = "\n".join(f"{part.id}: {part.summary}" for part in parts)
        complete(tx, whole)


def stop(tx: Tx, subtask: Subtask, state: SubtaskState, reason: str | None = None) -> None:
    """Ends it without a result, taking it from its worker if it has one."""
    if subtask.lease:
        abandon_calls(tx, subtask)
    recorded_by_attempt = state == SubtaskState.CANCELLED and tx.open_attempt(subtask)
    end_attempt(tx, subtask, AttemptOutcome.CANCELLED)
    set_unleased(subtask, state, reason)
    if not recorded_by_attempt:
        tx.record(EventKind(state), reason or "", subtask)


def skip(tx: Tx, subtask: Subtask, reason: str) -> None:
    """Skips it, its parts and its dependents. Its work never reached the job's head, so nothing needs undoing."""
    todo = [subtask.id]
    while todo:
        row = tx.subtask(todo.pop())
        if row and row.state in UNFINISHED:
            stop(tx, row, SubtaskState.SKIPPED, reason if row is subtask else None)
            todo += row.dependents
            if row.attempt:  # it may have been split
                todo += (part.id for part in tx.subtasks(Subtask.parent == row.id))


def end_job(tx: Tx, state: JobState, reason: str | None = None, **data: str) -> None:
    for subtask in tx.subtasks(Subtask.state.in_(UNFINISHED)):
        stop(tx, subtask, SubtaskState.CANCELLED)
    layers.close_ended(tx, announce=False)
    job = tx.job
    if words := job.request.open_additions:
        reason = f"{reason or ''} What was added to the task is not worked in: {words}".strip()
    job.state, job.reason, job.waiting_for, job.ended_at = state, reason, None, tx.now
    if state == JobState.SUCCEEDED and job.needs_a_look:
        reason = f"It needs a look. {job.needs_a_look}"
    text = f"{state}, {dollars(job.spent_usd)}" + (f". {reason}" if reason else "")
    tx.announce(EventKind.JOB_DONE, text, state=state, cost_usd=job.spent_usd, **data)
    wake_ticket_of_job(tx)
