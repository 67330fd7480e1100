"""Starts the subtasks that are ready: within `batch_size`, longest remaining path first, and no two on one file."""

from functools import partial

from sqlalchemy import bindparam, func, or_, select

from tierwork.orchestrator.domain.states import ACTIVE, SubtaskState, SubtaskWait
from tierwork.orchestrator.store import layers, subtasks, tiers
from tierwork.orchestrator.store.tables import Subtask
from tierwork.orchestrator.store.transactions import Tx
from tierwork.routing.diff.scope import unshared
from tierwork.routing.paths import overlap

LOOK_AHEAD = 100  # how many ready subtasks are tried beyond those that must wait their turn
_UNDER_WAY = (
    select(Subtask.waiting_for, func.count())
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
_IN_LAYER = or_(Subtask.layer == bindparam("layer"), Subtask.parent.is_not(None))
_READY_BY_SCHEDULE = {"eager": (_READY), "layers": (_READY.where(_IN_LAYER))}


def start_ready(tx: Tx) -> bool:
    """Says whether any subtask is active afterwards."""
    job = tx.job
    counts: dict[SubtaskWait | None, int] = dict(tx.execute(_UNDER_WAY, {"job": job.id}).all())
    active = counts.get(None, 0)
    free = job.settings.batch_size - active
    if free <= 0 or SubtaskWait.ACCOUNT in counts:  # more calls would only meet the same wrong key
        return active > 0
    layer = layers.first_open(tx) if job.settings.schedule == "layers" else None
    ready = partial(tx.all, _READY_BY_SCHEDULE[job.settings.schedule], job=job.id, layer=layer)
    candidates = ready(most=free)
    held = held_outputs(tx) if any(subtask.spec.outputs for subtask in candidates) else []
    started = sum(_start(tx, subtask, held) for subtask in candidates)
    if started < len(candidates):
        for subtask in ready(most=free + LOOK_AHEAD):
            if started < free and _start(tx, subtask, held):
                started += 1
    return active + started > 0


def held_outputs(tx: Tx, but: str | None = None) -> list[str]:
    active = select(Subtask.spec).where(Subtask.job_id == tx.job.id, Subtask.state.in_(ACTIVE))
    outputs = [path for spec in tx.all(active) if spec.id != but for path in spec.outputs]
    return unshared(outputs, tx.job.plan_settings.shared)


def _start(tx: Tx, subtask: Subtask, held: list[str]) -> bool:
    outputs = unshared(subtask.spec.outputs, tx.job.plan_settings.shared)
    if overlap(outputs, held):
        return False
    held += outputs
    subtask.tier = subtask.tier or tiers.choose(tx, subtask)
    subtasks.enqueue(tx, subtask, subtask.queue or subtask.tier)
    return True
