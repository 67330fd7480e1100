"""The calls that `route` and `eval routes` make outside any job."""

import uuid

import pytest

from tierwork.config.errors import TierworkError
from tierwork.config.prices import Usage
from tierwork.orchestrator.engine import budget
from tierwork.orchestrator.store import maintenance, usage
from tierwork.workers.agent.ledger import CommandLedger


def request(records):
    """Its worst case is $0.10."""
    return budget.CallRequest(
        uuid.uuid4().hex, records.store.settings.tiers["low"].model, "low", "profiler", 1000, 1000, 9000, 0
    )


def start_call(records):
    call = request(records)
    ledger = CommandLedger(records.store, records.store.settings.prices[call.model])
    ledger.reserve(call, None, lambda: None)
    return ledger


@pytest.mark.parametrize(
    ("ending", "expected"),
    [
        (Usage(1000, 2000), (1, 0.03, 0)),
        (None, (1, 0.1, 0.1)),
        (budget.FailedCall(True, Usage(1000, 5)), (1, 0.01005, 0.01005)),
        (budget.FailedCall(False), (0, 0, 0)),
    ],
    ids=["answered", "cut off", "broken", "refused"],
)
def test_usage_shows_what_a_commands_call_cost(records, ending, expected):
    start_call(records).end_call(ending)

    total = usage.summarize(records.store, "job").total
    assert (total.calls, total.cost_usd, total.estimated_usd) == pytest.approx(expected)


def test_commands_and_jobs_share_the_daily_budget(records_with):
    records = records_with(daily_budget_usd=0.105)
    records.submit("A")
    start_call(records).end_call(Usage(1000, 9000))

    assert "daily_budget_usd" in records.reserve(records.claim("A"))[1].reason
    with pytest.raises(TierworkError, match="daily_budget_usd"):
        start_call(records)

    records.now += usage.DAY
    start_call(records)
    assert usage.tally(records.store).today_usd == pytest.approx(0.1)


def test_a_command_waits_for_the_rate_limit(records_with):
    records = records_with(limits={"requests_per_minute": 1})
    start_call(records)

    assert isinstance(budget.reserve_without_job(records.store, request(records)), budget.Delay)


@pytest.mark.parametrize(("days", "kept"), [(30, 1), (2, 0)])
def test_gc_keeps_a_commands_calls_as_long_as_it_keeps_jobs(records, days, kept):
    start_call(records).end_call()
    records.now += 3 * usage.DAY

    maintenance.delete_orphan_calls(records.store, days)

    assert usage.summarize(records.store, "job").total.calls == kept
