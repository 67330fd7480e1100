"""The fault policies, and the ways in which a subtask waits."""

from tierwork.orchestrator.engine import subtasks
from tierwork.orchestrator.engine.scheduler import advance
from tierwork.orchestrator.model.states import PLAN, PREFLIGHT, EventKind, JobState, SubtaskState, SubtaskWait
from tierwork.orchestrator.store.tables import Subtask
from tierwork.orchestrator.store.transactions import Tx


def apply(tx: Tx, subtask: Subtask, cause: str) -> None:
    """Applies `fault_tolerance_policy` to a subtask that has run out of retries."""
    policy = tx.job.settings.fault_tolerance_policy
    if policy == "escalate" and not tx.job.request.unattended:
        hold(tx, subtask, SubtaskWait.FAULT, f"{subtask.id} needs a decision: {cause}")
    elif policy == "abort":
        abort(tx, subtask, cause)
    else:
        skip(tx, subtask, cause)
        advance(tx)


def abort(tx: Tx, subtask: Subtask, cause: str) -> None:
    subtasks.stop(tx, subtask, SubtaskState.FAILED, cause)
    subtasks.end_job(tx, JobState.FAILED, f"{subtask.id} failed: {cause}")


def skip(tx: Tx, subtask: Subtask, cause: str) -> None:
    if subtask.id == PLAN and tx.job.request.unattended:
        subtasks.stop(tx, subtask, SubtaskState.SKIPPED, cause)
        subtasks.end_job(tx, JobState.PARTIAL, f"There is no plan: {cause}")
    elif subtask.id in (PLAN, PREFLIGHT):  # nothing can follow without them
        abort(tx, subtask, cause)
    else:
        subtasks.skip(tx, subtask, cause)


def hold(tx: Tx, subtask: Subtask, waiting_for: SubtaskWait, reason: str, until: float | None = None) -> None:
    """Frees its worker until a person acts, or until that time. Independent work goes on."""
    subtasks.set_unleased(subtask, SubtaskState.WAITING, reason)
    subtask.waiting_for, subtask.not_before = waiting_for, until
    tx.record(EventKind.HELD, reason, subtask, waiting_for=waiting_for, until=until)
    advance(tx)
    if tx.job.state == JobState.RUNNING and waiting_for in (SubtaskWait.ANSWER, SubtaskWait.FAULT):
        tx.announce(EventKind.WAITING, f"{reason} Other work goes on.", waiting_for=waiting_for.for_job)


def wake(tx: Tx, subtask: Subtask) -> None:
    """`advance` then sends it back to the queue that it came from."""
    subtasks.set_unleased(subtask, SubtaskState.PENDING)
    tx.record(EventKind.WOKEN, "", subtask)
