"""Rewrites the ignore rules that reach a workspace from outside it, so that they hold with the workspace as root."""

from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from tierwork.orchestrator.git.clone import Clone


def inherited(clone: Clone) -> list[str]:
    """The patterns of info/exclude and of each .gitignore above the workspace, weakest first."""
    steps = PurePosixPath(clone.prefix).parts
    files = [(clone.file("info/exclude"), steps)]
    files += [(clone.git.folder.joinpath(*steps[:depth], ".gitignore"), steps[depth:]) for depth in range(len(steps))]
    return [
        pattern
        for file, way_down in files
        if file.is_file()
        for line in file.read_text("utf-8-sig", errors="replace").splitlines()
        if line.strip() and not line.startswith("#")
        for pattern in _rebased(line, way_down)
    ]


def _rebased(line: str, steps: tuple[str, ...]) -> list[str]:
    pattern = line.removeprefix("!").rstrip(" /")
    if "/" not in pattern:
        return [line]
    start = "!/" if line.startswith("!") else "/"
    end = line.removeprefix("!").removeprefix(pattern)
    return [start + "/".join(rest) + end for rest in _remainders(pattern.removeprefix("/").split("/"), steps)]


def _remainders(parts: list[str], steps: tuple[str, ...]) -> list[list[str]]:
    """What can be left of a pattern once it has matched the folders on the way down."""
    if not parts:
        return []
    if not steps:
        return [parts]
    if parts[0] == "**":
        return _remainders(parts, steps[1:]) + _remainders(parts[1:], steps)
    return _remainders(parts[1:], steps[1:]) if fnmatchcase(steps[0], parts[0]) else []
