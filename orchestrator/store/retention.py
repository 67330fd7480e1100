"""Deleting jobs that have ended."""

from collections.abc import Sequence

from sqlalchemy import delete
from sqlmodel import SQLModel, col, select

from tierwork.orchestrator.store.budget import DAY, midnight
from tierwork.orchestrator.store.tables import JOB_ENDED, JOB_MOVING, Call, Job
from tierwork.orchestrator.store.transactions import Store, Tx, fleet_query, fleet_transition


@fleet_query
def by_age(tx: Tx, days: float) -> tuple[Sequence[Job], Sequence[Job]]:
    """The jobs that ended more than `days` ago, and all the others."""
    old = col(Job.state).in_(JOB_ENDED) & (col(Job.ended_at) <= tx.now - days * DAY)
    return tx.all(select(Job).where(old).order_by(col(Job.ended_at))), tx.all(select(Job).where(~old))


@fleet_transition
def forget(tx: Tx, job_id: str) -> None:
    """Deletes an ended job and all its rows but its calls, which are for `forget_calls`."""
    if not tx.execute(delete(Job).where(col(Job.id) == job_id, col(Job.state).in_(JOB_ENDED))).rowcount:
        return
    for name, table in SQLModel.metadata.tables.items():
        if "job_id" in table.c and name != Call.__tablename__:
            tx.execute(delete(table).where(table.c.job_id == job_id))


@fleet_transition
def forget_calls(tx: Tx) -> None:
    """Deletes the calls of deleted jobs, but for today's, which the daily budget still counts."""
    tx.execute(delete(Call).where(col(Call.started_at) < midnight(tx), col(Call.job_id).not_in(select(Job.id))))


def compact(store: Store) -> None:
    """Shrinks SQLite's file, unless a job would have to wait for that. Free pages are reused either way."""
    if store.is_sqlite:
        store.run(_vacuum, write=False)


def _vacuum(tx: Tx) -> None:
    if not tx.first(select(Job.id).where(col(Job.state).in_(JOB_MOVING))):
        for statement in ("COMMIT", "VACUUM", "PRAGMA wal_checkpoint(TRUNCATE)"):
            tx.connection.exec_driver_sql(statement).close()
