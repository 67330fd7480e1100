"""Gives planning, agents and review their own slots in one worker, so that long agents starve neither."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

from celery import current_app
from celery.concurrency.thread import TaskPool
from celery.utils.functional import noop
from celery.worker import state
from kombu.utils.scheduling import round_robin_cycle

from tierwork.config.schema import TIERS

log = logging.getLogger(__name__)


def lane(queue: str) -> str:
    return "agents" if queue in TIERS else queue


def lanes(queues: Iterable[str]) -> set[str]:
    return set(map(lane, queues))


class Slots(TaskPool):  # type: ignore[misc]
    """Celery's thread pool, which by itself never frees the slot of a task whose result Redis did not take."""

    _loop: Any = None  # there is none without a broker

    def register_with_event_loop(self, loop: Any) -> None:
        self._loop = loop

    def on_apply(self, target: Callable[..., Any], *args: Any, **options: Any) -> Any:
        def traced(*args: Any, **kwargs: Any) -> Any:
            try:
                return target(*args, **kwargs)
            except Exception as error:
                log.warning("The broker did not take a result: %s", error)
                return False, None, 0  # failed, result, seconds; the real result is in the database

        applied = super().on_apply(traced, *args, **options)
        if loop := self._loop:  # a full worker has stopped asking for messages, and must be woken to ask again
            applied.f.add_done_callback(lambda _: loop.call_soon(noop))
        return applied


class FreeLanes(round_robin_cycle):  # type: ignore[misc]
    """kombu's `queue_order_strategy`: it names the queues to take the next message from."""

    def consume(self, n: int) -> list[str]:
        taken = list(state.requests.values())  # copied in one step, since the pool's threads change it
        busy = Counter(lane(request.delivery_info["routing_key"]) for request in taken)
        slots = current_app.conf.tierwork_lane_slots
        return [queue for queue in super().consume(n) if busy[lane(queue)] < slots]
