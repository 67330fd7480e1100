"""The last step: the final checks, the verdicts that a risen risk calls for, and the final review."""

from collections.abc import Sequence

from tierwork.config.files import prompt
from tierwork.orchestrator.briefs.review_briefs import UnderReview
from tierwork.orchestrator.domain.states import SubtaskState
from tierwork.orchestrator.outputs.status import result_of
from tierwork.orchestrator.plans.schema import SubtaskSpec
from tierwork.orchestrator.store import outcomes, queries, routes, steps
from tierwork.orchestrator.store.outcomes import Rejection, StepResult
from tierwork.orchestrator.store.queries import JobView
from tierwork.orchestrator.store.tables import Subtask
from tierwork.routing.diff import scope
from tierwork.routing.roles import specialists
from tierwork.workers.runtime.context import TaskContext
from tierwork.workers.steps import checks
from tierwork.workers.steps.checks import Failure
from tierwork.workers.steps.proof import FINAL_REVIEWER, Proof
from tierwork.workers.steps.verdict import NoVerdict, ReviewRequest, Verdict, judge

_RISK_ROSE = (
    "The risk rose after this change was accepted. "
    "The workspace has later changes too: do not fail it for something that they have fixed."
)


def final_checks(context: TaskContext) -> StepResult:
    job, lease = context.job, context.lease
    view = queries.job_view(lease.store, job.id)
    done = [subtask for subtask in view.subtasks if subtask.state == SubtaskState.DONE]
    proof = Proof(context, job.head, done)
    complete = len(done) == len(view.subtasks)
    failures = proof.check(retry=complete)
    if not complete:  # the job is partial whatever the checks say
        return steps.finish(lease, _summary(proof, failures))
    if failures:
        return _repair(context, view, checks.rejection(failures, "final check"), [one.command for one in failures])
    try:
        if rejection := _missing_outputs(context, done) or _judge_again(context, done):
            return _repair(context, view, rejection)
        due = job.request.needs_proof and not _reviewed_with_its_subtask(context, done)
        final = proof.review(result_of(view) or "") if due else None
    except NoVerdict as error:
        return outcomes.give_up(lease, str(error))
    if final and not final.verdict.passed:
        return _repair_after_review(context, view, final.verdict)
    return steps.finish(lease, _summary(proof, []))


def _summary(proof: Proof, failures: Sequence[Failure]) -> str:
    if failures:
        return checks.rejection(failures, "final check").headline
    if proof.still_failing:
        return f"As before the job: {checks.rejection(proof.still_failing).headline}"
    return "The final checks pass." if proof.binding else "There are no final checks."


def _reviewed_with_its_subtask(context: TaskContext, done: Sequence[Subtask]) -> bool:
    verdicts = queries.verdicts(context.lease.store, context.job.id, done[0].id) if len(done) == 1 else []
    passed = (one.data for one in verdicts if one.data["passed"])
    return any(one.get("final") and one["commit"] == context.job.head for one in passed)


def _repair(context: TaskContext, view: JobView, rejection: Rejection, failed: Sequence[str] = ()) -> StepResult:
    if not view.job.writes(view.subtasks):  # a job that only reads gets no writer to repair it
        return outcomes.give_up(context.lease, rejection.headline)
    brief = f"{prompt('repair')}\n\n{rejection}"
    spec = SubtaskSpec(id="repair", name="Repair what the final checks found", brief=brief, checks=list(failed))
    return steps.repair(context.lease, rejection, spec)


def _repair_after_review(context: TaskContext, view: JobView, verdict: Verdict) -> StepResult:
    rejection = verdict.rejection(FINAL_REVIEWER)
    if view.job.writes(view.subtasks):
        name, brief = "Repair what the final review found", f"{prompt('repair')}\n\n{rejection}"
        spec = SubtaskSpec(id="repair", name=name, brief=brief, reviewers=specialists(verdict.findings))
    else:
        brief = f"{prompt('repair_answer')}\n\n{rejection}\n\nThe answer so far:\n\n{result_of(view)}"
        spec = SubtaskSpec(id="repair", name="Correct the answer", role="analyst", brief=brief)
    return steps.repair(context.lease, rejection, spec)


def _missing_outputs(context: TaskContext, done: Sequence[Subtask]) -> Rejection | None:
    """The outputs of a split subtask are required of its parts together, so only now can they be missed."""
    job, parents = context.job, {subtask.parent for subtask in done}
    required_outputs = [path for subtask in done if subtask.id in parents for path in subtask.required_outputs]
    if not required_outputs:
        return None
    repository = context.cache.repository
    changed = [change.path for change in repository.changes(job.start, job.head)]
    missing = scope.missing(required_outputs, changed, lambda: repository.files(job.head))
    return Rejection(f"{'; '.join(missing)}.") if missing else None


def _judge_again(context: TaskContext, done: Sequence[Subtask]) -> Rejection | None:
    """A change that is failed here is judged once more after its repair, with the repair in the workspace."""
    job = context.job
    tier = job.route.floor.verdict_tier
    for subtask in (subtask for subtask in done if routes.owes_verdict(job, subtask)):
        diff = context.cache.repository.diff(str(subtask.base), str(subtask.work)).decode(errors="replace")
        work = UnderReview(diff=diff, passed=job.binding(subtask.spec.checks), concerns=[_RISK_ROSE])
        reviewers = [*job.route.strategy.reviewers, *subtask.spec.reviewers]
        rejection = judge(context, ReviewRequest(subtask, job.head, tier, work, reviewers))
        if rejection:
            return Rejection(f"{subtask.id}: {rejection.headline}", rejection.detail)
        steps.note_verdict(context.lease, subtask.id, tier)
    return None
