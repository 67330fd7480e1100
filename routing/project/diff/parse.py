"""Parses a patch that git wrote into one record per file."""

import re
from dataclasses import dataclass
from typing import Literal

Status = Literal["added", "deleted", "renamed", "modified"]
SYMLINK_MODE = "120000"

# Every line of a hunk has a prefix, so a file's content never matches this.
_FILE_START = re.compile(r"^(?=diff --git )", re.MULTILINE)
_HUNK = re.compile(r"@@ -\S+ \+(\d+)")
_HEADER = re.compile(
    r"^(new file mode|deleted file mode|new mode|rename from|rename to|index|Binary files|GIT binary) (.*)",
    re.MULTILINE,
)


@dataclass(frozen=True)
class FileDiff:
    path: str
    old_path: str  # the same as `path`, unless the file was renamed
    status: Status
    mode: str | None  # such as 100644; git leaves it out for a file that was only renamed
    mode_changed: bool
    binary: bool
    lines: list[str]  # of the hunks, each with its prefix and without its line ending
    patch: str  # this file's part of the patch, headers included

    @property
    def added(self) -> list[str]:
        return [line[1:] for line in self.lines if line.startswith("+")]

    @property
    def added_line_numbers(self) -> list[int]:
        """Where each of `added` is in the new file."""
        numbers, number = [], 0
        for line in self.lines:
            if hunk := _HUNK.match(line):
                number = int(hunk[1])
            elif line.startswith(("+", " ")):
                numbers += [number] if line.startswith("+") else []
                number += 1
        return numbers

    @property
    def removed(self) -> list[str]:
        return [line[1:] for line in self.lines if line.startswith("-")]


def parse_diff(patch: str) -> list[FileDiff]:
    """A path whose type changed, as from a file to a link, appears twice: deleted, and then added."""
    return [_parse_file(section) for section in _FILE_START.split(patch)[1:]]


def _parse_file(patch: str) -> FileDiff:
    lines = patch.removesuffix("\n").split("\n")  # `splitlines` would also split at a form feed in the content
    first_hunk = next((number for number, line in enumerate(lines) if line.startswith("@@")), len(lines))
    headers = dict(_HEADER.findall("\n".join(lines[:first_hunk])))
    status: Status = "modified"
    if "rename to" in headers:
        status, old_path, path = "renamed", _unquote(headers["rename from"]), _unquote(headers["rename to"])
    else:
        # The line names the same path twice. Spaces in it are not quoted, so only its middle tells the two apart.
        names = lines[0].removeprefix("diff --git ")
        old_path = path = _unquote(names[: len(names) // 2]).removeprefix("a/")
        if "new file mode" in headers:
            status = "added"
        elif "deleted file mode" in headers:
            status = "deleted"
    stated_mode = headers.get("new file mode") or headers.get("deleted file mode") or headers.get("new mode")
    return FileDiff(
        path=path,
        old_path=old_path,
        status=status,
        mode=stated_mode or headers.get("index", "").partition(" ")[2] or None,
        mode_changed="new mode" in headers,
        binary="Binary files" in headers or "GIT binary" in headers,
        lines=[line.removesuffix("\r") for line in lines[first_hunk:]],
        patch=patch,
    )


def _unquote(name: str) -> str:
    """Git writes a name with unusual characters as a C string, whose escapes stand for bytes."""
    if not name.startswith('"'):
        return name
    return name[1:-1].encode().decode("unicode_escape").encode("latin-1").decode(errors="replace")
