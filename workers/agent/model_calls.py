"""Gets an agent its next reply: reserves the worst case, calls, settles. The one place where API errors are retried."""

import random
import time
import uuid
from dataclasses import dataclass, replace
from itertools import count
from typing import Any, NoReturn
from urllib.parse import quote

from tierwork.config.schema import Tier
from tierwork.orchestrator.domain.messages import Notes
from tierwork.orchestrator.domain.states import SubtaskWait
from tierwork.orchestrator.store import budget, leases
from tierwork.orchestrator.store.fencing import Interrupted
from tierwork.orchestrator.store.tables import Message
from tierwork.workers.agent.conversation import Conversation, text_block
from tierwork.workers.providers.anthropic import CallFailed, Reply, worst_case
from tierwork.workers.providers.replay_server import speaker
from tierwork.workers.runtime.context import TaskContext
from tierwork.workers.tools.tool import summarize

MAX_RETRY_SECONDS = 900
GARBLED_RETRIES = 2  # each is paid for, and the model may well say the same again
API_OVERHEAD_TOKENS = 1000  # the API adds a prompt of its own for tools
_UNUSABLE = ("refusal", "schema_enforcement_failed", "model_context_window_exceeded")


@dataclass(frozen=True)
class BudgetedModel:
    context: TaskContext
    role: str
    tier: Tier
    model: str
    subtask: str | None = None  # for the header by which a gateway attributes cost

    def next_reply(self, conversation: Conversation) -> Message:
        """Returns the reply, stored. Raises `CallFailed` only for what neither time nor the operator can mend."""
        lease, failing_since, garbled = self.context.lease, 0.0, 0
        request = self._request(conversation)
        for tries in count():
            call, max_tokens = self._reserve(conversation, request)
            try:
                reply = self.context.worker.model.stream(
                    {**request, "max_tokens": max_tokens}, lease.job.settings.stream_timeout, lease.stop
                )
            except CallFailed as failure:
                budget.settle_without_usage(
                    lease.store, lease.job.id, lease, call.id, failure.cause, maybe_billed=failure.maybe_billed
                )
                if (garbled := garbled + (failure.kind == "garbled")) > GARBLED_RETRIES:
                    raise
                failing_since = failing_since or time.monotonic()
                self._wait_before_retry(failure, tries, time.monotonic() - failing_since)
            else:
                return self._settle(conversation, call, reply, shrunk=max_tokens < call.max_tokens)
        raise AssertionError

    def _request(self, conversation: Conversation) -> dict[str, Any]:
        effort = self.context.worker.store.settings.tiers[self.tier].effort
        headers = {"X-Tierwork-Job": self.context.job.id}
        if self.subtask:
            headers["X-Tierwork-Subtask"] = quote(self.subtask, safe=" /:+,()[]#")
        return {
            "model": self.model,
            "system": conversation.opening.system,
            "tools": conversation.opening.tools,
            "messages": conversation.history,
            "cache_control": {"type": "ephemeral"},
            "extra_headers": headers,
            **({"output_config": {"effort": effort}} if effort else {}),
        }

    def _reserve(self, conversation: Conversation, request: dict[str, Any]) -> tuple[budget.CallRequest, int]:
        context, lease = self.context, self.context.lease
        counted, uncounted = conversation.counted_tokens, conversation.uncounted_bytes
        prompt_tokens, searches = worst_case(request["tools"], counted + uncounted + API_OVERHEAD_TOKENS)
        max_tokens = lease.store.settings.tiers[self.tier].max_tokens
        likely = counted + uncounted // 3
        call = budget.CallRequest(
            uuid.uuid4().hex, self.model, self.tier, self.role, prompt_tokens, likely, max_tokens, searches
        )
        shrink = False
        while True:
            context.pause()
            reservation = budget.reserve(lease, call, shrink=shrink, opening=conversation.unsaved_opening)
            conversation.unsaved_opening = None
            match reservation:
                case budget.Reserved(tokens):
                    return call, tokens
                case budget.NeedsTokenCount():
                    shrink = True
                    if exact := context.worker.model.count_tokens(request, lease.stop):
                        call = replace(call, prompt_tokens=worst_case(request["tools"], int(exact * 1.03) + 64)[0])
                case budget.Delay(seconds):
                    context.pause(seconds + random.uniform(0, 0.1))
                case budget.OutOfBudget(reason, until):
                    self._hold(SubtaskWait.BUDGET, reason, until)

    def _wait_before_retry(self, failure: CallFailed, tries: int, waited: float) -> None:
        if failure.kind in ("too_long", "invalid"):
            raise failure
        if failure.kind == "account":
            self._hold(SubtaskWait.ACCOUNT, failure.cause)
        seconds = max(min(0.5 * 2 ** min(tries, 10), 60) * random.uniform(0.5, 1), min(failure.retry_after, budget.DAY))
        if waited + seconds > MAX_RETRY_SECONDS:
            reason = f"The API cannot be used for now: {failure.cause}."
            self._hold(SubtaskWait.ACCOUNT, reason, time.time() + max(seconds, MAX_RETRY_SECONDS))
        if failure.kind == "throttled":
            budget.throttle(self.context.lease.store, self.model, seconds)
        self.context.pause(seconds)

    def _hold(self, waiting_for: SubtaskWait, reason: str, until: float | None = None) -> NoReturn:
        leases.hold(self.context.lease, waiting_for, reason, until)
        raise Interrupted

    def _settle(self, conversation: Conversation, call: budget.CallRequest, reply: Reply, *, shrunk: bool) -> Message:
        """A reply that the API would not take back is stored for the record, and never sent."""
        lease = self.context.lease
        content = [block for block in reply.content if block["type"] != "text" or block["text"].strip()]
        cut_thought = any(block["type"] == "thinking" and not block.get("signature") for block in content)
        if content and content[-1]["type"].endswith("thinking"):  # the API takes back no reply that ends in thought
            content.append(text_block("(Nothing.)"))
        usd = lease.store.settings.prices[self.model].cost(reply.usage)
        used_server_tool = any(
            block["type"] == "server_tool_use" for block in content
        )  # then usage sums several passes
        notes = Notes(
            stop=reply.stop_reason,
            model=self.model,
            usd=usd,
            speaker=speaker(self.subtask, conversation.opening.tools),
            tokens=None if used_server_tool else reply.usage.prompt_tokens + reply.usage.output_tokens,
            truncated_by_budget=shrunk and reply.stop_reason == "max_tokens",
            hidden_from_model=reply.stop_reason in _UNUSABLE or cut_thought or not content,
        )
        if reply.stop_reason == "schema_enforcement_failed":  # it is asked for again with no correction to count
            notes.format_error = "reply"
        message = conversation.draft("assistant", content, notes)
        activity = next((summarize(block) for block in content if block["type"] == "tool_use"), None)
        if not budget.settle(lease.store, lease.job.id, lease, call.id, reply.usage, message, activity):
            raise Interrupted
        return message
