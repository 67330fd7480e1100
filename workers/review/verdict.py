"""A model's verdict: from reviewers that are new each time, keep no change, and never hear from the author."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Never, Self

from pydantic import Field, model_validator

from tierwork.config.files import prompt
from tierwork.config.schema import Tier
from tierwork.orchestrator.briefs.briefs import system_prompt
from tierwork.orchestrator.briefs.fitting import Brief, listing
from tierwork.orchestrator.briefs.review_briefs import UnderReview, for_reviewer
from tierwork.orchestrator.engine import conversations, steps
from tierwork.orchestrator.engine.outcomes import Rejection
from tierwork.orchestrator.model.attempt_result import AttemptResult
from tierwork.orchestrator.model.evidence import Verdict
from tierwork.orchestrator.model.states import SubtaskKind
from tierwork.orchestrator.store import queries
from tierwork.orchestrator.store.queries import BriefInputs
from tierwork.orchestrator.store.tables import Job, Subtask
from tierwork.routing.roles import Role, catalogue, find_role, specialists
from tierwork.workers.agent.launch import run_agent
from tierwork.workers.agent.loop import Limits
from tierwork.workers.runtime.context import TaskContext
from tierwork.workers.runtime.workdir import Workdir
from tierwork.workers.tools import registry
from tierwork.workers.tools.tool import MalformedInput, Submitted, Tool, ToolContext, ToolInput, tool

MAX_TURNS = 15


class RequirementInput(ToolInput):
    text: str
    met: bool
    tried: bool = Field(default=False, description="True only if you ran it; false if you only read.")
    evidence: str = Field(default="", description="What you ran or read, and what you saw.")


class VerdictInput(ToolInput):
    requirements: list[RequirementInput] = Field(
        default=[], description="Each thing that was asked for, and how it stands."
    )
    findings: list[str] = Field(default=[], description="Each as `kind: place, what goes wrong, what would fix it`.")
    open_points: list[str] = Field(default=[], description="The choices and doubts that a person should look at.")
    confidence: float | None = Field(default=None, ge=0, le=1, description="The chance that your pass is right.")
    passed: bool

    @model_validator(mode="after")
    def _unmet_is_no_pass(self) -> Self:
        self.passed = self.passed and all(requirement.met for requirement in self.requirements)
        return self


class PassageInput(ToolInput):
    about: str = Field(description="A heading of the template, or the label of a thread.")
    text: str


class VerdictWithPullRequest(VerdictInput):
    title: str = Field(default="", description="Of the pull request.")
    passages: list[PassageInput] = Field(default=[])


def verdict_tool(*, final: bool, pull_request: bool = False) -> Tool[VerdictInput]:
    @tool(VerdictWithPullRequest if pull_request else VerdictInput, submits_result=True)
    def submit_verdict(args: VerdictInput, context: ToolContext) -> Submitted[VerdictInput]:
        """Hands in your verdict."""
        if final and args.passed and not args.requirements:
            raise MalformedInput("bad input", "A pass must list the requirements, each with how you know it is met.")
        return Submitted(args)

    return submit_verdict


class NoVerdict(Exception):
    """A reviewer ended without a verdict. That never counts as a pass."""


@dataclass(frozen=True)
class ReviewRequest:
    subtask: Subtask
    commit: str
    tier: Tier
    work: UnderReview
    reviewers: Sequence[str]


@dataclass(frozen=True)
class Reviewer:
    name: str
    tier: Tier
    system: str
    tools: Sequence[Tool[Never]]
    turns: int = MAX_TURNS
    final: bool = False  # it judges the job's whole change


def judge(context: TaskContext, request: ReviewRequest) -> Rejection | None:
    """All of the reviewers must pass it."""
    job, subtask = context.job, request.subtask
    inputs = reviewer_inputs(context, subtask.id)
    work = replace(request.work, concerns=[*origin(context, subtask), *request.work.concerns])
    for role in {role.name: role for role in (_role(job, name) for name in request.reviewers)}.values():
        earlier = [*request.work.earlier_verdicts, *queries.verdicts(context.lease.store, job.id, subtask.id)]
        brief = for_reviewer(inputs, subtask, replace(work, earlier_verdicts=earlier))
        system = f"{system_prompt(role)}\n\n{prompt('verdict')}"
        reviewer = Reviewer(role.name, request.tier, system, registry.named("read_file", "grep", "glob"))
        with Workdir(context, "check", request.commit) as workdir:
            verdict = ask(workdir, reviewer, subtask, brief, inputs.job.revision)
        if not verdict.passed:
            bring_in_specialists(context, verdict, request.reviewers)
            return rejection_by(verdict)
    return None


def rejection_by(verdict: Verdict) -> Rejection:
    unmet, findings = [one for one in verdict.requirements if not one.met], verdict.findings
    reasons = [*(f"not met: {one.text}" for one in unmet), *findings]
    headline = f"The {verdict.reviewer} failed it" + (f": {reasons[0]}" if reasons else ".")
    details = listing("Not met:", (f"{one.text}\n  {one.evidence}".strip() for one in unmet))
    others = listing("Other findings:", findings if unmet else findings[1:])
    return Rejection(headline, "\n\n".join(filter(None, [details, others])))


def reviewer_inputs(context: TaskContext, author: str) -> BriefInputs:
    """An assumption is its author's own words, which nobody has confirmed, so that author's reviewer is not told it."""
    inputs = queries.brief_inputs(context.worker.store, context.job.id)
    return replace(inputs, settled=[one for one in inputs.settled if not (one.assumed and one.subtask_id == author)])


def bring_in_specialists(context: TaskContext, failed: Verdict, present: Sequence[str]) -> None:
    """A finding of a new kind has its specialist review the fix."""
    if called_for := [name for name in specialists(failed.findings) if name not in present]:
        steps.add_reviewers(context.lease, failed.of, called_for)


def origin(context: TaskContext, subtask: Subtask) -> list[str]:
    """An agent wrote the brief of a part, so its reviewer is also told what the plan asked for."""
    if subtask.spec.run:
        return [f"The change was made by the command `{subtask.spec.run}`"]
    if subtask.kind != SubtaskKind.PART:
        return []
    whole = queries.origin(context.worker.store, subtask.job_id, subtask).spec
    asked = "\n".join([whole.brief, *whole.steps, whole.acceptance]).strip()
    return [f"An agent split this off a larger subtask, which it must serve: {asked}"]


def _role(job: Job, name: str) -> Role:
    """A model's plan may add reviewers of its own, but none that stands in for a known one."""
    known = catalogue().values() if job.request.model_plans else []
    taken = {alias: role for role in known for alias in (role.name, *role.aliases)}
    role = taken.get(name) or find_role(name, job.plan_settings.roles)
    return role.model_copy(update={"family": "reviewer"})


def ask(workdir: Workdir, reviewer: Reviewer, judged: Subtask, brief: Brief, revision: int) -> Verdict:
    """Gets and records one verdict on the workdir's commit. For a whole change, `judged` may be the final step."""
    context, name, tier = workdir.context, reviewer.name, reviewer.tier
    lease, of = context.lease, judged.id
    describes = reviewer.final and bool(context.job.request.destination.pull_request)
    tools: list[Tool[VerdictInput]] = [*reviewer.tools, verdict_tool(final=reviewer.final, pull_request=describes)]
    conversation = f"{name} on {of}, attempt {lease.subtask.attempt}, {tier}{' backup' if lease.on_backup else ''}"
    given = run_agent(
        context,
        tools,
        ToolContext(lease, workdir, tier),
        conversation=conversation,
        role=name,
        system=reviewer.system,
        brief=brief,
        revision=revision,
        limits=Limits(reviewer.turns, extra_turn=True),
        subtask_id=of,
        family="reviewer",
    ).value
    if isinstance(given, AttemptResult):
        raise NoVerdict(f"the {name} gave no verdict: {given.text}")
    about = {"of": of, "attempt": judged.attempt, "commit": workdir.commit, "final": reviewer.final}
    verdict = Verdict(reviewer=name, tier=tier, **about, **given.model_dump())
    if any(one.tried for one in verdict.requirements) and not _ran_a_command(context, conversation):
        verdict = verdict.but(requirements=[one.but(tried=False) for one in verdict.requirements])
    steps.record_verdict(lease, verdict)
    return verdict


def _ran_a_command(context: TaskContext, conversation: str) -> bool:
    messages = conversations.load(context.lease.store, context.job.id, context.subtask.id, conversation)
    return any(call.tool == "bash" and call.error in (None, "failed") for one in messages for call in one.notes.calls)
