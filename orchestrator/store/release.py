"""Releases the subtasks that are ready: within `batch_size`, longest remaining path first, no two on one file."""

from functools import partial

from sqlalchemy import bindparam
from sqlmodel import col, func, or_, select

from tierwork.orchestrator.store import layers, subtasks, tiers
from tierwork.orchestrator.store.prepared import Prepared
from tierwork.orchestrator.store.tables import ACTIVE, Subtask
from tierwork.orchestrator.store.transactions import Tx
from tierwork.routing.paths import overlap

LOOK_AHEAD = 100  # how many ready subtasks are tried beyond those that must wait their turn
_UNDER_WAY = Prepared(
    select(Subtask.waiting_for, func.count())
    .where(Subtask.job_id == bindparam("job"), col(Subtask.state).in_((*ACTIVE, "waiting")))
    .group_by(col(Subtask.waiting_for))
)
_READY = (
    select(Subtask)
    .where(Subtask.job_id == bindparam("job"), Subtask.state == "pending", Subtask.unmet == 0)
    .where(col(Subtask.layer).is_not(None))
    .order_by(col(Subtask.priority))
    .limit(bindparam("most"))
)
_IN_LAYER = or_(Subtask.layer == bindparam("layer"), col(Subtask.parent).is_not(None))
_READY_BY_SCHEDULE = {"eager": Prepared(_READY), "layers": Prepared(_READY.where(_IN_LAYER))}


def release(tx: Tx) -> bool:
    """Says whether any subtask is active afterwards."""
    job = tx.job
    counts: dict[str | None, int] = dict(tx.fetch(_UNDER_WAY, job=job.id))
    active = counts.get(None, 0)
    free = job.settings.batch_size - active
    if free <= 0 or "account" in counts:  # more calls would only meet the same wrong key
        return active > 0
    layer = layers.first_open(tx) if job.settings.schedule == "layers" else None
    ready = partial(tx.fetch_rows, Subtask, _READY_BY_SCHEDULE[job.settings.schedule], job=job.id, layer=layer)
    candidates = ready(most=free)
    held = held_outputs(tx) if any(subtask.spec.outputs for subtask in candidates) else []
    started = sum(_start(tx, subtask, held) for subtask in candidates)
    if started < len(candidates):
        for subtask in ready(most=free + LOOK_AHEAD):
            started += started < free and _start(tx, subtask, held)
    return active + started > 0


def held_outputs(tx: Tx, but: str | None = None) -> list[str]:
    active = select(col(Subtask.spec)).where(Subtask.job_id == tx.job.id, col(Subtask.state).in_(ACTIVE))
    return [path for spec in tx.all(active) if spec.id != but for path in spec.outputs]


def _start(tx: Tx, subtask: Subtask, held: list[str]) -> bool:
    if overlap(subtask.spec.outputs, held):
        return False
    held += subtask.spec.outputs
    subtask.tier = subtask.tier or tiers.starting(tx, subtask)
    subtasks.enqueue(tx, subtask, subtask.queue or subtask.tier)
    return True
