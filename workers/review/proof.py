"""Shows that a job did what was asked: by its checks and tests, and then by the final review."""

from collections.abc import Sequence
from functools import cached_property

from tierwork.orchestrator.briefs.briefs import step_prompt
from tierwork.orchestrator.briefs.review_briefs import StillFailing, UnderReview, for_final_reviewer
from tierwork.orchestrator.engine.outcomes import Rejection
from tierwork.orchestrator.model.evidence import Evidence, Verdict
from tierwork.orchestrator.model.states import FINAL
from tierwork.orchestrator.store import queries
from tierwork.orchestrator.store.tables import Subtask
from tierwork.routing.project.check_files import has_tests, touches_tests
from tierwork.routing.project.diff.red_flags import red_flags
from tierwork.routing.review_policy import WholeChange, final_review_due
from tierwork.routing.roles import find_role
from tierwork.workers.review.comparison import Comparison
from tierwork.workers.review.verdict import Reviewer, ask, reviewer_inputs
from tierwork.workers.runtime import checks
from tierwork.workers.runtime.context import TaskContext
from tierwork.workers.runtime.workdir import Workdir
from tierwork.workers.tools import registry, shell

FINAL_REVIEWER = "final-reviewer"
MAX_TURNS = 40


class Proof:
    """For all that the job's branch would carry at `commit` and that no review has passed. Call `check` first."""

    def __init__(self, context: TaskContext, commit: str, subtasks: Sequence[Subtask]) -> None:
        self._context, self._job, self._commit, self._subtasks = context, context.job, commit, subtasks
        self._compared = Comparison(context, commit, self._job.final_checks(subtasks))
        self.evidence = Evidence()

    def check(self, *, retry: bool = False) -> Rejection | None:
        """No reviewer can waive what this finds."""
        compared = self._compared
        rejection = compared.run(retry=retry)
        flaky = queries.load(self._context.lease.store, self._job.id).evidence.flaky
        changed = bool(compared.changes)
        self.evidence = Evidence(
            changed=changed, checks=compared.results, tests=compared.tests, left_out=compared.left_out, flaky=flaky
        )
        return rejection

    def review(self, answer: str, *, verdict_due: bool = False, concerns: Sequence[str] = ()) -> Verdict | None:
        """None if there is independent evidence, so that no review is needed."""
        context, job, commands, flags = self._context, self._job, self._context.commands, self._red_flags()
        change = WholeChange(
            subtasks=len(self._subtasks),
            proven_by_user_check=any(
                check.origin.is_user and check.failed_before and self.evidence.proves(check.command)
                for check in commands.checks
            ),
            tests_untouched=not touches_tests(self._compared.changes, self._compared.scripts),
            red_flags=bool(flags),
            all_checks_sound=not (commands.excused or self.evidence.flaky or commands.dropped),
            verdict_due=verdict_due,
            goes_beyond_task=bool(job.request.additions or job.request.carried),
        )
        if not (tier := final_review_due(job.route, change, job.settings.review_tier)):
            return None
        judged = self._subtasks[0] if len(self._subtasks) == 1 else context.subtask
        work = UnderReview(
            diff=self._diff,
            report=answer,
            passed=list(filter(self.evidence.passes, self.evidence.checks)),
            concerns=list(dict.fromkeys([*concerns, *flags, *self._weak_evidence()])),
            earlier_verdicts=queries.verdicts(context.lease.store, job.id, *(one.id for one in self._subtasks), FINAL),
        )
        inputs = reviewer_inputs(context, judged.id)
        brief = for_final_reviewer(inputs, self._subtasks, work, self.evidence, self._still_failing())
        system = step_prompt(find_role("code-reviewer"), "final_reviewer", "final_review")
        start = job.unreviewed_since
        with Workdir(context, "work", self._commit, start) as workdir, Workdir(context, "work", start) as before:
            tools = [
                *registry.named("read_file", "grep", "glob", "bash"),
                *([shell.before(before)] if self._diff else []),
            ]
            reviewer = Reviewer(FINAL_REVIEWER, tier, system, tools, MAX_TURNS, final=True)
            return ask(workdir, reviewer, judged, brief, inputs.job.revision)

    @cached_property
    def _diff(self) -> str:
        if not self._compared.changes:
            return ""
        return self._context.cache.repository.diff(self._job.unreviewed_since, self._commit).decode(errors="replace")

    def _red_flags(self) -> list[str]:
        repository, compared = self._context.cache.repository, self._compared

        def versions(path: str) -> tuple[str, str]:
            return repository.text(self._job.unreviewed_since, path), repository.text(self._commit, path)

        flags = red_flags(compared.changes, self._diff, [], compared.scripts, versions)
        flags += checks.doubtful_passes(self._context, self._commit, filter(self.evidence.passes, self.evidence.checks))
        if (tests := self.evidence.tests) and tests.removed:
            flags.append(f"These tests ran before, and are skipped or gone now: {', '.join(tests.removed[:40])}")
        return flags

    def _weak_evidence(self) -> list[str]:
        evidence, commands, test_files = self.evidence, self._context.commands, self._compared.test_files
        concerns = [f"`{command}` has both failed and passed on the same files." for command in evidence.flaky]
        concerns += (f"`{one.what}` {one.why}, so the job ran without it." for one in commands.dropped)
        results = evidence.checks.values()
        if test_files and not results:
            concerns.append("No check ran the new or changed tests.")
        elif test_files and all(result.fails_without_change is False for result in results):
            concerns.append(f"The new or changed tests pass without the change too: {', '.join(test_files[:20])}")
        is_untested = evidence.changed and not test_files and not any(result.fails_without_change for result in results)
        if is_untested and has_tests(self._context.cache.repository.files(self._commit)):
            concerns.append("The project has tests, but the change adds none and fixes none.")
        return concerns

    def _still_failing(self) -> list[StillFailing]:
        return [
            StillFailing(command, one.before.result.full_output if one.before else "", one.now.result.full_output)
            for command, one in self._compared.checks.items()
            if one.now.failed
        ]
