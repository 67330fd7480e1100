"""The schema. Times are seconds since the epoch, on the database's clock."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import BigInteger, Index, Integer
from sqlalchemy.ext.hybrid import hybrid_property
from sqlmodel import Field

from tierwork.config.environment import Environment
from tierwork.config.schema import Tier
from tierwork.config.settings import JobSettings
from tierwork.orchestrator.git.command import IDENTITY
from tierwork.orchestrator.git.merging import BranchMerge
from tierwork.orchestrator.git.snapshot import Source
from tierwork.orchestrator.model.attempt_result import AttemptResult
from tierwork.orchestrator.model.commands import Commands
from tierwork.orchestrator.model.evidence import Evidence, Verdict
from tierwork.orchestrator.model.messages import Block, Notes
from tierwork.orchestrator.model.request import Addition, JobRequest, MergeOnly
from tierwork.orchestrator.model.states import (
    PLANNED,
    REWORK,
    AttemptOutcome,
    CallState,
    EventKind,
    JobState,
    JobWait,
    QuestionKind,
    Stage,
    SubtaskKind,
    SubtaskState,
    SubtaskWait,
)
from tierwork.orchestrator.model.ticket import CiState, Conversation, Order, OwnedPull, Round, TicketState
from tierwork.orchestrator.plans.schema import PlanSettings, SubtaskSpec
from tierwork.orchestrator.store.columns import AnyText, Base, Json, Mapped, by_value
from tierwork.routing.project.suite_results import SuiteResults
from tierwork.routing.roles import Role, find_role
from tierwork.routing.route import Route

FLEET = "fleet"
REPLAY = "replay"  # the model of a replay, whose calls and attempts count toward no total across jobs
NO_JOB = "(no job)"  # stands for the job and the category of a call that a command such as `route` made

_SERIAL = BigInteger().with_variant(Integer, "sqlite")


class Job(Base, table=True):
    __table_args__ = (
        Index("job_newest", "state", "created_at", "id"),
        Index("job_newest_of_workspace", "workspace", "state", "created_at", "id"),
        Index("job_uncollected", "workspace", "collected"),
        Index("job_runner", "state", "runner"),
        Index("job_newest_of_person", "person", "state", "created_at", "id"),
        Index("job_newest_of_repo", "repo", "state", "created_at", "id"),
        Index("job_spend", "person", "repo", "created_at", "spent_usd"),
    )

    id: Mapped[str] = Field(primary_key=True)
    state: Mapped[JobState] = Field(default=JobState.PLANNING, index=True, sa_type=by_value(JobState))
    stage: Mapped[Stage] = Field(default=Stage.REQUIREMENTS, sa_type=by_value(Stage))
    waiting_for: Mapped[JobWait | None] = Field(default=None, sa_type=by_value(JobWait))
    reason: Mapped[str | None] = Field(default=None, sa_type=AnyText)
    runner: Mapped[str]
    request: Mapped[JobRequest] = Field(sa_type=Json(JobRequest))
    settings: Mapped[JobSettings] = Field(sa_type=Json(JobSettings))
    source: Mapped[Source] = Field(sa_type=Json(Source))
    workspace: Mapped[str] = Field(default="")  # `source.path`, to filter by
    repo: Mapped[str | None] = Field(default=None)  # its name in the settings, if the fleet fetched the files
    ticket: Mapped[str | None] = Field(default=None, index=True)
    person: Mapped[str | None] = Field(default=None)  # `request.by` without any agent's name, to filter by
    route: Mapped[Route] = Field(sa_type=Json(Route))
    plan_settings: Mapped[PlanSettings] = Field(sa_type=Json(PlanSettings))
    commands: Mapped[Commands] = Field(default=Commands(), sa_type=Json(Commands))
    evidence: Mapped[Evidence] = Field(default=Evidence(), sa_type=Json(Evidence))  # about `head`
    approved: Mapped[bool] = Field(default=False)
    base: Mapped[str]  # the snapshot
    start: Mapped[str]  # where this job began: `base`, an update's merge, or the result of the job that it follows
    head: Mapped[str]
    branch: Mapped[str | None] = Field(default=None)
    pull_request: Mapped[str | None] = Field(default=None)  # the URL of the one that it opened or updates
    # It has ended and its workspace has the result, so `wait --all` leaves it out.
    collected: Mapped[bool] = Field(default=False)
    spent_usd: Mapped[float] = Field(default=0)
    revision: Mapped[int] = Field(default=0)  # counts revised answers and additions, so that agents notice them
    created_at: Mapped[float] = Field(default=0)
    deadline_at: Mapped[float | None] = Field(default=None)
    progress_at: Mapped[float] = Field(default=0)  # of the last `progress` event
    ended_at: Mapped[float | None] = Field(default=None)

    @property
    def budget_usd(self) -> float:
        """What the user set, or else the default, which the strategy may lower."""
        if "budget_usd" in self.settings.model_fields_set:
            return self.settings.budget_usd
        return min(self.settings.budget_usd, self.route.strategy.budget_usd or self.settings.budget_usd)

    @property
    def starting_merge(self) -> BranchMerge | None:
        """The merge that this job began with, as opposed to one that it has from a job that it follows."""
        return self.source.merge if self.request.update else None

    @property
    def baseline(self) -> str:
        """The commit that shows which checks failed already. What an update's merge breaks is not among them."""
        return self.base if self.starting_merge else self.start

    @property
    def unreviewed_since(self) -> str:
        """Where the change that this job answers for begins. That is before its start if it carries earlier work."""
        return (self.request.carried and self.request.carried.since) or self.start

    @property
    def needs_a_look(self) -> str | None:
        """Why a person should not merge its result unread, even if it succeeded."""
        review, least = self.evidence.review_of(self.head), self.settings.min_confidence
        if self.commands.untested:
            return f"The project's tests could not run, so this is untested: {self.commands.untested}"
        if not review or not review.passed or (review.confidence is not None and review.confidence >= least):
            return None
        if review.confidence is None:
            return "The final reviewer did not say how sure it is."
        return f"The final reviewer is only {review.confidence:.0%} sure of it."

    @property
    def has_conflicts(self) -> bool:
        """Whether its files may still hold conflict markers, and so must not reach the user."""
        return bool(self.source.merge and not self.source.merge.resolved)

    @property
    def awaits_forge(self) -> bool:
        """Whether it has ended, and somebody has yet to open or answer its pull request, or to say why it has none."""
        target = self.request.destination.pull_request
        has_news = self.repo or self.branch or (target and target.number) or self.request.issue
        return bool(self.ended_at and target and not target.sent and has_news)

    @property
    def author(self) -> str:
        return self.settings.author or IDENTITY

    def final_checks(self, done: Iterable["Subtask"] = ()) -> list[str]:
        """The checks of the result: the job's, its criteria's, and those of these subtasks."""
        of_criteria = (criterion.check for criterion in self.plan_settings.criteria if criterion.check)
        of_subtasks = (check for subtask in done for check in subtask.spec.checks)
        return self.commands.runnable([*self.commands.all_checks, *of_criteria, *of_subtasks])

    def writes(self, subtasks: Sequence["Subtask"]) -> bool:
        """Whether the job is meant to change files, as opposed to only reading them."""
        is_merge = bool(self.starting_merge) or isinstance(self.request.work, MergeOnly)
        return is_merge or any(self.role(one.spec).writes for one in subtasks)

    def lacks_change(self, subtasks: Sequence["Subtask"]) -> bool:
        """Whether its task asks for a change, and it has made none."""
        agents = [one for one in subtasks if one.has_agent]
        return bool(self.request.task) and not (self.evidence.changed or self.route.answers) and self.writes(agents)

    def additions_for(self, subtask: "Subtask") -> list[Addition]:
        """Steps and repairs deal with the whole job, so they also get those that are for one subtask."""
        gets_all = subtask.kind in (SubtaskKind.STEP, *REWORK)
        return [one for one in self.request.additions if gets_all or one.subtask in (None, subtask.id, subtask.parent)]

    def role(self, spec: SubtaskSpec) -> Role:
        return find_role(spec.role, self.plan_settings.roles)


class JobWords(Base, table=True):
    """The words of a job's task. They are kept apart, so that a search reads no job that it does not find."""

    __table_args__ = (Index("jobwords_newest", "created_at", "job_id"),)

    job_id: Mapped[str] = Field(primary_key=True)
    created_at: Mapped[float]
    words: Mapped[str] = Field(sa_type=AnyText)  # each once, in lower case


class Subtask(Base, table=True):
    __table_args__ = (
        Index("subtask_ready", "job_id", "state", "unmet", "priority"),
        Index("subtask_layer", "job_id", "layer", "state"),
        Index("subtask_state", "state", "queue"),
    )

    job_id: Mapped[str] = Field(primary_key=True)
    id: Mapped[str] = Field(primary_key=True)
    kind: Mapped[SubtaskKind] = Field(sa_type=by_value(SubtaskKind))
    spec: Mapped[SubtaskSpec] = Field(sa_type=Json(SubtaskSpec))
    state: Mapped[SubtaskState] = Field(default=SubtaskState.PENDING, sa_type=by_value(SubtaskState))

    # Its place in the graph. A job's own steps have no layer.
    layer: Mapped[int | None] = Field(default=None)
    position: Mapped[int] = Field(default=0)
    priority: Mapped[int] = Field(default=0, sa_type=BigInteger)  # the lowest goes first
    unmet: Mapped[int] = Field(default=0)  # how many of its dependencies are not done
    dependents: Mapped[Sequence[str]] = Field(default=(), sa_type=Json())
    parent: Mapped[str | None] = Field(default=None)  # of a part: the subtask that was split
    depth: Mapped[int] = Field(default=0)  # how many parents it has above it

    # Who has it, or what it waits for.
    queue: Mapped[str | None] = Field(default=None)
    queued_at: Mapped[float | None] = Field(default=None)
    sent_at: Mapped[float | None] = Field(default=None)
    held_back: Mapped[bool] = Field(default=False)  # until its job's window has room
    lease: Mapped[str | None] = Field(default=None)
    lease_until: Mapped[float | None] = Field(default=None)
    overdue: Mapped[bool] = Field(default=False)  # its lease has run out once, and is on its last chance
    worker: Mapped[str | None] = Field(default=None, index=True)
    activity: Mapped[str | None] = Field(default=None, sa_type=AnyText)
    waiting_for: Mapped[SubtaskWait | None] = Field(default=None, sa_type=by_value(SubtaskWait))
    question: Mapped[int | None] = Field(default=None)
    not_before: Mapped[float | None] = Field(default=None)
    reason: Mapped[str | None] = Field(default=None, sa_type=AnyText)

    # What the next attempt goes on from.
    tier: Mapped[Tier | None] = Field(default=None, sa_type=AnyText)
    attempt: Mapped[int] = Field(default=0)
    conversation: Mapped[int] = Field(default=1)
    handoff: Mapped[str | None] = Field(default=None, sa_type=AnyText)
    base: Mapped[str | None] = Field(default=None)
    work: Mapped[str | None] = Field(default=None)
    widened: Mapped[Sequence[str]] = Field(default=(), sa_type=Json())  # outputs that it may change, but need not
    fix_rounds: Mapped[int] = Field(default=0)
    conflicts: Mapped[int] = Field(default=0)
    losses: Mapped[int] = Field(default=0)
    review_losses: Mapped[int] = Field(default=0)

    # Its result.
    summary: Mapped[str | None] = Field(default=None, sa_type=AnyText)
    report: Mapped[str | None] = Field(default=None, sa_type=AnyText)
    changed_paths: Mapped[Sequence[str]] = Field(default=(), sa_type=Json())  # once accepted
    verdicts: Mapped[tuple[Verdict, ...]] = Field(default=(), sa_type=Json(tuple[Verdict, ...]))  # oldest first
    verdict_tier: Mapped[Tier | None] = Field(default=None, sa_type=AnyText)

    @hybrid_property
    def is_step(self) -> bool:
        """Whether it is one of the job's own steps, and not work from the plan."""
        return self.kind == SubtaskKind.STEP

    @property
    def has_agent(self) -> bool:
        """Whether an agent of its own works on it, on one of the tiers' queues."""
        return self.kind not in (SubtaskKind.COMMAND, SubtaskKind.STEP)

    @property
    def changed(self) -> bool:
        return self.work != self.base

    @property
    def last_verdicts(self) -> list[Verdict]:
        """Each reviewer's last word on its latest attempt."""
        return list({one.reviewer: one for one in self.verdicts if one.attempt == self.attempt}.values())

    @property
    def required_outputs(self) -> list[str]:
        """The outputs that the plan declared. What an agent granted itself, by `widen` or by `split`, is optional."""
        return [path for path in self.spec.outputs if path not in self.widened] if self.kind in PLANNED else []

    def fixed_subject(self, job: Job) -> str:
        """Its name, if that is from the user's plan. A resolver writes only a body too, for the merge commit."""
        is_fixed = self.kind == SubtaskKind.RESOLVER or (self.kind in PLANNED and not job.request.model_plans)
        return self.spec.name.strip() if is_fixed else ""

    @property
    def editable(self) -> bool:
        """Whether an edited plan may still replace it."""
        return self.kind in PLANNED and self.state == SubtaskState.PENDING and not self.attempt


class Attempt(Base, table=True):
    __table_args__ = (Index("attempt_history", "category", "family", "ended_at"),)

    job_id: Mapped[str] = Field(primary_key=True)
    subtask_id: Mapped[str] = Field(primary_key=True)
    number: Mapped[int] = Field(primary_key=True)
    tier: Mapped[Tier | None] = Field(default=None, sa_type=AnyText)
    model: Mapped[str | None] = Field(default=None)
    effort: Mapped[str | None] = Field(default=None)
    category: Mapped[str]
    family: Mapped[str | None] = Field(default=None)
    role: Mapped[str | None] = Field(default=None)
    first: Mapped[bool] = Field(default=True)  # no lower tier had failed before it
    result: Mapped[AttemptResult | None] = Field(default=None, sa_type=Json(AttemptResult))
    outcome: Mapped[AttemptOutcome | None] = Field(default=None, sa_type=by_value(AttemptOutcome))
    # It was rejected for a reason that says nothing about its work, such as an API error or a silent reviewer.
    inconclusive: Mapped[bool] = Field(default=False)
    reason: Mapped[str | None] = Field(default=None, sa_type=AnyText)
    base: Mapped[str | None] = Field(default=None)
    work: Mapped[str | None] = Field(default=None)
    cost_usd: Mapped[float] = Field(default=0)
    started_at: Mapped[float]
    ended_at: Mapped[float | None] = Field(default=None)


class Layer(Base, table=True):
    job_id: Mapped[str] = Field(primary_key=True)
    number: Mapped[int] = Field(primary_key=True)
    size: Mapped[int]
    opened: Mapped[bool] = Field(default=False)
    closed: Mapped[bool] = Field(default=False, index=True)


class Message(Base, table=True):
    """One side of a turn. Rows are only ever added."""

    job_id: Mapped[str] = Field(primary_key=True)
    subtask_id: Mapped[str] = Field(primary_key=True)
    conversation: Mapped[str] = Field(primary_key=True)
    number: Mapped[int] = Field(primary_key=True)
    role: Mapped[str]
    content: Mapped[list[Block]] = Field(sa_type=Json())
    notes: Mapped[Notes] = Field(sa_type=Json(Notes, cached=False))
    at: Mapped[float]


class Call(Base, table=True):
    __table_args__ = (
        Index("call_open", "job_id", "state"),
        Index("call_recent", "started_at", "model"),
        Index("call_unsettled", "state", "job_id"),
    )

    id: Mapped[str] = Field(primary_key=True)
    job_id: Mapped[str]
    subtask_id: Mapped[str]
    attempt: Mapped[int]
    model: Mapped[str]
    tier: Mapped[str]
    role: Mapped[str]
    category: Mapped[str]
    state: Mapped[CallState] = Field(default=CallState.OPEN, sa_type=by_value(CallState))
    cost_usd: Mapped[float]  # the reservation, until the call ends
    tokens: Mapped[int]  # what it counts toward the rate limit
    input_tokens: Mapped[int] = Field(default=0)
    output_tokens: Mapped[int] = Field(default=0)
    cache_read_tokens: Mapped[int] = Field(default=0)
    cache_write_tokens: Mapped[int] = Field(default=0)
    web_searches: Mapped[int] = Field(default=0)
    request_id: Mapped[str | None] = Field(default=None)  # the API's own, which its support asks for
    started_at: Mapped[float]


class CheckRun(Base, table=True):
    """The latest run of one check on one set of files."""

    job_id: Mapped[str] = Field(primary_key=True)
    tree: Mapped[str] = Field(primary_key=True)
    key: Mapped[str] = Field(primary_key=True)  # a hash of the command, and of the setup that ran before it
    exit_code: Mapped[int]
    seconds: Mapped[float]
    timed_out: Mapped[bool]
    output: Mapped[str] = Field(sa_type=AnyText)
    tests: Mapped[SuiteResults | None] = Field(default=None, sa_type=Json(SuiteResults, cached=False))
    repeats: Mapped[bool] = Field(default=False)  # the run before it came to the same, test by test


class WorkingCommands(Base, table=True):
    """What worked in a job's preflight. It is deleted with the job, so a project with no job left is forgotten."""

    job_id: Mapped[str] = Field(primary_key=True)
    fingerprint: Mapped[str] = Field(index=True)  # of the project's path and the files that were read
    setup: Mapped[str | None] = Field(sa_type=AnyText)
    checks: Mapped[Sequence[str]] = Field(sa_type=Json())
    environment: Mapped[Environment] = Field(default=Environment(), sa_type=Json(Environment))
    broken: Mapped[bool] = Field(default=False)  # nothing worked, so the next job finds out before it pays a planner
    at: Mapped[float]


class Throttle(Base, table=True):
    model: Mapped[str] = Field(primary_key=True)
    until: Mapped[float]


class Chunk(Base, table=True):
    """A piece of a snapshot's or a history's pack, by its SHA-256. Jobs share it."""

    digest: Mapped[bytes] = Field(primary_key=True)
    data: Mapped[bytes]


class Manifest(Base, table=True):
    """The chunks of one pack. It is written before its job is."""

    job_id: Mapped[str] = Field(primary_key=True)
    commit: Mapped[str] = Field(primary_key=True)
    at: Mapped[float]
    digests: Mapped[bytes]  # joined, in the pack's order


class PackPart(Base, table=True):
    """A piece of the pack of a commit that only this job has."""

    job_id: Mapped[str] = Field(primary_key=True)
    commit: Mapped[str] = Field(primary_key=True)
    number: Mapped[int] = Field(primary_key=True)
    parent: Mapped[str | None]
    data: Mapped[bytes]


class Document(Base, table=True):
    """Long text that belongs to a job, kept apart because every transition loads the job's row."""

    job_id: Mapped[str] = Field(primary_key=True)
    name: Mapped[str] = Field(primary_key=True)
    text: Mapped[str] = Field(sa_type=AnyText)


class Image(Base, table=True):
    """One of the issue that a job's task came from."""

    job_id: Mapped[str] = Field(primary_key=True)
    name: Mapped[str] = Field(primary_key=True)
    data: Mapped[bytes]


class Question(Base, table=True):
    job_id: Mapped[str] = Field(primary_key=True)
    number: Mapped[int] = Field(primary_key=True)
    kind: Mapped[QuestionKind] = Field(sa_type=by_value(QuestionKind))
    subtask_id: Mapped[str | None] = Field(default=None)
    fact: Mapped[str] = Field(sa_type=AnyText)
    text: Mapped[str] = Field(sa_type=AnyText)
    context: Mapped[str] = Field(default="", sa_type=AnyText)
    answer: Mapped[str | None] = Field(default=None, sa_type=AnyText)
    assumed: Mapped[bool] = Field(default=False)
    answered_at: Mapped[float | None] = Field(default=None)
    revision: Mapped[int] = Field(default=0)

    @property
    def id(self) -> str:
        return f"Q-{self.number:03}"


class Event(Base, table=True):
    __table_args__ = (Index("event_job", "job_id", "id"),)

    id: Mapped[int] = Field(default=None, primary_key=True, sa_type=_SERIAL)
    job_id: Mapped[str]
    subtask_id: Mapped[str | None]
    attempt: Mapped[int | None]
    at: Mapped[float]
    kind: Mapped[EventKind] = Field(sa_type=by_value(EventKind))
    text: Mapped[str] = Field(sa_type=AnyText)
    data: Mapped[dict[str, Any]] = Field(sa_type=Json())

    def as_json(self) -> dict[str, Any]:
        time = datetime.fromtimestamp(self.at, UTC).isoformat(timespec="milliseconds")
        ids = {"subtask": self.subtask_id, "attempt": self.attempt}
        return {"time": time, "event": self.kind, **ids, "text": self.text, **self.data}


class Notice(Base, table=True):
    """The outbox. A row is deleted once it is sent or given up."""

    id: Mapped[int] = Field(default=None, primary_key=True, sa_type=_SERIAL)
    job_id: Mapped[str]
    channel: Mapped[str]
    payload: Mapped[dict[str, Any]] = Field(sa_type=Json())
    due_at: Mapped[float] = Field(index=True)
    tries: Mapped[int] = Field(default=0)


class Watch(Base, table=True):
    """A repository that is polled."""

    repo: Mapped[str] = Field(primary_key=True)
    source: Mapped[str] = Field(default="", sa_type=AnyText)  # the address and the label that `cursor` holds for
    cursor: Mapped[float | None] = Field(default=None)  # on the forge's clock: what changed before this has been seen
    seen_at: Mapped[float]  # when a worker last had it in its settings

    # Its place in the forge queue.
    due_at: Mapped[float | None] = Field(default=None, index=True)
    sent_at: Mapped[float | None] = Field(default=None)
    lease: Mapped[str | None] = Field(default=None, index=True)
    lease_until: Mapped[float | None] = Field(default=None)
    problem: Mapped[str | None] = Field(default=None, sa_type=AnyText)  # why the last try failed
    failures: Mapped[int] = Field(default=0)  # in a row


class Ticket(Base, table=True):
    __table_args__ = (
        Index("ticket_issue", "repo", "issue", unique=True),
        Index("ticket_pull", "repo", "pull_number"),
        Index("ticket_state", "state", "repo"),
        Index("ticket_newest", "state", "repo", "created_at", "id"),
        Index("ticket_outcome", "ended_at", "repo", "merged_at", "spent_usd", "jobs"),
    )

    id: Mapped[str] = Field(primary_key=True)
    repo: Mapped[str]
    issue: Mapped[int | None] = Field(sa_type=BigInteger)
    issue_url: Mapped[str | None] = Field(default=None, sa_type=AnyText)
    title: Mapped[str] = Field(default="", sa_type=AnyText)
    state: Mapped[TicketState] = Field(default=TicketState.QUEUED, sa_type=by_value(TicketState))
    reason: Mapped[str | None] = Field(default=None, sa_type=AnyText)
    order: Mapped[Order] = Field(sa_type=Json(Order, cached=False))
    conversation: Mapped[Conversation] = Field(default=Conversation(), sa_type=Json(Conversation, cached=False))

    # Its place in the forge queue, as for a `Watch`.
    due_at: Mapped[float | None] = Field(default=None, index=True)
    sent_at: Mapped[float | None] = Field(default=None)
    lease: Mapped[str | None] = Field(default=None, index=True)
    lease_until: Mapped[float | None] = Field(default=None)
    problem: Mapped[str | None] = Field(default=None, sa_type=AnyText)
    failures: Mapped[int] = Field(default=0)

    # Its jobs.
    round: Mapped[Round | None] = Field(default=None, sa_type=Json(Round, cached=False))
    approved_push: Mapped[str | None] = Field(default=None)  # the job whose change to CI's own files may be pushed
    jobs: Mapped[Sequence[str]] = Field(default=(), sa_type=Json())
    budget_usd: Mapped[float] = Field(default=0)  # copied from the settings, which only forge workers need have
    spent_usd: Mapped[float] = Field(default=0)

    # Its pull request.
    pull_number: Mapped[int | None] = Field(default=None, sa_type=BigInteger)
    pull: Mapped[OwnedPull | None] = Field(default=None, sa_type=Json(OwnedPull, cached=False))
    ci: Mapped[CiState | None] = Field(default=None, sa_type=by_value(CiState))
    ci_due_at: Mapped[float | None] = Field(default=None)
    base_seen: Mapped[str | None] = Field(default=None)  # the base's tip that `has_conflict` is about
    has_conflict: Mapped[bool] = Field(default=False)

    # Its outcome.
    rounds: Mapped[int] = Field(default=0)
    person_pushed: Mapped[bool] = Field(default=False)
    created_at: Mapped[float] = Field(index=True)
    queued_at: Mapped[float]
    opened_at: Mapped[float | None] = Field(default=None)
    merged_at: Mapped[float | None] = Field(default=None)
    ended_at: Mapped[float | None] = Field(default=None)


class ConsoleSession(Base, table=True):
    """A browser that is signed in. The id alone opens nothing: its cookie also has a signature by the token."""

    id: Mapped[str] = Field(primary_key=True)
    expires_at: Mapped[float]


class Receipt(Base, table=True):
    """A form that the console was sent. If the same comes again, it gets the same answer and does nothing."""

    key: Mapped[str] = Field(primary_key=True)
    at: Mapped[float] = Field(index=True)
    page: Mapped[str | None] = Field(default=None)  # where it leads; None while it is being carried out
    message: Mapped[str] = Field(default="", sa_type=AnyText)
    sent: Mapped[Sequence[str]] = Field(default=(), sa_type=Json())  # the fields that it used
    drafts: Mapped[dict[str, str]] = Field(default={}, sa_type=Json())  # what was typed in the others


class Worker(Base, table=True):
    name: Mapped[str] = Field(primary_key=True)
    runner: Mapped[str]
    queues: Mapped[list[str]] = Field(sa_type=Json())
    slots: Mapped[int]
    claimed: Mapped[dict[str, float]] = Field(
        sa_type=Json()
    )  # per queue, when the youngest message that it claimed was sent
    seen_at: Mapped[float]
