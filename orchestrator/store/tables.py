"""The schema. Times are seconds since the epoch, on the database's clock."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import BigInteger, Index, Integer
from sqlmodel import Field

from tierwork.config.schema import Tier
from tierwork.config.settings import JobSettings
from tierwork.orchestrator.domain.attempt_result import Ending
from tierwork.orchestrator.git.snapshot import Source
from tierwork.orchestrator.plans.schema import Charter, Order, SubtaskSpec
from tierwork.orchestrator.store.columns import AnyText, Json
from tierwork.orchestrator.store.rows import Row
from tierwork.routing.roles import Role, find_role
from tierwork.routing.route import Route

FLEET = "fleet"
REPLAY = "replay"  # the model of a replay, whose calls and attempts count toward no total across jobs
JOB_MOVING = ("planning", "running")
JOB_ENDED = ("succeeded", "partial", "failed", "cancelled")
ACTIVE = ("queued", "running", "reviewing")
UNFINISHED = ("pending", "waiting", *ACTIVE)

# A job's own steps are subtasks too, so that they have the same leases, retries and policies.
PLAN, PREFLIGHT, FINAL = "@plan", "@preflight", "@final"


def _column(kind: Any, **options: Any) -> Any:
    return Field(sa_type=kind, **options)


def _serial() -> Any:
    return _column(BigInteger().with_variant(Integer, "sqlite"), default=None, primary_key=True)


class Job(Row, table=True):
    id: str = Field(primary_key=True)
    state: str = Field(default="planning", index=True)
    stage: str = "requirements"
    waiting_for: str | None = None
    reason: str | None = _column(AnyText, default=None)
    runner: str
    order: Order = _column(Json(Order))
    settings: JobSettings = _column(Json(JobSettings))
    source: Source = _column(Json(Source))
    route: Route = _column(Json(Route))
    charter: Charter = _column(Json(Charter))
    approved: bool = False
    base: str  # the snapshot
    start: str  # where this job began: `base`, or the result of the job that it follows
    head: str
    branch: str | None = None
    spent_usd: float = 0
    revision: int = 0  # counts revised answers, so that running agents notice them
    created_at: float = 0
    deadline_at: float | None = None
    progress_at: float = 0
    ended_at: float | None = None

    @property
    def budget_usd(self) -> float:
        """What the user set, or else the default, which the strategy may lower."""
        if "budget_usd" in self.settings.model_fields_set:
            return self.settings.budget_usd
        return min(self.settings.budget_usd, self.route.strategy.budget_usd or self.settings.budget_usd)

    def role(self, spec: SubtaskSpec) -> Role:
        return find_role(spec.role, self.charter.roles)


class Subtask(Row, table=True):
    __table_args__ = (
        Index("subtask_ready", "job_id", "state", "unmet", "priority"),
        Index("subtask_layer", "job_id", "layer", "state"),
        Index("subtask_state", "state", "queue"),
    )

    job_id: str = Field(primary_key=True)
    id: str = Field(primary_key=True)
    spec: SubtaskSpec = _column(Json(SubtaskSpec))
    state: str = "pending"

    # Its place in the graph. A job's own steps have no layer.
    layer: int | None = None
    position: int = 0
    priority: int = _column(BigInteger, default=0)  # the lowest goes first
    unmet: int = 0
    dependents: Sequence[str] = _column(Json(), default=())
    parent: str | None = None  # the subtask that was split, or the final checks for a repair
    depth: int = 0  # how many parents it has above it

    # Who has it, or what it waits for.
    queue: str | None = None
    queued_at: float | None = None
    sent_at: float | None = None
    lease: str | None = None
    lease_until: float | None = None
    overdue: bool = False
    worker: str | None = Field(default=None, index=True)
    activity: str | None = _column(AnyText, default=None)
    waiting_for: str | None = None  # answer, budget, account or fault
    question: int | None = None
    not_before: float | None = None
    reason: str | None = _column(AnyText, default=None)

    # What the next attempt goes on from.
    tier: Tier | None = _column(AnyText, default=None)
    attempt: int = 0
    conversation: int = 1
    handoff: str | None = _column(AnyText, default=None)
    base: str | None = None
    work: str | None = None
    widened: Sequence[str] = _column(Json(), default=())  # outputs that it may change, but does not owe
    fix_rounds: int = 0
    conflicts: int = 0
    losses: int = 0
    review_losses: int = 0

    # What it came to.
    summary: str | None = _column(AnyText, default=None)
    report: str | None = _column(AnyText, default=None)
    verdict_tier: Tier | None = _column(AnyText, default=None)

    @property
    def changed(self) -> bool:
        return self.work != self.base

    @property
    def owed(self) -> list[str]:
        """The outputs that the plan declared. What an agent granted itself, by `widen` or by `split`, is not owed."""
        return [] if self.parent else [path for path in self.spec.outputs if path not in self.widened]

    @property
    def editable(self) -> bool:
        """Whether an edited plan may still replace it."""
        return self.state == "pending" and not self.attempt and not self.parent


class Attempt(Row, table=True):
    __table_args__ = (Index("attempt_history", "category", "family", "ended_at"),)

    job_id: str = Field(primary_key=True)
    subtask_id: str = Field(primary_key=True)
    number: int = Field(primary_key=True)
    tier: Tier | None = _column(AnyText, default=None)
    model: str | None = None
    category: str
    family: str | None = None
    role: str | None = None
    first: bool = True  # no lower tier had failed before it
    ending: Ending | None = _column(Json(Ending), default=None)
    outcome: str | None = None
    reason: str | None = _column(AnyText, default=None)
    base: str | None = None
    work: str | None = None
    cost_usd: float = 0
    started_at: float
    ended_at: float | None = None


class Layer(Row, table=True):
    job_id: str = Field(primary_key=True)
    number: int = Field(primary_key=True)
    size: int
    opened: bool = False
    closed: bool = Field(default=False, index=True)


class Message(Row, table=True):
    """One side of a turn. Rows are only ever added."""

    job_id: str = Field(primary_key=True)
    subtask_id: str = Field(primary_key=True)
    conversation: str = Field(primary_key=True)
    number: int = Field(primary_key=True)
    role: str
    content: list[dict[str, Any]] = _column(Json())
    notes: dict[str, Any] = _column(Json())  # for the agent loop; the model never sees them
    at: float


class Call(Row, table=True):
    __table_args__ = (Index("call_open", "job_id", "state"), Index("call_recent", "started_at", "model"))

    id: str = Field(primary_key=True)
    job_id: str
    subtask_id: str
    attempt: int
    model: str
    tier: str
    role: str
    category: str
    state: str = "open"  # then settled, estimated or freed
    cost_usd: float  # the reservation, unless settled or freed
    tokens: int  # what it counts toward the rate limit
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    web_searches: int = 0
    started_at: float


class Throttle(Row, table=True):
    model: str = Field(primary_key=True)
    until: float


class PackPart(Row, table=True):
    job_id: str = Field(primary_key=True)
    commit: str = Field(primary_key=True)
    number: int = Field(primary_key=True)
    parent: str | None
    data: bytes


class Document(Row, table=True):
    """Long text that belongs to a job, kept apart because every transition loads the job's row."""

    job_id: str = Field(primary_key=True)
    name: str = Field(primary_key=True)
    text: str = _column(AnyText)


class Question(Row, table=True):
    job_id: str = Field(primary_key=True)
    number: int = Field(primary_key=True)
    kind: str  # ask, widen, requirements, fact or criterion
    subtask_id: str | None = None
    fact: str = _column(AnyText)
    text: str = _column(AnyText)
    context: str = _column(AnyText, default="")
    answer: str | None = _column(AnyText, default=None)
    assumed: bool = False
    answered_at: float | None = None
    revision: int = 0

    @property
    def id(self) -> str:
        return f"Q-{self.number:03}"


class Event(Row, table=True):
    __table_args__ = (Index("event_job", "job_id", "id"),)

    id: int | None = _serial()
    job_id: str
    subtask_id: str | None
    attempt: int | None
    at: float
    kind: str
    text: str = _column(AnyText)
    data: dict[str, Any] = _column(Json())

    def as_json(self) -> dict[str, Any]:
        time = datetime.fromtimestamp(self.at, UTC).isoformat(timespec="milliseconds")
        ids = {"subtask": self.subtask_id, "attempt": self.attempt}
        return {"time": time, "event": self.kind, **ids, "text": self.text, **self.data}


class Notice(Row, table=True):
    """The outbox. A row is deleted once it is sent or given up."""

    id: int | None = _serial()
    job_id: str
    channel: str
    payload: dict[str, Any] = _column(Json())
    due_at: float = Field(index=True)
    tries: int = 0


class Worker(Row, table=True):
    name: str = Field(primary_key=True)
    runner: str
    queues: list[str] = _column(Json())
    slots: int
    claimed: dict[str, float] = _column(Json())  # per queue, when the youngest message that it claimed was sent
    seen_at: float
