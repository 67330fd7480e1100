"""Patches as a page shows them: by file, and cut to size."""

from dataclasses import dataclass
from itertools import groupby

from tierwork.routing.project.diff.parse import FileDiff, parse_diff

MAX_FILES, MAX_FILE_LINES, MAX_LINE_LENGTH = 300, 400, 500
_KINDS = {"+": "added", "-": "removed", "@": "hunk"}


@dataclass(frozen=True)
class File:
    name: str
    note: str  # such as that it is new, or binary
    added: int
    removed: int
    runs: list[tuple[str, str]]  # neighbouring lines of one kind: that kind, and their text
    lines_left_out: int


@dataclass(frozen=True)
class Diff:
    files: list[File]
    files_left_out: int


def read_diff(patch: bytes, lines: int) -> Diff:
    """It shows no more than this many lines in all. The counts are of the whole files."""
    changed = parse_diff(patch.decode(errors="replace"))
    files = []
    for file in changed[: min(MAX_FILES, lines // 10)]:
        shown = [_cut(line) for line in file.lines[: min(MAX_FILE_LINES, lines)]]
        lines -= len(shown)
        runs = [(kind, "\n".join(run)) for kind, run in groupby(shown, lambda line: _KINDS.get(line[:1], "same"))]
        name = f"{file.old_path} → {file.path}" if file.status == "renamed" else file.path
        files.append(File(name, _note(file), len(file.added), len(file.removed), runs, len(file.lines) - len(shown)))
    return Diff(files, len(changed) - len(files))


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
