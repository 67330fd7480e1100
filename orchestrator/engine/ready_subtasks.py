"""Starts the subtasks that are ready: within `batch_size`, longest remaining path first, and no two on one file."""

from collections.abc import Collection, Sequence

from sqlalchemy import bindparam, func, or_, select

from tierwork.orchestrator.engine import layers, subtasks, tiers
from tierwork.orchestrator.model.states import ACTIVE, PLANNED, SubtaskState, SubtaskWait
from tierwork.orchestrator.store import fleet
from tierwork.orchestrator.store.tables import Subtask
from tierwork.orchestrator.store.transactions import Tx
from tierwork.routing.project.diff.scope import unshared
from tierwork.routing.project.paths import overlap

LOOK_AHEAD = 100  # how many ready subtasks are tried beyond those that must wait their turn
_UNDER_WAY = (
    select(Subtask.waiting_for, func.count(), func.count(Subtask.not_before))
    .where(Subtask.job_id == bindparam("job"), Subtask.state.in_((*ACTIVE, SubtaskState.WAITING)))
    .group_by(Subtask.waiting_for)
)
_READY = (
    select(Subtask)
    .where(Subtask.job_id == bindparam("job"), Subtask.state == SubtaskState.PENDING, Subtask.unmet == 0)
    .where(~Subtask.is_step)
    .order_by(Subtask.priority)
    .limit(bindparam("most"))
)
_IN_LAYER = or_(Subtask.layer == bindparam("layer"), Subtask.kind.not_in(PLANNED))
_READY_BY_SCHEDULE = {"eager": (_READY), "layers": (_READY.where(_IN_LAYER))}


def start_ready(tx: Tx) -> bool:
    """Says whether any subtask is active afterwards."""
    job = tx.job
    counts = {wait: (count, timed) for wait, count, timed in tx.execute(_UNDER_WAY, {"job": job.id})}
    active, rate_limited = counts.get(None, (0, 0))
    deferred = _wake_deferred(tx, active) if rate_limited else []
    # Deferred subtasks leave their places to other models' work, but to one more batch at most.
    free = job.settings.batch_size - active + min(len(deferred), job.settings.batch_size)
    if free <= 0 or SubtaskWait.ACCOUNT in counts:  # more calls would only meet the same wrong key
        return active > 0
    candidates, limited = _ready(tx, free), {subtask.queue for subtask in deferred}
    held = held_outputs(tx) if any(subtask.spec.outputs for subtask in candidates) else []
    started = sum(_start(tx, subtask, held, limited) for subtask in candidates)
    if started < len(candidates):
        for subtask in _ready(tx, free + LOOK_AHEAD):
            if started < free and _start(tx, subtask, held, limited):
                started += 1
    return active + started > 0


def other_tier_is_ready(tx: Tx, tier: str) -> bool:
    """Whether a subtask of another tier lacks only a place in the job's batch."""
    others = [one for one in _ready(tx, LOOK_AHEAD) if (one.tier or tiers.choose(tx, one)) != tier]
    held = held_outputs(tx) if others else []
    return any(not overlap(unshared(one.spec.outputs, tx.job.plan_settings.shared), held) for one in others)


def _ready(tx: Tx, most: int) -> Sequence[Subtask]:
    schedule = tx.job.settings.schedule
    layer = layers.first_open(tx) if schedule == "layers" else None
    return tx.all(_READY_BY_SCHEDULE[schedule], job=tx.job.id, layer=layer, most=most)


def _wake_deferred(tx: Tx, active: int) -> list[Subtask]:
    """Queues those whose wait for a rate limit is over, as far as the batch has room. Returns the others."""
    deferred = sorted(tx.subtasks(fleet.DEFERRED), key=lambda subtask: subtask.not_before or 0)
    room = tx.job.settings.batch_size - (active - len(deferred))
    for subtask in deferred[: max(room, 0)]:
        if (subtask.not_before or 0) < tx.now:
            subtasks.enqueue(tx, subtask, str(subtask.queue))
    return [subtask for subtask in deferred if subtask.not_before]


def held_outputs(tx: Tx, but: str | None = None) -> list[str]:
    active = select(Subtask.spec).where(Subtask.job_id == tx.job.id, Subtask.state.in_(ACTIVE))
    outputs = [path for spec in tx.all(active) if spec.id != but for path in spec.outputs]
    return unshared(outputs, tx.job.plan_settings.shared)


def _start(tx: Tx, subtask: Subtask, held: list[str], limited_queues: Collection[str | None]) -> bool:
    outputs = unshared(subtask.spec.outputs, tx.job.plan_settings.shared)
    if overlap(outputs, held):
        return False
    tier = subtask.tier or tiers.choose(tx, subtask)
    if (subtask.queue or tier) in limited_queues:
        return False
    held += outputs
    subtask.tier = tier
    subtasks.enqueue(tx, subtask, subtask.queue or tier)
    return True
