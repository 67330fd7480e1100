"""How a job's own steps end: planning, preflight and the final checks."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import delete, select

from tierwork.config.schema import Tier
from tierwork.config.text import counted
from tierwork.orchestrator.engine import fault_policy, jobs, questions, routes, subtasks
from tierwork.orchestrator.engine.fencing import leased
from tierwork.orchestrator.engine.outcomes import Rejection, StepResult, step_result
from tierwork.orchestrator.engine.scheduler import advance
from tierwork.orchestrator.model.commands import Commands
from tierwork.orchestrator.model.evidence import Evidence, Verdict
from tierwork.orchestrator.model.states import (
    REWORK,
    AttemptOutcome,
    EventKind,
    JobState,
    QuestionKind,
    Stage,
    SubtaskKind,
    SubtaskState,
    SubtaskWait,
)
from tierwork.orchestrator.plans.schema import Plan, SubtaskSpec
from tierwork.orchestrator.plans.validation import rate_commands
from tierwork.orchestrator.store import blobs
from tierwork.orchestrator.store.tables import CheckRun, Event, Job, Subtask
from tierwork.orchestrator.store.transactions import Tx
from tierwork.routing.risk import Rating
from tierwork.routing.roles import find_role
from tierwork.routing.route import raise_risk


@leased
def set_commands(tx: Tx, step: Subtask, commands: Commands) -> None:
    _set_commands(tx.job, commands)


def _set_commands(job: Job, commands: Commands) -> None:
    """What the user has set since the step began stays."""
    job.commands = commands.with_options_of(job.commands)


@leased
def await_approval_of_commands(tx: Tx, step: Subtask, commands: Commands, rating: Rating) -> StepResult:
    """Puts a correction that acts outside the workspace to a person. Preflight starts again once they approve."""
    job = tx.job
    _set_commands(job, commands.but(corrected=True))
    routes.change(tx, raise_risk(job.route, rating))
    subtasks.end_attempt(tx, step, AttemptOutcome.REJECTED, "The corrected commands need a person's approval.")
    subtasks.set_unleased(step, SubtaskState.PENDING)
    job.approved, job.stage = False, Stage.APPROVAL
    advance(tx)
    return step_result(tx, step)


@leased
def planned(tx: Tx, step: Subtask, plan: Plan) -> StepResult:
    job = tx.job
    writes = any(spec.run or find_role(spec.role, plan.roles).writes for spec in plan.subtasks)
    setup = plan.setup if job.request.finds_commands else None  # the planner has read files that are not trusted
    job.commands = commands = job.commands.with_model_plan(setup, plan.checks, writes=writes)
    jobs.install(tx, plan)
    checks = [*job.final_checks(), *(check for spec in plan.subtasks for check in spec.all_checks)]
    unasked = [check for check in checks if check not in commands.user_checks]
    routes.change(tx, raise_risk(job.route, rate_commands([commands.found_setup, *unasked])))
    if writes and not checks:
        tx.record(EventKind.WARNING, "Found no tests or other checks to run. Only a review will judge the change.")
    return _finish(tx, step, counted(len(plan.subtasks), "subtask"))


@leased
def finish(tx: Tx, step: Subtask, summary: str) -> StepResult:
    return _finish(tx, step, summary)


@leased
def finish_with_failures(tx: Tx, step: Subtask, summary: str, checks: Sequence[str], details: str) -> StepResult:
    """Ends a preflight in which these checks failed. Agents and the user are shown the `details`."""
    tx.job.commands = tx.job.commands.with_baseline(checks)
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
def cannot_test(tx: Tx, step: Subtask, cause: str) -> StepResult:
    """Stops before any agent is paid for work that nothing could check. Only a person can let the job go on."""
    reason = f"The project's tests cannot run: {cause}"
    subtasks.end_attempt(tx, step, AttemptOutcome.REJECTED, reason)
    tx.execute(delete(CheckRun).where(CheckRun.job_id == tx.job.id))  # they say nothing of a mended environment
    if tx.job.request.unattended:
        subtasks.stop(tx, step, SubtaskState.SKIPPED, reason)
        subtasks.end_job(tx, JobState.PARTIAL, reason)
    else:
        fault_policy.hold(tx, step, SubtaskWait.ENVIRONMENT, reason)
    return step_result(tx, step)


@leased
def too_vague(tx: Tx, step: Subtask, question: str) -> StepResult:
    """Ends an unattended job with its question, since a planner could only guess."""
    reason = f"The task cannot be started as it is. {question}"
    questions.raise_question(tx, QuestionKind.ASK, question, question)
    subtasks.end_attempt(tx, step, AttemptOutcome.REJECTED, reason)
    subtasks.stop(tx, step, SubtaskState.SKIPPED, reason)
    subtasks.end_job(tx, JobState.PARTIAL, reason)
    return step_result(tx, step)


@leased
def repair(tx: Tx, step: Subtask, rejection: Rejection, spec: SubtaskSpec) -> StepResult:
    """Adds `spec` as the next repair, under an id of its own. A job's repairs share `max_fix_rounds`."""
    subtasks.end_attempt(tx, step, AttemptOutcome.REJECTED, rejection.headline)
    repairs = tx.subtasks(Subtask.kind.in_(REWORK))
    used = repairs[-1].fix_rounds if repairs and step.fix_rounds else 0
    if used >= tx.job.settings.max_fix_rounds:
        fault_policy.apply(tx, step, rejection.headline)
        return step_result(tx, step)
    id = f"repair-{len(repairs) + 1}"
    while tx.subtask(id):
        id += "+"
    spec = spec.model_copy(update={"id": id})
    subtasks.add(tx, [(SubtaskKind.REPAIR, spec)])
    added = tx.existing(Subtask, step.job_id, id)
    step.fix_rounds = added.fix_rounds = used + 1
    added.depth = 1  # it is a part of the step already, so it may be split once less
    subtasks.set_unleased(step, SubtaskState.PENDING)
    tx.job.stage = Stage.WORK
    advance(tx)
    return step_result(tx, step)


@leased
def note_verdict(tx: Tx, step: Subtask, subtask_id: str, tier: Tier) -> None:
    tx.existing(Subtask, step.job_id, subtask_id).verdict_tier = tier


@leased
def record_checks(tx: Tx, step: Subtask, commit: str, seen: Evidence) -> None:
    """They become the job's evidence if they ran on its head."""
    if commit == tx.job.head:
        tx.job.evidence = tx.job.evidence.with_checks(seen)


@leased
def record_verdict(tx: Tx, holder: Subtask, verdict: Verdict) -> None:
    judged = tx.existing(Subtask, holder.job_id, verdict.of)
    if verdict not in judged.verdicts:  # a review that is taken up again hands in the same one
        judged.verdicts = (*judged.verdicts, verdict)
    if verdict.final:
        tx.job.evidence = tx.job.evidence.but(final_review=verdict)
    tx.record(EventKind.VERDICT, verdict.text, holder, **verdict.model_dump(exclude={"tier", "attempt"}))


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
