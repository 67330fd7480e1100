"""Reads what `go test` prints with -v or -json. A test's name is its package and its function."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from tierwork.routing.project.runners.tally import Result, one_run
from tierwork.routing.project.suite_results import Outcome, SuiteResults

_TEST = re.compile(r"--- (PASS|FAIL|SKIP): (\S+) \([\d.]+s\)$")
_PACKAGE = re.compile(r"(ok  |FAIL|\?   )\t(\S+)(?:[\t ](.*))?$")
_OUTCOMES = {"PASS": Outcome.PASSED, "FAIL": Outcome.FAILED, "SKIP": Outcome.SKIPPED}


def from_text(lines: Iterable[str]) -> Iterator[SuiteResults]:
    open_packages: dict[str, list[Result]] = {}  # with -json, their lines are mixed
    for source, line in map(_unwrapped, lines):
        if test := _TEST.search(line):
            open_packages.setdefault(source, []).append((test[2], _OUTCOMES[test[1]]))
        elif package := _PACKAGE.match(line):
            results = [(f"{package[2]}.{name}", outcome) for name, outcome in open_packages.pop(source, [])]
            if package[1] == "FAIL" and all(outcome is not Outcome.FAILED for _, outcome in results):
                results.append((package[2], Outcome.FAILED if results else Outcome.UNLOADABLE))
            yield one_run(results)


def _unwrapped(line: str) -> tuple[str, str]:
    if line.startswith('{"Time":'):
        with suppress(ValueError, KeyError):
            event = json.loads(line)
            return str(event["Package"]), str(event["Output"]).rstrip()
    return "", line
