"""A Messages API on loopback that plays prepared replies, so that all else in a job is real and needs no key."""

import json
import threading
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from typing import Any
from urllib.parse import unquote

Json = dict[str, Any]


def speaker(subtask: str | None, tools: Sequence[Json]) -> str:
    """Whose reply it is: `@plan`, a subtask's id, or `review of` and that id."""
    reviews = any(tool["name"] == "submit_verdict" for tool in tools)
    return f"review of {subtask}" if reviews else subtask or "@plan"


@dataclass(frozen=True)
class Request:
    path: str
    headers: Mapping[str, str]
    body: Json
    method: str = "POST"

    @property
    def speaker(self) -> str:
        return speaker(unquote(self.headers.get("x-tierwork-subtask", "")), self.body.get("tools", []))


@dataclass(frozen=True)
class Response:
    text: str
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)


class Server(ThreadingHTTPServer):
    """Serves from its creation until `server_close`."""

    request_queue_size = 1024
    block_on_close = False

    def __init__(self, respond: Callable[[Request], Response]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.respond, self.url = respond, f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def server_close(self) -> None:
        self.shutdown()
        super().server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Server

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["content-length"] or 0)) or "{}")
        headers = {name.lower(): value for name, value in self.headers.items()}
        response = self.server.respond(Request(self.path, headers, body, self.command))
        data = response.text.encode()
        kind = "text/event-stream" if response.text.startswith("event:") else "application/json"
        self.send_response(response.status)
        for name, value in {"content-type": kind, "content-length": str(len(data)), **response.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_PUT = do_PATCH = do_POST

    def handle(self) -> None:
        with suppress(ConnectionError):  # a call that is cancelled hangs up
            super().handle()

    def log_message(self, format: str, *args: Any) -> None:
        pass


def events(content: Sequence[Json], stop_reason: str, usage: Json, stop_details: Json | None = None) -> Iterator[str]:
    """A reply as server-sent events."""

    def event(kind: str, **fields: Any) -> str:
        return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n"

    start = {
        "id": "msg_played",
        "type": "message",
        "role": "assistant",
        "model": "played",
        "content": [],
        "usage": usage,
    }
    yield event("message_start", message=start)
    for index, block in enumerate(content):
        yield event(
            "content_block_start", index=index, content_block=block | {"input": {}} if "input" in block else block
        )
        if "input" in block:
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
            yield event("content_block_delta", index=index, delta=delta)
        yield event("content_block_stop", index=index)
    yield event("message_delta", delta={"stop_reason": stop_reason, "stop_details": stop_details}, usage=usage)
    yield event("message_stop")


def refusal(status: int, message: str, **headers: str) -> Response:
    return Response(json.dumps({"type": "error", "error": {"type": "api_error", "message": message}}), status, headers)


def player(replies: Mapping[str, Sequence[Json]]) -> Callable[[Request], Response]:
    """Gives each speaker its replies in turn. A reply has `content` and a `stop_reason`."""
    left, ids = {speaker: deque(own) for speaker, own in replies.items()}, count()

    def respond(request: Request) -> Response:
        prompt_tokens = len(json.dumps(request.body)) // 4
        if "count_tokens" in request.path:
            return Response(json.dumps({"input_tokens": prompt_tokens}))
        if not left.get(request.speaker):
            return refusal(400, f"no recorded reply is left for {request.speaker}; this run has gone another way")
        reply = left[request.speaker].popleft()
        content = [{"id": f"toolu_{next(ids)}", **block} if "input" in block else block for block in reply["content"]]
        usage = {"input_tokens": prompt_tokens, "output_tokens": len(json.dumps(content)) // 4}
        return Response("".join(events(content, reply["stop_reason"], usage)))

    return respond
