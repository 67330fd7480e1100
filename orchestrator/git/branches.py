"""Checks and moves branches in the user's repository."""

from itertools import count
from pathlib import Path

from tierwork.config.errors import TierworkError
from tierwork.orchestrator.git.clone import Clone, around
from tierwork.orchestrator.git.command import Git, GitError


def check_branch(workspace: Path, name: str) -> None:
    """Raises unless a job could be delivered to a branch of this name."""
    clone = around(workspace)
    check_name(Git(workspace), name)
    if clone is None:
        return
    if name in _checked_out(clone):
        raise _refusal(name, "it is checked out")
    for other in _tips(clone):
        if other.startswith(f"{name}/") or name.startswith(f"{other}/"):
            raise _clash(name, other)


def check_name(git: Git, name: str) -> None:
    reserved = name in ("HEAD", "@") or name.startswith("-") or "\0" in name
    if reserved or not git.holds("check-ref-format", f"refs/heads/{name}"):
        raise _refusal(name, "git does not allow that name")


def point(clone: Clone, branch: str, commit: str) -> str:
    """Returns the first of `branch`, `branch-2`… that holds `commit`, or that could be moved forward to it."""
    names = (branch if number == 1 else f"{branch}-{number}" for number in count(1))
    return next(name for name in names if _fast_forward(clone, name, commit))


def _fast_forward(clone: Clone, name: str, commit: str) -> bool:
    tips = _tips(clone)
    old = tips.get(name, "")
    if old and clone.git.holds("merge-base", "--is-ancestor", commit, old):
        return True
    if above := next((other for other in tips if name.startswith(f"{other}/")), None):
        raise _clash(name, above)
    if name in _checked_out(clone) or any(other.startswith(f"{name}/") for other in tips):
        return False
    if old and not clone.git.holds("merge-base", "--is-ancestor", old, commit):
        return False
    try:
        clone.git.run("update-ref", "--no-deref", "-m", "tierwork: deliver", f"refs/heads/{name}", commit, old)
    except GitError:
        if _tips(clone).get(name, "") == old:
            raise
        return _fast_forward(clone, name, commit)  # Somebody moved it first.
    return True


def _tips(clone: Clone) -> dict[str, str]:
    lines = clone.git.text("for-each-ref", "--format=%(objectname) %(refname:lstrip=2)", "refs/heads")
    return {name: commit for commit, _, name in (line.partition(" ") for line in lines.split("\n") if line)}


def _checked_out(clone: Clone) -> set[str]:
    """The branches that any worktree is on, or is rebasing."""
    lines = clone.git.text("worktree", "list", "--porcelain").split("\n")
    refs = [line.removeprefix("branch ") for line in lines if line.startswith("branch ")]
    common = clone.git.folder / clone.git.text("rev-parse", "--git-common-dir")
    for folder in (common, *common.glob("worktrees/*")):
        refs += [file.read_text(errors="surrogateescape").strip() for file in folder.glob("rebase-*/head-name")]
    return {ref.removeprefix("refs/heads/") for ref in refs}


def _clash(name: str, other: str) -> TierworkError:
    return _refusal(name, f"git cannot keep it beside the branch {other!r}")


def _refusal(name: str, why: str) -> TierworkError:
    return TierworkError("invalid-branch", f"Cannot deliver to the branch {name!r}: {why}. Name another with --branch.")
