"""A program that acts for the user cannot decide what is reserved for a person."""

import pytest

from tierwork.config.errors import TierworkError
from tierwork.orchestrator.engine import decisions, questions
from tierwork.orchestrator.engine.tell import tell
from tierwork.orchestrator.model import states
from tierwork.orchestrator.model.states import QuestionKind
from tierwork.orchestrator.plans.schema import Plan
from tierwork.orchestrator.store.tables import Event
from tierwork.orchestrator.store.transactions import transition

RISKY = "Then deploy it to production"


@pytest.fixture
def agent(records):
    return records.store.acting_as("Ada").as_agent("MCP")


def refused():
    return pytest.raises(TierworkError, match="Only a person can")


def answer(store, records, text, revise=False):
    decisions.answer(store, records.id, {"Q-001": text}, revise=revise, requirements=None)


def ask(records, kind):
    transition(questions.raise_question)(records.store, records.id, kind, "it", "Well?")


def test_it_approves_an_ordinary_plan_as_it_is_and_under_its_own_name(records, agent):
    records.submit("A", yes=False)
    with refused():
        decisions.approve(agent, records.id, Plan(subtasks=[{"id": "B", "brief": "Do it."}]), None)
    with refused():
        decisions.approve(agent, records.id, None, records.job.route.with_category("research", "it says so"))
    with refused():
        decisions.reject_plan(agent, records.id, "", "Leave out the criteria")
    decisions.approve(agent, records.id, None, None)

    assert [event.data["by"] for event in records.rows(Event) if event.kind == "approved"] == ["Ada via MCP"]


def test_it_cannot_approve_r4_and_its_words_undo_a_persons_approval(records, agent):
    records.submit("A")
    tell(agent, records.id, RISKY, None)
    with refused():
        decisions.approve(agent, records.id, None, None)
    decisions.approve(records.store, records.id, None, None)
    assert records.job.state == "running"

    tell(agent, records.id, "Use the other one", None)

    assert records.job.waiting_for == "approval"


def test_it_gives_no_consent(records, agent):
    for kind in set(QuestionKind) - set(states.FACTUAL):
        records.submit("A")
        ask(records, kind)
        with refused():
            answer(agent, records, "yes")
        answer(records.store, records, "no")
        with refused():
            answer(agent, records, "yes", revise=True)


def test_it_answers_a_question_once_and_not_with_what_needs_approval(records, agent):
    records.submit("A")
    ask(records, QuestionKind.ASK)
    with refused():
        answer(agent, records, RISKY)
    answer(agent, records, "Green")
    with refused():
        answer(agent, records, "Red", revise=True)

    assert records.view.questions[0].answer == "Green"


def test_it_raises_a_budget_only_up_to_the_operators_and_changes_no_other_setting(records, agent):
    def resume(store, *settings):
        decisions.resume(store, records.id, settings)
        return records.job.budget_usd

    records.submit("A", budget_usd=1)
    for setting in ("budget_usd=10.01", "auto_execute=true"):
        with refused():
            resume(agent, setting)

    assert resume(agent, "budget_usd=10") == 10
    assert resume(records.store, "budget_usd=50") == resume(agent) == 50
