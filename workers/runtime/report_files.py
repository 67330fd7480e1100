"""Finds the reports that a check wrote, and reads them without trusting them."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, TypeVar

T = TypeVar("T")
_NOT_SEARCHED = (".git", "node_modules", ".venv")


def written_since(folder: Path, stamp: int) -> Iterator[Path]:
    """The plain files below `folder` that changed after `stamp`, a file's `st_ctime_ns`. It follows no link."""
    folders = [str(folder)] if os.path.realpath(folder) == str(folder) else []
    while folders:
        with suppress(OSError), os.scandir(folders.pop()) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False) and entry.name not in _NOT_SEARCHED:
                    folders.append(entry.path)
                elif entry.is_file(follow_symlinks=False) and entry.stat().st_ctime_ns > stamp:
                    yield Path(entry.path)


def read_all(paths: Iterable[Path], read: Callable[[IO[bytes]], T]) -> list[T]:
    """Leaves out those that are broken. The check's processes are gone, so nothing can swap a file for a link."""
    reports = []
    for path in sorted(paths):
        with suppress(OSError, ValueError, TypeError, RecursionError), path.open("rb") as file:
            reports.append(read(file))
    return reports
