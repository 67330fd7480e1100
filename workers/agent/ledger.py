"""Who pays for a model call: a job, through the database, or a command that runs outside any job."""

import random
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NoReturn, Protocol

from tierwork.config.errors import TierworkError
from tierwork.config.prices import Price, Usage
from tierwork.orchestrator.engine import budget, leases
from tierwork.orchestrator.engine.budget import CallRequest, FailedCall, Reserved
from tierwork.orchestrator.engine.fencing import Interrupted
from tierwork.orchestrator.model.states import SubtaskWait
from tierwork.orchestrator.store import usage
from tierwork.orchestrator.store.tables import Message
from tierwork.orchestrator.store.transactions import Store
from tierwork.workers.providers.provider import CallFailed
from tierwork.workers.runtime.context import TaskContext
from tierwork.workers.runtime.workdir import Workdir
from tierwork.workers.tools.tool import summarize

MAX_RETRY_SECONDS = 900
KEEP_SLOT_SECONDS = 1  # a shorter wait for a rate limit costs less than giving the slot back


class Ledger(Protocol):
    def reserve(self, call: CallRequest, opening: Message | None, recount: Callable[[], int | None]) -> Reserved:
        """Returns once the call's worst case is covered. `recount` asks the API for a closer bound on the prompt."""

    def settle(self, call: CallRequest, usage: Usage | None, reply: Message) -> None:
        """Books what the call cost, together with its reply. With no usage, that is what was reserved."""

    def settle_failure(self, call: CallRequest, failure: CallFailed) -> None:
        """Books a call that brought no reply."""

    def wait_before_retry(self, call: CallRequest, failure: CallFailed, tries: int, waited: float) -> None:
        """Returns when the call may be sent again, and raises if it may not."""


def failed_call(call: CallRequest, failure: CallFailed) -> FailedCall:
    estimate = failure.estimate
    if estimate and not estimate.prompt_tokens:  # no reply started, so the prompt counts as it was reserved
        estimate = replace(estimate, cache_write_tokens=call.prompt_tokens, web_searches=call.web_searches)
    return FailedCall(failure.maybe_billed, estimate, failure.request_id)


@dataclass(frozen=True)
class JobLedger:
    """Books calls to the job under its lease. When money or the API is lacking, the subtask is put on hold."""

    context: TaskContext
    workdir: Workdir | None = None  # the caller's checkout, which goes with its slot

    def reserve(self, call: CallRequest, opening: Message | None, recount: Callable[[], int | None]) -> Reserved:
        shrink, keep_slot_until = False, time.monotonic() + KEEP_SLOT_SECONDS
        while True:
            self.context.pause()
            reservation = budget.reserve(self.context.lease, call, shrink=shrink, opening=opening)
            opening = None
            match reservation:
                case Reserved():
                    return reservation
                case budget.NeedsTokenCount():
                    shrink = True
                    call = replace(call, prompt_tokens=recount() or call.prompt_tokens)
                case budget.Delay(seconds, for_rate_limit=True) if time.monotonic() + seconds > keep_slot_until:
                    would_lose_files = bool(self.workdir and self.workdir.has_local_files)
                    if leases.defer(self.context.lease, call, seconds, only_if_wanted=would_lose_files):
                        raise Interrupted
                    self.context.pause(min(seconds, KEEP_SLOT_SECONDS) + random.uniform(0, 0.1))
                case budget.Delay(seconds):
                    self.context.pause(seconds + random.uniform(0, 0.1))
                case budget.OutOfBudget(reason, until):
                    self._hold(SubtaskWait.BUDGET, reason, until)

    def settle(self, call: CallRequest, usage: Usage | None, reply: Message) -> None:
        lease = self.context.lease
        activity = next((summarize(block) for block in reply.content if block["type"] == "tool_use"), None)
        if not budget.settle(lease.store, lease.job.id, lease, call.id, usage, reply, activity):
            raise Interrupted

    def settle_failure(self, call: CallRequest, failure: CallFailed) -> None:
        lease, failed = self.context.lease, failed_call(call, failure)
        budget.settle_failure(
            lease.store, lease.job.id, lease, call.id, failed, failure.cause, report=failure.kind != "stopped"
        )

    def wait_before_retry(self, call: CallRequest, failure: CallFailed, tries: int, waited: float) -> None:
        if failure.kind in ("too_long", "invalid", "blocked"):
            raise failure
        if failure.kind == "account":
            self._hold(SubtaskWait.ACCOUNT, failure.cause)
        if failure.kind == "throttled":  # earlier tries may have been made in other slots
            refusals, waited = budget.refused_in_a_row(self.context.lease)
            tries = refusals - 1
        seconds = max(min(0.5 * 2 ** min(tries, 10), 60) * random.uniform(0.5, 1), min(failure.retry_after, usage.DAY))
        if waited + seconds > MAX_RETRY_SECONDS:
            reason = f"The API cannot be used for now: {failure.cause}."
            self._hold(SubtaskWait.ACCOUNT, reason, time.time() + max(seconds, MAX_RETRY_SECONDS))
        if failure.kind == "throttled":
            budget.throttle(self.context.lease.store, call.model, seconds)  # the next reservation waits for it
        else:
            self.context.pause(seconds)

    def _hold(self, waiting_for: SubtaskWait, reason: str, until: float | None = None) -> NoReturn:
        leases.hold(self.context.lease, waiting_for, reason, until)
        raise Interrupted


@dataclass
class MemoryLedger:
    """Keeps a command's calls to one model within a budget. A person is watching, so no call is retried."""

    price: Price
    budget_usd: float
    spent_usd: float = 0

    def reserve(self, call: CallRequest, opening: Message | None, recount: Callable[[], int | None]) -> Reserved:
        worst = self._worst(call)
        if self.spent_usd + worst > self.budget_usd:
            shortage = budget.shortage(self.budget_usd, self.spent_usd, worst)
            raise TierworkError("budget", f"{shortage} Raise budget_usd.")
        return Reserved(call.max_tokens, worst)

    def settle(self, call: CallRequest, usage: Usage | None, reply: Message) -> None:
        self.spent_usd += self.price.cost(usage) if usage else self._worst(call)

    def settle_failure(self, call: CallRequest, failure: CallFailed) -> None:
        self.spent_usd += budget.cost_of_failure(failed_call(call, failure), self.price, self._worst(call))

    def wait_before_retry(self, call: CallRequest, failure: CallFailed, tries: int, waited: float) -> None:
        raise failure

    def _worst(self, call: CallRequest) -> float:
        return self.price.worst(call.prompt_tokens, call.max_tokens, call.web_searches)


class CommandLedger(MemoryLedger):
    """Also books a command's calls in the database, where `usage`, the daily budget and the rate limits count them."""

    def __init__(self, store: Store, price: Price) -> None:
        super().__init__(price, store.settings.job.budget_usd)
        self._store = store
        self._open_call: str | None = None

    def reserve(self, call: CallRequest, opening: Message | None, recount: Callable[[], int | None]) -> Reserved:
        super().reserve(call, opening, recount)
        while True:
            match reservation := budget.reserve_without_job(self._store, call):
                case Reserved():
                    self._open_call = call.id
                    return reservation
                case budget.Delay(seconds):
                    time.sleep(seconds)
                case budget.OutOfBudget(reason):
                    raise TierworkError("budget", f"{reason} Raise it, or try again then.")

    def settle(self, call: CallRequest, usage: Usage | None, reply: Message) -> None:
        super().settle(call, usage, reply)
        self.end_call(usage)

    def settle_failure(self, call: CallRequest, failure: CallFailed) -> None:
        super().settle_failure(call, failure)
        self.end_call(failed_call(call, failure))

    def end_call(self, outcome: Usage | FailedCall | None = None) -> None:
        """Settles the call that is under way, if there is one. With no known outcome, it may have been billed."""
        if self._open_call:
            budget.settle_without_job(self._store, self._open_call, outcome or FailedCall(maybe_billed=True))
            self._open_call = None
