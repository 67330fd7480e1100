"""Recovers the work that crashes and outages left behind. What it frees takes the normal claim path."""

import logging
from collections.abc import Callable, Iterable

from tierwork.orchestrator.engine import leases, recovery
from tierwork.orchestrator.store import fleet
from tierwork.orchestrator.store.transactions import Store

log = logging.getLogger(__name__)
GRACE_SECONDS = 3


def sweep(store: Store, is_empty: Callable[[str], bool]) -> None:
    """One pass over the jobs of the store's runner. `is_empty` asks the broker about a queue."""
    _each(recovery.jobs_with_expired_leases(store), lambda job: leases.expire(store, job))
    _each(recovery.jobs_due(store), lambda job: recovery.catch_up(store, job))
    if sent_before := _lost_messages(store, is_empty):
        _each(
            recovery.jobs_with_lost_messages(store, sent_before),
            lambda job: recovery.send_again(store, job, sent_before),
        )


def _each(jobs: Iterable[str], recover: Callable[[str], None]) -> None:
    for job in jobs:
        try:
            recover(job)
        except Exception as error:  # one job that cannot be read must not cost all others their recovery
            log.warning("It cannot be swept: %s", error, extra={"job": job})


def _lost_messages(store: Store, is_empty: Callable[[str], bool]) -> dict[str, float]:
    """Per queue, the time up to which unclaimed messages are lost. One that only stands in a backlog is not."""
    now, oldest = recovery.oldest_messages(store)
    sent_before = {}
    for queue, sent in oldest.items():
        if queue and sent < now - GRACE_SECONDS:
            claimed = [worker.claimed.get(queue, 0) for worker in fleet.workers(store, store.runner)]
            # A time in the future is from before the clock stepped back, and says nothing of the order.
            overtaken = now if is_empty(queue) else max((time for time in claimed if time <= now), default=0)
            if sent <= (cutoff := max(overtaken - GRACE_SECONDS, 0)):
                sent_before[queue] = cutoff
    return sent_before
