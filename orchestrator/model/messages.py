"""What is stored with each message of a conversation, so that any worker can go on from any turn.

This is a recovery format: a later release must read what an earlier one wrote. So a new field has a default, and a
renamed one needs a migration.
"""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

Block = dict[str, Any]  # a content block or a tool's definition, as the Messages API has it


class _Stored(BaseModel):
    model_config = ConfigDict(defer_build=True)


class ToolCall(_Stored):
    """One tool call that was run, or refused."""

    tool: str
    text: str  # the call in one line
    error: str | None = None  # the kind of error
    error_text: str = ""
    edit_hash: str | None = None  # of its input, if it may have changed a file
    fingerprint: str = ""  # the same for calls that repeat each other


class Notes(_Stored):
    """The model never sees these."""

    # On a message that starts the history which the model sees.
    opening: bool = False
    system: str = ""
    tools: list[Block] = Field(default_factory=list)

    # On a user message.
    starts_round: bool = False  # a new attempt begins, with new counts of turns and cost
    revision: int | None = None  # the job's, as far as the agent has been told its answers and additions
    calls: list[ToolCall] = Field(default_factory=list)
    seen: dict[str, str] = Field(default_factory=dict)  # by path, a hash of the content that the agent has now seen
    read: list[str] = Field(default_factory=list)  # the files that it read for the first time in this attempt
    withdraws_images: bool = False  # the API refused the newest images, so this message's text takes their place

    # On a model's reply.
    stop: str | None = None  # the API's stop reason
    model: str = ""  # its id
    provider: str = ""
    usd: float = 0
    sent_at: float = 0  # when its request began, which is when the prompt cache was last used
    tokens: int | None = None  # the history's size with this reply, by the API's count
    cached_tokens: int = 0  # how much of the history its request left in the prompt cache
    refusal_category: str | None = None
    refusal_explanation: str | None = None
    speaker: str = ""  # its key in a replay file
    latest_revision: int = 0  # the job's, when the reply came
    truncated_by_budget: bool = False
    hidden_from_model: bool = False  # the API would not take it back

    # On either: the request for a handoff, or the reply to it. Neither is a turn of the work.
    handoff: bool = False
    # On either: the reply, or the result that it submitted, was malformed.
    format_error: Literal["reply", "result"] | None = None

    @property
    def refusal(self) -> str:
        """In words, for a reply whose stop reason is `refusal`."""
        category = f" (category: {self.refusal_category})" if self.refusal_category else ""
        return f"{self.model} refused to do it{category}. {self.refusal_explanation or ''}".strip()
