"""Keeps the user's own work out of a push, which cannot be taken back."""

from collections.abc import Sequence
from contextlib import suppress

from tierwork.config.errors import TierworkError
from tierwork.config.text import counted
from tierwork.orchestrator.forges.connection import Connection
from tierwork.orchestrator.git import index
from tierwork.orchestrator.git.clone import Clone
from tierwork.orchestrator.git.command import NAME
from tierwork.orchestrator.git.snapshot import UNCOMMITTED


def refuse_unpushed(connection: Connection, tips: Sequence[str], base: str | None = None) -> None:
    """Raises if `tips` hold a commit that `base` lacks; or with no base, one of the user's that no branch there has."""
    remote = connection.upstream if base else connection.origin
    if not _unpushed(connection, tips, base):
        return
    with suppress(TierworkError):  # what is known here then has to do
        remote.fetch(base or "*")  # they may have been pushed from elsewhere
    if commits := _unpushed(connection, tips, base):
        where = f"{remote.name}/{base}" if base else remote.name
        listed = f"{counted(len(commits), 'commit')} that {where} lacks: {index.named(commits)}"
        raise TierworkError("invalid-workspace", f"The pull request would publish your {listed}. Push that work first.")


def _unpushed(connection: Connection, tips: Sequence[str], base: str | None) -> list[str]:
    known = base and connection.clone.resolve(connection.upstream.tracking(base))
    pushed = [known] if known else [f"--remotes={one.name}" for one in (connection.origin, connection.upstream)]
    options = ("--no-show-signature", "--format=%cn%n%h %s", *tips, "--not", *pushed, "--")
    commits = (record.partition("\n") for record in connection.clone.git.records("log", *options))
    # A job's first commit holds what the user had not committed.
    return [one[:80] for committer, _, one in commits if base or committer != NAME or one.endswith(UNCOMMITTED)]


def refuse_uncommitted(clone: Clone, snapshot_files: Sequence[str]) -> None:
    """They would become a commit of the branch."""
    taken = set(snapshot_files)
    options = ("--porcelain", "--no-renames", "--untracked-files=all", "--ignore-submodules=all")
    entries = clone.git.text("--no-optional-locks", "status", "-z", *options).split("\0")[:-1]
    inside = f"{clone.prefix}/" if clone.prefix else ""
    changed = [(entry[:2], entry[3:].removeprefix(inside)) for entry in entries if entry[3:].startswith(inside)]
    if paths := [path for state, path in changed if state != "??" or path in taken]:
        message = f"--pr would publish your uncommitted changes to {index.named(paths)}. Commit or stash them first."
        raise TierworkError("invalid-workspace", message)
