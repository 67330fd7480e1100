"""A decision is refused if what it is about has changed since its maker looked, and only then."""

import pytest

from tierwork.orchestrator import Client, TierworkError
from tierwork.orchestrator.engine import agent_requests, outcomes, steps
from tierwork.orchestrator.plans.schema import Plan


@pytest.fixture
def client(records):
    return Client(_store=records.store.acting_as("ann", remote=True))


def look(client, id):
    return list(client.status(id).versions.values())


def fail(records, id):
    outcomes.give_up(records.submit_for_review(records.claim(id)), "It cannot be done.")


def refused():
    return pytest.raises(TierworkError, match=r"^Nothing was")


@pytest.mark.parametrize("fails_again", [False, True])
def test_skip_spares_a_subtask_that_a_teammate_has_retried(records, client, fails_again):
    id = records.submit("A")
    fail(records, "A")
    seen = look(client, id)
    client.resume(id, retry=["A"], seen=seen)
    if fails_again:
        fail(records, "A")

    with refused():
        client.resume(id, skip=["A"], seen=seen)

    assert records.states["A"] != "skipped"


def test_changes_elsewhere_in_the_job_refuse_nothing(records, client):
    id = records.submit("A", "B", "C", "D")
    fail(records, "A")
    fail(records, "B")
    agent_requests.ask(records.claim("C"), "Which currency?", None, "", None)
    seen = look(client, id)

    records.complete("D")
    client.tell(id, "Also sweep the floor")
    client.resume(id, settings=["batch_size=7"], seen=seen)
    client.resume(id, budget_usd=50, seen=seen)
    client.resume(id, retry=["A"], seen=seen)
    client.resume(id, skip=["B"], seen=seen)
    client.answer(id, {"Q-001": "Euros"}, seen=seen)

    assert client.cancel(id, seen=seen).state == "cancelled"


@pytest.mark.parametrize("change", [{"budget_usd": 50}, {"settings": ["batch_size=7"]}])
def test_a_setting_that_a_teammate_has_changed_is_not_overwritten(records, client, change):
    id = records.submit("A")
    seen = look(client, id)
    client.resume(id, budget_usd=90, settings=["batch_size=9"])

    with refused():
        client.resume(id, **change, seen=seen)


@pytest.mark.parametrize("decision", ["cancel", "resume"])
def test_a_decision_on_a_stuck_job_is_refused_once_a_teammate_has_got_it_going(records, client, decision):
    id = records.submit("A")
    fail(records, "A")
    seen = look(client, id)
    client.resume(id, retry=["A"])

    with refused():
        getattr(client, decision)(id, seen=seen)


def test_a_revised_answer_does_not_replace_one_that_its_maker_has_not_read(records, client):
    id = records.submit("A")
    agent_requests.ask(records.claim("A"), "Which currency?", None, "", None)
    seen = look(client, id)
    client.answer(id, {"Q-001": "Euros"})

    with refused():
        client.answer(id, {"Q-001": "Kroner"}, revise=True, seen=seen)


def test_a_yes_confirms_only_the_result_that_was_shown(records, client):
    id, spec = records.submit(), {"criteria": [{"text": "It looks right", "by_person": True}]}
    steps.planned(records.claim("@plan"), Plan(subtasks=[{"id": "A", "brief": "Do it."}], spec=spec))
    records.complete("A")
    records.complete("@final")
    seen = look(client, id)
    client.tell(id, "Make it blue")

    with refused():
        client.answer(id, {"Q-001": "yes"}, seen=seen)
