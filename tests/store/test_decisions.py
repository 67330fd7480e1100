"""What a person has decided, or has yet to decide, cannot be got round."""

import pytest

from tierwork.config.errors import TierworkError
from tierwork.orchestrator.engine import agent_requests, decisions, routes, steps
from tierwork.orchestrator.plans.schema import Plan
from tierwork.orchestrator.store import queries
from tierwork.routing.risk import rate_text
from tierwork.routing.route import by_rules

BY_A_PERSON = {"criteria": [{"text": "It looks right", "by_person": True}]}


def answer(records, id, text):
    decisions.answer(records.store, records.id, {id: text}, revise=False, requirements=None)


def plan(records, **plan_settings):
    steps.planned(records.claim("@plan"), Plan(subtasks=[{"id": "A", "brief": "Do it."}], **plan_settings))


@pytest.mark.parametrize("ended", [False, True])
def test_a_check_that_is_added_after_the_final_checks_began_makes_them_start_again(records, ended):
    records.submit()
    plan(records, spec=BY_A_PERSON)
    records.complete("A")
    first = records.claim("@final")
    if ended:
        steps.finish(first, "They pass.")

    decisions.resume(records.store, records.id, ["budget_usd=20"])
    assert not records.messages
    decisions.resume(records.store, records.id, ["checks=make lint"])

    assert records.claim("@final").job.final_checks() == ["make lint"]


def test_a_yes_to_an_agents_question_is_no_leave_to_widen(records):
    records.submit({"id": "A", "outputs": ["a.txt"]})
    agent_requests.ask(records.claim("A"), "Is the sky blue?", "A ['b.txt']", "", None)
    answer(records, "Q-001", "yes")

    assert isinstance(agent_requests.widen(records.claim("A"), ["b.txt"], "It needs it."), agent_requests.AwaitsAnswer)
    assert records.job.reason.startswith("Q-002 is open: May A also change b.txt?")


def test_leave_to_change_one_path_is_none_for_a_path_that_is_spelt_like_it(records):
    records.submit({"id": "A", "outputs": ["a.txt"]})
    agent_requests.widen(records.claim("A"), ["docs/a.md"], "It needs it.")
    answer(records, "Q-001", "yes")
    lease = records.claim("A")

    assert agent_requests.widen(lease, ["docs/a.md"], "In other words.").subtask.widened == ["docs/a.md"]
    assert isinstance(agent_requests.widen(lease, ["docs", "a.md"], "It needs it."), agent_requests.AwaitsAnswer)


def test_a_yes_to_an_agents_question_confirms_no_criterion(records):
    records.submit()
    plan(records, spec=BY_A_PERSON)
    agent_requests.ask(records.claim("A"), "Is the sky blue?", "It looks right", "", None)
    answer(records, "Q-001", "yes")
    records.complete("A")
    records.complete("@final")

    assert records.job.reason.startswith("Q-002 is open: Only a person can confirm this")


def test_a_planners_assumption_settles_no_required_fact(records):
    records.submit()
    lease = records.claim("@plan")
    route = by_rules(rate_text("Migrate the database schema"), mode="normal")
    routes.decide(lease, route)
    for number in range(route.strategy.questions):  # past these, it must assume
        agent_requests.ask(lease, f"Question {number}?", None, "", None)
        answer(records, f"Q-{number + 1:03}", "Because.")
        lease = records.claim("@plan")
    assert agent_requests.ask(lease, "How is it undone?", "rollback", "", "It is not.").assumed
    steps.planned(lease, Plan(subtasks=[{"id": "A", "brief": "Do it."}]))

    for question in records.view.open_questions:
        answer(records, question.id, "From the backup.")

    settled = queries.brief_inputs(records.store, records.id).settled
    assert [fact.answer for fact in settled if fact.fact == "rollback"] == ["From the backup."]
    assert agent_requests.ask(records.claim("A"), "And back?", "Rollback", "", None).answer == "From the backup."


def test_a_plan_that_is_rejected_just_after_a_cancel_stays_cancelled(records):
    records.submit(yes=False)
    plan(records)
    decisions.cancel(records.store, records.id)

    with pytest.raises(TierworkError, match="has ended"):
        decisions.reject_plan(records.store, records.id, "The plan.", "Do it in two steps.")

    assert (records.job.state, records.view.subtask("@plan").state) == ("cancelled", "done")


def test_every_decision_records_who_made_it(records, monkeypatch):
    monkeypatch.setenv("GIT_AUTHOR_NAME", "At the terminal")
    records.submit(yes=False)
    plan(records)
    decisions.reject_plan(records.store.acting_as("lead"), records.id, "The plan.", "Do it in two steps.")
    plan(records)
    decisions.approve(records.store, records.id, None, None)
    agent_requests.ask(records.claim("A"), "Which currency?", None, "", None)
    support = records.store.acting_as("support")
    decisions.answer(support, records.id, {"Q-001": "Euros"}, revise=False, requirements=None)
    decisions.resume(records.store, records.id)
    decisions.cancel(support, records.id)

    events = queries.events_after(records.store, records.id)[1]
    assert [(event.kind, event.data["by"]) for event in events if event.data.get("by")] == [
        ("plan_rejected", "lead"),
        ("approved", "At the terminal"),
        ("answer", "support"),
        ("resumed", "At the terminal"),
        ("job_done", "support"),
    ]


def test_an_edited_plan_without_a_setup_falls_back_to_the_settings(records):
    records.submit("A", yes=False, setup="make install")
    subtasks = [{"id": "A", "brief": "Do it."}]

    decisions.approve(records.store, records.id, Plan(subtasks=subtasks), None)

    assert records.job.commands.setup == "make install"
