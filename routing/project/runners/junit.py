"""Reads JUnit XML, as Maven and Gradle write it, in memory that does not grow with the tests' output."""

from typing import IO
from xml.etree.ElementTree import Element, ParseError

from defusedxml.ElementTree import XMLParser
from junitparser import TestCase

from tierwork.routing.project.runners.tally import Result, one_run
from tierwork.routing.project.suite_results import Outcome, SuiteResults

MOST_NAMED = 100_000  # in one report; further passes are only counted
_CHUNK = 2**20
_LONGEST_TAG = 16 * _CHUNK  # the parser holds a whole tag in memory, several times over


class _Cases:
    """A target for the parser. It keeps no text, and of the elements only the open test case."""

    def __init__(self) -> None:
        self.results: list[Result] = []
        self.unnamed_passed = 0
        self.is_report = False
        self.unparsed = 0
        self._case: Element | None = None

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        self.unparsed = 0
        self.is_report |= tag in ("testsuite", "testsuites")
        if tag == "testcase":
            self._case = Element(tag, attributes)
        elif self._case is not None and tag in ("failure", "error", "skipped") and self._case.find(tag) is None:
            self._case.append(Element(tag, message=attributes.get("message", "")[:100]))

    def data(self, _: str) -> None:
        self.unparsed = 0

    def end(self, tag: str) -> None:
        if tag == "testcase" and self._case is not None:
            if len(self.results) < MOST_NAMED or len(self._case):
                self.results.append(_result(TestCase.fromelem(self._case), self._case.get("file")))
            else:
                self.unnamed_passed += 1
            self._case = None


def from_report(file: IO[bytes]) -> SuiteResults:
    """Raises ValueError for a broken one, and for one that declares entities."""
    cases = _Cases()
    parser = XMLParser(target=cases)
    try:
        while chunk := file.read(_CHUNK):
            cases.unparsed += len(chunk)
            if cases.unparsed > _LONGEST_TAG:
                raise ValueError("a tag is too long")
            parser.feed(chunk)
        parser.close()
    except (ParseError, LookupError) as error:  # the second is for an unknown encoding
        raise ValueError(error) from error
    if not cases.is_report:
        raise ValueError("it is not JUnit XML")
    return one_run(cases.results, cases.unnamed_passed)


def _result(case: TestCase, file: str | None) -> Result:
    name = ".".join(filter(None, (case.classname, case.name)))
    name, results = f"{file}::{name}" if file else name, case.result
    if not results:
        return name, Outcome.PASSED
    if case.name == "initializationError" or results[0].message == "collection failure":  # JUnit's and pytest's words
        return name, Outcome.UNLOADABLE
    return name, Outcome.FAILED if case.is_failure or case.is_error else Outcome.SKIPPED
