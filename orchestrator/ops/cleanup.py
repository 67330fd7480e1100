"""This machine's scratch folders, and `gc`, which deletes old jobs and what they left. No workspace is touched."""

import errno
import fcntl
import hashlib
import os
import subprocess
import tempfile
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from tierwork.config.files import home
from tierwork.orchestrator.git.cleaning import empty, remove, remove_later
from tierwork.orchestrator.store import chunks, maintenance
from tierwork.orchestrator.store.tables import Job
from tierwork.orchestrator.store.transactions import Store
from tierwork.orchestrator.store.usage import DAY


def packages_folder() -> Path:
    return home() / "cache" / "packages"


def packages_of(workspace: str) -> Path:
    """The package cache that a project's jobs share."""
    # Earlier releases let an agent's files write the cache whose name has no prefix. It is left to be removed.
    return packages_folder() / f"v2-{hashlib.sha256(workspace.encode(errors='replace')).hexdigest()[:16]}"


def packages_lock(workspace: str) -> Path:
    """Shared by the setups that write that cache, and exclusive to one that copies it."""
    return setups_folder() / f"{packages_of(workspace).name}.packages.lock"


def setups_folder() -> Path:
    return home() / "cache" / "setups"


def setups_of(workspace: str) -> Path:
    """What a project's `setup` has built."""
    return setups_folder() / packages_of(workspace).name


def tools_folder() -> Path:
    """Installed tools, and the prepared data of services."""
    return home() / "cache" / "tools"


def tool_lock(folder: Path) -> Path:
    """Shared by all who use or install that tool."""
    return Path(f"{folder}.lock")


def tool_size(folder: Path) -> Path:
    """This file is written last and removed first, so a tool without it is not whole."""
    return folder / "size"


def remove_tool(folder: Path, *, dry_run: bool = False) -> bool:
    """False if it is in use."""
    with suppress(BlockingIOError), locked(tool_lock(folder), fcntl.LOCK_EX | fcntl.LOCK_NB, create=True):
        if not dry_run:
            tool_size(folder).unlink(missing_ok=True)  # on a volume of its own, the folder cannot be renamed away
            remove_whole(folder)
        return True
    return False


def _trash_folder() -> Path:
    return home() / "cache" / "trash"


@contextmanager
def locked(path: Path, how: int, *, create: bool = False) -> Iterator[None]:
    with path.open("a" if create else "r") as file:
        fcntl.flock(file, how)
        yield


def using_caches(workspace: str) -> AbstractContextManager[None]:
    """Keeps a project's package cache and its folder of setups from being removed meanwhile."""
    setups_folder().mkdir(parents=True, exist_ok=True)
    return locked(_project_lock(packages_of(workspace).name), fcntl.LOCK_SH, create=True)


def _project_lock(project: str) -> Path:
    return setups_folder() / f"{project}.lock"


def remove_caches(project: str, *, dry_run: bool = False) -> list[Path]:
    """Returns the folders that went: none if they are in use. `project` is their name.

    Its setups go with its packages, since they may need them, as Cargo's and Go's do.
    """
    with ExitStack() as stack:
        try:
            stack.enter_context(locked(_project_lock(project), fcntl.LOCK_EX | fcntl.LOCK_NB, create=not dry_run))
        except BlockingIOError:
            return []
        except OSError as error:  # nobody holds a lock that does not exist, or that there is no room for
            if error.errno not in (errno.ENOENT, errno.ENOSPC, errno.EDQUOT):
                raise
        folders = [*filter(Path.exists, (setups_folder() / project, packages_folder() / project))]
        if not dry_run:
            for folder in folders:
                remove_whole(folder)
        return folders


def remove_whole(folder: Path) -> None:
    """Renames it first, so that nobody finds half of it. A full disk may have no room even for that."""
    with suppress(OSError):
        _trash_folder().mkdir(exist_ok=True)
        folder = folder.rename(_trash_folder() / uuid.uuid4().hex)
    with suppress(subprocess.CalledProcessError):  # another process may be emptying the trash too
        remove(folder)


def make_room(*, dry_run: bool = False) -> list[Path]:
    """Removes every cache that is not in use, and what killed workers left. It needs neither room nor the database."""
    folders = abandoned_folders()
    if not dry_run:
        for folder in folders:
            remove_whole(folder)
    folders += [folder for folder in tools_folder().glob("*/") if remove_tool(folder, dry_run=dry_run)]
    projects = {folder.name for parent in (setups_folder(), packages_folder()) for folder in parent.glob("*/")}
    return [*folders, *(folder for one in sorted(projects) for folder in remove_caches(one, dry_run=dry_run))]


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
    return [*abandoned, *_trash_folder().glob("*")]


@dataclass(frozen=True)
class Garbage:
    jobs: Sequence[Job]
    folders: Sequence[Path]
    days: float  # the age from which things count as garbage


def find(store: Store, days: float) -> Garbage:
    """A package cache and what `setup` built from it are garbage once that old, if their project has no job left.

    So is a tool, or a service's prepared data, that has been idle for that long.
    """
    old, kept = maintenance.by_age(store, days)
    outputs = [folder for job in old if (folder := home() / "jobs" / job.id).exists()]
    wanted = {packages_of(job.source.project) for job in kept}
    unwanted = sorted(set(packages_folder().glob("*")) - wanted)
    stale = [folder for folder in unwanted if folder.stat().st_mtime <= time.time() - days * DAY]
    setups = filter(Path.exists, (setups_folder() / folder.name for folder in stale))
    idle = (folder for folder in tools_folder().glob("*/") if folder.stat().st_mtime <= time.time() - days * DAY)
    tools = [folder for folder in idle if remove_tool(folder, dry_run=True)]
    return Garbage(old, [*outputs, *setups, *stale, *tools, *abandoned_folders()], days)


def delete(store: Store, garbage: Garbage) -> None:
    for folder in garbage.folders:  # first, since an output folder is only found by way of its job
        if folder.parent == tools_folder():
            remove_tool(folder)
        else:
            remove(folder)
    for job in garbage.jobs:
        maintenance.delete_job(store, job.id)
    maintenance.delete_orphan_calls(store, garbage.days)
    chunks.delete_unused(store)
    maintenance.compact(store)
