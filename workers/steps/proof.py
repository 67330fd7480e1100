"""Shows that a job did what was asked: its final checks with and without the change, and then the final review."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from tierwork.config.files import prompt
from tierwork.config.schema import Tier
from tierwork.orchestrator.briefs.review_briefs import StillFailing, UnderReview, for_final_reviewer
from tierwork.orchestrator.domain.states import FINAL, EventKind
from tierwork.orchestrator.plans.programs import scripts
from tierwork.orchestrator.store import check_runs, queries
from tierwork.orchestrator.store.tables import Subtask
from tierwork.routing.check_files import is_test_code, touches_tests
from tierwork.routing.check_output import failing_tests
from tierwork.routing.diff.red_flags import red_flags
from tierwork.routing.review_policy import WholeChange, final_review_due
from tierwork.routing.roles import find_role
from tierwork.workers.runtime.context import TaskContext
from tierwork.workers.runtime.workdir import Workdir
from tierwork.workers.steps import checks
from tierwork.workers.steps.checks import Failure
from tierwork.workers.steps.verdict import Reviewer, Verdict, ask, reviewer_inputs

FINAL_REVIEWER = "final-reviewer"
MAX_TURNS = 40
_TOOLS = ("read_file", "grep", "glob", "bash", "todo")


@dataclass(frozen=True)
class FinalVerdict:
    tier: Tier
    verdict: Verdict


class Proof:
    """For the job's whole change as it is in `commit`, which these subtasks made. Call `check` first."""

    def __init__(self, context: TaskContext, commit: str, subtasks: Sequence[Subtask]) -> None:
        self._context, self._job, self._commit, self._subtasks = context, context.job, commit, subtasks
        own = [check for subtask in subtasks for check in subtask.spec.checks]
        self.binding = self._job.binding([*self._job.plan_settings.final_checks, *own])
        self._passed: list[str] = []
        self._proven_by: list[str] = []
        self.still_failing: list[Failure] = []  # the excused checks that fail on the result too

    def check(self, *, retry: bool = False) -> list[Failure]:
        """Returns the binding checks that fail. With `retry`, they get a second run, which costs less than a repair."""
        context, commit, excused = self._context, self._commit, self._job.excused_checks
        failures = checks.run_checks(context, commit, self.binding, final=True)
        if retry and failures and not any(one.result.timed_out or one.in_setup for one in failures):
            failures = checks.run_checks(context, commit, [one.command for one in failures], final=True)
        if failures:
            return failures
        self.still_failing = checks.run_checks(context, commit, excused, repeat_failures=False, final=True)
        failing = {failure.command for failure in self.still_failing}
        self._passed = [command for command in (*self.binding, *excused) if command not in failing]
        if self._job.request.needs_proof and self._passed and self._changes:
            self._proven_by = self._failing_without_change()
        return []

    def review(self, answer: str, *, verdict_due: bool = False, concerns: Sequence[str] = ()) -> FinalVerdict | None:
        """None if there is independent evidence, so that no review is needed."""
        context, job, store = self._context, self._job, self._context.lease.store
        flags, flaky = self._red_flags(), check_runs.flaky(store, job.id)
        change = WholeChange(
            subtasks=len(self._subtasks),
            proven_by_user_check=any(one in job.failed_before and one in self._proven_by for one in job.user_checks),
            tests_untouched=not touches_tests(self._changes, self._scripts),
            red_flags=bool(flags),
            all_checks_sound=not (job.excused_checks or flaky or job.found.dropped),
            verdict_due=verdict_due,
            added_to=bool(job.request.additions),
        )
        if not (tier := final_review_due(job.route, change, job.settings.review_tier)):
            return None
        of = self._subtasks[0].id if len(self._subtasks) == 1 else FINAL
        work = UnderReview(
            diff=self._diff,
            report=answer,
            passed=self._passed,
            concerns=list(dict.fromkeys([*concerns, *flags, *self._weak_evidence(flaky)])),
            earlier_verdicts=queries.verdicts(store, job.id, FINAL, *(one.id for one in self._subtasks)),
        )
        inputs = reviewer_inputs(context, of)
        brief = for_final_reviewer(inputs, self._subtasks, work, self._proven_by, self._compared_with_baseline())
        system = "\n\n".join([find_role("code-reviewer").card, prompt("base"), prompt("final_reviewer")])
        reviewer = Reviewer(FINAL_REVIEWER, tier, system, _TOOLS, MAX_TURNS, final=True)
        with Workdir(context, "work", self._commit, job.start) as workdir:
            return FinalVerdict(tier, ask(workdir, reviewer, of, brief, inputs.job.revision))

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
        return scripts({*self._passed, self._job.plan_settings.setup or ""})

    def _failing_without_change(self) -> list[str]:
        """A check that the setup kept from running has shown nothing."""
        context, merge = self._context, self._job.own_merge
        start = (merge and merge.resolved) or self._job.start  # conflict markers would make any check fail
        commit = context.cache.repository.overlay(start, self._commit, self._tests)
        kind = EventKind.CHECK_WITHOUT_CHANGE
        failures = checks.run_checks(context, commit, self._passed, kind=kind, repeat_failures=False, final=True)
        return [failure.command for failure in failures if not failure.in_setup]

    def _red_flags(self) -> list[str]:
        repository = self._context.cache.repository

        def versions(path: str) -> tuple[str, str]:
            return repository.text(self._job.start, path), repository.text(self._commit, path)

        flags = red_flags(self._changes, self._diff, [], self._scripts, versions)
        return flags + checks.doubtful_passes(self._context, self._commit, self._passed)

    def _weak_evidence(self, flaky: Sequence[str]) -> list[str]:
        concerns = [f"`{command}` has both failed and passed on the same files." for command in flaky]
        concerns += (
            f"`{command}` did not work here, so the job ran without it." for command in self._job.found.dropped
        )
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
