"""Keeps the bytecode that Python compiled in a check of the user's own files, so that later commands need not.

It lies beside what `setup` built, in a folder for each check. That of installed packages becomes one more layer of the
overlay. That of the project's files is stored by their content, and copied to a checkout that still has the same.
"""

import os
import struct
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from tierwork.orchestrator.git import cleaning
from tierwork.orchestrator.git.checkout import Checkout
from tierwork.orchestrator.model.states import PREFLIGHT
from tierwork.workers.runtime.context import TaskContext
from tierwork.workers.runtime.setup_cache import Entry, digest, is_users_own
from tierwork.workers.runtime.setup_inputs import Entries

MOST_LAYERS = 100  # the options of a mount must fit in one page
_STAMP = slice(4, 16)  # of a .pyc file, pytest's too: no flags, then the time and the size of its source (PEP 552)


def checks_to_keep(context: TaskContext, commit: str) -> list[str]:
    """Those whose bytecode is as trustworthy as the setup's result. No agent's code or command has a part in it."""
    if context.subtask.id != PREFLIGHT or not context.worker.sandbox.backend.overlays:
        return []
    commands = context.commands
    return [*commands.user_checks, *commands.proposed_checks] if is_users_own(context, commit) else []


def keep(entry: Entry, check: str, checkout: Checkout, entries: Entries) -> None:
    """Call it right after the check. Only its first run with this entry counts."""
    if (folder := entry.bytecode / digest(check)).exists() or not (compiled := list(_compiled(checkout.path))):
        return
    changed, draft = set(checkout.changed()), checkout.path.with_name(f"{checkout.path.name}.bytecode")
    with suppress(OSError):  # another job was first, or the disk is full
        (draft / "installed").mkdir(parents=True)
        for file, source in compiled:
            if source not in entries and (entry.mounted / source).is_file():
                target = draft / "installed" / file.relative_to(checkout.path)
            elif source in entries and source not in changed and _is_current(file, checkout.path / source):
                target = draft / "tracked" / digest(source, entries[source]) / file.name
            else:
                continue
            target.parent.mkdir(parents=True, exist_ok=True)
            file.rename(target)
        entry.bytecode.mkdir(exist_ok=True)
        draft.rename(folder)
    cleaning.remove(draft)


def layers(entry: Entry) -> list[Path]:
    return sorted(entry.bytecode.glob("*/installed"))[:MOST_LAYERS]


def restore(entry: Entry, checkout: Path, entries: Entries) -> None:
    """For a fresh checkout of `entries`.

    Python tells by the second whether a source has changed, so one that was written in this second gets nothing.
    """
    if not (kept := list(entry.bytecode.glob("*/tracked/*/*"))):
        return
    sources = {digest(path, blob): checkout / path for path, blob in entries.items() if path.endswith(".py")}
    now = int(time.time() - 0.1)  # the clock of files lags a little
    for file in kept:
        source = sources.get(file.parent.name)
        if not source or source.lstat().st_mtime >= now or (cache := source.with_name("__pycache__")).is_symlink():
            continue
        code = bytearray(file.read_bytes())
        code[_STAMP] = _stamp(source)
        with suppress(FileExistsError):  # two checks have compiled it, or the change holds such a file
            cache.mkdir(exist_ok=True)
            with open(cache / file.name, "xb") as copy:
                copy.write(code)


def _compiled(checkout: Path) -> Iterator[tuple[Path, str]]:
    """Each file with the path of its source. It follows no link."""
    for folder, _, names in os.walk(checkout):
        for file in (Path(folder, name) for name in names if folder.endswith("/__pycache__")):
            if file.suffix == ".pyc" and not file.is_symlink() and file.is_file():
                yield file, str(file.parent.with_name(f"{file.name.partition('.')[0]}.py").relative_to(checkout))


def _is_current(compiled: Path, source: Path) -> bool:
    with open(compiled, "rb") as file:
        return not source.is_symlink() and file.read(_STAMP.stop)[_STAMP] == _stamp(source)


def _stamp(source: Path) -> bytes:
    status = source.lstat()
    return struct.pack("<III", 0, int(status.st_mtime) % 2**32, status.st_size % 2**32)
