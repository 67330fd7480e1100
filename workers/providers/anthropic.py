"""The Messages API: its calls, and what a failure means.

Nothing is retried here.
"""

import asyncio
import threading
from collections.abc import Coroutine
from concurrent.futures import wait
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

import anthropic
import httpx2
from anthropic.types import Message

from tierwork.config.prices import Usage
from tierwork.orchestrator.store.fencing import Interrupted

NO_KEY = "No API key is set. Set ANTHROPIC_API_KEY where the workers run, or try `tierwork demo`, which needs none."
WHOLE_STREAM_TIMEOUTS = 6  # a stream that only sends pings must end too
REFRESH_TIMEOUT = 30
T = TypeVar("T")
# The SDK has no error of its own for a stream that makes no sense.
_BROKEN = (anthropic.APIError, httpx2.HTTPError, OSError, ValueError, LookupError, RuntimeError, AssertionError)


@dataclass
class CallFailed(Exception):
    """A `transient`, `throttled` or `garbled` call may be retried.

    `account` needs the operator, `too_long` needs a shorter conversation, and `invalid` would fail again as it is.
    """

    kind: Literal["transient", "throttled", "garbled", "account", "too_long", "invalid"]
    cause: str
    maybe_billed: bool = False
    retry_after: float = 0


@dataclass(frozen=True)
class Reply:
    content: list[dict[str, Any]]
    stop_reason: str
    usage: Usage


class AnthropicProvider:
    """Serves all threads. The calls run on one event loop, because only there can a blocked read be cancelled."""

    def __init__(self, api_key: str | None = None, base_url: str | None = None) -> None:
        self._client = anthropic.AsyncAnthropic(api_key=api_key, base_url=base_url, max_retries=0)
        self._messages = self._client.messages  # it imports much, which should not happen under a lease
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, name="model", daemon=True).start()

    @property
    def has_key(self) -> bool:
        return bool(self._client.api_key or self._client.auth_token or self._client.credentials)

    def stream(self, request: dict[str, Any], silence: float, stop: threading.Event) -> Reply:
        """Raises `CallFailed`, also after `silence` seconds without a byte; and `Interrupted` once `stop` is set."""
        if not self.has_key:
            raise CallFailed("account", NO_KEY)
        message = self._send(self._stream(request, silence), request["model"], stop)
        if message.stop_reason is None:
            raise CallFailed("transient", "the stream ended early", maybe_billed=True)
        return Reply([block.to_dict(mode="json") for block in message.content], message.stop_reason, _usage(message))

    def refresh_cache(self, request: dict[str, Any], stop: threading.Event) -> Usage:
        """Has the prompt read, with no reply. The API refuses `max_tokens: 0` in a stream. Raises as `stream` does."""
        if not self.has_key:
            raise CallFailed("account", NO_KEY)
        return self._send(self._refresh(request), request["model"], stop)

    def count_tokens(self, request: dict[str, Any], stop: threading.Event) -> int | None:
        """The prompt's size by the API's own count, which is free. None if it cannot be had."""
        with suppress(*_BROKEN, TypeError, AttributeError):
            return self._await(self._messages.count_tokens(**request, timeout=20), stop).input_tokens
        return None

    def look_up(self, model: str) -> None:
        """Raises `CallFailed` unless the API takes the key and knows the model. It costs nothing."""
        try:
            self._await(self._client.models.retrieve(model, timeout=10), threading.Event())
        except anthropic.APIStatusError as error:
            raise _failure(error, model) from error
        except _BROKEN as error:
            raise CallFailed(
                "transient", f"cannot reach {self._client.base_url.host} ({type(error).__name__})"
            ) from error

    async def _stream(self, request: dict[str, Any], silence: float) -> Message:
        async with (
            asyncio.timeout(WHOLE_STREAM_TIMEOUTS * silence),
            self._messages.stream(**request, timeout=httpx2.Timeout(silence, connect=10)) as stream,
        ):
            return await stream.get_final_message()

    async def _refresh(self, request: dict[str, Any]) -> Usage:
        async with asyncio.timeout(REFRESH_TIMEOUT):
            message = await self._messages.create(**request, max_tokens=0)
        if not isinstance(message, Message) or not message.usage:  # the SDK passes on whatever a proxy answers
            raise ValueError("not a message")
        return _usage(message)

    def _send(self, call: Coroutine[Any, Any, T], model: str, stop: threading.Event) -> T:
        try:
            return self._await(call, stop)
        except anthropic.APIStatusError as error:
            raise _failure(error, model) from error
        except ValueError as error:
            raise CallFailed("garbled", "its reply could not be parsed.", maybe_billed=True) from error
        except _BROKEN as error:
            unsent = isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout)
            what = f"cannot reach {self._client.base_url.host}" if unsent else "the stream broke or stalled"
            raise CallFailed("transient", f"{what} ({type(error).__name__})", maybe_billed=not unsent) from error

    def _await(self, call: Coroutine[Any, Any, T], stop: threading.Event) -> T:
        future = asyncio.run_coroutine_threadsafe(call, self._loop)
        while not wait([future], timeout=0.25).done:
            if stop.is_set() and future.cancel():  # a reply that came in this very moment is kept
                raise Interrupted
        return future.result()


def _usage(message: Message) -> Usage:
    usage = message.usage
    return Usage(
        usage.input_tokens,
        usage.output_tokens,
        usage.cache_read_input_tokens or 0,
        usage.cache_creation_input_tokens or 0,
        usage.server_tool_use.web_search_requests if usage.server_tool_use else 0,
    )


def _failure(error: anthropic.APIStatusError, model: str) -> CallFailed:
    status, said = error.status_code, str(error.api_message or error.message)[:300].rstrip(".")
    words = f"{error.error_code} {said}".lower().replace("_", " ")
    if status == 200:
        return CallFailed("transient", f"the stream broke: {said}", maybe_billed=True)
    if status == 402 or any(sign in words for sign in ("spend limit", "credit balance", "usage limit")):
        return CallFailed("account", f"The account has reached a spend limit: {said}. Raise the limit.")
    if status in (401, 403):
        return CallFailed("account", f"The API refused the key: {said}. Check ANTHROPIC_API_KEY where the workers run.")
    if status == 404:
        return CallFailed("account", f"The API does not know the model {model}: {said}. Check `model` under [tiers].")
    if status == 413 or "prompt is too long" in words:
        return CallFailed("too_long", said)
    if status in (408, 409, 429) or status >= 500:
        retry_after = 0.0
        with suppress(ValueError):
            retry_after = float(error.response.headers.get("retry-after", 0))
        return CallFailed("throttled" if status == 429 else "transient", f"HTTP {status}: {said}", False, retry_after)
    return CallFailed("invalid", f"the API refused the request to {model}: {said}.")
