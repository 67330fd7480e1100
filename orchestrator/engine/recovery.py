"""What the sweeper looks for, and the transitions that it makes."""

from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import func, or_, select, union

from tierwork.config.text import dollars
from tierwork.orchestrator.engine import fair_queueing, fault_policy, layers, subtasks
from tierwork.orchestrator.engine.scheduler import advance
from tierwork.orchestrator.model.states import JOB_MOVING, EventKind, Stage, SubtaskState
from tierwork.orchestrator.store import fleet
from tierwork.orchestrator.store.tables import Job, Layer, Subtask
from tierwork.orchestrator.store.transactions import Tx, fleet_query, transition

PROGRESS_SECONDS = 300


def in_queue() -> Any:
    """The condition that a subtask should have a message in the broker."""
    unclaimed = Subtask.state.in_((SubtaskState.QUEUED, SubtaskState.REVIEWING)) & Subtask.lease.is_(None)
    return unclaimed & Subtask.not_before.is_(None) & ~Subtask.held_back


def _own_jobs(tx: Tx, *conditions: Any) -> Any:
    return select(Job.id).where(Job.runner == tx.store.runner, *conditions)


def _jobs_with_subtask(tx: Tx, *conditions: Any) -> Any:
    return _own_jobs(tx, Job.id.in_(select(Subtask.job_id).where(*conditions)))


@fleet_query
def jobs_with_expired_leases(tx: Tx) -> Sequence[str]:
    held = Subtask.state.in_((SubtaskState.RUNNING, SubtaskState.REVIEWING))
    return tx.all(_jobs_with_subtask(tx, held, Subtask.lease_until < tx.now))


@fleet_query
def jobs_due(tx: Tx) -> Sequence[str]:
    """The jobs for which `catch_up` has something to do."""
    late = or_(Job.deadline_at < tx.now, Job.progress_at < tx.now - PROGRESS_SECONDS)
    due = union(
        _own_jobs(tx, Job.state.in_(JOB_MOVING), late),
        _own_jobs(tx, Job.id.in_(select(Layer.job_id).where(layers.has_ended()))),
        _jobs_with_subtask(tx, Subtask.state == SubtaskState.WAITING, Subtask.not_before < tx.now),
        _jobs_with_subtask(tx, in_queue(), Subtask.sent_at > tx.now),
        _jobs_with_subtask(tx, fleet.DEFERRED, Subtask.not_before < tx.now),
        _own_jobs(tx, Job.id.in_(fair_queueing.jobs_with_empty_window())),
    )
    return tx.execute(due).scalars().all()


@transition
def catch_up(tx: Tx) -> None:
    """Does what only the passing of time calls for, and what a lost chord callback would have done."""
    job = tx.job
    layers.close_ended(tx)
    # After the clock has stepped back, older messages would otherwise seem to overtake the ones sent since.
    for subtask in tx.subtasks(in_queue(), Subtask.sent_at > tx.now):
        subtask.queued_at = subtask.sent_at = tx.now
    for subtask in tx.subtasks(Subtask.state == SubtaskState.WAITING, Subtask.not_before < tx.now):
        fault_policy.wake(tx, subtask)
    advance(tx)
    if job.stage != Stage.WORK:  # there, `advance` wakes them within `batch_size`
        for subtask in tx.subtasks(fleet.DEFERRED, Subtask.not_before < tx.now):
            subtasks.enqueue(tx, subtask, str(subtask.queue))
    subtasks.refill_windows(tx)
    if job.state in JOB_MOVING and job.progress_at < tx.now - PROGRESS_SECONDS:
        job.progress_at = tx.now
        states = tx.all(select(Subtask.state).where(Subtask.job_id == job.id, ~Subtask.is_step))
        tx.announce(
            EventKind.PROGRESS,
            f"{states.count(SubtaskState.DONE)} of {len(states)} subtasks done, {dollars(job.spent_usd)} spent",
        )


@transition
def close_layer(tx: Tx, number: int) -> bool:
    closed = tx.job.runner == tx.store.runner and layers.close_ended(tx, number)
    if closed and tx.job.settings.schedule == "layers":  # with the eager schedule, nothing waits for a layer
        advance(tx)
    return closed


@fleet_query
def oldest_messages(tx: Tx) -> tuple[float, dict[str | None, float]]:
    """The time now, and per queue when its oldest unclaimed message was sent: 0 if one is still unsent."""
    sent = func.min(func.coalesce(Subtask.sent_at, 0))
    own = Subtask.job_id.in_(_own_jobs(tx, Job.state.in_(JOB_MOVING)))
    return tx.now, dict(tx.execute(select(Subtask.queue, sent).where(in_queue(), own).group_by(Subtask.queue)).all())


def _lost(sent_before: Mapping[str, float]) -> Any:
    sent = func.coalesce(Subtask.sent_at, 0)
    return in_queue() & or_(*((Subtask.queue == queue) & (sent <= time) for queue, time in sent_before.items()))


@fleet_query
def jobs_with_lost_messages(tx: Tx, sent_before: Mapping[str, float]) -> Sequence[str]:
    return tx.all(_jobs_with_subtask(tx, _lost(sent_before)))


@transition
def send_again(tx: Tx, sent_before: Mapping[str, float]) -> None:
    for subtask in sorted(tx.subtasks(_lost(sent_before)), key=lambda subtask: subtask.priority):
        if subtask.sent_at:
            tx.record(EventKind.SENT_AGAIN, str(subtask.queue), subtask)
        subtasks.dispatch(tx, subtask)
