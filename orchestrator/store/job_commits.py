"""A job's stored commits outside a worker."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from tierwork.orchestrator.git.repository import Repository
from tierwork.orchestrator.store import blobs
from tierwork.orchestrator.store.tables import Job, Subtask
from tierwork.orchestrator.store.transactions import Store


@contextmanager
def repository(store: Store, job: Job) -> Iterator[Repository]:
    with TemporaryDirectory(prefix="tierwork-") as folder:
        yield Repository(Path(folder, "repository"), partial(blobs.load, store, job.id), job.base, job.source)


def patch(store: Store, job: Job, subtask: Subtask | None = None) -> bytes:
    """What the job changed; or what one subtask changed, whether or not that was accepted."""
    old, new = (subtask.base, subtask.work) if subtask else (job.unreviewed_since, job.head)
    if not old or not new or old == new:
        return b""
    with repository(store, job) as commits:
        return commits.diff(old, new, binary=True)
