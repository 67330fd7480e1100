"""Who gets a slot: jobs take turns, and work that waits for a rate limit holds none."""

from tierwork.orchestrator.engine import budget, leases, outcomes, subtasks
from tierwork.orchestrator.engine.fair_queueing import WINDOW
from tierwork.orchestrator.reports.status import status_of
from tierwork.orchestrator.store import fleet
from tierwork.orchestrator.store.transactions import transition

MANY = [f"S{number}" for number in range(20)]
CALL = budget.CallRequest("call", "a-model", "low", "executor", 1, 1, 1, 0)


def queued(records):
    return next(state.queued for state in fleet.queues(records.store) if state.queue == "low")


def take_slot(records):
    """A free slot receives the oldest messages until it has claimed one."""
    while not (lease := records.receive(records.messages[0])):
        pass
    return lease


def test_a_rate_limit_frees_the_slot_and_costs_the_job_nothing(records):
    records.submit("A", unattended=True, retry_count=0)
    fleet.record_heartbeat(records.store, "worker", ["low", "review"], 1, {})

    leases.defer(records.claim("A"), CALL, 30)
    records.wait(10)

    status = status_of(records.view)
    assert (status.state, records.messages, queued(records)) == ("running", [], 0)
    assert status.reason == "A is waiting for the rate limit of a-model. The job goes on by itself."
    records.wait(21)
    assert queued(records) == 1
    lease = records.claim("A")
    assert (lease.attempt.number, lease.subtask.losses, lease.subtask.reason) == (1, 0, None)


def test_a_rate_limit_leaves_its_place_in_the_batch_to_another_tier_only(records):
    records.submit("A", "B", "C", batch_size=1)
    transition(lambda tx: setattr(tx.subtask("C"), "tier", "high"))(records.store, records.id)

    assert leases.defer(records.claim("A"), CALL, 30, only_if_wanted=True)
    other = records.claim("C")
    records.wait(31)
    assert records.messages == []

    records.accept(records.submit_for_review(other))
    assert [message.subtask for message in records.messages] == ["A"]


def test_an_agent_with_local_files_keeps_its_slot_until_other_work_needs_it(records):
    records.submit("A")
    lease = records.claim("A")
    fleet.record_heartbeat(records.store, "worker", ["low", "review"], 1, {})
    budget.throttle(records.store, "a-model", 30)
    records.reserve(lease)
    assert "rate limit" in status_of(records.view).reason

    records.submit("B")
    records.now += 2
    assert not leases.defer(lease, CALL, 28, only_if_wanted=True)

    transition(lambda tx: subtasks.enqueue(tx, tx.subtask("B"), "high"))(records.store, records.id)
    records.now += 2
    assert leases.defer(lease, CALL, 26, only_if_wanted=True)


def test_refusals_are_counted_across_slots_until_a_reply(records):
    records.submit("A")
    for count, seconds in ((1, 0), (2, 3)):
        lease = records.claim("A")
        call, _ = records.reserve(lease)
        budget.settle_failure(records.store, records.id, lease, call, budget.FailedCall(False), "HTTP 429")
        assert budget.refused_in_a_row(lease) == (count, seconds)
        leases.defer(lease, CALL, 2)
        records.wait(3)

    lease = records.claim("A")
    records.settle(lease, records.reserve(lease)[0])
    assert budget.refused_in_a_row(lease) == (0, 0)


def test_a_large_job_alone_uses_every_slot_and_its_whole_backlog_is_counted(records):
    records.submit(*MANY, batch_size=20)
    records.wait(10)

    assert (len(records.messages), queued(records)) == (WINDOW, 20)
    assert [take_slot(records).subtask.id for _ in MANY] == MANY
    assert (records.messages, queued(records)) == ([], 0)


def test_the_next_free_slots_go_to_the_job_that_holds_fewest(records):
    large = records.submit(*MANY, batch_size=20)
    for _ in range(2):
        take_slot(records)
    records.now += 5
    small = records.submit("A", "B")
    records.now += 5

    assert [take_slot(records).job.id for _ in range(3)] == [small, small, large]


def test_a_lost_message_of_another_job_blocks_nobody(records):
    large = records.submit("A", "B")
    take_slot(records)
    records.now += 5
    records.submit("C")
    records.messages.pop()
    records.now += 5

    assert take_slot(records).job.id == large


def test_held_back_work_outlives_lost_messages_and_skips(records):
    records.submit(*MANY, batch_size=20)
    records.messages.clear()
    records.wait(10)
    assert records.messages

    for id in MANY[:WINDOW]:
        transition(lambda tx, id: subtasks.skip(tx, tx.subtask(id), "Not needed."))(records.store, records.id, id)
    records.wait(1)
    assert [take_slot(records).subtask.id for _ in MANY[WINDOW:]] == MANY[WINDOW:]


def test_a_fix_round_that_is_held_back_does_not_count_toward_its_chord(records):
    records.submit(*MANY, batch_size=20)

    result = outcomes.reject(records.submit_for_review(take_slot(records)), outcomes.Rejection("It is wrong."))

    assert (result.waiting, result.again) == (True, None)
