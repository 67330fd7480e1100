"""Before any writer is paid: does the setup work, can the checks run at all, and which of them fail already?"""

from collections.abc import Sequence
from dataclasses import replace

from tierwork.orchestrator.plans.schema import SubtaskSpec
from tierwork.orchestrator.plans.validation import rate_commands
from tierwork.orchestrator.store import project_memory, queries, steps
from tierwork.orchestrator.store.outcomes import StepResult
from tierwork.orchestrator.store.tables import Job
from tierwork.routing.missing import Need
from tierwork.workers.runtime.context import TaskContext
from tierwork.workers.runtime.workdir import Workdir, describe
from tierwork.workers.steps import checks
from tierwork.workers.steps.correct_setup import correct
from tierwork.workers.steps.find_commands import CommandFinder
from tierwork.workers.steps.trial import Trial, try_commands, with_commands

MAX_SUBTASK_CHECKS_TRIED = 40


def preflight(context: TaskContext) -> StepResult:
    job, lease = context.job, context.lease
    specs = [subtask.spec for subtask in queries.subtasks(lease.store, job.id)]
    with context.worker.provider.loading():
        trial = try_commands(context, specs)
    if trial.setup_failure and job.own_merge:
        with Workdir(context, "check", job.start) as workdir:
            failed = checks.set_up(workdir)
        if not failed:
            return steps.finish(lease, "The setup works only after the merge, so no check could run before it.")
    if not job.request.needs_proof or trial.awaited:
        return _conclude(trial)
    if _can_be_corrected(trial) and (corrected := correct(trial)):
        new = corrected.job
        rating = rate_commands(
            {new.plan_settings.setup, *new.found_checks} - {job.plan_settings.setup, *job.found_checks}
        )
        if rating.reasons:
            return steps.await_approval_of_commands(lease, new.plan_settings, new.found, rating)
        second = try_commands(corrected, specs)
        if _is_better(second, trial):
            trial = second
            repeated = {check for spec in specs for check in (*spec.checks, *spec.interim_checks)}
            replaced = [check for check in job.found_checks if check in repeated and check not in new.found_checks]
            new.found = new.found.model_copy(update={"dropped": replaced})  # or no subtask could pass them
            steps.warn_once(lease, _correction_notice(new))
    trial = _without_what_cannot_run(trial, specs)
    settled = trial.context.job
    _remember(trial, tried_checks=bool(job.found_checks))
    steps.set_commands(lease, settled.plan_settings, settled.found)
    return _conclude(trial)


def _can_be_corrected(trial: Trial) -> bool:
    job = trial.context.job
    if job.found.corrected or not job.finds_commands:
        return False
    if job.setup_is_fixed:
        return any(check in job.found_checks for check in trial.missing)
    return bool(trial.setup_failure or trial.missing)


def _is_better(second: Trial, first: Trial) -> bool:
    if second.setup_failure or first.setup_failure:
        return not second.setup_failure
    return (second.obstacles, len(second.missing)) < (first.obstacles, len(first.missing))


def _correction_notice(job: Job) -> str:
    setup = f"`{job.plan_settings.setup}`" if job.plan_settings.setup else "none"
    found = f" Checks: {', '.join(f'`{check}`' for check in job.found_checks)}." if job.found_checks else ""
    return f"The commands in the plan did not work, and were corrected. Setup: {setup}.{found}"


def _without_what_cannot_run(trial: Trial, specs: Sequence[SubtaskSpec]) -> Trial:
    """Drops such commands, with a warning, unless they are the user's."""
    job, lease = trial.context.job, trial.context.lease
    dropped = []
    if trial.setup_failure:
        if job.setup_is_fixed:
            return trial
        dropped.append(str(job.plan_settings.setup))
        cause = trial.setup_failure.output.strip().rpartition("\n")[2][:300]
        steps.warn_once(lease, f"The setup `{dropped[0]}` fails, so the job goes on without it. {cause}".strip())
        # The planner's checks count on that setup, and no subtask could pass one that cannot run without it.
        planned = [check for spec in specs for check in (*spec.checks, *spec.interim_checks)]
        also_run = list(dict.fromkeys([*job.plan_settings.final_checks, *planned]))[:MAX_SUBTASK_CHECKS_TRIED]
        trial = try_commands(with_commands(trial.context, None, job.found_checks), specs, also_run)
        job = trial.context.job
    for check, missing in trial.missing.items():
        is_users = check in job.user_checks or (job.request.own_plan and check not in job.plan_settings.checks)
        if missing.need != Need.UNCLEAR and not is_users:
            dropped.append(check)
            steps.warn_once(lease, f"`{check}` needs {missing.name}, which is missing, so the job goes on without it.")
    kept = [check for check in job.plan_settings.checks if check not in dropped]
    settled = job.as_new(
        plan_settings=job.plan_settings.model_copy(update={"checks": kept}),
        found=job.found.model_copy(update={"dropped": [*job.found.dropped, *dropped]}),
    )
    return Trial(
        replace(trial.context, lease=replace(lease, job=settled)),
        failures=[failure for failure in trial.failures if failure.command in kept],
        missing={check: missing for check, missing in trial.missing.items() if check not in dropped},
    )


def _remember(trial: Trial, *, tried_checks: bool) -> None:
    """If a command was dropped, the next job looks for the checks again: the cause may have passed by then."""
    context, job = trial.context, trial.context.job
    if trial.setup_failure or not job.finds_commands:
        return
    worked = [] if job.found.dropped or trial.missing else job.found_checks
    fingerprint = CommandFinder(context).fingerprint
    project_memory.remember(context.lease, fingerprint, job.found.setup, worked if tried_checks else None)


def _conclude(trial: Trial) -> StepResult:
    job, lease, failures = trial.context.job, trial.context.lease, trial.failures
    if trial.awaited:
        return steps.finish(lease, f"The setup needs {trial.awaited}, which the plan has yet to write.")
    if trial.setup_failure:
        output = describe(trial.setup_failure)[-1500:]
        return steps.fail(lease, f"the setup `{job.plan_settings.setup}` fails on the untouched workspace:\n{output}")
    if lacking := sorted({one.name for one in trial.missing.values() if one.need == Need.PROGRAM}):
        advice = "Install it where the workers run, or in the plan's `setup`."
        return steps.fail(lease, f"the checks need the program {', '.join(lacking)}, which is missing. {advice}")
    if not failures:
        without = ", ".join(f"`{command}`" for command in job.found.dropped[:3])
        return steps.finish(lease, f"Going on without {without}." if without else "The setup and the checks work.")
    return steps.finish_with_failures(
        lease,
        f"Before any change: {checks.rejection(failures).headline}",
        [failure.command for failure in failures],
        f"These failed before the job changed anything:\n{checks.describe_failures(failures)}",
    )
