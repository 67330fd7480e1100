"""Finds and deletes old jobs, and what they and dead workers left on this machine. No workspace is touched."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tierwork.config.files import home
from tierwork.orchestrator import scratch
from tierwork.orchestrator.git.cleaning import remove
from tierwork.orchestrator.store import retention
from tierwork.orchestrator.store.budget import DAY
from tierwork.orchestrator.store.tables import Job
from tierwork.orchestrator.store.transactions import Store


@dataclass(frozen=True)
class Garbage:
    jobs: Sequence[Job]
    folders: Sequence[Path]


def find(store: Store, days: float) -> Garbage:
    """A package cache is garbage when it is that old and its project has no job left."""
    old, kept = retention.by_age(store, days)
    outputs = [folder for job in old if (folder := home() / "jobs" / job.id).exists()]
    wanted = {scratch.packages_of(job.source.path) for job in kept}
    unwanted = sorted(set(scratch.packages_folder().glob("*")) - wanted)
    stale = [folder for folder in unwanted if folder.stat().st_mtime <= time.time() - days * DAY]
    return Garbage(old, [*outputs, *stale, *scratch.abandoned_folders()])


def delete(store: Store, garbage: Garbage) -> None:
    for folder in garbage.folders:  # first, since an output folder is only found by way of its job
        remove(folder)
    for job in garbage.jobs:
        retention.forget(store, job.id)
    retention.forget_calls(store)
    retention.compact(store)
