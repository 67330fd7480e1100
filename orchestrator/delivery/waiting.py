"""Waits for several jobs at once, and delivers each as it ends."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tierwork.config.errors import TierworkError
from tierwork.orchestrator.model.states import JOB_ENDED, JOB_MOVING
from tierwork.orchestrator.reports.details import JobEvent
from tierwork.orchestrator.reports.status import JobStatus, status_of
from tierwork.orchestrator.store import fleet, queries
from tierwork.orchestrator.store.transactions import Store

POLL_SECONDS = 0.25


@dataclass(frozen=True)
class Delivery:
    status: JobStatus
    error: TierworkError | None = None  # why its result could not be delivered; waiting again tries again


def wait_all(
    store: Store,
    ids: Sequence[str],
    timeout: float | None,
    deliver: Callable[[str], JobStatus],
    on_events: Callable[[str, Sequence[JobEvent]], None],
    on_delivery: Callable[[Delivery], None],
) -> list[Delivery]:
    """A job that waits for a person is still polled, since it may get its answer while the others run."""
    until = None if timeout is None else time.monotonic() + timeout
    seen = dict.fromkeys(ids, 0)
    delivered: dict[str, Delivery] = {}
    delivered_as: dict[str, object] = {}

    def poll(id: str) -> None:
        job, events = queries.events_after(store, id, seen[id])
        seen[id] = max((event.id for event in events), default=seen[id])
        on_events(id, [JobEvent.from_row(event) for event in events])
        standing = (job.state, job.reason, job.head)
        if job.state in JOB_MOVING and not fleet.has_left(store, job.runner):
            delivered.pop(id, None)
        elif id not in delivered or delivered_as[id] != standing:
            delivered.pop(id, None)
            if (delivery := _try(store, id, deliver)).status.state not in JOB_MOVING:
                delivered[id], delivered_as[id] = delivery, standing
                on_delivery(delivery)

    while True:
        for id in ids:
            if id not in delivered or delivered[id].error or delivered[id].status.state not in JOB_ENDED:
                poll(id)
        if len(delivered) == len(ids) or (until is not None and time.monotonic() >= until):
            return [delivered.get(id) or Delivery(status_of(queries.job_view(store, id))) for id in ids]
        time.sleep(POLL_SECONDS)


def _try(store: Store, id: str, deliver: Callable[[str], JobStatus]) -> Delivery:
    try:
        return Delivery(deliver(id))
    except (TierworkError, OSError) as error:
        failure = error if isinstance(error, TierworkError) else TierworkError("system", f"{error}.")
        return Delivery(status_of(queries.job_view(store, id)), failure)
