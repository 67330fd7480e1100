"""What `--issue` and `--pr` need before a job is stored."""

from collections.abc import Sequence
from pathlib import Path

from tierwork.config.errors import TierworkError
from tierwork.config.secrets import redact
from tierwork.config.text import counted
from tierwork.orchestrator.git import index
from tierwork.orchestrator.github import action
from tierwork.orchestrator.github.api import GitHubError, connect
from tierwork.orchestrator.github.origin import Origin, tracking
from tierwork.orchestrator.github.text import Marker, author, visible_text
from tierwork.orchestrator.plans.schema import Issue, PullRequestTarget


def read(workspace: Path, reference: str) -> tuple[Issue, str]:
    """The issue, and the task: its text with the comments of people who have write access."""
    origin = Origin.of(workspace)
    number = origin.number_in(reference, "issues")
    with connect(origin.repository) as github:
        issue = github.get(f"/issues/{number}")
        if issue.get("pull_request"):
            raise TierworkError("invalid-option", f"#{number} is a pull request. Use `tierwork update` with its URL.")
        action.check_label(github, number, issue)
        parts = [issue["title"], visible_text(issue)]
        for comment in github.pages(f"/issues/{number}/comments"):
            if not Marker.of(comment) and visible_text(comment) and github.can_write(author(comment)):
                parts += [f"A comment from {author(comment)}:", visible_text(comment)]
    return Issue(number=number, title=redact(issue["title"])), "\n\n".join(filter(None, parts))


def pull_request_target(workspace: Path, branch: str, warnings: list[str]) -> PullRequestTarget:
    """Finds out now, before money is spent, what would stop the pull request from being opened."""
    origin, default = Origin.of(workspace), None
    with connect(origin.repository) as github:
        try:
            default = github.get().get("default_branch")
        except GitHubError as error:
            if not error.is_temporary:
                raise
            warnings.append(f"{error} The pull request is tried when the job ends.")
    base = origin.current_branch() or default
    if branch in (base, default):
        raise TierworkError("invalid-branch", f"--pr would push straight to {branch}. Name another with --branch.")
    known = base and origin.clone.resolve(tracking(base))
    if known and (ahead := int(origin.clone.git.text("rev-list", "--count", f"{known}..HEAD", ok=(0, 128)) or 0)):
        warnings.append(f"The pull request will also have your {counted(ahead, 'commit')} that origin/{base} lacks.")
    return PullRequestTarget(repository=origin.repository, base=base)


def refuse_uncommitted(workspace: Path, snapshot_files: Sequence[str]) -> None:
    """They would become a commit of the branch, and a push cannot be taken back."""
    clone, taken = Origin.of(workspace).clone, set(snapshot_files)
    options = ("--porcelain", "--no-renames", "--untracked-files=all", "--ignore-submodules=all")
    entries = clone.git.text("--no-optional-locks", "status", "-z", *options).split("\0")[:-1]
    inside = f"{clone.prefix}/" if clone.prefix else ""
    changed = [(entry[:2], entry[3:].removeprefix(inside)) for entry in entries if entry[3:].startswith(inside)]
    if paths := [path for state, path in changed if state != "??" or path in taken]:
        message = f"--pr would publish your uncommitted changes to {index.named(paths)}. Commit or stash them first."
        raise TierworkError("invalid-workspace", message)
