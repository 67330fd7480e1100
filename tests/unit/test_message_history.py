"""The agent loop keeps to the API's rules for images, server tools and replies."""

import base64
import io

import pytest
from PIL import Image
from support.model import THOUGHT, FakeModel, Reply, text, tool
from test_agent_loop import SHOUT, agent, submit_number

from tierwork.workers.agent.conversation import Conversation
from tierwork.workers.agent.tool_runner import ToolRunner
from tierwork.workers.providers.replay_server import refusal
from tierwork.workers.tools.tool import Tool, ToolContext

SEARCH = Reply(({"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {"query": "three"}},))
FOUND = Reply(({"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": []},))
SUBMIT = tool("submit_number", number=3)


@pytest.fixture
def model():
    fake = FakeModel()
    with fake.server:
        yield fake
    assert not fake.objections


def with_eyes(counter, padding=0):
    data = io.BytesIO()
    Image.new("RGB", (1, 1)).save(data, "png")
    data.write(bytes(padding))
    source = {"type": "base64", "media_type": "image/png", "data": base64.b64encode(data.getvalue()).decode()}
    look = Tool("look", "Looks.", {"type": "object"}, lambda *_: [{"type": "image", "source": source}])
    counter.tools = ToolRunner([look, SHOUT, submit_number], ToolContext(lease=None, workdir=None, tier="low"))
    return counter


def test_an_image_that_the_api_refuses_becomes_a_tool_error(model):
    saved = []
    model.interject("count", tool("look"), refusal(400, "Could not process image"), SUBMIT)

    assert with_eyes(agent(model, save=lambda message, work: saved.append(message) or 0)).run().value == 3
    (result,) = model.calls[-1].results
    assert result["is_error"]
    assert "Could not process image" in result["content"][0]["text"]
    assert Conversation("job", "count", "agent", saved).history == model.calls[-1].body["messages"][-1:]


def test_a_refusal_of_an_older_image_restarts_the_conversation(model):
    model.interject("count", tool("look"), tool("shout", words="a"), refusal(400, "Image too large"), SUBMIT)

    assert with_eyes(agent(model)).run().value == 3
    assert model.calls[-1].turn == 0


def test_a_refusal_that_is_not_about_the_image_still_ends_the_attempt(model):
    model.interject("count", tool("look"), *[refusal(400, "Bad field")] * 2)

    assert with_eyes(agent(model)).run().value.kind == "error"
    assert len(model.calls) == 3


@pytest.mark.parametrize(("padding", "reads", "shown"), [(0, 101, 100), (1_500_000, 17, 7)])
def test_images_past_the_limits_of_a_request_wait_for_a_new_conversation(model, padding, reads, shown):
    looks = sum((tool("look", at=number) for number in range(1, reads)), tool("look"))
    # The scripted server would count the images by their bytes.
    usage = {"input_tokens": 100, "cache_read_input_tokens": 0, "cache_creation_input_tokens": 0}
    shout = Reply(tool("shout", words="a").content, usage=usage)
    model.interject("count", looks, shout, text("I saw black dots."), SUBMIT)

    assert with_eyes(agent(model, budget_usd=100), padding).run().value == 3
    assert ["no room" in str(result["content"]) for result in model.calls[1].results].index(True) == shown
    assert (model.calls[-1].turn, "I saw black dots." in model.calls[-1].prompt) == (0, True)


def test_search_results_are_not_counted_by_their_encrypted_bytes(model):
    page = {"type": "web_search_result", "url": "u", "title": "t", "encrypted_content": "x" * 2_000_000}
    found = Reply(({**FOUND.content[0], "content": [page]},))
    model.script("count", SEARCH + found + tool("shout", words="a"), SUBMIT)

    assert agent(model).run().value == 3
    assert [call.turn for call in model.calls] == [0, 1]


def test_text_goes_inside_a_tool_result_while_a_search_is_pending(model):
    model.script("count", SEARCH + tool("shout", words="three"), FOUND + tool("shout", words="four"), SUBMIT)

    assert agent(model, save=lambda message, work: 1).run().value == 3
    assert "Count to four instead." in str(model.calls[1].results[0]["content"])
    assert model.calls[2].body["messages"][:3] == model.calls[1].body["messages"]


def test_a_reply_that_was_cut_off_in_a_search_is_not_sent_back(model):
    model.interject("count", Reply(SEARCH.content, "max_tokens"), SUBMIT)

    assert agent(model).run().value == 3
    assert (model.calls[1].turn, "cut off" in model.calls[1].prompt) == (0, True)


def test_blank_text_before_a_thought_goes_back_as_it_came(model):
    model.script("count", text("\n") + Reply((THOUGHT,)) + tool("shout", words="three"), SUBMIT)

    assert agent(model).run().value == 3
    assert model.calls[1].body["messages"][1]["content"][:3] == [THOUGHT, {"type": "text", "text": "\n"}, THOUGHT]
