"""Finds every test run in what a command printed."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from tierwork.routing.project.runners import pytest, unittest
from tierwork.routing.project.suite_results import SuiteResults


def runs_in(lines: Callable[[], Iterable[str]], pytest_reports: Sequence[SuiteResults] = ()) -> Iterator[SuiteResults]:
    """`lines` gives the output from its start each time, since it may be too long to hold."""
    for read in (pytest.from_text, unittest.from_text):
        yield from read(pytest.without_reported(lines(), pytest_reports))
