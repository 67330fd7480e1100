"""What checks came to on which files, so that none is repeated in vain and a flaky one is noticed."""

import hashlib
import json
from typing import Any

from tierwork.orchestrator.engine.fencing import leased
from tierwork.orchestrator.model.commands import Commands
from tierwork.orchestrator.model.states import EventKind
from tierwork.orchestrator.store.tables import CheckRun, Job, Subtask
from tierwork.orchestrator.store.transactions import Tx, fleet_query


def key(job: Job, commands: Commands, command: str, *, final: bool) -> str:
    """Two runs on the same files can be compared if this is the same. `final`: its build suits the final checks."""
    environment = commands.environment.under(job.settings).model_dump()
    parts = [command, commands.setup, environment, job.plan_settings.network, *(["final"] if final else [])]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]


@fleet_query
def latest(tx: Tx, job: Job, tree: str, commands: Commands, command: str, *, final: bool = False) -> CheckRun | None:
    """The job's own latest run; or else one that passed in the job that it follows.

    One whose build suits the final checks comes first, and with `final` no other counts.
    """
    run = _latest(tx, job, tree, key(job, commands, command, final=True))
    return run if run or final else _latest(tx, job, tree, key(job, commands, command, final=False))


def _latest(tx: Tx, job: Job, tree: str, run_key: str) -> CheckRun | None:
    own = tx.row(CheckRun, job.id, tree, run_key)
    if own or not job.request.follows:
        return own
    earlier = tx.row(CheckRun, job.request.follows, tree, run_key)
    return earlier if earlier and not earlier.exit_code else None


@leased
def save(tx: Tx, subtask: Subtask, run: CheckRun, kind: EventKind, text: str, data: dict[str, Any]) -> None:
    """Stores the run with its event."""
    before = tx.row(CheckRun, run.job_id, run.tree, run.key)
    flaky = before and bool(before.exit_code) != bool(run.exit_code)
    tx.merge(run.as_new())
    tx.record(kind, text, subtask, run=run.key, **data)
    if flaky:
        command, evidence = data["command"], tx.job.evidence
        tx.job.evidence = evidence.but(flaky=list(dict.fromkeys([*evidence.flaky, command])))
        text = f"`{command}` has both failed and passed on the same files"
        tx.record(EventKind.FLAKY, text, subtask, command=command)
