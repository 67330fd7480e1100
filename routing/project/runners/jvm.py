"""Reads what Maven and Gradle print when code does not compile. Their tests' results are in JUnit XML."""

import re
from collections.abc import Iterable, Iterator

from tierwork.routing.project.runners.tally import one_run
from tierwork.routing.project.suite_results import Outcome, SuiteResults

_UNCOMPILED = re.compile(r"\[ERROR\] (/.+\.java):\[\d+,\d+\] | *(/.+\.java):\d+: error: |e: file://(/.+\.kt):\d+")


def from_text(lines: Iterable[str]) -> Iterator[SuiteResults]:
    if files := [next(filter(None, error.groups())) for error in map(_UNCOMPILED.match, lines) if error]:
        yield one_run((file, Outcome.UNLOADABLE) for file in files)
