"""The tools that the API runs itself, and what they can cost."""

from collections.abc import Sequence
from typing import Any

WEB_USES = 3
TOKENS_PER_WEB_USE = 15_000  # a search's results, and what the model wrote on the way

WEB_TOOLS: dict[str, dict[str, Any]] = {
    "web_search": {
        "type": "web_search_20260318",
        "name": "web_search",
        "max_uses": WEB_USES,
        "allowed_callers": ["direct"],
    },
}


def worst_case(tools: Sequence[dict[str, Any]], prompt_tokens: int) -> tuple[int, int]:
    """The prompt tokens and the searches that one call may be billed for. Each use reads the whole prompt again."""
    uses = {tool["name"]: tool["max_uses"] for tool in tools if "max_uses" in tool}
    passes = sum(uses.values()) + 1
    return sum(prompt_tokens + done * TOKENS_PER_WEB_USE for done in range(passes)), uses.get("web_search", 0)
