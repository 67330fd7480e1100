"""What a worker does when work runs out of disk: it evicts, tries once more, and then waits for an admin."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from tierwork.orchestrator.engine import leases
from tierwork.orchestrator.engine.fencing import Interrupted, Lease
from tierwork.orchestrator.model.states import SubtaskWait
from tierwork.orchestrator.ops import cleanup, disk
from tierwork.workers.runtime import setup_cache
from tierwork.workers.runtime.checkout_cache import Cache
from tierwork.workers.runtime.context import TaskContext

log = logging.getLogger(__name__)
WAIT_FOR_ROOM_SECONDS = 5
FLEET_RETRY_SECONDS = 60
POLL_SECONDS = 0.2


class ShortDisk:
    """The work is not to blame, so no loss and no fix round is counted, and the attempt stays open."""

    def __init__(self, cache: Cache, worker_name: str) -> None:
        self._cache, self._worker_name = cache, worker_name
        self._ran_out: set[tuple[str, str, int]] = set()
        self._second_try = threading.Lock()

    @contextmanager
    def taking_turns(self, context: TaskContext) -> Iterator[None]:
        """Second tries run one at a time, since subtasks that do not fit together may each fit alone."""
        if _key(context.lease) not in self._ran_out:
            yield
            return
        while not self._second_try.acquire(timeout=POLL_SECONDS):
            context.pause()
        try:
            self._evict()
            yield
            self._ran_out.discard(_key(context.lease))
        finally:
            self._second_try.release()

    def recover(self, context: TaskContext) -> None:
        lease = context.lease
        self._evict()  # before any write to the database, which may be on the same disk
        if _key(lease) in self._ran_out:
            self._ran_out.discard(_key(lease))
            return self._wait_for_admin(lease)
        self._ran_out.add(_key(lease))
        log.warning("The disk is full, so idle caches were removed and %s goes back to its queue.", lease.subtask.id)
        deadline = time.monotonic() + WAIT_FOR_ROOM_SECONDS
        with suppress(Interrupted):
            while disk.is_full() and time.monotonic() < deadline:
                context.pause(POLL_SECONDS)
        leases.release_lease(lease, f"the disk of worker {self._worker_name} is full")

    def _evict(self) -> None:
        self._cache.evict(idle_seconds=0)
        cleanup.make_room()
        setup_cache.evict(max_bytes=0)  # the idle entries of projects that are at work

    def _wait_for_admin(self, lease: Lease) -> None:
        rooms = disk.for_work()
        short = [room for room in rooms if room.is_full] or [room for room in rooms if room.is_short] or rooms
        reason = (
            f"No space left on the disk of worker {self._worker_name} for {lease.subtask.id}, even without its idle "
            f"caches: {'; '.join(map(str, short))}. Make room, or move TIERWORK_HOME or TMPDIR to a larger disk. "
            "Then resume the job."
        )
        if not lease.subtask.is_step:
            reason += f" If its agent writes without end, retry {lease.subtask.id} to start it afresh."
        # A disk that something else has filled may clear. Work that is too large for it would only fill it again.
        until = time.time() + FLEET_RETRY_SECONDS if any(room.is_full for room in rooms) else None
        leases.hold(lease, SubtaskWait.DISK, reason, until)


def _key(lease: Lease) -> tuple[str, str, int]:
    return lease.job.id, lease.subtask.id, lease.attempt.number
