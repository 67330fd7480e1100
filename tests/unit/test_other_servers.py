"""What gateways and local servers send where Anthropic's API sends something else."""

import json
import threading

import pytest
from support.model import KEY, provider_at

from tierwork.config.prices import Usage
from tierwork.config.providers import Endpoint, ProviderSettings
from tierwork.workers.providers.anthropic import AnthropicProvider
from tierwork.workers.providers.provider import CallFailed
from tierwork.workers.providers.replay_server import Response, Server, events, refusal

REQUEST = {"model": "qwen", "tools": [], "messages": [{"role": "user", "content": "Hello"}]}
CALL = {"type": "tool_use", "id": "call_0", "name": "bash", "input": {"command": "ls"}}
USAGE = {"input_tokens": 10, "output_tokens": 5}


def ask(provider):
    return provider.stream({**REQUEST, "max_tokens": 10}, 30, threading.Event())


def reply_to(response):
    with Server(lambda request: response) as server:
        return ask(provider_at(server))


def streamed(*, stop="end_turn", start=USAGE, end=USAGE):
    return "".join([next(events([], stop, start)), *list(events([CALL], stop, end))[1:]])


def test_whole_tool_calls_count_though_the_reply_ends_the_turn():
    reply = reply_to(Response(streamed()))

    assert (reply.stop_reason, reply.content) == ("tool_use", [CALL])


@pytest.mark.parametrize("stop", ["end_turn", "tool_use"])
def test_a_call_that_lacks_its_end_was_cut_off_whatever_the_server_says(stop):
    assert reply_to(Response(streamed(stop=stop).replace('\\"}', '\\"'))).stop_reason == "max_tokens"


@pytest.mark.parametrize(
    ("start", "end", "expected"),
    [
        ({"input_tokens": 0, "output_tokens": 0}, USAGE, Usage(10, 5)),
        (None, USAGE, Usage(10, 5)),
        (USAGE, {"input_tokens": 0, "output_tokens": 7}, Usage(10, 7)),
        (None, None, None),
        ({}, {}, None),
        ({"input_tokens": 0, "output_tokens": 0}, {"output_tokens": 0}, None),
        (None, {"output_tokens": 5}, None),
        (USAGE, None, None),
    ],
)
def test_usage_counts_only_if_both_prompt_and_reply_were_counted(start, end, expected):
    assert reply_to(Response(streamed(start=start, end=end))).usage == expected


@pytest.mark.parametrize(
    ("status", "error", "kind", "advice"),
    [
        (400, {"message": "This model's maximum context length is 32768 tokens."}, "too_long", ""),
        (400, {"message": "request (9 tokens) exceeds the available context size (8 tokens)"}, "too_long", ""),
        (500, {"message": "Context size has been exceeded."}, "too_long", ""),
        (400, {"type": "exceed_context_size_error", "message": "No"}, "too_long", ""),
        (400, {"message": "litellm.ContextWindowExceededError: No"}, "too_long", ""),
        (400, {"message": "The decoder prompt is longer than the maximum model length of 8"}, "too_long", ""),
        (400, "the input length exceeds the context length", "too_long", ""),
        (500, {"message": "no user query found in messages"}, "too_long", ""),
        (400, {"type": "budget_exceeded", "message": "No"}, "account", "spend limit"),
        (429, {"message": "Budget has been exceeded! Current cost: 5.1, Max budget: 5.0"}, "account", "spend limit"),
        (429, {"message": "You exceeded your current quota, please check your plan"}, "account", "spend limit"),
        (429, {"message": "You exceeded your current quota. Please retry in 9s"}, "throttled", ""),
        (429, {"message": "Input tokens exceed the limit for this minute"}, "throttled", ""),
        (400, {"message": "Invalid model name passed in model=qwen"}, "account", "does not know the model"),
        (400, {"message": "qwen is not a valid model ID"}, "account", "does not know the model"),
        (500, "model 'qwen' not found", "account", "`base_url` under [providers.test]"),
        (400, {"message": "qwen does not support tools"}, "account", "tool calling"),
        (401, {"message": "No"}, "account", "`api_key` under [providers.test]"),
        (400, {"message": "messages.1.content.0: no tool is named budget_exceeded"}, "invalid", ""),
    ],
)
def test_an_error_is_known_by_its_servers_own_words(status, error, kind, advice):
    with pytest.raises(CallFailed) as raised:
        reply_to(Response(json.dumps({"error": error}), status))

    assert raised.value.kind == kind
    assert advice in raised.value.cause


def look_up(listed):
    def respond(request):
        if listed and request.path.startswith("/v1/models?"):
            return Response(json.dumps({"object": "list", "data": [{"id": name} for name in listed]}))
        return Response('{"detail": "Not Found"}', 404)

    with Server(respond) as server:
        return provider_at(server).look_up("qwen")


def test_a_model_is_looked_for_in_the_list_if_there_is_one():
    assert look_up(["llama", "qwen"]) is True
    assert look_up([]) is False
    with pytest.raises(CallFailed, match="it has llama"):
        look_up(["llama"])


@pytest.mark.parametrize("answer", [refusal(404, "Not Found"), Response("<html>"), Response("{}")])
def test_a_server_may_have_no_token_count(answer):
    with Server(lambda request: answer) as server:
        assert provider_at(server).count_tokens(REQUEST, threading.Event()) is None


def test_a_server_that_refuses_to_refresh_the_cache_is_not_asked_again():
    with Server(lambda request: refusal(400, "max_tokens must be at least 1")) as server:
        provider = provider_at(server)
        with pytest.raises(CallFailed):
            provider.refresh_cache(REQUEST, threading.Event())

    assert not provider.can_refresh_cache("qwen")


@pytest.mark.parametrize("custom", ["X-Gateway-Key: theirs", "authorization: Bearer theirs\nX-Api-Key: theirs"])
@pytest.mark.parametrize(
    ("kind", "key", "header", "sent"),
    [
        ("anthropic", None, "authorization", None),
        ("anthropic", "${MINE}", "authorization", "Bearer mine"),
        ("bedrock", "mine", "authorization", "Bearer mine"),
        ("vertex", "mine", "authorization", "Bearer mine"),
        ("foundry", "mine", "api-key", "mine"),
    ],
)
def test_a_provider_gets_its_own_key_and_no_other(monkeypatch, custom, kind, key, header, sent):
    seen = {}
    with Server(lambda request: seen.update(request.headers) or Response(streamed())) as server:
        others = {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_AUTH_TOKEN": KEY, "ANTHROPIC_CUSTOM_HEADERS": custom}
        cloud = {"CLOUD_ML_REGION": "global", "ANTHROPIC_VERTEX_PROJECT_ID": "shop", "AWS_REGION": "us-east-1"}
        for name, value in {**others, **cloud, "MINE": "mine\n"}.items():
            monkeypatch.setenv(name, value)
        ask(AnthropicProvider(Endpoint("own", ProviderSettings(kind=kind, base_url=server.url, api_key=key))))

    assert seen.get(header) == sent
    assert not [value for value in seen.values() if KEY in value or "theirs" in value]


def test_a_key_whose_variable_is_unset_is_named_and_nothing_is_sent(monkeypatch):
    monkeypatch.delenv("MINE", raising=False)
    with Server(lambda request: pytest.fail("it was called")) as server, pytest.raises(CallFailed, match="names MINE"):
        ask(provider_at(server, "${MINE}"))
