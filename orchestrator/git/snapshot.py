"""Turns a workspace into one commit, and writes nothing to the user's repository."""

import os
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

from pydantic import BaseModel

from tierwork.config.errors import TierworkError
from tierwork.config.secrets import find_secrets
from tierwork.orchestrator.git import attributes, index
from tierwork.orchestrator.git.attributes import Attributes
from tierwork.orchestrator.git.clone import Clone, around, inherited_ignores, temporary_clone
from tierwork.orchestrator.git.command import Git, borrow_objects, init_git_dir, terminated
from tierwork.orchestrator.git.history import History, pack_history
from tierwork.orchestrator.git.merging import BranchMerge
from tierwork.orchestrator.git.packs import Pack, PackFile
from tierwork.routing.project.paths import is_a

MAX_BYTES = 500 * index.MEGABYTE
MAX_FILES = 200_000
UNCOMMITTED = "Uncommitted changes"  # the message of a snapshot's commit
_SEARCHED_FOR_KEYS = 20_000  # characters at the start of an untracked file
_EMPTY = "Agents will see an empty folder in place of each submodule that"
_TOO_MUCH = "Add what the job does not need to .gitignore, or name a subfolder with --workspace."


class Squash(BaseModel, frozen=True):
    """The commits after `start`, up to `head`, are delivered as one with this message."""

    start: str
    head: str
    message: str


class Source(BaseModel, frozen=True):
    """Where a snapshot came from. `prefix` is the workspace's place in its repository, with no slash at the end."""

    path: str
    is_repository: bool
    head: str | None
    prefix: str
    ignore: list[str]
    attributes: Attributes | None = None  # None for a plain folder, and where they were not recorded
    history: History | None = None
    submodules: dict[str, str] = {}  # by path, the commit of each one whose files are in the snapshot
    merge: BranchMerge | None = None  # if the job is an update that merges, or follows one
    cache_scope: str = ""  # set for jobs that must not see what the project's other jobs have built
    squashes: list[Squash] = []  # of the jobs that this one follows, whose delivered commits must keep their ids

    @property
    def parents(self) -> list[str]:
        """The user's commits that the job's build on."""
        return [commit for commit in (self.head, self.merge and self.merge.onto) if commit]

    @property
    def project(self) -> str:
        """Jobs of one project share their caches and the commands that worked."""
        return f"{self.path}\0{self.cache_scope}" if self.cache_scope else self.path


@dataclass
class Snapshot:
    """`packs` has `pack` and the history's, by id. `files` leaves out those of submodules."""

    source: Source
    pack: Pack
    packs: dict[str, Pack]
    files: list[str]
    warnings: list[str]


@dataclass(frozen=True)
class _Room:
    """How much more the snapshot may hold."""

    files: int
    bytes: int


@dataclass
class _Staged:
    """A work tree as a git tree. `submodules` has the commits of those whose files are in `tree`."""

    tree: str
    files: list[str]
    room: _Room
    notes: dict[str, list[str]]  # paths, by what the user should know of them
    submodules: dict[str, str] = field(default_factory=dict)


def take(workspace: Path, exclude: Sequence[Path] = (), history: int = 0) -> Snapshot:
    """One parentless commit of the workspace as it is now, and up to `history` of the commits before it.

    Nothing is read from the folders in `exclude`.
    """
    workspace = workspace.resolve()
    if not is_utf8(str(workspace)):
        raise TierworkError("invalid-workspace", f"The path {str(workspace)!r} is not UTF-8. Rename the folder.")
    found, exclude = around(workspace), [path.resolve() for path in exclude]
    with TemporaryDirectory(prefix="tierwork-") as scratch:
        clone = found or temporary_clone(workspace, Path(scratch, "plain"))
        init_git_dir(Path(scratch))
        git = redirected(clone, workspace, Path(scratch))
        staged = _stage(git, clone, exclude, _Room(MAX_FILES, MAX_BYTES))
        _add_submodules(staged, git, clone, exclude, Path(scratch))
        warnings = [f"{note}: {index.named(sorted(paths))}." for note, paths in staged.notes.items() if paths]
        commit = git.text("commit-tree", "--no-gpg-sign", "-m", UNCOMMITTED, staged.tree)
        objects = git.text("rev-list", "--objects", "--no-object-names", commit, "--").split()
        # Looking for new deltas would take longer than all the rest.
        packs = {commit: Pack(commit, None, PackFile(git, objects, find_deltas=False))}
        head, past = clone.resolve("HEAD"), None
        if head and history and not clone.prefix:
            past = pack_history(git, clone, head, history, set(objects), warnings)
        if past:
            packs[past.history.id] = past.pack
        source = Source(
            path=str(workspace),
            is_repository=found is not None,
            head=head,
            prefix=clone.prefix,
            ignore=inherited_ignores(clone),
            attributes=attributes.read(git, clone) if found else None,
            history=past.history if past else None,
            submodules=staged.submodules,
        )
        return Snapshot(source, packs[commit], packs, staged.files, warnings)


def is_utf8(path: str) -> bool:
    return path.encode(errors="replace") == os.fsencode(path)


def _refuse_conflicts(clone: Clone) -> None:
    if paths := index.unmerged(clone.git):
        message = f"There are unresolved conflicts in {index.named(paths)}. Resolve them or abort the merge first."
        raise TierworkError("invalid-workspace", message)


def redirected(clone: Clone, workspace: Path, scratch: Path) -> Git:
    """Git that reads the user's repository, and writes its index and objects to `scratch`."""
    own_index = Path(mkdtemp(dir=scratch), "index")
    borrow_objects(scratch / "objects", clone.file("objects"))
    if (original := clone.file("index")).exists():
        # With its time, which tells git which entries are too young to be judged by theirs.
        shutil.copy2(original, own_index)
    redirections = {
        "GIT_INDEX_FILE": str(own_index),
        "GIT_OBJECT_DIRECTORY": str(scratch / "objects"),
        "GIT_CONFIG_COUNT": "1",
        "GIT_CONFIG_KEY_0": "lfs.storage",
        "GIT_CONFIG_VALUE_0": str(scratch / "lfs"),
    }
    return Git(workspace, {**clone.git.env, **redirections})


def _entries(git: Git) -> dict[str, str]:
    """By path, the mode, id and stage."""
    records = (record.partition("\t") for record in git.records("ls-files", "--stage"))
    return {path: about for about, _, path in records}


def _gitlinks(entries: Mapping[str, str]) -> dict[str, str]:
    return {path: about.split()[1] for path, about in entries.items() if about.startswith(index.SUBMODULE)}


def _stage(git: Git, clone: Clone, exclude: Sequence[Path], room: _Room) -> _Staged:
    """Brings the index up to date with the disk, and notes what agents will not see."""
    _refuse_conflicts(clone)
    excluded = tuple(f"{path.relative_to(git.folder)}/" for path in exclude if git.folder in path.parents)
    tracked = _entries(git)
    submodules = [path for path in _gitlinks(tracked) if (git.folder / path).is_dir()]
    changed = {path for path in index.differing(git) if not path.startswith(excluded)}.difference(submodules)
    _refuse_many(len(changed | tracked.keys()), room)
    nested = {path for path in changed if path.endswith("/")}
    ignored = {path for path in index.ignored(git) if not path.startswith(excluded)}
    secrets = {path for path in (changed - nested) | ignored if path not in tracked and is_a("secrets", path)}
    # In a plain folder every file is untracked, the project's own test keys among them.
    untracked = set() if clone.is_plain else changed - nested - tracked.keys()
    secrets |= {path for path in index.sizes(git.folder, untracked - secrets) if _holds_a_key(git.folder / path)}
    changed -= nested | secrets
    present = index.sizes(git.folder, changed | tracked.keys())
    answers = git.records("check-attr", "--stdin", "filter", stdin=terminated(present))
    lfs = {path for path, name in zip(answers[::3], answers[2::3], strict=True) if name == "lfs"}
    sizes = {path: size for path, size in present.items() if path not in lfs}
    _refuse_large(sizes, room)
    index.record(attributes.requiring_filters(git, changed & present.keys()), sorted(changed), present)
    notes = {
        "Untracked files that may hold secrets are left out, so agents will not see them": [*secrets],
        "These untracked files are taken, so agents will see them and the branch will hold them": [
            *untracked - secrets
        ],
        "Nested git repositories are left out, so agents will not see them": [*nested],
        "Agents will see Git LFS pointers in place of the content of": [*lfs],
    }
    entries = _entries(git)
    tree = git.text("write-tree", f"--prefix={clone.prefix}") if entries else git.text("mktree")
    files = [path for path, about in entries.items() if not about.startswith(index.SUBMODULE)]
    return _Staged(tree, files, _Room(room.files - len(files), room.bytes - sum(sizes.values())), notes)


def _holds_a_key(path: Path) -> bool:
    if path.is_symlink():
        return False
    with path.open(encoding="utf-8", errors="replace") as file:
        return any(find_secrets(file.read(_SEARCHED_FOR_KEYS)))


def _add_submodules(staged: _Staged, git: Git, clone: Clone, exclude: Sequence[Path], scratch: Path) -> None:
    """Puts the files of each initialised submodule, and of those inside it, in place of its gitlink."""
    entries = []
    for path, commit in _gitlinks(_entries(git)).items():
        folder = git.folder / path
        if not (index.is_real_folder(git.folder, path) and (folder / ".git").exists()):
            staged.notes.setdefault(f"{_EMPTY} is not initialised", []).append(path)
            continue
        try:
            inner, is_as_recorded = _stage_submodule(folder, commit, exclude, staged.room, scratch)
        except TierworkError:
            staged.notes.setdefault(f"{_EMPTY} is too large, has conflicts or cannot be read", []).append(path)
            continue
        if not is_as_recorded:
            note = "Agents will see these submodules as they are on disk, but the branch keeps their recorded commit"
            staged.notes.setdefault(note, []).append(path)
        for note, paths in inner.notes.items():
            staged.notes.setdefault(note, []).extend(f"{path}/{name}" for name in paths)
        listed = git.records("ls-tree", "-r", "--full-tree", inner.tree)
        entries += [entry.replace("\t", f"\t{path}/", 1) for entry in listed]
        staged.submodules[path], staged.room = commit, inner.room
    if entries:
        staged.tree = index.edited(Git(clone.git.folder, git.env), staged.tree, entries)


def _stage_submodule(
    folder: Path, commit: str, exclude: Sequence[Path], room: _Room, scratch: Path
) -> tuple[_Staged, bool]:
    """Also tells whether its files are those of `commit`."""
    clone = around(folder)
    if not clone or clone.prefix or not is_utf8(str(folder)):
        raise TierworkError("invalid-workspace", f"{str(folder)!r} is not a usable repository.")
    git = redirected(clone, folder, scratch)
    staged = _stage(git, clone, exclude, room)
    is_as_recorded = staged.tree == clone.resolve(f"{commit}^{{tree}}")
    _add_submodules(staged, git, clone, exclude, scratch)
    return staged, is_as_recorded


def _refuse_many(count: int, room: _Room) -> None:
    if count > room.files:
        message = f"The workspace has {count:,} files, and the limit is {MAX_FILES:,}. {_TOO_MUCH}"
        raise TierworkError("invalid-workspace", message)


def _refuse_large(sizes: Mapping[str, int], room: _Room) -> None:
    if sum(sizes.values()) > room.bytes:
        message = f"The workspace holds more than {MAX_BYTES // index.MEGABYTE} MB. Largest: {index.largest(sizes)}."
        raise TierworkError("invalid-workspace", f"{message} {_TOO_MUCH}")
