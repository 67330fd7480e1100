"""What a test runner reported, test by test."""

from dataclasses import dataclass, field
from enum import StrEnum, auto


class Outcome(StrEnum):
    PASSED = auto()
    FAILED = auto()  # also an error in its fixtures
    SKIPPED = auto()  # also one that is expected to fail, or marked as still to do
    UNLOADABLE = auto()  # a file or a package that could not be imported or compiled, so that its tests never ran


@dataclass(frozen=True)
class SuiteResults:
    """A test has the same name in every run and every checkout."""

    tests: dict[str, Outcome] = field(default_factory=dict)
    # From a runner that names only its failures.
    unnamed_passed: int = 0
    unnamed_skipped: int = 0

    def named(self, *outcomes: Outcome) -> list[str]:
        return [name for name, outcome in self.tests.items() if outcome in outcomes]

    @property
    def passed(self) -> int:
        return len(self.named(Outcome.PASSED)) + self.unnamed_passed

    @property
    def failed(self) -> int:
        return len(self.named(Outcome.FAILED, Outcome.UNLOADABLE))

    @property
    def skipped(self) -> int:
        return len(self.named(Outcome.SKIPPED)) + self.unnamed_skipped
