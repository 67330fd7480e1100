"""Leases, the ladder for lost attempts, and messages that come twice or never."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from support.records import MODEL

from tierwork.orchestrator.engine import decisions, leases, outcomes, recovery
from tierwork.orchestrator.engine.fencing import Interrupted
from tierwork.orchestrator.git.packs import Pack
from tierwork.workers.heartbeat import Heartbeat


def test_of_many_workers_with_the_same_message_one_gets_the_lease(records):
    job = records.submit("A")

    with ThreadPoolExecutor(8) as pool:
        claims = list(pool.map(lambda n: leases.claim(records.store, job, "A", "low", f"w{n}", f"t{n}"), range(8)))

    assert sum(map(bool, claims)) == len(records.view.attempts["A"]) == 1


def test_a_worker_that_slept_past_its_lease_keeps_it_on_its_last_chance(records):
    heartbeat = Heartbeat(records.store, "worker", ["low"], 1)
    with heartbeat.claim(records.submit("A"), "A", "low") as lease:
        heartbeat.beat()
        records.wait(3600)
        heartbeat.beat()
        records.wait(30)

        assert (records.view.subtask("A").lease, lease.stop.is_set()) == (lease.token, False)


def test_a_worker_that_wakes_too_late_is_stopped_and_only_records_its_cost(records):
    heartbeat = Heartbeat(records.store, "worker", ["low"], 1)
    with heartbeat.claim(records.submit("A"), "A", "low") as late:
        call, _ = records.reserve(late)
        records.let_leases_expire()
        assert records.view.estimated_usd == pytest.approx(0.1)
        heartbeat.beat()

    assert late.stop.is_set()
    assert not records.settle(late, call)
    assert (records.job.spent_usd, records.view.estimated_usd) == (pytest.approx(0.01), 0)
    with pytest.raises(Interrupted):
        records.submit_for_review(late)


def test_a_worker_that_lost_its_lease_cannot_write_under_its_successors(records):
    records.submit("A")
    late = records.claim("A")
    call, _ = records.reserve(late)
    records.let_leases_expire()
    successor = records.claim("A")

    assert not records.settle(late, call)
    for write in (records.reserve, records.submit_for_review, records.accept):
        with pytest.raises(Interrupted):
            write(late)
    assert (records.view.subtask("A").lease, records.job.head) == (successor.token, "start")


def test_lost_attempts_get_retries_then_a_backup_then_the_policy(records):
    records.submit("A", retry_count=1)
    tries = []
    while records.job.state == "running":
        lease = records.claim("A")
        tries.append((lease.attempt.model, lease.subtask.conversation))
        records.let_leases_expire()

    assert tries == [(MODEL, 1), (MODEL, 1), ("a-backup", 2)]
    assert (records.job.waiting_for, records.states) == ("admin", {"A": "waiting"})
    assert "A needs a decision: it was lost 3 times" in records.job.reason


@pytest.mark.parametrize("id", ["@plan", "A", "@final"])
def test_planning_review_and_final_checks_that_kill_every_worker_end_too(records, id):
    records.submit(*["A"] * (id != "@plan"), retry_count=0, fault_tolerance_policy="abort")
    if id == "@final":
        records.complete("A")
    lease = records.claim(id)
    if id == "A":
        lease = records.submit_for_review(lease)
    records.let_leases_expire()
    again = records.claim(id)
    records.let_leases_expire()

    # A reviewer's conversation belongs to the attempt, so a lost review must leave that open.
    assert again.attempt.number == lease.attempt.number + (id == "@plan")
    assert records.job.state == "failed"
    assert records.job.reason.startswith(f"{id} failed: it was lost 2 times")


def test_work_that_is_given_back_counts_no_loss(records):
    records.submit("A", retry_count=0)
    for _ in range(3):
        leases.release_lease(records.claim("A"), "its worker is stopping")
        records.wait(1)
    records.complete("A")

    assert [attempt.outcome for attempt in records.view.attempts["A"]] == ["accepted"]


def test_a_lost_message_is_sent_again_and_a_backlog_is_not(records):
    records.submit("A", "B")
    records.wait(100)
    assert len(records.messages) == 2

    records.messages.clear()
    records.wait(1)
    assert [message.subtask for message in records.messages] == ["A", "B"]


def test_a_lost_message_is_noticed_in_a_queue_that_never_runs_empty(records):
    first = records.submit("A")
    records.messages.clear()
    records.now += 10
    heartbeat = Heartbeat(records.store, "worker", ["low"], 1)
    with heartbeat.claim(records.submit("B", "C"), "B", "low"):
        heartbeat.beat()
        records.wait(1)

    assert [message.subtask for message in records.messages if message.job == first] == ["A"]


@pytest.mark.parametrize("seconds", [10, 3600])
def test_a_backlog_is_not_sent_again_after_the_clock_steps_back(records, monkeypatch, seconds):
    monkeypatch.setattr("tierwork.workers.heartbeat.REPORT_SECONDS", -1)
    heartbeat = Heartbeat(records.store, "worker", ["low"], 2)
    before = records.submit("A", "B", heartbeat_timeout=600)
    with heartbeat.claim(before, "A", "low"):
        heartbeat.beat()
        records.now -= seconds
        records.submit("C")
        records.wait(1)
        with heartbeat.claim(before, "B", "low"):
            for _ in range(4):
                records.wait(4)
                heartbeat.beat()

    assert [message.subtask for message in records.messages] == ["A", "B", "C"]


def test_a_message_lost_before_the_clock_steps_back_does_not_wait_for_it_to_catch_up(records):
    records.submit("A")
    records.messages.clear()

    records.wait(-3600)
    records.wait(4)

    assert [message.subtask for message in records.messages] == ["A"]


def test_layers_go_on_when_a_chords_callback_is_lost(records):
    records.submit("A", {"id": "B", "deps": ["A"]}, schedule="layers")
    records.complete("A")
    assert records.states["B"] == "pending"

    records.wait(1)
    assert records.states["B"] == "queued"
    assert not recovery.close_layer(records.store, records.id, 0)


def test_a_job_that_cannot_be_read_does_not_stop_the_sweep_of_others(records):
    for _ in range(3):
        records.submit("A")
        records.claim("A")
    spoil = f"UPDATE job SET settings = 'spoilt' WHERE id != '{records.id}'"
    records.store.run(lambda tx: tx.connection().exec_driver_sql(spoil), write=True)

    records.let_leases_expire()

    assert records.states == {"A": "queued"}


def test_work_merged_onto_an_old_head_does_not_replace_what_was_accepted_meanwhile(records):
    records.submit("A", "B")
    review = records.submit_for_review(records.claim("B"))
    records.complete("A")

    answer = outcomes.accept(review, Pack("start+B", "start", [b"pack"]), outcomes.Judged("start+B"))

    assert (answer, records.job.head) == (outcomes.HeadMoved("start+A"), "start+A")
    records.accept(review)
    with pytest.raises(Interrupted):
        records.accept(review)
    assert records.job.head == "start+A+B"


def test_nothing_overwrites_a_cancel(records):
    records.submit("A", "B")
    review, running = records.submit_for_review(records.claim("A")), records.claim("B")

    decisions.cancel(records.store, records.id)

    for late in (records.accept, lambda lease: outcomes.give_up(lease, "late"), records.reserve):
        for lease in (review, running):
            with pytest.raises(Interrupted):
                late(lease)
    records.let_leases_expire()
    assert (records.job.state, records.job.head) == ("cancelled", "start")
    assert set(records.states.values()) == {"cancelled"}
