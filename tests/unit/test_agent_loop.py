"""The agent loop by itself: the real SDK and a scripted server, with no database, lease or checkout."""

from dataclasses import replace
from typing import get_args

import pytest
from support.model import FakeModel, provider_at, text, tool

from tierwork.config.errors import TierworkError
from tierwork.config.prices import Price
from tierwork.config.providers import Model
from tierwork.config.settings import TierSettings
from tierwork.orchestrator.briefs.fitting import Brief
from tierwork.routing import roles
from tierwork.workers.agent.context_window import ASK_FOR_HANDOFF, prompt_limits
from tierwork.workers.agent.conversation import Conversation
from tierwork.workers.agent.ledger import MemoryLedger
from tierwork.workers.agent.loop import Agent, Limits
from tierwork.workers.agent.model_calls import BudgetedModel
from tierwork.workers.agent.tool_runner import ToolRunner
from tierwork.workers.providers.replay_server import refusal
from tierwork.workers.tools import registry
from tierwork.workers.tools import tool as tools

PRICE = Price(input=1, output=5, cache_read=0.1, cache_write=1.25, long_prompt_tokens=50_000, long_prompt_factor=5)
SHOUT = tools.Tool("shout", "Shouts.", {"type": "object"}, lambda given, _: given["words"].upper())


class Number(tools.ToolInput):
    number: int


@tools.tool(Number, submits_result=True)
def submit_number(args, context):
    """Hands in a number."""
    return tools.Submitted(args.number)


@pytest.fixture
def model():
    fake = FakeModel()
    with fake.server:
        yield fake
    assert not fake.objections


def agent(model, *, turns=5, budget_usd=1, save=lambda message, work: 0):
    return Agent(
        model=BudgetedModel(
            provider=provider_at(model.server),
            ledger=MemoryLedger(PRICE, budget_usd),
            model=Model("test", "low-1", "low-1"),
            price=PRICE,
            tier="low",
            settings=TierSettings.model_construct(max_tokens=1000, context_tokens=100_000, effort=None),
            stream_timeout=30,
            role="executor",
            job_id="job",
            subtask_id="count",
        ),
        tools=ToolRunner([SHOUT, submit_number], tools.ToolContext(lease=None, workdir=None, tier="low")),
        conversation=Conversation("job", "count", "agent"),
        system="You count.",
        brief=Brief("Count to three.", {}),
        limits=Limits(turns),
        save=save,
        news_since=lambda revision: ("Count to four instead.", 1),
    )


def test_an_agent_uses_a_tool_that_was_made_at_run_time_and_submits_a_typed_result(model):
    model.script("count", tool("shout", words="three"), tool("submit_number", number="3"))

    assert agent(model).run().value == 3
    assert model.calls[0].body["tools"][0] == {
        "name": "shout",
        "description": "Shouts.",
        "input_schema": {"type": "object"},
    }
    assert [result["content"] for result in model.calls[1].results] == ["THREE"]


def test_malformed_results_end_the_attempt_after_two_corrections(model):
    model.script("count", *(tool("submit_number", number=word) for word in ("one", "two", "three", "four")))

    result = agent(model).run().value

    assert (result.kind, len(model.calls)) == ("fault", 3)
    assert "number" in model.calls[1].results[0]["content"]


def test_plain_text_is_answered_with_the_name_of_the_tool_that_submits(model):
    model.script("count", text("Three."), tool("submit_number", number=3))

    assert agent(model).run().value == 3
    assert "call `submit_number`" in model.calls[1].prompt


def test_an_agent_that_runs_out_of_turns_is_promoted(model):
    model.script("count", tool("shout", words="one"), tool("shout", words="two"))

    assert agent(model, turns=1).run().value.kind == "promote"
    assert len(model.calls) == 1


def test_an_agent_hears_once_of_an_answer_that_changed(model):
    model.script("count", tool("shout", words="three"), tool("submit_number", number=4))

    assert agent(model, save=lambda message, work: 1).run().value == 4
    assert model.calls[1].prompt.count("Count to four instead.") == 1


def test_a_call_that_the_budget_cannot_cover_is_never_sent(model):
    with pytest.raises(TierworkError) as caught:
        agent(model, budget_usd=0.001).run()

    assert (caught.value.code, model.calls) == ("budget", [])


def filling(tokens):
    """Two turns, after which the conversation has this many tokens."""
    usage = {"input_tokens": tokens, "cache_read_input_tokens": 0, "cache_creation_input_tokens": 0}
    return tool("shout", words="one"), replace(tool("shout", words="two"), usage=usage)


@pytest.mark.parametrize(
    ("context_tokens", "price", "opening", "restart"),
    [
        (None, {}, 5000, 148_000),
        (None, {"context_tokens": 1_000_000}, 5000, 868_000),
        (100_000, {"context_tokens": 1_000_000}, 5000, 58_000),
        (None, {"long_prompt_tokens": 100_000, "long_prompt_factor": 5}, 5000, 80_000),
        (None, {"long_prompt_tokens": 100_000, "long_prompt_factor": 5}, 85_000, 148_000),
        (None, {"long_prompt_tokens": 100_000}, 5000, 148_000),
    ],
)
def test_the_model_decides_when_a_conversation_restarts(context_tokens, price, opening, restart):
    tier = TierSettings(model="any", max_turns=1, context_tokens=context_tokens)
    price = Price(input=1, output=5, cache_read=0.1, cache_write=1.25, **price)

    assert prompt_limits(tier, price, opening).restart == restart


def test_an_agent_writes_its_handoff_once_whichever_message_a_crash_follows(model):
    def respond(call):
        if ASK_FOR_HANDOFF in call.prompt:
            return text("Two are counted.")
        return tool("submit_number", number=3) if "Two are counted." in call.prompt else filling(46_000)[call.turn]

    model.script("count", respond, respond, respond)
    first, stored = agent(model, turns=3), []
    add = first.conversation.add
    first.conversation.add = lambda message: (stored.append(message), add(message))
    assert first.run().value == 3
    assert [call.turn for call in model.calls] == [0, 1, 2, 0]

    for kept in range(1, len(stored)):
        model.calls.clear()
        resumed = replace(first, conversation=Conversation("job", "count", "agent", stored[:kept]))

        assert resumed.run().value == 3
        assert len(model.calls) == sum(message.role == "assistant" for message in stored[kept:])
        assert model.calls[-1].prompt.count("Two are counted.") == 1


@pytest.mark.parametrize(
    ("tokens", "answers"),
    [
        (46_000, [tool("submit_number", number=0)]),
        (46_000, [refusal(400, "no")]),
        (46_000, [text("Half a thought", "refusal")]),
        (51_000, []),
    ],
    ids=["calls a tool", "call fails", "refuses", "already at the higher price"],
)
def test_without_a_handoff_an_agent_goes_on_from_the_record(model, tokens, answers):
    model.interject("count", *filling(tokens), *answers, tool("submit_number", number=3))

    assert agent(model).run().value == 3
    fresh = model.calls[-1]
    assert (fresh.turn, len(model.calls)) == (0, 3 + len(answers))
    assert "Your last tool calls:" in fresh.prompt
    assert "Half a thought" not in fresh.prompt


def test_the_rate_limit_expects_a_recent_prompt_to_come_from_the_cache(model):
    counts = {"input_tokens": 0, "cache_read_input_tokens": 30_000, "cache_creation_input_tokens": 500}
    model.interject("count", replace(tool("submit_number", number=3), usage=counts))
    counter = agent(model)
    counter.run()

    assert counter.model.bound(counter.conversation).likely_tokens < 500
    counter.conversation.last_sent_at -= 301
    assert counter.model.bound(counter.conversation).likely_tokens > 30_500


def test_every_tool_that_a_family_names_is_in_the_registry():
    named = {name for family in get_args(roles.Family) for name in roles.tools(family, "low", web=False)}

    assert named | {"ask", "promote", "finish", "web_fetch"} == set(registry.TOOLS)
