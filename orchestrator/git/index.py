"""Compares a work tree with an index and records the difference.

`git add -A` and `git status` would do the same, but they start git inside nested repositories, whose config can
name programs to run.
"""

import os
import re
import stat
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from tierwork.config.files import data
from tierwork.orchestrator.git.command import Git, terminated
from tierwork.routing.project.paths import alternatives

MEGABYTE = 1_000_000
SUBMODULE = "160000"
_MOST_NAMED = 10
# Paths that leave the work tree, and the spellings of ".git" that git keeps out of an index.
_REFUSED = re.compile(r"(^|/)\.{0,2}(/|\Z)|(^|[/\\])(\.git|git~1)[. ]*([/\\:]|\Z)", re.IGNORECASE)
_REFUSED_LINK = re.compile(r"(^|[/\\])(\.gitmodules|gitmod~[1-4]|gi7eba~[1-9])[. ]*(:|\Z)", re.IGNORECASE)


def differing(git: Git) -> list[str]:
    """Changed, deleted and new paths, without ignored files and caches. A nested repository ends in a slash."""
    paths = git.records("ls-files", "--others", "--modified", *_exclusions())
    # Git looks through a link that has taken a folder's place, and finds the folder's files unchanged.
    if links := tuple(f"{path}/" for path in paths if os.path.islink(git.folder / path)):
        paths += [path for path in git.records("ls-files") if path.startswith(links)]
    return sorted({path for path in paths if _allowed(git.folder, path.removesuffix("/"))})


def ignored(git: Git) -> list[str]:
    """Ignored files and caches. A folder that is ignored as a whole ends in a slash, and is not searched."""
    return git.records("ls-files", "--others", "--ignored", "--directory", *_exclusions())


def _exclusions() -> list[str]:
    caches = [one for pattern in data("paths.toml")["caches"] for one in alternatives(pattern)]
    return ["--exclude-standard", *(f"--exclude={pattern}" for pattern in caches)]


def unmerged(git: Git) -> list[str]:
    return sorted({entry.partition("\t")[2] for entry in git.records("ls-files", "--unmerged")})


def _allowed(root: Path, path: str) -> bool:
    return not (_REFUSED.search(path) or (_REFUSED_LINK.search(path) and os.path.islink(root / path)))


def sizes(root: Path, paths: Iterable[str]) -> dict[str, int]:
    """The size of each of the paths that is a file or a link, and is reached through real folders only."""
    paths = [path for path in paths if _allowed(root, path)]
    real = {folder for folder in set(map(os.path.dirname, paths)) if is_real_folder(root, folder)}
    found = {}
    for path in paths:
        if os.path.dirname(path) in real and os.path.lexists(full := f"{root}/{path}"):
            status = os.lstat(full)
            if stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode):
                found[path] = status.st_size
    return found


def is_real_folder(root: Path, path: str) -> bool:
    """Whether `path` is a folder with no link on the way from `root`, which must be resolved."""
    return os.path.isdir(root / path) and os.path.realpath(root / path) == str(root / path)


def record(git: Git, paths: Iterable[str], present: Collection[str]) -> None:
    """Reads those of `paths` that are `present` into the index, and drops the others from it."""
    paths = [path for path in paths if _allowed(git.folder, path)]
    if gone := [path for path in paths if path not in present]:
        git.run("update-index", "--force-remove", "-z", "--stdin", stdin=terminated(gone))
    if kept := [path for path in paths if path in present]:
        git.run("update-index", "--add", "--replace", "-z", "--stdin", stdin=terminated(kept))


def edited(git: Git, tree: str, entries: Sequence[str]) -> str:
    """The tree with these index entries. Each replaces what is in its way, a whole folder too."""
    with TemporaryDirectory(prefix="tierwork-") as scratch:
        git = Git(git.folder, {**git.env, "GIT_INDEX_FILE": f"{scratch}/index"})
        git.run("read-tree", tree)
        git.run("update-index", "-z", "--index-info", stdin=terminated(entries))
        return git.text("write-tree")


def named(paths: Sequence[str]) -> str:
    """The first few paths for a message, escaped so that any name is safe to print and to store."""
    more = len(paths) - _MOST_NAMED
    return ", ".join(map(repr, paths[:_MOST_NAMED])) + (f" and {more:,} more" if more > 0 else "")


def largest(size_of: Mapping[str, int]) -> str:
    """The largest files for a message."""
    paths = sorted(size_of, key=size_of.__getitem__, reverse=True)[:5]
    return ", ".join(f"{path!r} ({size_of[path] / MEGABYTE:,.1f} MB)" for path in paths)
