"""Patches as a page shows them: by file, and cut to size."""

import re
from dataclasses import dataclass
from itertools import groupby

MOST_FILES, MOST_FILE_LINES, LONGEST_LINE = 300, 400, 500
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
    sections = re.split("^diff --git ", patch.decode(errors="replace"), flags=re.MULTILINE)[1:]
    files = []
    for section in sections[: min(MOST_FILES, lines // 10)]:
        head, mark, hunks = section.removesuffix("\n").partition("\n@@")
        body = (mark.lstrip() + hunks).split("\n") if mark else []
        shown = [_cut(line.removesuffix("\r")) for line in body[: min(MOST_FILE_LINES, lines)]]
        lines -= len(shown)
        runs = [(kind, "\n".join(run)) for kind, run in groupby(shown, lambda line: _KINDS.get(line[:1], "same"))]
        files.append(File(*_describe(head), hunks.count("\n+"), hunks.count("\n-"), runs, len(body) - len(shown)))
    return Diff(files, len(sections) - len(files))


def _cut(line: str) -> str:
    more = len(line) - LONGEST_LINE
    return f"{line[:LONGEST_LINE]} … and {more:,} more characters" if more > 0 else line


def _describe(head: str) -> tuple[str, str]:
    """A file's name and note, from the lines above its hunks."""
    paths, *lines = head.split("\n")
    renamed = re.findall("^rename (?:from|to) (.*)", head, flags=re.MULTILINE)
    name = " → ".join(renamed) or paths[: len(paths) // 2].replace("a/", "", 1)  # `a/name b/name`
    words = {"new file": "new", "deleted file": "deleted", "new mode": "new mode", "Binary": "binary"}
    return name, ", ".join(word for start, word in words.items() if any(line.startswith(start) for line in lines))
