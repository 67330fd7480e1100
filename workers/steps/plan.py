"""From a task to a plan: one cheap call for its profile, and then, unless the task is simple, the planner."""

from collections.abc import Sequence
from typing import Any

from pydantic import ConfigDict, Field

from tierwork.config.errors import TierworkError
from tierwork.config.schema import Tier
from tierwork.orchestrator.briefs import briefs
from tierwork.orchestrator.briefs.briefs import prompt, system_prompt
from tierwork.orchestrator.briefs.fitting import Brief
from tierwork.orchestrator.domain.attempt_result import AttemptResult
from tierwork.orchestrator.plans import validation
from tierwork.orchestrator.plans.files import parse_plan
from tierwork.orchestrator.plans.schema import Plan, SubtaskSpec
from tierwork.orchestrator.store import outcomes, queries, routes, steps
from tierwork.orchestrator.store.outcomes import StepResult
from tierwork.orchestrator.store.tables import Job
from tierwork.routing.risk import Rating
from tierwork.routing.roles import find_role
from tierwork.routing.route import Profile, decide
from tierwork.workers.agent.loop import Agent, Limits
from tierwork.workers.agent.model_calls import BudgetedModel
from tierwork.workers.agent.tool_runner import ToolRunner
from tierwork.workers.runtime.context import TaskContext
from tierwork.workers.runtime.workdir import Workdir
from tierwork.workers.tools.control import Ask
from tierwork.workers.tools.files import ReadFile
from tierwork.workers.tools.shell import Glob, Grep
from tierwork.workers.tools.tool import Finished, Tool, ToolContext

MAX_TURNS = 40


class SubmitProfile(Profile, Tool):
    """Hands in your reading of the task."""

    name, submits_result = "submit_profile", True

    def run(self, tool_context: ToolContext) -> str:
        if self.category == "needs_user_decision" and not tool_context.context.job.request.category:
            question = self.question or "This task hangs on a decision of yours. What exactly should be done?"
            Ask(
                question=question, fact=f"decision of {tool_context.context.job.id}", context=" ".join(self.reasons)
            ).run(tool_context)
        raise Finished(self)


class SubmitPlan(Tool):
    """Hands in the plan."""

    model_config = ConfigDict(extra="allow")  # `parse_plan` has better words for what is wrong
    name, submits_result = "submit_plan", True

    @classmethod
    def input_schema(cls) -> dict[str, Any]:
        return Plan.model_json_schema()

    def run(self, tool_context: ToolContext) -> str:
        job, plan = tool_context.context.job, parse_plan(self.model_extra)
        strategy = job.route.strategy
        if len(plan.subtasks) > strategy.max_subtasks:
            raise TierworkError("invalid-plan", f"Give at most {strategy.max_subtasks} subtasks; join some.")
        plan = plan.model_copy(update={"subtasks": validation.reviewed(plan.subtasks)})
        plan = validation.validate(
            validation.with_defaults(plan, job.request, job.settings),
            tool_context.context.cache.repository.files(job.head),
            allow_network=tool_context.context.worker.store.settings.sandbox.allow_network,
        )
        validation.within_strategy(plan, strategy.model_copy(update={"families": job.route.families}))
        raise Finished(plan)


class GiveUp(Tool):
    """Tells the user that you cannot plan this."""

    name = "give_up"
    lacking: str = Field(description="What you would need in order to plan this.")

    def run(self, tool_context: ToolContext) -> str:
        raise Finished(AttemptResult(kind="fault", text=f"the planner cannot plan this. It lacks: {self.lacking}"))


def plan(context: TaskContext) -> StepResult:
    job, lease = context.job, context.lease
    if not job.route.profiled:
        profile = read_profile(context)
        if isinstance(profile, AttemptResult):
            return outcomes.give_up(lease, profile.text)
        rules = Rating(job.route.risk, tuple(job.route.reasons), frozenset(job.route.kinds))
        job.route = decide(profile, rules, job.request.category, job.request.mode)
        routes.decide(lease, job.route)
    if not job.route.strategy.plans and not context.subtask.handoff:
        return steps.planned(lease, _single_subtask(job))
    inputs = queries.brief_inputs(lease.store, job.id)
    tools: list[type[Tool]] = [ReadFile, Grep, Glob, Ask, SubmitPlan, GiveUp]
    system, brief = system_prompt(find_role("planner")), briefs.for_planner(inputs, context.subtask)
    result = _run(context, "planner", job.route.strategy.planner_tier, system, brief, tools)
    return outcomes.give_up(lease, result.text) if isinstance(result, AttemptResult) else steps.planned(lease, result)


def read_profile(context: TaskContext) -> Profile | AttemptResult:
    brief = briefs.for_profiler(queries.brief_inputs(context.worker.store, context.job.id))
    profile: Profile | AttemptResult = _run(context, "profiler", "low", prompt("profile"), brief, [SubmitProfile])
    return profile


def _run(context: TaskContext, role: str, tier: Tier, system: str, brief: Brief, tools: Sequence[type[Tool]]) -> Any:
    job, step = context.job, context.subtask
    with Workdir(context, "check", job.head) as workdir:
        model = BudgetedModel(context, role, tier, context.lease.model(tier))
        tool_runner, limits = ToolRunner(ToolContext(context, workdir, tier), tools), Limits(MAX_TURNS, last_call=True)
        return Agent(f"{role} {step.conversation}", model, tool_runner, system, brief, job.revision, limits).run().value


def _single_subtask(job: Job) -> Plan:
    role = "analyst" if job.route.answers else "executor"
    spec = SubtaskSpec(id="T-1", role=role, brief=job.request.task, checks=job.plan_settings.checks)
    # The analyst's card would start it high, but the task was read as simple.
    return Plan(
        **dict(job.plan_settings), subtasks=[spec.model_copy(update={"tier": "low"}) if job.route.answers else spec]
    )
