"""Finds what a change must not carry out to a branch: a secret, or a huge file that nobody asked for."""

import posixpath
from collections.abc import Mapping, Sequence

from tierwork.config.secrets import find_secrets
from tierwork.routing.project.diff.parse import parse_diff
from tierwork.routing.project.paths import matches

LARGE_BYTES = 10_000_000


def added_secrets(diff: str, allowed: Sequence[str]) -> list[str]:
    """Their places, as `path:line`. One that the change only moves was in the project already."""
    files = parse_diff(diff)
    known = {found[0] for file in files for found in find_secrets("\n".join(file.removed))}
    places: list[str] = []
    for file in (file for file in files if not matches(file.path, allowed)):
        added = "\n".join(file.added)
        lines = {added.count("\n", 0, found.start()) for found in find_secrets(added) if found[0] not in known}
        numbers = file.added_line_numbers if lines else []
        places += (f"{file.path}:{numbers[line]}" for line in sorted(lines))
    return places


def stray_large_files(growth: Mapping[str, int], outputs: Sequence[str]) -> list[str]:
    """`growth` has the bytes that each file gains. A folder or a bare wildcard among the outputs names no file."""
    named = [(output, name) for output in outputs if (name := posixpath.basename(output)).strip("*?")]
    return [
        f"{path} adds {size / 1e6:,.0f} MB, and the plan does not name it among its outputs"
        for path, size in growth.items()
        if size > LARGE_BYTES
        if not any(matches(path, [output]) and matches(posixpath.basename(path), [name]) for output, name in named)
    ]
