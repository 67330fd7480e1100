"""The `Provider` for any server of the Messages API. The SDK takes seconds to import, so it is imported on use."""

import asyncio
import os
import threading
from collections.abc import Coroutine
from concurrent.futures import wait
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar

import httpx2

from tierwork.config.errors import TierworkError
from tierwork.config.prices import Usage
from tierwork.config.providers import Endpoint
from tierwork.orchestrator.engine.fencing import Interrupted
from tierwork.workers.providers import clients, failures
from tierwork.workers.providers.provider import CallFailed, Reply, Request
from tierwork.workers.providers.streamed_reply import StreamedReply, usage_of

if TYPE_CHECKING:
    from anthropic import AsyncAnthropic

WHOLE_STREAM_TIMEOUTS = 6  # a stream that only sends pings must end too
REFRESH_TIMEOUT = 30
_NO_SUCH_ROUTE = (404, 405, 501)
T = TypeVar("T")


class AnthropicProvider:
    """The calls run on one event loop, because only there can a blocked read be cancelled."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._client: clients.Client | None = None
        self._cannot_refresh: set[str] = set()  # models
        self._lock = threading.Lock()
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, name="model", daemon=True).start()

    def require_credentials(self) -> None:
        endpoint = self._endpoint
        endpoint.api_key()
        # Only the SDK knows all the other places for credentials.
        if endpoint.kind != "anthropic" or not (endpoint.settings or os.environ.get("ANTHROPIC_API_KEY")):
            self.load()

    def load(self) -> clients.Client:
        with self._lock:
            self._client = self._client or clients.make(self._endpoint)
            return self._client

    def stream(self, request: Request, silence: float, stop: threading.Event) -> Reply:
        from anthropic import APIStatusError

        request = self._sendable(request)
        reply = StreamedReply(request["max_tokens"])
        try:
            return self._send(self._stream(request, silence, reply), request["model"], stop)
        except CallFailed as failure:
            failure.request_id, failure.estimate = failure.request_id or reply.request_id, reply.estimate()
            if not reply.started and isinstance(failure.__cause__, APIStatusError):
                failure.maybe_billed = False  # the API gave up before it started the reply
            raise

    def can_refresh_cache(self, model: str) -> bool:
        return model not in self._cannot_refresh

    def refresh_cache(self, request: Request, stop: threading.Event) -> Usage:
        model, request = request["model"], self._sendable(request)
        try:
            usage = self._send(self._refresh(request), request["model"], stop)
        except CallFailed as failure:
            # A server that takes 0 for no limit may write until the request times out.
            if failure.kind in ("invalid", "garbled") or self._endpoint.base_url:
                self._cannot_refresh.add(model)
            raise
        if usage.output_tokens:  # the server took 0 for no limit
            self._cannot_refresh.add(model)
        return usage

    def count_tokens(self, request: Request, stop: threading.Event) -> int | None:
        with suppress(*_broken(), *clients.credential_errors(self._endpoint.kind), CallFailed):
            request = self._sendable(request)
            return int(self._await(self.load().messages.count_tokens(**request, timeout=20), stop).input_tokens)
        return None

    def look_up(self, model: str) -> bool:
        from anthropic import AsyncAnthropic

        request = self._sendable({"model": model, "messages": [{"role": "user", "content": "Hello"}]})
        client = self.load()
        if self._endpoint.kind == "anthropic" and isinstance(client, AsyncAnthropic):
            return self._send(self._find_model(client, model), model, threading.Event())
        # The clouds' clients cannot look up models.
        self._send(client.messages.count_tokens(**request, timeout=10), request["model"], threading.Event())
        return True

    async def _find_model(self, client: "AsyncAnthropic", model: str) -> bool:
        """Some servers can only list their models, and some not even that."""
        from anthropic import APIStatusError

        try:
            await client.models.retrieve(model, timeout=10)
            return True
        except APIStatusError as error:
            if error.status_code not in _NO_SUCH_ROUTE:
                raise
            names: list[str] = []
            with suppress(*_broken()):
                names = [one.id for one in (await client.models.list(limit=1000, timeout=10)).data]
            if names and model not in names:
                raise failures.unknown_model(model, self._endpoint, f"it has {', '.join(names)[:300]}") from None
            if not names and model in (said := str(error.body)) and "/models" not in said:
                raise  # it speaks of the model, and not of the route
            return bool(names)

    def _sendable(self, request: Request) -> Request:
        try:
            self.load()
            return clients.adapt(self._endpoint.kind, request)
        except TierworkError as error:
            raise CallFailed("account", str(error)) from error

    async def _stream(self, request: Request, silence: float, reply: StreamedReply) -> Reply:
        timeout = httpx2.Timeout(silence, connect=10)
        async with (
            asyncio.timeout(WHOLE_STREAM_TIMEOUTS * silence),
            await self.load().messages.create(**request, stream=True, timeout=timeout) as events,
        ):
            reply.request_id = clients.request_id(events.response.headers)
            async for event in events:
                reply.add(event.to_dict(mode="json", warnings=False))
        return reply.whole()

    async def _refresh(self, request: Request) -> Usage:
        """The API refuses `max_tokens: 0` in a stream."""
        from anthropic.types import Message

        async with asyncio.timeout(REFRESH_TIMEOUT):
            message = await self.load().messages.create(**request, max_tokens=0)
        if not isinstance(message, Message) or not message.usage:  # the SDK passes on whatever a proxy answers
            raise ValueError("not a message")
        return usage_of(message.usage.to_dict(warnings=False), message._request_id)  # public, despite its name

    def _send(self, call: Coroutine[Any, Any, T], model: str, stop: threading.Event) -> T:
        from anthropic import APIStatusError

        kind = self._endpoint.kind
        try:
            return self._await(call, stop)
        except Interrupted as error:
            raise CallFailed("stopped", "the work was stopped", maybe_billed=True) from error
        except APIStatusError as error:
            request_id = clients.request_id(error.response.headers)
            raise replace(failures.failure(error, model, self._endpoint), request_id=request_id) from error
        except clients.credential_errors(kind) as error:
            raise CallFailed("account", str(clients.no_credentials(kind, str(error)))) from error
        except ValueError as error:
            raise CallFailed("garbled", "its reply could not be parsed.", maybe_billed=True) from error
        except _broken() as error:
            if isinstance(error.__cause__, clients.credential_errors(kind)):
                raise CallFailed("transient", f"cannot reach the service for {kind}'s credentials") from error
            unsent = isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout)
            what = f"cannot reach {self.load().base_url.host}" if unsent else "the stream broke or stalled"
            raise CallFailed("transient", f"{what} ({type(error).__name__})", maybe_billed=not unsent) from error

    def _await(self, call: Coroutine[Any, Any, T], stop: threading.Event) -> T:
        future = asyncio.run_coroutine_threadsafe(call, self._loop)
        while not wait([future], timeout=0.25).done:
            if stop.is_set() and future.cancel():  # a reply that came in this very moment is kept
                raise Interrupted
        return future.result()


def _broken() -> tuple[type[Exception], ...]:
    """The SDK has no error of its own for an answer that makes no sense."""
    from anthropic import APIError

    return APIError, httpx2.HTTPError, OSError, ValueError, LookupError, RuntimeError, TypeError, AttributeError
