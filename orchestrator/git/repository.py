"""A worker's cache of a job's commits, filled from the database as they are needed."""

import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from tierwork.orchestrator.git.command import ISOLATED, Git, init_git_dir, terminated
from tierwork.orchestrator.git.index import SUBMODULE

_FILE, _LINK = "100", "120000"  # how their modes start
# Git searches packs one after the other, so the many small ones are unpacked.
_SMALLEST_KEPT_PACK = 50_000


@dataclass(frozen=True)
class Pack:
    """`data` is a git pack of the objects of `commit` that `parent` lacks."""

    commit: str
    parent: str | None
    data: bytes = field(repr=False)


Load = Callable[[str], Pack]


@dataclass(frozen=True)
class Change:
    path: str
    status: Literal["added", "modified", "deleted"]


class Repository:
    """A bare repository that no git setting of the machine reaches. Threads and processes may share its folder."""

    def __init__(self, path: Path, load: Load, base: str, ignore: Sequence[str] = ()) -> None:
        path = path.resolve()
        self.base = base
        self.ignore = ignore
        self.objects = path / "objects"
        self.git = Git(path, {**ISOLATED, "GIT_DIR": str(path)})
        self._load = load
        self._fetching = threading.Lock()
        # A file for each commit that is here whole, with its ancestors. An object alone could be from a cut-off fetch.
        self._whole = path / "whole"
        self._trees: dict[str, str] = {}
        self._listings = lru_cache(maxsize=4)(self._list)
        if not self._whole.exists():
            _create(path, base)
            self._whole.mkdir(exist_ok=True)

    def fetch(self, *commits: str) -> None:
        """Makes sure that these commits and their ancestors are here."""
        for commit in commits:
            if not (self._whole / commit).exists():
                with self._fetching:
                    for pack in reversed(self._missing(commit)):
                        self._store(pack)

    def tree(self, commit: str) -> str:
        self.fetch(commit)
        if commit not in self._trees:
            self._trees[commit] = self.git.text("rev-parse", f"{commit}^{{tree}}")
        return self._trees[commit]

    def entries(self, commit: str) -> Mapping[str, str]:
        """Every file, link and submodule, by path: its mode, its kind and its id, as git lists them."""
        self.fetch(commit)
        return self._listings(commit)

    def files(self, commit: str) -> list[str]:
        return [path for path, entry in self.entries(commit).items() if not entry.startswith(SUBMODULE)]

    def read(self, commit: str, path: str) -> bytes | None:
        """None unless `path` is a regular file."""
        entry = self.entries(commit).get(path, "")
        return self.git.run("cat-file", "blob", entry.split()[-1]).stdout if entry.startswith(_FILE) else None

    def text(self, commit: str, path: str) -> str:
        """Empty unless `path` is a regular file."""
        return (self.read(commit, path) or b"").decode(errors="replace")

    def changes(self, old: str, new: str) -> list[Change]:
        """A rename is a deletion and an addition; a new type or mode is a modification."""
        if old == new:
            return []
        self.fetch(old, new)
        fields = self.git.records("diff-tree", "-r", "--name-status", old, new)
        return [
            Change(path, "added" if letter == "A" else "deleted" if letter == "D" else "modified")
            for letter, path in zip(fields[::2], fields[1::2], strict=True)
        ]

    def diff(self, old: str, new: str, binary: bool = False, paths: Sequence[str] = ()) -> bytes:
        """A patch that shows renames. `paths` are files or folders, never patterns."""
        self.fetch(old, new)
        whole = ["--binary", "--full-index"] if binary else []
        # `git apply` cannot rename a link and put a folder in its place, though it can delete one and do so.
        renames = "--no-renames" if binary and self._loses_a_link(old, new) else "--find-renames"
        return self.git.run("diff-tree", "-r", "--patch", renames, *whole, old, new, "--", *paths).stdout

    def commit(self, tree: str, parent: str, message: str) -> Pack:
        """Commits a tree that is already here, such as one from a checkout of this repository."""
        self.fetch(parent)
        text = message.replace("\0", "\N{REPLACEMENT CHARACTER}").rstrip() + "\n"
        commit = self.git.text("commit-tree", "-p", parent, tree, stdin=text.encode(errors="replace"))
        data = self.git.run("pack-objects", "--revs", "--stdout", stdin=f"{commit}\n^{parent}\n".encode()).stdout
        (self._whole / commit).touch()
        self._trees[commit] = tree
        return Pack(commit, parent, data)

    def overlay(self, commit: str, source: str, paths: Sequence[str]) -> str:
        """A commit on `commit` in which these paths are as in `source`. It stays in this repository alone."""
        if not paths:
            return commit
        self.fetch(commit, source)
        entries, absent = self.entries(source), f"0 {'0' * len(commit)}"
        lines = [f"{entries.get(path, absent)}\t{path}" for path in sorted(paths, key=entries.__contains__)]
        with TemporaryDirectory(prefix="tierwork-") as scratch:
            git = Git(self.git.folder, {**self.git.env, "GIT_INDEX_FILE": f"{scratch}/index"})
            git.run("read-tree", commit)
            git.run("update-index", "-z", "--index-info", stdin=terminated(lines))
            return self.commit(git.text("write-tree"), commit, "The tests without the change").commit

    def _loses_a_link(self, old: str, new: str) -> bool:
        before = self.entries(old)
        return any(before[path].startswith(_LINK) for path in before.keys() - self.entries(new))

    def _missing(self, commit: str | None) -> list[Pack]:
        packs = []
        while commit and not (self._whole / commit).exists():
            packs.append(self._load(commit))
            commit = packs[-1].parent
        return packs

    def _store(self, pack: Pack) -> None:
        command = ["unpack-objects", "-q"] if len(pack.data) < _SMALLEST_KEPT_PACK else ["index-pack", "--stdin"]
        self.git.run(*command, stdin=pack.data)
        (self._whole / pack.commit).touch()

    def _list(self, commit: str) -> dict[str, str]:
        records = (record.partition("\t") for record in self.git.records("ls-tree", "-r", commit))
        return {path: about for about, _, path in records}


def _create(path: Path, base: str) -> None:
    """Other processes see the repository whole or not at all, and the first to finish wins."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.parent) as scratch:
        init_git_dir(draft := Path(scratch, "draft"), like=base)
        with suppress(OSError):
            draft.rename(path)
