"""Reads what `cargo test` prints. A test's name starts with the crate and the file that its program was built from."""

import re
from collections.abc import Iterable, Iterator

from tierwork.routing.project.runners.tally import Result, count, one_run, with_totals
from tierwork.routing.project.suite_results import Outcome, SuiteResults

_PROGRAM = re.compile(r" +Running (?:unittests )?(\S+) \(.*/([^/]+)-[0-9a-f]+\)$| +Doc-tests (\S+)$")
_TEST = re.compile(r"test (.+?)(?: - should panic| - compile(?: fail)?)? \.\.\. (ok|FAILED|ignored)\b")
_FAILURE = re.compile(r"---- (.+) stdout ----$")
_UNCOMPILED = re.compile(r"error: could not compile `(.+?)`")
_CRASHED = re.compile(r" +process didn't exit successfully: .*/deps/.*\(signal: ")
_LINE_NUMBER = re.compile(r" ?\(line \d+\)")
_OUTCOMES = {"ok": Outcome.PASSED, "FAILED": Outcome.FAILED, "ignored": Outcome.SKIPPED}


def from_text(lines: Iterable[str]) -> Iterator[SuiteResults]:
    results: list[Result] = []
    place = ""
    for line in lines:
        if program := _PROGRAM.match(line):
            results, place = [], f"{program[3]} " if program[3] else f"{program[2]} {program[1]}::"
        elif test := _TEST.match(line):
            results.append((place + _LINE_NUMBER.sub("", test[1]), _OUTCOMES[test[2]]))
        elif failure := _FAILURE.match(line):  # with -q, only these are named
            results.append((place + _LINE_NUMBER.sub("", failure[1]), Outcome.FAILED))
        elif line.startswith("test result: "):
            yield with_totals(results, count(line, "passed"), count(line, "ignored"))
            results, place = [], ""
        elif _CRASHED.match(line):
            yield one_run([*results, (place.rstrip(": ") or "cargo test", Outcome.FAILED)])
        elif crate := _UNCOMPILED.match(line):
            yield one_run([(crate[1], Outcome.UNLOADABLE)])
