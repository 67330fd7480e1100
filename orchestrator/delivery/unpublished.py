"""Keeps the user's own work out of a push, which cannot be taken back."""

from collections.abc import Sequence
from contextlib import suppress

from tierwork.config.errors import TierworkError
from tierwork.config.text import counted
from tierwork.orchestrator.forges.github.origin import Origin, tracking
from tierwork.orchestrator.git import index
from tierwork.orchestrator.git.command import EMAIL


def refuse_unpushed(origin: Origin, tips: Sequence[str], base: str | None = None) -> None:
    """Raises if `tips` hold a commit that no job made and that `origin` lacks: on `base`, or else on any branch."""
    if not _unpushed(origin, tips, base):
        return
    with suppress(TierworkError):  # what is known here then has to do
        origin.fetch(base or "*")  # they may have been pushed from elsewhere
    if commits := _unpushed(origin, tips, base):
        where = f"origin/{base}" if base else "origin"
        listed = f"{counted(len(commits), 'commit')} that {where} lacks: {index.named(commits)}"
        raise TierworkError("invalid-workspace", f"The pull request would publish your {listed}. Push that work first.")


def _unpushed(origin: Origin, tips: Sequence[str], base: str | None) -> list[str]:
    known = base and origin.clone.resolve(tracking(base))
    options = ("--no-show-signature", "--format=%ce %h %s", *tips, "--not", known or "--remotes=origin", "--")
    commits = (line.partition(" ") for line in origin.clone.git.records("log", *options))
    return [commit[:80] for committer, _, commit in commits if committer != EMAIL]


def refuse_uncommitted(origin: Origin, snapshot_files: Sequence[str]) -> None:
    """They would become a commit of the branch."""
    clone, taken = origin.clone, set(snapshot_files)
    options = ("--porcelain", "--no-renames", "--untracked-files=all", "--ignore-submodules=all")
    entries = clone.git.text("--no-optional-locks", "status", "-z", *options).split("\0")[:-1]
    inside = f"{clone.prefix}/" if clone.prefix else ""
    changed = [(entry[:2], entry[3:].removeprefix(inside)) for entry in entries if entry[3:].startswith(inside)]
    if paths := [path for state, path in changed if state != "??" or path in taken]:
        message = f"--pr would publish your uncommitted changes to {index.named(paths)}. Commit or stash them first."
        raise TierworkError("invalid-workspace", message)
