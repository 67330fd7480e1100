"""How the store is entered: a query or a transition, of one job or of the fleet.

A transition holds its job's lock, so it can read, decide and write as if it were alone.
"""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import wraps
from itertools import count
from typing import Any, Concatenate, ParamSpec, TypeVar

from sqlalchemy import Connection, text
from sqlmodel import select

from tierwork.config.errors import TierworkError
from tierwork.config.settings import Settings
from tierwork.orchestrator.store.db import connect, migrate, sit_out
from tierwork.orchestrator.store.prepared import Prepared
from tierwork.orchestrator.store.session import Session
from tierwork.orchestrator.store.tables import FLEET, Attempt, Event, Job, Notice, Subtask

log = logging.getLogger(__name__)
P = ParamSpec("P")
R = TypeVar("R")
_CLOCK = Prepared(text("SELECT extract(epoch FROM clock_timestamp())::float8"))


@dataclass(frozen=True)
class Dispatch:
    """A subtask to wake a worker for, once the transaction has been committed."""

    job: str
    subtask: str
    queue: str
    tier: str | None
    attempt: int
    position: int
    layer: int | None = None
    layer_size: int = 0
    opens_chord: bool = False


class Store:
    def __init__(self, settings: Settings, runner: str = FLEET) -> None:
        self.settings, self.runner = settings, runner
        self.publish: Callable[[Sequence[Dispatch]], None] | None = None
        self.patience = 2.0  # seconds for which an outage is sat out
        try:
            self.engine = connect(settings.database_url)
        except OSError as error:
            raise TierworkError(
                "database", f"Cannot make the database's folder: {error}. Set TIERWORK_HOME."
            ) from error
        self.is_sqlite = self.engine.dialect.name == "sqlite"
        # SQLite makes waiting writers poll; a lock hands over at once.
        self._writer = threading.Lock() if self.is_sqlite else nullcontext()
        sit_out(self.engine, lambda: self.patience, lambda: migrate(self.engine))

    def run(self, work: Callable[["Tx"], R], *, write: bool) -> R:
        """Runs `work` in one transaction, and again from its start if the database was away."""
        tries = count()

        def once() -> tuple[R, Tx]:
            with self._writer if write else nullcontext(), self.engine.begin() as connection:
                tx = Tx(self, connection, repeated=next(tries) > 0)
                if self.is_sqlite:
                    tx.cursor.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                result = work(tx)
                tx.flush()
                return result, tx

        result, tx = sit_out(self.engine, lambda: self.patience, once)
        if tx.outgoing and self.publish:
            self.publish(tx.outgoing)
        for event in tx.events:
            ids = {"job": event.job_id, "subtask": event.subtask_id, "attempt": event.attempt}
            log.info("%.200s", event.text, extra={**ids, "event": event.kind})
        return result


class Tx(Session):
    job: Job

    def __init__(self, store: Store, connection: Connection, *, repeated: bool) -> None:
        super().__init__(connection)
        self.store = store
        self.repeated = repeated  # an earlier try may have been committed, and only its answer lost
        self.outgoing: list[Dispatch] = []
        self.events: list[Event] = []
        self._now: float | None = None

    @property
    def now(self) -> float:
        if self._now is None:  # before Python 3.12, a `cached_property` would make all threads share one lock
            self._now = time.time() if self.store.is_sqlite else self._fetch(_CLOCK, {})[0][0]
        return self._now

    def load(self, job_id: str, *, lock: bool) -> None:
        job = self.row(Job, job_id, lock=lock)
        if job is None:
            raise TierworkError("unknown-job", f"There is no job {job_id}. `tierwork status` lists them.")
        self.job = job

    def subtask(self, id: str) -> Subtask | None:
        return self.row(Subtask, self.job.id, id)

    def subtasks(self, *conditions: Any) -> Sequence[Subtask]:
        """In plan order."""
        rows = self.all(select(Subtask).where(Subtask.job_id == self.job.id, *conditions))
        return sorted(rows, key=lambda subtask: subtask.position)

    def open_attempt(self, subtask: Subtask) -> Attempt | None:
        attempt = self.row(Attempt, subtask.job_id, subtask.id, subtask.attempt) if subtask.attempt else None
        return attempt if attempt and attempt.outcome is None else None

    def record(self, kind: str, text: str, subtask: Subtask | None = None, **data: Any) -> None:
        id, attempt = (subtask.id, subtask.attempt or None) if subtask else (None, None)
        event = Event(job_id=self.job.id, subtask_id=id, attempt=attempt, at=self.now, kind=kind, text=text, data=data)
        self.events.append(self.add(event))

    def announce(self, kind: str, text: str, **data: Any) -> None:
        """An event that also goes out on the job's status channel."""
        self.record(kind, text, None, **data)
        if (channel := self.job.settings.status_channel) != "console":
            payload = {"event": kind, "job": self.job.id, "text": f"Job {self.job.id}: {text}", **data}
            self.add(Notice(job_id=self.job.id, channel=channel, payload=payload, due_at=self.now))


def fleet_query(function: Callable[Concatenate[Tx, P], R]) -> Callable[Concatenate[Store, P], R]:
    return _entered(function, write=False)


def fleet_transition(function: Callable[Concatenate[Tx, P], R]) -> Callable[Concatenate[Store, P], R]:
    return _entered(function, write=True)


def query(function: Callable[Concatenate[Tx, P], R]) -> Callable[Concatenate[Store, str, P], R]:
    """Callers pass a store and a job's id in place of `tx`."""
    return _entered_with_job(function, write=False)


def transition(function: Callable[Concatenate[Tx, P], R]) -> Callable[Concatenate[Store, str, P], R]:
    """Callers pass a store and a job's id in place of `tx`."""
    return _entered_with_job(function, write=True)


def _entered(function: Callable[Concatenate[Tx, P], R], *, write: bool) -> Callable[Concatenate[Store, P], R]:
    @wraps(function)
    def call(store: Store, /, *args: P.args, **kwargs: P.kwargs) -> R:
        return store.run(lambda tx: function(tx, *args, **kwargs), write=write)

    return call


def _entered_with_job(
    function: Callable[Concatenate[Tx, P], R], *, write: bool
) -> Callable[Concatenate[Store, str, P], R]:
    @wraps(function)
    def with_job(tx: Tx, job_id: str, /, *args: P.args, **kwargs: P.kwargs) -> R:
        tx.load(job_id, lock=write)
        return function(tx, *args, **kwargs)

    return _entered(with_job, write=write)
