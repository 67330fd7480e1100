"""A poll asks whether an earlier answer still holds, and waits for nothing."""

import json
import zlib
from urllib.parse import parse_qsl, urlsplit

import httpx2
import pytest

from tierwork.orchestrator.forges.rest import ForgeError, Rest
from tierwork.workers.providers.replay_server import Response, Server


@pytest.fixture
def server():
    """It serves `items` in pages of two, each with an ETag for that page alone, as GitHub does."""

    def respond(request):
        page = int(dict(parse_qsl(urlsplit(request.path).query)).get("page", 1))
        text = json.dumps(server.items[2 * page - 2 : 2 * page])
        etag = f'"{zlib.crc32(text.encode())}"'
        server.counted += (is_new := request.headers.get("if-none-match") != etag)
        link = {"link": f'</items?per_page=2&page={page + 1}>; rel="next"'} if server.items[2 * page :] else {}
        return server.refusal or (Response(text, 200, {"etag": etag, **link}) if is_new else Response("", 304))

    with Server(respond) as server, httpx2.Client(trust_env=False) as http:
        server.items, server.counted, server.refusal = [1, 2], 0, None
        server.read = lambda: list(Rest(http, "GitHub", server.url, "token", polls=True).pages("/items", per_page=2))
        yield server


def test_a_list_that_has_not_changed_counts_for_nothing(server):
    server.read()
    server.counted = 0

    assert server.read() == [1, 2]
    assert server.counted == 0


def test_an_item_after_a_full_page_is_seen(server):
    server.read()
    server.items.append(3)

    assert server.read() == [1, 2, 3]


def test_a_rate_limit_is_left_to_the_caller_with_its_time(server):
    server.refusal = Response("{}", 429, {"retry-after": "120"})

    with pytest.raises(ForgeError) as raised:
        server.read()

    assert raised.value.wait_seconds == 120
