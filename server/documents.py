"""The JSON documents that both a command and a route give. Commands import this, so it imports no web library."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NotRequired

from typing_extensions import TypedDict  # before Python 3.12, pydantic cannot describe typing's own

from tierwork.orchestrator import (
    Client,
    FleetStatus,
    JobEvent,
    JobStatus,
    JobSummary,
    MergeRecord,
    ModelCall,
    QueueState,
    RepositoryStatus,
    TicketState,
    TicketStatus,
    TranscriptMessage,
    WorkerStatus,
)


class Overview(TypedDict):
    jobs: Sequence[JobSummary]
    queues: Sequence[QueueState]
    workers: Sequence[WorkerStatus]
    next: NotRequired[str]


class Tickets(TypedDict):
    tickets: Sequence[TicketStatus]
    repositories: Sequence[RepositoryStatus]
    outcomes: MergeRecord


class Log(TypedDict):
    events: Sequence[dict[str, Any]]
    calls: Sequence[ModelCall]
    transcripts: NotRequired[Sequence[TranscriptMessage]]
    next: NotRequired[str]


class Diff(TypedDict):
    job: str
    diff: str


class Plan(TypedDict):
    job: str
    plan: str


class Error(TypedDict):
    code: str
    message: str


class Failure(TypedDict):
    error: Error


@dataclass(frozen=True)
class Answered(JobStatus):
    relied: list[str]


def overview(jobs: Sequence[JobSummary], fleet: FleetStatus) -> Overview:
    return Overview(jobs=jobs, queues=fleet.queues, workers=fleet.workers)


def tickets(client: Client, limit: int, states: Sequence[str], repo: str | None) -> Tickets:
    return Tickets(
        tickets=client.tickets(limit, states=states or tuple(TicketState), repo=repo),
        repositories=[one for one in client.repositories() if repo in (None, one.name)],
        outcomes=MergeRecord.of(client.ticket_outcomes(repo)),
    )


def log(events: Sequence[JobEvent], calls: Sequence[ModelCall], messages: Sequence[TranscriptMessage] | None) -> Log:
    document = Log(events=list(map(_event, events)), calls=calls)
    if messages is not None:
        document["transcripts"] = messages
    return document


def diff(job: JobStatus, patch: bytes) -> Diff:
    return Diff(job=job.job, diff=patch.decode(errors="replace"))


def error(code: str, message: str) -> Failure:
    return Failure(error=Error(code=code, message=message))


def _event(event: JobEvent) -> dict[str, Any]:
    return {name: value for name, value in vars(event).items() if name not in ("id", "data")} | event.data
