"""An error inside a stream means what it would have meant with its own HTTP status."""

import json
import threading

import pytest
from support.model import provider_at, stream_error

from tierwork.workers.providers.provider import CallFailed
from tierwork.workers.providers.replay_server import Response, Server

REQUEST = {"model": "low-1", "max_tokens": 10, "tools": [], "messages": [{"role": "user", "content": "Hello"}]}


def failure_of(response):
    with Server(lambda request: response) as server, pytest.raises(CallFailed) as raised:
        provider_at(server).stream(REQUEST, 30, threading.Event())
    return raised.value


@pytest.mark.parametrize(
    ("status", "error_type", "message", "kind"),
    [
        (400, "invalid_request_error", "tools: too many", "invalid"),
        (400, "invalid_request_error", "prompt is too long: 9 tokens > 8", "too_long"),
        (400, "invalid_request_error", "This organization has been disabled", "account"),
        (400, "invalid_request_error", "Output blocked by content filtering policy", "blocked"),
        (401, "authentication_error", "No", "account"),
        (402, "billing_error", "No", "account"),
        (403, "permission_error", "No", "account"),
        (404, "not_found_error", "No", "account"),
        (409, "conflict_error", "No", "transient"),
        (413, "request_too_large", "No", "too_long"),
        (429, "rate_limit_error", "Slow down", "throttled"),
        (429, "rate_limit_error", "You have reached your spend limit", "account"),
        (500, "api_error", "No", "transient"),
        (504, "timeout_error", "No", "transient"),
        (529, "overloaded_error", "No", "transient"),
    ],
)
def test_an_error_is_of_the_same_kind_inside_a_stream_and_before_it(status, error_type, message, kind):
    before = failure_of(Response(json.dumps({"error": {"type": error_type, "message": message}}), status))
    inside = failure_of(stream_error(error_type, message))

    assert before.kind == inside.kind == kind
    assert inside.maybe_billed
    assert not before.maybe_billed


@pytest.mark.parametrize("error_type", ["a_new_error", None, {"not": "text"}])
def test_an_error_of_an_unknown_type_is_no_outage(error_type):
    assert failure_of(stream_error(error_type, "No")).kind == "garbled"
