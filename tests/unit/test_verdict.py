"""What the author of rejected work is told."""

import pytest

from tierwork.orchestrator.model.evidence import Verdict
from tierwork.workers.review.verdict import rejection_by

ABOUT = {"reviewer": "reviewer", "tier": "low", "of": "A", "attempt": 1, "commit": "c"}


@pytest.mark.parametrize("requirements", [[], [{"text": "It strips", "met": False}]])
def test_a_rejection_gives_each_finding_once(requirements):
    findings = ["correctness: UUID ignores strip", "performance (minor): it is quadratic"]
    told = str(rejection_by(Verdict(**ABOUT, passed=False, requirements=requirements, findings=findings)))
    assert [told.count(finding) for finding in findings] == [1, 1]
