"""Runs checks, each in a fresh checkout of one commit, and keeps the evidence."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from tierwork.orchestrator.engine import check_runs
from tierwork.orchestrator.engine.outcomes import Rejection
from tierwork.orchestrator.model.evidence import CheckResult
from tierwork.orchestrator.model.states import EventKind
from tierwork.orchestrator.store.tables import CheckRun
from tierwork.routing.project.check_output import doubt_about_pass, shows_a_pass, summaries, without_repeats
from tierwork.routing.project.missing import Missing, Need, common_cause, runs_tests, stopped_before_tests
from tierwork.routing.project.suite_results import SuiteResults
from tierwork.workers.runtime import suites
from tierwork.workers.runtime.context import TaskContext
from tierwork.workers.runtime.workdir import Workdir, describe, event_data, event_text, needs_slot
from tierwork.workers.sandbox.launch import shorten
from tierwork.workers.sandbox.sandbox import CommandResult

AT_ONCE = 4
MOST_DESCRIBED = 4
TAIL_OF_A_PASS = 2_000  # characters


@dataclass(frozen=True)
class Run:
    command: str
    result: CommandResult
    tests: SuiteResults | None = None  # None if it reports none
    in_setup: bool = False  # the setup failed, so `result` is the setup's
    repeats: bool = False  # the run before it on these files came to the same

    @property
    def failed(self) -> bool:
        return bool(self.result.exit_code)

    def __str__(self) -> str:
        preface = "The setup before it failed:\n" if self.in_setup else ""
        return f"$ {self.command}\n{preface}{describe(self.result)}"


def run_checks(
    context: TaskContext,
    commit: str,
    commands: Iterable[str],
    *,
    kind: EventKind = EventKind.CHECK,
    repeat_failures: bool = True,
    final: bool = False,
) -> list[Run]:
    """Each distinct command runs once, unless it has passed on the same files before.

    No check sees what another, or an agent, left behind. With `final`, none counts on a build that may be stale.
    """

    def check(command: str) -> Run:
        context.pause()
        tree = context.cache.repository.tree(commit)
        earlier = check_runs.latest(context.lease.store, context.job, tree, context.commands, command, final=final)
        if earlier and not (earlier.exit_code and repeat_failures):
            result, tests, key, reused = _as_result(earlier), earlier.tests, earlier.key, True
            repeats = earlier.repeats
        else:
            with Workdir(context, "check", commit) as workdir:
                if failed := set_up(workdir, final=final):
                    return Run(command, failed, in_setup=True)
                (result, tests), reused = suites.run_check(workdir, command), False
                workdir.keep_bytecode(command)
                key = check_runs.key(context.job, context.commands, command, final=workdir.suits_final_checks)
            repeats = bool(earlier and (earlier.exit_code, earlier.tests) == (result.exit_code, tests))
        stored = CheckRun(
            job_id=context.job.id,
            tree=tree,
            key=key,
            exit_code=result.exit_code,
            seconds=result.seconds,
            timed_out=result.timed_out,
            output=result.full_output if reused else _to_store(result),
            tests=tests,
            repeats=repeats,
        )
        data = event_data(command, result, commit, tree) | {"reused": reused}
        check_runs.save(context.lease, stored, kind, event_text(command, result, reused=reused), data)
        return Run(command, result, tests, repeats=repeats)

    # Where each checkout needs a `setup` of its own, checks take turns, so that they can share one.
    with ThreadPoolExecutor(1 if needs_slot(context) else AT_ONCE) as pool:
        return list(pool.map(check, dict.fromkeys(commands)))


def results(runs: Iterable[Run]) -> dict[str, CheckResult]:
    """The runs as evidence. A check that the setup kept from running has shown nothing."""
    return {
        run.command: CheckResult(exit_code=run.result.exit_code, tests_passed=run.tests.passed if run.tests else None)
        for run in runs
        if not run.in_setup
    }


def no_test_passes(runs: Sequence[Run], users_own: Collection[str], missing: Mapping[str, Missing] = {}) -> str | None:
    """Why, in one line, if checks that are not the user's own were to run tests, and not one passes."""
    if any(map(_some_test_passes, runs)):
        return None
    for run in (run for run in runs if run.command not in users_own):
        lacking = missing.get(run.command)
        if lacking and lacking.need != Need.UNCLEAR and (run.tests or runs_tests(run.command)):
            return f"`{run.command}` needs {lacking.name}, which is missing."
        if run.tests or (
            run.failed and runs_tests(run.command) and stopped_before_tests(run.command, run.result.output)
        ):
            cause = common_cause(run.result.full_output) if run.failed else "It skips every test, or finds none."
            return f"no test passes in `{run.command}`. {cause}".strip()
    return None


def _some_test_passes(run: Run) -> bool:
    if run.tests:
        return bool(run.tests.passed)
    return shows_a_pass(run.result.full_output) if run.failed else runs_tests(run.command)


def earlier_run(context: TaskContext, commit: str, command: str) -> Run | None:
    """What the check came to when it last ran on these files."""
    tree = context.cache.repository.tree(commit)
    run = check_runs.latest(context.lease.store, context.job, tree, context.commands, command)
    return Run(command, _as_result(run), run.tests) if run else None


def _as_result(run: CheckRun) -> CommandResult:
    output = shorten(run.output, len(run.output.encode()))
    return CommandResult(run.exit_code, output, run.seconds, run.timed_out, run.output)


def doubtful_passes(context: TaskContext, commit: str, commands: Iterable[str]) -> list[str]:
    """A red flag for each of these checks that passed on `commit` without showing that its tests did."""
    flags = []
    for command in dict.fromkeys(commands):
        now, before = (earlier_run(context, one, command) for one in (commit, context.job.start))
        earlier_output = before.result.full_output if before else ""
        if now and (doubt := doubt_about_pass(command, now.result.full_output, earlier_output)):
            flags.append(doubt)
    return flags


def _to_store(result: CommandResult) -> str:
    """Of a pass, only the end is kept, and the test runners' totals wherever they were."""
    if result.exit_code:
        return result.full_output
    tail = result.full_output[-TAIL_OF_A_PASS:]
    in_tail = summaries(tail)
    return "\n".join([*(total for total in summaries(result.full_output) if total not in in_tail), tail])


def set_up(workdir: Workdir, *, final: bool = False) -> CommandResult | None:
    """The result of the plan's `setup`, if it failed."""
    result = workdir.set_up(final=final)
    return result if result and result.exit_code else None


def rejection(failures: Sequence[Run], kind: str = "check") -> Rejection:
    named = ", ".join(f"`{failure.command}`" for failure in failures[:3])
    more = f" and {len(failures) - 3} more" if len(failures) > 3 else ""
    headline = f"The {kind}{'s' if len(failures) > 1 else ''} {named}{more} failed."
    return Rejection(headline, describe_failures(failures), [failure.command for failure in failures])


def describe_failures(failures: Sequence[Run]) -> str:
    """For a brief: each command with its failing tests and their causes. What two of them share is shown once."""
    text = ""
    for failure in failures[:MOST_DESCRIBED]:
        text += f"{without_repeats(str(failure), text)}\n\n"
    if others := failures[MOST_DESCRIBED:]:
        text += f"These failed too: {', '.join(f'`{failure.command}`' for failure in others)}"
    return text.rstrip()
