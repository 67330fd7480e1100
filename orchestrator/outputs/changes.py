"""A job's commits outside a worker: as a patch, as a branch, or applied to the user's files."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from tierwork.config.errors import TierworkError
from tierwork.orchestrator.git import deliver_branch, patches
from tierwork.orchestrator.git.repository import Repository
from tierwork.orchestrator.store import blobs, jobs
from tierwork.orchestrator.store.tables import Job, Subtask
from tierwork.orchestrator.store.transactions import Store


@contextmanager
def repository(store: Store, job: Job) -> Iterator[Repository]:
    with TemporaryDirectory(prefix="tierwork-") as folder:
        yield Repository(Path(folder, "repository"), partial(blobs.load, store, job.id), job.base, job.source)


def patch(store: Store, job: Job, subtask: Subtask | None = None) -> bytes:
    """What the job changed; or what one subtask changed, whether or not that was accepted."""
    old, new = (subtask.base, subtask.work) if subtask else (job.start, job.head)
    if not old or not new or old == new:
        return b""
    with repository(store, job) as commits:
        return commits.diff(old, new, binary=True)


def deliver(store: Store, job: Job, workspace: Path | None = None) -> None:
    """Writes what was accepted as a branch. A plain folder, and a job that changed nothing, get none."""
    if job.source.is_repository and job.head != job.base:
        load = partial(blobs.load, store, job.id)
        workspace = workspace or Path(job.source.path)
        if not workspace.is_dir():
            message = f"Job {job.id} is {job.state}, but {workspace} is not here to take its branch."
            raise TierworkError("invalid-workspace", f"{message} Name a clone: tierwork wait {job.id} --workspace DIR")
        jobs.delivered(
            store, job.id, deliver_branch.deliver(job.source, workspace, load, job.base, job.head, job.request.branch)
        )


def apply(store: Store, job: Job, workspace: Path | None = None) -> list[str]:
    """Returns the paths written. A follow-up brings the jobs before it along, unless they are there already."""
    with repository(store, job) as commits:

        def apply_since(old: str) -> list[str]:
            if paths := [change.path for change in commits.changes(old, job.head)]:
                patches.apply_commits(workspace or Path(job.source.path), commits, old, job.head)
            return paths

        try:
            return apply_since(job.base)
        except TierworkError as error:
            if error.code != "conflict" or job.start == job.base:
                raise
            return apply_since(job.start)
