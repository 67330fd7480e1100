"""Keeps a worker's leases alive, and stops the work under any that it has lost."""

import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from tierwork.orchestrator.engine import leases
from tierwork.orchestrator.engine.fencing import Lease
from tierwork.orchestrator.store import fleet
from tierwork.orchestrator.store.transactions import Store

BEAT_SECONDS = 0.3
REPORT_SECONDS = 3


class Heartbeat:
    def __init__(self, store: Store, name: str, queues: Sequence[str], slots: int) -> None:
        self.store, self.name, self.queues, self.slots = store, name, queues, slots
        self.leases: dict[str, Lease] = {}
        self._claimed: dict[str, float] = {}
        self._reported = float("-inf")

    @contextmanager
    def claim(self, job: str, subtask: str, queue: str) -> Iterator[Lease | None]:
        lease = leases.claim(self.store, job, subtask, queue, self.name, uuid.uuid4().hex)
        if lease is None:
            yield None
            return
        self._claimed[queue] = max(self._claimed.get(queue, 0), lease.subtask.sent_at or 0)
        self.leases[lease.token] = lease
        try:
            yield lease
        finally:
            del self.leases[lease.token]

    def beat(self) -> None:
        now, mine = time.monotonic(), self.leases.copy()
        left = leases.held_by(self.store, self.name) if mine else {}
        for token in mine.keys() - left:
            mine.pop(token).stop.set()
        # The database says when they are due: this machine's own clock stands still while it sleeps.
        timeouts = {token: lease.job.settings.heartbeat_timeout for token, lease in mine.items()}
        if any(left[token] < 0.75 * timeout for token, timeout in timeouts.items()):
            leases.renew(self.store, self.name, timeouts)
        if now - self._reported > REPORT_SECONDS:
            self._claimed = fleet.record_heartbeat(self.store, self.name, self.queues, self.slots, self._claimed.copy())
            self._reported = now
