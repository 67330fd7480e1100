"""What a server's error means: whether to wait, to shorten the conversation, or to call the operator."""

import re
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from tierwork.config.providers import Endpoint
from tierwork.config.secrets import redact
from tierwork.workers.providers.provider import CallFailed

if TYPE_CHECKING:
    from anthropic import APIStatusError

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
# Each server has words of its own, and often a status of its own too. These match lower case with spaces for `_`.
_FULL_CONTEXT = re.compile(
    r"(prompt|input) (is )?too long|contextwindowexceeded|maximum (context|model|input) (length|limit)"
    r"|context (length|size|window) (has been |is |was )?exceeded"
    r"|(exceed\w*|longer than) (\S+ ){0,3}context (length|size|window|limit)"
    r"|exceeds the maximum number of tokens|input tokens exceed"
    r"|no user query found"  # Ollama has cut off the start of the conversation
)
_SPENT = re.compile(
    r"spend limit|credit balance|usage limit|budget (has been )?exceeded|exceededbudget|crossed budget"
    r"|insufficient (quota|credits)|exceeded your current quota(?!.*retry)"
)
_UNKNOWN_MODEL = re.compile(
    r"(invalid|unknown) model|no such model|not a valid model|model (\S+ )?(is |was )?(not found|does not exist)"
)
_APPEAL = "Ask Anthropic's support to restore the organization, or use a key of another one."
_BY_CODE = {
    "organization_on_hold": _APPEAL,
    "inference_geo_required": "Set the workspace's default inference geo in the Claude Console.",
    "cmek_key_disabled": "Enable the workspace's encryption key again.",
    "cmek_key_network_blocked": "Let Anthropic reach the workspace's encryption key.",
    "cmek_not_approved": "Ask Anthropic's support to approve the workspace's encryption key.",
    "organization_url_fetch_disabled": "Ask Anthropic's support to allow web fetches, or run the job without `web`.",
}
# These come with no code. The first that matches counts.
_BY_WORDING = {
    r"data retention": "Enable data retention in the Claude Console, or set another `model` under [tiers].",
    r"organization (has been|is) (disabled|suspended)|on hold": _APPEAL,
    r"web search.*(not enabled|disabled)": "Enable web search in the Claude Console, or run the job without `web`.",
    r"\beffort\b": "Change or remove `effort` under [tiers].",
    r"^max tokens: \d+ >|max tokens\S* is too large": "Lower `max_tokens` under [tiers].",
    r"does not support tools|tools? (param|choice) requires": "Turn on the server's tool calling, or change `model`.",
    r"\b(organization|workspace|account)\b|not enabled": "Check the account's settings in the Claude Console.",
}


def remedy(error_code: str | None, message: str) -> str | None:
    """What the admin can do about a 400, if it is theirs."""
    if error_code in _BY_CODE:
        return _BY_CODE[error_code]
    if message.startswith("messages."):  # it names a place in the conversation, and may quote anything from there
        return None
    words = f"{message} {error_code or ''}".lower().replace("_", " ")
    return next((advice for pattern, advice in _BY_WORDING.items() if re.search(pattern, words)), None)


def failure(error: "APIStatusError", model: str, endpoint: Endpoint) -> CallFailed:
    if error.status_code != 200:
        return _classify(error.status_code, error, model, endpoint)
    return replace(_classify(_STATUS_BY_TYPE.get(str(error.type)), error, model, endpoint), maybe_billed=True)


def unknown_model(model: str, endpoint: Endpoint, said: str) -> CallFailed:
    advice = f"Check `model` under [tiers], and {endpoint.address_source}."
    return CallFailed("account", f"The API does not know the model {model}: {said}. {advice}")


def _classify(status: int | None, error: "APIStatusError", model: str, endpoint: Endpoint) -> CallFailed:
    message = redact(str(error.api_message or error.message))
    said = message[:300].rstrip(".")
    quotable = "" if message.startswith("messages.") else message[:2000]
    words = f"{error.type} {error.error_code} {quotable}".lower().replace("_", " ")
    if status == 402 or _SPENT.search(words):
        return CallFailed("account", f"The account has reached a spend limit: {said}. Raise the limit.")
    if status in (401, 403):
        return CallFailed(
            "account", f"The API refused the key: {said}. Check {endpoint.key_source} where the workers run."
        )
    if status == 404 or _UNKNOWN_MODEL.search(words):
        return unknown_model(model, endpoint, said)
    if status == 413 or (status != 429 and _FULL_CONTEXT.search(words)):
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
