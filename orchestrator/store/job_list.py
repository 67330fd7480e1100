"""Lists and finds jobs. Only a search for words reads more than it returns, so old jobs cost little."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Select, and_, func, or_, select, tuple_, union_all

from tierwork.orchestrator.model.states import (
    FAULTS,
    JOB_ENDED,
    JOB_MOVING,
    JobState,
    JobWait,
    SubtaskState,
    SubtaskWait,
)
from tierwork.orchestrator.store import fleet, ticket_list, usage
from tierwork.orchestrator.store.db import run_plainly
from tierwork.orchestrator.store.tables import FLEET, Job, JobWords, Subtask, Ticket
from tierwork.orchestrator.store.transactions import Tx, fleet_query

_NEEDS_PERSON = (Subtask.state == SubtaskState.WAITING) & Subtask.waiting_for.in_((SubtaskWait.ANSWER, *FAULTS))
_FEW_JOBS = 5000
_MOST_WORDS = 20


@dataclass(frozen=True)
class Filter:
    states: Collection[JobState]
    needs_person: bool = False
    workspaces: Sequence[str] = ()  # with none, those of all
    words: str = ""
    by: str | None = None
    repo: str | None = None


@dataclass(frozen=True)
class ListedJob:
    job: Job
    stopped: bool  # it has work left, but the process that ran it is gone, so it counts as waiting
    needs: str | None  # what a subtask needs from a person while the rest of the job goes on
    unserved: str | None  # which worker it lacks
    needs_operator: bool  # it waits for the account, a disk, the daily budget or its ticket's
    needs_higher_budget: bool  # it waits for more than the operator's budget for a job
    estimated_usd: float


def index(tx: Tx) -> None:
    """Makes the job findable by its person, and by its task as that is now."""
    job = tx.job
    job.person = job.request.by and _person(job.request.by)
    words = " ".join(_words(job.request.task or job.plan_settings.goal))
    tx.merge(JobWords(job_id=job.id, created_at=job.created_at, words=words))


def _person(by: str) -> str:
    return by.partition(" via ")[0]


def _words(text: str) -> list[str]:
    return list(dict.fromkeys(text.casefold().split()))


@fleet_query
def page(tx: Tx, wanted: Filter, limit: int, before: Job | None = None, after: Job | None = None) -> list[ListedJob]:
    """Newest first: the jobs that are next older than `before`, or else next newer than `after`."""
    # The name of a `run` sorts after the fleet's, and a range skips the fleet's jobs in the index.
    runners = select(Job.runner).where(Job.state.in_(JOB_MOVING), Job.runner > FLEET).distinct()
    gone = [runner for runner in tx.all(runners) if fleet.is_gone(runner, fleet.alive(tx, runner))]
    if not (ranges := _ranges(wanted, gone)):
        return []

    def nearest(time: Any, id: Any, *conditions: ColumnElement[bool]) -> Select[Any]:
        found = select(time.label("time"), id.label("id")).where(*conditions).limit(limit)
        if before:
            found = found.where(tuple_(time, id) < (before.created_at, before.id))
        elif after:
            return found.where(tuple_(time, id) > (after.created_at, after.id)).order_by(time, id)
        return found.order_by(time.desc(), id.desc())

    words = [_holds(tx, word) for word in _words(wanted.words)[:_MOST_WORDS]]
    if words:
        run_plainly(tx.connection())
    if words and _are_many(tx, ranges):  # then it is quicker to go through the words, and look up their jobs
        is_wanted = select(or_(*ranges)).where(Job.id == JobWords.job_id).scalar_subquery()
        heads = nearest(JobWords.created_at, JobWords.job_id, *words, is_wanted).subquery()
    else:
        has_words = [select(and_(*words)).where(JobWords.job_id == Job.id).scalar_subquery()] if words else []
        # With `IN`, the database would sort every match. One range of an index is in order already.
        firsts = (select(nearest(Job.created_at, Job.id, one, *has_words).subquery()) for one in ranges)
        merged = union_all(*firsts).subquery()
        heads = nearest(merged.c.time, merged.c.id).subquery()
    found = select(Job).where(Job.id.in_(select(heads.c.id))).order_by(Job.created_at.desc(), Job.id.desc())
    return _listed(tx, tx.all(found), gone)


def _holds(tx: Tx, word: str) -> ColumnElement[bool]:
    """Each database's quickest way."""
    return (
        JobWords.words.contains(word, autoescape=True) if tx.store.is_sqlite else func.strpos(JobWords.words, word) > 0
    )


def _ranges(wanted: Filter, gone: Sequence[str]) -> list[ColumnElement[bool]]:
    """Conditions that together give the wanted jobs. Each is one range of an index."""
    states = set(wanted.states) - set(JOB_ENDED if wanted.needs_person else ())
    ranges: list[ColumnElement[bool]] = [
        (Job.state == state) & Job.runner.not_in(gone) if gone and state in JOB_MOVING else Job.state == state
        for state in sorted(states)
    ]
    if gone and JobState.WAITING in states:
        ranges += [(Job.state == state) & Job.runner.in_(gone) for state in JOB_MOVING]
    if wanted.needs_person:
        with_needs = Job.id.in_(select(Subtask.job_id).where(_NEEDS_PERSON))
        ranges = [one & or_(Job.state == JobState.WAITING, Job.runner.in_(gone), with_needs) for one in ranges]
    if wanted.workspaces:
        ranges = [one & (Job.workspace == workspace) for one in ranges for workspace in wanted.workspaces]
    if wanted.by:
        ranges = [one & (Job.person == _person(wanted.by)) for one in ranges]
    if wanted.repo:
        ranges = [one & (Job.repo == wanted.repo) for one in ranges]
    return ranges


def _are_many(tx: Tx, ranges: Sequence[ColumnElement[bool]]) -> bool:
    some = union_all(*(select(Job.id).where(one) for one in ranges)).limit(_FEW_JOBS).subquery()
    return tx.scalar(select(func.count()).select_from(some)) == _FEW_JOBS


def _listed(tx: Tx, jobs: Sequence[Job], gone: Sequence[str]) -> list[ListedJob]:
    moving = [job.id for job in jobs if job.state in JOB_MOVING and job.runner not in gone]
    needs: dict[str, str | None] = {}
    unserved: dict[str, str | None] = {}
    if moving:
        reasons = select(Subtask.job_id, func.min(Subtask.reason)).where(Subtask.job_id.in_(moving), _NEEDS_PERSON)
        needs = dict(tx.execute(reasons.group_by(Subtask.job_id)).all())
        unserved = _unserved(tx, [job for job in jobs if job.id in moving and job.runner == FLEET])
    of_operator = _need_operator(tx, [job for job in jobs if job.waiting_for in (JobWait.BUDGET, JobWait.ADMIN)])
    usd = usage.estimates_in(tx, [job.id for job in jobs])
    return [
        ListedJob(
            job,
            stopped=job.state in JOB_MOVING and job.runner in gone,
            needs=needs.get(job.id),
            unserved=unserved.get(job.id),
            needs_operator=job.id in of_operator,
            needs_higher_budget=job.waiting_for == JobWait.BUDGET
            and job.budget_usd >= tx.store.settings.job.budget_usd,
            estimated_usd=usd.get(job.id, 0),
        )
        for job in jobs
    ]


def _need_operator(tx: Tx, jobs: Sequence[Job]) -> set[str]:
    if not jobs:
        return set()
    is_daily = (Subtask.waiting_for == SubtaskWait.BUDGET) & Subtask.not_before.is_not(None)
    is_held = Subtask.waiting_for.in_((SubtaskWait.ACCOUNT, SubtaskWait.DISK)) | is_daily
    own = Subtask.job_id.in_([job.id for job in jobs]), Subtask.state == SubtaskState.WAITING
    short = ((job, tx.row(Ticket, job.ticket)) for job in jobs if job.ticket and job.waiting_for == JobWait.BUDGET)
    of_tickets = {job.id for job, ticket in short if ticket and ticket_list.limits(ticket, job)}
    return of_tickets | set(tx.all(select(Subtask.job_id).where(*own, is_held).distinct()))


def _unserved(tx: Tx, jobs: Sequence[Job]) -> dict[str, str | None]:
    queued = Subtask.state.in_((SubtaskState.QUEUED, SubtaskState.REVIEWING)) & Subtask.lease.is_(None)
    queues = select(Subtask.job_id, Subtask.queue).where(Subtask.job_id.in_([job.id for job in jobs]), queued)
    needed, workers = defaultdict(set), fleet.alive(tx)
    for id, queue in tx.execute(queues.distinct()):
        needed[id].add(str(queue))
    return {job.id: fleet.unserved(job, needed[job.id], workers) for job in jobs}


@fleet_query
def uncollected_workspaces(tx: Tx) -> Sequence[str]:
    return [str(path) for path in tx.all(select(Job.workspace).where(Job.collected.is_(False)).distinct())]


@fleet_query
def uncollected(tx: Tx, workspaces: Sequence[str]) -> Sequence[str]:
    """The ids of the jobs that are unfinished or not yet delivered, oldest first."""
    wanted = select(Job.created_at, Job.id).where(Job.workspace.in_(workspaces), Job.collected.is_(False))
    return [row.id for row in sorted(tx.execute(wanted))]
