"""When a conversation has grown too long for its model, and what the next one is told of it."""

from dataclasses import dataclass

from tierwork.config.prices import Price
from tierwork.config.settings import TierSettings
from tierwork.orchestrator.briefs.fitting import listing
from tierwork.workers.agent.conversation import Conversation

# The shares at which a conversation restarts. The rest is room for one turn's tool results and the handoff.
WINDOW_SHARE = 0.9
LONG_PROMPT_SHARE = 0.8
MAX_OPENING_SHARE = 0.6  # of `long_prompt_tokens`; with a longer opening, restarts would leave no room to work
MAX_HANDOFF_CHARS = 16_000
ASK_FOR_HANDOFF = (
    "Your context is nearly full, so this conversation ends here. You will go on in a new one, with your brief, the "
    "files as they are now, and your next reply. Call no tool. In plain text of under 1,000 words, write down what you "
    "have done, what you have learned (with paths and commands), what did not work, and what is left to do."
)


@dataclass(frozen=True)
class PromptLimits:
    """In prompt tokens."""

    restart: float
    ceiling: float  # a longer prompt may not fit or costs more, so not even a handoff is asked for


def prompt_limits(tier: TierSettings, price: Price, opening_tokens: int) -> PromptLimits:
    window = tier.context_tokens or price.context_tokens
    reply = tier.longest_reply(price)
    restart, ceiling = WINDOW_SHARE * window - reply, window - reply
    if price.long_prompt_factor > 1 and opening_tokens < MAX_OPENING_SHARE * price.long_prompt_tokens:
        restart = min(restart, LONG_PROMPT_SHARE * price.long_prompt_tokens)
        ceiling = min(ceiling, price.long_prompt_tokens)
    return PromptLimits(restart, ceiling)


def handoff(conversation: Conversation, why: str = "your context filled up") -> str:
    """The agent's latest handoff, if it wrote one, and what the record shows in any case."""
    replies = [message for message in conversation.history if message["role"] == "assistant"]
    blocks = [block for reply in replies for block in reply["content"]]
    written = conversation.handoff
    notes = [block["text"][:1000] for block in blocks if block["type"] == "text" and block["text"] not in written]
    calls = [f"{call.text} (failed)" if call.error else call.text for call in conversation.all_calls]
    todo = [block["input"] for block in blocks if block.get("name") == "todo"]
    parts = [
        f"You were already working on this, and {why}. Your changes are in the checkout.",
        conversation.round_began_with and f"You were last told:\n{conversation.round_began_with}",
        written and f"The last handoff that you wrote:\n{written[:MAX_HANDOFF_CHARS]}",
        listing("Your last to-do list:", map(str, todo[-1:])),
        listing("Your last notes:", notes[-5:]),
        listing("Your last tool calls:", calls[-40:]),
    ]
    return "\n\n".join(filter(None, parts))
