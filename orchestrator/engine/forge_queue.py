"""The work of the forge queue: a poll of a repository, or a visit to a ticket. Each is a row that says when it is due.

A claim clears `due_at`, so whatever makes the row due while it is held brings another visit afterwards.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from sqlalchemy import case, inspect, or_, select, update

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


def _is_due(tx: Tx, table: type[Row]) -> Any:
    is_held = table.lease > ""  # as a range, which its index serves
    return or_((table.due_at <= tx.now) & table.lease.is_(None), is_held & (table.lease_until < tx.now))


def _unsent(tx: Tx, table: type[Row], repos: Collection[str], *, resend: bool) -> Any:
    stale = [table.sent_at < tx.now - RESEND_SECONDS, table.sent_at > tx.now] if resend else []
    return select(table).where(_is_due(tx, table), table.repo.in_(repos), or_(table.sent_at.is_(None), *stale))


@fleet_query
def has_unsent(tx: Tx, repos: Collection[str], *, resend: bool) -> bool:
    return bool(
        tx.first(_unsent(tx, Watch, repos, resend=resend)) or tx.first(_unsent(tx, Ticket, repos, resend=resend))
    )


@fleet_transition
def mark_sent(tx: Tx, repos: Collection[str], *, resend: bool) -> list[Due]:
    """The messages to send. `resend` says that the broker holds none, so those that nobody has claimed are lost."""
    watches = tx.all(_unsent(tx, Watch, repos, resend=resend).with_for_update(skip_locked=True))
    tickets = tx.all(
        _unsent(tx, Ticket, repos, resend=resend).order_by(Ticket.due_at).with_for_update(skip_locked=True)
    )
    for row in (*watches, *tickets):
        row.sent_at = tx.now
    return [*(Due(one.repo, one.id, one.issue) for one in tickets), *(Due(one.repo) for one in watches)]


def claim(store: Store, table: type[Row], key: str, token: str) -> Hold[Row] | None:
    """None if the message is a duplicate."""

    def work(tx: Tx) -> Hold[Row] | None:
        named = inspect(table).primary_key[0] == key
        # The token is there already only if this very claim was committed and its answer got lost.
        row = tx.first(select(table).where(named, _is_due(tx, table) | (table.lease == token)).with_for_update())
        if row:
            row.change(lease=token, lease_until=tx.now + LEASE_SECONDS, due_at=None, sent_at=None)
        return Hold(store, token, row, tx.now) if row else None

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
