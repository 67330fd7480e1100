"""The Celery tasks. Messages carry ids; each task starts by claiming its row, and failures travel as values."""

import logging
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from celery import Task
from celery.exceptions import Ignore

from tierwork.config.errors import cause_of
from tierwork.orchestrator.canvas import Canvas
from tierwork.orchestrator.domain.states import FINAL, PLAN, PREFLIGHT
from tierwork.orchestrator.ops import cleanup
from tierwork.orchestrator.store import leases, recovery
from tierwork.orchestrator.store.fencing import Interrupted
from tierwork.orchestrator.store.outcomes import StepResult
from tierwork.workers.heartbeat import Heartbeat
from tierwork.workers.runtime.context import TaskContext, WorkerContext
from tierwork.workers.steps import execute, final_checks, plan, preflight, review

log = logging.getLogger(__name__)
T = TypeVar("T")
FULL_DISK_SECONDS = 3
SIGNAL_SECONDS = 0.3
_NO_ROOM = re.compile("No space left|Out of diskspace|(unable|failed) to write")


class Tasks:
    def __init__(self, canvas: Canvas, worker: WorkerContext, heartbeat: Heartbeat) -> None:
        self._canvas, self._worker, self._heartbeat = canvas, worker, heartbeat
        for method in (self.plan, self.preflight, self.execute, self.review, self.close_layer, self.final_checks):
            canvas.app.task(name=f"tierwork.{method.__name__}", shared=False, lazy=False, typing=False)(method)

    def plan(self, job: str) -> dict[str, Any]:
        return self._result(self._claimed(job, PLAN, "planner", plan.plan))

    def preflight(self, job: str) -> dict[str, Any]:
        return self._result(self._claimed(job, PREFLIGHT, "review", preflight.preflight))

    def execute(self, job: str, subtask: str, tier: str, attempt: int) -> dict[str, Any]:
        return self._claimed(job, subtask, tier, execute.execute)

    def review(self, job: str, subtask: str, tier: str, attempt: int) -> dict[str, Any]:
        return self._result(self._claimed(job, subtask, "review", review.review))

    def close_layer(self, job: str, layer: int) -> dict[str, Any]:
        return {"closed": recovery.close_layer(self._worker.store, job, layer)}

    def final_checks(self, job: str) -> dict[str, Any]:
        return self._result(self._claimed(job, FINAL, "review", final_checks.final_checks))

    def _result(self, result: StepResult) -> dict[str, Any]:
        """A member that has another try, or waits, must not count toward its chord yet."""
        if result.again:
            task: Task = self._canvas.app.current_task
            try:
                task.replace(self._canvas.member(result.again))
            except Ignore:
                raise
            except Exception as error:
                log.warning("The broker did not take a message: %s", error)
        if result.again or result.waiting:
            raise Ignore
        return {"outcome": result.outcome, "cost_usd": round(result.cost_usd, 6)}

    def _claimed(self, job: str, subtask: str, queue: str, work: Callable[[TaskContext], T]) -> T:
        """Raises `Ignore` unless the work came to a result: that stops the chain, and leaves the chord as it is."""
        with suppress(Interrupted), self._heartbeat.claim(job, subtask, queue) as lease:
            if lease:
                with self._worker.cache.of(lease.job) as cache:
                    context = TaskContext(self._worker, lease, cache)
                    try:
                        context.pause()
                        return work(context)
                    except Interrupted:
                        # This does nothing if the lease has already ended.
                        leases.release_lease(lease, "its worker is stopping")
                    except Exception as error:
                        self._recover(context, error)
        raise Ignore

    def _recover(self, context: TaskContext, error: Exception) -> None:
        """Counts a loss, unless the error says nothing about the subtask."""
        lease = context.lease
        self._worker.cache.discard(lease.job)
        if self._worker.draining.wait(SIGNAL_SECONDS):  # Ctrl-C reaches git too, and a moment sooner
            leases.release_lease(lease, "its worker is stopping")
        # Its checkout is gone by now. If that has left ample room, it was the subtask that filled the disk.
        elif cleanup.disk_is_full() or (_NO_ROOM.search(str(error)) and cleanup.disk_is_tight()):
            log.warning("The disk is full, so %s goes back to its queue.", lease.subtask.id)
            self._worker.cache.evict(idle_seconds=0)
            self._worker.draining.wait(FULL_DISK_SECONDS)
            leases.release_lease(lease, f"the disk of worker {self._heartbeat.name} is full")
        else:
            cause = cause_of(error)
            log.error("%s of job %s failed: %s", lease.subtask.id, lease.job.id, cause)
            log.debug("Where it failed:", exc_info=True)
            leases.crash(lease, f"its worker failed ({cause[:500]})")
