"""Finds the test runs in what a command printed, apart from those that have a report."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from tierwork.routing.project.runners import bun, cargo, go, jest, jvm, node, pytest, unittest
from tierwork.routing.project.suite_results import SuiteResults


def runs_in(
    lines: Callable[[], Iterable[str]],
    pytest_reports: Sequence[pytest.Report] = (),
    jest_reports: Sequence[SuiteResults] = (),
) -> Iterator[SuiteResults]:
    """`lines` gives the output from its start each time, since it may be too long to hold."""
    for runner in (pytest, unittest, node, bun, go, cargo, jvm):
        yield from runner.from_text(pytest.without_reported(lines(), pytest_reports))
    runs = list(jest.from_text(pytest.without_reported(lines(), pytest_reports)))
    for report in jest_reports:
        if runs:  # by the nearest totals, since a report counts tests of one name once
            runs.remove(min(runs, key=lambda run: abs(run.passed - report.passed) + abs(run.failed - report.failed)))
    yield from runs
