"""The fault policies, the deadline, and jobs that nobody attends."""

import pytest

from tierwork.orchestrator.engine import decisions, leases, outcomes, steps
from tierwork.orchestrator.engine.outcomes import Rejection
from tierwork.orchestrator.plans.schema import SubtaskSpec

PLAN = ("A", {"id": "B", "deps": ["A"]}, "C")


def fail(records, id):
    outcomes.give_up(records.submit_for_review(records.claim(id)), "it would not.")


def resume(records, retry=(), skip=(), gone=None):
    decisions.resume(records.store, records.id, retry=retry, skip=skip, gone=gone)


def test_abort_fails_the_job_and_takes_the_rest_from_their_workers(records):
    records.submit(*PLAN, fault_tolerance_policy="abort")
    records.claim("C")
    fail(records, "A")

    assert (records.job.state, records.states) == ("failed", {"A": "failed", "B": "cancelled", "C": "cancelled"})
    assert not leases.held_by(records.store, "worker")


@pytest.mark.parametrize("options", [{"fault_tolerance_policy": "skip"}, {"unattended": True}])
def test_skip_drops_the_dependents_and_keeps_the_rest(records, options):
    records.submit(*PLAN, **options)
    fail(records, "A")
    records.complete("C")
    records.complete("@final")

    assert (records.job.state, records.job.head) == ("partial", "start+C")
    assert records.states == {"A": "skipped", "B": "skipped", "C": "done"}


def test_escalate_lets_the_rest_finish_and_then_waits_for_a_retry(records):
    records.submit(*PLAN)
    fail(records, "A")
    assert records.job.state == "running"
    records.complete("C")
    assert (records.job.state, records.job.waiting_for) == ("waiting", "admin")

    resume(records, retry=["A"])
    for id in ("A", "B", "@final"):
        records.complete(id)
    assert records.job.state == "succeeded"


@pytest.mark.parametrize(("policy", "state"), [("abort", "failed"), ("skip", "partial"), ("escalate", "waiting")])
def test_the_policy_applies_to_a_repair_that_has_used_up_its_fix_rounds(records, policy, state):
    failure = Rejection("The check `make test` failed.")
    records.submit("A", max_fix_rounds=2, fault_tolerance_policy=policy)
    records.complete("A")
    steps.repair(records.claim("@final"), failure, SubtaskSpec(id="repair", brief="Mend it."))

    records.messages.append(outcomes.reject(records.submit_for_review(records.claim("repair-1")), failure).again)
    outcomes.reject(records.submit_for_review(records.claim("repair-1")), failure)
    if policy == "skip":
        records.complete("@final")

    assert records.job.state == state
    assert "make test" in records.job.reason


def test_the_subtask_that_killed_a_run_can_be_skipped_as_the_job_is_taken_over(records):
    records.store.runner = "run:host:1:1"
    records.submit(*PLAN, retry_count=0, fault_tolerance_policy="abort")
    leases.crash(records.claim("A"), "it died")
    records.claim("A")
    records.messages.clear()

    records.store.runner = "run:host:2:2"
    resume(records, skip=["A"], gone="run:host:1:1")

    assert records.states == {"A": "skipped", "B": "skipped", "C": "queued"}
    assert [(message.subtask, message.opens_chord) for message in records.messages] == [("C", True)]


def test_skipping_a_split_subtask_skips_its_parts(records):
    records.submit("A")
    outcomes.split(records.submit_for_review(records.claim("A")), [SubtaskSpec(id="part", brief="Do it.")])
    resume(records, skip=["A"])

    assert (records.states["A"], records.states["part"]) == ("skipped", "skipped")
    assert records.claim("part") is None


def test_the_deadline_stops_the_work_and_resume_restarts_the_clock(records):
    records.submit("A", deadline=30)
    records.claim("A")
    records.wait(31)
    assert (records.job.waiting_for, records.job.reason) == ("admin", "The deadline of 30 s has passed.")
    assert not leases.held_by(records.store, "worker")

    resume(records)
    records.wait(29)
    records.complete("A")
    assert [attempt.outcome for attempt in records.view.attempts["A"]] == ["accepted"]


def test_an_unattended_job_keeps_what_it_has_at_its_deadline(records):
    records.submit(*PLAN, deadline=30, unattended=True)
    records.complete("C")
    records.wait(31)
    records.complete("@final")

    assert (records.job.state, records.job.head) == ("partial", "start+C")
    assert "deadline" in records.job.reason


@pytest.mark.parametrize(
    ("waiting_for", "passes", "state"),
    [("budget", False, "partial"), ("account", True, "partial"), ("account", False, "failed")],
)
def test_an_unattended_job_ends_where_another_would_wait(records, waiting_for, passes, state):
    records.submit({"id": "B", "deps": ["A"]}, "A", unattended=True)
    leases.hold(records.claim("A"), waiting_for, "Something is lacking.", records.now + 900 if passes else None)
    if state == "partial":
        records.complete("@final")

    assert records.job.state == state
    assert records.job.reason.startswith("Skipped A: " * (state == "partial") + "Something is lacking.")


def test_a_job_that_waits_for_the_api_starts_nothing_and_wakes_by_itself(records):
    records.submit("A", "B", batch_size=1)
    leases.hold(records.claim("A"), "account", "The API cannot be used for now.", records.now + 900)
    records.wait(899)
    assert (records.job.state, records.states) == ("waiting", {"A": "waiting", "B": "pending"})

    records.wait(2)
    assert (records.job.state, records.states["A"]) == ("running", "queued")
