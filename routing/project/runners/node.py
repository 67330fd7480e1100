"""Reads what node's own test runner prints, as TAP or as its `spec` reporter does. Neither gives a test's file."""

import re
from collections.abc import Iterable, Iterator

from tierwork.routing.project.runners.tally import Result, one_run
from tierwork.routing.project.suite_results import Outcome, SuiteResults

_OPENS = re.compile(r"( *)(?:# Subtest:|▶) (.*)")
_TAP = re.compile(r"( *)(ok|not ok) \d+ - (.*?)( # (?:SKIP|TODO)\b.*)?$")
_SPEC = re.compile(r"( *)([✔✖﹣⚠▶]) (.*) \([\d.]+ms\)( # .*)?$")
_END = re.compile(r"[#\u2139] duration_ms [\d.]+$")
_FILE = re.compile(r"\S+\.[cm]?[jt]s$")


def from_text(lines: Iterable[str]) -> Iterator[SuiteResults]:
    results: list[Result] = []
    groups: dict[int, str] = {}  # by their indentation
    repeating = False
    for line in lines:
        if _END.match(line):
            yield one_run(_without_groups(results))
            results, groups = [], {}
        elif line.startswith("test at ") or line == "✖ failing tests:":  # after the totals, each is shown again
            repeating = True
        elif test := _TAP.match(line) or _SPEC.match(line):
            depth = len(test[1])
            groups = {indent: name for indent, name in groups.items() if indent < depth}
            if not repeating:
                results += _result([*groups.values(), test[3]], test[2], bool(test[4]))
            repeating = False
        elif group := _OPENS.match(line):
            groups[len(group[1])] = group[2]


def _without_groups(results: list[Result]) -> Iterator[Result]:
    """A group is no test, but it stays if it failed and none of its tests did."""
    groups = {name.rpartition(" > ")[0] for name, _ in results}
    explained = {name.rpartition(" > ")[0] for name, outcome in results if outcome is Outcome.FAILED}
    for name, outcome in results:
        if name not in groups or (outcome is Outcome.FAILED and name not in explained):
            yield name, outcome


def _result(titles: list[str], mark: str, excused: bool) -> list[Result]:
    name, failed = " > ".join(titles).replace("\\#", "#"), mark in ("not ok", "✖")
    if excused or mark == "﹣":
        return [(name, Outcome.SKIPPED)]
    if _FILE.match(name):  # a file stands in for its tests when it reported none
        return [(name, Outcome.UNLOADABLE)] if failed else []
    return [(name, Outcome.FAILED if failed else Outcome.PASSED)]
