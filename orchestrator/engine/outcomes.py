"""How review ends an attempt: one transition per outcome."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from tierwork.config.schema import TIERS, Tier
from tierwork.orchestrator.engine import additions, conversations, fault_policy, subtasks, tiers
from tierwork.orchestrator.engine.fencing import leased
from tierwork.orchestrator.engine.scheduler import advance
from tierwork.orchestrator.git.packs import Pack
from tierwork.orchestrator.model.evidence import Evidence, Failures
from tierwork.orchestrator.model.states import AttemptOutcome, SubtaskKind, SubtaskState
from tierwork.orchestrator.plans.schema import SubtaskSpec
from tierwork.orchestrator.store import blobs
from tierwork.orchestrator.store.tables import Attempt, Subtask
from tierwork.orchestrator.store.transactions import Dispatch, Tx
from tierwork.routing.retries import MAX_CONFLICTS, after_rejection


@dataclass(frozen=True)
class StepResult:
    """`again` is the subtask's next try, for the review to replace itself with."""

    outcome: AttemptOutcome | None
    cost_usd: float
    waiting: bool
    again: Dispatch | None


@dataclass(frozen=True)
class Rejection:
    """`headline` is for people, and `detail` for the agent that must fix it."""

    headline: str
    detail: str = ""
    checks: Sequence[str] = ()  # those that sent it back
    tests: Sequence[str] = ()  # those that it broke

    def __str__(self) -> str:
        return f"{self.headline}\n\n{self.detail}".strip()


@dataclass(frozen=True)
class HeadMoved:
    """Other work was accepted meanwhile, so this must be merged again."""

    head: str


@dataclass(frozen=True)
class Judged:
    """What a review found out about work that it passed."""

    commit: str  # the one that its checks ran on
    paths: Sequence[str] = ()
    evidence: Evidence = field(default_factory=Evidence)
    verdict_tier: Tier | None = None


@leased
def accept(
    tx: Tx, subtask: Subtask, merged: Pack | None, judged: Judged, *, undoes_all: bool = False
) -> StepResult | HeadMoved:
    """Moves the job's head to `merged`, unless the head is no longer its parent."""
    job = tx.job
    if merged and merged.parent != job.head:
        return HeadMoved(job.head)
    subtask.base = job.head
    if merged:
        blobs.save(tx, merged)
        job.head, subtask.changed_paths = merged.commit, judged.paths
        job.evidence = job.evidence.but(changed=not undoes_all, checks={}, tests=None, left_out={})
    if judged.commit == job.head:
        job.evidence = job.evidence.with_checks(judged.evidence)
    if subtask.id in job.evidence.rejected:
        job.evidence = job.evidence.with_rejection(subtask.id, None)
    subtask.work, subtask.verdict_tier = job.head, judged.verdict_tier
    if subtask.kind == SubtaskKind.RESOLVER and (merge := job.source.merge):
        job.source = job.source.model_copy(update={"merge": merge.model_copy(update={"resolved": job.head})})
        job.evidence = job.evidence.but(changed=True)
    if (attempt := tx.open_attempt(subtask)) and attempt.result:
        subtask.summary, subtask.report = attempt.result.text, attempt.result.report
    additions.note_accepted(tx, subtask)
    subtasks.end_attempt(tx, subtask, AttemptOutcome.ACCEPTED)
    subtasks.complete(tx, subtask, "No file was changed. " if not merged and job.role(subtask.spec).writes else "")
    advance(tx)
    return step_result(tx, subtask)


@leased
def reject(tx: Tx, subtask: Subtask, rejection: Rejection, merged: Pack | None = None) -> StepResult:
    """The fix starts from `merged`, the very tree that was judged."""
    _rebase(tx, subtask, merged)
    failures = Failures(checks=rejection.checks, tests=rejection.tests) if rejection.checks else None
    tx.job.evidence = tx.job.evidence.with_rejection(subtask.id, failures)
    subtasks.end_attempt(tx, subtask, AttemptOutcome.REJECTED, rejection.headline)
    next_move = after_rejection(subtask.fix_rounds, tx.job.settings.max_fix_rounds)
    if next_move == "fault" or not subtask.has_agent:  # a command would only do the same again
        subtask.handoff = f"The work so far was rejected. {rejection}"
        fault_policy.apply(tx, subtask, rejection.headline)
    else:
        subtask.fix_rounds += 1
        _retry(tx, subtask, f"The work so far was rejected. {rejection}", climb=next_move == "climb")
    return step_result(tx, subtask)


@leased
def conflict(tx: Tx, subtask: Subtask, paths: Sequence[str], merged: Pack) -> StepResult:
    headline = f"It conflicts with work that was accepted meanwhile, in {', '.join(paths[:20])}."
    _rebase(tx, subtask, merged)
    subtasks.end_attempt(tx, subtask, AttemptOutcome.CONFLICT, headline)
    subtask.conflicts += 1
    if subtask.conflicts > MAX_CONFLICTS:
        fault_policy.apply(tx, subtask, f"its change met a conflict {subtask.conflicts} times.")
    else:
        advice = "The files now hold both sides. Keep the intent of both, and remove any conflict markers."
        _retry(tx, subtask, f"Your change could not be merged. {headline} {advice}")
    return step_result(tx, subtask)


@leased
def promote(tx: Tx, subtask: Subtask, reason: str) -> StepResult:
    subtasks.end_attempt(tx, subtask, AttemptOutcome.PROMOTED, reason)
    _retry(tx, subtask, f"An agent of a lower tier handed this on: {reason}", climb=True)
    return step_result(tx, subtask)


@leased
def refused(tx: Tx, subtask: Subtask, reason: str) -> StepResult:
    """Its tier's models declined the work, so it goes to the next tier that has another. It uses no fix round."""
    settings, own = tx.store.settings, subtask.tier or "low"
    declined = set(settings.models([own]))
    higher = [tier for tier in TIERS[TIERS.index(own) + 1 :] if set(settings.models([tier])) - declined]
    if not higher or tx.job.request.stays_on_tier:
        return _give_up(tx, subtask, reason, inconclusive=True)
    if attempt := tx.open_attempt(subtask):
        attempt.inconclusive = True
    subtasks.end_attempt(tx, subtask, AttemptOutcome.PROMOTED, reason)
    if subtask.changed and not subtask.handoff:
        subtask.handoff = "An agent of a lower tier began this, and did not finish."
    subtask.tier, subtask.conversation = higher[0], subtask.conversation + 1
    subtasks.enqueue(tx, subtask, higher[0])
    return step_result(tx, subtask)


@leased
def split(tx: Tx, subtask: Subtask, parts: Sequence[SubtaskSpec]) -> StepResult:
    """The subtask waits for its parts as for dependencies, and is done when they are."""
    taken = {row.id for row in tx.subtasks(Subtask.id.in_([part.id for part in parts]))}
    ids = {part.id: f"{subtask.id[-40:]}.{part.id[-30:]}" if taken else part.id for part in parts}
    specs = [
        part.model_copy(update={"id": ids[part.id], "deps": [*map(ids.get, part.deps), *subtask.spec.deps]})
        for part in parts
    ]
    subtasks.end_attempt(tx, subtask, AttemptOutcome.SPLIT, f"into {', '.join(ids.values())}")
    subtasks.add(tx, [(SubtaskKind.PART, spec) for spec in specs], parent=subtask)
    for part in tx.subtasks(Subtask.parent == subtask.id):
        part.dependents = [*part.dependents, subtask.id]
    subtasks.set_unleased(subtask, SubtaskState.PENDING)
    subtask.unmet, subtask.work = len(specs), subtask.base
    advance(tx)
    return step_result(tx, subtask)


@leased
def give_up(tx: Tx, subtask: Subtask, cause: str, *, inconclusive: bool = False) -> StepResult:
    """Applies the fault policy at once. The ladder learns nothing from an `inconclusive` attempt."""
    return _give_up(tx, subtask, cause, inconclusive=inconclusive)


def _give_up(tx: Tx, subtask: Subtask, cause: str, *, inconclusive: bool) -> StepResult:
    if attempt := tx.open_attempt(subtask):
        attempt.inconclusive = inconclusive
    subtasks.end_attempt(tx, subtask, AttemptOutcome.REJECTED, cause)
    fault_policy.apply(tx, subtask, cause)
    return step_result(tx, subtask)


def step_result(tx: Tx, subtask: Subtask) -> StepResult:
    again = next((dispatch for dispatch in tx.outgoing if dispatch.subtask == subtask.id), None)
    if again:
        tx.outgoing.remove(again)
    attempt = tx.existing(Attempt, subtask.job_id, subtask.id, subtask.attempt)
    waiting = subtask.state == SubtaskState.WAITING or subtask.held_back
    return StepResult(attempt.outcome, attempt.cost_usd, waiting, again)


def _rebase(tx: Tx, subtask: Subtask, merged: Pack | None) -> None:
    if merged:
        blobs.save(tx, merged)
        subtask.base, subtask.work = merged.parent, merged.commit


def _retry(tx: Tx, subtask: Subtask, note: str, *, climb: bool = False) -> None:
    """On the same tier the conversation continues. A higher tier starts a new one."""
    tier = tiers.choose(tx, subtask, climb=climb)
    if not subtask.has_agent:
        subtask.base = subtask.work = None
    elif tier == subtask.tier:
        conversations.resume_with(tx, subtask, note)
    else:
        subtask.conversation += 1
    subtask.tier, subtask.handoff = tier, note
    subtasks.enqueue(tx, subtask, tier)
