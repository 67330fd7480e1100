"""Audits stored jobs for `doctor --deep`, and deletes ended ones for `gc`."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from math import isclose

from sqlalchemy import delete, exists, func, select

from tierwork.orchestrator.model.states import (
    JOB_ENDED,
    JOB_MOVING,
    UNFINISHED,
    AttemptOutcome,
    CallState,
    EventKind,
    JobState,
    SubtaskState,
)
from tierwork.orchestrator.model.ticket import TICKET_ACTIVE
from tierwork.orchestrator.store import chunks
from tierwork.orchestrator.store.columns import Base
from tierwork.orchestrator.store.tables import NO_JOB, Attempt, Call, Event, Job, Manifest, PackPart, Subtask, Ticket
from tierwork.orchestrator.store.transactions import Store, Tx, fleet_query, fleet_transition, transition
from tierwork.orchestrator.store.usage import DAY, midnight


@fleet_query
def job_ids(tx: Tx) -> Sequence[str]:
    return tx.all(select(Job.id).order_by(Job.created_at))


@transition  # for the lock alone: a job that moved between two reads would look wrong
def inconsistencies(tx: Tx) -> list[str]:
    subtasks = tx.subtasks()
    attempts = tx.rows(Attempt, tx.job.id)
    events = Counter(tx.execute(select(Event.kind, Event.subtask_id, Event.attempt).where(Event.job_id == tx.job.id)))
    return [
        *_ending(tx, subtasks),
        *_states(subtasks, {(kind, id) for kind, id, _ in events}),
        *_acceptance([subtask for subtask in subtasks if not subtask.is_step], attempts),
        *(
            f"attempt {attempt.number} of {attempt.subtask_id} is {attempt.outcome}, but no event says so"
            for attempt in attempts
            if attempt.outcome and (attempt.outcome, attempt.subtask_id, attempt.number) not in events
        ),
        *_cost(tx, attempts),
        *_trees(tx),
    ]


def _ending(tx: Tx, subtasks: Sequence[Subtask]) -> Iterator[str]:
    job = tx.job
    endings = tx.all(select(Event).where(Event.job_id == job.id, Event.kind == EventKind.JOB_DONE))
    recorded = [str(event.data.get("state")) for event in endings]
    if recorded != ([job.state] if job.state in JOB_ENDED else []):
        yield f"it is {job.state}, but by its events it ended {' and '.join(recorded) or 'never'}"
    for subtask in subtasks:
        unfinished = job.state in JOB_ENDED and subtask.state in UNFINISHED
        if unfinished or (job.state == JobState.SUCCEEDED and subtask.state != SubtaskState.DONE):
            yield f"it is {job.state}, but {subtask.id} is {subtask.state}"


def _states(subtasks: Sequence[Subtask], recorded: set[tuple[str, str | None]]) -> Iterator[str]:
    unmet = Counter(id for subtask in subtasks if subtask.state != SubtaskState.DONE for id in subtask.dependents)
    for subtask in subtasks:
        if subtask.state not in UNFINISHED and (subtask.state, subtask.id) not in recorded:
            yield f"{subtask.id} is {subtask.state}, but no event says so"
        if subtask.state == SubtaskState.RUNNING and not subtask.lease:
            yield f"{subtask.id} is running, but no worker holds it"
        if subtask.state == SubtaskState.PENDING and subtask.unmet != unmet[subtask.id]:
            yield f"{subtask.id} waits for {subtask.unmet} subtasks, but {unmet[subtask.id]} are not done"


def _acceptance(subtasks: Sequence[Subtask], attempts: Sequence[Attempt]) -> Iterator[str]:
    """A job's own steps are left out, since they may be done more than once."""
    outcomes = Counter((attempt.subtask_id, attempt.outcome) for attempt in attempts)
    for subtask in subtasks:
        accepted = outcomes[subtask.id, AttemptOutcome.ACCEPTED]
        if accepted != (subtask.state == SubtaskState.DONE and not outcomes[subtask.id, AttemptOutcome.SPLIT]):
            yield f"{subtask.id} is {subtask.state}, with {accepted} accepted attempts"


def _cost(tx: Tx, attempts: Sequence[Attempt]) -> Iterator[str]:
    calls = tx.first(select(func.sum(Call.cost_usd)).where(Call.job_id == tx.job.id, Call.state != CallState.OPEN)) or 0
    for name, usd in (("calls", calls), ("attempts", sum(attempt.cost_usd for attempt in attempts))):
        if not isclose(usd, tx.job.spent_usd, abs_tol=1e-6):
            yield f"it has spent ${tx.job.spent_usd:.6f}, but its {name} cost ${usd:.6f}"


def _trees(tx: Tx) -> Iterator[str]:
    parts = select(PackPart.commit, PackPart.parent, PackPart.number).where(PackPart.job_id == tx.job.id)
    parents, numbers = {}, defaultdict(set)
    for stored, parent, number in tx.execute(parts):
        parents[stored] = parent
        numbers[stored].add(number)
    uploaded = {manifest.commit for manifest in tx.rows(Manifest, tx.job.id) if chunks.is_whole(tx, manifest)}
    if (history := tx.job.source.history) and history.id not in uploaded:
        yield "the history that its agents read is not stored in full"
    commit: str | None = tx.job.head
    while commit and commit not in uploaded:
        if commit not in parents or max(numbers[commit]) >= len(numbers[commit]):
            yield f"commit {commit[:12]}, which its result builds on, is not stored in full"
        commit = parents.pop(commit, None)


@fleet_query
def by_age(tx: Tx, days: float) -> tuple[Sequence[Job], Sequence[Job]]:
    """The jobs that ended more than `days` ago, and all the others. A ticket needs its jobs until it ends."""
    is_needed = exists().where(Ticket.id == Job.ticket, Ticket.state.in_(TICKET_ACTIVE))
    old = Job.state.in_(JOB_ENDED) & (Job.ended_at <= tx.now - days * DAY) & ~is_needed
    return tx.all(select(Job).where(old).order_by(Job.ended_at)), tx.all(select(Job).where(~old))


@fleet_transition
def delete_job(tx: Tx, job_id: str) -> None:
    """Deletes an ended job and all its rows but its calls, which are for `delete_orphan_calls`, and its chunks."""
    if not tx.connection().execute(delete(Job).where(Job.id == job_id, Job.state.in_(JOB_ENDED))).rowcount:
        return
    for name, table in Base.metadata.tables.items():
        if "job_id" in table.c and name != Call.__tablename__:
            tx.execute(delete(table).where(table.c.job_id == job_id))


@fleet_transition
def delete_orphan_calls(tx: Tx, days: float = 0) -> None:
    """Deletes the calls of deleted jobs, and those that commands made more than `days` ago.

    Today's are kept, since the daily budget still counts them.
    """
    expired = (Call.job_id != NO_JOB) | (Call.started_at <= tx.now - days * DAY)
    tx.execute(delete(Call).where(Call.started_at < midnight(tx), Call.job_id.not_in(select(Job.id)), expired))


def compact(store: Store) -> None:
    """Shrinks SQLite's file, unless a job would have to wait for that. Free pages are reused either way."""
    if store.is_sqlite:
        store.run(_vacuum, write=False)


def _vacuum(tx: Tx) -> None:
    if not tx.first(select(Job.id).where(Job.state.in_(JOB_MOVING))):
        for statement in ("COMMIT", "VACUUM", "PRAGMA wal_checkpoint(TRUNCATE)"):
            tx.connection().exec_driver_sql(statement).close()
