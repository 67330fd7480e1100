"""One agent's bounded try at correcting a setup and checks that the user did not give."""

from pydantic import Field

from tierwork.config.environment import Environment
from tierwork.config.errors import TierworkError
from tierwork.config.files import prompt
from tierwork.orchestrator.briefs.fitting import Part, compile_brief, listing
from tierwork.orchestrator.model.attempt_result import AttemptResult
from tierwork.orchestrator.model.commands import Commands
from tierwork.orchestrator.model.states import PREFLIGHT
from tierwork.orchestrator.plans.schema import ShellCommand, ShellCommands
from tierwork.orchestrator.plans.validation import rate_commands
from tierwork.orchestrator.store import queries
from tierwork.workers.agent.launch import run_agent
from tierwork.workers.agent.loop import Limits
from tierwork.workers.runtime.workdir import Workdir, describe
from tierwork.workers.steps.find_commands import CommandFinder
from tierwork.workers.steps.trial import Trial
from tierwork.workers.tools import registry
from tierwork.workers.tools.tool import Submitted, Tool, ToolContext, ToolError, ToolInput, tool

MAX_TURNS = 12
MAX_USD, BUDGET_SHARE = 0.5, 0.15
OUTPUT_CHARS = 3000
_ENVIRONMENT = "All the found tools, variables and services, if any of them must change."


class TryInput(ToolInput):
    setup: ShellCommand = Field(description="It has the network.")
    checks: ShellCommands = Field(default=[], max_length=6, description="Run after it, with no network.")
    environment: Environment | None = Field(default=None, description=_ENVIRONMENT)


@tool(TryInput)
def try_setup(args: TryInput, context: ToolContext) -> str:
    """Runs a setup in a fresh checkout, and then the checks. Nothing of it is kept."""
    tried = context.workdir.context
    environment = args.environment or tried.commands.environment
    services = (text for one in environment.services.values() for text in (one.start, one.ready))
    if rate_commands([args.setup, *args.checks, *services]).reasons:
        raise ToolError("denied", "This acts outside the workspace. Only install dependencies and run tests.")
    commands = Commands(setup=args.setup, environment=tried.commands.environment).with_agents_environment(environment)
    candidate = tried.trying(CommandFinder(tried).with_tools(commands, args.checks))
    try:
        with Workdir(candidate, "check", candidate.job.baseline) as workdir:
            result = workdir.set_up()
            if result and result.exit_code:
                raise ToolError("failed", f"The setup failed:\n{describe(result)[-OUTPUT_CHARS:]}")
            ran = [f"$ {check}\n{describe(workdir.run(check))[-OUTPUT_CHARS:]}" for check in args.checks]
    except TierworkError as error:
        if error.code not in ("no-tool", "no-service"):
            raise
        raise ToolError("failed", str(error)) from error
    return "\n\n".join(["The setup works.", *ran])


class Correction(ToolInput):
    summary: str = Field(description="What was wrong, in a sentence.")
    setup: str | None = Field(default=None, pattern=r"^[^\x00]*$", description="The whole setup; empty for none.")
    checks: ShellCommands | None = Field(default=None, description="All the found checks, if any of them must change.")
    environment: Environment | None = Field(default=None, description=_ENVIRONMENT)


@tool(Correction, submits_result=True)
def finish(args: Correction, context: ToolContext) -> Submitted[Correction]:
    """Hands in your correction. Leave out what stays as it is, or what you could not make work."""
    return Submitted(args)


def correct(trial: Trial) -> Commands | None:
    """The agent's commands, which have yet to be tried. None if it changed nothing."""
    context, job, commands = trial.context, trial.context.job, trial.context.commands
    tools: list[Tool[Correction]] = [*registry.named("read_file", "grep", "glob", "bash"), try_setup, finish]
    # A setup that fails would run again before the agent's first command, only to fail again.
    shell = context.trying(commands.without_setup()) if trial.setup_failure else context
    if trial.fault:
        shell = context.trying(Commands())
    with Workdir(shell, "work", job.baseline) as workdir:
        answer = run_agent(
            context,
            tools,
            ToolContext(context.lease, workdir, "medium"),
            conversation=f"setup-fixer {context.subtask.conversation}",
            role="setup-fixer",
            system="\n\n".join([prompt("base"), prompt("correct_setup")]),
            brief=compile_brief(_brief(trial), 30_000),
            revision=job.revision,
            limits=Limits(MAX_TURNS, min(MAX_USD, BUDGET_SHARE * job.budget_usd), extra_turn=True),
            subtask_id=PREFLIGHT,
        ).value
    if isinstance(answer, AttemptResult):
        return None
    setup = commands.setup if answer.setup is None else answer.setup.strip() or None
    found = answer.checks if answer.checks and commands.project_checks else commands.project_checks
    corrected = commands.with_correction(setup, found).with_agents_environment(answer.environment)
    is_same = corrected.but(checks=[]) == commands.but(checks=[]) and found == commands.project_checks
    return None if is_same else corrected


def _brief(trial: Trial) -> list[Part]:
    job, tried = trial.context.job, trial.context.commands
    documents = queries.brief_inputs(trial.context.lease.store, job.id).documents
    whose = "The user's setup, which you cannot change" if tried.setup_is_users else "The setup"
    others = [check for check in (*tried.all_checks, *trial.missing) if check not in tried.project_checks]
    commands = [
        f"{whose}: {tried.setup or '(none)'}",
        f"The found environment, which you may correct: {tried.environment.model_dump_json(exclude_defaults=True)}",
        listing("The found checks, which you may correct:", tried.project_checks),
        listing("Other checks, which stay as they are and must be able to run:", list(dict.fromkeys(others))[:20]),
    ]
    problems = [
        f"The setup failed:\n{describe(trial.setup_failure)[-OUTPUT_CHARS:]}" if trial.setup_failure else "",
        f"The tests cannot run: {why}" if (why := trial.why_no_test_passes) else "",
        listing("Missing:", dict.fromkeys(one.name for one in trial.missing.values())),
        *(
            f"$ {failure.command}\n{describe(failure.result)[-OUTPUT_CHARS:]}"
            for failure in trial.failures
            if failure.command in trial.missing or trial.why_no_test_passes
        ),
    ]
    return [
        Part("commands", 0.15, commands),
        Part("what_went_wrong", 0.4, problems),
        Part("task_of_the_later_agents", 0.1, [job.request.task, *(one.text for one in job.request.additions)]),
        Part("project_instructions", 0.15, [documents.get("instructions", "")]),
        Part("workspace", 0.1, [documents.get("layout", "")]),
    ]
