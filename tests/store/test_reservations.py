"""Budgets and rate limits. A call here has a prompt of 1 cent, and may answer for 9."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.records import MODEL, NOON, reply

from tierwork.config.prices import Usage
from tierwork.orchestrator.engine import budget, decisions, leases
from tierwork.orchestrator.engine.budget import Delay, FailedCall, OutOfBudget, Reserved
from tierwork.orchestrator.store import usage
from tierwork.orchestrator.store.tables import Event


def test_parallel_agents_cannot_reserve_past_the_budget(records):
    records.submit(*"ABCDEFGH", batch_size=8, budget_usd=0.305)

    with ThreadPoolExecutor(8) as pool:
        answers = [answer for _, answer in pool.map(records.reserve, [records.claim(id) for id in "ABCDEFGH"])]

    assert answers.count(Reserved(9000)) == 3
    assert sum(isinstance(answer, Delay) for answer in answers) == 5


@pytest.mark.parametrize("us_only", [False, True])
def test_a_call_that_writes_its_whole_prompt_to_the_cache_stays_within_the_budget(records, us_only):
    prices = records.store.settings.prices
    prices[MODEL] = prices[MODEL].model_copy(update={"cache_write": 2 * prices[MODEL].input, "us_only_factor": 1.1})
    job = records.submit("A", budget_usd=0.05)
    lease = records.claim("A")

    call, reserved = records.reserve(lease)
    usage = Usage(cache_write_tokens=1000, output_tokens=reserved.max_tokens, us_only=us_only)
    budget.settle(records.store, job, lease, call, usage, reply(lease, call), None)

    assert 0.049 < records.job.spent_usd * (1 if us_only else 1.1) <= 0.05 + 1e-9


def test_replies_shrink_so_that_most_of_the_budget_can_be_used(records):
    records.submit("A", budget_usd=0.2)
    lease = records.claim("A")
    call, answer = records.reserve(lease)
    while isinstance(answer, Reserved):
        records.settle(lease, call, output=100)
        call, answer = records.reserve(lease)

    assert isinstance(answer, OutOfBudget)
    assert 0.15 <= records.job.spent_usd <= 0.2
    total = re.findall(r"a total of \$([\d.]+)", answer.reason)[0]
    decisions.resume(records.store, records.id, [f"budget_usd={total}"])
    assert isinstance(records.reserve(lease)[1], Reserved)


def test_an_unattended_planner_with_no_money_is_cancelled_once(records):
    records.submit(unattended=True)
    leases.hold(records.claim("@plan"), "budget", "It is spent.")

    assert records.job.state == "partial"
    assert [event.kind for event in records.rows(Event)].count("cancelled") == 1


@pytest.mark.parametrize(
    ("failed", "usd"),
    [
        (FailedCall(False), 0),
        (FailedCall(True, Usage(1000, 300)), 0.013),
        (FailedCall(True, Usage(1000, 50_000)), 0.1),
        (FailedCall(True), 0.1),
    ],
    ids=["an HTTP error", "a broken stream", "an estimate past the reservation", "no estimate"],
)
def test_what_a_failed_call_costs(records, failed, usd):
    job = records.submit("A")
    lease = records.claim("A")
    call, _ = records.reserve(lease)
    for _ in range(2):  # as when the answer to a commit gets lost
        budget.settle_failure(records.store, job, lease, call, failed, "it failed")

    assert records.job.spent_usd == records.view.estimated_usd == pytest.approx(usd)


def test_a_worker_that_fails_between_reserving_and_settling_keeps_nobody_waiting(records):
    records.submit("A", "B", budget_usd=0.15)
    failing, other = records.claim("A"), records.claim("B")
    records.reserve(failing)
    assert isinstance(records.reserve(other)[1], Delay)

    leases.crash(failing, "an error")
    assert records.reserve(other)[1].max_tokens == pytest.approx(4000, abs=1)


def test_the_daily_budget_holds_across_jobs_and_comes_back_at_midnight(records_with):
    records = records_with(daily_budget_usd=0.205)
    held = [records.submit("A") and records.claim("A") for _ in range(6)]
    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(records.reserve, held))
    granted = [(lease, call) for lease, (call, answer) in zip(held, answers, strict=True) if answer == Reserved(9000)]
    assert len(granted) == 2
    for lease, call in granted:
        records.settle(lease, call, output=9000)

    refusal = records.reserve(held[-1])[1]
    assert ("daily_budget_usd" in refusal.reason, refusal.until) == (True, NOON + 12 * 3600)
    leases.hold(held[-1], "budget", refusal.reason, refusal.until)
    records.wait(12 * 3600 + 1)
    assert records.reserve(records.claim("A"))[1] == Reserved(9000)


def test_a_job_that_is_short_of_its_own_money_does_not_wait_for_other_jobs(records_with):
    records = records_with(daily_budget_usd=200)
    records.submit("rich")
    records.reserve(records.claim("rich"))
    records.submit("poor", budget_usd=0.05)

    assert 3900 < records.reserve(records.claim("poor"))[1].max_tokens <= 4000


def test_nobody_waits_for_the_open_call_of_a_run_that_was_killed(records_with):
    records = records_with(daily_budget_usd=0.15)
    records.submit("A")
    records.reserve(records.claim("A"))
    records.now += 100
    records.submit("A")

    assert records.reserve(records.claim("A"))[1].max_tokens == pytest.approx(4000, abs=1)


@pytest.mark.parametrize("limits", [{"requests_per_minute": 3}, {"tokens_per_minute": 3500}])
def test_a_rate_limit_holds_across_jobs_for_a_minute(records_with, limits):
    records = records_with(limits=limits)
    held = [records.submit("A") and records.claim("A") for _ in range(6)]
    with ThreadPoolExecutor(6) as pool:
        assert [answer for _, answer in pool.map(records.reserve, held)].count(Reserved(9000)) == 3

    records.now += 59
    assert records.reserve(held[-1])[1] == Delay(1)
    assert "rate limit" in records.view.subtask("A").activity
    records.now += 1
    assert records.reserve(held[-1])[1] == Reserved(9000)


def test_cache_reads_do_not_count_toward_the_rate_limit(records_with):
    records = records_with(limits={"tokens_per_minute": 3500})
    job = records.submit("A")
    lease = records.claim("A")
    for _ in range(2):
        call, answer = records.reserve(lease)
        assert answer == Reserved(9000)
        budget.settle(records.store, job, lease, call, Usage(100, 100, 50_000, 1100), None, None)

    assert isinstance(records.reserve(lease)[1], Delay)


def test_one_workers_429_slows_them_all(records):
    records.submit("A")
    budget.throttle(records.store, MODEL, 20)
    budget.throttle(records.store, MODEL, 5)

    assert records.reserve(records.claim("A"))[1] == Delay(20)


@pytest.mark.parametrize(
    ("calls", "warns"),
    [
        ([Usage(1000, 9), Usage(2000, 9)], True),
        ([Usage(0, 9, 0, 1000), Usage(0, 9, 0, 2000)], True),
        ([Usage(0, 9, 0, 1000), Usage(0, 9, 1000, 1000)], False),
        ([Usage(1000, 9)], False),
        ([Usage(), Usage()], False),
    ],
    ids=["not cached", "only written", "read", "one turn", "free"],
)
def test_a_paid_model_whose_cache_is_never_read_is_named(records, calls, warns):
    records.submit("A")
    lease = records.claim("A")
    for used in calls:
        budget.settle(records.store, records.id, lease, records.reserve(lease)[0], used, None, None)

    assert usage.uncached_models(records.store) == ([MODEL] if warns else [])
