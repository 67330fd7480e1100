"""How a job's own steps end: planning, preflight and the final checks."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import select

from tierwork.config.schema import Tier
from tierwork.config.text import counted
from tierwork.orchestrator.domain.found_commands import FoundCommands
from tierwork.orchestrator.domain.states import FINAL, AttemptOutcome, EventKind, Stage, SubtaskState
from tierwork.orchestrator.plans.schema import Plan, PlanSettings, SubtaskSpec
from tierwork.orchestrator.plans.validation import rate_commands
from tierwork.orchestrator.store import blobs, fault_policy, jobs, routes, subtasks
from tierwork.orchestrator.store.fencing import leased
from tierwork.orchestrator.store.outcomes import Rejection, StepResult, step_result
from tierwork.orchestrator.store.scheduler import advance
from tierwork.orchestrator.store.tables import Event, Job, Subtask
from tierwork.orchestrator.store.transactions import Tx
from tierwork.routing.risk import Rating
from tierwork.routing.route import raise_risk


@leased
def set_commands(tx: Tx, step: Subtask, plan_settings: PlanSettings, found: FoundCommands) -> None:
    _set_commands(tx.job, plan_settings, found)


def _set_commands(job: Job, plan_settings: PlanSettings, found: FoundCommands) -> None:
    """What the user has set since the step began stays."""
    given = [check for check in job.plan_settings.checks if check in job.settings.checks]
    checks = list(dict.fromkeys([*plan_settings.checks, *given]))
    setup = job.user_setup or plan_settings.setup
    job.plan_settings, job.found = job.plan_settings.model_copy(update={"setup": setup, "checks": checks}), found


@leased
def await_approval_of_commands(
    tx: Tx, step: Subtask, plan_settings: PlanSettings, found: FoundCommands, rating: Rating
) -> StepResult:
    """Puts a correction that acts outside the workspace to a person. Preflight starts again once they approve."""
    job = tx.job
    _set_commands(job, plan_settings, found.model_copy(update={"corrected": True}))
    routes.change(tx, raise_risk(job.route, rating))
    subtasks.end_attempt(tx, step, AttemptOutcome.REJECTED, "The corrected commands need a person's approval.")
    subtasks.set_unleased(step, SubtaskState.PENDING)
    job.approved, job.stage = False, Stage.APPROVAL
    advance(tx)
    return step_result(tx, step)


@leased
def planned(tx: Tx, step: Subtask, plan: Plan) -> StepResult:
    job = tx.job
    if job.request.needs_proof:
        plan, job.found = jobs.with_found_commands(job, plan)
    jobs.install(tx, plan)
    if job.request.needs_proof:
        own = [check for spec in plan.subtasks for check in (*spec.checks, *spec.interim_checks)]
        checks = [*plan.final_checks, *own]
        not_users = [check for check in checks if check not in job.user_checks]
        routes.change(tx, raise_risk(job.route, rate_commands([job.found.setup, *not_users])))
        if not checks and any(job.role(spec).writes for spec in plan.subtasks):
            tx.record(EventKind.WARNING, "Found no tests or other checks to run. Only a review will judge the change.")
    return _finish(tx, step, counted(len(plan.subtasks), "subtask"))


@leased
def finish(tx: Tx, step: Subtask, summary: str) -> StepResult:
    return _finish(tx, step, summary)


@leased
def finish_with_failures(tx: Tx, step: Subtask, summary: str, checks: Sequence[str], details: str) -> StepResult:
    """Ends a preflight in which these checks failed. Agents and the user are shown the `details`."""
    tx.job.failed_before = checks
    blobs.write_document(tx, "baseline", details)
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
def repair(tx: Tx, step: Subtask, rejection: Rejection, spec: SubtaskSpec) -> StepResult:
    """Adds `spec` as the next repair, under an id of its own. A job's repairs share `max_fix_rounds`."""
    subtasks.end_attempt(tx, step, AttemptOutcome.REJECTED, rejection.headline)
    repairs = tx.subtasks(Subtask.parent == FINAL)
    used = repairs[-1].fix_rounds if repairs and step.fix_rounds else 0
    if used >= tx.job.settings.max_fix_rounds:
        fault_policy.apply(tx, step, rejection.headline)
        return step_result(tx, step)
    id = f"repair-{len(repairs) + 1}"
    while tx.subtask(id):
        id += "+"
    spec = spec.model_copy(update={"id": id})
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
    subtask.activity = None


@leased
def set_activity(tx: Tx, subtask: Subtask, activity: str) -> None:
    """For the live view, until the next evidence or turn is recorded."""
    subtask.activity = activity


@leased
def warn_once(tx: Tx, subtask: Subtask, text: str) -> None:
    if not tx.first(select(Event.id).filter_by(job_id=tx.job.id, kind=EventKind.WARNING, text=text)):
        tx.record(EventKind.WARNING, text)


@leased
def add_reviewers(tx: Tx, holder: Subtask, subtask_id: str, names: Sequence[str]) -> None:
    subtask = tx.existing(Subtask, holder.job_id, subtask_id)
    reviewers = list(dict.fromkeys([*subtask.spec.reviewers, *names]))
    subtask.spec = subtask.spec.model_copy(update={"reviewers": reviewers})
    tx.record(EventKind.REVIEWERS, f"{', '.join(names)} brought in", subtask)
