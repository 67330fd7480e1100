"""Reads pytest: the report of Tierwork's plugin, or else the failures and totals that pytest prints."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import IO

from tierwork.routing.project.runners.tally import Result, count, one_run
from tierwork.routing.project.suite_results import Outcome, SuiteResults

REPORTED = "[The end of a run that has a report.]"
_LONGEST_LINE = 2**20
_TOTALS = re.compile(
    r"(?:=+ )?(no tests ran|\d+ (?:passed|failed|skipped|deselected|errors?|x\w+ed|warnings?)\b.*) in [\d.]+ ?s"
)
_FAILURE = re.compile(r"(?:FAILED|ERROR|SUBFAIL\w*\W.*?) ([^\s:]+)(::[^\s\[]+(?:\[.*?\])?)?(?: - .*)?$")
_HEADING = re.compile(r"_+ (?:ERROR (collecting)? ?(?:at \w+ of )?)?(\S.*?) _+$")
_CONFTEST = re.compile(r"ImportError while loading conftest '(.+)'\.$")
_CAPTURED = re.compile(r"-+ Captured \w+ \w+ -+$")


@dataclass(frozen=True)
class Report(SuiteResults):
    printed_passed: int = 0  # pytest also counts a test that failed only in a subtest or in its teardown


def from_report(file: IO[bytes]) -> Report:
    """Raises ValueError or TypeError for a broken one."""
    root, started, results = "", [], []
    for event, name in map(json.loads, iter(lambda: file.readline(_LONGEST_LINE), b"")):
        if event == "root":
            root = name + "/"
        elif event == "started":
            started.append(root + name)
        else:
            results.append((root + name, Outcome(event)))
    ended = {name for name, _ in results}
    run = one_run([*results, *((name, Outcome.FAILED) for name in started if name not in ended)])  # a crash or a hang
    return Report(run.tests, printed_passed=sum(outcome is Outcome.PASSED for _, outcome in results))


def without_reported(lines: Iterable[str], reports: Sequence[Report]) -> Iterator[str]:
    """Leaves out the totals of runs that have a report, and what their tests printed, such as another run's totals."""
    quoting, left = False, [(report.printed_passed, bool(report.failed)) for report in reports]
    for line in lines:
        if left and (totals := _TOTALS.match(line)):
            if (run := (count(totals[1], "passed"), bool(count(totals[1], "failed", "errors?")))) in left:
                left.remove(run)
                quoting, line = False, REPORTED
        elif _CAPTURED.match(line):
            quoting = bool(left)
        if not quoting:
            yield line


def from_text(lines: Iterable[str]) -> Iterator[SuiteResults]:
    listed: list[Result] = []
    headed: list[Result] = []  # for options such as -rs, which take the failures out of the closing list
    listing = False
    for line in lines:
        if line.startswith("=") and "short test summary info" in line:
            listed, listing = [], True
        elif listing and (failure := _FAILURE.match(line)):
            listed.append((failure[1] + (failure[2] or ""), Outcome.FAILED if failure[2] else Outcome.UNLOADABLE))
        elif (heading := _HEADING.match(line)) and heading[2].strip("_ "):
            headed.append((heading[2], Outcome.UNLOADABLE if heading[1] else Outcome.FAILED))
        elif conftest := _CONFTEST.match(line):
            yield one_run([(conftest[1], Outcome.UNLOADABLE)])
        elif line == REPORTED:
            listed, headed, listing = [], [], False
        elif totals := _TOTALS.match(line):
            failures = (
                (listed or headed or [("pytest", Outcome.FAILED)]) if count(totals[1], "failed", "errors?") else []
            )
            yield one_run(failures, count(totals[1], "passed"), count(totals[1], "skipped", "xfailed", "xpassed"))
            listed, headed, listing = [], [], False
