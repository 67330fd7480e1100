"""What is added to a task reaches an agent, whenever it comes, and risky words wait for a person."""

import pytest

from tierwork.config.errors import TierworkError
from tierwork.orchestrator.engine import decisions, routes, steps
from tierwork.orchestrator.engine.fencing import Interrupted
from tierwork.orchestrator.engine.tell import tell
from tierwork.orchestrator.store import queries

RISKY = "Then deploy it to production"


def say(records, text="Keep the old name", subtask=None):
    tell(records.store, records.id, text, subtask)


def test_work_that_is_under_review_goes_back_to_its_agent_and_uses_no_fix_round(records):
    records.submit("A", "B")
    reviews = {id: records.submit_for_review(records.claim(id)) for id in "AB"}
    say(records, subtask="A")

    with pytest.raises(Interrupted):
        records.accept(reviews["A"])
    records.accept(reviews["B"])
    assert not queries.news_since(records.store, records.id, 0, reviews["B"].subtask).additions
    records.complete("A")
    records.complete("@final")
    assert (records.job.state, records.job.reason, records.view.subtask("A").fix_rounds) == ("succeeded", None, 0)


def test_work_that_is_handed_in_just_after_an_addition_goes_back_too(records):
    records.submit("A")
    lease = records.claim("A")
    say(records)

    assert records.submit_for_review(lease) is None
    assert records.states == {"A": "queued"}


@pytest.mark.parametrize(("role", "late_role"), [("executor", "executor"), ("investigator", "analyst")])
def test_an_addition_after_the_last_agent_voids_the_final_step_and_gets_a_subtask(records, role, late_role):
    records.submit({"id": "A", "role": role})
    records.complete("A")
    final = records.claim("@final")
    say(records)

    with pytest.raises(Interrupted):
        steps.finish(final, "They pass.")
    late = records.view.subtask("addition-1").spec
    assert late.role == late_role
    assert late.brief.endswith("Keep the old name")
    records.complete("addition-1")
    assert records.claim("@final").attempt.number == 2


def test_an_agent_that_only_reads_does_not_settle_an_addition_to_a_job_that_writes(records):
    records.submit("A", {"id": "B", "role": "investigator", "deps": ["A"]})
    records.complete("A")
    say(records)
    records.complete("B")

    assert records.states["addition-1"] == "queued"


def test_a_job_that_ends_first_says_what_was_not_worked_in(records):
    records.submit("A")
    say(records)
    decisions.cancel(records.store, records.id)

    assert records.job.reason.endswith("not worked in: Keep the old name")
    with pytest.raises(TierworkError, match="--from"):
        say(records)


def test_each_risky_addition_stops_all_work_until_a_person_approves(records):
    records.submit("A", yes=True)
    records.complete("A")
    for running in ("@final", "addition-2"):
        lease = records.claim(running)
        say(records, RISKY)
        say(records)
        decisions.resume(records.store, records.id, [f"checks=test {running}"])

        with pytest.raises(Interrupted):
            steps.set_activity(lease, "going on")
        assert (records.job.waiting_for, records.job.route.risk) == ("approval", "R4")
        assert RISKY in records.job.reason
        decisions.approve(records.store, records.id, None, None)
        if records.job.stage == "preflight":
            steps.finish(records.claim("@preflight"), "Fine.")
    assert records.states["addition-2"] == "queued"


def test_a_route_that_was_worked_out_before_an_addition_does_not_lower_its_risk(records):
    records.submit()
    planner = records.claim("@plan")
    say(records, RISKY)
    routes.decide(planner, planner.job.route)

    assert records.job.route.risk == "R4"


@pytest.mark.parametrize(
    ("text", "subtask", "error"),
    [
        (" \n", None, "empty"),
        ("x" * 100_001, None, "100,000"),
        ("More", "C", "no subtask"),
        ("More", "A", "done already"),
        ("More", "make", "not an agent's"),
        (RISKY, None, "unattended"),
    ],
    ids=["empty", "long", "unknown", "done", "command", "unattended"],
)
def test_an_addition_that_cannot_be_taken_is_refused_and_changes_nothing(records, text, subtask, error):
    records.submit("A", {"id": "make", "run": "make", "brief": ""}, unattended=True)
    records.complete("A")

    with pytest.raises(TierworkError, match=error):
        say(records, text, subtask)
    assert (records.job.state, records.job.request.additions) == ("running", [])
