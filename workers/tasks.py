"""The Celery tasks. Messages carry ids; each task starts by claiming its row, and failures travel as values."""

import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from celery import Task
from celery.exceptions import Ignore

from tierwork.config.errors import cause_of
from tierwork.orchestrator.engine import layers, leases, recovery
from tierwork.orchestrator.engine.canvas import Canvas
from tierwork.orchestrator.engine.fencing import Interrupted
from tierwork.orchestrator.engine.outcomes import StepResult
from tierwork.orchestrator.model.states import FINAL, PLAN, PREFLIGHT
from tierwork.orchestrator.ops import disk
from tierwork.workers.heartbeat import Heartbeat
from tierwork.workers.runtime.context import TaskContext, WorkerContext
from tierwork.workers.short_disk import ShortDisk
from tierwork.workers.steps import execute, final_checks, plan, preflight, review

log = logging.getLogger(__name__)
T = TypeVar("T")
SIGNAL_SECONDS = 0.3


class Tasks:
    def __init__(self, canvas: Canvas, worker: WorkerContext, heartbeat: Heartbeat) -> None:
        self._canvas, self._worker, self._heartbeat = canvas, worker, heartbeat
        self._short_disk = ShortDisk(worker.cache, heartbeat.name)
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
        recovery.close_layer(self._worker.store, job, layer)  # the scheduler has often closed it already
        return {"layer": layer, "subtasks": layers.states(self._worker.store, job, layer)}

    def final_checks(self, job: str) -> dict[str, Any]:
        return self._result(self._claimed(job, FINAL, "review", final_checks.final_checks))

    def _result(self, result: StepResult) -> dict[str, Any]:
        """A member that has another try, or waits, must not count toward its chord yet."""
        if result.again or result.waiting:
            self._report_ignored("it gets another try" if result.again else "it waits")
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
                    context = TaskContext(self._worker, lease, cache, lease.job.commands)
                    try:
                        context.pause()
                        with self._short_disk.taking_turns(context):
                            return work(context)
                    except Interrupted:
                        # This does nothing if the lease has already ended.
                        leases.release_lease(lease, "its worker is stopping")
                        raise
                    except Exception as error:
                        failure, out_of_room = error, disk.caused(error)
                        self._worker.cache.discard(lease.job)
                self._recover(context, failure, out_of_room=out_of_room)
        self._report_ignored("it waits, was stopped, or is another worker's")
        raise Ignore

    def _report_ignored(self, why: str) -> None:
        """Celery sends no event for a task that raises `Ignore`, so Flower would show it as STARTED for ever."""
        app = self._canvas.app
        if app.conf.worker_send_task_events:
            with suppress(Exception):  # kombu passes on whatever its transport raised
                app.current_task.send_event("task-ignored", retry=False, result=why)

    def _recover(self, context: TaskContext, error: Exception, *, out_of_room: bool) -> None:
        """Counts a loss, unless the error says nothing about the subtask."""
        lease = context.lease
        if self._worker.draining.wait(SIGNAL_SECONDS):  # Ctrl-C reaches git too, and a moment sooner
            leases.release_lease(lease, "its worker is stopping")
        elif out_of_room:
            self._short_disk.recover(context)
        else:
            cause = cause_of(error)
            log.error("%s of job %s failed: %s", lease.subtask.id, lease.job.id, cause)
            log.debug("Where it failed:", exc_info=True)
            leases.crash(lease, f"its worker failed ({cause[:500]})")
