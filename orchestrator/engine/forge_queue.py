"""The work of the forge queue: a poll of a repository, or a visit to a ticket. Each is a row that says when it is due.

A claim clears `due_at`, so whatever makes the row due while it is held brings another visit afterwards.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from sqlalchemy import case, select, update

from tierwork.config.settings import RepositorySettings
from tierwork.orchestrator.engine.fencing import Interrupted
from tierwork.orchestrator.store.db import lock_fleet
from tierwork.orchestrator.store.tables import Ticket, Watch
from tierwork.orchestrator.store.transactions import Store, Tx, fleet_query, fleet_transition

LEASE_SECONDS = 15
RESEND_SECONDS = 3
Row = TypeVar("Row", Watch, Ticket)


@dataclass(frozen=True)
class Due:
    repo: str
    ticket: str | None = None  # None for a poll
    issue: int | None = None


@dataclass
class Hold(Generic[Row]):
    """A worker's lease on a row, with the row as it was last read."""

    store: Store
    token: str
    row: Row
    now: float  # when that was

    def locked(self, tx: Tx) -> Row:
        """Raises `Interrupted` once the lease is lost."""
        table = type(self.row)
        if not (row := tx.first(select(table).where(table.lease == self.token).with_for_update())):
            raise Interrupted
        self.row, self.now = row, tx.now
        return row

    def save(self, **changes: Any) -> None:
        """With no change, it only makes sure that the lease still holds."""
        self.store.run(lambda tx: self.locked(tx).change(**changes), write=True)


@fleet_transition
def watch(tx: Tx, repositories: Mapping[str, RepositorySettings]) -> None:
    """Makes sure that each is polled. The settings may have changed, so one that had a problem is tried at once."""
    lock_fleet(tx.connection())
    for name in repositories:
        if not (row := tx.row(Watch, name)):
            tx.add(Watch(repo=name, due_at=tx.now, seen_at=tx.now))
        else:
            row.due_at, row.seen_at = tx.now, tx.now
    wake(tx, Ticket.repo.in_(repositories), Ticket.problem.is_not(None))


def wake(tx: Tx, *conditions: Any) -> None:
    sooner = case((Ticket.due_at < tx.now, Ticket.due_at), else_=tx.now)
    tx.execute(
        update(Ticket).where(*conditions).values(due_at=sooner), execution_options={"synchronize_session": False}
    )


def wake_ticket_of_job(tx: Tx) -> None:
    if tx.job.ticket:
        wake(tx, Ticket.id == tx.job.ticket)


def _is_due(row: Watch | Ticket, now: float) -> bool:
    at = row.lease_until if row.lease else row.due_at
    return at is not None and at <= now


def _unsent(tx: Tx, table: type[Row], repos: Collection[str], *, resend: bool, lock: bool = False) -> list[Row]:
    """With any more conditions in its query, SQLite chooses an index that holds every finished ticket."""
    candidates = select(table).where((table.due_at <= tx.now) | (table.lease > ""))
    return [
        row
        for row in tx.all(candidates.with_for_update(skip_locked=True) if lock else candidates)
        if row.repo in repos and _is_due(row, tx.now)
        if row.sent_at is None or (resend and not 0 <= tx.now - row.sent_at <= RESEND_SECONDS)
    ]


@fleet_query
def has_unsent(tx: Tx, repos: Collection[str], *, resend: bool) -> bool:
    return bool(_unsent(tx, Watch, repos, resend=resend) or _unsent(tx, Ticket, repos, resend=resend))


@fleet_transition
def mark_sent(tx: Tx, repos: Collection[str], *, resend: bool) -> list[Due]:
    """The messages to send. `resend` says that the broker holds none, so those that nobody has claimed are lost."""
    watches = _unsent(tx, Watch, repos, resend=resend, lock=True)
    tickets = sorted(_unsent(tx, Ticket, repos, resend=resend, lock=True), key=lambda one: one.due_at or 0)
    for row in (*watches, *tickets):
        row.sent_at = tx.now
    return [*(Due(one.repo, one.id, one.issue) for one in tickets), *(Due(one.repo) for one in watches)]


def claim(store: Store, table: type[Row], key: str, token: str) -> Hold[Row] | None:
    """None if the message is a duplicate."""

    def work(tx: Tx) -> Hold[Row] | None:
        row = tx.get(table, key, with_for_update=True)
        # The token is there already only if this very claim was committed and its answer got lost.
        if not row or not (_is_due(row, tx.now) or row.lease == token):
            return None
        row.change(lease=token, lease_until=tx.now + LEASE_SECONDS, due_at=None, sent_at=None)
        return Hold(store, token, row, tx.now)

    return store.run(work, write=True)


@fleet_transition
def renew(tx: Tx, tokens: Collection[str]) -> None:
    for table in (Watch, Ticket):
        tx.execute(update(table).where(table.lease.in_(tokens)).values(lease_until=tx.now + LEASE_SECONDS))


def release(hold: Hold[Row], seconds: float | None, problem: str | None = None) -> None:
    """It is due again after `seconds`, or with None only once something wakes it."""

    def work(tx: Tx) -> None:
        row = hold.locked(tx)
        times = [one for one in (row.due_at, None if seconds is None else tx.now + seconds) if one is not None]
        failures = row.failures + 1 if problem else 0
        row.change(lease=None, lease_until=None, due_at=min(times, default=None), problem=problem, failures=failures)

    hold.store.run(work, write=True)
