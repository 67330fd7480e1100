"""A running worker: Celery's thread pool, and beside it the heartbeat and, on the review queue, the sweeper.

The three small classes before `Worker` adapt Celery and kombu. tests/unit/test_celery_internals.py pins what they use.
"""

import atexit
import gc
import logging
import math
import os
import socket
import threading
import time
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from typing import Any, Self

from celery import current_app
from celery.app.trace import setup_worker_optimizations
from celery.concurrency.thread import TaskPool
from celery.utils.functional import noop
from celery.worker import state
from celery.worker.consumer import Consumer
from kombu.transport import virtual
from kombu.utils.scheduling import round_robin_cycle

from tierwork.config.errors import TierworkError, cause_of
from tierwork.config.schema import FORGE, TIERS
from tierwork.orchestrator.engine import notifications
from tierwork.orchestrator.engine.canvas import Canvas
from tierwork.orchestrator.engine.sweeper import sweep
from tierwork.orchestrator.git.command import require_git
from tierwork.orchestrator.ops import cleanup
from tierwork.orchestrator.store import fleet
from tierwork.orchestrator.store.transactions import Store
from tierwork.workers.heartbeat import BEAT_SECONDS, Heartbeat
from tierwork.workers.providers.provider import Provider
from tierwork.workers.providers.registry import Providers
from tierwork.workers.runtime.checkout_cache import Cache
from tierwork.workers.runtime.context import WorkerContext
from tierwork.workers.sandbox.sandbox import Sandbox
from tierwork.workers.tasks import Tasks

log = logging.getLogger(__name__)
EVENT_SECONDS = 0.2


def slot_group(queue: str) -> str:
    """The tiers share one set of slots. Each other queue has its own, so that agents cannot starve it."""
    return "agents" if queue in TIERS else queue


class _ThreadPool(TaskPool):  # type: ignore[misc]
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


class QueuesWithFreeSlots(round_robin_cycle):  # type: ignore[misc]
    """kombu's `queue_order_strategy`: it names the queues to take the next message from."""

    def consume(self, n: int) -> list[str]:
        taken = list(state.requests.values())  # copied in one step, since the pool's threads change it
        busy = Counter(slot_group(request.delivery_info["routing_key"]) for request in taken)
        slots = current_app.conf.tierwork_slots_per_group
        return [queue for queue in super().consume(n) if busy[slot_group(queue)] < slots]


class _Consumer(Consumer):  # type: ignore[misc]
    """Lets Flower's events gather until `send_events`. Celery would send each of a task's three by itself."""

    def on_send_event_buffered(self) -> None:
        pass

    def send_events(self) -> None:
        if dispatcher := self.event_dispatcher:
            dispatcher.flush()

    def shutdown(self) -> None:
        self.send_events()
        super().shutdown()


class Worker(ExitStack):
    """Serves the jobs of the store's runner from `__enter__` until it is drained or left. One to a process."""

    def __init__(
        self,
        store: Store,
        queues: Sequence[str],
        slots: int,
        model: Provider | None = None,
        *,
        needs_key: bool = True,
        starts_with_setup: bool = False,
    ) -> None:
        """Raises `TierworkError` if this machine could not do the work.

        With `starts_with_setup`, the SDK is left for preflight to load while the first checks run.
        """
        super().__init__()
        self.name = f"{'+'.join(queues) if len(queues) < 3 else 'worker'}-{os.getpid()}@{socket.gethostname()}"
        self._store, self._queues, self._slots = store, queues, slots
        self._providers = Providers(store.settings, queues, stand_in=model)
        self._sandbox = Sandbox(store.settings)
        runs_jobs = set(queues) != {FORGE}
        if needs_key and runs_jobs:
            self._providers.require_credentials()
        if runs_jobs and not starts_with_setup:
            self._providers.load()
        require_git()
        self.sandbox = self._sandbox.describe() if runs_jobs else "none is needed, as it runs no command"
        self._heartbeat = Heartbeat(store, self.name, queues, slots)
        self._closed = threading.Event()

    def __enter__(self) -> Self:
        store, canvas = self._store, Canvas(self._store.settings.broker_url)
        store.publish, store.retry_seconds = canvas.publish, math.inf
        self._worker = WorkerContext(
            store, self._providers, self._sandbox, Cache(store, self.enter_context(cleanup.worker_folder()))
        )
        Tasks(canvas, self._worker, self._heartbeat)
        if FORGE in self._queues:
            self._serve_forge_queue(canvas)
        self._controller = self._celery(canvas)
        self._consumer = threading.Thread(target=self._controller.start, name="consumer", daemon=True)
        self._consumer.start()
        self._every(EVENT_SECONDS, self._controller.consumer.send_events)
        self._every(BEAT_SECONDS, self._heartbeat.beat)
        self._every(30, self._worker.cache.evict)
        if "review" in self._queues:
            self._every(1, lambda: sweep(store, canvas.is_empty))
            self._every(1, lambda: notifications.send_due(store))
        self.callback(self._leave)
        atexit.register(gc.freeze)  # or Python spends a second at exit on collecting the SDK's classes
        return self

    @property
    def alive(self) -> bool:
        return self._consumer.is_alive()

    @property
    def idle(self) -> bool:
        return not self._heartbeat.leases and not state.active_requests

    def drain(self) -> None:
        """Takes no more work. Running work is given back at the end of its current turn."""
        self._worker.draining.set()
        state.should_stop = 0

    def _leave(self) -> None:
        """Cuts short whatever still runs, and gives it back."""
        self.drain()
        deadline = time.monotonic() + 10
        while not self.idle and time.monotonic() < deadline:
            for lease in self._heartbeat.leases.copy().values():
                lease.stop.set()
            time.sleep(0.01)
        self._closed.set()
        if self._store.settings.broker_url:  # let the consumer disconnect cleanly, if the broker answers
            self._consumer.join(3)
        self._store.retry_seconds = 2
        with suppress(TierworkError):
            fleet.remove_worker(self._store, self.name)

    def _serve_forge_queue(self, canvas: Canvas) -> None:
        from tierwork.workers import forge_tasks  # a `run` has no use for it, and would wait for the import

        tasks = forge_tasks.ForgeTasks(canvas, self._store)
        self._every(forge_tasks.SEND_SECONDS, tasks.send_due)
        self._every(forge_tasks.RENEW_SECONDS, tasks.renew)

    def _celery(self, canvas: Canvas) -> Any:
        app, groups = canvas.app, set(map(slot_group, self._queues))
        if self._store.settings.broker_url and len(groups) > 1:
            app.conf.tierwork_slots_per_group = self._slots
            # A slot that comes free is noticed at the next poll, so poll often.
            options = {"queue_order_strategy": "tierwork.workers.worker:QueuesWithFreeSlots", "polling_interval": 0.1}
            app.conf.broker_transport_options = {**app.conf.broker_transport_options, **options}
        # When Redis goes away, kombu's attempt to requeue a message ends the worker. The sweeper sends it again anyway.
        virtual.Channel.do_restore = False
        warnings.filterwarnings("ignore", "Exception raised outside body")  # a traceback for the same outage
        setup_worker_optimizations(app, self.name)  # among other things, the pool's threads then find this app
        return app.WorkController(
            hostname=self.name,
            queues=list(self._queues),
            pool_cls=_ThreadPool,
            consumer_cls=_Consumer,
            concurrency=self._slots * len(groups),
            without_mingle=True,
            without_gossip=True,
        )

    def _every(self, seconds: float, action: Callable[[], object]) -> None:
        def repeat() -> None:
            last_warning = None
            while not self._closed.is_set():
                try:
                    action()
                    last_warning = None
                except Exception as error:  # such as the broker being away; the next round may fare better
                    if last_warning != (last_warning := cause_of(error)):
                        log.warning("%s", last_warning)
                self._closed.wait(seconds)

        threading.Thread(target=repeat, daemon=True).start()
