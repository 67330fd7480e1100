"""Shows that a job did what was asked: its final checks with and without the change, and then the final review."""

from collections.abc import Sequence
from functools import cached_property

from tierwork.config.files import prompt
from tierwork.orchestrator.briefs.review_briefs import StillFailing, UnderReview, for_final_reviewer
from tierwork.orchestrator.model.evidence import Evidence, Verdict
from tierwork.orchestrator.model.states import FINAL, EventKind
from tierwork.orchestrator.plans.programs import scripts
from tierwork.orchestrator.store import queries
from tierwork.orchestrator.store.tables import Subtask
from tierwork.routing.project.check_files import is_test_code, touches_tests
from tierwork.routing.project.check_output import failing_tests
from tierwork.routing.project.diff.red_flags import red_flags
from tierwork.routing.review_policy import WholeChange, final_review_due
from tierwork.routing.roles import find_role
from tierwork.workers.review.verdict import Reviewer, ask, reviewer_inputs
from tierwork.workers.runtime import checks
from tierwork.workers.runtime.checks import Failure
from tierwork.workers.runtime.context import TaskContext
from tierwork.workers.runtime.workdir import Workdir

FINAL_REVIEWER = "final-reviewer"
MAX_TURNS = 40
_TOOLS = ("read_file", "grep", "glob", "bash", "todo")


class Proof:
    """For the job's whole change as it is in `commit`, which these subtasks made. Call `check` first."""

    def __init__(self, context: TaskContext, commit: str, subtasks: Sequence[Subtask]) -> None:
        self._context, self._job, self._commit, self._subtasks = context, context.job, commit, subtasks
        self._commands = self._job.final_checks(subtasks)
        self.binding = context.commands.binding(self._commands)
        self.evidence = Evidence()
        self.still_failing: list[Failure] = []  # the excused checks that fail on the result too

    def check(self, *, retry: bool = False) -> list[Failure]:
        """Returns the binding checks that fail. With `retry`, they get a second run, which costs less than a repair."""
        context, commit, excused = self._context, self._commit, self._context.commands.excused
        failures = checks.run_checks(context, commit, self.binding, final=True)
        if retry and failures and not any(one.result.timed_out or one.in_setup for one in failures):
            failures = checks.run_checks(context, commit, [one.command for one in failures], final=True)
        results = checks.results(self.binding, failures)
        if not failures:
            self.still_failing = checks.run_checks(context, commit, excused, repeat_failures=False, final=True)
            results |= checks.results(excused, self.still_failing)
        passed = [command for command, result in results.items() if not result.exit_code]
        for command, fails in self._without_change(passed, is_final=not failures).items():
            results[command] = results[command].but(fails_without_change=fails)
        flaky = queries.load(context.lease.store, self._job.id).evidence.flaky
        self.evidence = Evidence(changed=bool(self._changes), checks=results, flaky=flaky)
        return failures

    def review(self, answer: str, *, verdict_due: bool = False, concerns: Sequence[str] = ()) -> Verdict | None:
        """None if there is independent evidence, so that no review is needed."""
        context, job, commands, flags = self._context, self._job, self._context.commands, self._red_flags()
        change = WholeChange(
            subtasks=len(self._subtasks),
            proven_by_user_check=any(
                check.origin.is_user and check.failed_before and self.evidence.proves(check.command)
                for check in commands.checks
            ),
            tests_untouched=not touches_tests(self._changes, self._scripts),
            red_flags=bool(flags),
            all_checks_sound=not (commands.excused or self.evidence.flaky or commands.dropped),
            verdict_due=verdict_due,
            added_to=bool(job.request.additions),
        )
        if not (tier := final_review_due(job.route, change, job.settings.review_tier)):
            return None
        judged = self._subtasks[0] if len(self._subtasks) == 1 else context.subtask
        work = UnderReview(
            diff=self._diff,
            report=answer,
            passed=self._passed,
            concerns=list(dict.fromkeys([*concerns, *flags, *self._weak_evidence()])),
            earlier_verdicts=queries.verdicts(context.lease.store, job.id, *(one.id for one in self._subtasks), FINAL),
        )
        inputs = reviewer_inputs(context, judged.id)
        brief = for_final_reviewer(inputs, self._subtasks, work, self._proven_by, self._compared_with_baseline())
        system = "\n\n".join([find_role("code-reviewer").card, prompt("base"), prompt("final_reviewer")])
        reviewer = Reviewer(FINAL_REVIEWER, tier, system, _TOOLS, MAX_TURNS, final=True)
        with Workdir(context, "work", self._commit, job.start) as workdir:
            return ask(workdir, reviewer, judged, brief, inputs.job.revision)

    @property
    def _passed(self) -> list[str]:
        return list(filter(self.evidence.passes, self._commands))

    @property
    def _proven_by(self) -> list[str]:
        return list(filter(self.evidence.proves, self._commands))

    @cached_property
    def _changes(self) -> dict[str, str]:
        changes = self._context.cache.repository.changes(self._job.start, self._commit)
        return {change.path: change.status for change in changes}

    @cached_property
    def _diff(self) -> str:
        diff = self._context.cache.repository.diff(self._job.start, self._commit) if self._changes else b""
        return diff.decode(errors="replace")

    @cached_property
    def _tests(self) -> list[str]:
        """The change's test files."""
        return [path for path in self._changes if is_test_code(path)]

    @property
    def _scripts(self) -> set[str]:
        return scripts({*self._commands, self._context.commands.setup or ""})

    def _without_change(self, passed: Sequence[str], *, is_final: bool) -> dict[str, bool]:
        """For each of these checks of which it can be told, whether it fails without the change."""
        context, merge = self._context, self._job.starting_merge
        if not self._job.request.task:  # the baseline stands in for that run, if it ran the same tests
            fixed = [command for command in passed if command in context.commands.failed_before]
            return dict.fromkeys(fixed, True) if fixed and not touches_tests(self._changes, self._scripts) else {}
        if not (is_final and passed and self._changes):
            return {}
        start = (merge and merge.resolved) or self._job.start  # conflict markers would make any check fail
        commit = context.cache.repository.overlay(start, self._commit, self._tests)
        kind = EventKind.CHECK_WITHOUT_CHANGE
        failures = checks.run_checks(context, commit, passed, kind=kind, repeat_failures=False, final=True)
        return {command: bool(result.exit_code) for command, result in checks.results(passed, failures).items()}

    def _red_flags(self) -> list[str]:
        repository = self._context.cache.repository

        def versions(path: str) -> tuple[str, str]:
            return repository.text(self._job.start, path), repository.text(self._commit, path)

        flags = red_flags(self._changes, self._diff, [], self._scripts, versions)
        return flags + checks.doubtful_passes(self._context, self._commit, self._passed)

    def _weak_evidence(self) -> list[str]:
        concerns = [f"`{command}` has both failed and passed on the same files." for command in self.evidence.flaky]
        concerns += (f"`{one.what}` {one.why}, so the job ran without it." for one in self._context.commands.dropped)
        if self._tests and self._passed and not self._proven_by:
            concerns.append(f"The new or changed tests pass without the change too: {', '.join(self._tests[:20])}")
        elif self._tests and not self._passed:
            concerns.append("No check ran the new or changed tests.")
        return concerns

    def _compared_with_baseline(self) -> list[StillFailing]:
        compared = []
        for failure in self.still_failing:
            earlier = checks.earlier_result(self._context, self._job.baseline, failure.command)
            before, now = earlier.full_output if earlier else "", failure.result.full_output
            known = set(failing_tests(before))
            new = [name for name in failing_tests(now) if name not in known]
            compared.append(StillFailing(failure.command, before, now, new))
        return compared
