"""Reserves money before each model call and settles it after, within the budgets and the rate limits."""

from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import bindparam, exists, func, select

from tierwork.config.prices import Price, Usage
from tierwork.config.schema import TIERS
from tierwork.config.text import dollars
from tierwork.orchestrator.engine import conversations, subtasks
from tierwork.orchestrator.engine.fencing import Lease, leased
from tierwork.orchestrator.model.states import CallState, EventKind
from tierwork.orchestrator.store.db import lock_fleet
from tierwork.orchestrator.store.tables import NO_JOB, Attempt, Call, Event, Job, Message, Subtask, Throttle, Ticket
from tierwork.orchestrator.store.transactions import Tx, fleet_transition, transition
from tierwork.orchestrator.store.usage import DAY, midnight

AMPLE_TOKENS = 8192  # with less room for a reply than this, waiting for other calls to settle is better
MIN_TOKENS = 1024
_RESERVED = select(func.sum(Call.cost_usd)).where(Call.job_id == bindparam("job"), Call.state == CallState.OPEN)


@dataclass(frozen=True)
class CallRequest:
    id: str
    model: str  # its id
    tier: str
    role: str
    prompt_tokens: int  # at most
    likely_tokens: int  # for the rate limit, so without what the cache is expected to hold
    max_tokens: int
    web_searches: int


@dataclass(frozen=True)
class FailedCall:
    maybe_billed: bool
    estimate: Usage | None = None  # the most that it used, where that can be told
    request_id: str | None = None


@dataclass(frozen=True)
class Reserved:
    max_tokens: int  # the longest reply that the reservation covers
    usd: float = field(default=0, compare=False)


class NeedsTokenCount:
    """The budget cannot cover the worst case, so the prompt's exact size is worth asking the API for."""


@dataclass(frozen=True)
class Delay:
    seconds: float
    for_rate_limit: bool = field(default=False, compare=False)


@dataclass(frozen=True)
class OutOfBudget:
    reason: str
    until: float | None = None


Reservation = Reserved | NeedsTokenCount | Delay | OutOfBudget


@dataclass(frozen=True)
class Budget:
    limit: float
    left: float
    in_flight: bool
    exhausted: OutOfBudget


@leased
def reserve(
    tx: Tx, subtask: Subtask, request: CallRequest, *, shrink: bool, opening: Message | None = None
) -> Reservation:
    """Reserves the call's worst case. With `shrink`, a short budget lowers `max_tokens`.

    The `opening` of a new conversation is stored here whatever the answer is, which saves a transaction.
    """
    if opening:
        conversations.append(tx, subtask, opening)
    if tx.repeated and (earlier := tx.row(Call, request.id)):
        tx.delete(earlier)
        tx.flush()
    if seconds := _rate_limit_delay(tx, request.model, request.likely_tokens):
        note_rate_limit(tx, subtask, request.model, seconds)
        return Delay(seconds, for_rate_limit=True)
    subtask.not_before = None
    price, tokens = tx.store.settings.prices[request.model], request.max_tokens
    for budget in _budgets(tx, price, request):
        room = _affordable(price, request, budget.left)
        tokens = min(tokens, room)
        if room < request.max_tokens and not shrink:
            return NeedsTokenCount()
        if room < min(request.max_tokens, AMPLE_TOKENS) and budget.in_flight:
            subtask.activity = "waiting for other calls to settle, as the budget is short"
            return Delay(0.2)
        # A very small budget may use a shorter reply than MIN_TOKENS, or most of it could never be spent.
        if room < min(request.max_tokens, MIN_TOKENS, max(64, budget.limit / 16 / (price.output / 1e6 or 1e-12))):
            return budget.exhausted
    subtask.activity = None
    worst = price.worst(request.prompt_tokens, tokens, request.web_searches)
    _open_call(tx, subtask, request, worst)
    return Reserved(tokens, worst)


@leased
def reserve_refresh(tx: Tx, subtask: Subtask, request: CallRequest) -> bool:
    """Reserves a refresh of the prompt cache, but only if the budgets and the rate limits allow it right now."""
    if tx.repeated and tx.row(Call, request.id):
        return True
    price = tx.store.settings.prices[request.model]
    worst = price.worst(request.prompt_tokens, 0, 0)
    if _rate_limit_delay(tx, request.model, request.likely_tokens):
        return False
    if any(worst > budget.left for budget in _budgets(tx, price, request)):
        return False
    _open_call(tx, subtask, request, worst)
    return True


def _open_call(tx: Tx, subtask: Subtask, request: CallRequest, usd: float) -> None:
    tx.add(
        Call(
            id=request.id,
            job_id=subtask.job_id,
            subtask_id=subtask.id,
            attempt=subtask.attempt,
            model=request.model,
            tier=request.tier,
            role=request.role,
            category=tx.job.route.category,
            cost_usd=usd,
            tokens=request.likely_tokens,
            started_at=tx.now,
        )
    )


def _affordable(price: Price, request: CallRequest, usd: float) -> int:
    fixed = price.worst(request.prompt_tokens, 0, request.web_searches)
    each = price.worst(request.prompt_tokens, 1, request.web_searches) - fixed
    if fixed > max(usd, 0):  # a free model goes on when the budget is spent
        return 0
    return int((usd - fixed) / each) if each else request.max_tokens


def _budgets(tx: Tx, price: Price, request: CallRequest) -> list[Budget]:
    job = tx.job
    reserved = tx.scalar(_RESERVED, {"job": job.id}) or 0
    least = price.worst(request.prompt_tokens, min(request.max_tokens, MIN_TOKENS), request.web_searches)
    short = OutOfBudget(shortage(job.budget_usd, job.spent_usd, least))
    own = Budget(job.budget_usd, job.budget_usd - job.spent_usd - reserved, reserved > 0, short)
    return [one for one in (_ticket_budget(tx), own, _daily_budget(tx)) if one]


def _ticket_budget(tx: Tx) -> Budget | None:
    """Its jobs run one at a time, but the last call of a cancelled one may still be open."""
    if not (tx.job.ticket and tx.job.request.destination.pull_request):
        return None
    # Read first, so that a call that settles between the two queries counts twice rather than not at all.
    reserved = _total(tx, Call.state == CallState.OPEN, Call.job_id.in_(select(Job.id).filter_by(ticket=tx.job.ticket)))
    limit, spent = tx.execute(select(Ticket.budget_usd, Ticket.spent_usd).filter_by(id=tx.job.ticket)).one()
    reason = (
        f"The ticket's budget of ${limit:g} cannot pay for the next call: {dollars(spent)} is spent over all its jobs. "
        "Only the operator can raise it, with ticket_budget_usd."
    )
    return Budget(limit, limit - spent - reserved, bool(tx.scalar(_RESERVED, {"job": tx.job.id})), OutOfBudget(reason))


def _daily_budget(tx: Tx) -> Budget | None:
    limit = tx.store.settings.daily_budget_usd
    if not limit:
        return None
    lock_fleet(tx.connection())
    today = Call.started_at >= midnight(tx)
    reason = f"The fleet's daily_budget_usd of ${limit:g} is used up until midnight UTC."
    # The calls of a `run` that was killed stay open until it is resumed, so they are not worth waiting for.
    caller = (Subtask.job_id == Call.job_id, Subtask.id == Call.subtask_id)
    alive = exists().where(*caller, Subtask.lease_until > tx.now)
    in_flight = _total(tx, today, Call.state == CallState.OPEN, alive) > 0
    return Budget(limit, limit - _total(tx, today), in_flight, OutOfBudget(reason, midnight(tx) + DAY))


def shortage(budget: float, spent: float, call: float) -> str:
    """The total is rounded up, so that it is enough as it is printed."""
    total = int((spent + call) * 100 + 1) / 100
    return (
        f"The budget of ${budget:g} cannot pay for the next call: {dollars(spent)} is spent, "
        f"and a total of ${total:.2f} would cover that call."
    )


def _total(tx: Tx, *conditions: Any) -> float:
    return tx.first(select(func.sum(Call.cost_usd)).where(*conditions)) or 0


@transition
def settle(
    tx: Tx, lease: Lease, call_id: str, usage: Usage | None, reply: Message | None, activity: str | None
) -> bool:
    """Records what a call cost, even after the lease was lost. Stores the reply, and says so, only if it was not."""
    call, subtask = tx.existing(Call, call_id), lease.held(tx)
    _restate(tx, call, *_record_reply(tx, call, usage))
    if subtask and reply:
        reply.notes.latest_revision = tx.job.revision
        conversations.append(tx, subtask, reply)
        subtask.activity = activity
        if subtask.queue in TIERS:  # after a refusal, the backup model does the work
            tx.existing(Attempt, call.job_id, call.subtask_id, call.attempt).model = call.model
        if (notes := reply.notes).stop == "refusal":
            about = {"category": notes.refusal_category, "explanation": notes.refusal_explanation}
            tx.record(EventKind.REFUSAL, notes.refusal, subtask, request_id=call.request_id, **about)
    return subtask is not None


@transition
def settle_failure(tx: Tx, lease: Lease, call_id: str, failed: FailedCall, cause: str, *, report: bool = True) -> None:
    """Ends a call that brought no reply."""
    call = tx.existing(Call, call_id)
    _restate(tx, call, *_record_failure(tx, call, failed))
    if report:
        text = f"{cause} (request {failed.request_id})" if failed.request_id else cause
        tx.record(EventKind.API_ERROR, text, lease.subtask, estimated=failed.maybe_billed, request_id=failed.request_id)


@fleet_transition
def reserve_without_job(tx: Tx, request: CallRequest) -> Reserved | Delay | OutOfBudget:
    """Reserves the worst case of a command's own call, within the daily budget and the rate limits."""
    if tx.repeated and (earlier := tx.row(Call, request.id)):
        return Reserved(request.max_tokens, earlier.cost_usd)
    if seconds := _rate_limit_delay(tx, request.model, request.likely_tokens):
        return Delay(seconds)
    price = tx.store.settings.prices[request.model]
    worst = price.worst(request.prompt_tokens, request.max_tokens, request.web_searches)
    if (daily := _daily_budget(tx)) and worst > max(daily.left, 0):
        return Delay(0.2) if daily.in_flight else daily.exhausted
    tx.add(
        Call(
            id=request.id,
            job_id=NO_JOB,
            subtask_id="",
            attempt=0,
            model=request.model,
            tier=request.tier,
            role=request.role,
            category=NO_JOB,
            cost_usd=worst,
            tokens=request.likely_tokens,
            started_at=tx.now,
        )
    )
    return Reserved(request.max_tokens, worst)


@fleet_transition
def settle_without_job(tx: Tx, call_id: str, outcome: Usage | FailedCall) -> None:
    """Ends a command's own call."""
    call = tx.existing(Call, call_id)
    if isinstance(outcome, FailedCall):
        call.state, call.cost_usd = _record_failure(tx, call, outcome)
    else:
        call.state, call.cost_usd = _record_reply(tx, call, outcome)


def _record_reply(tx: Tx, call: Call, usage: Usage | None) -> tuple[CallState, float]:
    """Returns the state and the cost that the call is to have. With no usage, it costs what was reserved."""
    if not usage:
        return CallState.ESTIMATED, call.cost_usd
    _record_usage(call, usage)
    return CallState.SETTLED, tx.store.settings.prices[call.model].cost(usage)


def cost_of_failure(failed: FailedCall, price: Price, reserved_usd: float) -> float:
    if not failed.maybe_billed:
        return 0
    return min(price.cost(failed.estimate), reserved_usd) if failed.estimate else reserved_usd


def _record_failure(tx: Tx, call: Call, failed: FailedCall) -> tuple[CallState, float]:
    """Returns the state and the cost that the call is to have."""
    if not failed.maybe_billed:
        call.tokens = 0
    elif failed.estimate:
        _record_usage(call, failed.estimate)
    call.request_id = failed.request_id
    cost_usd = cost_of_failure(failed, tx.store.settings.prices[call.model], call.cost_usd)
    return CallState.ESTIMATED if failed.maybe_billed else CallState.FREED, cost_usd


def _record_usage(call: Call, usage: Usage) -> None:
    for counter, count in usage.counters().items():
        setattr(call, counter, count)
    call.request_id = usage.request_id
    call.tokens = usage.input_tokens + usage.cache_write_tokens + usage.output_tokens  # the API leaves out cache reads


def _restate(tx: Tx, call: Call, state: CallState, cost_usd: float) -> None:
    subtasks.charge(tx, call, cost_usd - (0 if call.state == CallState.OPEN else call.cost_usd))
    call.state, call.cost_usd = state, cost_usd


def _rate_limit_delay(tx: Tx, model: str, likely_tokens: int) -> float:
    """The seconds until a call of this size is worth trying again; 0 if it may start now."""
    if (throttle := tx.row(Throttle, model)) and throttle.until > tx.now:
        return throttle.until - tx.now
    settings = tx.store.settings
    tiers = [tier for name, tier in settings.tiers.items() if any(one.id == model for one in settings.models([name]))]
    max_requests = min((tier.requests_per_minute for tier in tiers if tier.requests_per_minute), default=None)
    max_tokens = min((tier.tokens_per_minute for tier in tiers if tier.tokens_per_minute), default=None)
    if not max_requests and not max_tokens:
        return 0
    lock_fleet(tx.connection())
    recent = select(func.count(), func.sum(Call.tokens), func.min(Call.started_at))
    count, tokens, oldest = tx.execute(recent.where(Call.started_at > tx.now - 60, Call.model == model)).one()
    if count and (count >= (max_requests or count + 1) or (max_tokens and tokens + likely_tokens > max_tokens)):
        # A running call may turn out to count for less than its estimate, which makes room sooner.
        running = select(Call.id).where(
            Call.started_at > tx.now - 60, Call.model == model, Call.state == CallState.OPEN
        )
        return float(min(oldest + 60 - tx.now, 5 if max_tokens and tx.first(running) else 60))
    return 0


def note_rate_limit(tx: Tx, subtask: Subtask, model: str, seconds: float) -> None:
    subtask.not_before, subtask.activity = tx.now + seconds, f"waiting for the rate limit of {model}"


@leased
def refused_in_a_row(tx: Tx, subtask: Subtask) -> tuple[int, float]:
    """How many of its calls have ended in an API error since its last reply or hold, and over how many seconds."""
    replies = (Message.job_id == subtask.job_id, Message.subtask_id == subtask.id, Message.role == "assistant")
    replied = tx.first(select(func.max(Message.at)).where(*replies))
    events = (Event.job_id == subtask.job_id, Event.subtask_id == subtask.id)
    held = tx.first(select(func.max(Event.at)).where(*events, Event.kind == EventKind.HELD))
    errors = select(func.count(), func.min(Event.at)).where(*events, Event.kind == EventKind.API_ERROR)
    count, first = tx.execute(errors.where(Event.at > max(replied or 0, held or 0))).one()
    return count, tx.now - (first or tx.now)


@fleet_transition
def throttle(tx: Tx, model: str, seconds: float) -> None:
    """Holds back every worker's calls to this model."""
    lock_fleet(tx.connection())
    before = tx.row(Throttle, model)
    tx.merge(Throttle(model=model, until=max(tx.now + seconds, before.until if before else 0)))
