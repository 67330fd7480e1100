"""How the store is entered: a query or a transition, of one job or of the fleet.

A transition holds its job's lock, so it can read, decide and write as if it were alone.
"""

import copy
import logging
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cache, wraps
from itertools import count
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from sqlalchemy import Select, bindparam, insert, inspect, select, text
from sqlalchemy.orm import Session

from tierwork.config.errors import TierworkError
from tierwork.config.schema import TeamRole
from tierwork.config.settings import Settings
from tierwork.orchestrator.git.identity import user_name
from tierwork.orchestrator.model.states import EventKind
from tierwork.orchestrator.store.columns import Base
from tierwork.orchestrator.store.db import connect, migrate, retry_during_outage
from tierwork.orchestrator.store.tables import FLEET, Attempt, Job, Notice, Subtask

log = logging.getLogger(__name__)
P = ParamSpec("P")
R = TypeVar("R")
Row = TypeVar("Row", bound=Base)

_CLOCK = text("SELECT extract(epoch FROM clock_timestamp())::float8")
_JOB = select(Job).where(Job.id == bindparam("id"))
_LOCKED_JOB = _JOB.with_for_update()  # SQLite leaves the clause out: its writers run one at a time
_ADD_EVENTS = insert(Base.metadata.tables["event"])


@dataclass(frozen=True)
class Dispatch:
    """A subtask to wake a worker for, once the transaction has been committed."""

    job: str
    subtask: str
    queue: str
    tier: str | None
    attempt: int
    position: int
    layer: int = 0
    layer_size: int = 0
    opens_chord: bool = False


class Store:
    def __init__(self, settings: Settings, runner: str = FLEET) -> None:
        self.settings, self.runner = settings, runner
        self.publish: Callable[[Sequence[Dispatch]], None] | None = None
        self._person: str | None = None
        self.agent: str | None = None  # set if a program decides for the person; see engine/permissions.py
        self.remote = False  # whether decisions come over the network; see intake/approvals.py
        self.role: TeamRole = "admin"  # whoever has the database's own address can do anything
        self.retry_seconds = 2.0  # for how long a transaction is retried while the database is away
        try:
            self.engine = connect(settings.database_url)
        except OSError as error:
            raise TierworkError(
                "database", f"Cannot make the database's folder: {error}. Set TIERWORK_HOME."
            ) from error
        self.is_sqlite = self.engine.dialect.name == "sqlite"
        # SQLite makes waiting writers poll; a lock hands over at once.
        self._writer = threading.Lock() if self.is_sqlite else nullcontext()
        retry_during_outage(self.engine, lambda: self.retry_seconds, lambda: migrate(self.engine))

    def retrying_for(self, seconds: float) -> Self:
        """The same store, for a caller that can wait at least this long for the database."""
        store = copy.copy(self)
        store.retry_seconds = max(self.retry_seconds, seconds)
        return store

    def acting_as(self, name: str, *, remote: bool = False, role: TeamRole | None = None) -> Self:
        """The same store, for the decisions of someone other than the user of this process."""
        store = copy.copy(self)
        store._person, store.remote, store.role = name, remote or self.remote, role or self.role
        return store

    def as_agent(self, name: str) -> Self:
        store = copy.copy(self)
        store.agent = name
        return store

    def person(self, folder: Path = Path()) -> str:
        """Who decides. Every event that a person causes has this as `by`."""
        person = self._person or user_name(folder)
        return f"{person} via {self.agent}" if self.agent else person

    def run(self, work: Callable[["Tx"], R], *, write: bool) -> R:
        """Runs `work` in one transaction, and again from its start if the database was away."""
        tries = count()

        def once() -> tuple[R, Tx]:
            with self._writer if write else nullcontext(), Tx(self, repeated=next(tries) > 0) as tx, tx.begin():
                if self.is_sqlite:
                    tx.connection().exec_driver_sql("BEGIN IMMEDIATE" if write else "BEGIN")
                result = work(tx)
                if tx.events:
                    tx.connection().execute(_ADD_EVENTS, tx.events)
                return result, tx

        result, tx = retry_during_outage(self.engine, lambda: self.retry_seconds, once)
        if tx.outgoing and self.publish:
            self.publish(tx.outgoing)
        for event in tx.events:
            ids = {"job": event["job_id"], "subtask": event["subtask_id"], "attempt": event["attempt"]}
            log.info("%.200s", event["text"], extra={**ids, "event": event["kind"]})
        return result


class Tx(Session):
    """One transaction. The rows that it has loaded stay readable after it has ended."""

    job: Job

    def __init__(self, store: Store, *, repeated: bool) -> None:
        super().__init__(store.engine, expire_on_commit=False)
        self.store = store
        self.repeated = repeated  # an earlier try may have been committed, and only its answer lost
        self.outgoing: list[Dispatch] = []
        self.events: list[dict[str, Any]] = []  # inserted together at the end, which costs less than a row each
        self._now: float | None = None
        self._loaded: list[Base | None] = []  # the session would forget a row that nothing else refers to

    @property
    def now(self) -> float:
        if self._now is None:  # before Python 3.12, a `cached_property` would make all threads share one lock
            self._now = time.time() if self.store.is_sqlite else self.connection().execute(_CLOCK).scalar_one()
        return self._now

    def all(self, statement: Select[R], **values: Any) -> Sequence[R]:
        return self.scalars(statement, values).all()

    def first(self, statement: Select[R]) -> R | None:
        return self.scalar(statement.limit(1))

    def rows(self, table: type[Row], *key: str | int) -> Sequence[Row]:
        """Those whose primary key starts with these values, in its order."""
        return self.all(_by_key(table, len(key)), **{f"key{index}": value for index, value in enumerate(key)})

    def row(self, table: type[Row], *key: str | int) -> Row | None:
        """As `get`, but with a statement that is built only once, which halves its cost."""
        found: Row | None = self.identity_map.get(self.identity_key(table, key))
        if found is None or found in self.deleted:
            found = next(iter(self.rows(table, *key)), None)
        self._loaded.append(found)
        return found

    def existing(self, table: type[Row], *key: str | int) -> Row:
        row = self.row(table, *key)
        assert row, f"{table.__name__} {key} is gone"
        return row

    def load(self, job_id: str, *, lock: bool) -> None:
        job = self.scalar(_LOCKED_JOB if lock else _JOB, {"id": job_id})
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

    def record(self, kind: EventKind, text: str, subtask: Subtask | None = None, **data: Any) -> None:
        id, attempt = (subtask.id, subtask.attempt or None) if subtask else (None, None)
        where = {"job_id": self.job.id, "subtask_id": id, "attempt": attempt}
        self.events.append({**where, "at": self.now, "kind": kind, "text": text, "data": data})

    def announce(self, kind: EventKind, text: str, **data: Any) -> None:
        """Records an event that also goes out on the job's status channel."""
        self.record(kind, text, None, **data)
        if (channel := self.job.settings.status_channel) != "console":
            payload = {"event": kind, "job": self.job.id, "text": f"Job {self.job.id}: {text}", **data}
            self.add(Notice(job_id=self.job.id, channel=channel, payload=payload, due_at=self.now))


@cache
def _by_key(table: type[Row], length: int) -> Select[Row]:
    key = inspect(table).primary_key
    matches = (column == bindparam(f"key{index}") for index, column in enumerate(key[:length]))
    return select(table).where(*matches).order_by(*key[length:])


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
