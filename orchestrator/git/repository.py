"""A worker's cache of a job's commits, filled from the database as they are needed."""

import os
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from tierwork.orchestrator.git.command import IDENTITY, ISOLATED, Git, init_git_dir
from tierwork.orchestrator.git.history import Refs
from tierwork.orchestrator.git.index import SUBMODULE, edited
from tierwork.orchestrator.git.packs import Pack, receive
from tierwork.orchestrator.git.snapshot import Source

_FILE, _LINK = "100", "120000"  # how their modes start

Load = Callable[[str], Pack]


@dataclass(frozen=True)
class Change:
    path: str
    status: Literal["added", "modified", "deleted"]


class Repository:
    """A bare repository that no git setting of the machine reaches. Threads and processes may share its folder."""

    def __init__(self, path: Path, load: Load, base: str, source: Source | None = None) -> None:
        path = path.resolve()
        self.base = base
        self.source = source
        self.ignore = source.ignore if source else []
        self.submodules = source.submodules if source else {}
        self._history = source.history if source else None
        self._refs: Refs | None = None
        self._remade: dict[str | None, dict[str, str]] = {}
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

    def fingerprint(self, commit: str) -> str:
        """Stands for what a command can read in a checkout: the commit's files, and the user's commits and tags."""
        return self.tree(commit) + (self._history.id if self._history else "")

    def entries(self, commit: str) -> Mapping[str, str]:
        """Every file, link and submodule, by path: its mode, its kind and its id, as git lists them."""
        self.fetch(commit)
        return self._listings(commit)

    def files(self, commit: str, *, with_submodules: bool = False) -> list[str]:
        inner = () if with_submodules else tuple(f"{folder}/" for folder in self.submodules)
        entries = self.entries(commit)
        return [path for path, entry in entries.items() if not (entry.startswith(SUBMODULE) or path.startswith(inner))]

    def read(self, commit: str, path: str) -> bytes | None:
        """None unless `path` is a regular file."""
        entry = self.entries(commit).get(path, "")
        return self.git.run("cat-file", "blob", entry.split()[-1]).stdout if entry.startswith(_FILE) else None

    def text(self, commit: str, path: str) -> str:
        """Empty unless `path` is a regular file."""
        return (self.read(commit, path) or b"").decode(errors="replace")

    def touched(self, old: str, new: str) -> set[str]:
        """The paths that any commit between these changes, even if a later one undoes that."""
        self.fetch(old, new)
        return set(self.git.records("log", "--format=", "--name-only", "--no-renames", f"{old}..{new}", "--"))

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

    def growth(self, old: str, new: str) -> dict[str, int]:
        """By path, how many bytes each changed file gains. A renamed one gains none."""
        self.fetch(old, new)
        fields = self.git.records("diff-tree", "-r", "--raw", "--no-abbrev", old, new)
        ids = {path: about.split()[2:4] for about, path in zip(fields[::2], fields[1::2], strict=True)}
        wanted = "".join(f"{id}\n" for pair in ids.values() for id in pair).encode()
        answers = (line.split() for line in self.git.text("cat-file", "--batch-check", stdin=wanted).splitlines())
        sizes = {words[0]: int(words[2]) for words in answers if words[1] == "blob"}
        had = {before for before, _ in ids.values()}
        return {path: sizes.get(now, 0) - sizes.get(before, 0) for path, (before, now) in ids.items() if now not in had}

    def diff(self, old: str, new: str, binary: bool = False, paths: Sequence[str] = ()) -> bytes:
        """A patch that shows renames. `paths` are files or folders, never patterns."""
        self.fetch(old, new)
        whole = ["--binary", "--full-index"] if binary else []
        # `git apply` cannot rename a link and put a folder in its place, though it can delete one and do so.
        renames = "--no-renames" if binary and self._loses_a_link(old, new) else "--find-renames"
        return self.git.run("diff-tree", "-r", "--patch", renames, *whole, old, new, "--", *paths).stdout

    def commit(self, tree: str, parent: str, message: str, author: str = IDENTITY) -> Pack:
        """Commits a tree that is already here, such as one from a checkout of this repository."""
        self.fetch(parent)
        text = message.replace("\0", "\N{REPLACEMENT CHARACTER}").rstrip() + "\n"
        name, _, email = author.removesuffix(">").partition(" <")
        git = Git(self.git.folder, {**self.git.env, "GIT_AUTHOR_NAME": name, "GIT_AUTHOR_EMAIL": email})
        commit = git.text("commit-tree", "-p", parent, tree, stdin=text.encode(errors="replace"))
        data = self.git.run("pack-objects", "--revs", "--stdout", stdin=f"{commit}\n^{parent}\n".encode()).stdout
        (self._whole / commit).touch()
        self._trees[commit] = tree
        return Pack(commit, parent, [data])

    def overlay(self, commit: str, source: str, paths: Sequence[str]) -> str:
        """A commit on `commit` in which these paths are as in `source`. It stays in this repository alone."""
        if not paths:
            return commit
        self.fetch(commit, source)
        entries, absent = self.entries(source), f"0 {'0' * len(commit)}"
        lines = [f"{entries.get(path, absent)}\t{path}" for path in sorted(paths, key=entries.__contains__)]
        return self.commit(edited(self.git, commit, lines), commit, "The tests without the change").commit

    def refs(self) -> Refs | None:
        """The user's history, if the job has it. It is fetched only now, since a patch or a branch needs none of it."""
        if self._history and not self._refs:
            self.fetch(self._history.id)
            self._refs = Refs.model_validate_json(self.git.run("cat-file", "blob", self._history.id).stdout)
        return self._refs

    def as_committed(self, commit: str, onto: str | None = None) -> str:
        """Remakes a commit and its ancestors with gitlinks in place of submodules' files, on the user's commit `onto`.

        A snapshot with no uncommitted changes becomes `onto` itself. The same commit always gives the same id.
        """
        self.fetch(commit)
        if not onto and not self.submodules:
            return commit
        remade, waiting = self._remade.setdefault(onto, {}), []
        ancestor: str | None = commit
        while ancestor and ancestor not in remade:
            tree, _, rest = self.git.text("cat-file", "commit", ancestor).removeprefix("tree ").partition("\n")
            waiting.append((ancestor, tree, rest[rest.index("author ") :]))
            ancestor = rest.split()[1] if rest.startswith("parent ") else None
        parent = remade[ancestor] if ancestor else onto
        gitlinks = [f"{SUBMODULE} {id}\t{path}" for path, id in self.submodules.items()]
        for original, with_files, rest in reversed(waiting):
            tree = edited(self.git, original, gitlinks) if gitlinks else with_files
            if onto and original == self.base and tree == self.git.text("rev-parse", f"{onto}^{{tree}}"):
                parent = onto
            else:
                text = f"tree {tree}\nparent {parent}\n{rest}\n" if parent else f"tree {tree}\n{rest}\n"
                parent = self.git.text("hash-object", "-w", "-t", "commit", "--stdin", stdin=os.fsencode(text))
                (self._whole / parent).touch()
            remade[original] = parent
        return remade[commit]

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
        receive(self.git, pack.chunks)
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
