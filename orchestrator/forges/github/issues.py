"""What `--issue` and `--pr` need before a job is stored."""

from pathlib import Path

from tierwork.config.errors import TierworkError
from tierwork.config.secrets import redact
from tierwork.orchestrator.forges.github import action
from tierwork.orchestrator.forges.github.api import GitHubError, connect
from tierwork.orchestrator.forges.github.origin import Origin
from tierwork.orchestrator.forges.github.text import Marker, author, visible_text
from tierwork.orchestrator.model.request import Issue, PullRequestTarget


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
    return PullRequestTarget(repository=origin.repository, base=base)
