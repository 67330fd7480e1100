"""Finds the user's repository around a workspace."""

from dataclasses import dataclass
from pathlib import Path

from tierwork.config.errors import TierworkError
from tierwork.orchestrator.git import gitdir
from tierwork.orchestrator.git.command import Git, GitError


@dataclass(frozen=True)
class Clone:
    """`git` runs at the top of the user's work tree, under their config; `prefix` leads from there to the workspace."""

    git: Git
    prefix: str

    def file(self, name: str) -> Path:
        """Where a file of the git folder lives, in a linked worktree too."""
        return self.git.folder / self.git.text("rev-parse", "--git-path", name)

    def resolve(self, revision: str) -> str | None:
        return self.git.text("rev-parse", "--quiet", "--verify", revision, ok=(0, 1)) or None


def around(workspace: Path) -> Clone | None:
    """None for a plain folder, and for one that the repository around it ignores."""
    if not workspace.is_dir():
        raise TierworkError("invalid-workspace", f"{workspace} is not a folder. Name one with --workspace.")
    git = Git(workspace)
    try:
        inside, _, prefix = git.text("rev-parse", "--is-inside-work-tree", "--show-prefix").partition("\n")
    except GitError as error:
        if "not a git repository (or any" in error.stderr:
            return None
        raise
    if inside != "true":
        raise TierworkError("invalid-workspace", f"{workspace} is git's own storage. Use a checkout of it instead.")
    clone = Clone(Git(Path(git.text("rev-parse", "--show-toplevel"))), prefix.removesuffix("/"))
    return None if prefix and clone.git.holds("check-ignore", "--quiet", f"./{clone.prefix}") else clone


def stand_in(workspace: Path, scratch: Path) -> Clone:
    """An empty repository in `scratch` whose work tree is a plain folder, read and written byte for byte."""
    gitdir.lay_out(scratch)
    return Clone(Git(workspace, {"GIT_DIR": str(scratch), "GIT_WORK_TREE": str(workspace)}), "")
