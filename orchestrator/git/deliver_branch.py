"""Writes a job's result into the user's repository, as a branch on top of their HEAD."""

import os
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from tierwork.config.errors import TierworkError
from tierwork.orchestrator.git import filters, index, merging, signing, workspaces
from tierwork.orchestrator.git.clone import Clone, around
from tierwork.orchestrator.git.command import EMAIL, NAME, Git, GitError, borrow_objects, quoted
from tierwork.orchestrator.git.merging import BranchMerge
from tierwork.orchestrator.git.packs import send
from tierwork.orchestrator.git.repository import Load, Repository
from tierwork.orchestrator.git.snapshot import Source


class _Commit(NamedTuple):
    id: str
    tree: str
    time: str
    author: str
    message: str


class MissingStart(TierworkError):
    """The clone lacks the commit that the branch would be built on."""

    def __init__(self, message: str) -> None:
        super().__init__("invalid-workspace", message)


def deliver(
    source: Source,
    workspace: Path,
    load: Load,
    base: str,
    head: str,
    branch: str,
    was_at: str | None = None,
    *,
    sign: bool = False,
) -> str:
    """Writes the commits from `base` to `head` on top of `source.head`, and returns the branch that holds them.

    The same history always gives the same ids. Only objects, that one branch, and what the user's filters store are
    written. `was_at` is where the branch was when an update began. With `sign`, they are signed if the user's own are.
    """
    clone = _target_clone(source, workspace)
    check_name(clone.git, branch)
    with TemporaryDirectory(prefix="tierwork-") as scratch:
        repository = Repository(Path(scratch, "job"), load, base, source)
        base, head = repository.as_committed(base), repository.as_committed(head)
        borrow_objects(repository.objects, clone.file("objects"))
        git = repository.git
        commits = _commits(repository, source, head)
        if parents := source.parents:
            # The user's history is not needed, and a shallow clone does not have it.
            (git.folder / "shallow").write_text("".join(f"{parent}\n" for parent in parents))
        # What a merge brought is in its stored form already, so only later changes pass the filters.
        stored = repository.as_committed(source.merge.merged) if source.merge else base
        filtered = filters.for_branch(clone, repository, source, stored, head)
        if source.merge:
            resolved = repository.as_committed(str(source.merge.resolved))
            del commits[: int(git.text("rev-list", "--count", resolved))]
            tree = filtered.get(resolved, repository.tree(resolved))
            source = source.model_copy(update={"head": _merge_commit(clone, repository, source, source.merge, tree)})
        elif source.head and repository.tree(base) == (
            clone.resolve(f"{source.head}:{source.prefix}") or git.text("mktree")
        ):
            del commits[0]
        tip = _graft(git, source, commits, filtered)
        send(git, clone.git, "".join([f"{tip}\n", *(f"^{parent}\n" for parent in parents)]))
    return _update_branch(clone, branch, signing.signed(clone, tip, parents) if sign else tip, was_at)


def _merge_commit(clone: Clone, repository: Repository, source: Source, merge: BranchMerge, tree: str) -> str:
    """`tree` is the workspace. The job does not store the rest of the repository, so that is merged again."""
    git, (ours, theirs) = repository.git, source.parents
    if source.prefix:
        whole = merging.merge(clone, repository.objects, ours, theirs).tree
        before = git.records("ls-tree", "-r", "--name-only", whole, "--", f"{source.prefix}/")
        removed = [f"0 {'0' * len(ours)}\t{path}" for path in before]
        added = [entry.replace("\t", f"\t{source.prefix}/", 1) for entry in git.records("ls-tree", "-r", tree)]
        tree = index.edited(git, whole, [*removed, *added])
    date = git.text("log", "-1", "--format=%ct +0000", str(merge.resolved))
    subject = git.text("log", "-1", "--format=%s", merge.merged)
    if merge.resolved != merge.merged:  # how the conflicts were resolved, and the trailers
        body = git.text("log", "-1", "--format=%b", str(merge.resolved))
    else:
        body = f"Signed-off-by: {merge.signed_off_by}" if merge.signed_off_by else ""
    name, _, email = merge.author.removesuffix(">").partition(" <")
    author = {"GIT_AUTHOR_NAME": name, "GIT_AUTHOR_EMAIL": email, "GIT_AUTHOR_DATE": date}
    git = Git(git.folder, {**git.env, **author, "GIT_COMMITTER_DATE": date})
    message = f"{subject}\n\n{body}".strip() + "\n"
    return git.text("commit-tree", "-p", ours, "-p", theirs, tree, stdin=os.fsencode(message))


def _target_clone(source: Source, workspace: Path) -> Clone:
    clone = around(workspace)
    if clone is None or not source.is_repository:
        plain = source.path if clone else workspace
        message = f"{plain} is a plain folder, so there can be no branch. Use `tierwork apply` instead."
        raise TierworkError("invalid-workspace", message)
    if source.merge and not clone.resolve(f"{source.merge.onto}^{{commit}}"):
        message = f"{workspace} lacks commit {source.merge.onto}, which the job merged as {source.merge.name}."
        raise TierworkError("invalid-workspace", f"{message} Fetch it there and try again.")
    if source.head and not clone.resolve(f"{source.head}^{{commit}}"):
        elsewhere = "" if workspace == Path(source.path) else f" in {source.path}"
        message = f"{workspace} lacks commit {source.head}, where the job started{elsewhere}."
        if workspaces.has_lost(Path(source.path), source.head):
            way_out = "That commit is gone, as after an amend or a rebase, so there can be no branch."
        else:
            way_out = f"Once it is pushed, run `git fetch REMOTE {source.head}` there and try again."
        raise MissingStart(f"{message} {way_out}")
    return clone


def _commits(repository: Repository, source: Source, head: str) -> list[_Commit]:
    """The oldest first, with those of each squash joined into its last."""
    git = repository.git
    records = git.records("log", "--reverse", "--format=%H%n%T%n%ct%n%an <%ae>%n%B", head)
    commits = {commit.id: commit for commit in (_Commit(*record.split("\n", 4)) for record in records)}
    for squash in source.squashes:
        start, last = repository.as_committed(squash.start), repository.as_committed(squash.head)
        for id in git.text("rev-list", f"{start}..{last}^").split():
            del commits[id]
        commits[last] = commits[last]._replace(message=squash.message)
    return list(commits.values())


def _graft(git: Git, source: Source, commits: list[_Commit], filtered: dict[str, str]) -> str:
    """Remakes each commit with its tree, or its filtered one, under the workspace's prefix, and returns the last."""
    script = b"reset refs/heads/work\n" + (f"from {source.head}\n".encode() if source.head else b"")
    for id, tree, time, author, message in commits:
        script += os.fsencode(
            f"commit refs/heads/work\nauthor {author} {time} +0000\ncommitter {NAME} <{EMAIL}> {time} +0000\n"
            f"data {len(os.fsencode(message))}\n{message}\n"
            f"M 040000 {filtered.get(id, tree)} {quoted(source.prefix)}\n"
        )
    git.run("fast-import", "--quiet", stdin=script)
    return git.text("rev-parse", "refs/heads/work")


def _update_branch(clone: Clone, branch: str, commit: str, was_at: str | None) -> str:
    """Returns the first of `branch`, `branch-2`… that holds `commit`, or that could be moved forward to it."""
    now = clone.resolve(f"refs/heads/{branch}")
    # Moving it forward would bring back the commits that somebody has taken off it.
    is_rewound = now != was_at and now and was_at and clone.is_ancestor(now, was_at)
    names = (branch if number == 1 else f"{branch}-{number}" for number in count(2 if is_rewound else 1))
    return next(name for name in names if _fast_forward(clone, name, commit))


def _fast_forward(clone: Clone, name: str, commit: str) -> bool:
    tips = _tips(clone)
    old = tips.get(name, "")
    if old and clone.git.holds("merge-base", "--is-ancestor", commit, old):
        return True
    if above := next((other for other in tips if name.startswith(f"{other}/")), None):
        raise _name_clash(name, above)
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


def check_branch(workspace: Path, name: str) -> None:
    """Raises unless a job could be delivered to a branch of this name."""
    clone = around(workspace)
    check_name(Git(workspace), name)
    if clone is None:
        return
    if name in _checked_out(clone):
        raise _branch_error(name, "it is checked out")
    for other in _tips(clone):
        if other.startswith(f"{name}/") or name.startswith(f"{other}/"):
            raise _name_clash(name, other)


def check_name(git: Git, name: str) -> None:
    reserved = name in ("HEAD", "@") or name.startswith("-") or "\0" in name
    if reserved or not git.holds("check-ref-format", f"refs/heads/{name}"):
        raise _branch_error(name, "git does not allow that name")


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


def _name_clash(name: str, other: str) -> TierworkError:
    return _branch_error(name, f"git cannot keep it beside the branch {other!r}")


def _branch_error(name: str, why: str) -> TierworkError:
    return TierworkError("invalid-branch", f"Cannot deliver to the branch {name!r}: {why}. Name another with --branch.")
