"""Keeps what `setup` built, so that it runs once on this machine for the same inputs.

An entry never changes once it is saved. A checkout gets its own copy of the small parts, and sees the large ones under
an overlay mount, or gets a copy of those too. Processes share the cache through file locks.
"""

import fcntl
import hashlib
import json
import os
import subprocess
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from pydantic import BaseModel

from tierwork.orchestrator.git import cleaning
from tierwork.orchestrator.ops import cleanup
from tierwork.routing.project.installs import is_install
from tierwork.routing.project.paths import is_a
from tierwork.workers.runtime.context import TaskContext
from tierwork.workers.runtime.setup_inputs import Entries, Inputs, manifests
from tierwork.workers.sandbox.sandbox import CommandResult

HOUR = 3600
MAX_AGE, MAX_AGE_WITH_LOCK_FILE = 24 * HOUR, 7 * 24 * HOUR
JOB_ENTRY_IDLE = HOUR
# A smaller folder is copied, since one that is partly under an overlay cannot be renamed.
MOUNT_FROM_FILES = 200
_RECORD = "entry.json"


class Record(BaseModel, frozen=True, defer_build=True):
    inputs: Inputs
    job: str | None  # if it was built on files that an agent wrote, the only job that it serves
    failed: bool  # then it is only for the checkout that built it, whose agent may need the part that worked
    products: list[str]  # the untracked files and folders that it left
    rewritten: list[str]  # the tracked files that it changed, of which only lock files are kept
    expires_at: float
    size: int = 0
    built_from: str = ""  # the fingerprint of all the files that it ran on


@dataclass(frozen=True)
class Entry:
    folder: Path
    record: Record

    @property
    def mounted(self) -> Path:
        return self.folder / "mounted"

    @property
    def temp(self) -> Path:
        return self.folder / "temp"

    @property
    def bytecode(self) -> Path:
        """The one part that is added to after it is saved."""
        return self.folder / "bytecode"

    @property
    def size(self) -> int:
        return self.record.size + (cleanup.size_of(self.bytecode) if self.bytecode.exists() else 0)

    @property
    def packages(self) -> Path | None:
        """Its private package cache. What was built may hold this path, so the entry is never moved."""
        return self.folder / "packages" if self.record.job else None

    def copy_to(self, checkout: Path, temp: Path, *, overlay: bool) -> None:
        copy_into(self.folder / "copied", checkout)
        if overlay:  # a folder that was once removed and made again under an overlay hides all that lies below it
            for folder in {parent for path in self.record.products for parent in Path(path).parents}:
                with suppress(OSError):
                    os.removexattr(checkout / folder, "user.overlay.opaque", follow_symlinks=False)
        else:
            copy_into(self.mounted, checkout)
            copy_into(self.temp, temp)


@dataclass(frozen=True)
class Built:
    entry: Entry
    result: CommandResult | None  # None if the entry was there already


class SetupCache(ExitStack):
    """One user's access to one project's entries. What it returns is safe from eviction until it is closed."""

    def __init__(self, workspace: str, job: str) -> None:
        super().__init__()
        self._folder, self._job = cleanup.setups_of(workspace), job
        self.enter_context(cleanup.using_caches(workspace))
        self._folder.mkdir(exist_ok=True)

    def candidates(self, key: str) -> list[Entry]:
        entries = _entries(self._folder, f"{key}-*")
        usable = (one for one in entries if one.record.job in (None, self._job) and not one.record.failed)
        return [one for one in usable if one.record.expires_at > time.time()]

    def hold(self, entry: Entry) -> bool:
        """False if it has been evicted meanwhile."""
        with suppress(FileNotFoundError):
            self.enter_context(cleanup.locked(entry.folder / _RECORD, fcntl.LOCK_SH))
            os.utime(entry.folder)
            os.utime(self._folder)
            return True
        return False

    def building(self, what: str, pause: Callable[[float], None]) -> AbstractContextManager[None]:
        """Those who need the same thing at the same moment wait here for one run."""
        lock = self._folder / f"{digest(what)[:2]}.lock"  # a fixed set of names, which needs no clean-up
        return waiting_for(lock, fcntl.LOCK_EX, pause)

    def begin(self, key: str, job: str | None, checkout: Path) -> Entry:
        """An empty entry. It counts as failed until it is saved, so that it is evicted if that never happens."""
        inputs = Inputs(files={}, folders={}, listed=[])
        record = Record(inputs=inputs, job=job, failed=True, products=[], rewritten=[], expires_at=0)
        draft = checkout.with_name(f"{checkout.name}.entry")  # others must never find it unlocked
        cleaning.remove(draft)
        for part in ("copied", "mounted", "temp"):
            (draft / part).mkdir(parents=True)
        (draft / _RECORD).write_text(json.dumps(record.model_dump()))
        self.enter_context(cleanup.locked(draft / _RECORD, fcntl.LOCK_SH))
        return Entry(draft.rename(self._folder / f"{key}-{uuid.uuid4().hex[:8]}"), record)

    def save(self, folder: Path, record: Record, checkout: Path, temp: Path, locks: Sequence[str]) -> Entry:
        """Takes the products and these rewritten lock files out of the checkout, and all that is in `temp`."""
        for path in (*record.products, *locks):
            target = folder / ("mounted" if _is_large(checkout / path) else "copied") / path
            target.parent.mkdir(parents=True, exist_ok=True)
            cleaning.move(checkout / path, target)
        try:
            cleaning.move(temp, folder / "temp")  # with a package manager's cache, it can have gigabytes
        except OSError:  # it is on another file system
            copy_into(temp, folder / "temp")
        record = record.model_copy(update={"size": cleanup.size_of(folder)})
        (saved := folder / "draft.json").write_text(json.dumps(record.model_dump()))
        self.enter_context(cleanup.locked(saved, fcntl.LOCK_SH))
        saved.rename(folder / _RECORD)
        return Entry(folder, record)


@contextmanager
def waiting_for(lock: Path, how: int, pause: Callable[[float], None]) -> Iterator[None]:
    """Holds a file lock. Unlike a blocking call, the wait ends when the work is interrupted."""
    with ExitStack() as stack:
        while True:
            with suppress(BlockingIOError):
                stack.enter_context(cleanup.locked(lock, how | fcntl.LOCK_NB, create=True))
                break
            pause(0.05)
        yield


def is_users_own(context: TaskContext, commit: str) -> bool:
    """Whether no agent wrote any of these files, or made up the environment or a setup that is more than an install.

    An update's snapshot is a branch, and a follow-up may inherit one.
    """
    job, tree = context.job, context.cache.repository.tree
    commands = context.commands
    if commands.environment_is_agents:  # a variable can make an install run anything
        return False
    is_trusted = commands.setup_is_users or commands.setup == commands.proposed_setup or is_install(str(commands.setup))
    return is_trusted and not (job.request.update or job.request.follows) and tree(commit) == tree(job.base)


def obtain(
    context: TaskContext,
    cache: SetupCache,
    commit: str,
    slot: Path | None,
    tools: Sequence[Path],
    build: Callable[[str, str, str], Built],
    *,
    exact: bool,
) -> Built:
    """The entry for this commit. `build` makes one for a key and a commit, and is told why. `slot` is the checkout's
    real path, where that is the one that commands see. With `exact`, it must be built from the very same files.
    """
    job, repository, setup = context.job, context.cache.repository, str(context.commands.setup)
    environment = context.environment.model_dump(), [str(tool) for tool in tools]
    conditions = setup, context.worker.sandbox.setup_conditions(setup), environment, str(slot)
    entries, tree = repository.entries(commit), repository.tree(commit)
    key = digest(conditions, manifests(entries))

    def differences() -> list[tuple[Entry, str | None]]:
        whole = repository.fingerprint(commit)
        found = []
        for one in sorted(cache.candidates(key), key=lambda one: one.record.built_from != whole):
            inexact = "the final checks need a run on their own files" if one.record.built_from != whole else None
            found.append((one, one.record.inputs.difference(entries, whole) or (inexact if exact else None)))
        return found

    def reuse() -> Built | None:
        return next((Built(one, None) for one, differs in differences() if not differs and cache.hold(one)), None)

    def build_for(commit: str) -> Built:
        first = "the first run with these manifests and tools"
        built = build(key, commit, next((differs for _, differs in differences() if differs), first))
        evict(context.lease.store.settings.cache_gb * 1e9)
        return built

    # What is built on the user's own files serves later jobs too, and usually fits this commit as well.
    if (
        not cache.candidates(key)
        and is_users_own(context, job.base)
        and tree != repository.tree(job.base)
        and manifests(repository.entries(job.base)) == manifests(entries)
    ):
        with cache.building(key + repository.tree(job.base), context.pause):
            if not cache.candidates(key):
                build_for(job.base)
    if found := reuse():
        return found
    with cache.building(key + tree, context.pause):
        return reuse() or build_for(commit)


def expiry(entries: Entries) -> float:
    """Dependencies that are not pinned go stale."""
    pinned = any(is_a("locks", path) for path in manifests(entries))
    return time.time() + (MAX_AGE_WITH_LOCK_FILE if pinned else MAX_AGE)


def digest(*what: object) -> str:
    return hashlib.sha256(json.dumps(what, sort_keys=True).encode()).hexdigest()[:24]


def evict(max_bytes: float) -> None:
    """Removes what has expired. While over the limit, also the least recently used entries, then package caches."""
    now, entries = time.time(), _entries(cleanup.setups_folder(), "*/*-*")
    packages = {folder: cleanup.size_of(folder) for folder in cleanup.packages_folder().glob("*")}
    sizes = {one.folder: one.size for one in entries}
    size = sum(sizes.values()) + sum(packages.values())
    for entry in sorted(entries, key=lambda one: _last_used(one.folder)):
        record, idle = entry.record, now - _last_used(entry.folder)
        if size > max_bytes or record.failed or record.expires_at < now or (record.job and idle > JOB_ENTRY_IDLE):
            size -= sizes[entry.folder] if _remove_unless_held(entry) else 0
    for folder in sorted(packages, key=lambda one: _last_used(cleanup.setups_folder() / one.name)):
        if size > max_bytes and cleanup.remove_caches(folder.name):
            size -= packages[folder]


def _entries(folder: Path, pattern: str) -> list[Entry]:
    found = []
    for file in folder.glob(f"{pattern}/{_RECORD}"):
        with suppress(OSError, ValueError):  # it is being evicted, or another release wrote it
            found.append(Entry(file.parent, Record.model_validate(json.loads(file.read_text()))))
    return found


def _remove_unless_held(entry: Entry) -> bool:
    with (
        suppress(BlockingIOError, FileNotFoundError),
        cleanup.locked(entry.folder / _RECORD, fcntl.LOCK_EX | fcntl.LOCK_NB),
    ):
        cleanup.remove_whole(entry.folder)
        return True
    return False


def _last_used(folder: Path) -> float:
    with suppress(OSError):
        return folder.stat().st_mtime
    return 0


def _is_large(path: Path) -> bool:
    files = (name for _, _, names in os.walk(path) for name in names)
    return not path.is_symlink() and any(islice(files, MOUNT_FROM_FILES, None))


def copy_into(source: Path, target: Path) -> None:
    """`cp` is several times faster than `shutil`, and shares blocks where the file system can."""
    if any(source.iterdir()):
        done = subprocess.run(["cp", "-a", f"{source}/.", target], capture_output=True)
        if done.returncode:
            raise OSError(done.stderr.decode(errors="replace").strip()[-500:])
