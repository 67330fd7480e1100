"""The paid part of `doctor --live`: a short conversation with one tier's model, on the path that jobs use."""

import math
import platform
from importlib.metadata import version

from tierwork.config.errors import TierworkError, cause_of
from tierwork.config.prices import Price, Usage
from tierwork.config.schema import Tier
from tierwork.orchestrator.engine.budget import CallRequest
from tierwork.orchestrator.model.messages import Notes
from tierwork.orchestrator.store import usage as stored_usage
from tierwork.orchestrator.store.tables import Message
from tierwork.orchestrator.store.transactions import Store
from tierwork.workers.agent.conversation import Conversation
from tierwork.workers.agent.ledger import CommandLedger
from tierwork.workers.agent.model_calls import BudgetedModel
from tierwork.workers.providers.provider import CallFailed
from tierwork.workers.providers.registry import Providers

MAX_TOKENS = 2000
SILENCE_SECONDS = 60
# The API caches no short prompt, and some models need 4096 tokens.
SYSTEM = "You answer questions about a shop. These are its shelves.\n" + "\n".join(
    f"item {item}: shelf {item * 37 % 100}" for item in range(100, 700)
)
LIKELY_PROMPT_TOKENS, LIKELY_OUTPUT_TOKENS = 5000, 200
QUESTION = "Call count_stock for item 123. Then say the count in one short sentence."
TOOL = {
    "name": "count_stock",
    "description": "Says how many of an item are in stock.",
    "input_schema": {"type": "object", "properties": {"item": {"type": "integer"}}, "required": ["item"]},
}


def versions(provider: str) -> str:
    packages = ", ".join(f"{name} {version(name)}" for name in ("tierwork", "anthropic"))
    return f"{packages}, Python {platform.python_version()}, {platform.platform()}, provider {provider}"


class _AuditedLedger(CommandLedger):
    """Keeps what the API reported of each call, to compare it with what the database holds."""

    def __init__(self, store: Store, price: Price) -> None:
        super().__init__(store, price)
        self.settled: list[tuple[CallRequest, Usage]] = []

    def settle(self, call: CallRequest, usage: Usage | None, reply: Message) -> None:
        super().settle(call, usage, reply)
        if usage:
            self.settled.append((call, usage))
        elif not self.price.is_free:
            raise TierworkError("model", "It reported no usage, so each call is booked at the most that it could cost.")


class LiveCheck:
    """Nothing is sent before `run`."""

    def __init__(self, store: Store, providers: Providers, tier: Tier) -> None:
        settings, model = store.settings.tiers[tier], store.settings.model(tier)
        price = store.settings.prices[model.id]
        self._store, self._ledger = store, _AuditedLedger(store, price)
        self._model = BudgetedModel(
            provider=providers.of(model),
            ledger=self._ledger,
            model=model,
            price=price,
            tier=tier,
            settings=settings.model_copy(update={"max_tokens": min(MAX_TOKENS, settings.max_tokens)}),
            stream_timeout=SILENCE_SECONDS,
            role="doctor",
            job_id="doctor",
        )
        self._conversation = Conversation(self._model.job_id, "", "doctor")
        self._conversation.open(SYSTEM, [TOOL], [QUESTION])
        self.likely_usd = price.cost(Usage(0, LIKELY_OUTPUT_TOKENS, LIKELY_PROMPT_TOKENS, LIKELY_PROMPT_TOKENS))
        # The second prompt also holds the first reply and the tool's result.
        longest_prompt = self._model.bound(self._conversation).prompt_tokens + 2 * MAX_TOKENS
        self.most_usd = self._ledger.budget_usd = 2 * price.worst(longest_prompt, MAX_TOKENS, 0)

    def run(self) -> str:
        """Says what it saw. Raises `TierworkError` with all that a bug report needs."""
        try:
            self._converse()
            for call, usage in self._ledger.settled:
                self._audit(call, usage)
            cached = self._cached_tokens()
        except Exception as error:  # an error that nobody foresaw is the one most worth a report
            raise TierworkError("model", self._report(error)) from error
        finally:
            self._ledger.end_call()  # a call that Ctrl-C cut off may have been billed
        return (
            f"{self._model.id} called a tool and read {cached:,} tokens from the cache. "
            f"The ledger agrees with its usage: ${self._ledger.spent_usd:.4f}."
        )

    def _converse(self) -> None:
        reply = self._reply()
        calls = [block for block in reply.content if block["type"] == "tool_use"]
        if reply.notes.stop != "tool_use" or not calls:
            raise TierworkError("model", f"It did not call the tool, and stopped with {reply.notes.stop}.")
        results = [{"type": "tool_result", "tool_use_id": call["id"], "content": "42"} for call in calls]
        self._conversation.add(self._conversation.draft("user", results, Notes()))
        if (stop := self._reply().notes.stop) not in ("end_turn", "tool_use"):
            raise TierworkError("model", f"It did not answer the tool's result, and stopped with {stop}.")

    def _reply(self) -> Message:
        reply = self._model.next_reply(self._conversation)
        if reply.notes.stop == "refusal":
            raise TierworkError("model", reply.notes.refusal)
        self._conversation.add(reply)
        return reply

    def _audit(self, call: CallRequest, usage: Usage) -> None:
        if not (0 < usage.prompt_tokens <= call.prompt_tokens and 0 < usage.output_tokens <= call.max_tokens):
            raise TierworkError(
                "model",
                f"The API reported {usage.prompt_tokens} tokens in and {usage.output_tokens} out. "
                f"Budgets rely on 1 to {call.prompt_tokens} in, and 1 to {call.max_tokens} out.",
            )
        booked, cost = stored_usage.booked_call(self._store, call.id), self._model.price.cost(usage)
        counts = {f"{kind}_tokens" for kind in stored_usage.TOKEN_KINDS}
        same_counts = all(getattr(booked, count) == getattr(usage, count) for count in counts)
        if not same_counts or not math.isclose(booked.cost_usd, cost):
            message = f"The ledger differs from the API's usage. It has ${booked.cost_usd:.6f} for ${cost:.6f}."
            raise TierworkError("model", message)

    def _cached_tokens(self) -> int:
        cached = sum(usage.cache_read_tokens for _, usage in self._ledger.settled[-1:])
        if not cached and not self._model.price.is_free:
            raise TierworkError(
                "model",
                "The second call read nothing from the prompt cache, so jobs would cost several times as much. "
                "If you use a gateway, check that it passes `cache_control` on.",
            )
        return cached

    def _report(self, error: Exception) -> str:
        lines = [f"{self._model.id}: {error.cause if isinstance(error, CallFailed) else cause_of(error)}"]
        for _, usage in self._ledger.settled:
            counts = ", ".join(f"{kind} {getattr(usage, f'{kind}_tokens')}" for kind in stored_usage.TOKEN_KINDS)
            lines.append(f"Answered: request {usage.request_id or 'with no id'}, tokens: {counts}")
        if isinstance(error, CallFailed):
            lines.append(f"Failed: request {error.request_id or 'with no id'}")
        lines.append(f"Versions: {versions(self._model.model.provider)}")
        return "\n".join(lines)
