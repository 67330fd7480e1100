"""The fault policies, and the ways in which a subtask waits."""

from tierwork.orchestrator.store import subtasks
from tierwork.orchestrator.store.scheduler import advance
from tierwork.orchestrator.store.tables import PLAN, PREFLIGHT, Subtask
from tierwork.orchestrator.store.transactions import Tx


def apply(tx: Tx, subtask: Subtask, cause: str) -> None:
    """Applies `fault_tolerance_policy` to a subtask that has run out of remedies."""
    policy = tx.job.settings.fault_tolerance_policy
    if policy == "escalate" and not tx.job.order.unattended:
        hold(tx, subtask, "fault", f"{subtask.id} needs a decision: {cause}")
    elif policy == "abort":
        abort(tx, subtask, cause)
    else:
        skip(tx, subtask, cause)
        advance(tx)


def abort(tx: Tx, subtask: Subtask, cause: str) -> None:
    subtasks.stop(tx, subtask, "failed", cause)
    subtasks.end_job(tx, "failed", f"{subtask.id} failed: {cause}")


def skip(tx: Tx, subtask: Subtask, cause: str) -> None:
    if subtask.id == PLAN and tx.job.order.unattended:
        subtasks.stop(tx, subtask, "skipped", cause)
        subtasks.end_job(tx, "partial", f"There is no plan: {cause}")
    elif subtask.id in (PLAN, PREFLIGHT):  # nothing can follow without them
        abort(tx, subtask, cause)
    else:
        subtasks.skip(tx, subtask, cause)


def hold(tx: Tx, subtask: Subtask, waiting_for: str, reason: str, until: float | None = None) -> None:
    """Frees its worker until a person acts, or until that time. Independent work goes on."""
    subtasks.let_go(subtask, "waiting", reason)
    subtask.waiting_for, subtask.not_before = waiting_for, until
    tx.record("held", reason, subtask, waiting_for=waiting_for)
    advance(tx)
    if tx.job.state == "running" and waiting_for in ("answer", "fault"):
        tx.announce("waiting", f"{reason} Other work goes on.", waiting_for=waiting_for.replace("fault", "admin"))


def wake(tx: Tx, subtask: Subtask) -> None:
    """`advance` then sends it back to the queue that it came from."""
    subtasks.let_go(subtask, "pending")
    tx.record("woken", "", subtask)
