"""Keeps a conversation in the API's prompt cache while its agent waits for a long command or a review.

Sending the last prompt again with `max_tokens: 0` costs one cache read, and restarts the cache's five minutes. A miss
would cost a write of the whole prompt. Refreshing is optional, so nothing here waits for money, retries or fails work.
"""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

from tierwork.config.prices import Price
from tierwork.orchestrator.engine import budget
from tierwork.orchestrator.engine.fencing import Interrupted, Lease
from tierwork.orchestrator.store import usage
from tierwork.workers.agent.conversation import Conversation
from tierwork.workers.agent.ledger import failed_call
from tierwork.workers.agent.model_calls import BudgetedModel
from tierwork.workers.providers.provider import CallFailed

# Both count from the start of the last request that used the cache.
REFRESH_AFTER_SECONDS = 270
TOO_LATE_SECONDS = 295
QUICK_WAIT_SECONDS = 5  # most waits are shorter, and then the conversation is not even loaded
CHANCE_OF_FIX_ROUND = 0.25  # an assumption: how often a review sends work back to the same agent


def refreshes_that_pay(price: Price, chance_of_use: float) -> int:
    """How many refreshes together cost less than the miss that they are expected to save."""
    saving = chance_of_use * (price.cache_write - price.cache_read)
    if saving <= 0:
        return 0
    return math.ceil(saving / price.cache_read) - 1 if price.cache_read else usage.DAY // REFRESH_AFTER_SECONDS


@dataclass(frozen=True)
class CacheKeeper:
    lease: Lease
    model: BudgetedModel
    conversation: Callable[[], Conversation]
    chance_of_use: float = 1

    @contextmanager
    def keep_alive(self) -> Iterator[None]:
        """Refreshes the cache until the block ends. A refresh that is under way then is still settled."""
        done = threading.Event()
        thread = threading.Thread(target=self._run, args=(done,), name="prompt cache", daemon=True)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()

    def _run(self, done: threading.Event) -> None:
        if done.wait(QUICK_WAIT_SECONDS):
            return
        conversation = self.conversation()
        if not conversation.cached_tokens.get(self.model.id) or not self.model.provider.can_refresh_cache(
            self.model.model.name
        ):
            return
        used_at = conversation.last_sent_at
        for _ in range(refreshes_that_pay(self.model.price, self.chance_of_use)):
            if done.wait(used_at + REFRESH_AFTER_SECONDS - time.time()) or time.time() - used_at > TOO_LATE_SECONDS:
                return
            used_at, cached = time.time(), False
            with suppress(Interrupted):
                cached = self._refresh(conversation)
            if not cached:
                return
            conversation.last_sent_at = used_at

    def _refresh(self, conversation: Conversation) -> bool:
        """Whether the prompt is in the cache now."""
        lease, model = self.lease, self.model
        call = replace(model.bound(conversation), likely_tokens=0, max_tokens=0, web_searches=0)
        if not budget.reserve_refresh(lease, call):
            return False
        request = model.request(conversation, conversation.last_sent_messages)
        try:
            usage = model.provider.refresh_cache(request, lease.stop)
        except CallFailed as failure:
            cause, failed = failure.cause, failed_call(call, failure)
        else:
            budget.settle(lease.store, lease.job.id, lease, call.id, usage, None, None)
            return usage.cache_read_tokens + usage.cache_write_tokens > 0
        cause = f"the prompt cache was not refreshed: {cause}"
        budget.settle_failure(lease.store, lease.job.id, lease, call.id, failed, cause)
        return False
