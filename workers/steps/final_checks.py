"""The last step: every check once more on the delivered commit, and the verdicts that a risen risk calls for."""

from collections.abc import Sequence

from tierwork.orchestrator.store import outcomes, queries, routes, steps
from tierwork.orchestrator.store.outcomes import Outcome, Shortfall
from tierwork.orchestrator.store.tables import Subtask
from tierwork.routing.diff import scope
from tierwork.workers.runtime.context import Assignment
from tierwork.workers.steps import checks
from tierwork.workers.steps.verdict import Case, NoVerdict, judge

_RISEN = (
    "The risk rose after this change was accepted. "
    "The workspace has later changes too: do not fail it for a fault that they have mended."
)


def final_checks(assignment: Assignment) -> Outcome:
    job, lease = assignment.job, assignment.lease
    subtasks = queries.subtasks(lease.store, job.id)
    done = [subtask for subtask in subtasks if subtask.state == "done"]
    commands = list(dict.fromkeys([*job.charter.final_checks, *(check for one in done for check in one.spec.checks)]))
    failures = checks.run_checks(assignment, job.head, commands)
    failed = checks.shortfall(failures, "final check") if failures else None
    standing = failed.headline if failed else "The final checks pass." if commands else "There are no final checks."
    if len(done) < len(subtasks):  # the job is partial whatever they say
        return steps.finish(lease, standing)
    try:
        shortfall = failed or _unwritten(assignment, done) or _judge_again(assignment, done)
    except NoVerdict as error:
        return outcomes.fault(lease, str(error))
    if shortfall and not any(job.role(subtask.spec).writes for subtask in subtasks):
        return outcomes.fault(lease, shortfall.headline)  # a job that only reads gets no writer to repair it
    if shortfall:
        return steps.repair(lease, shortfall, [failure.command for failure in failures])
    return steps.finish(lease, standing)


def _unwritten(assignment: Assignment, done: Sequence[Subtask]) -> Shortfall | None:
    """The outputs of a split subtask are owed by its parts together, so only now can they be missed."""
    job, parents = assignment.job, {subtask.parent for subtask in done}
    owed = [path for subtask in done if subtask.id in parents for path in subtask.owed]
    if not owed:
        return None
    repository = assignment.cache.repository
    changed = [change.path for change in repository.changes(job.start, job.head)]
    missing = scope.missing(owed, changed, lambda: repository.files(job.head))
    return Shortfall(f"{'; '.join(missing)}.") if missing else None


def _judge_again(assignment: Assignment, done: Sequence[Subtask]) -> Shortfall | None:
    """A change that is failed here is judged once more after its repair, with the repair in the workspace."""
    job = assignment.job
    tier = job.route.floor.verdict_tier
    for subtask in (subtask for subtask in done if routes.owes_verdict(job, subtask)):
        diff = assignment.cache.repository.diff(str(subtask.base), str(subtask.work)).decode(errors="replace")
        shortfall = judge(assignment, Case(subtask, job.head, diff, tier, subtask.spec.checks, [_RISEN]))
        if shortfall:
            return Shortfall(f"{subtask.id}: {shortfall.headline}", shortfall.detail)
        steps.note_verdict(assignment.lease, subtask.id, tier)
    return None
