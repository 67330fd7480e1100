"""The second link of a chord member: takes an attempt's result through its gates, and lands it or sends it back."""

from tierwork.orchestrator.engine import outcomes
from tierwork.orchestrator.engine.agent_requests import AwaitsAnswer
from tierwork.orchestrator.engine.outcomes import Rejection, StepResult
from tierwork.orchestrator.model.states import SubtaskKind
from tierwork.orchestrator.store import queries
from tierwork.workers.agent.launch import keep_cache_for_fix
from tierwork.workers.review.candidate import Candidate, Conflict
from tierwork.workers.review.comparison import CannotTest
from tierwork.workers.review.gates import gates_for
from tierwork.workers.review.landing import land
from tierwork.workers.review.verdict import NoVerdict
from tierwork.workers.runtime.context import TaskContext


def review(context: TaskContext) -> StepResult:
    lease, result = context.lease, context.lease.attempt.result
    assert result
    match result.kind:
        case "promote" if not context.job.request.stays_on_tier:
            return outcomes.promote(lease, result.text)
        case "split" if context.subtask.kind == SubtaskKind.RESOLVER:
            why = "The conflicts go into one merge commit, so resolve them all yourself."
            return outcomes.reject(lease, Rejection(why))
        case "split":
            return outcomes.split(lease, result.parts)
        case "stuck" | "promote":
            return outcomes.reject(lease, Rejection(result.text))
        case "refused":
            return outcomes.refused(lease, result.text)
        case "fault" | "error":
            return outcomes.give_up(lease, result.text, inconclusive=result.kind == "error")
    try:
        return _judge(Candidate(context, result))
    except (NoVerdict, CannotTest) as error:
        return outcomes.give_up(lease, str(error), inconclusive=True)


def _judge(candidate: Candidate) -> StepResult:
    lease, job = candidate.lease, candidate.job
    is_whole_task = bool(job.request.task and queries.only_subtask(lease.store, job.id))
    gates = gates_for(candidate.origin.kind, writes=candidate.writes, is_whole_task=is_whole_task)
    with keep_cache_for_fix(candidate.context):
        stop = next(filter(None, (gate(candidate) for gate in gates)), None)
    match stop:
        case Rejection():
            return outcomes.reject(lease, stop, candidate.merged)
        case Conflict(paths, merged):
            return outcomes.conflict(lease, paths, merged)
        case AwaitsAnswer():
            return StepResult(None, lease.attempt.cost_usd, waiting=True, again=None)
    return land(candidate)
