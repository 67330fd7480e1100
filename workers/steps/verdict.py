"""A model's verdict: from reviewers that are new each time, read-only, and never hear from the author."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from pydantic import Field

from tierwork.config.schema import Tier
from tierwork.orchestrator.briefs import briefs
from tierwork.orchestrator.briefs.briefs import system_prompt
from tierwork.orchestrator.briefs.fitting import Brief, listing
from tierwork.orchestrator.domain.attempt_result import AttemptResult
from tierwork.orchestrator.domain.states import FINAL, EventKind
from tierwork.orchestrator.store import queries, steps
from tierwork.orchestrator.store.outcomes import Rejection
from tierwork.orchestrator.store.tables import Job, Subtask
from tierwork.routing.roles import Role, catalogue, find_role, specialists
from tierwork.workers.agent.loop import Limits
from tierwork.workers.runtime.context import TaskContext
from tierwork.workers.runtime.workdir import Workdir
from tierwork.workers.steps.agents import run_agent
from tierwork.workers.tools import registry
from tierwork.workers.tools.tool import Submitted, Tool, ToolContext, ToolInput, tool

MAX_TURNS = 15


class Verdict(ToolInput):
    passed: bool
    findings: list[str] = Field(default=[], description="Each as `kind: place, what goes wrong, what would fix it`.")


@tool(Verdict, submits_result=True)
def submit_verdict(args: Verdict, context: ToolContext) -> Submitted[Verdict]:
    """Hands in your verdict."""
    return Submitted(args)


class NoVerdict(Exception):
    """A reviewer ended without a verdict. That never counts as a pass."""


@dataclass(frozen=True)
class ReviewRequest:
    subtask: Subtask
    commit: str
    work: str  # the diff, or the report
    tier: Tier
    passed: Sequence[str] = ()
    doubts: Sequence[str] = ()


def judge(context: TaskContext, request: ReviewRequest) -> Rejection | None:
    """All of the subtask's reviewers must pass it. A finding of a new kind brings in its specialist."""
    job = context.job
    inputs = queries.brief_inputs(context.worker.store, job.id)
    # An assumption is its author's own words, which nobody has confirmed.
    heard = [fact for fact in inputs.settled if not (fact.assumed and fact.subtask_id == request.subtask.id)]
    risks = [*_origin(context, request.subtask), *request.doubts]
    brief = briefs.for_reviewer(replace(inputs, settled=heard), request.subtask, request.work, request.passed, risks)
    named = [*inputs.job.route.strategy.reviewers, *request.subtask.spec.reviewers]
    reviewers = list(dict.fromkeys(_role(job, name).name for name in named))
    for reviewer in reviewers:  # the list grows on the way
        verdict = _ask(context, request, reviewer, brief, inputs.job.revision)
        if called_for := [name for name in specialists(verdict.findings) if name not in reviewers]:
            steps.add_reviewers(context.lease, request.subtask.id, called_for)
            reviewers += called_for
        if not verdict.passed:
            first = f": {verdict.findings[0][:200]}" if verdict.findings else "."
            return Rejection(f"The {reviewer} failed it{first}", listing("All findings:", verdict.findings))
    return None


def _origin(context: TaskContext, subtask: Subtask) -> list[str]:
    """An agent wrote the brief of a part, so its reviewer is also told what the plan asked for."""
    if subtask.spec.run:
        return [f"The change was made by the command `{subtask.spec.run}`"]
    if subtask.parent in (None, FINAL):
        return []
    whole = queries.origin(context.worker.store, subtask.job_id, subtask).spec
    asked = "\n".join([whole.brief, *whole.steps, whole.acceptance]).strip()
    return [f"An agent split this off a larger subtask, which it must serve: {asked}"]


def _role(job: Job, name: str) -> Role:
    """A model's plan may add reviewers of its own, but none that stands in for a known one."""
    known = [] if job.request.own_plan else catalogue().values()
    taken = {alias: role for role in known for alias in (role.name, *role.aliases)}
    role = taken.get(name) or find_role(name, job.plan_settings.roles)
    return role.model_copy(update={"family": "reviewer"})


def _ask(context: TaskContext, request: ReviewRequest, reviewer: str, brief: Brief, revision: int) -> Verdict:
    lease, job = context.lease, context.job
    backup = " backup" if lease.on_backup else ""
    with Workdir(context, "check", request.commit) as workdir:
        tools: list[Tool[Verdict]] = [*registry.named("read_file", "grep", "glob"), submit_verdict]
        verdict = run_agent(
            context,
            tools,
            ToolContext(lease, workdir, request.tier),
            conversation=f"{reviewer} on {request.subtask.id}, attempt {lease.subtask.attempt}, {request.tier}{backup}",
            role=reviewer,
            system=system_prompt(_role(job, reviewer)),
            brief=brief,
            revision=revision,
            limits=Limits(MAX_TURNS, extra_turn=True),
            subtask_id=request.subtask.id,
        ).value
    if isinstance(verdict, AttemptResult):
        raise NoVerdict(f"the {reviewer} gave no verdict: {verdict.text}")
    text = f"{reviewer} on {request.tier} {'passed' if verdict.passed else 'failed'} {request.subtask.id}"
    steps.record_evidence(
        context.lease,
        EventKind.VERDICT,
        text,
        of=request.subtask.id,
        reviewer=reviewer,
        commit=request.commit,
        **dict(verdict),
    )
    return verdict
