"""The one glob syntax, of plans and of tools, and the kinds of file that get special treatment.

The wildcards are `*`, `?` and `**`, and `{a,b}` gives alternatives. Brackets are literal, as in `app/[id]/page.tsx`:
far more paths have them than globs do.
"""

import re
from collections.abc import Iterable, Mapping
from functools import cache, lru_cache
from typing import Literal, get_args

from pathspec import GitIgnoreSpec

from tierwork.config.files import bad_override, entries

Kind = Literal["caches", "secrets", "manifests", "locks", "tests", "test_settings", "ci"]
MAX_ALTERNATIVES = 1000
_WILDCARD = re.compile(r"[*?]")
_FILE = re.compile(r"[^/]\.(?!d$)[A-Za-z]\w*$")
# The first braces with a comma and no such braces inside. Others are literal, as in `{{cookiecutter.name}}`.
_BRACES = re.compile(r"\{((?:[^{},]|\{[^{},]*\})*,(?:[^{}]|\{[^{},]*\})*)\}")


def is_glob(pattern: str) -> bool:
    return bool(_WILDCARD.search(pattern) or _BRACES.search(pattern))


@lru_cache(maxsize=4096)
def alternatives(pattern: str) -> tuple[str, ...]:
    """The pattern as it is, since a file may have that name, and each way to fill in its braces.

    Raises `ValueError` if there are too many.
    """
    filled = [pattern]
    while any(map(_BRACES.search, filled)):
        filled = list(dict.fromkeys(one for partial in filled for one in _fill_first_braces(partial)))
        if len(filled) > MAX_ALTERNATIVES:
            raise ValueError(f"the braces in {pattern!r:.100} give over {MAX_ALTERNATIVES:,} patterns; use a wildcard")
    return tuple(dict.fromkeys([pattern, *filter(None, filled)]))


def _fill_first_braces(pattern: str) -> list[str]:
    if not (braces := _BRACES.search(pattern)):
        return [pattern]
    return [pattern[: braces.start()] + choice.strip() + pattern[braces.end() :] for choice in braces[1].split(",")]


def _escaped(pattern: str) -> str:
    return re.sub(r"([\[\]\\ ])", r"\\\1", pattern)


@lru_cache(maxsize=4096)
def _spec(pattern: str) -> GitIgnoreSpec:
    return GitIgnoreSpec.from_lines(["/" + _escaped(pattern)])


def matches(path: str, patterns: Iterable[str]) -> bool:
    """Whether a pattern names this path or a folder above it. Patterns start at the workspace's root."""
    return any(_matches(path, one) for pattern in patterns for one in alternatives(pattern))


def _matches(path: str, pattern: str) -> bool:
    if _WILDCARD.search(pattern):
        return _spec(pattern).match_file(path)
    return f"{path}/".startswith(pattern.rstrip("/") + "/")


def pathspecs(pattern: str) -> list[str]:
    """Arguments with which git selects the files that `matches` does."""
    specs = []
    for one in alternatives(pattern):
        if _WILDCARD.search(one):
            specs += [f":(glob){_escaped(one)}", f":(glob){_escaped(one).rstrip('/')}/**"]
        else:
            specs.append(f":(literal){one}")
    return specs


def overlap(some: Iterable[str], others: list[str]) -> bool:
    """Whether one path could match both lists. Where two globs leave it open, the answer is yes."""
    return any(
        _may_meet(one, other)
        for pattern in some
        for one in alternatives(pattern)
        for other_pattern in others
        for other in alternatives(other_pattern)
    )


def _may_meet(one: str, other: str) -> bool:
    """Each pattern also names all below it, unless its ending says that it names files."""
    if not (_WILDCARD.search(one) or _WILDCARD.search(other)):
        return _matches(one.rstrip("/"), other) or _matches(other.rstrip("/"), one)
    a, b = ([*pattern.strip("/").split("/"), *([] if _FILE.search(pattern) else ["**"])] for pattern in (one, other))

    @cache
    def meet(i: int, j: int) -> bool:
        if a[i : i + 1] == ["**"] or b[j : j + 1] == ["**"]:
            return (i < len(a) and meet(i + 1, j)) or (j < len(b) and meet(i, j + 1))
        if i == len(a) or j == len(b):
            return i == len(a) and j == len(b)
        return _names_may_meet(a[i], b[j]) and meet(i + 1, j + 1)

    return meet(0, 0)


def _names_may_meet(one: str, other: str) -> bool:
    if not (_WILDCARD.search(one) and _WILDCARD.search(other)):
        return _matches(one, other) or _matches(other, one)
    a, b = _WILDCARD.split(one), _WILDCARD.split(other)
    return (a[0].startswith(b[0]) or b[0].startswith(a[0])) and (a[-1].endswith(b[-1]) or b[-1].endswith(a[-1]))


@cache
def kinds() -> Mapping[str, GitIgnoreSpec]:
    patterns = entries("paths.toml", get_args(Kind), list[str])
    try:
        return {
            kind: GitIgnoreSpec.from_lines(one for line in lines for one in alternatives(line))
            for kind, lines in patterns.items()
        }
    except (ValueError, re.error) as error:
        raise bad_override("paths.toml", f"{error}. Write each pattern as in a .gitignore.") from error


def is_a(kind: Kind, path: str) -> bool:
    return kinds()[kind].match_file(path)
