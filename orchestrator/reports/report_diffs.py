"""Patches as a page shows them: by file, with line numbers, and a part at a time."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, islice, takewhile

from tierwork.routing.project.diff.parse import FileDiff

MAX_FILES, MAX_FILE_LINES, MAX_LINE_LENGTH = 300, 400, 500
_KINDS = {"+": "added", "-": "removed", "@": "hunk", "\\": "hunk"}
_HUNK = re.compile(r"@@ -(\d+)\S* \+(\d+)")


@dataclass(frozen=True)
class Run:
    """Neighbouring lines of one kind, with the first one's number in each file that has it."""

    kind: str
    old: int | None
    new: int | None
    text: str


@dataclass(frozen=True)
class File:
    key: str  # it changes when the file's patch does
    name: str
    note: str  # such as that it is new, or binary
    added: int
    removed: int
    runs: list[Run]
    end: int  # how many of its patch's lines come before those that are left out
    lines_left_out: int


@dataclass(frozen=True)
class Diff:
    files: list[File]
    end: int  # how many files come before those that are left out
    files_left_out: int
    added: int
    removed: int


def read_diff(changed: Sequence[FileDiff], lines: int, *, first: int = 0, cut_long: bool = True) -> Diff:
    """It shows no more than this many lines in all. The counts are of the whole patch.

    Without `cut_long`, a file stops before its first long line, for a page that can load the rest.
    """
    files, end = [], min(len(changed), first + (min(MAX_FILES, lines // 10) if cut_long else MAX_FILES))
    for file in changed[first:end]:
        head = file.lines[: min(MAX_FILE_LINES, lines)]
        shown = list(map(_cut, head) if cut_long else takewhile(lambda line: len(line) <= MAX_LINE_LENGTH, head))
        lines -= len(shown)
        files.append(_file(file, shown, 0))
    added, removed = sum(len(one.added) for one in changed), sum(len(one.removed) for one in changed)
    return Diff(files, end, len(changed) - end, added, removed)


def read_file(changed: Sequence[FileDiff], key: str, start: int, lines: int) -> File | None:
    file = next((one for one in changed if _key(one) == key), None)
    return _file(file, file.lines[: start + lines], start) if file else None


def _file(file: FileDiff, lines: Sequence[str], start: int) -> File:
    runs = []
    for kind, group in groupby(islice(_numbered(lines), start, None), lambda line: line.kind):
        run = list(group)
        runs.append(Run(kind, run[0].old, run[0].new, "\n".join(line.text for line in run)))
    name = f"{file.old_path} → {file.path}" if file.status == "renamed" else file.path
    counts = len(file.added), len(file.removed)
    return File(_key(file), name, _note(file), *counts, runs, len(lines), len(file.lines) - len(lines))


def _numbered(lines: Sequence[str]) -> Iterator[Run]:
    old = new = 0
    for line in lines:
        if hunk := _HUNK.match(line):
            old, new = int(hunk[1]), int(hunk[2])
        kind = _KINDS.get(line[:1], "same")
        in_old, in_new = kind in ("same", "removed"), kind in ("same", "added")
        yield Run(kind, old if in_old else None, new if in_new else None, line)
        old, new = old + in_old, new + in_new


def _key(file: FileDiff) -> str:
    return hashlib.sha256(file.patch.encode()).hexdigest()[:16]


def _cut(line: str) -> str:
    more = len(line) - MAX_LINE_LENGTH
    return f"{line[:MAX_LINE_LENGTH]} … and {more:,} more characters" if more > 0 else line


def _note(file: FileDiff) -> str:
    notes = {
        "new": file.status == "added",
        "deleted": file.status == "deleted",
        "new mode": file.mode_changed,
        "binary": file.binary,
    }
    return ", ".join(note for note, applies in notes.items() if applies)
