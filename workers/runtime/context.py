"""What a step is given: the services of its worker, and the lease that it works under."""

import threading
import time
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Self

from tierwork.config.environment import Environment
from tierwork.orchestrator.engine.fencing import Interrupted, Lease
from tierwork.orchestrator.model.commands import Commands
from tierwork.orchestrator.model.states import SubtaskKind
from tierwork.orchestrator.store.tables import Job, Subtask
from tierwork.orchestrator.store.transactions import Store
from tierwork.routing.project.diff.scope import Bounds
from tierwork.workers.providers.registry import Providers
from tierwork.workers.runtime.checkout_cache import Cache, JobCache
from tierwork.workers.sandbox.sandbox import Sandbox


@dataclass(frozen=True)
class WorkerContext:
    """What all the tasks of one worker share."""

    store: Store
    providers: Providers
    sandbox: Sandbox
    cache: Cache
    draining: threading.Event = field(default_factory=threading.Event)  # finish the current turn, start no other


@dataclass(frozen=True)
class TaskContext:
    """What one step works with, for as long as it holds its lease."""

    worker: WorkerContext
    lease: Lease
    cache: JobCache
    commands: Commands  # the job's, unless others are being tried

    def trying(self, commands: Commands) -> Self:
        """The same context with other commands. Nothing is stored."""
        return replace(self, commands=commands)

    @property
    def job(self) -> Job:
        return self.lease.job

    @property
    def subtask(self) -> Subtask:
        return self.lease.subtask

    @property
    def environment(self) -> Environment:
        return self.commands.environment.under(self.job.settings)

    @property
    def bounds(self) -> Bounds:
        subtask, job = self.subtask, self.job
        before: Collection[str] = self.cache.repository.entries(job.start) if job.route.strategy.protect_tests else ()
        if before and job.starting_merge and subtask.kind == SubtaskKind.RESOLVER:
            before = set(before).difference(job.starting_merge.conflicts)
        plan, submodules = job.plan_settings, job.source.submodules
        return Bounds(subtask.spec.outputs, subtask.required_outputs, plan.protected, before, plan.shared, submodules)

    def pause(self, seconds: float = 0) -> None:
        """Waits between two turns. Raises `Interrupted` as soon as the work must end or be handed back."""
        until = time.monotonic() + seconds
        while not self.lease.stop.is_set() and not self.worker.draining.is_set():
            if (left := until - time.monotonic()) <= 0:
                return
            self.lease.stop.wait(min(left, 0.2))
        raise Interrupted
