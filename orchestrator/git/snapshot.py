"""Turns a workspace into one commit, and writes nothing to the user's repository."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import BaseModel

from tierwork.config.errors import TierworkError
from tierwork.orchestrator.git import index
from tierwork.orchestrator.git.clone import Clone, around, inherited_ignores, temporary_clone
from tierwork.orchestrator.git.command import Git, borrow_objects, init_git_dir, terminated
from tierwork.orchestrator.git.repository import Pack
from tierwork.routing.paths import is_a

MAX_BYTES = 500 * index.MEGABYTE
MAX_FILES = 200_000
_TOO_MUCH = "Add what the job does not need to .gitignore, or name a subfolder with --workspace."


class Source(BaseModel, frozen=True):
    """Where a snapshot came from. `prefix` is the workspace's place in its repository, with no slash at the end."""

    path: str
    is_repository: bool
    head: str | None
    prefix: str
    ignore: list[str]


@dataclass
class Snapshot:
    source: Source
    pack: Pack
    files: list[str]
    warnings: list[str]


def take(workspace: Path, exclude: Sequence[Path] = ()) -> Snapshot:
    """One parentless commit of the workspace as it is now. Nothing is read from the folders in `exclude`."""
    workspace = workspace.resolve()
    if str(workspace).encode(errors="replace") != bytes(workspace):
        raise TierworkError("invalid-workspace", f"The path {str(workspace)!r} is not UTF-8. Rename the folder.")
    found = around(workspace)
    inner = [path.relative_to(workspace) for path in map(Path.resolve, exclude) if workspace in path.parents]
    with TemporaryDirectory(prefix="tierwork-") as scratch:
        clone = found or temporary_clone(workspace, Path(scratch, "plain"))
        _refuse_conflicts(clone)
        source = Source(
            path=str(workspace),
            is_repository=found is not None,
            head=clone.resolve("HEAD"),
            prefix=clone.prefix,
            ignore=inherited_ignores(clone),
        )
        git = _redirected(clone, workspace, Path(scratch))
        warnings = _stage(git, tuple(f"{folder}/" for folder in inner))
        modes = _modes(git)
        files = [path for path, mode in modes.items() if mode != index.SUBMODULE]
        return Snapshot(source, _pack(git, clone.prefix, empty=not modes), files, warnings)


def _refuse_conflicts(clone: Clone) -> None:
    if paths := index.unmerged(clone.git):
        message = f"There are unresolved conflicts in {index.named(paths)}. Resolve them or abort the merge first."
        raise TierworkError("invalid-workspace", message)


def _redirected(clone: Clone, workspace: Path, scratch: Path) -> Git:
    """Git that reads the user's repository, and writes its index and objects to `scratch`."""
    init_git_dir(scratch)
    borrow_objects(scratch / "objects", clone.file("objects"))
    if (original := clone.file("index")).exists():
        # With its time, which tells git which entries are too young to be judged by theirs.
        shutil.copy2(original, scratch / "index")
    redirections = {
        "GIT_INDEX_FILE": str(scratch / "index"),
        "GIT_OBJECT_DIRECTORY": str(scratch / "objects"),
        "GIT_CONFIG_COUNT": "1",
        "GIT_CONFIG_KEY_0": "lfs.storage",
        "GIT_CONFIG_VALUE_0": str(scratch / "lfs"),
    }
    return Git(workspace, {**clone.git.env, **redirections})


def _modes(git: Git) -> dict[str, str]:
    return {entry.partition("\t")[2]: entry[:6] for entry in git.records("ls-files", "--stage")}


def _stage(git: Git, excluded: tuple[str, ...]) -> list[str]:
    """Brings the index up to date with the disk, and returns warnings about what agents will not see."""
    tracked = _modes(git)
    submodules = [path for path, mode in tracked.items() if mode == index.SUBMODULE and (git.folder / path).is_dir()]
    changed = {path for path in index.differing(git) if not path.startswith(excluded)}.difference(submodules)
    _refuse_many(len(changed | tracked.keys()))
    nested = {path for path in changed if path.endswith("/")}
    secrets = {path for path in changed - nested if path not in tracked and is_a("secrets", path)}
    changed -= nested | secrets
    present = index.sizes(git.folder, changed | tracked.keys())
    answers = git.records("check-attr", "--stdin", "filter", stdin=terminated(present))
    lfs = {path for path, name in zip(answers[::3], answers[2::3], strict=True) if name == "lfs"}
    _refuse_large({path: size for path, size in present.items() if path not in lfs})
    index.record(git, sorted(changed), present)
    notes = {
        "Untracked files that may hold secrets are left out, so agents will not see them": secrets,
        "Agents will see an empty folder in place of each submodule": submodules,
        "Nested git repositories are left out, so agents will not see them": nested,
        "Agents will see Git LFS pointers in place of the content of": lfs,
    }
    return [f"{note}: {index.named(sorted(paths))}." for note, paths in notes.items() if paths]


def _refuse_many(count: int) -> None:
    if count > MAX_FILES:
        message = f"The workspace has {count:,} files, and the limit is {MAX_FILES:,}. {_TOO_MUCH}"
        raise TierworkError("invalid-workspace", message)


def _refuse_large(sizes: Mapping[str, int]) -> None:
    if sum(sizes.values()) > MAX_BYTES:
        message = f"The workspace holds more than {MAX_BYTES // index.MEGABYTE} MB. Largest: {index.largest(sizes)}."
        raise TierworkError("invalid-workspace", f"{message} {_TOO_MUCH}")


def _pack(git: Git, prefix: str, *, empty: bool) -> Pack:
    tree = git.text("mktree") if empty else git.text("write-tree", f"--prefix={prefix}")
    commit = git.text("commit-tree", "--no-gpg-sign", "-m", "Uncommitted changes", tree)
    # Looking for new deltas would take longer than all the rest.
    data = git.run("pack-objects", "--revs", "--stdout", "--window=0", stdin=f"{commit}\n".encode()).stdout
    return Pack(commit, None, data)
