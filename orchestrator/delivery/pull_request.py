"""Pushes a finished job's branch, and opens its pull request or replies to it. Every step can be repeated."""

import logging
import shlex
from pathlib import Path
from textwrap import shorten

from tierwork.config.errors import TierworkError
from tierwork.config.text import plain
from tierwork.orchestrator.delivery.unpublished import refuse_unpushed
from tierwork.orchestrator.engine import jobs
from tierwork.orchestrator.forges.github import text
from tierwork.orchestrator.forges.github.api import GitHub, GitHubError, Json, connect
from tierwork.orchestrator.forges.github.feedback import own_markers
from tierwork.orchestrator.forges.github.origin import BranchMoved, Origin, tracking
from tierwork.orchestrator.forges.github.text import Marker
from tierwork.orchestrator.model.request import PullRequestTarget
from tierwork.orchestrator.model.states import JobState
from tierwork.orchestrator.reports import pages
from tierwork.orchestrator.store import queries
from tierwork.orchestrator.store.tables import Job
from tierwork.orchestrator.store.transactions import Store

log = logging.getLogger(__name__)


def publish(store: Store, job_id: str, workspace: Path | None) -> None:
    view = queries.job_view(store, job_id)
    job, target = view.job, view.job.request.destination.pull_request
    if not target:
        return
    try:
        origin = Origin.of(workspace or Path(job.source.path))
        origin.require(target.repository)
        with connect(target.repository) as github:
            send = _update if target.number else _deliver
            pull = send(github, origin, job, target, pages.summary(store, view, _goal(job)))
    except TierworkError as error:
        stands = f"Job {job.id} is unharmed ({job.state})" + (f", and its branch is {job.branch}" if job.branch else "")
        way_out = f"To try again: tierwork wait {job.id}"
        if isinstance(error, BranchMoved):
            first = "" if target.number else f" --onto {shlex.quote(f'origin/{job.branch}')} && tierwork wait {job.id}"
            way_out = f"To merge them: tierwork update {job.id}{first}"
        raise TierworkError(error.code, f"{error}\n{stands}. {way_out}") from error
    jobs.published(store, job.id, pull["html_url"])


def _goal(job: Job) -> str:
    """A job that had no planner has its whole task as its goal, and GitHub shows that text already."""
    goal, issue = job.plan_settings.goal, job.request.issue
    if goal != job.request.task:
        return goal
    return issue.title if issue else "" if job.pull_request else goal


def _deliver(github: GitHub, origin: Origin, job: Job, target: PullRequestTarget, summary: str) -> Json:
    refuse_unpushed(origin, [f"refs/heads/{job.branch}"])
    origin.push(f"refs/heads/{job.branch}", str(job.branch))
    return _existing(github, job) or _open(github, job, target, summary)


def _update(github: GitHub, origin: Origin, job: Job, target: PullRequestTarget, summary: str) -> Json:
    """Only checked work is pushed, since the pull request may be ready to merge."""
    pull, comments = github.get(f"/pulls/{target.number}"), f"/issues/{target.number}/comments"
    if pull.get("state") == "closed":
        log.warning("Pull request #%s has been closed meanwhile, so nothing was pushed.", target.number)
        return pull
    marker, words = Marker(job.id), "Nothing was pushed, because this update did not succeed."
    if job.state == JobState.SUCCEEDED:
        commit = str(origin.clone.resolve(f"refs/heads/{job.branch}"))
        is_unchanged = commit == job.source.head == origin.clone.resolve(tracking(str(target.head)))
        refuse_unpushed(origin, [commit])
        origin.push(commit, str(target.head))
        if is_unchanged and not target.handled and not job.request.task:
            return pull
        marker = Marker(job.id, target.handled)
        words = "The branch needed no change." if is_unchanged else f"Pushed {commit}."
        if job.request.task and (merge := job.source.merge):  # with no task, the summary's goal says this
            words += f" It merges {text.defused(merge.name)}."
    if all(one.job != job.id for one in own_markers(github, list(github.pages(comments)))):
        github.post(comments, {"body": text.body(marker, words, summary.strip())})
    return pull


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
        "draft": job.state != JobState.SUCCEEDED or bool(job.needs_a_look),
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
