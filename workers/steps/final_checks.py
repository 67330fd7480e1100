"""The last step: every check once more on the delivered commit, and the verdicts that a risen risk calls for."""

from collections.abc import Sequence

from tierwork.orchestrator.domain.states import SubtaskState
from tierwork.orchestrator.store import outcomes, queries, routes, steps
from tierwork.orchestrator.store.outcomes import Rejection, StepResult
from tierwork.orchestrator.store.tables import Subtask
from tierwork.routing.diff import scope
from tierwork.workers.runtime.context import TaskContext
from tierwork.workers.steps import checks
from tierwork.workers.steps.verdict import NoVerdict, ReviewRequest, judge

_RISK_ROSE = (
    "The risk rose after this change was accepted. "
    "The workspace has later changes too: do not fail it for something that they have fixed."
)


def final_checks(context: TaskContext) -> StepResult:
    job, lease = context.job, context.lease
    subtasks = queries.subtasks(lease.store, job.id)
    done = [subtask for subtask in subtasks if subtask.state == SubtaskState.DONE]
    commands = list(
        dict.fromkeys([*job.plan_settings.final_checks, *(check for one in done for check in one.spec.checks)])
    )
    failures = checks.run_checks(context, job.head, commands)
    failed = checks.rejection(failures, "final check") if failures else None
    standing = failed.headline if failed else "The final checks pass." if commands else "There are no final checks."
    if len(done) < len(subtasks):  # the job is partial whatever they say
        return steps.finish(lease, standing)
    try:
        rejection = failed or _missing_outputs(context, done) or _judge_again(context, done)
    except NoVerdict as error:
        return outcomes.give_up(lease, str(error))
    if rejection and not any(job.role(subtask.spec).writes for subtask in subtasks):
        return outcomes.give_up(lease, rejection.headline)  # a job that only reads gets no writer to repair it
    if rejection:
        return steps.repair(lease, rejection, [failure.command for failure in failures])
    return steps.finish(lease, standing)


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
        rejection = judge(context, ReviewRequest(subtask, job.head, diff, tier, subtask.spec.checks, [_RISK_ROSE]))
        if rejection:
            return Rejection(f"{subtask.id}: {rejection.headline}", rejection.detail)
        steps.note_verdict(context.lease, subtask.id, tier)
    return None
