"""A connection to one of the operator's MCP servers, for a thread that must keep a deadline and stay cancellable."""

import os
import re
import sys
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import AsyncExitStack, ExitStack
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, NoReturn, TextIO, TypeVar

import anyio
import httpx2
import mcp
from anyio.from_thread import BlockingPortal, start_blocking_portal
from mcp import types
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import SessionNotFoundError
from pydantic import SecretStr

from tierwork.config.files import operator_file
from tierwork.config.secrets import redact, redact_values
from tierwork.config.settings import McpServerSettings
from tierwork.orchestrator.engine.fencing import Interrupted
from tierwork.workers.sandbox import supervisor
from tierwork.workers.tools.tool import ToolError

T = TypeVar("T")
START_SECONDS = 60
MAX_REPLY_BYTES = 32 * 2**20
MAX_PAGES = 100
_VARIABLE = re.compile(r"\$\{(\w+)\}")
_UNKNOWN_EFFECT = "The call may have taken effect, so check that before you repeat it."


class Connection:
    """It connects on first use, and again after a failure. Any failure is a `ToolError`."""

    def __init__(self, name: str, settings: McpServerSettings, stop: threading.Event | None = None) -> None:
        self.name, self.settings, self._stop = name, settings, stop or threading.Event()
        self._resources = ExitStack()
        self._open: tuple[BlockingPortal, mcp.Client] | None = None
        self._session: Future[None] = Future()  # it is done once the connection has broken
        self._stderr: TextIO | None = None
        self._refusal = ""  # the HTTP status of the last request, if that was an error
        self._unread = ""  # why a reply was not read; the SDK only says that the connection closed

    def close(self) -> None:
        """Returns once the server's processes have ended."""
        self._open = self._stderr = None
        self._resources.close()

    def redact(self, text: str) -> str:
        settings = self.settings
        given = {**settings.env, **settings.headers, **({"url": settings.url} if settings.url else {})}
        values = [(name, value.get_secret_value()) for name, value in given.items()]
        variables = [(name, os.environ.get(name, "")) for _, value in values for name in _VARIABLE.findall(value)]
        filled_in = [(name, _VARIABLE.sub(lambda found: os.environ.get(found[1], ""), value)) for name, value in values]
        return redact(redact_values(text, [*filled_in, *variables]))

    def list_tools(self, seconds: float = START_SECONDS) -> dict[str, types.Tool]:
        async def all_pages(client: mcp.Client) -> dict[str, types.Tool]:
            found: dict[str, types.Tool] = {}
            cursors: list[str | None] = [None]
            for _ in range(MAX_PAGES):
                page = await client.list_tools(cursor=cursors[-1])
                found |= {tool.name: tool for tool in page.tools}
                if not page.next_cursor or page.next_cursor in cursors:
                    break
                cursors.append(page.next_cursor)
            return found

        return self._request(all_pages, min(seconds, START_SECONDS), "")

    def call(self, tool: str, arguments: dict[str, Any], seconds: float) -> types.CallToolResult:
        return self._request(lambda client: client.call_tool(tool, arguments), seconds, _UNKNOWN_EFFECT)

    def _request(
        self, send: Callable[[mcp.Client], Awaitable[T]], seconds: float, if_sent: str, *, renew: bool = True
    ) -> T:
        advice = self._refusal = self._unread = ""
        try:
            if not self._open or self._session.done():
                self.close()
                self._open = self._connect(min(seconds, START_SECONDS))
            (portal, client), advice = self._open, if_sent
            return self._result(portal.start_task_soon(send, client), seconds)
        except Interrupted:
            raise
        except Exception as error:
            while isinstance(error, ExceptionGroup):
                error = error.exceptions[0]
            if isinstance(error, SessionNotFoundError):  # the server did not take the request, so it can be sent again
                self.close()
                if renew:
                    return self._request(send, seconds, if_sent, renew=False)
            if advice and isinstance(error, mcp.MCPError) and error.code != types.CONNECTION_CLOSED:
                raise ToolError("failed", self._failure(str(error), "")) from None
            failure = self._failure(
                f"{self._unread or str(error) or type(error).__name__}. {self._last_words()}", advice
            )
            self.close()
            raise ToolError("timeout" if isinstance(error, TimeoutError) else "network", failure) from None

    def _failure(self, cause: str, advice: str) -> str:
        how = f"answered HTTP {self._refusal}" if self._refusal else "failed"
        return f"The MCP server {self.name} {how}: {self.redact(cause).strip()[:2000]} {advice}".strip()

    def _last_words(self) -> str:
        if not self._stderr:
            return ""
        file = self._stderr.fileno()
        lines = os.pread(file, 65_536, max(0, os.fstat(file).st_size - 65_536)).decode(errors="replace")
        last = self.redact(lines).strip().rpartition("\n")[2]
        return last and f"Its last line on standard error: {last[-300:]!r}."

    def _result(self, future: Future[T], seconds: float) -> T:
        deadline = time.monotonic() + seconds
        either: list[Future[Any]] = [future, self._session]
        try:
            while not wait(either, 0.05, FIRST_COMPLETED).done:
                if self._stop.is_set():
                    raise Interrupted
                if time.monotonic() > deadline:
                    raise TimeoutError(f"it did not answer within {seconds:g} seconds")
            if not future.done():
                raise self._session.exception() or ConnectionError("it closed the connection")
            return future.result()
        finally:
            future.cancel()

    def _connect(self, seconds: float) -> tuple[BlockingPortal, mcp.Client]:
        self._stderr = self._resources.enter_context(TemporaryFile("w+"))  # noqa: SIM115 - `close` closes it
        portal = self._resources.enter_context(start_blocking_portal())
        self._resources.callback(portal.call, portal.stop, True)
        connected: Future[mcp.Client] = Future()
        self._session = portal.start_task_soon(self._stay_connected, connected, self._stderr)
        return portal, self._result(connected, seconds)

    async def _stay_connected(self, connected: Future[mcp.Client], stderr: TextIO) -> None:
        """The SDK's client must be entered and left in one task."""
        settings = self.settings
        async with AsyncExitStack() as stack:
            if settings.url:
                headers = {**_filled_in(settings.headers), "Accept-Encoding": "identity"}
                http = httpx2.AsyncClient(headers=headers, timeout=None, event_hooks={"response": [self._receive]})
                transport = streamable_http_client(
                    settings.url.get_secret_value(),
                    http_client=await stack.enter_async_context(http),
                    max_sse_event_size=MAX_REPLY_BYTES,
                )
            else:
                # The SDK adds PATH, HOME and a few like them to `env`, and none of the worker's other variables.
                process = mcp.StdioServerParameters(
                    command=sys.executable,
                    args=["-I", "-S", supervisor.__file__, str(os.getpid()), str(MAX_REPLY_BYTES), *settings.command],
                    env=_filled_in(settings.env),
                    cwd=folder if (folder := operator_file().parent).is_dir() else Path("/"),
                )
                transport = mcp.stdio_client(process, stderr)
            connected.set_result(await stack.enter_async_context(mcp.Client(transport, validate_tool_results=False)))
            await anyio.sleep_forever()

    async def _receive(self, response: httpx2.Response) -> None:
        """The SDK drops an error's status, and bounds only a stream's events."""
        if response.request.method == "POST":
            status = response.status_code
            self._refusal = f"{status} {httpx2.codes.get_reason_phrase(status)}".strip() if response.is_error else ""
        if response.headers.get("content-encoding", "identity").lower() != "identity":  # its size cannot be told
            self._stop_reading("its reply is compressed, though it was asked for a plain one")
        is_events = response.is_success and response.headers.get("content-type", "").startswith("text/event-stream")
        if not is_events and isinstance(response.stream, httpx2.AsyncByteStream):
            response.stream = _Bounded(response.stream, self._stop_reading)

    def _stop_reading(self, why: str) -> NoReturn:
        self._unread = why
        raise ValueError(why)


class _Bounded(httpx2.AsyncByteStream):
    def __init__(self, body: httpx2.AsyncByteStream, stop: Callable[[str], NoReturn]) -> None:
        self._body, self._stop = body, stop

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._body:
            if (size := size + len(chunk)) > MAX_REPLY_BYTES:
                self._stop(f"its reply has more than {MAX_REPLY_BYTES >> 20} MB")
            yield chunk

    async def aclose(self) -> None:
        await self._body.aclose()


def _filled_in(values: Mapping[str, SecretStr]) -> dict[str, str]:
    """With the worker's variable in place of each `${NAME}`."""

    def variable(found: re.Match[str]) -> str:
        if found[1] not in os.environ:
            raise LookupError(f"its settings name the variable {found[1]}, which is not set")
        return os.environ[found[1]]

    return {name: _VARIABLE.sub(variable, value.get_secret_value()) for name, value in values.items()}
