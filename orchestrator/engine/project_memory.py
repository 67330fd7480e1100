"""The setup and checks that worked in a project's earlier jobs."""

from collections.abc import Sequence

from sqlalchemy import select

from tierwork.orchestrator.engine.fencing import leased
from tierwork.orchestrator.model.commands import Commands
from tierwork.orchestrator.store.tables import Subtask, WorkingCommands
from tierwork.orchestrator.store.transactions import Tx, fleet_query


def _latest(tx: Tx, fingerprint: str) -> WorkingCommands | None:
    return tx.first(select(WorkingCommands).filter_by(fingerprint=fingerprint).order_by(WorkingCommands.at.desc()))


recall = fleet_query(_latest)


@leased
def remember(tx: Tx, step: Subtask, fingerprint: str, commands: Commands, checks: Sequence[str] | None) -> None:
    """`checks` is None if this job tried none of the project's. Then those that worked after the same setup stay."""
    setup, environment = commands.found_setup, commands.environment
    if checks is None and (earlier := _latest(tx, fingerprint)) and earlier.setup == setup:
        checks, environment = earlier.checks, earlier.environment
    row = WorkingCommands(job_id=tx.job.id, fingerprint=fingerprint, at=tx.now, setup=setup, checks=checks or [])
    row.environment = environment
    tx.merge(row)


@leased
def remember_broken(tx: Tx, step: Subtask, fingerprint: str) -> None:
    tx.merge(WorkingCommands(job_id=tx.job.id, fingerprint=fingerprint, at=tx.now, setup=None, checks=[], broken=True))
