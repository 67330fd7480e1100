"""A job's stored evidence as reports show it: which of its checks and verdicts speak for the result as it stands."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from tierwork.orchestrator.model.evidence import Verdict
from tierwork.orchestrator.model.states import FINAL, REWORK, SubtaskState
from tierwork.orchestrator.store.queries import JobView
from tierwork.orchestrator.store.tables import Subtask


@dataclass(frozen=True)
class RequirementStatus:
    text: str
    met: bool
    evidence: str
    tried: bool


@dataclass(frozen=True)
class Counts:
    passed: int
    failed: int
    skipped: int


@dataclass(frozen=True)
class NotRun:
    what: str
    why: str


@dataclass(frozen=True)
class EvidenceStatus:
    passed: list[str]
    proven_by: list[str]
    already_failing: list[str]
    flaky: list[str]
    reviewed: bool
    requirements: list[RequirementStatus]
    notes: list[str]
    tests: Counts | None
    fixed: list[str]
    broken: list[str]
    not_run: list[NotRun]
    confidence: float | None
    open_points: list[str]
    needs_a_look: str | None


class EvidenceView:
    def __init__(self, view: JobView) -> None:
        self.view, self._job, self.stored = view, view.job, view.job.evidence
        self.done = [subtask for subtask in view.subtasks if subtask.state == SubtaskState.DONE]
        self.commands = [check for check in view.job.final_checks(self.done) if check not in self.stored.left_out]

    @cached_property
    def status(self) -> EvidenceStatus:
        stored, approvals, last = self.stored, self._approvals(), self.stored.final_review
        listing = approvals or ([last] if last and not last.passed else [])
        requirements = {one.text: one for verdict in listing for one in verdict.requirements}
        passing = (one for row in (*self.view.subtasks, *self.view.steps) for one in row.verdicts if one.passed)
        tests, review = stored.tests, self.final_verdict
        rejected = (name for failures in stored.rejected.values() for name in failures.tests)
        return EvidenceStatus(
            passed=[] if self.work_is_missing else list(filter(stored.passes, self.commands)),
            proven_by=list(filter(stored.proves, self.commands)),
            already_failing=[check for check in filter(stored.fails, self.commands) if self._failed_before(check)],
            flaky=stored.flaky,
            reviewed=bool(approvals),
            requirements=[RequirementStatus(**dict(one)) for one in requirements.values()],
            notes=list(dict.fromkeys(finding for verdict in passing for finding in verdict.findings)),
            tests=Counts(tests.passed, tests.failed, tests.skipped) if tests and not self.work_is_missing else None,
            fixed=tests.fixed if tests else [],
            broken=list(dict.fromkeys([*(tests.broken if tests else []), *rejected])),
            not_run=self._not_run(),
            confidence=review.confidence if review else None,
            open_points=review.open_points if review else [],
            needs_a_look=self._job.needs_a_look,
        )

    def _failed_before(self, check: str) -> bool:
        return self.stored.checks[check].failed_before or check in self._job.commands.failed_before

    def _not_run(self) -> list[NotRun]:
        """Until the job ends, only what it has given up."""
        causes = {one.what: f"It {one.why}." for one in self._job.commands.dropped}
        causes |= {check: f"It {why}." for check, why in self.stored.left_out.items()}
        if self._job.ended_at:
            failed = {check for failures in self.stored.rejected.values() for check in failures.checks}
            for one in (one for one in self.view.subtasks if one.state != SubtaskState.DONE):
                left = (check for check in one.spec.checks if check not in failed and check not in self.commands)
                causes = dict.fromkeys(left, f"Its subtask {one.id} was not done.") | causes
            unrun = (check for check in self.commands if check not in self.stored.checks and check not in failed)
            causes |= dict.fromkeys(unrun, "It has not run on the result.")
        return [NotRun(what, why) for what, why in causes.items()]

    @property
    def all_checks(self) -> list[str]:
        """All that the job was to pass, had it done all of its work."""
        checks = [*self._job.final_checks(self.view.subtasks), *(one.what for one in self.status.not_run)]
        return [check for check in dict.fromkeys(checks) if check not in self.stored.left_out]

    @cached_property
    def work_is_missing(self) -> bool:
        """Whether nothing was changed, although the job has subtasks that write."""
        return not self.stored.changed and any(self._job.role(one.spec).writes for one in self.view.subtasks)

    @cached_property
    def final_verdict(self) -> Verdict | None:
        """The final review of the result as it stands, whether it passed or not."""
        last = self.stored.review_of(self._job.head)
        return last if last and last.of in (FINAL, *(subtask.id for subtask in self.done)) else None

    def is_outdated(self, verdict: Verdict, subtask: Subtask) -> bool:
        """Whether the subtask's files were changed after this verdict on it."""
        age = self._ages.get(verdict.commit, self._ages.get(str(subtask.work), 0))
        return any(self._path_ages.get(path, age) < age for path in subtask.changed_paths)

    def _approvals(self) -> list[Verdict]:
        """The verdicts that passed the whole change as it stands."""
        planned = [subtask for subtask in self.view.subtasks if subtask.kind not in REWORK]
        verdicts, carried = [], self._job.request.carried
        if self.final_verdict:
            verdicts = [self.final_verdict]
        elif len(planned) == 1 and planned[0] in self.done and planned[0].work == self._job.head and not carried:
            verdicts = planned[0].last_verdicts
        return verdicts if all(verdict.passed for verdict in verdicts) else []

    @cached_property
    def _changes(self) -> list[Subtask]:
        """The subtasks that made the job's commits, newest first."""

        def history(commit: str | None) -> Iterator[Subtask]:
            authors = {subtask.work: subtask for subtask in self.done if subtask.changed}
            while author := authors.pop(commit, None):
                yield author
                commit = author.base

        return list(history(self._job.head))

    @cached_property
    def _ages(self) -> dict[str, int]:
        """For each of the job's commits, how many came after it."""
        return {str(subtask.work): age for age, subtask in enumerate(self._changes)}

    @cached_property
    def _path_ages(self) -> dict[str, int]:
        """For each changed path, the age of its last change."""
        oldest_first = reversed(list(enumerate(self._changes)))
        return {path: age for age, subtask in oldest_first for path in subtask.changed_paths}
