"""What the author of rejected work is told."""

import pytest

from tierwork.workers.steps.verdict import Verdict


@pytest.mark.parametrize("requirements", [[], [{"text": "It strips", "met": False}]])
def test_a_rejection_gives_each_finding_once(requirements):
    findings = ["correctness: UUID ignores strip", "performance (minor): it is quadratic"]
    told = str(Verdict(passed=False, requirements=requirements, findings=findings).rejection("reviewer"))
    assert [told.count(finding) for finding in findings] == [1, 1]
