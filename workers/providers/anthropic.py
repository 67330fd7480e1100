"""The Messages API: its calls, and what a failure means.

Nothing is retried here. The SDK takes seconds to import, so it is imported only where it is used.
"""

import asyncio
import os
import threading
from collections.abc import Coroutine, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, TypeVar

import httpx2

from tierwork.config.errors import TierworkError
from tierwork.config.prices import Usage
from tierwork.config.providers import Provider
from tierwork.config.secrets import redact
from tierwork.orchestrator.engine.fencing import Interrupted
from tierwork.workers.providers import clouds
from tierwork.workers.providers.account_errors import remedy
from tierwork.workers.providers.stream_meter import StreamMeter, usage_of

if TYPE_CHECKING:
    from anthropic import APIStatusError

NO_KEY = "No API key is set. Set ANTHROPIC_API_KEY where the workers run, or try `tierwork demo`, which needs none."
WHOLE_STREAM_TIMEOUTS = 6  # a stream that only sends pings must end too
REFRESH_TIMEOUT = 30
T = TypeVar("T")
# An error inside a stream has the stream's status, 200. Its type says which status it would have had by itself.
_STATUS_BY_TYPE = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "conflict_error": 409,
    "request_too_large": 413,
    "rate_limit_error": 429,
    "api_error": 500,
    "timeout_error": 504,
    "overloaded_error": 529,
}


@dataclass
class CallFailed(Exception):
    """A `transient`, `throttled` or `garbled` call may be retried.

    `account` needs the operator, `too_long` needs a shorter conversation, and `invalid` would fail again as it is.
    The content filter withheld the reply to a `blocked` call.
    A `stopped` call was cut off from here, because its work is to end.
    """

    kind: Literal["transient", "throttled", "garbled", "account", "too_long", "invalid", "blocked", "stopped"]
    cause: str
    maybe_billed: bool = False
    retry_after: float = 0
    request_id: str | None = None
    estimate: Usage | None = None  # the most that a broken stream used


@dataclass(frozen=True)
class Reply:
    content: list[dict[str, Any]]
    stop_reason: str
    usage: Usage
    refusal_category: str | None = None
    refusal_explanation: str | None = None


class AnthropicProvider:
    """Serves all threads. The calls run on one event loop, because only there can a blocked read be cancelled."""

    def __init__(
        self, api_key: str | None = None, base_url: str | None = None, *, name: Provider = "anthropic"
    ) -> None:
        self.name = name
        self._api_key, self._base_url = api_key, base_url
        self._client: clouds.Client | None = None
        self._lock = threading.Lock()
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, name="model", daemon=True).start()

    def require_credentials(self) -> None:
        """Raises `TierworkError` for a missing key, or a cloud's missing extra, credentials or region."""
        if self.name == "anthropic" and (self._api_key or os.environ.get("ANTHROPIC_API_KEY")):
            return
        from anthropic import AsyncAnthropic

        client = self.load()  # only the SDK knows all the other places for credentials
        if isinstance(client, AsyncAnthropic) and not (client.api_key or client.auth_token or client.credentials):
            raise TierworkError("no-key", NO_KEY)

    def load(self) -> clouds.Client:
        """The SDK's client. The first call imports the SDK. Raises `TierworkError` if a cloud's cannot be made."""
        with self._lock:
            if not self._client:
                from anthropic import AsyncAnthropic

                if self.name == "anthropic":
                    self._client = AsyncAnthropic(api_key=self._api_key, base_url=self._base_url, max_retries=0)
                else:
                    self._client = clouds.cloud_client(self.name)
            return self._client

    @contextmanager
    def loading(self) -> Iterator[None]:
        """Loads the SDK while the block runs, and waits for it afterwards. The first call raises any error again."""
        with ThreadPoolExecutor(1) as background:
            background.submit(self.load)
            yield

    def stream(self, request: dict[str, Any], silence: float, stop: threading.Event) -> Reply:
        """Raises `CallFailed`, also after `silence` seconds without a byte, and once `stop` is set."""
        from anthropic import APIStatusError

        request = self._sendable(request)
        meter = StreamMeter(request["max_tokens"])
        try:
            return self._send(self._stream(request, silence, meter), request["model"], stop)
        except CallFailed as failure:
            failure.request_id, failure.estimate = failure.request_id or meter.request_id, meter.estimate()
            if meter.message is None and isinstance(failure.__cause__, APIStatusError):
                failure.maybe_billed = False  # the API gave up before it started the reply
            raise

    def refresh_cache(self, request: dict[str, Any], stop: threading.Event) -> Usage:
        """Has the prompt read, with no reply. The API refuses `max_tokens: 0` in a stream. Raises as `stream` does."""
        request = self._sendable(request)
        return self._send(self._refresh(request), request["model"], stop)

    def count_tokens(self, request: dict[str, Any], stop: threading.Event) -> int | None:
        """The prompt's size by the API's own count, which is free. None if it cannot be had."""
        with suppress(*_broken(), *clouds.credential_errors(self.name), CallFailed, TypeError, AttributeError):
            request = self._sendable(request)
            return self._await(self.load().messages.count_tokens(**request, timeout=20), stop).input_tokens
        return None

    def look_up(self, model: str) -> None:
        """Raises `CallFailed` unless the API takes the key and knows the model. It costs nothing."""
        from anthropic import AsyncAnthropic

        request = self._sendable({"model": model, "messages": [{"role": "user", "content": "Hello"}]})
        client = self.load()
        if self.name == "anthropic" and isinstance(client, AsyncAnthropic):
            self._send(client.models.retrieve(model, timeout=10), model, threading.Event())
        else:  # the clouds' clients cannot look up models
            self._send(client.messages.count_tokens(**request, timeout=10), request["model"], threading.Event())

    def _sendable(self, request: dict[str, Any]) -> dict[str, Any]:
        try:
            self.require_credentials()
            return clouds.adapt(self.name, request)
        except TierworkError as error:
            raise CallFailed("account", str(error)) from error

    async def _stream(self, request: dict[str, Any], silence: float, meter: StreamMeter) -> Reply:
        async with (
            asyncio.timeout(WHOLE_STREAM_TIMEOUTS * silence),
            self.load().messages.stream(**request, timeout=httpx2.Timeout(silence, connect=10)) as stream,
        ):
            meter.request_id = stream.request_id or clouds.request_id(stream.response.headers)
            async for _ in stream:
                meter.see(stream.current_message_snapshot)
        message = meter.message
        if message is None or message.stop_reason is None:
            raise CallFailed("transient", "the stream ended early", maybe_billed=True)
        content, details = [block.to_dict(mode="json") for block in message.content], message.stop_details
        refusal = (details.category, details.explanation) if details and message.stop_reason == "refusal" else ()
        return Reply(content, message.stop_reason, usage_of(message, meter.request_id), *refusal)

    async def _refresh(self, request: dict[str, Any]) -> Usage:
        from anthropic.types import Message

        async with asyncio.timeout(REFRESH_TIMEOUT):
            message = await self.load().messages.create(**request, max_tokens=0)
        if not isinstance(message, Message) or not message.usage:  # the SDK passes on whatever a proxy answers
            raise ValueError("not a message")
        return usage_of(message, message._request_id)  # public, despite its name

    def _send(self, call: Coroutine[Any, Any, T], model: str, stop: threading.Event) -> T:
        from anthropic import APIStatusError

        try:
            return self._await(call, stop)
        except Interrupted as error:
            raise CallFailed("stopped", "the work was stopped", maybe_billed=True) from error
        except APIStatusError as error:
            request_id = error.request_id or clouds.request_id(error.response.headers)
            raise replace(_failure(error, model, self.name), request_id=request_id) from error
        except clouds.credential_errors(self.name) as error:
            raise CallFailed("account", str(clouds.no_credentials(self.name, str(error)))) from error
        except ValueError as error:
            raise CallFailed("garbled", "its reply could not be parsed.", maybe_billed=True) from error
        except _broken() as error:
            if isinstance(error.__cause__, clouds.credential_errors(self.name)):
                raise CallFailed("transient", f"cannot reach the service for {self.name}'s credentials") from error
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
    """The SDK has no error of its own for a stream that makes no sense."""
    from anthropic import APIError

    return APIError, httpx2.HTTPError, OSError, ValueError, LookupError, RuntimeError, AssertionError


def _failure(error: "APIStatusError", model: str, provider: Provider) -> CallFailed:
    if error.status_code != 200:
        return _classify(error.status_code, error, model, provider)
    return replace(_classify(_STATUS_BY_TYPE.get(str(error.type)), error, model, provider), maybe_billed=True)


def _classify(status: int | None, error: "APIStatusError", model: str, provider: Provider) -> CallFailed:
    said = redact(str(error.api_message or error.message))[:300].rstrip(".")
    words = f"{error.error_code} {said}".lower().replace("_", " ")
    if status == 402 or any(sign in words for sign in ("spend limit", "credit balance", "usage limit")):
        return CallFailed("account", f"The account has reached a spend limit: {said}. Raise the limit.")
    if status in (401, 403):
        credentials = clouds.VARIABLES[provider].credentials
        return CallFailed("account", f"The API refused the key: {said}. Check {credentials} where the workers run.")
    if status == 404:
        return CallFailed("account", f"The API does not know the model {model}: {said}. Check `model` under [tiers].")
    if status == 413 or "prompt is too long" in words:
        return CallFailed("too_long", said)
    if status in (400, None) and "blocked by content filter" in words:
        return CallFailed("blocked", f"the API blocked the reply of {model}: {said}.")
    if status is None:  # nothing says that waiting would help
        return CallFailed("garbled", f"its reply broke off with an error of an unknown type: {said}.")
    if status == 400 and (advice := remedy(error.error_code, said)):
        return CallFailed("account", f"The API will not serve this account with {model}: {said}. {advice}")
    if status in (408, 409, 429) or status >= 500:
        retry_after = 0.0
        with suppress(ValueError):
            retry_after = float(error.response.headers.get("retry-after", 0))
        what = f"HTTP {status}" if status == error.status_code else "the stream broke"
        return CallFailed("throttled" if status == 429 else "transient", f"{what}: {said}", False, retry_after)
    return CallFailed("invalid", f"the API refused the request to {model}: {said}.")
