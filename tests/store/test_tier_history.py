"""What the ladder learns from stored attempts."""

import pytest

from tierwork.orchestrator.store import outcomes, tiers, usage


@pytest.mark.parametrize(("inconclusive", "failures"), [(False, 1), (True, 0)])
def test_only_a_failure_of_the_work_itself_counts_against_its_tier(records, inconclusive, failures):
    records.submit("A")

    outcomes.give_up(records.submit_for_review(records.claim("A")), "It failed.", inconclusive=inconclusive)

    history = records.store.run(lambda tx: tiers.history(tx, "medium_change", "executor"), write=False)
    assert [attempt.accepted for attempt in history] == [False] * failures
    assert usage.summarize(records.store, "tier").total.first_tries == failures
