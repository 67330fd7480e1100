"""The first link of a chord member: runs the subtask's agent, or its command, and hands the work to review."""

from tierwork.config.errors import TierworkError
from tierwork.orchestrator.briefs import briefs
from tierwork.orchestrator.briefs.briefs import system_prompt
from tierwork.orchestrator.engine import conversations
from tierwork.orchestrator.model.attempt_result import AttemptResult
from tierwork.orchestrator.model.states import EventKind
from tierwork.routing import roles
from tierwork.routing.project.check_output import condense
from tierwork.routing.project.paths import is_a
from tierwork.workers.agent.launch import run_agent
from tierwork.workers.agent.loop import AgentResult, Limits
from tierwork.workers.providers.server_tools import WEB_TOOLS
from tierwork.workers.runtime.checks import set_up
from tierwork.workers.runtime.context import TaskContext
from tierwork.workers.runtime.workdir import Workdir, describe
from tierwork.workers.tools import registry
from tierwork.workers.tools.tool import ToolContext


def execute(context: TaskContext) -> dict[str, object]:
    subtask = context.subtask
    with Workdir(context, "work", subtask.work or context.job.head, subtask.base) as workdir:
        result = _command(workdir, subtask.spec.run) if subtask.spec.run else _agent(context, workdir)
    cost_usd = conversations.submit_for_review(
        context.lease, result.value, result.message, result.work, result.revision
    )
    return {"outcome": result.value.kind, "cost_usd": round(cost_usd, 6)}


def _agent(context: TaskContext, workdir: Workdir) -> AgentResult[AttemptResult]:
    job, subtask = context.job, context.subtask
    store, role, tier = context.worker.store, job.role(subtask.spec), subtask.tier or "low"
    settings = store.settings.tiers[tier]
    names = roles.tools(role.family, tier, job.plan_settings.web)
    tools = registry.named(*(name for name in names if name not in WEB_TOOLS), "ask")
    if tier != "high" and not job.request.stays_on_tier:
        tools += registry.named("promote")
    inputs = context.lease.brief_inputs
    assert inputs
    return run_agent(
        context,
        tools + registry.named("finish"),
        ToolContext(context.lease, workdir, tier, role.writes, settings.max_files, settings.command_timeout),
        conversation=conversations.agent_conversation(subtask),
        role=role.name,
        system=system_prompt(role, tier),
        brief=briefs.for_agent(inputs, subtask, lambda: workdir.repository.files(workdir.commit)),
        revision=inputs.job.revision,
        limits=Limits(settings.max_turns, context.lease.cap_usd),
        subtask_id=subtask.id,
        server_tools=[WEB_TOOLS[name] for name in names if name in WEB_TOOLS],
        family=role.family,
    )


def _command(workdir: Workdir, command: str) -> AgentResult[AttemptResult]:
    workdir.context.pause()
    writes_manifest = any(is_a("manifests", path) for path in workdir.context.subtask.spec.outputs)
    if (setup := set_up(workdir)) and not writes_manifest:  # that may be just what the setup lacks
        return AgentResult(AttemptResult(kind="stuck", text=f"The setup failed.\n{describe(setup)}"))
    workdir.touch()
    result = workdir.run(command)
    workdir.record(EventKind.RUN, command, result)
    try:
        work = workdir.capture()
    except TierworkError as error:
        if error.code != "too-large":
            raise
        return AgentResult(AttemptResult(kind="stuck", text=str(error)))
    if result.exit_code:
        cause = describe(result, condense(result.full_output, 1_500))
        return AgentResult(AttemptResult(kind="stuck", text=f"`{command}` failed: {cause}"), work=work)
    return AgentResult(
        AttemptResult(kind="finished", text=f"Ran `{command}`.\n{result.output[-1000:]}".strip()), work=work
    )
