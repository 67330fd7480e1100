"""Checks that the `file:line` places in a report exist."""

import posixpath
import re
from collections.abc import Callable, Sequence

from tierwork.routing.project.paths import is_a

_URL = re.compile(r"://\S+")
_PLACE = re.compile(r"(?<![\w./@-])([\w./@-]*[A-Za-z]\w?):(\d{1,9})(?:[-\u2013](\d{1,9}))?\b", re.ASCII)
_IN_A_NAME = re.compile(r"[\w.@-]", re.ASCII)
# `db.internal:5432` and `library/node:20` look like places too, so a missing file is known by its ending.
_SOURCE = re.compile(
    r"\.(py|[cm]?[jt]sx?|go|rs|java|kt|rb|php|c|h|cc|cpp|cs|swift|sh|sql|html|css|md|rst|txt|json|toml|ya?ml)"
)


def false_citations(report: str, files: Callable[[], Sequence[str]], lines: Callable[[str], int]) -> list[str]:
    """A cited path may leave out leading folders, or what comes before a space or another odd character."""
    cited: dict[str, list[int]] = {}
    for path, first, last in _PLACE.findall(_URL.sub(" ", report)):
        cited.setdefault(path.removeprefix("./"), []).extend([int(first), int(last or first)])
    paths = files() if cited else []
    endings = {posixpath.splitext(path)[1] for path in paths} - {""}
    errors = []
    for name, numbers in cited.items():
        ending = posixpath.splitext(name)[1]
        if candidates := [path for path in paths if _may_mean(name, path)]:
            if ending and not min(numbers):
                errors.append(f"{name}:0 is cited, but lines count from 1")
            elif all(lines(path) < max(numbers) for path in candidates):
                errors.append(f"{name}:{max(numbers)} is cited, but the file has fewer lines")
        elif (ending in endings or _SOURCE.fullmatch(ending)) and not _is_elsewhere(name):
            errors.append(f"{name}:{max(numbers)} is cited, but there is no such file")
    return errors


def _may_mean(name: str, path: str) -> bool:
    is_word = name.isalnum() and name.islower()  # as in `build:2`
    return not is_word and path.endswith(name) and not _IN_A_NAME.match(path.removesuffix(name)[-1:])


def _is_elsewhere(name: str) -> bool:
    return name.startswith(("/", "../", ".tierwork/")) or "site-packages/" in name or is_a("caches", name)
