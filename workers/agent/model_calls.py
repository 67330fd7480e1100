"""The one path of every model call: build the request, reserve its worst case, send it, and settle what it cost."""

import threading
import time
import uuid
from dataclasses import dataclass, field
from itertools import count
from urllib.parse import quote

from tierwork.config.prices import Price, Usage
from tierwork.config.providers import Model
from tierwork.config.schema import Tier
from tierwork.config.settings import TierSettings
from tierwork.orchestrator.engine.budget import CallRequest
from tierwork.orchestrator.engine.fencing import Interrupted
from tierwork.orchestrator.model.messages import Block, Notes
from tierwork.orchestrator.store.tables import Message
from tierwork.workers.agent import history
from tierwork.workers.agent.conversation import NOTHING, Conversation, text_block
from tierwork.workers.agent.ledger import Ledger
from tierwork.workers.providers.provider import CallFailed, Provider, Reply, Request
from tierwork.workers.providers.replay_server import speaker
from tierwork.workers.providers.server_tools import worst_case

GARBLED_RETRIES = 2  # each is paid for, and the model may well say the same again
API_OVERHEAD_TOKENS = 1000  # the API adds a prompt of its own for tools
CACHE_SECONDS = 300
BLOCKED = "blocked"  # stored as the stop reason of a reply that the content filter withheld
_UNUSABLE = (BLOCKED, "refusal", "schema_enforcement_failed", "model_context_window_exceeded")


@dataclass(frozen=True, kw_only=True)
class BudgetedModel:
    provider: Provider
    ledger: Ledger
    model: Model
    price: Price
    tier: Tier
    settings: TierSettings
    stream_timeout: float
    # These say whose call it is. The ids are also sent as headers, by which a proxy can attribute cost.
    role: str
    job_id: str
    subtask_id: str | None = None
    stop: threading.Event = field(default_factory=threading.Event)

    @property
    def id(self) -> str:
        return self.model.id

    def next_reply(self, conversation: Conversation) -> Message:
        """Returns the reply once the ledger has it. Raises `CallFailed` for a call that will not be retried."""
        request = self.request(conversation)
        failing_since, garbled = 0.0, 0
        for tries in count():
            call = self.bound(conversation)
            reserved = self.ledger.reserve(call, conversation.pop_unsaved_opening(), lambda: self._recount(request))
            sent_at = time.time()
            try:
                reply = self.provider.stream(
                    {**request, "max_tokens": reserved.max_tokens}, self.stream_timeout, self.stop
                )
            except CallFailed as failure:
                self.ledger.settle_failure(call, failure)
                if failure.kind == "stopped":
                    raise Interrupted from failure
                if failure.kind == "garbled":
                    garbled += 1
                if garbled > GARBLED_RETRIES:
                    raise
                failing_since = failing_since or time.monotonic()
                self.ledger.wait_before_retry(call, failure, tries, time.monotonic() - failing_since)
            else:
                message = self._message(conversation, reply, shrunk=reserved.max_tokens < call.max_tokens)
                message.notes.sent_at = sent_at
                message.notes.usd = self.price.cost(reply.usage) if reply.usage else reserved.usd
                self.ledger.settle(call, reply.usage, message)
                return message
        raise AssertionError

    def blocked_reply(self, conversation: Conversation, failure: CallFailed) -> Message:
        """The record of a reply that was withheld. The model never sees it."""
        message = self._message(conversation, Reply([], BLOCKED, None), shrunk=False)
        message.notes.usd = self.price.cost(failure.estimate or Usage())
        return message

    def request(self, conversation: Conversation, messages: int | None = None) -> Request:
        """For the whole history, or for that many messages of it."""
        headers = {"X-Tierwork-Job": self.job_id}
        if self.subtask_id:
            headers["X-Tierwork-Subtask"] = quote(self.subtask_id, safe=" /:+,()[]#")
        request = {
            "model": self.model.name,
            "system": [history.cached(text_block(conversation.opening.system))],
            "tools": conversation.opening.tools,
            "messages": history.with_cache_marker(conversation.history[:messages]),
            "extra_headers": headers,
        }
        if self.settings.effort:
            request["output_config"] = {"effort": self.settings.effort}
        return request

    def bound(self, conversation: Conversation) -> CallRequest:
        """The most that the next call can be billed for."""
        counted, uncounted = conversation.counted_tokens, conversation.uncounted_bytes
        prompt_tokens, searches = worst_case(conversation.opening.tools, counted + uncounted + API_OVERHEAD_TOKENS)
        likely, max_tokens = counted + uncounted // 3, self.settings.longest_reply(self.price)
        if time.time() - conversation.last_sent_at < CACHE_SECONDS:
            likely = max(likely - conversation.cached_tokens.get(self.id, 0), 0)
        return CallRequest(uuid.uuid4().hex, self.id, self.tier, self.role, prompt_tokens, likely, max_tokens, searches)

    def _recount(self, request: Request) -> int | None:
        """The API's count is an estimate, so a margin is added."""
        counted = self.provider.count_tokens(request, self.stop)
        return worst_case(request["tools"], int(counted * 1.03) + 64)[0] if counted else None

    def _message(self, conversation: Conversation, reply: Reply, *, shrunk: bool) -> Message:
        """A reply that the API would not accept as history is stored for the record, and never sent."""
        content = _sendable(reply.content)
        cut_thought = bool(content) and content[-1]["type"] == "thinking" and not _is_signed(content[-1])
        if cut_thought and reply.stop_reason == "tool_use":  # a server that does not sign may think after its calls
            cut_thought = not any(block["type"] == "tool_use" for block in content)
        if content and content[-1]["type"].endswith("thinking"):  # the API rejects a turn that ends in thinking
            content.append(text_block(NOTHING))
        # With a server tool, the usage is the sum of several passes, so it does not give the history's size.
        used_server_tool = any(block["type"] == "server_tool_use" for block in content)
        usage = reply.usage
        notes = Notes(
            stop=reply.stop_reason,
            model=self.id,
            provider=self.model.provider,
            speaker=speaker(self.subtask_id, conversation.opening.tools),
            tokens=usage.prompt_tokens + usage.output_tokens if usage and not used_server_tool else None,
            cached_tokens=usage.cache_read_tokens + usage.cache_write_tokens if usage else 0,
            refusal_category=reply.refusal_category,
            refusal_explanation=reply.refusal_explanation,
            truncated_by_budget=shrunk and reply.stop_reason == "max_tokens",
            hidden_from_model=reply.stop_reason in _UNUSABLE or cut_thought or not content,
            handoff=conversation.handoff_asked,
        )
        if reply.stop_reason == "schema_enforcement_failed" and not notes.handoff:
            # No correction follows, so the error counts here.
            notes.format_error = "reply"
        return conversation.draft("assistant", content, notes)


def _sendable(content: list[Block]) -> list[Block]:
    """Nothing before a signed thought may be edited. After the last one, blank text is left out: the API refuses it."""
    signed = max((number for number, block in enumerate(content) if _is_signed(block)), default=0)
    rest = [block for block in content[signed:] if block["type"] != "text" or (block.get("text") or "").strip()]
    return content[:signed] + rest


def _is_signed(block: Block) -> bool:
    """Only Claude signs its thinking."""
    return block["type"] == "redacted_thinking" or bool(block.get("signature"))
