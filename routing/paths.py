"""Matches paths against a plan's globs, and knows the kinds of file that get special treatment."""

import re
from collections.abc import Iterable, Mapping
from functools import cache, lru_cache
from typing import Literal, get_args

from pathspec import GitIgnoreSpec

from tierwork.config.files import bad_override, entries

Kind = Literal["caches", "secrets", "manifests", "locks", "tests", "test_settings"]
_WILDCARD = re.compile(r"[*?]")


def is_glob(pattern: str) -> bool:
    return bool(_WILDCARD.search(pattern))


@lru_cache(maxsize=4096)
def _spec(pattern: str) -> GitIgnoreSpec:
    # Brackets are literal, as in `app/[id]/page.tsx`: far more paths have them than globs do.
    return GitIgnoreSpec.from_lines(["/" + re.sub(r"([\[\]\\ ])", r"\\\1", pattern)])


def matches(path: str, patterns: Iterable[str]) -> bool:
    """Whether a pattern names this path or a folder above it. Patterns start at the workspace's root."""
    return any(
        _spec(pattern).match_file(path) if is_glob(pattern) else f"{path}/".startswith(pattern.rstrip("/") + "/")
        for pattern in patterns
    )


def overlap(some: Iterable[str], others: list[str]) -> bool:
    """Whether one path could match both lists. Where two globs leave it open, the answer is yes."""
    return any(_may_meet(one, other) for one in some for other in others)


def _may_meet(one: str, other: str) -> bool:
    if is_glob(one) and is_glob(other):
        a, b = _WILDCARD.split(one), _WILDCARD.split(other)
        same_start = a[0].startswith(b[0]) or b[0].startswith(a[0])
        return same_start and (a[-1].endswith(b[-1]) or b[-1].endswith(a[-1]))
    plain, pattern = sorted((one, other), key=is_glob)
    return matches(plain.rstrip("/"), [pattern]) or matches(pattern.rstrip("/"), [plain])


@cache
def kinds() -> Mapping[str, GitIgnoreSpec]:
    patterns = entries("paths.toml", get_args(Kind), list[str])
    try:
        return {kind: GitIgnoreSpec.from_lines(lines) for kind, lines in patterns.items()}
    except (ValueError, re.error) as error:
        raise bad_override("paths.toml", f"{error}. Write each pattern as in a .gitignore.") from error


def is_a(kind: Kind, path: str) -> bool:
    return kinds()[kind].match_file(path)
