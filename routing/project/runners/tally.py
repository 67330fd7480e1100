"""Adds up results, so that no test hides the failure of another that has its name."""

import re
from collections.abc import Iterable, Sequence

from tierwork.routing.project.suite_results import Outcome, SuiteResults

_IN_ONE_RUN = (Outcome.PASSED, Outcome.SKIPPED, Outcome.FAILED, Outcome.UNLOADABLE)
# One run often skips what another is there to run.
_ACROSS_RUNS = (Outcome.SKIPPED, Outcome.PASSED, Outcome.FAILED, Outcome.UNLOADABLE)

Result = tuple[str, Outcome]


def one_run(results: Iterable[Result], unnamed_passed: int = 0, unnamed_skipped: int = 0) -> SuiteResults:
    return SuiteResults(_worst(results, _IN_ONE_RUN), max(unnamed_passed, 0), max(unnamed_skipped, 0))


def with_totals(results: Sequence[Result], passed: int, skipped: int) -> SuiteResults:
    """A run whose totals include the tests that it named."""
    outcomes = [outcome for _, outcome in results]
    return one_run(results, passed - outcomes.count(Outcome.PASSED), skipped - outcomes.count(Outcome.SKIPPED))


def all_runs(runs: Sequence[SuiteResults]) -> SuiteResults:
    tests = _worst((result for run in runs for result in run.tests.items()), _ACROSS_RUNS)
    return SuiteResults(tests, sum(run.unnamed_passed for run in runs), sum(run.unnamed_skipped for run in runs))


def count(totals: str, *words: str) -> int:
    """The sum of the numbers before these words, in a line such as "1 failed, 2 passed"."""
    return sum(int(number) for number in re.findall(rf"\b(\d{{1,9}}) (?:{'|'.join(words)})\b", totals))


def _worst(results: Iterable[Result], order: Sequence[Outcome]) -> dict[str, Outcome]:
    tests: dict[str, Outcome] = {}
    for name, outcome in results:
        tests[name] = max(outcome, tests[name], key=order.index) if name in tests else outcome
    return tests
