"""A job's route, as it is decided and as it rises."""

from collections.abc import Sequence

from sqlalchemy import update

from tierwork.orchestrator.engine.fencing import leased
from tierwork.orchestrator.model.states import EventKind, SubtaskState
from tierwork.orchestrator.store.tables import Call, Job, Subtask
from tierwork.orchestrator.store.transactions import Tx
from tierwork.routing import route as routing
from tierwork.routing.review_policy import Work, verdict_due
from tierwork.routing.risk import rate_text
from tierwork.routing.route import Route


def change(tx: Tx, route: Route) -> None:
    before, tx.job.route = tx.job.route, route
    if route != before:
        redo = [
            subtask.id for subtask in tx.subtasks(Subtask.state == SubtaskState.DONE) if owes_verdict(tx.job, subtask)
        ]
        why = "; ".join(reason for reason in route.reasons if reason not in before.reasons)
        text = f"{route.category}, {route.risk}, {route.mode}" + (f" ({why})" if why else "")
        tx.record(EventKind.ROUTE, text + (f"; new verdicts due for {', '.join(redo)}" if redo else ""), redo=redo)


def reroute_for_paths(tx: Tx, subtask: Subtask, paths: Sequence[str]) -> Route:
    change(tx, routing.reroute_for_paths(tx.job.route, paths, fixed_strategy=not tx.job.request.model_plans))
    return tx.job.route


rate_change = leased(reroute_for_paths)


@leased
def decide(tx: Tx, subtask: Subtask, route: Route) -> None:
    added = rate_text(
        *(one.text for one in tx.job.request.additions)
    )  # some may have come since `route` was worked out
    change(tx, routing.raise_risk(route, added))
    tx.execute(
        update(Call).where(Call.job_id == tx.job.id).values(category=route.category)
    )  # the calls made before it was known


def owes_verdict(job: Job, done: Subtask) -> bool:
    """Whether the job's risk has risen past the review that this accepted change got."""
    work = Work(
        review=done.spec.review,
        by_command=not done.has_agent,
        model_planned=job.request.model_plans,
        final_review_follows=bool(job.request.task),
        passed_on=done.verdict_tier,
    )
    return done.changed and verdict_due(job.route, work) is not None
