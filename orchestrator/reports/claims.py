"""A job's evidence in words, the same for the terminal, the documents and the report."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

from tierwork.orchestrator.reports.criteria import Finding, Standing, findings, normalized
from tierwork.orchestrator.reports.evidence import EvidenceView


class Label(StrEnum):
    """In the order in which they are shown. Those before `PROVEN` are open."""

    OPEN_POINT = "Open point"
    BROKEN = "Broken"
    STILL_FAILING = "Still failing"
    FAILED = "Failed"
    NOT_MET = "Not met"
    FLAKY = "Flaky"
    NOT_RUN = "Not run"
    NOT_CHECKED = "Not checked"
    NOT_REVIEWED = "Not reviewed"
    UNVERIFIED = "Unverified"
    REMOVED = "Test removed"
    PROVEN = "Proven"
    FIXED = "Fixed"
    VERIFIED = "Verified"
    NEW = "New test"
    TESTS = "Tests"
    PASSES = "Passes"
    REVIEWED = "Reviewed"
    ONLY_READ = "Only read"
    ONLY_REVIEWED = "Only reviewed"
    NOTE = "Note"


_rank = list(Label).index
_CRITERIA = {
    Standing.FAILED: Label.FAILED,
    Standing.UNVERIFIED: Label.UNVERIFIED,
    Standing.REVIEWED: Label.ONLY_REVIEWED,
    Standing.VERIFIED: Label.VERIFIED,
}


@dataclass(frozen=True)
class Claim:
    label: Label
    text: str
    command: str | None = None  # the subject of `text`
    detail: str = ""  # what a reviewer saw
    finding: Finding | None = None  # if it is about a criterion

    @property
    def is_open(self) -> bool:
        return _rank(self.label) < _rank(Label.PROVEN)


def claims(evidence: EvidenceView) -> list[Claim]:
    stated = [*_checks(evidence), *_tests(evidence), *_gaps(evidence), *_review(evidence)]
    met = {normalized(claim.text): claim for claim in stated if claim.label in (Label.VERIFIED, Label.ONLY_READ)}
    for finding in findings(evidence):
        detail = ""
        # The final reviewer lists the criteria among its requirements, and each is to be stated only once.
        if finding.standing in (Standing.VERIFIED, Standing.REVIEWED) and (
            same := met.pop(normalized(finding.criterion), None)
        ):
            stated.remove(same)
            detail = same.detail
        stated.append(Claim(_CRITERIA[finding.standing], finding.criterion, detail=detail, finding=finding))
    return sorted(stated, key=lambda claim: _rank(claim.label))


def _checks(evidence: EvidenceView) -> Iterator[Claim]:
    status = evidence.status
    passed, proven_by = set(status.passed), set(status.proven_by)
    for command in evidence.commands:
        run = evidence.stored.checks.get(command)
        if command in status.already_failing:
            yield Claim(Label.STILL_FAILING, "failed before the job, and still does.", command)
        elif run and run.exit_code:
            yield Claim(Label.FAILED, f"failed with {run.exit_code} on the result.", command)
        elif command in proven_by:
            yield Claim(Label.PROVEN, "fails without the change, and passes with it.", command)
        elif command in passed and run and run.tests_passed == 0:
            yield Claim(Label.NOT_CHECKED, "passed, but ran no test.", command)
        elif command in passed and not evidence.stored.changed:
            yield Claim(Label.PASSES, "passed on files that the job did not change, which proves nothing.", command)
        elif command in passed and run and run.fails_without_change is False:
            yield Claim(Label.PASSES, "passed, but does so without the change too.", command)
        elif command in passed:
            yield Claim(Label.PASSES, "passed on the result.", command)
    for subtask, failures in evidence.stored.rejected.items():
        text = f"did not pass on the work of {subtask}, which was not accepted."
        yield from (Claim(Label.FAILED, text, command) for command in failures.checks)


def _tests(evidence: EvidenceView) -> Iterator[Claim]:
    status, tests = evidence.status, evidence.stored.tests
    for name in status.broken:
        where = "on the result" if tests and name in tests.broken else "with work that was not accepted"
        yield Claim(Label.BROKEN, f"does not pass {where}.", name)
    if not tests or not status.tests:
        if status.passed or status.already_failing:
            yield Claim(Label.TESTS, "No check reported its tests one by one, so only exit statuses count.")
        return
    yield Claim(Label.TESTS, f"{tests.passed:,} passed, {tests.failed:,} failed, {tests.skipped:,} skipped.")
    yield from (Claim(Label.FIXED, "fails without the change, and passes with it.", name) for name in tests.fixed)
    yield from (Claim(Label.NEW, "passes, but cannot be loaded without the change.", name) for name in tests.new)
    yield from (Claim(Label.REMOVED, "ran before, and is skipped or gone now.", name) for name in tests.removed)


def _gaps(evidence: EvidenceView) -> Iterator[Claim]:
    for command in evidence.status.flaky:
        yield Claim(Label.FLAKY, "has both failed and passed on the same files.", command)
    yield from (Claim(Label.NOT_RUN, one.why.removeprefix("It "), one.what) for one in evidence.status.not_run)
    if evidence.work_is_missing:
        yield Claim(Label.NOT_CHECKED, "There is no change to check.")
    elif not evidence.commands and evidence.stored.changed:
        yield Claim(Label.NOT_CHECKED, "There was no test or other check to run.")


def _review(evidence: EvidenceView) -> Iterator[Claim]:
    status, what = evidence.status, "the whole change" if evidence.stored.changed else "the result"
    if carried := evidence.view.job.request.carried:
        what += f", with the earlier work of job {' and '.join(carried.jobs)}"
    yield from (Claim(Label.OPEN_POINT, point) for point in status.open_points)
    if status.reviewed:
        sure = "" if status.confidence is None else f", and is {status.confidence:.0%} sure"
        yield Claim(Label.REVIEWED, f"A reviewer passed {what}{sure}.")
    elif evidence.done and not evidence.work_is_missing:
        yield Claim(Label.NOT_REVIEWED, f"No reviewer passed {what}.")
    for one in status.requirements:
        if not one.met:
            yield Claim(Label.NOT_MET, one.text, detail=one.evidence)
        elif status.reviewed or evidence.final_verdict:  # What a review of other files found met may no longer be.
            yield Claim(Label.VERIFIED if one.tried else Label.ONLY_READ, one.text, detail=one.evidence)
    yield from (Claim(Label.NOTE, note) for note in status.notes)
