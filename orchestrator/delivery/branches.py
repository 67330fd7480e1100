"""Delivers a job's result: as a branch, or applied to the user's files."""

from functools import partial
from pathlib import Path

from tierwork.config.errors import TierworkError
from tierwork.orchestrator.engine import jobs
from tierwork.orchestrator.git import deliver_branch, patches, workspaces
from tierwork.orchestrator.git.clone import around
from tierwork.orchestrator.git.signing import SigningFailed
from tierwork.orchestrator.git.snapshot import Source, Squash
from tierwork.orchestrator.model import commit_messages
from tierwork.orchestrator.model.states import JOB_ENDED, JobState
from tierwork.orchestrator.store import blobs
from tierwork.orchestrator.store.job_commits import repository
from tierwork.orchestrator.store.tables import Job
from tierwork.orchestrator.store.transactions import Store


def source_for_delivery(store: Store, job: Job) -> Source:
    """The source of a job that has ended, with its own squash if it asked for one."""
    if not job.request.destination.squash or job.head == job.start:
        return job.source
    with repository(store, job) as commits:
        commits.fetch(job.head)
        messages = commits.git.records("log", "--reverse", "--format=%B", f"{job.start}..{job.head}")
    # The goal would claim too much for a job that did only a part of it.
    title = (job.route.title or job.plan_settings.goal) if job.state == JobState.SUCCEEDED else ""
    message = commit_messages.joined(title, [message.rpartition("\n\n")[0] for message in messages])
    message = commit_messages.with_trailers(message, "Tierwork-Job", job.id, job.settings.signer)
    squash = Squash(start=job.start, head=job.head, message=f"{message}\n")
    return job.source.model_copy(update={"squashes": [*job.source.squashes, squash]})


def deliver(store: Store, job: Job, workspace: Path | None = None) -> None:
    """Writes what was accepted as a branch. A plain folder, and a job that changed nothing, get none.

    A squash waits for the job's end, since a commit that was delivered earlier could not take in the later work.
    """
    if job.request.destination.squash and job.state not in JOB_ENDED:
        return
    if branch := _branch_for(job):
        load = partial(blobs.load, store, job.id)
        workspace = workspace or Path(job.source.path)
        if not workspace.is_dir():
            message = f"Job {job.id} is {job.state}, but {workspace} is not here to take its branch."
            raise TierworkError("invalid-workspace", f"{message} Name a clone: tierwork wait {job.id} --workspace DIR")
        source = source_for_delivery(store, job)
        was_at = (
            job.request.update.local_tip if job.request.update and branch == job.request.destination.branch else None
        )
        try:
            sign = bool(job.request.destination.pull_request)
            written = deliver_branch.deliver(source, workspace, load, job.base, job.head, branch, was_at, sign=sign)
        except (deliver_branch.MissingStart, SigningFailed) as error:
            if job.state not in JOB_ENDED:  # the error would hide what the job waits for, and its end reports it
                return
            way_out = f"The change can still be written into your files: tierwork apply {job.id}"
            if isinstance(error, SigningFailed):
                way_out = f"Job {job.id} is unharmed ({job.state}). To try again: tierwork wait {job.id}"
            raise TierworkError(error.code, f"{error} {way_out}") from error
        jobs.delivered(store, job.id, written)


def _branch_for(job: Job) -> str | None:
    """An update moves its branch only if it succeeds. Otherwise its work gets a branch of its own."""
    if job.has_conflicts:
        return None
    if job.request.update and job.state == JobState.SUCCEEDED:
        return job.request.destination.branch
    if not job.source.is_repository or job.head == job.base:
        return None
    if job.request.update:
        return f"tierwork/{job.id}" if job.state in JOB_ENDED else None
    return job.request.destination.branch


def apply(store: Store, job: Job, workspace: Path | None = None) -> list[str]:
    """Returns the paths written. A follow-up brings the jobs before it along, unless they are there already."""
    if job.has_conflicts:
        raise TierworkError("conflict", f"Nothing was applied: job {job.id} has not resolved its merge's conflicts.")
    with repository(store, job) as commits:

        def apply_since(old: str) -> list[str]:
            if paths := [change.path for change in commits.changes(old, job.head)]:
                patches.apply_commits(workspace or Path(job.source.path), commits, old, job.head)
            return paths

        # Files that have what an update merged lack the whole branch, and not only the update.
        merge = job.source.merge
        clone = around(workspace or Path(job.source.path)) if merge else None
        if merge and clone and clone.is_ancestor(merge.onto, "HEAD"):
            return apply_since(str(merge.resolved) if clone.is_ancestor(str(job.source.head), "HEAD") else merge.theirs)
        try:
            return apply_since(job.base)
        except TierworkError as error:
            if error.code != "conflict" or job.start == job.base:
                raise
            return apply_since(job.start)


def mark_collected(store: Store, job: Job, workspace: Path | None) -> None:
    """A copy in someone else's clone does not count: the job's own workspace still lacks the result."""
    own = Path(job.source.path)
    if job.state not in JOB_ENDED or job.collected:
        return
    if workspace in (None, own) or (workspace and workspaces.is_same_repository(workspace, own)):
        jobs.collected(store, job.id)
