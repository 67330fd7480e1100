"""Finds what rejects a change outright: a path out of bounds, a missing output, or a conflict marker."""

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from enum import StrEnum

from tierwork.routing.project.diff.parse import parse_diff
from tierwork.routing.project.paths import Kind, is_a, is_glob, matches

_MARKER = re.compile(r"(<{7}|>{7})( |$)")


class Forbidden(StrEnum):
    """Why a path may not be changed. Each value completes a sentence that starts with the path."""

    PROTECTED = "is protected"
    SUBMODULE = "is in a submodule, whose files are read-only"
    EXISTING_TEST = "is an existing test, which a refactor must leave as it is"
    OUTSIDE_OUTPUTS = "is outside the subtask's outputs"


@dataclass(frozen=True)
class Bounds:
    outputs: Sequence[str]  # if there are any, the only paths that it may change
    required_outputs: Sequence[str]  # the outputs that the plan's author declared
    protected: Sequence[str]
    keep_tests_of: Collection[str]  # the files that the job began with, if their tests must stay as they are
    shared: Sequence[str] = ()  # what every subtask may change, whatever its outputs
    submodules: Collection[str] = ()

    def forbids(self, path: str) -> Forbidden | None:
        """Why this path may not be changed."""
        if any(f"{path}/".startswith(f"{folder}/") for folder in self.submodules):
            return Forbidden.SUBMODULE
        if matches(path, self.protected):
            return Forbidden.PROTECTED
        if path in self.keep_tests_of and is_a("tests", path):
            return Forbidden.EXISTING_TEST
        if self.outputs and not matches(path, [*self.outputs, *self.shared]):
            return Forbidden.OUTSIDE_OUTPUTS
        return None


def unshared(outputs: Sequence[str], shared: Sequence[str]) -> list[str]:
    """The outputs for which subtasks take turns."""
    return [output for output in outputs if output not in shared and not matches(output, shared)]


def violations(changes: Collection[str], bounds: Bounds) -> list[str]:
    """A lock file may follow its manifest."""
    return [
        f"{path} {why}"
        for path in changes
        if (why := bounds.forbids(path))
        and not (is_lock_of(path, changes, "manifests") and why not in (Forbidden.PROTECTED, Forbidden.SUBMODULE))
    ]


def is_lock_of(path: str, changes: Collection[str], *kinds: Kind) -> bool:
    """Whether this is a lock file beside or above a changed file of these kinds."""
    folder = posixpath.join(posixpath.dirname(path), "")
    return is_a("locks", path) and any(is_a(kind, one) for one in changes if one.startswith(folder) for kind in kinds)


def missing(outputs: Sequence[str], changes: Collection[str], files: Callable[[], Sequence[str]]) -> list[str]:
    """The plain outputs that do not exist afterwards, unless the change deleted them."""
    unseen = [output for output in outputs if not is_glob(output) and not any(matches(p, [output]) for p in changes)]
    return [f"{output} is missing" for output in unseen if not any(matches(path, [output]) for path in files())]


def markers(diff: str) -> list[str]:
    marked = [file.path for file in parse_diff(diff) if any(map(_MARKER.match, file.added))]
    return [f"{path} has a leftover conflict marker" for path in marked]


def has_new_markers(merged: str, sides: Sequence[str]) -> bool:
    """Whether a merged file has markers that neither side had. A row of equals signs may also underline a heading."""
    known = Counter(line for side in sides for line in side.splitlines())
    new = Counter(merged.splitlines()) - known
    return any(_MARKER.match(line) or line == "=" * 7 or line.partition(" ")[0] == "|" * 7 for line in new)


def is_text(content: str) -> bool:
    """Whether decoded bytes are mostly text. To git, one NUL is enough to make a file binary."""
    return "\0" not in content or 10 * (content.count("\0") + content.count("\ufffd")) < len(content)
