"""What a call has used, both when its stream ends and when it breaks."""

import math
import time
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from tierwork.config.prices import Usage
from tierwork.workers.providers.server_tools import TOKENS_PER_WEB_USE

if TYPE_CHECKING:
    from anthropic.types import Message

OUTPUT_TOKENS_PER_SECOND = 300  # thinking is billed but not streamed, so only time bounds the output


def usage_of(message: "Message", request_id: str | None) -> Usage:
    usage = message.usage
    return Usage(
        usage.input_tokens,
        usage.output_tokens,
        usage.cache_read_input_tokens or 0,
        usage.cache_creation_input_tokens or 0,
        usage.server_tool_use.web_search_requests if usage.server_tool_use else 0,
        us_only=usage.inference_geo == "us",
        request_id=request_id,
    )


@dataclass
class StreamMeter:
    max_tokens: int
    request_id: str | None = None
    message: "Message | None" = None  # as far as it has come
    since: float = field(default_factory=time.monotonic)  # when the request was sent, and then when its reply started

    def see(self, message: "Message") -> None:
        if self.message is None:
            self.since = time.monotonic()
        self.message = message if message.usage else None  # the SDK passes on whatever a proxy answers

    def estimate(self) -> Usage:
        """The most that it can have used. If no reply started, the uncounted prompt is left out."""
        written = math.ceil((time.monotonic() - self.since) * OUTPUT_TOKENS_PER_SECOND)
        if self.message is None:
            return Usage(output_tokens=min(written, self.max_tokens), us_only=True)
        usage = usage_of(self.message, self.request_id)
        if self.message.stop_reason:  # the final counts came with it
            return usage
        # After each use of a server tool, the API reads the prompt again and may write another `max_tokens`.
        uses = [block.name for block in self.message.content if block.type == "server_tool_use"]
        passes = range(1, len(uses) + 1)
        usage.cache_write_tokens += sum(usage.prompt_tokens + done * TOKENS_PER_WEB_USE for done in passes)
        usage.web_searches = uses.count("web_search")
        usage.output_tokens = min(usage.output_tokens + written, self.max_tokens * (len(uses) + 1))
        return usage
