"""Tells the bad requests that only an admin can mend from those that a subtask caused."""

import re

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
    r"^max tokens: \d+ >": "Lower `max_tokens` under [tiers].",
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
