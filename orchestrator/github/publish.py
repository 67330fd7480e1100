"""Pushes a finished job's branch, and opens its pull request. Every step can be repeated."""

from pathlib import Path
from textwrap import shorten

from tierwork.config.errors import TierworkError
from tierwork.config.text import plain
from tierwork.orchestrator.domain.states import JobState
from tierwork.orchestrator.github import text
from tierwork.orchestrator.github.api import GitHub, GitHubError, Json, connect
from tierwork.orchestrator.github.origin import Origin
from tierwork.orchestrator.github.text import Marker
from tierwork.orchestrator.outputs import pages
from tierwork.orchestrator.plans.schema import PullRequestTarget
from tierwork.orchestrator.store import jobs, queries
from tierwork.orchestrator.store.tables import Job
from tierwork.orchestrator.store.transactions import Store


def publish(store: Store, job_id: str, workspace: Path | None) -> None:
    view = queries.job_view(store, job_id)
    job, target = view.job, view.job.request.pull_request
    if not target or not job.branch:
        return
    try:
        origin = Origin.of(workspace or Path(job.source.path))
        origin.require(target.repository)
        with connect(target.repository) as github:
            origin.push(f"refs/heads/{job.branch}", job.branch)
            pull = _existing(github, job) or _open(github, job, target, pages.summary(store, view))
    except TierworkError as error:
        stands = f"Job {job.id} is unharmed ({job.state}), and its branch is {job.branch}."
        raise TierworkError(error.code, f"{error}\n{stands} To try again: tierwork wait {job.id}") from error
    jobs.published(store, job.id, pull["html_url"])


def _existing(github: GitHub, job: Job) -> Json | None:
    """A closed one counts only if this job opened it, because a branch's name may be used again."""
    owner = github.repository.partition("/")[0]
    for pull in github.pages("/pulls", head=f"{owner}:{job.branch}", state="all"):
        if pull.get("state") != "closed" or Marker.of(pull) == Marker(job.id, []):
            return pull
    return None


def _open(github: GitHub, job: Job, target: PullRequestTarget, summary: str) -> Json:
    issue = job.request.issue
    request = {
        "title": _title(job),
        "head": job.branch,
        "base": target.base or github.get()["default_branch"],
        "body": text.body(Marker(job.id), f"Closes #{issue.number}" if issue else "", summary),
        "draft": job.state != JobState.SUCCEEDED,
    }
    try:
        return github.post("/pulls", request)
    except GitHubError:
        if pull := _existing(github, job):  # another process was first, or only the answer got lost
            return pull
        raise


def _title(job: Job) -> str:
    goal = job.request.issue.title if job.request.issue else job.plan_settings.goal or job.request.task
    first_line = plain(goal).strip().partition("\n")[0]
    return text.defused(shorten(first_line, 120, placeholder="…").removesuffix(".")) or f"Tierwork job {job.id}"
