"""Notices on their way out. A claim only puts off `due_at`, so a sender that dies loses nothing."""

import uuid
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import select

from tierwork.orchestrator.model.states import EventKind
from tierwork.orchestrator.store.tables import Event, Job, Notice
from tierwork.orchestrator.store.transactions import Store, Tx, fleet_query, fleet_transition, transition

CLAIM_SECONDS = 60
RETRY_SECONDS = (1, 4, 15, 60, 300, 900, 3600)


def _of_own_jobs(tx: Tx) -> Any:
    return Notice.job_id.in_(select(Job.id).where(Job.runner == tx.store.runner))


def _next(tx: Tx, channels: list[str]) -> Notice | None:
    ours = Notice.channel.in_(channels) | _of_own_jobs(tx)
    due = select(Notice).where(Notice.due_at <= tx.now, ours).order_by("tries", "id")
    return tx.first(due)


def claim(store: Store, channels: list[str]) -> Notice | None:
    """The next due notice on one of these channels, or of one of the runner's own jobs. New ones go before retries."""
    while found := fleet_query(_next)(store, channels):  # a read, since there is usually none
        if claimed := _claim(store, found.id):
            return claimed
    return None


@fleet_transition
def _claim(tx: Tx, id: int | None) -> Notice | None:
    notice = tx.get(Notice, id, with_for_update=True)
    if notice is None or notice.due_at > tx.now:
        return None
    time = datetime.fromtimestamp(notice.due_at, UTC).isoformat(timespec="milliseconds")
    notice.payload = {"id": uuid.uuid4().hex, "time": time, **notice.payload}  # a retry keeps both
    notice.due_at = tx.now + CLAIM_SECONDS
    return notice


def _row(tx: Tx, claimed: Notice) -> Notice | None:
    """SQLite gives the id of a deleted row to the next one."""
    notice = tx.get(Notice, claimed.id, with_for_update=True)
    return notice if notice and notice.payload == claimed.payload else None


@fleet_transition
def remove(tx: Tx, claimed: Notice) -> None:
    if notice := _row(tx, claimed):
        tx.delete(notice)


@transition
def failed(tx: Tx, claimed: Notice, cause: str) -> None:
    """Puts it off, or gives it up. A job is warned once of each cause."""
    if (notice := _row(tx, claimed)) is None:
        return
    warning = f"A notification by {notice.channel} failed, and will be tried again: {cause}."
    if notice.tries >= len(RETRY_SECONDS):
        tx.delete(notice)
        tx.record(EventKind.NOTICE_DROPPED, f"{notice.payload['event']}, after {notice.tries + 1} tries: {cause}.")
        return
    notice.due_at, notice.tries = tx.now + RETRY_SECONDS[notice.tries], notice.tries + 1
    if not tx.first(select(Event.kind).filter_by(job_id=tx.job.id, kind=EventKind.WARNING, text=warning)):
        tx.record(EventKind.WARNING, warning, undelivered=cause)


@fleet_query
def failures(tx: Tx) -> Sequence[int]:
    """For each unsent notice of the runner's jobs, how often it has failed."""
    return tx.all(select(Notice.tries).where(_of_own_jobs(tx)))


@fleet_query
def causes(tx: Tx) -> list[str]:
    """Why notices failed, in the runner's jobs that still have some."""
    unsent = Event.job_id.in_(select(Notice.job_id).where(_of_own_jobs(tx)))
    warnings = tx.all(select(Event).where(unsent, Event.kind == EventKind.WARNING))
    return sorted({event.data["undelivered"] for event in warnings if "undelivered" in event.data})
