"""Who is running jobs: the workers that are alive, their queues, and the `run` commands that work by themselves."""

import socket
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import psutil
from sqlalchemy import delete, func, select

from tierwork.config.schema import FORGE, QUEUES
from tierwork.orchestrator.model.states import ACTIVE, Stage
from tierwork.orchestrator.store.tables import FLEET, Job, Subtask, Ticket, Watch, Worker
from tierwork.orchestrator.store.transactions import Store, Tx, fleet_query, fleet_transition

SILENT_SECONDS = 15
UNWATCHED_SECONDS = 86_400  # after which a repository counts as taken out of the settings


@dataclass(frozen=True)
class QueueState:
    queue: str
    queued: int
    running: int
    oldest_wait_seconds: float
    workers: int
    slots: int


@fleet_transition
def record_heartbeat(
    tx: Tx, name: str, queues: Sequence[str], slots: int, claimed: dict[str, float]
) -> dict[str, float]:
    """`claimed` says per queue when the newest message that the worker took was sent.

    Returns the times that still hold: one in the future is from before the clock stepped back.
    """
    runner, claimed = tx.store.runner, {queue: sent for queue, sent in claimed.items() if sent <= tx.now}
    tx.merge(Worker(name=name, runner=runner, queues=list(queues), slots=slots, claimed=claimed, seen_at=tx.now))
    return claimed


@fleet_transition
def remove_worker(tx: Tx, name: str) -> None:
    """Also forgets the workers that died without a word, a day ago or more."""
    tx.execute(delete(Worker).where((Worker.name == name) | (Worker.seen_at < tx.now - 86_400)))


def alive(tx: Tx, runner: str = FLEET) -> Sequence[Worker]:
    return tx.all(select(Worker).where(Worker.runner == runner, Worker.seen_at > tx.now - SILENT_SECONDS))


workers = fleet_query(alive)


def watches(tx: Tx) -> Sequence[Watch]:
    return tx.all(select(Watch).where(Watch.seen_at > tx.now - UNWATCHED_SECONDS))


def unserved(job: Job, needed: Iterable[str], fleet: Sequence[Worker]) -> str | None:
    """Why a job that needs these queues stands still, if it does. Every job needs `review`."""
    fetch = [FORGE] if job.stage == Stage.FETCH else []
    return missing_workers([*needed, *fetch, "review"], fleet)


def missing_workers(needed: Iterable[str], fleet: Sequence[Worker]) -> str | None:
    """Which of these queues no worker serves, and how to start one."""
    lacking = sorted(set(needed) - {queue for worker in fleet for queue in worker.queues})
    remedy = f"Start one: tierwork worker --queue {','.join(lacking)}"
    return f"No worker serves the {' or '.join(lacking)} queue. {remedy}" if lacking else None


@fleet_query
def queues(tx: Tx) -> list[QueueState]:
    unclaimed = Subtask.lease.is_(None).label("unclaimed")
    rows = tx.execute(
        select(Subtask.queue, unclaimed, func.count(), func.min(Subtask.queued_at))
        .join(Job, Job.id == Subtask.job_id)
        .where(Subtask.state.in_(ACTIVE), Job.runner == FLEET)
        .where(~DEFERRED)  # more workers would not help work that waits for a rate limit
        .group_by(Subtask.queue, unclaimed)
    )
    work = {(queue, bool(waits)): (count, since) for queue, waits, count, since in rows}
    fleet, states = alive(tx), []
    has_forge = bool(tx.store.settings.repositories or watches(tx))
    if has_forge:
        due = select(func.count(), func.min(Ticket.due_at)).where(Ticket.due_at <= tx.now, Ticket.lease.is_(None))
        queued, since = tx.execute(due).one()
        work[FORGE, True] = queued, since
        work[FORGE, False] = tx.first(select(func.count()).where(Ticket.lease > "")) or 0, None
    for queue in (*QUEUES, FORGE) if has_forge else QUEUES:
        slots = [worker.slots for worker in fleet if queue in worker.queues]
        queued, since = work.get((queue, True), (0, None))
        running = work.get((queue, False), (0, None))[0]
        waited = round(tx.now - since, 1) if since else 0
        states.append(QueueState(queue, queued, running, waited, len(slots), sum(slots)))
    return states


def this_run() -> str:
    return _name(psutil.Process())


def _name(process: psutil.Process) -> str:
    """The start time tells it from a later process with the same id."""
    return f"run:{socket.gethostname()}:{process.pid}:{process.create_time():.0f}"


def has_left(store: Store, runner: str) -> bool:
    return runner != FLEET and is_gone(runner, workers(store, runner))


def is_gone(runner: str, alive: Sequence[Worker]) -> bool:
    """On this host that is known at once. Elsewhere, it is gone when its worker has stopped reporting in."""
    if runner == FLEET:
        return False
    host, pid, started = runner.removeprefix("run:").rsplit(":", 2)
    if host != socket.gethostname():
        return not alive
    try:
        process = psutil.Process(int(pid))
        return process.status() == psutil.STATUS_ZOMBIE or (abs(process.create_time() - int(started)) > 5 and not alive)
    except psutil.Error:
        return True


DEFERRED = Subtask.state.in_(ACTIVE) & Subtask.lease.is_(None) & Subtask.not_before.is_not(None)
