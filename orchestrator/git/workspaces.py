"""How the folder that a command runs in relates to a job's workspace."""

from collections.abc import Iterable
from pathlib import Path

from tierwork.config.errors import TierworkError
from tierwork.orchestrator.git.clone import Clone, around
from tierwork.orchestrator.git.snapshot import Source


def containing(folder: Path) -> list[str]:
    """The workspaces that this folder is part of: itself, and those above it in its repository."""
    clone = _clone(folder)
    depth = len(Path(clone.prefix).parts) if clone else 0
    return [str(path) for path in (folder, *folder.parents[:depth])]


def inside(folder: Path, workspaces: Iterable[str]) -> list[str]:
    """Those of the workspaces that are subfolders of this folder, in the same repository."""
    return [one for one in workspaces if folder in Path(one).parents and is_same_repository(folder, Path(one))]


def in_other_clone(source: Source, folder: Path) -> Path | None:
    """The workspace's place in the clone around `folder`, if that is another clone of the same project."""
    here = _clone(folder)
    if not here or not source.is_repository or not source.head or is_same_repository(folder, Path(source.path)):
        return None
    if not here.resolve(f"{source.head}^{{commit}}"):
        there, head = _clone(Path(source.path)), here.resolve("HEAD")
        roots = here.git.text("rev-list", "--max-parents=0", head).split() if there and head else []
        if not (there and any(there.resolve(f"{root}^{{commit}}") for root in roots)):
            return None
    return here.git.folder / source.prefix


def is_same_repository(one: Path, other: Path) -> bool:
    """Linked worktrees are one repository, since they share their branches."""
    first, second = _clone(one), _clone(other)
    return bool(first and second and first.file("objects").resolve() == second.file("objects").resolve())


def has_branch(folder: Path, name: str) -> bool:
    clone = _clone(folder)
    return bool(clone and clone.resolve(f"refs/heads/{name}"))


def worktree_on(folder: Path, branch: str) -> Path | None:
    """The worktree that has this branch checked out, if any."""
    clone = _clone(folder)
    place = clone and clone.git.text("for-each-ref", "--format=%(worktreepath)", f"refs/heads/{branch}")
    return Path(place) if place else None


def has_lost(folder: Path, commit: str) -> bool:
    """False if there is no repository to ask, as for a folder on another machine."""
    clone = _clone(folder)
    return bool(clone and not clone.resolve(f"{commit}^{{commit}}"))


def _clone(folder: Path) -> Clone | None:
    """None also for a folder that is gone, or whose repository git refuses to open, such as another user's."""
    try:
        return around(folder)
    except (TierworkError, OSError):
        return None
