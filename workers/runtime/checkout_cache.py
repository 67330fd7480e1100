"""A worker's own disk: for each job a repository and checkouts to reuse. All of it can be rebuilt from the database."""

import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import count
from pathlib import Path

from tierwork.orchestrator.engine.fencing import Interrupted
from tierwork.orchestrator.git import cleaning
from tierwork.orchestrator.git.checkout import Checkout
from tierwork.orchestrator.git.repository import Repository
from tierwork.orchestrator.ops import cleanup, disk
from tierwork.orchestrator.store import blobs
from tierwork.orchestrator.store.tables import Job
from tierwork.orchestrator.store.transactions import Store

IDLE_SECONDS = 300


@dataclass
class JobCache:
    store: Store
    job: Job
    folder: Path
    users: int = 0
    last_used: float = 0
    landing: threading.Lock = field(default_factory=threading.Lock)  # so that reviews here do not race for the head
    locks: ExitStack = field(default_factory=ExitStack)  # on `held_tools`, until the last user has left
    held_tools: set[Path] = field(default_factory=set)
    unavailable_tools: set[str] = field(default_factory=set)  # the job goes on with another version of each
    _idle: dict[str, list[Checkout]] = field(default_factory=dict)
    _numbers: Iterator[int] = field(default_factory=count)

    @cached_property
    def repository(self) -> Repository:
        load = partial(blobs.load, self.store, self.job.id)
        return Repository(self.folder / "repository", load, self.job.base, self.job.source)

    @contextmanager
    def checkout(self, purpose: str) -> Iterator[Checkout]:
        """Lends one that has served no other purpose. It needs a `reset` or a `merge` first. An error ends it."""
        idle = self._idle.setdefault(purpose, [])
        try:
            checkout = idle.pop()
        except IndexError:
            checkout = Checkout(self.repository, self.folder / f"{purpose}-{next(self._numbers)}")
        try:
            yield checkout
        except Interrupted:
            idle.append(checkout)
            raise
        except Exception:
            cleaning.remove(checkout.path)
            raise
        idle.append(checkout)


class Cache:
    def __init__(self, store: Store, folder: Path) -> None:
        self.store, self.folder = store, folder
        self._jobs: dict[str, JobCache] = {}
        self._lock = threading.Lock()
        self._numbers = count()

    @contextmanager
    def of(self, job: Job) -> Iterator[JobCache]:
        with self._lock:
            if job.id not in self._jobs:
                self._jobs[job.id] = JobCache(self.store, job, self.folder / f"{job.id}-{next(self._numbers)}")
            cache = self._jobs[job.id]
            cache.users += 1
        try:
            yield cache
        finally:
            with self._lock:
                cache.users, cache.last_used = cache.users - 1, time.monotonic()
                discarded = not cache.users and self._jobs.get(job.id) is not cache
                if not cache.users:
                    cache.held_tools.clear()
                    cache.locks.close()
            if discarded:
                cleaning.remove(cache.folder)

    def discard(self, job: Job) -> None:
        """Drops a job's cache after an error, which it may have caused or suffered. Its last user deletes the files."""
        with self._lock:
            if job.id in self._jobs and self._jobs[job.id].users:
                del self._jobs[job.id]

    def evict(self, idle_seconds: float = IDLE_SECONDS) -> None:
        """Removes the caches of jobs idle for this long. Over `cache_gb` or on a full disk, all idle ones go."""
        if idle_seconds and disk.for_caches().is_full:  # the database may be waiting for this room
            cleanup.make_room()
            idle_seconds = 0
        any_idle = any(not cache.users for cache in self._jobs.copy().values())
        if idle_seconds and any_idle and cleanup.size_of(self.folder) > self.store.settings.cache_gb * 1e9:
            idle_seconds = 0
        with self._lock:
            since = time.monotonic() - idle_seconds
            idle = [id for id, cache in self._jobs.items() if not cache.users and cache.last_used <= since]
            folders = [self._jobs.pop(id).folder for id in idle]
        for folder in folders:
            cleaning.remove(folder)
