"""The JSON API. A route takes its command's flags, and answers with what that command prints."""

from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import APIRouter, Depends, Query, Request
from fastapi.responses import JSONResponse
from pydantic import AfterValidator, ConfigDict, Field, PositiveFloat

from tierwork.config.schema import OneOrMany, StrictModel
from tierwork.config.text import json_text
from tierwork.orchestrator import MAX_TASK_CHARS, Client, JobState, JobStatus, TicketState, TierworkError
from tierwork.server import documents
from tierwork.server.access import BEARER, SignedIn

MAX_PAGE = 1000


class Document(JSONResponse):
    """FastAPI's own encoder fails on a path that is not UTF-8, which the commands' encoder escapes."""

    def render(self, content: Any) -> bytes:
        return json_text(content).encode()


def _storable(text: str) -> str:
    if any(char == "\0" or "\ud800" <= char <= "\udfff" for char in text):
        raise ValueError("it holds a NUL or half of a surrogate pair, so it is not text")
    return text


Text = Annotated[str, AfterValidator(_storable)]
Texts = Annotated[list[Text], OneOrMany, Field(max_length=MAX_PAGE)]
Limit = Annotated[int, Field(ge=1, le=MAX_PAGE)]


class Input(StrictModel):
    model_config = ConfigDict(defer_build=False)  # FastAPI warns of a model that is built late


class JobsQuery(Input):
    waiting: bool = False
    limit: Limit = 20
    before: Text | None = None
    q: Text = Field(default="", description="Words of the task, in any letter case.")
    state: list[JobState] = Field(default=[])
    by: Text | None = None
    repo: Text | None = None


class TicketsQuery(Input):
    limit: Limit = 100
    state: list[TicketState] = Field(default=[])
    repo: Text | None = None


class Start(Input):
    repo: Text = Field(description="Its name in the operator's settings.")
    task: Text | None = None
    issue: int | None = Field(default=None, strict=True, ge=1, lt=10**9)
    budget: PositiveFloat | None = Field(default=None, strict=True, description="In USD.")
    yes: bool = Field(default=False, description="Approves the plan in advance, unless its risk needs a person.")


class SubtaskQuery(Input):
    subtask: Text | None = None


class LogQuery(SubtaskQuery):
    offset: Annotated[int, Field(ge=0, le=10**9)] = 0
    limit: Limit = MAX_PAGE


class Decision(Input):
    seen: list[Text] | None = Field(
        default=None,
        description="Values of the job's `versions`. The decision is refused if its own is not among them.",
    )


class Approve(Decision):
    category: Text | None = None
    plan: Text | None = Field(default=None, description="Refused: the server opens no file that a request names.")


class Reject(Decision):
    comment: Text


class Cancel(Decision):
    comment: Text = ""


class Answer(Decision):
    answers: dict[Text, Text]
    revise: bool = False


class Tell(Input):
    text: Text
    subtask: Text | None = None


class Resume(Decision):
    retry: Texts = Field(default=[])
    skip: Texts = Field(default=[])
    budget: PositiveFloat | None = Field(default=None, strict=True, description="The new total, in USD.")
    set: Texts = Field(default=[], description="Limits and policies of the job, each as KEY=VALUE.")


router = APIRouter(prefix="/api", dependencies=[Depends(BEARER)], responses={"default": {"model": documents.Failure}})


@router.get("/openapi.json", include_in_schema=False)
def openapi(request: Request) -> Document:
    return Document(request.app.openapi())


@router.get("/jobs", response_model=documents.Overview)
def jobs(client: SignedIn, request: Request, query: Annotated[JobsQuery, Query()]) -> Document:
    """The latest jobs, the queues and the workers. If there are older jobs, `next` is the path of their page."""
    filters: dict[str, Any] = {"needs_person": query.waiting, "words": query.q, "by": query.by, "repo": query.repo}
    found = client.jobs(query.limit + 1, states=query.state or tuple(JobState), before=query.before, **filters)
    document = documents.overview(found[: query.limit], client.fleet())
    if len(found) > query.limit:
        document["next"] = _next_page(request, before=found[-2].job)
    return Document(document)


@router.post("/jobs", response_model=JobStatus)
def start(client: SignedIn, body: Start) -> Document:
    """Starts a job from a task or an issue. Its work ends in a pull request."""
    return Document(start_job(client, body))


def start_job(client: Client, wanted: Start) -> JobStatus:
    """The client would refuse these two as well, but by naming a command's flags."""
    task = (wanted.task or "").strip()
    if not task and not wanted.issue:
        raise TierworkError("invalid-option", "Give a task, an issue's number, or both.")
    if len(task) > MAX_TASK_CHARS:
        raise TierworkError("invalid-option", f"A task may have {MAX_TASK_CHARS:,} characters. Say it in fewer.")
    return client.submit(task, repo=wanted.repo, issue=wanted.issue, budget_usd=wanted.budget, yes=wanted.yes, pr=True)


@router.get("/tickets", response_model=documents.Tickets)
def tickets(client: SignedIn, query: Annotated[TicketsQuery, Query()]) -> Document:
    """The latest tickets, with their pull requests and CI."""
    return Document(documents.tickets(client, query.limit, query.state, query.repo))


@router.get("/jobs/{job}", response_model=JobStatus)
def status(client: SignedIn, job: str) -> Document:
    """One job. Any unique start of its id will do."""
    return Document(client.status(job))


@router.get("/jobs/{job}/events", response_model=documents.Log)
def events(client: SignedIn, request: Request, job: str, query: Annotated[LogQuery, Query()]) -> Document:
    """Events and calls; for a subtask, its transcripts too. If any list has more, `next` is the next page's path."""
    subtask, limit, end = query.subtask, query.limit, query.offset + query.limit
    page = {"offset": query.offset, "limit": limit + 1}
    found, calls = client.events(job, subtask, **page), client.calls(job, subtask, **page)
    messages = client.transcript(job, subtask, **page) if subtask else []
    document = documents.log(found[:limit], calls[:limit], messages[:limit] if subtask else None)
    if max(len(found), len(calls), len(messages)) > limit:
        document["next"] = _next_page(request, offset=end)
    return Document(document)


@router.get("/jobs/{job}/plan", response_model=documents.Plan)
def plan(client: SignedIn, job: str) -> Document:
    """The plan that `approve` would accept, as YAML."""
    return Document(documents.Plan(job=client.status(job).job, plan=client.plan(job)))


@router.get("/jobs/{job}/diff", response_model=documents.Diff)
def diff(client: SignedIn, job: str, query: Annotated[SubtaskQuery, Query()]) -> Document:
    """The job's change, or one subtask's, even if that was rejected."""
    return Document(documents.diff(client.status(job), client.diff(job, query.subtask)))


@router.post("/jobs/{job}/approve", response_model=JobStatus)
def approve(client: SignedIn, job: str, body: Approve | None = None) -> Document:
    """Accepts the job's plan."""
    body = body or Approve()
    return Document(client.approve(job, body.plan, body.category, seen=body.seen))


@router.post("/jobs/{job}/reject", response_model=JobStatus)
def reject(client: SignedIn, job: str, body: Reject) -> Document:
    """Sends the plan back to the planner, with a comment that the next plan must meet."""
    return Document(client.reject(job, body.comment, seen=body.seen))


@router.post("/jobs/{job}/answer", response_model=documents.Answered)
def answer(client: SignedIn, job: str, body: Answer) -> Document:
    """Records answers by question id."""
    relied = client.answer(job, body.answers, revise=body.revise, seen=body.seen)
    return Document(documents.Answered(**vars(client.status(job)), relied=relied))


@router.post("/jobs/{job}/tell", response_model=JobStatus)
def tell(client: SignedIn, job: str, body: Tell) -> Document:
    """Adds to the job's task, or only to one subtask's."""
    return Document(client.tell(job, body.text, body.subtask))


@router.post("/jobs/{job}/resume", response_model=JobStatus)
def resume(client: SignedIn, job: str, body: Resume | None = None) -> Document:
    """Lets a job that waits or was stopped go on. It does not wait for the job."""
    body = body or Resume()
    status = client.resume(
        job, retry=body.retry, skip=body.skip, budget_usd=body.budget, settings=body.set, seen=body.seen
    )
    return Document(status)


@router.post("/jobs/{job}/cancel", response_model=JobStatus)
def cancel(client: SignedIn, job: str, body: Cancel | None = None) -> Document:
    """Stops the job for good. What was accepted is kept."""
    body = body or Cancel()
    return Document(client.cancel(job, comment=body.comment, seen=body.seen))


def _next_page(request: Request, **position: object) -> str:
    kept = [pair for pair in request.query_params.multi_items() if pair[0] not in position]
    return f"{request.scope['raw_path'].decode('latin-1')}?{urlencode([*kept, *position.items()])}"
