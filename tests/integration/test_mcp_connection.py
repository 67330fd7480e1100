"""MCP servers that lose sessions, refuse, page without end or say too much."""

import itertools
import json
import sys
from contextlib import closing

import pytest

from tierwork.config.settings import McpServerSettings
from tierwork.workers.providers.replay_server import Response, Server
from tierwork.workers.tools import mcp_connection
from tierwork.workers.tools.mcp_connection import Connection
from tierwork.workers.tools.mcp_tools import _says_the_same
from tierwork.workers.tools.tool import ToolError

HELLO = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "a", "version": "1"}}
ENDLESS_LINE = "import sys\nwhile True: sys.stdout.write('x' * 65536)"


class Tracker:
    """With sessions, as in the protocol's versions before 2026."""

    def __init__(self):
        self.session, self.calls, self.pages, self.trouble = None, 0, 0, None
        self.cursors, self._sessions = iter([None]), itertools.count()
        self.server = Server(self._respond)

    def _respond(self, request):
        method = request.body.get("method")
        if method == "initialize":
            self.session = f"session-{next(self._sessions)}"
            return self._result(request, HELLO)
        if not method or "mcp-session-id" not in request.headers:
            return Response("", 400 if method else 405)
        if request.headers["mcp-session-id"] != self.session:
            return Response("", 404)
        if method == "tools/list":
            self.pages += 1
            tools = [{"name": f"tool_{self.pages}", "inputSchema": {"type": "object"}}]
            return self._result(request, {"tools": tools, "nextCursor": next(self.cursors, None)})
        if method == "tools/call":
            self.calls += 1
            return self.trouble or self._result(request, {"content": [{"type": "text", "text": "Done"}]})
        return Response("", 202)

    def _result(self, request, result):
        body = json.dumps({"jsonrpc": "2.0", "id": request.body["id"], "result": result})
        return Response(body, headers={"mcp-session-id": self.session})


def connect(**settings):
    return closing(Connection("tracker", McpServerSettings(tools=["get"], **settings)))


@pytest.fixture
def tracker():
    tracker = Tracker()
    with tracker.server, connect(url=tracker.server.url) as tracker.connection:
        yield tracker


def call(tracker):
    return tracker.connection.call("get", {}, 30).content[0].text


def test_a_lost_session_is_renewed_and_the_call_runs_once(tracker):
    call(tracker)
    tracker.session = None

    assert call(tracker) == "Done"
    assert tracker.calls == 2


def test_a_session_is_renewed_only_once_for_a_call(tracker):
    tracker.trouble = Response("", 404)

    with pytest.raises(ToolError, match="HTTP 404"):
        call(tracker)
    assert tracker.calls == 2


@pytest.mark.parametrize("status", [401, 403, 429, 503])
def test_a_refused_call_names_its_status(tracker, status):
    tracker.trouble = Response("", status)

    with pytest.raises(ToolError, match=f"HTTP {status}"):
        call(tracker)


def test_a_refused_connection_names_its_status():
    refusing = Server(lambda request: Response("", 401))

    with refusing, connect(url=refusing.url) as server, pytest.raises(ToolError, match="HTTP 401 Unauthorized"):
        server.list_tools()


@pytest.mark.parametrize(
    ("cursors", "pages"), [(itertools.cycle("ab"), 3), (map(str, itertools.count()), 5)], ids=["a circle", "no end"]
)
def test_endless_paging_is_cut_off_and_keeps_what_it_found(tracker, monkeypatch, cursors, pages):
    monkeypatch.setattr(mcp_connection, "MAX_PAGES", 5)
    tracker.cursors = cursors

    assert len(tracker.connection.list_tools()) == pages


@pytest.mark.parametrize("status", [200, 500])
def test_a_huge_reply_is_an_error_and_the_next_call_works(tracker, monkeypatch, status):
    monkeypatch.setattr(mcp_connection, "MAX_REPLY_BYTES", 2**20)
    tracker.trouble = Response(" " * 2**21, status)

    with pytest.raises(ToolError, match="more than 1 MB"):
        call(tracker)
    tracker.trouble = None
    assert call(tracker) == "Done"


def test_a_process_that_never_ends_its_line_is_stopped():
    with connect(command=[sys.executable, "-c", ENDLESS_LINE]) as server, pytest.raises(ToolError, match="than 32 MB"):
        server.list_tools()


@pytest.mark.parametrize(
    ("texts", "structured", "same"),
    [
        (["Ticket found"], {"title": "Paint"}, False),
        ([], {}, False),
        (['{\n  "title": "Paint"\n}'], {"title": "Paint"}, True),
        (["Ticket 1"], {"result": "Ticket 1"}, True),
        (["1", "2"], {"result": [1, 2]}, True),
    ],
)
def test_structured_content_is_left_out_only_if_the_text_has_it(texts, structured, same):
    assert _says_the_same(texts, structured) is same
