"""How a job's own steps end: planning, preflight and the final checks."""

from collections.abc import Sequence
from typing import Any

from tierwork.config.schema import Tier
from tierwork.config.text import counted
from tierwork.orchestrator.domain.states import FINAL, AttemptOutcome, EventKind, Stage, SubtaskState
from tierwork.orchestrator.plans.schema import Plan, SubtaskSpec
from tierwork.orchestrator.store import blobs, fault_policy, jobs, subtasks
from tierwork.orchestrator.store.fencing import leased
from tierwork.orchestrator.store.outcomes import Rejection, StepResult, step_result
from tierwork.orchestrator.store.scheduler import advance
from tierwork.orchestrator.store.tables import Subtask
from tierwork.orchestrator.store.transactions import Tx


@leased
def planned(tx: Tx, step: Subtask, plan: Plan) -> StepResult:
    jobs.install(tx, plan)
    return _finish(tx, step, counted(len(plan.subtasks), "subtask"))


@leased
def finish(tx: Tx, step: Subtask, summary: str, baseline: str = "") -> StepResult:
    """`baseline` is the failures that were there before the job, for agents and the user to see."""
    if baseline:
        blobs.write_document(tx, "baseline", baseline)
        tx.record(EventKind.WARNING, summary)
    return _finish(tx, step, summary)


def _finish(tx: Tx, step: Subtask, summary: str) -> StepResult:
    step.summary = summary
    subtasks.end_attempt(tx, step, AttemptOutcome.ACCEPTED)
    subtasks.complete(tx, step)
    advance(tx)
    return step_result(tx, step)


@leased
def fail(tx: Tx, step: Subtask, cause: str) -> StepResult:
    subtasks.end_attempt(tx, step, AttemptOutcome.REJECTED, cause)
    fault_policy.abort(tx, step, cause)
    return step_result(tx, step)


@leased
def repair(tx: Tx, step: Subtask, rejection: Rejection, checks: Sequence[str]) -> StepResult:
    """Adds a repair subtask. All repairs of a job share one allowance of `max_fix_rounds`."""
    subtasks.end_attempt(tx, step, AttemptOutcome.REJECTED, rejection.headline)
    repairs = tx.subtasks(Subtask.parent == FINAL)
    used = repairs[-1].fix_rounds if repairs and step.fix_rounds else 0
    if used >= tx.job.settings.max_fix_rounds:
        fault_policy.apply(tx, step, rejection.headline)
        return step_result(tx, step)
    id = f"repair-{len(repairs) + 1}"
    while tx.subtask(id):
        id += "+"
    brief = (
        "The other subtasks are done, but the result as a whole is not right yet. Find the cause and fix it with the "
        f"smallest change that keeps what they set out to do.\n\n{rejection}"
    )
    spec = SubtaskSpec(id=id, name="Repair what the final checks found", brief=brief, checks=list(checks))
    subtasks.add(tx, [spec], parent=step)
    step.fix_rounds = tx.existing(Subtask, step.job_id, id).fix_rounds = used + 1
    subtasks.set_unleased(step, SubtaskState.PENDING)
    tx.job.stage = Stage.WORK
    advance(tx)
    return step_result(tx, step)


@leased
def note_verdict(tx: Tx, step: Subtask, subtask_id: str, tier: Tier) -> None:
    tx.existing(Subtask, step.job_id, subtask_id).verdict_tier = tier


@leased
def record_evidence(tx: Tx, subtask: Subtask, /, kind: EventKind, text: str, **data: Any) -> None:
    tx.record(kind, text, subtask, **data)


@leased
def add_reviewers(tx: Tx, holder: Subtask, subtask_id: str, names: Sequence[str]) -> None:
    subtask = tx.existing(Subtask, holder.job_id, subtask_id)
    reviewers = list(dict.fromkeys([*subtask.spec.reviewers, *names]))
    subtask.spec = subtask.spec.model_copy(update={"reviewers": reviewers})
    tx.record(EventKind.REVIEWERS, f"{', '.join(names)} brought in", subtask)
