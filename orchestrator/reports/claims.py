"""A job's evidence in words, the same for the terminal, the documents and the report."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

from tierwork.orchestrator.reports.criteria import Finding, Standing, findings, normalized
from tierwork.orchestrator.reports.evidence import EvidenceView


class Label(StrEnum):
    """In the order in which they are shown. Those before `PROVEN` are open."""

    STILL_FAILING = "Still failing"
    FAILED = "Failed"
    NOT_MET = "Not met"
    FLAKY = "Flaky"
    NOT_RUN = "Not run"
    NOT_CHECKED = "Not checked"
    NOT_REVIEWED = "Not reviewed"
    UNVERIFIED = "Unverified"
    PROVEN = "Proven"
    VERIFIED = "Verified"
    PASSES = "Passes"
    REVIEWED = "Reviewed"
    MET = "Met"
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
    stated = [*_checks(evidence), *_gaps(evidence), *_review(evidence)]
    met = {normalized(claim.text): claim for claim in stated if claim.label == Label.MET}
    for finding in findings(evidence):
        detail = ""
        # The final reviewer lists the criteria among its requirements, and each is to be stated only once.
        if finding.standing == Standing.VERIFIED and (same := met.pop(normalized(finding.criterion), None)):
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
        elif command in passed and not evidence.stored.changed:
            yield Claim(Label.PASSES, "passed on files that the job did not change, which proves nothing.", command)
        elif command in passed and run and run.fails_without_change is False:
            yield Claim(Label.PASSES, "passed, but does so without the change too.", command)
        elif command in passed:
            yield Claim(Label.PASSES, "passed on the result.", command)
        elif not evidence.work_is_missing:
            yield Claim(Label.NOT_RUN, "has not run on the result.", command)


def _gaps(evidence: EvidenceView) -> Iterator[Claim]:
    for command in evidence.status.flaky:
        yield Claim(Label.FLAKY, "has both failed and passed on the same files.", command)
    for dropped in evidence.view.job.commands.dropped:
        yield Claim(Label.NOT_RUN, f"{dropped.why}, so the job went on without it.", dropped.what)
    if evidence.work_is_missing:
        yield Claim(Label.NOT_CHECKED, "There is no change to check.")
    elif not evidence.commands and evidence.stored.changed:
        yield Claim(Label.NOT_CHECKED, "There was no test or other check to run.")


def _review(evidence: EvidenceView) -> Iterator[Claim]:
    status, what = evidence.status, "the whole change" if evidence.stored.changed else "the result"
    if status.reviewed:
        yield Claim(Label.REVIEWED, f"A reviewer passed {what}.")
    elif evidence.done and not evidence.work_is_missing:
        yield Claim(Label.NOT_REVIEWED, f"No reviewer passed {what}.")
    for one in status.requirements:
        if not one.met:
            yield Claim(Label.NOT_MET, one.text, detail=one.evidence)
        elif status.reviewed or evidence.final_verdict:  # What a review of other files found met may no longer be.
            yield Claim(Label.MET, one.text, detail=one.evidence)
    yield from (Claim(Label.NOTE, note) for note in status.notes)
