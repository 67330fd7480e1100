"""Runs the final checks on a job's result, on its baseline and without its change, and compares them test by test."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from tierwork.orchestrator.briefs.fitting import listing
from tierwork.orchestrator.engine.outcomes import Rejection
from tierwork.orchestrator.model.evidence import CheckResult, Tests
from tierwork.orchestrator.model.states import EventKind
from tierwork.orchestrator.plans.programs import scripts
from tierwork.routing.project import regressions
from tierwork.routing.project.check_files import has_tests, is_test_code, touches_tests
from tierwork.routing.project.diff.red_flags import only_gains_tests
from tierwork.routing.project.packages import package_of
from tierwork.routing.project.regressions import ChangedTests, Regressions
from tierwork.routing.project.suite_results import Outcome, SuiteResults
from tierwork.workers.runtime import checks
from tierwork.workers.runtime.checks import Run, no_test_passes
from tierwork.workers.runtime.context import TaskContext

MOST_NAMES = 1000  # of each list of tests that is stored
_MOST_TOLD = 40


class CannotTest(Exception):
    """The tests of a package that the change affects run neither with it nor without it."""


@dataclass
class Compared:
    """One check."""

    now: Run
    before: Run | None = None
    regressions: Regressions = field(default_factory=Regressions)
    fails_without_change: bool | None = None
    fixed: list[str] = field(default_factory=list)
    new: list[str] = field(default_factory=list)  # they pass, and could not even be loaded without the change


class Comparison:
    def __init__(self, context: TaskContext, commit: str, commands: Sequence[str]) -> None:
        self._context, self._job, self._commit, self._commands = context, context.job, commit, commands
        self._repository = context.cache.repository
        self.changes = self._changes_since(self._job.unreviewed_since)
        self.test_files = [path for path in self.changes if is_test_code(path)]
        self.scripts = scripts({*commands, context.commands.setup or ""})
        self.checks: dict[str, Compared] = {}
        changed = self._changes_since(self._job.baseline) if self._job.starting_merge else self.changes
        self.left_out = context.commands.unaffected_by(changed)

    def run(self, *, retry: bool) -> Rejection | None:
        """What keeps the result from passing. With `retry`, a check runs again: that is cheaper than a repair."""
        commands = self._context.commands
        due = [command for command in self._commands if command not in self.left_out]
        self._compare(commands.binding(due), repeat_failures=True)
        if not self._faults():
            self._compare([command for command in due if command in commands.excused], repeat_failures=False)
        self._require_tests_to_run()
        again = [
            one.now for one in self._faults() if one.now.failed and (retry or commands.may_excuse(one.now.command))
        ]
        if not any(run.result.timed_out or run.in_setup for run in again):
            self._compare([run.command for run in again], repeat_failures=True)
        if faults := self._faults():
            return self._rejection(faults)
        if self._job.request.task:
            self._run_without_change()
        else:
            self._let_baseline_stand_in()
        return None

    @property
    def results(self) -> dict[str, CheckResult]:
        ran = checks.results([one.now for one in self.checks.values()])
        return {
            command: result.but(
                failed_before=self._failed_before(self.checks[command]),
                fails_without_change=self.checks[command].fails_without_change,
            )
            for command, result in ran.items()
        }

    @property
    def tests(self) -> Tests | None:
        """The unnamed tests of a subtask's check are left out, since the project's checks may run them too."""
        compared, project_wide = self.checks.values(), self._context.commands.all_checks
        suites = {one.now.command: one.now.tests for one in compared if one.now.tests}
        if not suites:
            return None
        counted = [one for one in suites if one in project_wide] or [max(suites, key=lambda one: suites[one].passed)]
        total = regressions.union([one if name in counted else SuiteResults(one.tests) for name, one in suites.items()])
        names = {
            "fixed": [name for one in compared for name in one.fixed],
            "new": [name for one in compared for name in one.new],
            "broken": [name for one in compared for name in one.regressions.broken],
            "removed": [name for one in compared for name in one.regressions.removed],
        }
        listed = {kind: list(dict.fromkeys(found))[:MOST_NAMES] for kind, found in names.items()}
        return Tests(passed=total.passed, failed=total.failed, skipped=total.skipped, **listed)

    def _failed_before(self, one: Compared) -> bool:
        return one.before.failed if one.before else one.now.command in self._context.commands.failed_before

    def _require_tests_to_run(self) -> None:
        """Preflight does not know for sure which packages a task will change, so it may have let one pass."""
        commands = self._context.commands
        for package in commands.packages if self._job.request.task else []:
            own = [one for command, one in self.checks.items() if package_of(commands.packages, command) == package]
            runs = [run for one in own for run in (one.now, one.before) if run]
            files = (path for path in self._repository.files(self._commit) if path.startswith(f"{package.path}/"))
            if (cause := no_test_passes(runs, commands.user_checks)) and has_tests(files):
                raise CannotTest(f"the tests of {package.path} cannot run: {cause}")

    def _faults(self) -> list[Compared]:
        """The user's own plan says itself what must hold, so there the tests are only reported."""
        commands, runs = self._context.commands, [one.now for one in self.checks.values()]
        # Preflight lets a suite pass that may be red for lack of the task's code. With that code, some test must pass.
        is_tested = not self._job.request.task or commands.untested or not no_test_passes(runs, commands.user_checks)

        def is_fault(one: Compared) -> bool:
            is_excused = commands.may_excuse(one.now.command) and self._failed_before(one)
            is_excused = is_excused and bool(is_tested or not one.now.tests or not one.now.tests.failed)
            return (one.now.failed and not is_excused) or bool(self._job.request.task and one.regressions.broken)

        return list(filter(is_fault, self.checks.values()))

    def _rejection(self, faults: Sequence[Compared]) -> Rejection:
        broken = {name: how for one in faults for name, how in one.regressions.broken.items()}
        failures, commands = [one.now for one in faults if one.now.failed], [one.now.command for one in faults]
        if not broken:
            return checks.rejection(failures, "final check")
        lines = [f"{name} {how}" for name, how in broken.items()]
        more = f", and {len(lines) - 3:,} more" if len(lines) > 3 else ""
        advice = (
            "Every test that ran before must still run, and every new one must pass; a skipped test does not pass. "
            "If the task makes a test obsolete, change or delete that test itself."
        )
        detail = [listing("Broken tests:", lines[:_MOST_TOLD]), advice, checks.describe_failures(failures)]
        headline = f"It breaks tests: {', '.join(lines[:3])}{more}."
        return Rejection(headline, "\n\n".join(detail).strip(), commands, list(broken)[:MOST_NAMES])

    def _compare(self, commands: Sequence[str], *, repeat_failures: bool) -> None:
        for now in checks.run_checks(
            self._context, self._commit, commands, repeat_failures=repeat_failures, final=True
        ):
            self.checks[now.command] = compared = Compared(now, self._baseline(now))
            if compared.before and not now.in_setup:
                merged = bool(self._job.starting_merge)
                compared.regressions = regressions.regressions(
                    compared.before.tests, now.tests, self._change, merged=merged
                )

    def _baseline(self, now: Run) -> Run | None:
        """Preflight has run the project's checks there. Another is run only if its tests leave something open."""
        job = self._job
        commit = job.baseline if job.starting_merge else job.unreviewed_since
        if earlier := checks.earlier_run(self._context, commit, now.command):
            return earlier
        is_project_wide = now.command in self._context.commands.all_checks
        is_open = now.tests and (is_project_wide or now.tests.skipped or now.tests.failed)
        if not self._context.commands.excuses_failures or not (is_open or (is_project_wide and now.failed)):
            return None
        (before,) = checks.run_checks(self._context, commit, [now.command], kind=EventKind.CHECK_WITHOUT_CHANGE)
        return None if before.in_setup else before

    def _run_without_change(self) -> None:
        """On the starting commit, with the change's test files laid over it. A failure counts only if it repeats."""
        passing = [command for command, one in self.checks.items() if not one.now.failed or one.now.tests]
        if not passing or not self.changes:
            return
        merge = self._job.starting_merge
        start = (merge and merge.resolved) or self._job.unreviewed_since  # conflict markers would make any check fail
        commit = self._repository.overlay(start, self._commit, self.test_files)

        def run(commands: Sequence[str], *, repeat: bool) -> list[Run]:
            kind = EventKind.CHECK_WITHOUT_CHANGE
            return checks.run_checks(self._context, commit, commands, kind=kind, repeat_failures=repeat, final=True)

        failed = [without for without in run(passing, repeat=False) if self._note(without).fails_without_change]
        for again in run([without.command for without in failed if not without.repeats], repeat=True):
            fixed = self.checks[again.command].fixed
            compared = self._note(again)
            compared.fixed = [name for name in compared.fixed if name in fixed]
            if fixed and not compared.fixed:
                compared.fails_without_change = None

    def _let_baseline_stand_in(self) -> None:
        """It does for the tests that the change left alone."""
        for one in self.checks.values():
            if one.before and one.before.failed and self.changes:
                self._note(one.before)
                one.fixed = [name for name in one.fixed if not regressions.in_files([name], self._change.rewritten)]
                if touches_tests(self.changes, self.scripts):
                    one.fails_without_change = None

    def _note(self, without: Run) -> Compared:
        """A run that timed out, or whose tests could not be loaded, shows nothing about the change."""
        compared = self.checks[without.command]
        then, now = without.tests, compared.now.tests
        compared.fails_without_change, compared.fixed = None if without.failed else False, []
        if not without.failed or without.in_setup or without.result.timed_out:
            return compared
        if now and (not then or then.named(Outcome.UNLOADABLE)):
            unseen = (name for name in now.named(Outcome.PASSED) if not then or name not in then.tests)
            compared.new = regressions.in_files(unseen, self._change.written)
        if then and now:
            compared.fixed = regressions.now_passing(then.named(Outcome.FAILED), then, now)
        # Where the tests do not explain its failure, or nothing can be read, the exit status has to do.
        by_status = bool(then.passed and not then.failed) if then else not now
        compared.fails_without_change = bool(compared.fixed) or by_status or None
        return compared

    @cached_property
    def _change(self) -> ChangedTests:
        """What an update's merge does to a test is open to see too."""
        job, text = self._job, self._repository.text
        before = job.baseline if job.starting_merge else job.unreviewed_since

        def with_tests(changes: Mapping[str, str]) -> list[str]:
            return [path for path in changes if is_test_code(path) or path.endswith(".rs")]

        changed = self._changes_since(before)
        old = {path: text(before, path) for path in with_tests(changed) if changed[path] != "added"}
        rewritten = {path: was for path, was in old.items() if not only_gains_tests(was, text(self._commit, path))}
        written = {path: text(self._commit, path) for path in with_tests(self.changes)}
        return ChangedTests(rewritten, written, changed.keys() - with_tests(changed))

    def _changes_since(self, commit: str) -> dict[str, str]:
        return {change.path: change.status for change in self._repository.changes(commit, self._commit)}
