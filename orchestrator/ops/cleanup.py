"""This machine's scratch folders, and `gc`, which deletes old jobs and what they left. No workspace is touched."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from tierwork.config.files import home
from tierwork.orchestrator.git.cleaning import empty, remove, remove_later
from tierwork.orchestrator.store import chunks, maintenance
from tierwork.orchestrator.store.budget import DAY
from tierwork.orchestrator.store.tables import Job
from tierwork.orchestrator.store.transactions import Store

LEAST_FREE_BYTES = 2**20
AMPLE_BYTES = 2**30


def packages_folder() -> Path:
    return home() / "cache" / "packages"


def packages_of(workspace: str) -> Path:
    """The package cache that a project's jobs share."""
    return packages_folder() / hashlib.sha256(workspace.encode(errors="replace")).hexdigest()[:16]


def setups_folder() -> Path:
    return home() / "cache" / "setups"


def setups_of(workspace: str) -> Path:
    """What a project's `setup` has built."""
    return setups_folder() / packages_of(workspace).name


def trash_folder() -> Path:
    (folder := home() / "cache" / "trash").mkdir(parents=True, exist_ok=True)
    return folder


def size_of(folder: Path) -> int:
    """In bytes on the disk, as far as it can be read."""
    said = subprocess.run(["du", "-sk", folder], capture_output=True).stdout.split()
    return int(said[0]) * 1024 if said else 0


def _workers_folder() -> Path:
    return home() / "cache" / "workers"


@contextmanager
def worker_folder() -> Iterator[Path]:
    """A folder for as long as this process needs it. Those of workers that were killed are cleared first.

    Meanwhile all its temporary files go to a twin of the same name in TMPDIR, whose path is short enough for sockets.
    """
    home().mkdir(mode=0o700, parents=True, exist_ok=True)
    _workers_folder().mkdir(parents=True, exist_ok=True)
    if abandoned := abandoned_folders():
        remove_later(*abandoned)
    shared, twin = tempfile.gettempdir(), Path(tempfile.mkdtemp(prefix="tw-"))
    (folder := _workers_folder() / twin.name).mkdir(mode=0o700)
    with (folder / "draft").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        (folder / "draft").rename(folder / "lock")  # others must never find it unlocked
        tempfile.tempdir = str(twin)
        try:
            yield folder
        finally:
            tempfile.tempdir = shared
            remove_later(twin, folder)


@contextmanager
def slot() -> Iterator[tuple[Path, Path]]:
    """An empty folder and a short temporary one, at the first pair of fixed paths that nobody else is using."""
    (slots := home() / "cache" / "slots").mkdir(parents=True, exist_ok=True)
    for number in count():
        with (slots / f"{number}.lock").open("a") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                continue
            name = f"tw-{hashlib.sha256(bytes(slots)).hexdigest()[:8]}-{number}"
            folders = slots / str(number), Path(os.environ.get("TMPDIR") or "/tmp", name)
            try:
                for folder in folders:
                    empty(folder)
                yield folders
            finally:
                for folder in folders:
                    remove(folder)
            return


def abandoned_folders() -> list[Path]:
    abandoned: list[Path] = []
    for path in _workers_folder().glob("*/lock"):
        with suppress(OSError), path.open() as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            abandoned += filter(Path.exists, [Path(tempfile.gettempdir(), path.parent.name), path.parent])
    return [*abandoned, *trash_folder().iterdir()]


def disk_is_full() -> bool:
    return any(free < LEAST_FREE_BYTES for _, _, free in _disks())


def disk_is_tight() -> bool:
    return any(free < min(AMPLE_BYTES, total / 4) for total, _, free in _disks())


def _disks() -> list[tuple[int, int, int]]:
    folders = (_workers_folder(), Path(tempfile.gettempdir()))
    for folder in folders:  # whoever makes room may have deleted it
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return [shutil.disk_usage(folder) for folder in folders]


@dataclass(frozen=True)
class Garbage:
    jobs: Sequence[Job]
    folders: Sequence[Path]
    days: float  # the age from which things count as garbage


def find(store: Store, days: float) -> Garbage:
    """A package cache and what `setup` built from it are garbage once that old, if their project has no job left."""
    old, kept = maintenance.by_age(store, days)
    outputs = [folder for job in old if (folder := home() / "jobs" / job.id).exists()]
    wanted = {packages_of(job.source.project) for job in kept}
    unwanted = sorted(set(packages_folder().glob("*")) - wanted)
    stale = [folder for folder in unwanted if folder.stat().st_mtime <= time.time() - days * DAY]
    setups = filter(Path.exists, (setups_folder() / folder.name for folder in stale))
    return Garbage(old, [*outputs, *setups, *stale, *abandoned_folders()], days)


def delete(store: Store, garbage: Garbage) -> None:
    for folder in garbage.folders:  # first, since an output folder is only found by way of its job
        remove(folder)
    for job in garbage.jobs:
        maintenance.delete_job(store, job.id)
    maintenance.delete_orphan_calls(store, garbage.days)
    chunks.delete_unused(store)
    maintenance.compact(store)
