"""What the runtime saw of a job's result, and what counts as proof. An agent's word on its own work is no evidence."""

from typing import Self

from pydantic import Field

from tierwork.config.schema import Tier, Value


class Requirement(Value):
    text: str
    met: bool
    evidence: str = ""  # what the reviewer ran or read, and saw
    tried: bool = False  # as opposed to only read


class Passage(Value):
    about: str  # a heading of the project's template, or the label of a thread
    text: str


class Verdict(Value):
    """One reviewer's word on one commit."""

    reviewer: str
    tier: Tier
    of: str  # a subtask's id, or the final step's
    attempt: int  # of that subtask
    commit: str
    final: bool = False  # it is about the job's whole change
    passed: bool
    requirements: list[Requirement] = Field(default=[])
    findings: list[str] = Field(default=[])
    confidence: float | None = None
    open_points: list[str] = Field(default=[])
    # For the job's pull request.
    title: str = ""
    passages: list[Passage] = Field(default=[])

    @property
    def text(self) -> str:
        work = "the whole change" if self.final else self.of
        return f"{self.reviewer} on {self.tier} {'passed' if self.passed else 'failed'} {work}"


class CheckResult(Value):
    exit_code: int
    failed_before: bool = False
    tests_passed: int | None = None  # None if it reports no tests
    fails_without_change: bool | None = None  # None if no run has shown either


class Tests(Value):
    """Over all the final checks."""

    passed: int
    failed: int
    skipped: int
    fixed: list[str] = Field(default=[])  # they ran and failed without the change, and pass with it
    new: list[str] = Field(default=[])  # they pass, but could not be loaded without the change, which proves nothing
    broken: list[str] = Field(default=[])  # they ran before and no longer pass, or are new and do not pass
    removed: list[str] = Field(default=[])  # they no longer run, because the change openly edits or deletes them


class Failures(Value):
    """Why the checks sent a subtask's work back."""

    checks: list[str]
    tests: list[str]


class Evidence(Value):
    """Workers decide by it and store it with the job's head. Reports only show it."""

    changed: bool = False  # whether the files differ from those that the job found
    checks: dict[str, CheckResult] = Field(default={})  # by command, those that have run on these files
    tests: Tests | None = None  # None until a final check has reported any
    left_out: dict[str, str] = Field(default={})  # by the check of a package that the change cannot affect, why
    rejected: dict[str, Failures] = Field(default={})  # by subtask, for work that has not been accepted since
    flaky: list[str] = Field(default=[])  # the checks that have both failed and passed on the same files
    final_review: Verdict | None = None  # the latest, which may be of other files

    def passes(self, command: str) -> bool:
        return command in self.checks and not self.checks[command].exit_code

    def fails(self, command: str) -> bool:
        return command in self.checks and not self.passes(command)

    def proves(self, command: str) -> bool:
        """Whether this check passes with the change, and fails without it for another reason than chance."""
        is_sound = self.changed and self.passes(command) and command not in self.flaky
        return is_sound and self.checks[command].tests_passed != 0 and bool(self.checks[command].fails_without_change)

    def review_of(self, commit: str) -> Verdict | None:
        """The final review of this very commit, whether it passed or not."""
        return self.final_review if self.final_review and self.final_review.commit == commit else None

    def with_checks(self, seen: "Evidence") -> Self:
        """With what further checks have shown of the same files."""
        checks = self.checks | seen.checks
        return self.but(checks=checks, tests=seen.tests or self.tests, left_out=seen.left_out or self.left_out)

    def with_rejection(self, subtask: str, failures: Failures | None) -> Self:
        others = {id: one for id, one in self.rejected.items() if id != subtask}
        return self.but(rejected=others | ({subtask: failures} if failures else {}))
