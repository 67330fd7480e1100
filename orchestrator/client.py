"""The Python API. The CLI is built on it."""

import time
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from tierwork.config.errors import TierworkError
from tierwork.config.loading import load_settings
from tierwork.orchestrator import approvals
from tierwork.orchestrator.domain.states import JOB_MOVING
from tierwork.orchestrator.outputs import changes, output_folder
from tierwork.orchestrator.outputs.status import JobStatus, status_of
from tierwork.orchestrator.store import fleet, jobs, queries, user_actions
from tierwork.orchestrator.store.tables import Event
from tierwork.orchestrator.store.transactions import Store
from tierwork.orchestrator.submission import Options, prepare

if TYPE_CHECKING:
    from tierwork.orchestrator.canvas import Canvas

POLL_SECONDS = 0.1
OUTAGE_SECONDS = 600


class Client:
    """Reads its settings as the `tierwork` command does. A `job` is an id or any unique prefix of one.

    Bad input or set-up raises `TierworkError`.
    """

    def __init__(self, *, _store: Store | None = None) -> None:
        self._store = _store or Store(load_settings())
        if self._store.settings.broker_url and not self._store.publish:
            self._store.publish = lambda dispatches: connect(self._store).publish(dispatches)

    def submit(self, task: str | None = None, **options: Unpack[Options]) -> JobStatus:
        """Hands a task, or a `plan` file, to the fleet. `Options` lists the keywords."""
        if not self._store.settings.broker_url:
            message = (
                "No broker is set, so no fleet would take the job. Start one with `tierwork up`, or use `tierwork run`."
            )
            raise TierworkError("no-broker", message)
        submission = prepare(self._store, task, options)
        connect(self._store).check()
        if jobs.load(self._store, id := submission.store(self._store)).state == "waiting":
            output_folder.render(self._store, id)
        return self.status(id)

    def status(self, job: str) -> JobStatus:
        return status_of(queries.job_view(self._store, self._id(job)))

    def wait(
        self,
        job: str,
        timeout: float | None = None,
        workspace: str | Path | None = None,
        *,
        _watch: Callable[[Sequence[Event]], None] = lambda events: None,
    ) -> JobStatus:
        """Waits until the job ends or needs a person, then writes its branch and its output folder.

        If `timeout` seconds pass first, it returns the job as it stands: `planning` or `running`.
        """
        store = self._store.retrying_for(OUTAGE_SECONDS if timeout is None else timeout)
        id, seen = self._id(job), 0
        until = None if timeout is None else time.monotonic() + timeout
        while True:
            now, events = queries.events_after(store, id, seen)
            seen = max((event.id or 0 for event in events), default=seen)
            _watch(events)
            if now.state not in JOB_MOVING or self._is_orphan(now.runner):
                changes.deliver(store, now, Path(workspace).expanduser().resolve() if workspace else None)
                output_folder.render(store, id)
                if (status := self.status(id)).state not in JOB_MOVING:  # someone may have answered meanwhile
                    return status
            if until is not None and time.monotonic() >= until:
                return self.status(id)
            time.sleep(POLL_SECONDS)

    def approve(self, job: str, plan: str | Path | None = None, category: str | None = None) -> JobStatus:
        """Accepts the job's plan, or an edited `plan` file in its place."""
        approvals.approve(self._store, id := self._id(job), Path(plan).expanduser() if plan else None, category)
        return self.status(id)

    def answer(self, job: str, answers: Mapping[str, str], *, revise: bool = False) -> list[str]:
        """Records answers by question id. Returns the finished subtasks that relied on an answer that was revised."""
        return approvals.answer(self._store, self._id(job), answers, revise=revise)

    def cancel(self, job: str) -> JobStatus:
        """Stops the job for good. `wait` still delivers what was accepted."""
        user_actions.cancel(self._store, id := self._id(job))
        return self.status(id)

    def _id(self, prefix: str) -> str:
        return jobs.find(self._store, prefix).id

    def _is_orphan(self, runner: str) -> bool:
        return runner != self._store.runner and fleet.has_left(self._store, runner)


def connect(store: Store) -> "Canvas":
    """From here on, the store's transitions wake the fleet."""
    canvas = _canvas(store.settings.broker_url)
    store.publish = canvas.publish
    return canvas


@cache
def _canvas(broker_url: str | None) -> "Canvas":
    from tierwork.orchestrator.canvas import Canvas  # Celery is slow to import, and `status` needs none of it

    return Canvas(broker_url)
