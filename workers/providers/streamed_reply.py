"""Builds a reply from its stream's events, and says what it has used, also if the stream breaks.

The SDK's own helper fails on a reply with no usage, and passes a tool call that was cut off as a whole one.
"""

import math
import time
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from pydantic_core import from_json

from tierwork.config.prices import Usage
from tierwork.workers.providers.provider import CallFailed, Reply
from tierwork.workers.providers.server_tools import TOKENS_PER_WEB_USE

Json = dict[str, Any]
OUTPUT_TOKENS_PER_SECOND = 300  # thinking is billed but not streamed, so only time bounds the output


def usage_of(reported: Json, request_id: str | None) -> Usage:
    names = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
    counts = [*map(reported.get, names), (reported.get("server_tool_use") or {}).get("web_search_requests")]
    given, written, read, cached, searches = (max(int(count or 0), 0) for count in counts)
    return Usage(given, written, read, cached, searches, reported.get("inference_geo") == "us", request_id)


@dataclass
class StreamedReply:
    max_tokens: int
    request_id: str | None = None
    started: bool = False
    since: float = field(default_factory=time.monotonic)  # when the request was sent, and then when its reply started
    _blocks: dict[int, Json] = field(default_factory=dict)
    _inputs: dict[int, str] = field(default_factory=lambda: defaultdict(str))  # of tool calls, as JSON
    _usage: Usage = field(default_factory=Usage)
    _reported: Json = field(default_factory=dict)
    _ending: Json = field(default_factory=dict)
    _output_counted: bool = False

    def add(self, event: Json) -> None:
        match event:
            case {"type": "message_start", "message": dict(message)}:
                self.started, self.since = True, time.monotonic()
                self._count(message)
            case {"type": "content_block_start", "index": index, "content_block": {"type": str()} as block}:
                self._blocks[index] = block
            case {"type": "content_block_delta", "index": index, "delta": dict(delta)}:
                self._extend(index, delta)
            case {"type": "message_delta", "delta": dict(ending)}:
                self._ending |= _without_nulls(ending)
                self._output_counted |= bool((event.get("usage") or {}).get("output_tokens"))
                self._count(event)

    def _count(self, holder: Json) -> None:
        """Counts are totals so far. Some servers give 0 for those that they gave before."""
        self._reported |= {name: count for name, count in (holder.get("usage") or {}).items() if count}
        self._usage = usage_of(self._reported, self.request_id)

    def _extend(self, index: int, delta: Json) -> None:
        block = self._blocks[index]
        match delta:
            case {"type": "input_json_delta", "partial_json": str(piece)}:
                self._inputs[index] += piece
            case {"type": "text_delta", "text": str(piece)} if block["type"] == "text":
                block["text"] = (block.get("text") or "") + piece
            case {"type": "thinking_delta", "thinking": str(piece)} if block["type"] == "thinking":
                block["thinking"] = (block.get("thinking") or "") + piece
            case {"type": "signature_delta", "signature": str(signature)} if block["type"] == "thinking":
                block["signature"] = signature
            case {"type": "citations_delta", "citation": citation}:
                block["citations"] = [*(block.get("citations") or []), citation]

    def whole(self) -> Reply:
        """Raises `CallFailed` if the stream ended early, and `ValueError` for a tool's input that is no JSON."""
        if not (self.started and (stop := self._ending.get("stop_reason"))):
            raise CallFailed("transient", "the stream ended early", maybe_billed=True)
        cut_off = False
        for index, text in self._inputs.items():
            try:
                self._blocks[index]["input"] = from_json(text.strip() or "{}")
            except ValueError:
                self._blocks[index]["input"], cut_off = from_json(text, allow_partial=True), True
        content = list(self._blocks.values())
        if stop in ("end_turn", "tool_use") and any(block["type"] == "tool_use" for block in content):
            stop = "max_tokens" if cut_off else "tool_use"  # some servers end every reply with `end_turn`
        counted = self._usage.prompt_tokens and (self._output_counted or not content)
        details = self._ending.get("stop_details", {}) if stop == "refusal" else {}
        usage = self._usage if counted else None
        return Reply(content, stop, usage, details.get("category"), details.get("explanation"))

    def estimate(self) -> Usage:
        """The most that it can have used. A prompt that the server has not counted is left out."""
        written = math.ceil((time.monotonic() - self.since) * OUTPUT_TOKENS_PER_SECOND)
        usage = usage_of(self._reported, self.request_id)
        if not usage.prompt_tokens:
            return Usage(output_tokens=min(written, self.max_tokens), us_only=True)
        if self._output_counted:
            return usage
        # After each use of a server tool, the API reads the prompt again and may write another `max_tokens`.
        uses = [block["name"] for block in self._blocks.values() if block["type"] == "server_tool_use"]
        passes = range(1, len(uses) + 1)
        usage.cache_write_tokens += sum(usage.prompt_tokens + done * TOKENS_PER_WEB_USE for done in passes)
        usage.web_searches = uses.count("web_search")
        usage.output_tokens = min(usage.output_tokens + written, self.max_tokens * (len(uses) + 1))
        return usage


def _without_nulls(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value is not None}
