"""Refreshes of the prompt cache, with the real ledger and SDK. Here a refresh is due as soon as an agent waits."""

import threading
import time
from dataclasses import replace

import pytest
from support.model import FakeModel, provider_at, tool

from tierwork.config.prices import Price
from tierwork.orchestrator.engine import conversations
from tierwork.orchestrator.model.states import CallState
from tierwork.orchestrator.store.tables import Call
from tierwork.workers.agent import launch, prompt_cache
from tierwork.workers.agent.conversation import Conversation
from tierwork.workers.providers.registry import Providers
from tierwork.workers.providers.replay_server import refusal
from tierwork.workers.runtime.context import TaskContext, WorkerContext

PRICE = Price(input=1, output=5, cache_read=0.1, cache_write=1.25)


@pytest.fixture
def model(monkeypatch):
    monkeypatch.setattr(prompt_cache, "QUICK_WAIT_SECONDS", 0)
    monkeypatch.setattr(prompt_cache, "REFRESH_AFTER_SECONDS", 0)
    fake = FakeModel()
    with fake.server:
        yield fake
    assert not fake.objections


@pytest.fixture
def context(records, model):
    settings = records.store.settings
    settings.prices["low-1"] = PRICE
    settings.tiers["low"] = settings.tiers["low"].model_copy(update={"model": "low-1", "max_tokens": 10})
    records.submit("A", budget_usd=0.02)
    worker = WorkerContext(records.store, Providers(settings, stand_in=provider_at(model.server)), None, None)
    return TaskContext(worker, records.claim("A"), None, None)


def outlast_the_refreshes():
    for thread in threading.enumerate():
        if thread.name == "prompt cache":
            thread.join(60)


def one_turn(context, model):
    """The agent has asked for a command. Returns the keeper of its cache."""
    model.script("A", tool("bash", command="make"))
    caller = launch.budgeted_model(context, "low", context.lease.model("low"), "executor", "A")
    conversation = Conversation(context.job.id, "A", conversations.agent_conversation(context.subtask))
    conversation.open("You build.", [], ["Build it."])
    conversation.add(caller.next_reply(conversation))
    return prompt_cache.CacheKeeper(context.lease, caller, lambda: conversation)


@pytest.mark.parametrize(
    ("read", "write", "chance", "refreshes"),
    [(0.1, 1.25, 1, 11), (0.25, 5, 1, 18), (0.2, 5, 0.25, 5), (1, 1.25, 1, 0), (0, 0, 1, 0)],
)
def test_refreshes_cost_less_than_the_miss(read, write, chance, refreshes):
    price = Price(input=1, output=5, cache_read=read, cache_write=write)

    assert prompt_cache.refreshes_that_pay(price, chance) == refreshes


def test_a_long_command_resends_the_last_prompt_while_that_pays_and_books_each_call(records, context, model):
    with one_turn(context, model).keep_alive():
        outlast_the_refreshes()

    (turn,) = model.calls
    expected = {name: value for name, value in turn.body.items() if name != "stream"} | {"max_tokens": 0}
    assert [refresh.body for refresh in model.refreshes] == [expected] * 11
    assert [call.state for call in records.rows(Call)] == [CallState.SETTLED] * 12
    assert records.job.spent_usd == pytest.approx(model.bill)
    assert records.view.subtasks[0].activity == "bash make"
    assert len(conversations.transcript(records.store, records.id, "A")) == 2


@pytest.mark.parametrize(("fix_rounds", "refreshes"), [(0, 2), (1, 0)])
def test_a_review_keeps_the_cache_of_an_agent_that_would_make_the_fix(records, context, model, fix_rounds, refreshes):
    one_turn(context, model)
    review = replace(context, lease=records.submit_for_review(context.lease))
    review.subtask.fix_rounds = fix_rounds

    with launch.keep_cache_for_fix(review):
        outlast_the_refreshes()

    assert [refresh.body["messages"] for refresh in model.refreshes] == [model.calls[0].body["messages"]] * refreshes
    assert records.job.spent_usd == pytest.approx(model.bill)


def test_a_refresh_that_the_budget_cannot_cover_is_skipped_and_the_work_goes_on(records, context, model):
    keeper = one_turn(context, model)
    records.reserve(context.lease, prompt=1000)  # another call holds all that is left

    with keeper.keep_alive():
        outlast_the_refreshes()

    assert (model.refreshes, records.states["A"]) == ([], "running")


def test_a_cache_that_has_expired_is_left_alone(context, model):
    keeper = one_turn(context, model)
    keeper.conversation().last_sent_at = time.time() - 301

    with keeper.keep_alive():
        outlast_the_refreshes()

    assert model.refreshes == []


def test_a_refresh_that_fails_is_not_repeated_and_costs_nothing(records, context, model):
    keeper = one_turn(context, model)
    model.server.respond = lambda request: refusal(529, "Overloaded")

    with keeper.keep_alive():
        outlast_the_refreshes()

    assert sorted(call.state for call in records.rows(Call)) == [CallState.FREED, CallState.SETTLED]
    assert (records.job.spent_usd, records.states["A"]) == (pytest.approx(model.bill), "running")
