"""What review makes of an attempt: one transition per outcome."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlmodel import col

from tierwork.config.schema import Tier
from tierwork.orchestrator.git.repository import Pack
from tierwork.orchestrator.plans.schema import SubtaskSpec
from tierwork.orchestrator.store import blobs, conversations, fault_policy, subtasks, tiers
from tierwork.orchestrator.store.fencing import leased
from tierwork.orchestrator.store.scheduler import advance
from tierwork.orchestrator.store.tables import Attempt, Subtask
from tierwork.orchestrator.store.transactions import Dispatch, Tx
from tierwork.routing.retries import MAX_CONFLICTS, after_rejection


@dataclass(frozen=True)
class Outcome:
    """`again` is the subtask's next try, for the review to replace itself with."""

    name: str | None
    cost_usd: float
    waiting: bool
    again: Dispatch | None


@dataclass(frozen=True)
class Shortfall:
    """`headline` is for people, and `detail` for the agent that must mend it."""

    headline: str
    detail: str = ""

    def __str__(self) -> str:
        return f"{self.headline}\n\n{self.detail}".strip()


@leased
def accept(tx: Tx, subtask: Subtask, merged: Pack | None, verdict_tier: Tier | None) -> Outcome | str:
    """Moves the job's head to `merged`. If the head is no longer its parent, only returns the present head."""
    job = tx.job
    if merged and merged.parent != job.head:
        return job.head
    subtask.base = job.head
    if merged:
        blobs.save(tx, merged)
        job.head = merged.commit
    subtask.work, subtask.verdict_tier = job.head, verdict_tier
    if (attempt := tx.open_attempt(subtask)) and attempt.ending:
        subtask.summary, subtask.report = attempt.ending.text, attempt.ending.report
    subtasks.end_attempt(tx, subtask, "accepted")
    subtasks.complete(tx, subtask, "No file was changed. " * (not merged and job.role(subtask.spec).writes))
    advance(tx)
    return outcome(tx, subtask)


@leased
def reject(tx: Tx, subtask: Subtask, shortfall: Shortfall, merged: Pack | None = None) -> Outcome:
    """The fix starts from `merged`, the very tree that was judged."""
    _rebase(tx, subtask, merged)
    subtasks.end_attempt(tx, subtask, "rejected", shortfall.headline)
    remedy = after_rejection(subtask.fix_rounds, tx.job.settings.max_fix_rounds)
    if remedy == "fault" or subtask.spec.run:  # a command would only do the same again
        subtask.handoff = f"The work so far was rejected. {shortfall}"
        fault_policy.apply(tx, subtask, shortfall.headline)
    else:
        subtask.fix_rounds += 1
        tier = tiers.above(tx, subtask) if remedy == "climb" else subtask.tier
        _go_on(tx, subtask, tier, f"The work so far was rejected. {shortfall}")
    return outcome(tx, subtask)


@leased
def conflict(tx: Tx, subtask: Subtask, paths: Sequence[str], merged: Pack) -> Outcome:
    headline = f"It conflicts with work that was accepted meanwhile, in {', '.join(paths[:20])}."
    _rebase(tx, subtask, merged)
    subtasks.end_attempt(tx, subtask, "conflict", headline)
    subtask.conflicts += 1
    if subtask.conflicts > MAX_CONFLICTS:
        fault_policy.apply(tx, subtask, f"its change met a conflict {subtask.conflicts} times.")
    else:
        advice = "The files now hold both sides. Keep the intent of both, and remove any conflict markers."
        _go_on(tx, subtask, subtask.tier, f"Your change could not be merged. {headline} {advice}")
    return outcome(tx, subtask)


@leased
def promote(tx: Tx, subtask: Subtask, reason: str) -> Outcome:
    subtasks.end_attempt(tx, subtask, "promoted", reason)
    _go_on(tx, subtask, tiers.above(tx, subtask), f"An agent of a lower tier handed this on: {reason}")
    return outcome(tx, subtask)


@leased
def split(tx: Tx, subtask: Subtask, parts: Sequence[SubtaskSpec]) -> Outcome:
    """The subtask waits for its parts as for dependencies, and is done when they are."""
    taken = {row.id for row in tx.subtasks(col(Subtask.id).in_([part.id for part in parts]))}
    ids = {part.id: f"{subtask.id[-40:]}.{part.id[-30:]}" if taken else part.id for part in parts}
    specs = [
        part.model_copy(update={"id": ids[part.id], "deps": [*map(ids.get, part.deps), *subtask.spec.deps]})
        for part in parts
    ]
    subtasks.end_attempt(tx, subtask, "split", f"into {', '.join(ids.values())}")
    subtasks.add(tx, specs, parent=subtask)
    for part in tx.subtasks(Subtask.parent == subtask.id):
        part.dependents = [*part.dependents, subtask.id]
    subtasks.let_go(subtask, "pending")
    subtask.unmet, subtask.work = len(specs), subtask.base
    advance(tx)
    return outcome(tx, subtask)


@leased
def fault(tx: Tx, subtask: Subtask, cause: str) -> Outcome:
    subtasks.end_attempt(tx, subtask, "rejected", cause)
    fault_policy.apply(tx, subtask, cause)
    return outcome(tx, subtask)


def outcome(tx: Tx, subtask: Subtask) -> Outcome:
    again = next((dispatch for dispatch in tx.outgoing if dispatch.subtask == subtask.id), None)
    if again:
        tx.outgoing.remove(again)
    attempt = tx.existing(Attempt, subtask.job_id, subtask.id, subtask.attempt)
    return Outcome(attempt.outcome, attempt.cost_usd, subtask.state == "waiting", again)


def _rebase(tx: Tx, subtask: Subtask, merged: Pack | None) -> None:
    if merged:
        blobs.save(tx, merged)
        subtask.base, subtask.work = merged.parent, merged.commit


def _go_on(tx: Tx, subtask: Subtask, tier: Tier | None, note: str) -> None:
    """On the same tier the conversation continues. A higher tier starts a new one."""
    tier = tiers.allowed(tx, subtask, tier or "low")
    if subtask.spec.run:
        subtask.base = subtask.work = None
    elif tier == subtask.tier:
        conversations.resume_with(tx, subtask, note)
    else:
        subtask.conversation += 1
    subtask.tier, subtask.handoff = tier, note
    subtasks.enqueue(tx, subtask, tier)
