"""From a task to a plan: one cheap call for its profile, and then, unless it is one agent's work, the planner."""

from collections.abc import Sequence
from typing import TypeVar

from pydantic import ConfigDict, Field

from tierwork.config.errors import TierworkError
from tierwork.config.files import prompt
from tierwork.config.schema import Tier
from tierwork.orchestrator.briefs import briefs
from tierwork.orchestrator.briefs.briefs import step_prompt
from tierwork.orchestrator.briefs.fitting import Brief
from tierwork.orchestrator.engine import outcomes, routes, steps
from tierwork.orchestrator.engine.outcomes import StepResult
from tierwork.orchestrator.model.attempt_result import AttemptResult
from tierwork.orchestrator.model.commit_messages import first_sentence, safe_subject
from tierwork.orchestrator.plans import validation
from tierwork.orchestrator.plans.files import parse_plan
from tierwork.orchestrator.plans.schema import Plan, SubtaskSpec
from tierwork.orchestrator.store import queries
from tierwork.orchestrator.store.tables import Job
from tierwork.routing.risk import Rating
from tierwork.routing.roles import find_role
from tierwork.routing.route import Profile, decide
from tierwork.workers.agent.launch import run_agent
from tierwork.workers.agent.loop import Limits
from tierwork.workers.runtime.context import TaskContext
from tierwork.workers.runtime.workdir import Workdir
from tierwork.workers.steps.find_commands import CommandFinder
from tierwork.workers.steps.preflight import why_still_broken
from tierwork.workers.tools import registry
from tierwork.workers.tools.control import ask
from tierwork.workers.tools.tool import Finished, Submitted, Tool, ToolContext, ToolInput, tool

T = TypeVar("T")
MAX_TURNS = 40
WHAT_TO_DO = "What exactly should be done?"


class ProfileInput(Profile, ToolInput):
    pass


@tool(ProfileInput, submits_result=True)
def submit_profile(profile: ProfileInput, context: ToolContext) -> Submitted[Profile]:
    """Hands in your reading of the task."""
    job = context.lease.job
    if profile.category == "needs_user_decision" and not job.request.category and not job.request.unattended:
        about = {"fact": f"decision of {job.id}", "context": " ".join(profile.reasons)}
        ask.handler({"question": profile.question or WHAT_TO_DO, **about}, context)
    return Submitted(profile)


class PlanInput(ToolInput):
    model_config = ConfigDict(extra="allow")  # `parse_plan` validates it, with better messages


@tool(PlanInput, submits_result=True, schema_of=Plan)
def submit_plan(args: PlanInput, context: ToolContext) -> Submitted[Plan]:
    """Hands in the plan."""
    job, plan = context.lease.job, parse_plan(args.model_extra)
    strategy = job.route.strategy
    if len(plan.subtasks) > strategy.max_subtasks:
        raise TierworkError("invalid-plan", f"Give at most {strategy.max_subtasks} subtasks; join some.")
    plan = plan.model_copy(update={"subtasks": validation.reviewed(plan.subtasks)})
    plan = validation.validate(
        validation.with_settings(plan, job.settings, job.request.task),
        context.workdir.repository.files(job.head),
        allow_network=context.lease.store.settings.sandbox.allow_network,
        has_web_search=context.lease.store.settings.has_web_search,
    )
    validation.within_strategy(plan, strategy.model_copy(update={"families": job.route.families}))
    # If the user edits this plan it becomes theirs, and its names are then used as they are.
    named = [spec.model_copy(update={"name": safe_subject(spec.name)}) if spec.name else spec for spec in plan.subtasks]
    return Submitted(plan.model_copy(update={"subtasks": named}))


class GiveUpInput(ToolInput):
    lacking: str = Field(description="What you would need in order to plan this.")


@tool(GiveUpInput)
def give_up(args: GiveUpInput, context: ToolContext) -> str:
    """Tells the user that you cannot plan this."""
    raise Finished(AttemptResult(kind="fault", text=f"the planner cannot plan this. It lacks: {args.lacking}"))


def plan(context: TaskContext) -> StepResult:
    job, lease = context.job, context.lease
    if not job.route.profiled:
        finder = CommandFinder(context)
        brief = briefs.for_profiler(queries.brief_inputs(lease.store, job.id), finder.for_profiler())
        profile = _run(context, "profiler", "low", prompt("profile"), brief, [submit_profile])
        if isinstance(profile, AttemptResult):
            return outcomes.give_up(lease, profile.text)
        is_vague = profile.category in ("needs_spec", "needs_user_decision") and not job.request.category
        if is_vague and job.request.unattended:
            return steps.too_vague(lease, profile.question or WHAT_TO_DO)
        if job.request.finds_commands:
            steps.set_commands(lease, finder.choose(profile))
        rated = queries.load(lease.store, job.id).route  # the user may have added to the task meanwhile
        rules = Rating(rated.risk, tuple(rated.reasons), frozenset(rated.kinds))
        job.route = decide(profile, rules, job.request.category, job.request.mode)
        routes.decide(lease, job.route)
    if not job.route.needs_planner and not context.subtask.handoff:
        return steps.planned(lease, _single_subtask(job))
    if cause := _known_fault(context):
        return steps.cannot_test(lease, cause)
    inputs = queries.brief_inputs(lease.store, job.id)
    tools: list[Tool[Plan]] = [*registry.named("read_file", "grep", "glob", "ask"), submit_plan, give_up]
    system, brief = step_prompt(find_role("planner"), "planner"), briefs.for_planner(inputs, context.subtask)
    result = _run(context, "planner", job.route.strategy.planner_tier, system, brief, tools)
    return outcomes.give_up(lease, result.text) if isinstance(result, AttemptResult) else steps.planned(lease, result)


def _known_fault(context: TaskContext) -> str | None:
    job = queries.load(context.lease.store, context.job.id)
    if job.route.answers or job.commands.may_go_untested or context.subtask.handoff or not job.request.finds_commands:
        return None
    known = CommandFinder(context).remembered
    return why_still_broken(context, job.commands) if known and known.broken else None


def _run(
    context: TaskContext, role: str, tier: Tier, system: str, brief: Brief, tools: Sequence[Tool[T]]
) -> T | AttemptResult:
    job, step = context.job, context.subtask
    with Workdir(context, "check", job.head) as workdir:
        return run_agent(
            context,
            tools,
            ToolContext(context.lease, workdir, tier),
            conversation=f"{role} {step.conversation}",
            role=role,
            system=system + _about_mcp_tools(context),
            brief=brief,
            revision=job.revision,
            limits=Limits(MAX_TURNS, extra_turn=True),
        ).value


def _about_mcp_tools(context: TaskContext) -> str:
    servers = context.lease.store.settings.mcp.items()
    lines = [f"- {name}: {', '.join(one.tools)} (role families: {', '.join(one.families)})" for name, one in servers]
    return "\n".join(["", "", prompt("mcp_tools"), *lines]) if lines else ""


def _single_subtask(job: Job) -> Plan:
    route, task = job.route, job.request.task
    role = "investigator" if route.answers or "executor" not in route.families else "executor"
    name = safe_subject(route.title) or safe_subject(first_sentence(task))
    spec = SubtaskSpec(
        id="T-1", name=name, role=role, brief=task, checks=job.commands.outside_packages(job.commands.user_checks)
    )
    return Plan(**dict(job.plan_settings), subtasks=[spec])
