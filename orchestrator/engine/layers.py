"""The SQL side of a layer's chord. No outcome rests on the chord's own counter."""

from typing import Any

from sqlalchemy import bindparam, exists, func, select

from tierwork.orchestrator.model.states import UNFINISHED, EventKind
from tierwork.orchestrator.store.tables import Layer, Subtask
from tierwork.orchestrator.store.transactions import Tx, fleet_query

_STATES = (
    select(Subtask.state, func.count())
    .where(Subtask.job_id == bindparam("job"), Subtask.layer == bindparam("layer"))
    .group_by(Subtask.state)
)


def has_ended() -> Any:
    """The condition that a layer is still open although none of its subtasks is unfinished."""
    unfinished = (Subtask.job_id == Layer.job_id, Subtask.layer == Layer.number)
    return Layer.closed.is_(False) & ~exists().where(*unfinished, Subtask.state.in_(UNFINISHED))


def first_open(tx: Tx) -> int | None:
    return tx.first(select(func.min(Layer.number)).where(Layer.job_id == tx.job.id, Layer.closed.is_(False)))


def forget_chords(tx: Tx) -> None:
    """For a new runner, whose broker knows none of them."""
    for layer in tx.rows(Layer, tx.job.id):
        layer.opened = False


def close_ended(tx: Tx, number: int | None = None, *, announce: bool = True) -> bool:
    """Closes that layer, or all layers, if ended; each only once. Says whether it closed any."""
    job_id = tx.job.id
    if number is None:
        candidates = tx.all(select(Layer).where(Layer.job_id == job_id, has_ended()).order_by("number"))
    else:
        candidates = [layer for layer in tx.rows(Layer, job_id, number) if not layer.closed]
    closed = False
    for layer in candidates:
        counts = dict(tx.execute(_STATES, {"job": job_id, "layer": layer.number}).all())
        if counts.keys().isdisjoint(UNFINISHED):
            closed = layer.closed = True
            if announce and counts:
                summary = ", ".join(f"{count} {state}" for state, count in sorted(counts.items()))
                tx.announce(
                    EventKind.LAYER_DONE, f"layer {layer.number}: {summary}", layer=layer.number, subtasks=counts
                )
    return closed


@fleet_query
def states(tx: Tx, job_id: str, number: int) -> dict[str, int]:
    """How many of the layer's subtasks are in each state."""
    return {str(state): count for state, count in tx.execute(_STATES, {"job": job_id, "layer": number})}
