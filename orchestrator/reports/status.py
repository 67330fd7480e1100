"""A job as users and their programs see it."""

from dataclasses import dataclass
from enum import StrEnum

from tierwork.orchestrator.engine import versions
from tierwork.orchestrator.model.states import ACTIVE, JOB_MOVING, REWORK, JobState, JobWait, SubtaskState
from tierwork.orchestrator.reports.evidence import EvidenceStatus, EvidenceView
from tierwork.orchestrator.store import fleet
from tierwork.orchestrator.store.queries import JobView
from tierwork.orchestrator.store.tables import FLEET, Job, Subtask


@dataclass(frozen=True)
class RouteStatus:
    category: str
    risk: str
    mode: str


@dataclass(frozen=True)
class QuestionStatus:
    id: str
    subtask: str | None
    question: str
    context: str
    answer: str | None
    assumed: bool


@dataclass(frozen=True)
class AttemptStatus:
    tier: str | None
    model: str | None
    outcome: str | None
    reason: str | None
    cost_usd: float


@dataclass(frozen=True)
class SubtaskStatus:
    id: str
    name: str
    state: str
    summary: str | None
    attempts: list[AttemptStatus]


@dataclass(frozen=True)
class JobStatus:
    job: str
    task: str
    workspace: str
    repo: str | None  # its name in the settings, if the fleet fetched the files
    by: str | None
    state: str
    waiting_for: str | None
    reason: str | None
    branch: str | None
    pull_request: str | None  # its URL
    result: str | None
    output_dir: str
    cost_usd: float
    estimated_usd: float  # the part of the cost that is for calls whose final usage never arrived
    reserved_usd: float  # for the calls that are under way, and not part of the cost
    route: RouteStatus
    layers: list[list[str]]
    questions: list[QuestionStatus]
    subtasks: list[SubtaskStatus]
    evidence: EvidenceStatus
    versions: dict[str, str]  # of what a person can decide on, for a decision's `seen`


def status_of(view: JobView) -> JobStatus:
    job = view.job
    state, waiting_for, reason = job.state, job.waiting_for, job.reason
    if state in JOB_MOVING and fleet.is_gone(job.runner, view.workers):
        state, waiting_for, reason = as_stopped(job)
    elif state in JOB_MOVING:
        reason = unserved(view) or _given_back(view) or _rate_limited(view)
    if view.hindrance and view.hindrance not in (reason or ""):
        reason = f"{reason or ''} {view.hindrance}".strip()
    return JobStatus(
        job=job.id,
        task=job.request.task or job.plan_settings.goal,
        workspace=job.source.path,
        repo=job.repo,
        by=job.request.by,
        state=str(state),
        waiting_for=_value(waiting_for),
        reason=reason,
        branch=job.branch,
        pull_request=job.pull_request,
        result=result_of(view),
        output_dir=job.request.destination.output_dir,
        cost_usd=round(job.spent_usd, 6),
        estimated_usd=round(view.estimated_usd, 6),
        reserved_usd=round(view.reserved_usd, 6),
        route=RouteStatus(job.route.category, job.route.risk, job.route.mode),
        layers=[[subtask.id for subtask in layer] for layer in view.layers],
        questions=[QuestionStatus(q.id, q.subtask_id, q.text, q.context, q.answer, q.assumed) for q in view.questions],
        subtasks=[_subtask(view, subtask) for subtask in view.subtasks],
        evidence=EvidenceView(view).status,
        versions=versions.of_job(job, view.subtasks, view.steps, view.questions),
    )


def as_stopped(job: Job) -> tuple[JobState, JobWait, str]:
    """The state, the wait and the reason of a job whose process is gone."""
    return JobState.WAITING, JobWait.ADMIN, f"No process is running it. Go on with: tierwork resume {job.id}"


def _value(member: StrEnum | None) -> str | None:
    """A plain string, which any serializer takes."""
    return None if member is None else member.value


def _subtask(view: JobView, subtask: Subtask) -> SubtaskStatus:
    attempts = [
        AttemptStatus(attempt.tier, attempt.model, _value(attempt.outcome), attempt.reason, round(attempt.cost_usd, 6))
        for attempt in view.attempts[subtask.id]
    ]
    return SubtaskStatus(subtask.id, subtask.spec.title, str(subtask.state), subtask.summary, attempts)


def unserved(view: JobView) -> str | None:
    """Which worker a job lacks, if it would move with one."""
    if view.job.runner != FLEET or view.job.state not in JOB_MOVING:
        return None
    rows = (*view.steps, *view.subtasks)
    needed = {
        row.queue
        for row in rows
        if row.queue and row.state in (SubtaskState.QUEUED, SubtaskState.REVIEWING) and not row.lease
    }
    return fleet.unserved(view.job, needed, view.workers)


def _given_back(view: JobView) -> str | None:
    rows = (row for row in (*view.steps, *view.subtasks) if row.state in ACTIVE and row.reason)
    return next((f"{row.id} is back in its queue: {row.reason}." for row in rows), None)


def _rate_limited(view: JobView) -> str | None:
    ids_by_reason: dict[str | None, list[str]] = {}
    for row in (*view.steps, *view.subtasks):
        if row.state in ACTIVE and row.not_before:
            ids_by_reason.setdefault(row.activity, []).append(row.id)
    waits = [
        f"{ids[0]} is {reason}." if len(ids) == 1 else f"{len(ids)} subtasks are {reason}."
        for reason, ids in ids_by_reason.items()
    ]
    return " ".join([*waits, "The job goes on by itself."]) if waits else None


def result_of(view: JobView) -> str | None:
    """The reports of read-only subtasks that nothing depends on. The parts of a split stand in for it.

    If a task asked for a change and none was made, it is what the agents said about that.
    """
    unchanged = view.job.lacks_change(view.subtasks)
    by_id = {subtask.id: subtask for subtask in view.subtasks}
    was_split = {subtask.parent for subtask in view.subtasks}

    def is_last(subtask: Subtask) -> bool:
        return all(id == subtask.parent and is_last(by_id[id]) for id in subtask.dependents)

    answers = [
        subtask
        for subtask in view.subtasks
        if subtask.state == SubtaskState.DONE and subtask.id not in was_split and is_last(subtask)
        if not view.job.role(subtask.spec).writes or (unchanged and subtask.has_agent)
    ]
    answers = [one for one in answers if one.kind in REWORK][-1:] or answers  # a corrected answer replaces all others
    heading = "## {}\n\n" if len(answers) > 1 else ""
    return "\n\n".join(heading.format(one.spec.title) + (one.report or one.summary or "") for one in answers) or None
