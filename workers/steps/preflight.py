"""Before any writer is paid: does the setup work, can the checks run at all, and which of them fail already?"""

from collections.abc import Sequence

from tierwork.config.environment import Environment
from tierwork.orchestrator.engine import project_memory, steps
from tierwork.orchestrator.engine.outcomes import StepResult
from tierwork.orchestrator.model.commands import Commands
from tierwork.orchestrator.model.evidence import Evidence
from tierwork.orchestrator.plans.schema import SubtaskSpec
from tierwork.orchestrator.plans.validation import rate_commands
from tierwork.orchestrator.store import queries
from tierwork.routing.project.missing import Need, common_cause, credentials_advice, runs_tests
from tierwork.routing.project.narrowing import left_out
from tierwork.workers.runtime import checks
from tierwork.workers.runtime.context import TaskContext
from tierwork.workers.runtime.workdir import Workdir, describe
from tierwork.workers.steps.correct_setup import correct
from tierwork.workers.steps.find_commands import CommandFinder
from tierwork.workers.steps.trial import Trial, try_commands

MAX_SUBTASK_CHECKS_TRIED = 40


def preflight(context: TaskContext) -> StepResult:
    job, lease = context.job, context.lease
    specs = [subtask.spec for subtask in queries.subtasks(lease.store, job.id)]
    trial = try_commands(context, specs)
    if trial.setup_failure and job.starting_merge:
        with Workdir(trial.context, "check", job.start) as workdir:
            failed = checks.set_up(workdir)
        if not failed:
            steps.set_commands(lease, trial.context.commands)
            return steps.finish(lease, "The setup works only after the merge, so no check could run before it.")
    if not job.request.task or trial.awaited:
        return _conclude(trial)
    if _can_be_corrected(trial, specs) and (corrected := correct(trial)):
        known = _found_commands(job.commands)
        if (rating := rate_commands(one for one in _found_commands(corrected) if one not in known)).reasons:
            return steps.await_approval_of_commands(lease, corrected, rating)
        second = try_commands(context.trying(_without_replaced(corrected, job.commands, specs)), specs)
        if _is_better(second, trial):
            trial = second
            steps.warn_once(lease, _correction_notice(corrected))
    trial = _without_failing_setup(trial, specs)
    if (cause := _why_untestable(trial, specs)) and not job.commands.may_go_untested:
        project_memory.remember_broken(lease, CommandFinder(context).fingerprint)
        return steps.cannot_test(lease, cause)
    if trial.fault:
        trial = try_commands(context.trying(_without_environment(trial.context.commands, trial.fault)), specs)
    trial = _without_what_cannot_run(trial, cause)
    _remember(trial, tried_checks=bool(job.commands.project_checks))
    return _conclude(trial)


def why_still_broken(context: TaskContext, commands: Commands) -> str | None:
    """Before a planner is paid in a project whose tests could not run in the last job: whether they still cannot."""
    trial = try_commands(context.trying(commands.with_model_plan(None, [], writes=True)), [])
    if trial.setup_failure:
        output = trial.setup_failure.full_output
        return f"the setup `{trial.context.commands.setup}` fails.{credentials_advice(output)} {common_cause(output)}"
    return trial.why_no_test_passes


def _found_commands(commands: Commands) -> list[str | None]:
    services = commands.environment.services.values()
    return [commands.setup, *commands.project_checks, *(text for one in services for text in (one.start, one.ready))]


def _without_environment(commands: Commands, fault: str) -> Commands:
    """What was found counts on its environment, so it goes with that."""
    for check in commands.all_checks:
        if check not in commands.user_checks:
            commands = commands.dropping(check, f"cannot run here: {fault.partition(chr(10))[0].rstrip('.')}")
    return (commands if commands.setup_is_users else commands.without_setup()).but(environment=Environment())


def _why_untestable(trial: Trial, specs: Sequence[SubtaskSpec]) -> str | None:
    job = trial.context.job
    return trial.why_no_test_passes if trial.fault or any(job.role(spec).writes for spec in specs) else None


def _can_be_corrected(trial: Trial, specs: Sequence[SubtaskSpec]) -> bool:
    commands = trial.context.commands
    if commands.corrected or commands.may_go_untested or not trial.context.job.request.finds_commands:
        return False
    if _why_untestable(trial, specs):
        return not (trial.fault and trial.context.job.settings.services)  # no agent may change the user's own
    if commands.setup_is_users:
        return any(check in commands.project_checks for check in trial.missing)
    return bool(trial.setup_failure or trial.missing)


def _without_replaced(corrected: Commands, before: Commands, specs: Sequence[SubtaskSpec]) -> Commands:
    """No check vanishes in silence. And no subtask could pass one that it repeats, and that had to be replaced."""
    repeated = {check for spec in specs for check in spec.all_checks}
    lost = left_out(before.project_checks, corrected.project_checks)
    for check in before.project_checks:
        if check in lost or (check in repeated and check not in corrected.project_checks):
            corrected = corrected.dropping(check, f"did not work here, and {lost.get(check, 'was corrected')}")
    return corrected


def _is_better(second: Trial, first: Trial) -> bool:
    if second.setup_failure or first.setup_failure:
        return not second.setup_failure
    old, new = ((bool(one.why_no_test_passes), one.obstacles, len(one.missing)) for one in (first, second))
    still_tests = not first.why_no_test_passes or any(run.tests or runs_tests(run.command) for run in second.runs)
    return new < old and still_tests


def _correction_notice(commands: Commands) -> str:
    setup, checks = f"`{commands.setup}`" if commands.setup else "none", commands.project_checks
    found = f" Checks: {', '.join(f'`{check}`' for check in checks)}." if checks else ""
    return f"The commands in the plan did not work, and were corrected. Setup: {setup}.{found}"


def _without_failing_setup(trial: Trial, specs: Sequence[SubtaskSpec]) -> Trial:
    """Drops it, with a warning, unless it is the user's."""
    context, commands = trial.context, trial.context.commands
    if not trial.setup_failure or commands.setup_is_users:
        return trial
    cause = trial.setup_failure.output.strip().rpartition("\n")[2][:300]
    advice = credentials_advice(trial.setup_failure.full_output)
    steps.warn_once(
        context.lease, f"The setup `{commands.setup}` fails, so the job goes on without it.{advice} {cause}".strip()
    )
    commands = commands.without_setup().dropping(str(commands.setup), "did not work here")
    # The planner's checks count on that setup, and no subtask could pass one that cannot run without it.
    planned = [check for spec in specs for check in spec.all_checks]
    also_run = list(dict.fromkeys([*context.job.final_checks(), *planned]))[:MAX_SUBTASK_CHECKS_TRIED]
    return try_commands(context.trying(commands), specs, also_run)


def _without_what_cannot_run(trial: Trial, untested: str | None) -> Trial:
    """Drops such checks, with a warning, unless they are the user's."""
    context, job, commands = trial.context, trial.context.job, trial.context.commands.but(untested=untested)
    if trial.setup_failure or trial.fault:
        return trial
    causes = {
        run.command: "passes no test here" for run in trial.runs if untested and run.tests and not run.tests.passed
    }
    for check, missing in trial.missing.items():
        if missing.need != Need.UNCLEAR:
            causes[check] = f"needs {missing.name}, which is missing"
    for check, why in causes.items():
        if check not in commands.user_checks and (job.request.model_plans or check in commands.all_checks):
            commands = commands.dropping(check, why)
            steps.warn_once(context.lease, f"`{check}` {why}, so the job goes on without it.")
    return Trial(
        context.trying(commands),
        runs=[run for run in trial.runs if run.command in commands.all_checks],
        missing={check: trial.missing[check] for check in commands.runnable(trial.missing)},
    )


def _remember(trial: Trial, *, tried_checks: bool) -> None:
    """If a command was dropped, the next job looks for the checks again: the cause may have passed by then."""
    context, commands = trial.context, trial.context.commands
    if trial.setup_failure or trial.fault or not context.job.request.finds_commands:
        return
    worked = [] if commands.dropped or trial.missing else commands.project_checks
    fingerprint = CommandFinder(context).fingerprint
    project_memory.remember(context.lease, fingerprint, commands, worked if tried_checks else None)


def _conclude(trial: Trial) -> StepResult:
    commands, lease, failures = trial.context.commands, trial.context.lease, trial.failures
    steps.set_commands(lease, commands)
    if trial.fault:
        return steps.fail(lease, trial.fault)
    if trial.awaited:
        return steps.finish(lease, f"The setup needs {trial.awaited}, which the plan has yet to write.")
    if trial.setup_failure:
        output = describe(trial.setup_failure)[-1500:]
        if trial.context.job.request.task:
            project_memory.remember_broken(lease, CommandFinder(trial.context).fingerprint)
        advice = credentials_advice(trial.setup_failure.full_output)
        cause = f"the setup `{commands.setup}` fails on the untouched workspace"
        return steps.fail(lease, f"{cause}.{advice}\n{output}" if advice else f"{cause}:\n{output}")
    if lacking := sorted({one.name for one in trial.missing.values() if one.need == Need.PROGRAM}):
        advice = "Install it where the workers run, or in the plan's `setup`."
        return steps.fail(lease, f"the checks need the program {', '.join(lacking)}, which is missing. {advice}")
    steps.record_checks(lease, trial.context.job.baseline, Evidence(checks=checks.results(trial.runs)))
    if not failures:
        without = ", ".join(f"`{one.what}`" for one in commands.dropped[:3])
        return steps.finish(lease, f"Going on without {without}." if without else "The setup and the checks work.")
    return steps.finish_with_failures(
        lease,
        f"Before any change: {checks.rejection(failures).headline}",
        [failure.command for failure in failures],
        f"These failed before the job changed anything:\n{checks.describe_failures(failures)}",
    )
