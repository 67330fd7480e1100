"""How a fleet's jobs share the slots of a queue, although the broker only knows first in, first out."""

from sqlalchemy import Select, bindparam, case, func, select

from tierwork.config.schema import TIERS
from tierwork.orchestrator.model.states import ACTIVE
from tierwork.orchestrator.store.tables import FLEET, Job, Subtask
from tierwork.orchestrator.store.transactions import Tx

WINDOW = 4  # how many messages one job may have in one queue of the broker
BACKLOG_SECONDS = 1  # a message that was received sooner than this has kept nobody waiting
# It has given its slot back, and waits for a rate limit.
_UNCLAIMED = (
    Subtask.job_id == bindparam("job"),
    Subtask.state.in_(ACTIVE),
    Subtask.queue == bindparam("queue"),
    Subtask.lease.is_(None),
    Subtask.not_before.is_(None),
)
_OTHERS_SENT = select(func.count()).where(*_UNCLAIMED, Subtask.sent_at.is_not(None), Subtask.id != bindparam("id"))
_FRONT = (
    select(Subtask.id, Subtask.held_back)
    .where(*_UNCLAIMED)
    .order_by(Subtask.held_back, Subtask.queued_at, Subtask.priority)
    .limit(WINDOW)
)
_SLOTS_AND_LAST_MESSAGE = (
    select(Subtask.job_id, func.count(Subtask.lease), func.max(case((Subtask.lease.is_(None), Subtask.sent_at))))
    .join(Job, Job.id == Subtask.job_id)
    .where(Subtask.state.in_(ACTIVE), Subtask.queue == bindparam("queue"), ~Subtask.held_back, Job.runner == FLEET)
    .group_by(Subtask.job_id)
)


def can_fill_window(job: Job) -> bool:
    return job.runner == FLEET and job.settings.batch_size > WINDOW


def admit(tx: Tx, subtask: Subtask) -> bool:
    """Takes a place in the job's window for this subtask's message, if one is free."""
    if not can_fill_window(tx.job):
        return True
    key = ("messages", subtask.queue)  # counted once per transaction, which may queue thousands
    if key not in tx.info:
        tx.info[key] = tx.scalar(_OTHERS_SENT, {"job": subtask.job_id, "queue": subtask.queue, "id": subtask.id})
    tx.info[key] += 1
    return bool(tx.info[key] <= WINDOW)


def next_in_line(tx: Tx, queue: str) -> list[Subtask]:
    """The subtasks that were held back, and for which the job's window now has room."""
    front = tx.execute(_FRONT, {"job": tx.job.id, "queue": queue}).all()
    return [tx.existing(Subtask, tx.job.id, id) for id, held_back in front if held_back]


def jobs_with_empty_window() -> Select[str]:
    """A claim sends the next message. These jobs have none left to be claimed, as after a skip."""
    unclaimed = (Subtask.state.in_(ACTIVE), Subtask.lease.is_(None), Subtask.not_before.is_(None))
    all_held_back = func.count(case((~Subtask.held_back, 1))) == 0
    return select(Subtask.job_id).where(*unclaimed).group_by(Subtask.job_id, Subtask.queue).having(all_held_back)


def slot_is_wanted(tx: Tx, subtask: Subtask) -> bool:
    """Whether work that may need another model is waiting for a slot like this subtask's. The tiers share theirs."""
    queues = [tier for tier in TIERS if tier != subtask.queue] if subtask.queue in TIERS else [subtask.queue]
    waiting = (
        select(Subtask.id)
        .join(Job, Job.id == Subtask.job_id)
        .where(Subtask.state.in_(ACTIVE), Subtask.queue.in_(queues), Job.runner == tx.job.runner)
        .where(Subtask.lease.is_(None), Subtask.not_before.is_(None), Subtask.queued_at < tx.now - BACKLOG_SECONDS)
    )
    return tx.first(waiting) is not None


def must_give_way(tx: Tx, subtask: Subtask) -> bool:
    """Whether a job that holds fewer of this queue's slots has a message behind this one.

    Giving way puts this message behind that one, so a message that the broker has lost cannot block it.
    """
    if tx.job.runner != FLEET or not subtask.sent_at or tx.now - subtask.sent_at < BACKLOG_SECONDS:
        return False
    jobs = tx.execute(_SLOTS_AND_LAST_MESSAGE, {"queue": subtask.queue}).all()
    own = sum(slots for job, slots, _ in jobs if job == subtask.job_id)
    return any(slots < own and (last_sent or 0) > subtask.sent_at for _, slots, last_sent in jobs)
