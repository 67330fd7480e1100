"""Reads what `bun test` prints when its output is no terminal."""

import re
from collections.abc import Iterable, Iterator

from tierwork.routing.project.runners.tally import Result, count, with_totals
from tierwork.routing.project.suite_results import Outcome, SuiteResults

_FILE = re.compile(r"(?:::group::)?(.*[._](?:test|spec)\.[cm]?[jt]sx?):$")
_TEST = re.compile(r"\((pass|fail|skip|todo)\) (.*?)(?: \[[\d.]+m?s\])?$")
_TOTAL = re.compile(r" *\d+ (?:pass|skip|todo)$")
_OUTCOMES = {"pass": Outcome.PASSED, "fail": Outcome.FAILED, "skip": Outcome.SKIPPED, "todo": Outcome.SKIPPED}


def from_text(lines: Iterable[str]) -> Iterator[SuiteResults]:
    results: list[Result] = []
    file, totals = "", ""
    for line in lines:
        if found := _FILE.match(line):
            file = found[1]
        elif re.fullmatch(r"\d+ tests? (?:skipped|todo|failed):", line):  # a long run names them again, with no file
            file = ""
        elif file and (test := _TEST.match(line)):
            results.append((f"{file} > {test[2]}", _OUTCOMES[test[1]]))
        elif file and line == "# Unhandled error between tests":
            has_run = results and results[-1][0].startswith(f"{file} > ")
            results.append((file, Outcome.FAILED if has_run else Outcome.UNLOADABLE))
        elif _TOTAL.match(line):
            totals += line
        elif re.match(r"Ran \d+ tests? across \d+ files?\.", line):
            yield with_totals(results, count(totals, "pass"), count(totals, "skip", "todo"))
            results, file, totals = [], "", ""
