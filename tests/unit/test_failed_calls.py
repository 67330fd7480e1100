"""What a broken stream can have used, and whose fault a 400 is."""

import pytest

from tierwork.config.prices import Usage
from tierwork.workers.providers.failures import remedy
from tierwork.workers.providers.streamed_reply import StreamedReply

USAGE = {"input_tokens": 100, "output_tokens": 1, "cache_read_input_tokens": 900}
SEARCH = {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {}}


@pytest.mark.parametrize(
    ("seconds", "seen", "expected"),
    [
        (2, [], Usage(100, 601, 900)),
        (60, [], Usage(100, 4000, 900)),
        (60, [{"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": USAGE}], Usage(100, 1, 900)),
        (60, [{"type": "content_block_start", "index": 0, "content_block": SEARCH}], Usage(100, 8000, 900, 16_000, 1)),
    ],
    ids=["by time", "by max_tokens", "after the final counts", "after a search"],
)
def test_a_broken_stream_is_bounded_from_the_start_of_its_reply(monkeypatch, seconds, seen, expected):
    reply = StreamedReply(4000, since=0)
    monkeypatch.setattr("time.monotonic", iter([50, 50 + seconds]).__next__)
    for event in [{"type": "message_start", "message": {"usage": USAGE}}, *seen]:
        reply.add(event)

    assert reply.estimate() == expected


@pytest.mark.parametrize(
    ("code", "message", "advice"),
    [
        ("cmek_key_disabled", "Any wording", "encryption key"),
        ("inference_geo_required", "Any wording", "inference geo"),
        (None, "This organization has been disabled", "support"),
        (None, "Web search is not enabled for this organization", "Enable web search"),
        (None, "This model does not support the effort parameter", "`effort`"),
        (None, "max_tokens: 64000 > 32000, which is the maximum allowed", "`max_tokens`"),
        ("workspace_policy_violation", "Any wording", "account's settings"),
    ],
)
def test_a_400_of_the_account_has_a_remedy(code, message, advice):
    assert advice in remedy(code, message)


@pytest.mark.parametrize(
    "message", ["tools: too many", "messages.3.content.0: no tool is named close_account or account"]
)
def test_a_400_of_the_request_has_none(message):
    assert remedy(None, message) is None
