"""What the runtime saw of a job's result as it stands. What an agent says of its own work is not evidence."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from tierwork.orchestrator.domain.states import FINAL, PREFLIGHT, EventKind, SubtaskState
from tierwork.orchestrator.plans.programs import scripts
from tierwork.orchestrator.store.queries import JobView
from tierwork.orchestrator.store.tables import Event, Subtask
from tierwork.routing.check_files import touches_tests


@dataclass(frozen=True)
class Requirement:
    text: str
    met: bool
    evidence: str


@dataclass(frozen=True)
class EvidenceStatus:
    passed: list[str]
    proven_by: list[str]
    already_failing: list[str]
    flaky: list[str]
    reviewed: bool
    requirements: list[Requirement]
    notes: list[str]


def requirements_of(verdict: Event) -> list[Requirement]:
    return [Requirement(**one) for one in verdict.data.get("requirements", [])]


class Evidence:
    """Sorts out which checks and verdicts still say something about the job's head."""

    def __init__(self, view: JobView) -> None:
        self.view, self._job = view, view.job
        self._events: dict[EventKind, list[Event]] = defaultdict(list)
        for event in view.evidence_events:
            self._events[event.kind].append(event)
        checks = self._events[EventKind.CHECK]
        self._on_head = [run for run in checks if run.data["commit"] == view.job.head]
        # By command, the latest run on the result, and the latest before any change.
        self.runs = {run.data["command"]: run for run in self._on_head}
        self._baseline = {run.data["command"]: run for run in checks if run.subtask_id == PREFLIGHT}
        self.done = [subtask for subtask in view.subtasks if subtask.state == SubtaskState.DONE]

    @cached_property
    def status(self) -> EvidenceStatus:
        ran = [command for command in self.commands if command in self.runs]
        failing = {command for command in ran if self.runs[command].data["exit_code"]}
        passed = [] if self.work_is_missing else [command for command in ran if command not in failing]
        flaky = list(dict.fromkeys(event.data["command"] for event in self._events[EventKind.FLAKY]))
        # A flaky check may have failed by chance.
        proving = set() if self.untouched else self._failing_without_change().difference(flaky)
        approvals, last = self._approvals(), self._last_final_verdict
        listing = approvals or ([last] if last and not last.data["passed"] else [])
        passing = (verdict for verdict in self._events[EventKind.VERDICT] if verdict.data["passed"])
        return EvidenceStatus(
            passed=passed,
            proven_by=[command for command in passed if command in proving],
            already_failing=[command for command in ran if command in failing and command in self._failed_before],
            flaky=flaky,
            reviewed=bool(approvals),
            requirements=list({one.text: one for verdict in listing for one in requirements_of(verdict)}.values()),
            notes=list(dict.fromkeys(finding for verdict in passing for finding in verdict.data["findings"])),
        )

    @cached_property
    def commands(self) -> list[str]:
        """The final checks: those of the job, of its criteria, and of each subtask that is done."""
        job, own = self._job, (command for subtask in self.done for command in subtask.spec.checks)
        dropped = set(job.found.dropped).difference(job.user_checks)
        return [one for one in dict.fromkeys([*job.plan_settings.final_checks, *own]) if one not in dropped]

    @cached_property
    def untouched(self) -> bool:
        """Whether the files are as the job found them, also if one change has undone another."""
        if self._job.own_merge and not self._job.has_conflicts:
            return False
        before = {run.data["tree"] for run in self._baseline.values()}
        return self._job.head == self._job.start or any(run.data["tree"] in before for run in self._on_head)

    @cached_property
    def work_is_missing(self) -> bool:
        """Whether nothing was changed, although the job has subtasks that write."""
        return self.untouched and any(self._job.role(subtask.spec).writes for subtask in self.view.subtasks)

    @cached_property
    def runs_without_change(self) -> dict[str, Event]:
        """Only an attempt that checked the head has laid the head's test files over the start."""
        attempts = {(run.subtask_id, run.attempt) for run in self._on_head}
        runs = self._events[EventKind.CHECK_WITHOUT_CHANGE]
        return {run.data["command"]: run for run in runs if (run.subtask_id, run.attempt) in attempts}

    @cached_property
    def final_verdict(self) -> Event | None:
        """The final review of the result as it stands, whether it passed or not."""
        last = self._last_final_verdict
        if not last or last.data["commit"] != self._job.head:
            return None
        return last if last.data["of"] in (FINAL, *(subtask.id for subtask in self.done)) else None

    def verdicts(self, subtask: Subtask) -> list[Event]:
        """Each reviewer's last word on a subtask's accepted work."""
        given = (one for one in self._verdicts[subtask.id] if one.subtask_id == FINAL or one.attempt == subtask.attempt)
        return list({verdict.data["reviewer"]: verdict for verdict in given}.values())

    def is_outdated(self, verdict: Event, subtask: Subtask) -> bool:
        """Whether the subtask's files were changed after this verdict on it."""
        age = self._ages.get(verdict.data["commit"] if verdict.subtask_id == FINAL else str(subtask.work), 0)
        if not subtask.changed or not age:
            return False
        if not subtask.changed_paths:  # It was stored without its paths, so any later change may have touched them.
            return True
        return any(self._path_ages.get(path, age) < age for path in subtask.changed_paths)

    @cached_property
    def _failed_before(self) -> set[str]:
        """A job that was stored without `failed_before` has only its events."""
        return {
            *self._job.failed_before,
            *(command for command, run in self._baseline.items() if run.data["exit_code"]),
        }

    def _failing_without_change(self) -> set[str]:
        if self._job.request.needs_proof:
            return {command for command, run in self.runs_without_change.items() if run.data["exit_code"]}
        # The baseline stands in for that run only if it ran the same tests.
        return self._failed_before if self._failed_before and not self._may_have_changed_tests() else set()

    def _may_have_changed_tests(self) -> bool:
        if any(not subtask.changed_paths for subtask in self._changes):
            return True
        return touches_tests(self._path_ages, scripts({*self._failed_before, self._job.plan_settings.setup or ""}))

    def _approvals(self) -> list[Event]:
        """The verdicts that passed the whole change as it stands."""
        planned = [subtask for subtask in self.view.subtasks if subtask.parent != FINAL]
        verdicts = []
        if self.final_verdict:
            verdicts = [self.final_verdict]
        elif len(planned) == 1 and planned[0].state == SubtaskState.DONE and planned[0].work == self._job.head:
            verdicts = self.verdicts(planned[0])
        return verdicts if all(verdict.data["passed"] for verdict in verdicts) else []

    @cached_property
    def _last_final_verdict(self) -> Event | None:
        return next((one for one in reversed(self._events[EventKind.VERDICT]) if one.data.get("final")), None)

    @cached_property
    def _verdicts(self) -> dict[str, list[Event]]:
        verdicts = defaultdict(list)
        for verdict in self._events[EventKind.VERDICT]:
            verdicts[verdict.data["of"]].append(verdict)
        return verdicts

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
