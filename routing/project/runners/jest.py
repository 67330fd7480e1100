"""Reads Jest and Vitest: the JSON report that they share, or else the failures and totals that they print."""

import re
from collections.abc import Iterable, Iterator
from typing import IO

import ijson

from tierwork.routing.project.runners.tally import Result, count, one_run
from tierwork.routing.project.suite_results import Outcome, SuiteResults

_FILE, _TEST = "testResults.item", "testResults.item.assertionResults.item"
_OUTCOMES = {"passed": Outcome.PASSED, "failed": Outcome.FAILED}
_JEST_FILE = re.compile(r" ?FAIL +(.+?)(?: \([\d.]+ m?s.*\))?$")
_JEST_FAILURE = re.compile(r"  ● (?!Console$)(.+)")
_VITEST_FAILURE = re.compile(r" FAIL  (?:\|.+?\| )?(\S+)(?: \[ .+ \]|( > .+))$")
_TOTALS = re.compile(r"(?:Tests: +| +Tests  )(\d+ (?:passed|failed|skipped|todo|total|expected).*|no tests)$")
_NO_TESTS = re.compile(r"No test(s| files) found, exiting with code")


def from_report(file: IO[bytes]) -> SuiteResults:
    """Raises ValueError for a broken one."""
    try:
        return one_run(_results(ijson.parse(file)))
    except ijson.JSONError as error:
        raise ValueError(error) from error


def _results(events: Iterable[tuple[str, str, object]]) -> Iterator[Result]:
    tests: list[Result] = []
    titles: list[str] = []
    fields: dict[str, str] = {}
    for place, event, value in events:
        if place == f"{_TEST}.ancestorTitles.item" and value:
            titles.append(str(value))
        elif place in (f"{_TEST}.title", f"{_TEST}.status", f"{_FILE}.name", f"{_FILE}.status"):
            fields[place] = str(value)
        elif (place, event) == (_TEST, "end_map"):
            outcome = _OUTCOMES.get(fields.pop(f"{_TEST}.status", ""), Outcome.SKIPPED)
            tests.append((" > ".join([*titles, fields.pop(f"{_TEST}.title", "")]), outcome))
            titles = []
        elif (place, event) == (_FILE, "end_map"):
            path = fields.get(f"{_FILE}.name", "")
            yield from ((f"{path} > {name}", outcome) for name, outcome in tests)
            if fields.get(f"{_FILE}.status") == "failed" and all(one is not Outcome.FAILED for _, one in tests):
                yield path, Outcome.FAILED if tests else Outcome.UNLOADABLE  # with tests, a hook failed
            tests, fields = [], {}


def from_text(lines: Iterable[str]) -> Iterator[SuiteResults]:
    failures: list[Result] = []
    path = ""
    for line in lines:
        if failure := _VITEST_FAILURE.match(line):
            failures.append((failure[1] + (failure[2] or ""), Outcome.FAILED if failure[2] else Outcome.UNLOADABLE))
        elif file := _JEST_FILE.match(line):
            path = file[1]
        elif path and line == "  ● Test suite failed to run":
            failures.append((path, Outcome.UNLOADABLE))
        elif path and (failure := _JEST_FAILURE.match(line)):
            failures.append((f"{path} > {failure[1]}".replace(" \u203a ", " > "), Outcome.FAILED))
        elif totals := _TOTALS.match(line):
            if count(totals[1], "failed") and not failures:
                failures.append(("tests that the reporter did not name", Outcome.FAILED))
            yield one_run(failures, count(totals[1], "passed"), count(totals[1], "skipped", "todo"))
            failures, path = [], ""
        elif _NO_TESTS.match(line):
            yield SuiteResults()
