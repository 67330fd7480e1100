"""Reads a job: for people to look at, and for the briefs of its agents."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from sqlalchemy import func, select

from tierwork.config.errors import TierworkError, suggestion
from tierwork.orchestrator.model.evidence import Verdict
from tierwork.orchestrator.model.request import Addition
from tierwork.orchestrator.model.states import FACTUAL, FINAL, PLANNED, CallState, EventKind, QuestionKind, SubtaskState
from tierwork.orchestrator.plans.schema import Plan
from tierwork.orchestrator.store import blobs, fleet, ticket_list
from tierwork.orchestrator.store.tables import Attempt, Call, Event, Job, Question, Subtask, Ticket, Worker
from tierwork.orchestrator.store.transactions import Tx, fleet_query, query


@dataclass(frozen=True)
class JobView:
    job: Job
    subtasks: Sequence[Subtask]  # in plan order
    steps: Sequence[Subtask]  # the job's own
    attempts: dict[str, list[Attempt]]
    questions: Sequence[Question]
    workers: Sequence[Worker]  # those of its runner that are alive
    estimates: dict[str, dict[int, float]]  # by subtask and attempt, for calls whose final usage never arrived
    reserved_usd: float  # for the calls that are under way
    now: float
    hindrance: str | None = None  # what keeps the fleet from fetching its files, or from publishing its result

    @property
    def estimated_usd(self) -> float:
        return sum(usd for attempts in self.estimates.values() for usd in attempts.values())

    @cached_property
    def layers(self) -> list[list[Subtask]]:
        layers: dict[int, list[Subtask]] = {}
        for subtask in self.subtasks:
            layers.setdefault(subtask.layer or 0, []).append(subtask)
        return [layers[number] for number in sorted(layers)]

    @property
    def plan(self) -> Plan | None:
        """Without what was added on the way."""
        specs = [subtask.spec for subtask in self.subtasks if subtask.kind in PLANNED]
        commands = {"setup": self.job.commands.setup, "checks": self.job.commands.all_checks}
        return Plan(**dict(self.job.plan_settings), **commands, subtasks=specs) if specs else None

    @property
    def open_questions(self) -> list[Question]:
        """Those that something still waits for."""
        awaited = {row.question for row in (*self.steps, *self.subtasks)}
        return [one for one in self.questions if one.answer is None and (not one.subtask_id or one.number in awaited)]

    @cached_property
    def unchanged(self) -> set[str]:
        """The subtasks that could write, but were accepted with no change. The parts of a split stand in for it."""
        done = (one for one in self.subtasks if one.state == SubtaskState.DONE and not one.changed)
        return {one.id for one in done if self.job.role(one.spec).writes} - {one.parent for one in self.subtasks}

    @property
    def changed_nothing(self) -> bool:
        """False for a job that only reads, where that is no news."""
        return self.job.head == self.job.baseline and bool(self.unchanged)

    def subtask(self, id: str) -> Subtask:
        known = {subtask.id: subtask for subtask in (*self.subtasks, *self.steps)}
        if id not in known:
            raise TierworkError("unknown-subtask", f"Job {self.job.id} has no subtask {id!r}.{suggestion(id, known)}")
        return known[id]


@query
def job_view(tx: Tx) -> JobView:
    job, rows = tx.job, tx.subtasks()
    attempts: dict[str, list[Attempt]] = {row.id: [] for row in rows}
    for attempt in tx.rows(Attempt, job.id):
        attempts.setdefault(attempt.subtask_id, []).append(attempt)
    caller = (Call.subtask_id, Call.attempt)
    estimated = select(*caller, func.sum(Call.cost_usd)).where(Call.job_id == job.id, Call.state == CallState.ESTIMATED)
    estimates: dict[str, dict[int, float]] = {}
    for id, number, usd in tx.execute(estimated.group_by(*caller)):
        estimates.setdefault(id, {})[number] = usd
    return JobView(
        job=job,
        subtasks=[row for row in rows if not row.is_step],
        steps=[row for row in rows if row.is_step],
        attempts=attempts,
        questions=asked(tx),
        workers=fleet.alive(tx, job.runner),
        estimates=estimates,
        reserved_usd=_reserved_usd(tx),
        now=tx.now,
        hindrance=ticket_list.hindrance(tx, job),
    )


def _reserved_usd(tx: Tx) -> float:
    return tx.first(select(func.sum(Call.cost_usd)).where(Call.job_id == tx.job.id, Call.state == CallState.OPEN)) or 0


@query
def version(tx: Tx) -> str:
    """Its money, its ticket, and workers that come or go change what a job shows but record no event."""
    job, workers = tx.job, fleet.alive(tx, tx.job.runner)
    last_event = tx.first(select(func.max(Event.id)).where(Event.job_id == job.id))
    served = sorted({queue for worker in workers for queue in worker.queues})
    ticket = tx.row(Ticket, job.ticket) if job.ticket else None
    of_ticket = ticket and (ticket.state, ticket.ci, ticket.reason, ticket.problem)
    parts = (
        last_event,
        of_ticket,
        job.state,
        job.spent_usd,
        _reserved_usd(tx),
        served,
        fleet.is_gone(job.runner, workers),
    )
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


@query
def subtasks(tx: Tx) -> Sequence[Subtask]:
    return tx.subtasks(~Subtask.is_step)


@query
def verdicts(tx: Tx, *of: str) -> list[Verdict]:
    """The verdicts on these subtasks, or on `FINAL` for the whole change."""
    return [verdict for subtask in filter(None, map(tx.subtask, of)) for verdict in subtask.verdicts]


@query
def only_subtask(tx: Tx) -> str | None:
    """The id of the job's subtask, if it has exactly one."""
    ids = tx.all(select(Subtask.id).where(Subtask.job_id == tx.job.id, ~Subtask.is_step).limit(2))
    return ids[0] if len(ids) == 1 else None


@query
def origin(tx: Tx, part: Subtask) -> Subtask:
    """The subtask of the plan, or the repair, that this was split off."""
    while part.parent:
        part = tx.existing(Subtask, part.job_id, part.parent)
    return part


@query
def has_subtask(tx: Tx, id: str) -> bool:
    return "\0" not in id and tx.subtask(id) is not None  # PostgreSQL refuses a NUL


@query
def events_after(
    tx: Tx, after: int = 0, subtask: str | None = None, offset: int = 0, limit: int | None = None
) -> tuple[Job, Sequence[Event]]:
    """The job, and its events after the one with this id; or only those of a subtask and about it."""
    events = select(Event).where(Event.job_id == tx.job.id, Event.id > after).order_by(Event.id)
    if subtask:
        from_final = (Event.kind == EventKind.VERDICT) & (Event.subtask_id == FINAL)
        others = tx.all(events.where(from_final | (Event.kind == EventKind.TOLD)))
        about = [event.id for event in others if event.data.get("of") == subtask]
        events = events.where((Event.subtask_id == subtask) | Event.id.in_(about))
    return tx.job, tx.all(events.offset(offset).limit(limit))


@fleet_query
def jobs_with_prefix(tx: Tx, prefix: str) -> Sequence[Job]:
    return tx.all(select(Job).where(Job.id.startswith(prefix)))


@dataclass(frozen=True)
class BriefInputs:
    job: Job
    dependencies: Sequence[Subtask]
    settled: Sequence[Question]
    documents: dict[str, str]  # requirements, instructions, layout, baseline, earlier


def load_brief_inputs(tx: Tx, deps: Sequence[str] = ()) -> BriefInputs:
    dependencies = sorted(filter(None, map(tx.subtask, set(deps))), key=lambda subtask: subtask.position)
    return BriefInputs(tx.job, dependencies, settled(tx), blobs.documents(tx))


brief_inputs = query(load_brief_inputs)


@dataclass(frozen=True)
class News:
    """What the user has said since an agent was last told anything."""

    revision: int  # the job's, with all of this
    revised: Sequence[Question]
    additions: Sequence[Addition]


@query
def news_since(tx: Tx, revision: int, subtask: Subtask) -> News:
    job = tx.job
    revised = [question for question in asked(tx) if question.revision > revision]
    return News(job.revision, revised, [one for one in job.additions_for(subtask) if one.revision > revision])


def asked(tx: Tx) -> Sequence[Question]:
    return tx.rows(Question, tx.job.id)


def settled(tx: Tx) -> list[Question]:
    """Of two answers about one fact, the later: a person's, in place of an assumption."""
    permissions = (QuestionKind.WIDEN, QuestionKind.FILTER)
    answered = (question for question in asked(tx) if question.answer and question.kind not in permissions)
    return list({(question.kind in FACTUAL, question.fact): question for question in answered}.values())


@query
def load(tx: Tx) -> Job:
    return tx.job


@fleet_query
def of_pull_request(tx: Tx, url: str) -> list[Job]:
    """Newest first."""
    return list(tx.all(select(Job).where(Job.pull_request == url).order_by(Job.created_at.desc())))


@fleet_query
def find(tx: Tx, prefix: str) -> Job:
    prefix = prefix.strip().lower().removeprefix("tierwork/")
    wanted = select(Job).where(Job.id.startswith(prefix, autoescape=True)).limit(5)
    # A whole id is looked up by its key, because `LIKE` reads every job.
    found = (tx.rows(Job, prefix) or tx.all(wanted)) if prefix.isascii() and prefix.isalnum() else []
    if len(found) > 1:
        raise TierworkError(
            "unknown-job", f"{prefix} could be {' or '.join(job.id for job in found)}. Type more of it."
        )
    if not found:
        way_out = "It may have been deleted." if tx.store.remote else "`tierwork status` lists them."
        raise TierworkError("unknown-job", f"There is no job {prefix!r}. {way_out}")
    return found[0]
