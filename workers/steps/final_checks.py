"""The last step: the final checks, the verdicts that a risen risk calls for, and the final review."""

from collections.abc import Sequence

from tierwork.config.files import prompt
from tierwork.orchestrator.briefs.review_briefs import UnderReview
from tierwork.orchestrator.engine import outcomes, routes, steps
from tierwork.orchestrator.engine.outcomes import Rejection, StepResult
from tierwork.orchestrator.model.evidence import Evidence, Verdict
from tierwork.orchestrator.model.request import MergeOnly
from tierwork.orchestrator.model.states import SubtaskState
from tierwork.orchestrator.plans.schema import SubtaskSpec
from tierwork.orchestrator.reports.status import result_of
from tierwork.orchestrator.store import queries
from tierwork.orchestrator.store.queries import JobView
from tierwork.orchestrator.store.tables import Subtask
from tierwork.routing.project.diff import scope
from tierwork.routing.roles import specialists
from tierwork.workers.review.comparison import CannotTest
from tierwork.workers.review.proof import Proof
from tierwork.workers.review.verdict import NoVerdict, ReviewRequest, judge, rejection_by
from tierwork.workers.runtime.context import TaskContext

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
    try:
        fault = proof.check(retry=complete)
    except CannotTest as error:
        return outcomes.give_up(lease, str(error))
    steps.record_checks(lease, job.head, proof.evidence)
    if not complete:  # the job is partial whatever the checks say
        return steps.finish(lease, fault.headline if fault else "")
    if fault:
        return _repair(context, view, fault)
    try:
        if rejection := _missing_outputs(context, done) or _judge_again(context, done):
            return _repair(context, view, rejection)
        earlier = job.evidence.review_of(job.head)  # a job of one subtask has had it with that subtask's review
        due = job.request.task and not (earlier and earlier.passed and len(done) == 1)
        final = proof.review(result_of(view) or "") if due else None
    except NoVerdict as error:
        return outcomes.give_up(lease, str(error))
    if final and not final.passed:
        return _repair_after_review(context, view, final)
    return steps.finish(lease, _summary(proof.evidence))


def _summary(evidence: Evidence) -> str:
    if red := list(filter(evidence.fails, evidence.checks)):
        return f"Still failing, as before the job: {', '.join(f'`{command}`' for command in red[:3])}."
    return "The final checks pass." if evidence.checks else "There are no final checks."


def _repair(context: TaskContext, view: JobView, rejection: Rejection) -> StepResult:
    job = view.job
    if not job.writes(view.subtasks):  # a job that only reads gets no writer to repair it
        return outcomes.give_up(context.lease, rejection.headline)
    spec = SubtaskSpec(
        id="repair",
        name="Repair what the final checks found",
        brief=f"{prompt('repair')}\n\n{rejection}",
        checks=list(rejection.checks),
        review="always" if isinstance(job.request.work, MergeOnly) else "auto",  # no final review follows there
    )
    return steps.repair(context.lease, rejection, spec)


def _repair_after_review(context: TaskContext, view: JobView, verdict: Verdict) -> StepResult:
    rejection = rejection_by(verdict)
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
        work = UnderReview(diff=diff, passed=job.commands.binding(subtask.spec.checks), concerns=[_RISK_ROSE])
        reviewers = [*job.route.strategy.reviewers, *subtask.spec.reviewers]
        rejection = judge(context, ReviewRequest(subtask, job.head, tier, work, reviewers))
        if rejection:
            return Rejection(f"{subtask.id}: {rejection.headline}", rejection.detail)
        steps.note_verdict(context.lease, subtask.id, tier)
    return None
