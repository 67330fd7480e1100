"""The first link of a chord member: runs the subtask's agent, or its command, and hands the work to review."""

from tierwork.config.errors import TierworkError
from tierwork.orchestrator.briefs import briefs
from tierwork.orchestrator.briefs.briefs import system_prompt
from tierwork.orchestrator.domain.attempt_result import Ending
from tierwork.orchestrator.store import conversations, queries
from tierwork.routing import roles
from tierwork.routing.paths import is_a
from tierwork.workers.agent.loop import Agent, Limits, Result
from tierwork.workers.agent.model_calls import Caller
from tierwork.workers.agent.tool_runner import Gateway
from tierwork.workers.providers.anthropic import WEB_TOOLS
from tierwork.workers.runtime.context import Assignment
from tierwork.workers.runtime.workdir import Bench, describe
from tierwork.workers.steps.checks import record, set_up
from tierwork.workers.tools.control import Ask, Finish, Promote, Split, Todo, Widen
from tierwork.workers.tools.files import EditFile, ReadFile, WriteFile
from tierwork.workers.tools.shell import Bash, Glob, Grep
from tierwork.workers.tools.tool import Desk

TOOLS = {tool.name: tool for tool in (ReadFile, Grep, Glob, WriteFile, EditFile, Bash, Todo, Widen, Split)}


def execute(assignment: Assignment) -> dict[str, object]:
    subtask = assignment.subtask
    with Bench(assignment, "work", subtask.work or assignment.job.head, subtask.base) as bench:
        result = _command(bench, subtask.spec.run) if subtask.spec.run else _agent(assignment, bench).run()
    cost_usd = conversations.hand_in(assignment.lease, result.value, result.message, result.work)
    return {"outcome": result.value.kind, "cost_usd": round(cost_usd, 6)}


def _agent(assignment: Assignment, bench: Bench) -> Agent:
    job, subtask, attempt = assignment.job, assignment.subtask, assignment.lease.attempt
    store, role, tier = assignment.services.store, job.role(subtask.spec), subtask.tier or "low"
    settings = store.settings.tiers[tier]
    names = roles.tools(role.family, tier, job.charter.web)
    tools = [*(TOOLS[name] for name in names if name in TOOLS), Ask, *([Promote] * (tier != "high")), Finish]
    facts = queries.brief_inputs(store, job.id, subtask.spec.deps)
    return Agent(
        name=conversations.own(subtask),
        caller=Caller(assignment, role.name, tier, attempt.model or settings.model, subtask.id),
        gateway=Gateway(
            Desk(assignment, bench, tier, role.writes, settings.max_files, settings.command_timeout), tools
        ),
        system=system_prompt(role, tier),
        brief=briefs.for_agent(facts, subtask, lambda: assignment.cache.repository.files(bench.commit)),
        revision=facts.job.revision,
        limits=Limits(settings.max_turns, assignment.lease.cap_usd),
        server_tools=[WEB_TOOLS[name] for name in names if name in WEB_TOOLS],
    )


def _command(bench: Bench, command: str) -> Result:
    bench.assignment.pause()
    writes_manifest = any(is_a("manifests", path) for path in bench.assignment.subtask.spec.outputs)
    if (setup := set_up(bench)) and not writes_manifest:  # that may be just what the setup lacks
        return Result(Ending(kind="stuck", text=f"The setup failed.\n{describe(setup)}"))
    bench.touch()
    result = bench.run(command)
    record(bench, "run", command, result)
    try:
        work = bench.capture()
    except TierworkError as error:
        if error.code != "too-large":
            raise
        return Result(Ending(kind="stuck", text=str(error)))
    if result.exit_code:
        return Result(Ending(kind="stuck", text=f"`{command}` failed: {describe(result)[-500:]}"), work=work)
    return Result(Ending(kind="finished", text=f"Ran `{command}`.\n{result.output[-1000:]}".strip()), work=work)
