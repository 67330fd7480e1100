"""A ticket: an issue or a task that the fleet carries to a pull request, and looks after until that is merged."""

from enum import StrEnum, auto

from pydantic import Field

from tierwork.config.schema import Value


class TicketState(StrEnum):
    QUEUED = auto()  # a job is due, and waits for its turn or for a worker of the forge queue
    WORKING = auto()
    WAITING = auto()  # for a person
    OPEN = auto()  # its pull request is, and asks for nothing that the fleet can do
    MERGED = auto()
    CLOSED = auto()  # its pull request was, without a merge
    CANCELLED = auto()
    FAILED = auto()  # it came to no pull request


TICKET_ACTIVE = (TicketState.QUEUED, TicketState.WORKING, TicketState.WAITING, TicketState.OPEN)


class CiState(StrEnum):
    PENDING = auto()
    GREEN = auto()
    RED = auto()


class Purpose(StrEnum):
    """Why a job of a ticket was started."""

    TASK = auto()
    FEEDBACK = auto()
    CI = auto()
    CONFLICT = auto()


class Flags(Value):
    """The options of `submit` that a job on a named repository takes."""

    setup: str | None = None
    checks: list[str] = Field(default=[])
    yes: bool = True
    budget_usd: float | None = None
    tier: str | None = None
    mode: str | None = None
    category: str | None = None
    output_dir: str | None = None
    branch: str | None = None
    squash: bool = False
    unattended: bool = False
    pr: bool = True
    settings: list[str] = Field(default=[])


class IssueText(Value):
    title: str
    body: str
    uploads: list[str] = Field(default=[])  # the addresses of attached files, which the body need not name


class Order(Value):
    """The last act that set a ticket going: a label, `submit` or `/tierwork retry`."""

    by: str
    at: float  # the issue's text of this moment is what that person agreed to
    needs_label: bool = False  # taking the label off cancels the work
    task: str = ""  # their own words, beside an issue's
    flags: Flags = Flags()
    pinned: IssueText | None = None
    pins: int = 0  # how often that has changed, so that an approval holds for one quotation only
    text_approved: bool = False  # a writer wrote the pinned text, or has seen it


class Conversation(Value):
    label_event: int | None = None  # the last one that has been acted on
    heard: list[int] = Field(default=[])  # the ids of the writers' comments that have been
    requests: list[str] = Field(default=[])  # comments on the issue that no job has been given
    tried: list[str] = Field(default=[])  # the keys of the pull request's feedback that a job has been given
    answers: list[str] = Field(default=[])  # the keys of its comments that answered a question
    failed: list[str] = Field(default=[])  # the `requests` of updates that did not succeed, for `/tierwork retry`


class Round(Value):
    """The job that a ticket has under way, until its result is delivered."""

    job: str
    purpose: Purpose
    # What it was given, to give again if its work has to be dropped.
    requests: list[str] = Field(default=[])
    keys: list[str] = Field(default=[])


class OwnedPull(Value):
    """What the fleet remembers of a ticket's pull request."""

    url: str
    branch: str
    base: str
    job: str  # the last one whose work was pushed
    started_from: str  # the last commit of the base that the branch holds
    pushed: list[str]  # the tips that the fleet pushed
    tip: str
    draft: bool  # the fleet opened it as one, and has not marked it ready
    confident: bool  # its work succeeded, with enough confidence
    ci_rounds: int = 0
    reran: list[str] = Field(default=[])  # the checks that were run again on `tip`
    ci_seen: str = ""  # a fingerprint of the checks
    ci_changed_at: float = 0
    gathering: str = ""  # a fingerprint of what the next job is to deal with
    gathering_since: float = 0
