"""Turns a branch's tip, and its merge with another commit, into the first commits of an update."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from tierwork.config.errors import TierworkError
from tierwork.orchestrator.git import attributes, index, merging, snapshot
from tierwork.orchestrator.git.clone import Clone, around, inherited_ignores
from tierwork.orchestrator.git.command import Git, borrow_objects, init_git_dir
from tierwork.orchestrator.git.history import pack_history
from tierwork.orchestrator.git.merging import BranchMerge, MergedTree
from tierwork.orchestrator.git.packs import Pack, PackFile
from tierwork.orchestrator.git.snapshot import Snapshot, Source


@dataclass(frozen=True)
class Onto:
    name: str
    commit: str
    message: str  # of the merge commit


def take(clone: Clone, tip: str, onto: Onto | None, history: int) -> tuple[Snapshot, list[Pack]]:
    """A snapshot of the workspace as it is in `tip`, and the commits of the merge. Nothing is written to the clone.

    The snapshot's `files` and `source` describe the workspace after the merge.
    """
    workspace = clone.git.folder / clone.prefix
    with TemporaryDirectory(prefix="tierwork-") as scratch:
        init_git_dir(Path(scratch))
        here = snapshot.redirected(clone, workspace, Path(scratch))
        git = Git(clone.git.folder, here.env)
        merged = merging.merge(clone, Path(scratch, "objects"), tip, onto.commit) if onto else MergedTree(tip, [], "")
        git.run("read-tree", merged.tree)
        conflicts = _conflicts_for_agents(git, clone.prefix, merged)
        trees = _Trees(git, clone.prefix, Path(scratch))
        base = git.text("commit-tree", "--no-gpg-sign", "-m", "The branch", trees.of(tip).tree)
        objects = git.text("rev-list", "--objects", "--no-object-names", base, "--").split()
        packs = {base: Pack(base, None, PackFile(git, objects, find_deltas=False))}
        result, merge, commits = trees.of(merged.tree), None, []
        if onto:
            theirs = _commit(git, trees.of(onto.commit).tree, base, f"The files of {onto.name}")
            both = _commit(git, result.tree, theirs.commit, onto.message)
            commits = [theirs, both]
            merge = BranchMerge(
                onto=onto.commit,
                name=onto.name,
                theirs=theirs.commit,
                merged=both.commit,
                conflicts=conflicts,
                report=merged.report.replace(f" {clone.prefix}/", " "),
                resolved=None if conflicts else both.commit,
                commits=[line[:200] for line in merged.commits] if history else [],
            )
        warnings = []
        if result.absent:
            note = "Agents will see an empty folder in place of each submodule whose commit is not here"
            warnings.append(f"{note}: {index.named(result.absent)}.")
        past = pack_history(git, clone, tip, history, set(objects), warnings) if history and not clone.prefix else None
        if past:
            packs[past.history.id] = past.pack
        source = Source(
            path=str(workspace),
            is_repository=True,
            head=tip,
            prefix=clone.prefix,
            ignore=inherited_ignores(clone),
            attributes=attributes.read(here, clone),
            history=past.history if past else None,
            submodules=result.submodules,
            merge=merge,
        )
        return Snapshot(source, packs[base], packs, result.files, warnings), commits


def has_files(clone: Clone, commit: str, entries: Mapping[str, str]) -> bool:
    """Whether the workspace in the user's commit has exactly these entries, but for what a filter has made of them."""
    git = Git(clone.git.folder / clone.prefix)
    listed = {path: about for about, _, path in (one.partition("\t") for one in git.records("ls-tree", "-r", commit))}
    differing = {path for path, _ in listed.items() ^ entries.items()}
    return listed.keys() == entries.keys() and differing <= attributes.filter_names(git, differing).keys()


def _conflicts_for_agents(git: Git, prefix: str, merged: MergedTree) -> list[str]:
    """Their paths from the workspace. Raises if there is one that no agent could resolve."""
    inside = f"{prefix}/" if prefix else ""
    if outside := [path for path in merged.conflicts if not path.startswith(inside)]:
        raise merging.beyond_agents(outside, f"agents see only the workspace, {prefix!r}")
    if unnamable := [path for path in merged.conflicts if not snapshot.is_utf8(path)]:
        raise merging.beyond_agents(unnamable, "agents cannot name a file whose path is not UTF-8")
    names = attributes.filter_names(git, merged.conflicts)
    if secret := [path for path, name in names.items() if attributes.Filter.configured(git, name).may_encrypt]:
        raise merging.beyond_agents(secret, "agents see such files only encrypted")
    return [path.removeprefix(inside) for path in merged.conflicts]


def _commit(git: Git, tree: str, parent: str, message: str) -> Pack:
    commit = git.text("commit-tree", "--no-gpg-sign", "-p", parent, "-m", message, tree)
    objects = git.text("rev-list", "--objects", commit, f"^{parent}", "--").split("\n")
    return Pack(commit, parent, PackFile(git, objects, find_deltas=False))


@dataclass
class _Tree:
    """`tree` has the files of `submodules` in place of their gitlinks, and `files` leaves them out."""

    tree: str
    files: list[str]
    submodules: dict[str, str]
    absent: list[str]


@dataclass(frozen=True)
class _Trees:
    git: Git
    prefix: str
    scratch: Path

    def of(self, revision: str) -> _Tree:
        """The workspace's folder in one of the user's commits or trees."""
        tree = self.git.text("rev-parse", "--quiet", "--verify", f"{revision}:{self.prefix}", ok=(0, 1))
        found = self._with_submodules(tree or self.git.text("mktree"), self.git.folder / self.prefix)
        listed = (entry.partition("\t") for entry in self.git.records("ls-tree", "-r", "--long", found.tree))
        sizes = {path: int(about.split()[3]) for about, _, path in listed if not about.startswith(index.SUBMODULE)}
        if len(sizes) > snapshot.MAX_FILES or sum(sizes.values()) > snapshot.MAX_BYTES:
            limits = f"{snapshot.MAX_FILES:,} files or {snapshot.MAX_BYTES // index.MEGABYTE} MB"
            message = f"The branch, or what it merges, holds more than {limits}. Largest: {index.largest(sizes)}."
            raise TierworkError("invalid-workspace", message)
        return found

    def _with_submodules(self, tree: str, folder: Path) -> _Tree:
        found, entries = _Tree(tree, [], {}, []), []
        for about, _, path in (entry.partition("\t") for entry in self.git.records("ls-tree", "-r", tree)):
            if not about.startswith(index.SUBMODULE):
                found.files.append(path)
                continue
            commit = about.split()[2]
            inner = around(folder / path) if (folder / path / ".git").exists() else None
            if not (inner and inner.resolve(f"{commit}^{{commit}}")):
                found.absent.append(path)
                continue
            borrow_objects(self.scratch / "objects", inner.file("objects"))
            listed = self.git.records("ls-tree", "-r", self._with_submodules(commit, folder / path).tree)
            entries += [entry.replace("\t", f"\t{path}/", 1) for entry in listed]
            found.submodules[path] = commit
        if entries:
            found.tree = index.edited(self.git, tree, entries)
        return found
