"""What the agent loop needs of whoever runs a model."""

import threading
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from tierwork.config.prices import Usage

Request = dict[str, Any]  # as the Messages API takes it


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
    usage: Usage | None  # None if the server reported none
    refusal_category: str | None = None
    refusal_explanation: str | None = None


class Provider(Protocol):
    """Serves all threads, and retries nothing. A call ends once its `stop` is set."""

    def require_credentials(self) -> None:
        """Raises `TierworkError` for a missing key, or a cloud's missing extra, credentials or region."""

    def load(self) -> object:
        """Does the slow imports before the first call. Raises as `require_credentials` does."""

    def stream(self, request: Request, silence: float, stop: threading.Event) -> Reply:
        """Raises `CallFailed`, also after `silence` seconds without a byte."""

    def can_refresh_cache(self, model: str) -> bool:
        """False once the server has shown that it cannot."""

    def refresh_cache(self, request: Request, stop: threading.Event) -> Usage:
        """Has the prompt read, with no reply. Raises `CallFailed`."""

    def count_tokens(self, request: Request, stop: threading.Event) -> int | None:
        """The prompt's size by the server's own count, which is free. None if it cannot be had."""

    def look_up(self, model: str) -> bool:
        """False if the server cannot say whether it has the model. Raises `CallFailed` if it refuses key or model."""
