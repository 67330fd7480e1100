"""Hands a job's result to the user: as a branch on top of their HEAD."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

from tierwork.config.errors import TierworkError
from tierwork.orchestrator.git import branches, gitdir
from tierwork.orchestrator.git.clone import Clone, around
from tierwork.orchestrator.git.command import EMAIL, NAME, Git, quoted
from tierwork.orchestrator.git.repository import Load, Repository
from tierwork.orchestrator.git.snapshot import Source


def deliver(source: Source, workspace: Path, load: Load, base: str, head: str, branch: str) -> str:
    """Writes the commits from `base` to `head` on top of `source.head`, and returns the branch that holds them.

    The same history always gives the same ids. Only objects and that one branch are written.
    """
    clone = _receiver(source, workspace)
    branches.check_name(clone.git, branch)
    with TemporaryDirectory(prefix="tierwork-") as scratch:
        repository = Repository(Path(scratch, "job"), load, base)
        repository.fetch(head)
        gitdir.borrow(repository.objects, clone.file("objects"))
        git = repository.git
        commits = git.records("log", "--reverse", "--format=%T %ct %B", head)
        if source.head:
            # The user's history is not needed, and a shallow clone does not have it.
            (git.folder / "shallow").write_text(f"{source.head}\n")
            if repository.tree(base) == (clone.resolve(f"{source.head}:{source.prefix}") or git.text("mktree")):
                del commits[0]
        tip = _graft(git, source, commits)
        wanted = f"{tip}\n^{source.head}\n" if source.head else f"{tip}\n"
        pack = git.run("pack-objects", "--revs", "--local", "--stdout", "--window=0", stdin=wanted.encode()).stdout
    clone.git.run("unpack-objects", "-q", stdin=pack)
    return branches.point(clone, branch, tip)


def _receiver(source: Source, workspace: Path) -> Clone:
    clone = around(workspace)
    if clone is None or not source.is_repository:
        plain = source.path if clone else workspace
        message = f"{plain} is a plain folder, so there can be no branch. Use `tierwork apply` instead."
        raise TierworkError("invalid-workspace", message)
    if source.head and not clone.resolve(f"{source.head}^{{commit}}"):
        message = f"{workspace} lacks commit {source.head}, where the job started in {source.path}."
        raise TierworkError("invalid-workspace", f"{message} Run `git fetch REMOTE {source.head}` there and try again.")
    return clone


def _graft(git: Git, source: Source, commits: list[str]) -> str:
    """Remakes each commit with its tree under the workspace's prefix, and returns the last."""
    script = b"reset refs/heads/work\n" + (f"from {source.head}\n".encode() if source.head else b"")
    for commit in commits:
        tree, time, message = commit.split(" ", 2)
        script += os.fsencode(
            f"commit refs/heads/work\ncommitter {NAME} <{EMAIL}> {time} +0000\n"
            f"data {len(os.fsencode(message))}\n{message}\n"
            f"M 040000 {tree} {quoted(source.prefix)}\n"
        )
    git.run("fast-import", "--quiet", stdin=script)
    return git.text("rev-parse", "refs/heads/work")
