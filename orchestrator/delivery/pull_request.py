"""Pushes a finished job's branch, and opens its pull request or replies to it. Every step can be repeated."""

import logging
import shlex
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tierwork.config.errors import TierworkError
from tierwork.orchestrator.delivery import description
from tierwork.orchestrator.delivery.unpublished import refuse_unpushed
from tierwork.orchestrator.engine import jobs
from tierwork.orchestrator.forges import text
from tierwork.orchestrator.forges.connection import Connection, connect
from tierwork.orchestrator.forges.feedback import own_markers
from tierwork.orchestrator.forges.forge import Forge, NewPullRequest, PullRequest
from tierwork.orchestrator.forges.remotes import BranchMoved
from tierwork.orchestrator.forges.rest import ForgeError
from tierwork.orchestrator.forges.text import Marker
from tierwork.orchestrator.model.request import PullRequestTarget
from tierwork.orchestrator.model.states import JobState
from tierwork.orchestrator.reports import pages, templates
from tierwork.orchestrator.store import queries
from tierwork.orchestrator.store.queries import JobView
from tierwork.orchestrator.store.tables import Job
from tierwork.orchestrator.store.transactions import Store

log = logging.getLogger(__name__)


def publish(store: Store, job_id: str, workspace: Path | None) -> None:
    """From the user's clone."""
    job = queries.load(store, job_id)
    if not (target := job.request.destination.pull_request):
        return
    try:
        with (
            connect(store.settings, workspace or Path(job.source.path), target.repository) as connection,
            _telling_issue(connection.forge, job),
        ):
            pull = send(store, connection, job_id, target)
    except TierworkError as error:
        stands = f"Job {job.id} is unharmed ({job.state})" + (f", and its branch is {job.branch}" if job.branch else "")
        way_out = f"To try again: tierwork wait {job.id}"
        if isinstance(error, BranchMoved):
            first = "" if target.number else f" --onto {shlex.quote(f'origin/{job.branch}')} && tierwork wait {job.id}"
            way_out = f"To merge them: tierwork update {job.id}{first}"
        raise TierworkError(error.code, f"{error}\n{stands}. {way_out}") from error
    jobs.published(store, job.id, pull.url if pull else None)


def send(store: Store, connection: Connection, job_id: str, target: PullRequestTarget) -> PullRequest | None:
    """The clone must have the job's branch. None if there is nothing to open a pull request for."""
    view = queries.job_view(store, job_id)
    job = view.job
    if target.number:
        return _update(store, connection, view, target)
    if not job.branch:
        _tell_issue(connection.forge, job, "there is no change to propose.", pages.for_forge(store, view))
        return None
    refuse_unpushed(connection, [f"refs/heads/{job.branch}"])
    connection.origin.push(f"refs/heads/{job.branch}", job.branch)
    return _existing(connection, job) or _open(store, connection, view, target)


def is_whole(job: Job) -> bool:
    """Otherwise its pull request is a draft."""
    return job.state == JobState.SUCCEEDED and not job.needs_a_look


@contextmanager
def _telling_issue(forge: Forge, job: Job) -> Iterator[None]:
    try:
        yield
    except TierworkError as error:
        # After a temporary error, it may have been opened after all.
        if job.branch and not (isinstance(error, ForgeError) and error.is_temporary):
            with suppress(ForgeError):
                why = f"its work could not be published. That is kept on the branch {templates.code(job.branch)}."
                _tell_issue(forge, job, text.defused(why), templates.block(str(error)))
        raise


def _tell_issue(forge: Forge, job: Job, why: str, details: str) -> None:
    if issue := job.request.issue:
        body = text.body(Marker(job.id), f"Tierwork has opened no pull request, because {why}", details)
        _comment_once(forge, job, issue.number, body, on_pull_request=False)


def _comment_once(forge: Forge, job: Job, number: int, body: str, *, on_pull_request: bool) -> None:
    if all(one.job != job.id for one in own_markers(forge, forge.comments(number, on_pull_request=on_pull_request))):
        forge.comment(number, body, on_pull_request=on_pull_request)


def _update(store: Store, connection: Connection, view: JobView, target: PullRequestTarget) -> PullRequest:
    """Only checked work is pushed, since the pull request may be ready to merge."""
    job, forge, origin = view.job, connection.forge, connection.origin
    pull = forge.pull_request(target.number or 0)
    if pull.state != "open":
        log.warning("Pull request #%s has been %s meanwhile, so nothing was pushed.", pull.number, pull.state)
        return pull
    marker, words = Marker(job.id), "Nothing was pushed, because this update did not succeed."
    if job.state == JobState.SUCCEEDED:
        commit = str(origin.clone.resolve(f"refs/heads/{job.branch}"))
        is_unchanged = commit == job.source.head == origin.clone.resolve(origin.tracking(str(target.head)))
        refuse_unpushed(connection, [commit])
        origin.push(commit, str(target.head))
        if is_unchanged and not target.handled and not job.request.task:
            return pull
        marker = Marker(job.id, target.handled)
        words = "The branch needed no change." if is_unchanged else f"Pushed {commit}."
        _reply_to_threads(forge, job, target, words)
        if merge := job.source.merge:
            words += f" It merges {text.defused(templates.text(merge.name))}."
    _comment_once(forge, job, pull.number, text.body(marker, words, pages.for_forge(store, view)), on_pull_request=True)
    return pull


def _reply_to_threads(forge: Forge, job: Job, target: PullRequestTarget, pushed: str) -> None:
    number, labels = target.number or 0, {id: label for label, id in target.threads.items()}
    for thread in forge.threads(number) if labels else []:
        if thread.id in labels and all(one.job != job.id for one in own_markers(forge, thread.posts)):
            said = description.reply(job, labels[thread.id]) or "This was part of the task: see the update's summary."
            forge.reply(number, thread, text.body(Marker(job.id), pushed, said))


def _existing(connection: Connection, job: Job) -> PullRequest | None:
    """A closed one counts only if this job opened it, because a branch's name may be used again."""
    found = connection.forge.pull_requests_from(connection.origin.repository, str(job.branch))
    return next((one for one in found if one.state == "open" or Marker.of(one.body) == Marker(job.id, [])), None)


def _open(store: Store, connection: Connection, view: JobView, target: PullRequestTarget) -> PullRequest:
    job, forge, issue = view.job, connection.forge, view.job.request.issue
    succeeded, (title, body) = job.state == JobState.SUCCEEDED, description.title_and_body(store, view)
    link = f"{'Closes' if succeeded else 'Part of'} #{issue.number}" if issue else ""
    commit = connection.clone.resolve(f"refs/heads/{job.branch}")
    body += f"\nThis describes commit {commit}. Each update by Tierwork is described in a comment."
    new = NewPullRequest(
        title=title,
        body=text.body(Marker(job.id), link, body),
        source=connection.origin.repository,
        head=str(job.branch),
        base=target.base or forge.project().default_branch,
        draft=not is_whole(job),
    )
    try:
        return forge.open_pull_request(new)
    except ForgeError:
        if pull := _existing(connection, job):  # another process was first, or only the answer got lost
            return pull
        raise
