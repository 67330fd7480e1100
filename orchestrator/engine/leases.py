"""Leases: how a worker claims a subtask, renews its hold, releases it, or loses it."""

from collections.abc import Mapping

from sqlalchemy import bindparam, func, select, update

from tierwork.config.errors import TierworkError
from tierwork.config.schema import TIERS
from tierwork.orchestrator.engine import fair_queueing, fault_policy, subtasks, tiers
from tierwork.orchestrator.engine.budget import CallRequest, note_rate_limit
from tierwork.orchestrator.engine.fencing import Lease, leased
from tierwork.orchestrator.engine.ready_subtasks import other_tier_is_ready
from tierwork.orchestrator.engine.scheduler import advance
from tierwork.orchestrator.model.states import PLAN, AttemptOutcome, EventKind, SubtaskState, SubtaskWait
from tierwork.orchestrator.store import fleet, queries
from tierwork.orchestrator.store.tables import Attempt, Subtask
from tierwork.orchestrator.store.transactions import Tx, fleet_query, fleet_transition, transition
from tierwork.routing.retries import after_loss

LAST_CHANCE_SECONDS = 1.5
STAGGER_SECONDS = 0.1
_HELD = select(Subtask.lease, Subtask.lease_until, Subtask.overdue).where(Subtask.worker == bindparam("worker"))


@fleet_transition
def claim(tx: Tx, job_id: str, subtask_id: str, queue: str, worker: str, token: str) -> Lease | None:
    """None if the message is a duplicate, is late, is for another runner, or gives way to another job."""
    try:
        tx.load(job_id, lock=True)
    except TierworkError:  # the job has been deleted
        return None
    job, subtask = tx.job, tx.subtask(subtask_id)
    if not subtask or job.runner != tx.store.runner or subtask.queue != queue:
        return None
    found = tx.open_attempt(subtask)
    if subtask.lease != token:  # they are equal only if this very claim was committed and its answer got lost
        if subtask.lease or subtask.state not in (SubtaskState.QUEUED, SubtaskState.REVIEWING):
            return None
        if subtask.not_before:  # this message is an old one, and another follows the wait
            return None
        if fair_queueing.must_give_way(tx, subtask):
            subtasks.dispatch(tx, subtask)
            return None
        subtask.state = SubtaskState.REVIEWING if queue == "review" else SubtaskState.RUNNING
        subtask.lease, subtask.worker, subtask.lease_until = token, worker, tx.now + job.settings.heartbeat_timeout
        subtask.overdue, subtask.held_back, subtask.reason = False, False, None
    first = not subtask.attempt
    lease = Lease(tx.store, token, job, subtask, found or _open_attempt(tx, subtask), first)
    if queue in TIERS and subtask.tier and subtask.has_agent:
        lease.cap_usd = tiers.spending_cap(tx, subtask)
        lease.attempt.model = lease.model(subtask.tier).id  # read each time, since the operator may have fixed it
        lease.attempt.effort = tx.store.settings.tiers[subtask.tier].effort
        lease.brief_inputs = queries.load_brief_inputs(tx, subtask.spec.deps)
    if fair_queueing.can_fill_window(job):
        subtasks.refill_window(tx, queue)
    tx.record(EventKind.CLAIMED, queue, subtask, worker=worker, waited=tx.now - (subtask.queued_at or tx.now))
    return lease


def _open_attempt(tx: Tx, subtask: Subtask) -> Attempt:
    job = tx.job
    before = tx.row(Attempt, job.id, subtask.id, subtask.attempt) if subtask.attempt else None
    subtask.attempt += 1
    if subtask.base is None or subtask.is_step:
        subtask.base = subtask.work = job.head
    attempt = Attempt(
        job_id=job.id,
        subtask_id=subtask.id,
        number=subtask.attempt,
        tier=subtask.tier,
        category=job.route.category,
        first=before is None or (before.first and before.tier == subtask.tier),
        started_at=tx.now,
    )
    if subtask.tier and subtask.has_agent:
        role = job.role(subtask.spec)
        attempt.role, attempt.family = role.name, role.family
    tx.add(attempt)
    return attempt


@fleet_query
def held_by(tx: Tx, worker: str) -> dict[str | None, float]:
    """The seconds that each of its leases has left. One on its last chance has none."""
    rows = tx.execute(_HELD, {"worker": worker})
    return {token: 0 if overdue else (until or 0) - tx.now for token, until, overdue in rows}


@fleet_transition
def renew(tx: Tx, worker: str, timeouts: Mapping[str, float]) -> None:
    """Extends each of these tokens' leases. It waits for no row, so that one busy job cannot cost others theirs."""
    for timeout in set(timeouts.values()):
        tokens = [token for token in timeouts if timeouts[token] == timeout]
        mine = (Subtask.worker == worker, Subtask.lease.in_(tokens))
        unlocked = select(Subtask.lease).where(*mine).with_for_update(skip_locked=True)
        renewal = update(Subtask).values(lease_until=tx.now + timeout, overdue=False)
        tx.execute(renewal.where(*mine, Subtask.lease.in_(unlocked)))


@leased
def release_lease(tx: Tx, subtask: Subtask, why: str) -> None:
    """Puts it back in its queue, for the sweeper to send. Its attempt stays open, and no loss is counted."""
    subtasks.abandon_calls(tx, subtask)
    subtasks.mark_queued(tx, subtask, str(subtask.queue), why)
    tx.record(EventKind.GIVEN_BACK, why, subtask)


@leased
def defer(tx: Tx, subtask: Subtask, call: CallRequest, seconds: float, *, only_if_wanted: bool = False) -> bool:
    """Frees its slot while it waits for a rate limit, and says whether it did. Its attempt stays open."""
    if only_if_wanted and not fair_queueing.slot_is_wanted(tx, subtask) and not other_tier_is_ready(tx, call.tier):
        return False
    # The more of them wait, the longer each does, or their retries alone would keep the slots busy.
    others = tx.scalar(select(func.count()).where(fleet.DEFERRED, Subtask.queue == subtask.queue)) or 0
    subtasks.abandon_calls(tx, subtask)
    subtasks.mark_queued(tx, subtask, str(subtask.queue))
    note_rate_limit(tx, subtask, call.model, max(seconds, min(others * STAGGER_SECONDS, 60)))
    tx.record(EventKind.GIVEN_BACK, str(subtask.activity), subtask)
    advance(tx)
    return True


@leased
def hold(tx: Tx, subtask: Subtask, waiting_for: SubtaskWait, reason: str, until: float | None = None) -> None:
    fault_policy.hold(tx, subtask, waiting_for, reason, until)


@leased
def crash(tx: Tx, subtask: Subtask, cause: str) -> None:
    lose(tx, subtask, cause)


@transition
def expire(tx: Tx) -> None:
    """Gives each lease that has run out one last chance: it may be the database that was silent, not the worker."""
    for subtask in tx.subtasks(Subtask.lease_until < tx.now):
        if subtask.lease and not subtask.overdue:
            subtask.overdue, subtask.lease_until = True, tx.now + LAST_CHANCE_SECONDS
        elif subtask.lease:  # an abort for the one before may have ended it
            lose(tx, subtask, f"worker {subtask.worker} was silent for {tx.job.settings.heartbeat_timeout:g} s")


def lose(tx: Tx, subtask: Subtask, cause: str) -> None:
    """After a loss come retries, then one backup agent, then the fault policy."""
    subtasks.abandon_calls(tx, subtask)
    in_review = subtask.queue == "review"  # the attempt then stays open, and with it the reviewers' conversations
    if in_review:
        losses = subtask.review_losses = subtask.review_losses + 1
        tx.record(EventKind.LOST, f"its review: {cause}", subtask)
    else:
        losses = subtask.losses = subtask.losses + 1
        subtasks.end_attempt(tx, subtask, AttemptOutcome.LOST, cause)
    next_move = after_loss(losses, tx.job.settings.retry_count)
    if next_move == "fault":
        subtasks.end_attempt(tx, subtask, AttemptOutcome.LOST, cause)
        return fault_policy.apply(tx, subtask, f"it was lost {losses} times, the last time because {cause}.")
    if next_move == "backup" and not in_review:
        subtask.conversation += 1
        if subtask.id != PLAN:  # its handoff is the plan that the user sent back
            subtask.handoff = "\n\n".join(filter(None, [subtask.handoff, _BACKUP_NOTE]))
    subtasks.enqueue(tx, subtask, str(subtask.queue))


_BACKUP_NOTE = (
    "The workers that ran this before you died, more than once. Something that the agent did may have caused it, "
    "such as a command that uses up the memory."
)
