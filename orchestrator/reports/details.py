"""What `Client` returns besides a `JobStatus`: plain values, with no tie to the database."""

from dataclasses import dataclass
from typing import Any, Self

from tierwork.orchestrator.engine import decisions, permissions
from tierwork.orchestrator.git.snapshot import Source
from tierwork.orchestrator.model.answers import is_yes, starts_like_yes
from tierwork.orchestrator.model.request import MergeOnly
from tierwork.orchestrator.model.states import FACTUAL, FAULTS, FINAL, JOB_MOVING, JobWait, QuestionKind, SubtaskWait
from tierwork.orchestrator.reports.claims import Claim, claims
from tierwork.orchestrator.reports.evidence import EvidenceView
from tierwork.orchestrator.reports.offers import Offers
from tierwork.orchestrator.reports.status import JobStatus, QuestionStatus, as_stopped, status_of
from tierwork.orchestrator.store.fleet import QueueState
from tierwork.orchestrator.store.job_list import ListedJob
from tierwork.orchestrator.store.queries import JobView
from tierwork.orchestrator.store.tables import FLEET, Event, Subtask


@dataclass(frozen=True)
class JobSummary:
    job: str
    state: str
    cost_usd: float
    goal: str
    created_at: float
    task: str
    workspace: str
    branch: str | None
    waiting_for: str | None
    reason: str | None
    by: str | None
    pull_request: str | None
    needs: str | None = None  # what a subtask needs from a person while the rest of the job goes on
    repo: str | None = None
    estimated_usd: float = 0  # the part of the cost that is for calls whose final usage never arrived
    waits_for_role: str | None = None  # the least role that can give what it needs, or `operator`

    @classmethod
    def from_row(cls, row: ListedJob) -> Self:
        job = row.job
        state, waiting_for, reason = as_stopped(job) if row.stopped else (job.state, job.waiting_for, job.reason)
        return cls(
            job=job.id,
            state=str(state),
            cost_usd=round(job.spent_usd, 6),
            goal=job.plan_settings.goal,
            created_at=job.created_at,
            task=job.request.task or job.plan_settings.goal,
            workspace=job.source.path,
            branch=job.branch,
            waiting_for=str(waiting_for) if waiting_for else None,
            reason=row.unserved or reason,
            by=job.request.by,
            pull_request=job.pull_request,
            needs=row.needs,
            repo=job.repo,
            estimated_usd=round(row.estimated_usd, 6),
            waits_for_role=_role_waited_for(row),
        )


def _role_waited_for(row: ListedJob) -> str | None:
    job = row.job
    if row.needs_operator:
        return "operator"
    if (job.waiting_for == JobWait.APPROVAL and permissions.needs_admin(job)) or row.needs_higher_budget:
        return "admin"
    if row.stopped or row.needs or job.waiting_for:
        return "member"
    return "operator" if row.unserved else None


@dataclass(frozen=True)
class ModelCall:
    subtask: str
    attempt: int
    role: str
    model: str
    cost_usd: float
    request_id: str | None


@dataclass(frozen=True)
class WorkerStatus:
    name: str
    queues: list[str]
    slots: int


@dataclass(frozen=True)
class FleetStatus:
    has_broker: bool
    queues: list[QueueState]
    workers: list[WorkerStatus]


@dataclass(frozen=True)
class JobEvent:
    id: int
    time: str
    event: str
    subtask: str | None
    attempt: int | None
    text: str
    data: dict[str, Any]

    @classmethod
    def from_row(cls, row: Event) -> Self:
        return cls(row.id, row.as_json()["time"], str(row.kind), row.subtask_id, row.attempt, row.text, row.data)


@dataclass(frozen=True)
class TranscriptMessage:
    conversation: str
    role: str
    content: list[dict[str, Any]]


@dataclass(frozen=True)
class SubtaskProgress:
    id: str
    name: str
    state: str
    is_step: bool  # one of the job's own steps, such as planning
    layer: int | None
    tiers: list[str]  # in the order in which they were tried
    seconds: float | None  # None until it starts
    cost_usd: float
    activity: str | None
    reason: str | None  # why it waits, or was given up
    changed_nothing: bool


@dataclass(frozen=True)
class JobDetails:
    """A job's status, with what a front end needs to show its progress and to offer the next step."""

    status: JobStatus
    workspace: str
    source: Source
    is_repository: bool
    on_fleet: bool
    seconds: float
    budget_usd: float
    progress: list[SubtaskProgress]  # the job's own steps, then its subtasks by layer
    has_changes: bool  # including those of the jobs that it follows
    updates: str | None  # the branch that it is to move forward, if it is an update
    changed_nothing: bool  # although it had subtasks that could write
    can_reject: bool  # the plan is a model's and is not begun, so its planner can be asked for another
    only_merges: bool  # it is an update with no text
    open_questions: list[QuestionStatus]
    yes_or_no: list[str]  # the questions that only a plain yes confirms
    person_approves: bool  # neither `--yes` nor an agent can approve its plan
    person_answers: list[str]  # the questions that no agent can answer
    taken_as_no: list[str]  # the yes-or-no questions whose answer starts like a yes, but is not one
    needs_retry_or_skip: list[str]
    cannot_skip: list[str]  # those of them that the job cannot go on without
    waits_for_disk: list[str]  # the subtasks that a retry would start afresh
    cannot_test: bool  # then to skip is to go on untested
    waits_for_daily_budget: bool
    claims: list[Claim]  # the evidence in words; empty while the job moves


@dataclass(frozen=True)
class JobPage:
    """A job's report in parts, for a page of its own. `header`, `sections` and `plan` are HTML."""

    details: JobDetails
    header: str
    sections: str
    plan: str | None  # what a person should read, if the job waits for approval
    plan_version: str  # for `approve`
    offers: Offers
    may_change: bool  # it or its ticket has not ended, or what its last calls cost may still arrive


def details_of(view: JobView) -> JobDetails:
    job, status = view.job, status_of(view)
    rows = [*view.steps, *(subtask for layer in view.layers for subtask in layer)]
    open_ids = set() if job.ended_at else {question.id for question in view.open_questions}
    consents = (QuestionKind.CRITERION, QuestionKind.WIDEN, QuestionKind.FILTER)
    yes_or_no = [one for one in view.questions if one.kind in consents]
    return JobDetails(
        status=status,
        workspace=job.source.path,
        source=job.source,
        is_repository=job.source.is_repository,
        on_fleet=job.runner == FLEET,
        seconds=(job.ended_at or view.now) - job.created_at,
        budget_usd=job.budget_usd,
        progress=[_progress(view, row) for row in rows],
        has_changes=job.head != job.base and not job.has_conflicts,
        updates=job.request.destination.branch if job.request.update else None,
        changed_nothing=view.changed_nothing,
        only_merges=isinstance(job.request.work, MergeOnly),
        can_reject=job.request.model_plans and not any(row.attempt for row in view.subtasks),
        open_questions=[question for question in status.questions if question.id in open_ids],
        yes_or_no=[one.id for one in yes_or_no],
        person_approves=job.route.needs_person,
        person_answers=[one.id for one in view.questions if one.kind not in FACTUAL],
        taken_as_no=[one.id for one in yes_or_no if starts_like_yes(one.answer) and not is_yes(one.answer)],
        needs_retry_or_skip=[row.id for row in rows if row.waiting_for in FAULTS],
        cannot_skip=[row.id for row in rows if row.waiting_for in FAULTS and not decisions.can_skip(row)],
        waits_for_disk=[row.id for row in view.subtasks if row.waiting_for == SubtaskWait.DISK],
        cannot_test=any(row.waiting_for == SubtaskWait.ENVIRONMENT for row in rows),
        waits_for_daily_budget=any(row.waiting_for == SubtaskWait.BUDGET and row.not_before for row in rows),
        claims=[] if job.state in JOB_MOVING else claims(EvidenceView(view)),
    )


def _progress(view: JobView, row: Subtask) -> SubtaskProgress:
    attempts = view.attempts[row.id]
    return SubtaskProgress(
        id=row.id,
        name="Final checks and review" if row.id == FINAL and view.job.request.task else row.spec.title,
        state=str(row.state),
        is_step=row.is_step,
        layer=row.layer,
        tiers=list(dict.fromkeys(tier for tier in (*(attempt.tier for attempt in attempts), row.tier) if tier)),
        seconds=(attempts[-1].ended_at or view.now) - attempts[0].started_at if attempts else None,
        cost_usd=sum(attempt.cost_usd for attempt in attempts),
        activity=row.activity,
        reason=row.reason,
        changed_nothing=row.id in view.unchanged,
    )
