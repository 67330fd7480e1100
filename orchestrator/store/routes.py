"""A job's route, as it is decided and as it rises."""

from collections.abc import Sequence

from sqlalchemy import update
from sqlmodel import col

from tierwork.orchestrator.store.fencing import leased
from tierwork.orchestrator.store.tables import Call, Job, Subtask
from tierwork.orchestrator.store.transactions import Tx
from tierwork.routing import route as routing
from tierwork.routing.retries import highest
from tierwork.routing.route import Route


def change(tx: Tx, route: Route) -> None:
    before, tx.job.route = tx.job.route, route
    if route != before:
        redo = [subtask.id for subtask in tx.subtasks(Subtask.state == "done") if owes_verdict(tx.job, subtask)]
        why = "; ".join(reason for reason in route.reasons if reason not in before.reasons)
        text = f"{route.category}, {route.risk}, {route.mode}" + (f" ({why})" if why else "")
        tx.record("route", text + (f"; new verdicts due for {', '.join(redo)}" if redo else ""), redo=redo)


def rise(tx: Tx, subtask: Subtask, paths: Sequence[str]) -> Route:
    change(tx, routing.rise(tx.job.route, paths, fixed_strategy=tx.job.order.own_plan))
    return tx.job.route


rate_change = leased(rise)


@leased
def decide(tx: Tx, subtask: Subtask, route: Route) -> None:
    change(tx, route)
    tx.execute(update(Call).where(col(Call.job_id) == tx.job.id).values(category=route.category))  # the profile's own


def judges_commands(job: Job) -> bool:
    """Whether a `run` subtask's change needs a verdict, so that a planner cannot put risky work past review."""
    return not job.order.own_plan and job.route.risk >= "R3"


def owes_verdict(job: Job, done: Subtask) -> bool:
    """Whether the route has risen past the scrutiny that this accepted change got."""
    if not done.changed or (done.spec.run and not judges_commands(job)):
        return False
    due = routing.verdict_tier(job.route, done.spec.review, checked=True, changed=True)
    return due is not None and (done.verdict_tier is None or highest(due, done.verdict_tier) != done.verdict_tier)
