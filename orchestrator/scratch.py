"""The folders on this machine that hold nothing which the database does not."""

import fcntl
import hashlib
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tierwork.config.files import home
from tierwork.orchestrator.git.cleaning import remove

LEAST_FREE_BYTES = 2**20
AMPLE_BYTES = 2**30


def packages_folder() -> Path:
    return home() / "cache" / "packages"


def packages_of(workspace: str) -> Path:
    """The package cache that a project's jobs share."""
    return packages_folder() / hashlib.sha256(workspace.encode(errors="replace")).hexdigest()[:16]


def _workers_folder() -> Path:
    return home() / "cache" / "workers"


@contextmanager
def worker_folder() -> Iterator[Path]:
    """A folder for as long as this process needs it. Those of workers that were killed are cleared first.

    Meanwhile all its temporary files go to a twin of the same name in TMPDIR, whose path is short enough for sockets.
    """
    home().mkdir(mode=0o700, parents=True, exist_ok=True)
    _workers_folder().mkdir(parents=True, exist_ok=True)
    for folder in abandoned_folders():
        remove(folder)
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
            remove(twin)
            remove(folder)


def abandoned_folders() -> list[Path]:
    abandoned: list[Path] = []
    for path in _workers_folder().glob("*/lock"):
        with suppress(OSError), path.open() as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            abandoned += filter(Path.exists, [Path(tempfile.gettempdir(), path.parent.name), path.parent])
    return abandoned


def disk_is_full() -> bool:
    return any(free < LEAST_FREE_BYTES for _, _, free in _disks())


def disk_is_tight() -> bool:
    return any(free < min(AMPLE_BYTES, total / 4) for total, _, free in _disks())


def _disks() -> list[tuple[int, int, int]]:
    folders = (_workers_folder(), Path(tempfile.gettempdir()))
    for folder in folders:  # whoever makes room may have deleted it
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return [shutil.disk_usage(folder) for folder in folders]
