"""The setup and checks that worked in a project's earlier jobs."""

from collections.abc import Sequence

from sqlalchemy import select

from tierwork.orchestrator.engine.fencing import leased
from tierwork.orchestrator.store.tables import Subtask, WorkingCommands
from tierwork.orchestrator.store.transactions import Tx, fleet_query


def _latest(tx: Tx, fingerprint: str) -> WorkingCommands | None:
    return tx.first(select(WorkingCommands).filter_by(fingerprint=fingerprint).order_by(WorkingCommands.at.desc()))


recall = fleet_query(_latest)


@leased
def remember(tx: Tx, step: Subtask, fingerprint: str, setup: str | None, checks: Sequence[str] | None) -> None:
    """`checks` is None if this job tried none of the project's. Then those that worked after the same setup stay."""
    if checks is None:
        earlier = _latest(tx, fingerprint)
        checks = earlier.checks if earlier and earlier.setup == setup else []
    tx.merge(WorkingCommands(job_id=tx.job.id, fingerprint=fingerprint, setup=setup, checks=checks, at=tx.now))
