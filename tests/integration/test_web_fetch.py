"""The fetch tool, against servers on the loopback interface."""

import socket
import threading
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace as Stub

import pytest

from tierwork.workers.tools import web
from tierwork.workers.tools.tool import ToolError


class Pages(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.hosts.append(self.headers["host"])
        status, headers, body = self.server.pages.get(self.path, (404, {}, b""))
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        with suppress(OSError):
            self.wfile.write(body)

    def log_message(self, *args):
        pass


@pytest.fixture
def serve(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")

    def start(pages):
        server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Pages))
        server.pages, server.hosts, server.url = pages, [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        stack.callback(server.shutdown)
        return server

    with ExitStack() as stack:
        yield start


def fetch(url, *, network=True, allow_network=True, **more):
    job, settings = Stub(plan_settings=Stub(network=network)), Stub(sandbox=Stub(allow_network=allow_network))
    return web.web_fetch.handler({"url": url, **more}, Stub(lease=Stub(job=job, store=Stub(settings=settings))))


def test_a_page_comes_as_markdown_after_a_redirect(serve):
    page = (200, {"content-type": "text/html; charset=latin-1"}, b"<h1>Caf\xe9</h1><script>x</script>")
    server = serve({"/": (302, {"location": "/new"}, b""), "/new": page})

    assert fetch(server.url) == "# Café"


def test_a_long_document_comes_in_pieces(serve):
    server = serve({"/": (200, {}, b"a" * 25_000 + b"the end")})

    assert fetch(server.url) == "a" * 25_000 + "\n[It has 25,007 characters. Read on with offset=25000.]"
    assert fetch(server.url, offset=25_000) == "the end"


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "127.1", "2130706433", "[::ffff:127.0.0.1]"])
@pytest.mark.parametrize("rules", [{"network": False}, {"allow_network": False}])
def test_a_local_address_needs_the_network(serve, host, rules):
    server = serve({"/": (200, {}, b"private")})

    with pytest.raises(ToolError, match="private or local"):
        fetch(f"http://{host}:{server.server_port}/", **rules)
    assert not server.hosts


def test_a_redirect_is_checked_too(serve, monkeypatch):
    private = serve({"/": (200, {}, b"private")})
    public = serve({"/": (302, {"location": private.url}, b"")})
    is_public = web.is_public
    monkeypatch.setattr(web, "is_public", lambda address: not public.hosts or is_public(address))

    with pytest.raises(ToolError, match="private or local"):
        fetch(public.url, network=False)
    assert (len(public.hosts), private.hosts) == (1, [])


def test_a_name_is_looked_up_only_once(serve, monkeypatch):
    server, names, look_up = serve({"/": (200, {}, b"public")}), [], socket.getaddrinfo
    monkeypatch.setattr(web, "is_public", lambda address: True)
    monkeypatch.setattr(socket, "getaddrinfo", lambda name, *rest: names.append(name) or look_up("127.0.0.1", *rest))

    assert fetch(f"http://localhost:{server.server_port}/", network=False) == "public"
    assert (names, server.hosts) == (["localhost"], [f"localhost:{server.server_port}"])


@pytest.mark.parametrize(
    ("page", "cause"),
    [
        ((500, {}, b""), "HTTP 500"),
        ((302, {"location": "/"}, b""), "redirects more than"),
        ((302, {"location": "file:///missing"}, b""), "http or https"),
        ((200, {}, b"%PDF-1.7 cut"), "Cannot read the document: it is damaged"),
        ((200, {}, bytes(21 * 2**20)), "larger than the limit"),
    ],
)
def test_a_failure_is_a_tool_error_that_names_its_cause(serve, page, cause):
    with pytest.raises(ToolError, match=cause):
        fetch(serve({"/": page}).url)


def test_a_silent_server_times_out(serve, monkeypatch):
    monkeypatch.setattr(web, "TIMEOUT", 0.2)

    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(ToolError, match="took more than"):
        fetch(f"http://127.0.0.1:{silent.getsockname()[1]}/")
