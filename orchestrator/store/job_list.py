"""Lists jobs. Each query reads only what it returns from an index, so old jobs cost nothing."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sqlalchemy import ColumnElement, func, or_, select, tuple_, union_all

from tierwork.orchestrator.model.states import FAULTS, JOB_ENDED, JOB_MOVING, JobState, SubtaskState, SubtaskWait
from tierwork.orchestrator.store import fleet
from tierwork.orchestrator.store.tables import FLEET, Job, Subtask
from tierwork.orchestrator.store.transactions import Tx, fleet_query

_NEEDS_PERSON = (Subtask.state == SubtaskState.WAITING) & Subtask.waiting_for.in_((SubtaskWait.ANSWER, *FAULTS))


@dataclass(frozen=True)
class ListedJob:
    job: Job
    stopped: bool  # it has work left, but the process that ran it is gone, so it counts as waiting
    needs: str | None  # what a subtask needs from a person while the rest of the job goes on


@fleet_query
def page(
    tx: Tx, states: Collection[JobState], workspaces: Sequence[str], before: Job | None, limit: int, needs_person: bool
) -> list[ListedJob]:
    """The newest jobs in these states that are older than `before`. With no workspaces, those of all."""
    # The name of a `run` sorts after the fleet's, and a range skips the fleet's jobs in the index.
    runners = select(Job.runner).where(Job.state.in_(JOB_MOVING), Job.runner > FLEET).distinct()
    gone = [runner for runner in tx.all(runners) if fleet.is_gone(runner, fleet.alive(tx, runner))]
    if needs_person:
        states = set(states) - set(JOB_ENDED)
    ranges: list[ColumnElement[bool]] = [
        (Job.state == state) & Job.runner.not_in(gone) if state in JOB_MOVING else Job.state == state
        for state in states
    ]
    if gone and JobState.WAITING in states:
        ranges += [(Job.state == state) & Job.runner.in_(gone) for state in JOB_MOVING]
    if needs_person:
        with_needs = Job.id.in_(select(Subtask.job_id).where(_NEEDS_PERSON))
        ranges = [one & or_(Job.state == JobState.WAITING, Job.runner.in_(gone), with_needs) for one in ranges]
    if workspaces:
        ranges = [one & (Job.workspace == workspace) for one in ranges for workspace in workspaces]
    if before:
        ranges = [one & (tuple_(Job.created_at, Job.id) < (before.created_at, before.id)) for one in ranges]
    if not ranges:
        return []
    # With `IN`, the database would sort every match. One range of an index is in order already.
    newest = (Job.created_at.desc(), Job.id.desc())
    heads = union_all(
        *(select(select(Job.created_at, Job.id).where(one).order_by(*newest).limit(limit).subquery()) for one in ranges)
    ).subquery()
    ids = select(heads.c.id).order_by(heads.c.created_at.desc(), heads.c.id.desc()).limit(limit)
    found = tx.all(select(Job).where(Job.id.in_(ids)).order_by(*newest))
    needs = _needs(tx, [job.id for job in found if job.state in JOB_MOVING and job.runner not in gone])
    return [ListedJob(job, job.state in JOB_MOVING and job.runner in gone, needs.get(job.id)) for job in found]


def _needs(tx: Tx, job_ids: Sequence[str]) -> dict[str, str | None]:
    reasons = select(Subtask.job_id, func.min(Subtask.reason)).where(Subtask.job_id.in_(job_ids), _NEEDS_PERSON)
    return dict(tx.execute(reasons.group_by(Subtask.job_id)).all()) if job_ids else {}


@fleet_query
def uncollected_workspaces(tx: Tx) -> Sequence[str]:
    return [str(path) for path in tx.all(select(Job.workspace).where(Job.collected.is_(False)).distinct())]


@fleet_query
def uncollected(tx: Tx, workspaces: Sequence[str]) -> Sequence[str]:
    """The ids of the jobs that are unfinished or not yet delivered, oldest first."""
    wanted = select(Job.created_at, Job.id).where(Job.workspace.in_(workspaces), Job.collected.is_(False))
    return [row.id for row in sorted(tx.execute(wanted))]
