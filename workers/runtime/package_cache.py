"""Gives a `setup` its package cache: the project's if it runs on the user's own files, and otherwise a private one."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

from tierwork.orchestrator.git import cleaning
from tierwork.orchestrator.ops import cleanup
from tierwork.workers.runtime.context import TaskContext
from tierwork.workers.runtime.setup_cache import copy_into, waiting_for
from tierwork.workers.sandbox.environment import DOWNLOADS, INSTALLED


@dataclass(frozen=True)
class Packages:
    folder: Path
    lower: Path | None = None  # shows through `folder`, and stays as it is


@contextmanager
def for_setup(context: TaskContext, private: Path | None) -> Iterator[Packages]:
    """A private one starts with all that the project's has. Afterwards it keeps only what other commands read."""
    shared = cleanup.packages_of(context.job.source.project)
    shared.mkdir(parents=True, exist_ok=True)

    def lock(how: int) -> AbstractContextManager[None]:
        return waiting_for(cleanup.packages_lock(context.job.source.project), how, context.pause)

    if not private:
        with lock(fcntl.LOCK_SH):
            yield Packages(shared)
        return
    overlay = context.worker.sandbox.backend.overlays
    cleaning.empty(private)
    with lock(fcntl.LOCK_EX):  # or the copy could hold half of a package that is being unpacked
        for name in INSTALLED if overlay else (*INSTALLED, *DOWNLOADS):
            (private / name).mkdir()
            if (shared / name).is_dir():
                copy_into(shared / name, private / name)
            if overlay:  # later commands get no overlay, so the setup must not count on more than this copy
                os.setxattr(private / name, "user.overlay.opaque", b"y")
    yield Packages(private, shared if overlay else None)
    for name in DOWNLOADS:
        if not (private / name).is_symlink():
            cleaning.remove(private / name)
