"""Reads what unittest and Django print: failures and totals, and with -v every test."""

import re
from collections.abc import Iterable, Iterator

from tierwork.routing.project.runners.tally import Result, one_run, with_totals
from tierwork.routing.project.suite_results import Outcome, SuiteResults

_TEST = r"(\w[\w.]*) \((\w[\w.]*)\)"
_FAILURE = re.compile(rf"(?:FAIL|ERROR|UNEXPECTED SUCCESS): {_TEST}")
_STARTED = re.compile(rf"{_TEST}(?: \.\.\. ?|$)")
_SKIPPED = re.compile(r"(?:\S.* \.\.\. )?(?:skipped ['\"].*|expected failure)$")
_RAN = re.compile(r"Ran (\d{1,9}) tests? in [\d.]+s$")
_VERDICT = re.compile(r"(?:OK|FAILED|NO TESTS RAN)(?: \((.*)\))?$")
_SKIP_COUNT = re.compile(r"(?:skipped|expected failures)=(\d{1,9})")
_FIXTURES = ("setUpClass", "tearDownClass", "setUpModule", "tearDownModule")
# A frame in a traceback that ended the runner before its first test.
_START_UP = re.compile(
    r'  File ".*/(?:(django)/(?:test/runner|core/management/commands/test)|(unittest)/(?:main|loader))\.py", line \d+, '
    r"in (?:run_tests|run_from_argv|parseArgs)$"
)


def from_text(lines: Iterable[str]) -> Iterator[SuiteResults]:
    started: dict[str, Outcome] = {}
    failures: list[Result] = []
    ran, name = None, ""
    for line in lines:
        if failure := _FAILURE.match(line):
            failures.append(_failure(failure[1], failure[2]))
        elif total := _RAN.match(line):
            ran = int(total[1])
        elif ran is not None and (verdict := _VERDICT.match(line)):
            yield _run(started, failures, ran, sum(map(int, _SKIP_COUNT.findall(verdict[1] or ""))))
            started, failures, ran = {}, [], None
        elif not failures and (frame := _START_UP.match(line)):
            yield one_run([(frame[1] or frame[2], Outcome.UNLOADABLE)])
        elif not failures:
            if test := _STARTED.match(line):
                name = _failure(test[1], test[2])[0]
                started[name] = Outcome.PASSED
            if name in started and _SKIPPED.match(line):
                started[name] = Outcome.SKIPPED


def _failure(method: str, place: str) -> Result:
    if place.startswith("unittest.loader."):
        return method, Outcome.UNLOADABLE
    # Since Python 3.11, the place ends with the method.
    return (place if place.endswith(f".{method}") else f"{place}.{method}"), Outcome.FAILED


def _run(started: dict[str, Outcome], failures: list[Result], ran: int, skipped: int) -> SuiteResults:
    failed = dict(failures)
    others = [(name, outcome) for name, outcome in started.items() if name not in failed]
    counted = sum(not name.endswith(_FIXTURES) for name in failed)  # "Ran" leaves out these fixtures
    return with_totals([*others, *failures], ran - counted - skipped, skipped)
