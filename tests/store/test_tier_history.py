"""What the ladder learns from stored attempts."""

import pytest

from tierwork.orchestrator.engine import outcomes, tiers
from tierwork.orchestrator.store import usage


@pytest.mark.parametrize(("inconclusive", "failures"), [(False, 1), (True, 0)])
def test_only_a_failure_of_the_work_itself_counts_against_its_tier(records, inconclusive, failures):
    records.submit("A")

    outcomes.give_up(records.submit_for_review(records.claim("A")), "It failed.", inconclusive=inconclusive)

    history = records.store.run(lambda tx: tiers.history(tx, "medium_change", "executor"), write=False)
    assert [attempt.accepted for attempt in history] == [False] * failures
    assert usage.summarize(records.store, "tier").total.first_tries == failures


@pytest.mark.parametrize(
    ("then", "now", "known"), [("low", "low", 1), ("low", "high", 0), ("low", None, 0), (None, "low", 0)]
)
def test_a_model_at_another_effort_has_a_history_of_its_own(records_with, then, now, known):
    records = records_with(limits={"effort": then})
    records.submit("A")
    records.complete("A")

    store = records_with(limits={"effort": now}).store

    assert len(store.run(lambda tx: tiers.history(tx, "medium_change", "executor"), write=False)) == known
