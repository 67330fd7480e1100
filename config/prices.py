"""What a model call costs, and how long it may be."""

from dataclasses import dataclass, fields
from typing import Any

from pydantic import NonNegativeFloat, PositiveInt

from tierwork.config.schema import StrictModel


@dataclass
class Counts:
    """As the API counts: `input_tokens` leaves out the cached ones."""

    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    web_searches: int = 0

    @property
    def prompt_tokens(self) -> int:
        return self.input_tokens + self.cache_read_tokens + self.cache_write_tokens

    def counters(self) -> dict[str, Any]:
        return {counter.name: getattr(self, counter.name) for counter in fields(Counts)}


@dataclass
class Usage(Counts):
    """What the API reports of one call."""

    us_only: bool = False  # inference was kept within the US, which costs more
    request_id: str | None = None


class Price(StrictModel):
    """USD per million tokens, and per web search."""

    input: NonNegativeFloat
    output: NonNegativeFloat
    cache_read: NonNegativeFloat
    cache_write: NonNegativeFloat
    web_search: NonNegativeFloat = 0.01
    long_prompt_tokens: int = 0
    long_prompt_factor: NonNegativeFloat = 1
    us_only_factor: NonNegativeFloat = 1.1
    context_tokens: PositiveInt = 200_000  # the model's context window

    @property
    def is_free(self) -> bool:
        return not (self.input or self.output or self.cache_read or self.cache_write)

    def cost(self, usage: Usage) -> float:
        tokens = (
            usage.input_tokens * self.input
            + usage.output_tokens * self.output
            + usage.cache_read_tokens * self.cache_read
            + usage.cache_write_tokens * self.cache_write
        )
        factor = self.long_prompt_factor if usage.prompt_tokens > self.long_prompt_tokens else 1
        if usage.us_only:
            factor *= self.us_only_factor
        return tokens * factor / 1e6 + usage.web_searches * self.web_search

    def worst(self, prompt_tokens: int, output_tokens: int, web_searches: int) -> float:
        """The most that a call of this size can cost, however the cache behaves and wherever it runs.

        A workspace can make US-only inference its default, and only the reply shows that.
        """
        us_only = self.us_only_factor > 1
        output_tokens *= web_searches + 1  # the model may write that much again after each search
        return max(
            self.cost(Usage(prompt_tokens, output_tokens, 0, 0, web_searches, us_only)),
            self.cost(Usage(0, output_tokens, 0, prompt_tokens, web_searches, us_only)),
        )
