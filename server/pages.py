"""The console's pages and forms. They work without the script, which only keeps them up to date."""

import json
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib.resources import files
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Form, Query, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from pydantic import BaseModel, field_validator

from tierwork.config.rendering import html_environment, render
from tierwork.orchestrator import Client, JobSummary, TierworkError, TranscriptMessage
from tierwork.server import access
from tierwork.server.access import SignedIn

JOBS_PER_PAGE, MESSAGES_PER_PAGE = 20, 40
ENDED = ("succeeded", "partial", "failed", "cancelled")
MOVING = ("planning", "running")
LISTS = {"waiting": ("waiting", *MOVING), "running": MOVING, "finished": ENDED}

Action = Literal["approve", "reject", "answer", "decline", "tell", "retry", "skip", "resume", "budget", "cancel"]

router = APIRouter(include_in_schema=False)


class Fields(BaseModel):
    """What a form on a job's page sends."""

    text: str = ""
    question: str = ""
    subtask: str = ""
    seen: str = ""  # the version that the page showed; a form without one is out of date

    @field_validator("text")
    @classmethod
    def _unix_line_ends(cls, text: str) -> str:
        return text.replace("\r\n", "\n")


@dataclass(frozen=True)
class Refusal:
    """A form that was not accepted, so that the page can show it again as it was typed."""

    action: Action
    fields: Fields
    message: str


@dataclass(frozen=True)
class JobList:
    jobs: list[JobSummary]
    has_more: bool


@dataclass(frozen=True)
class Block:
    """A part of a message, as a transcript shows it."""

    kind: Literal["text", "thinking", "call", "result", "error"]
    title: str
    text: str


@router.get("/")
def overview(
    client: SignedIn, only: Literal["waiting", "running", "finished"] | None = None, before: str | None = None
) -> Response:
    lists = {}
    for name in [only] if only else LISTS:
        jobs = client.jobs(JOBS_PER_PAGE + 1, states=LISTS[name], before=before, needs_person=name == "waiting")
        lists[name] = JobList(jobs[:JOBS_PER_PAGE], has_more=len(jobs) > JOBS_PER_PAGE)
    spent = client.spent_today()
    return _html("overview", lists=lists, only=only, fleet=client.fleet(), spent_today=spent, now=time.time())


@router.get("/jobs/{job}")
def job_page(client: SignedIn, job: str, since: str | None = None, done: Action | None = None) -> Response:
    version = client.version(job)  # read first, so that a change during the rendering is not missed
    return Response(status_code=204) if version == since else _job_page(client, job, version, done=done)


@router.post("/jobs/{job}")
def decide(client: SignedIn, job: str, action: Action, fields: Annotated[Fields, Form()]) -> Response:
    id = client.status(job).job
    try:
        _act(client, id, action, fields)
    except TierworkError as error:
        return _job_page(client, id, client.version(id), Refusal(action, fields, str(error)))
    return RedirectResponse(f"/jobs/{id}?done={action}", 303)


@router.get("/jobs/{job}/transcript")
def transcript(
    client: SignedIn, job: str, subtask: str, page: Annotated[int, Query(ge=1, le=10**6)] = 1, since: str | None = None
) -> Response:
    if (version := client.version(job)) == since:
        return Response(status_code=204)
    offset, status = (page - 1) * MESSAGES_PER_PAGE, client.status(job)
    messages = client.transcript(job, subtask, offset=offset, limit=MESSAGES_PER_PAGE + 1)
    return _html(
        "transcript",
        status=status,
        subtask=subtask,
        messages=[(message, list(_blocks(message))) for message in messages[:MESSAGES_PER_PAGE]],
        page=page,
        has_more=len(messages) > MESSAGES_PER_PAGE,
        ended=status.state in ENDED,
        version=version,
    )


@router.get("/jobs/{job}/plan")
def plan(client: SignedIn, job: str) -> Response:
    return Response(client.plan(job), media_type="text/plain")


@router.get("/jobs/{job}/diff")
def diff(client: SignedIn, job: str) -> Response:
    return Response(client.diff(job), media_type="text/plain")


@router.post("/sign-in")
def sign_in(request: Request, token: Annotated[str, Form()] = "", target: Annotated[str, Form()] = "/") -> Response:
    try:
        return access.sign_in(request, token, target)
    except TierworkError as error:
        return _html("sign-in", 401, link_from=request.app.state.access.link_from, target=target, message=str(error))


@router.post("/sign-out")
def sign_out(request: Request) -> Response:
    return access.sign_out(request)


@router.get("/signed-in")
def signed_in(client: SignedIn) -> Response:
    """For a page that asks for no news, to learn that its session has ended."""
    return Response(status_code=204)


@router.get("/console.css")
def style() -> Response:
    return Response(render(html_environment(), "console.css"), media_type="text/css")


@router.get("/console.js")
def script() -> Response:
    return Response((files("tierwork.server") / "console.js").read_bytes(), media_type="text/javascript")


def error_page(request: Request, status: int, error: TierworkError) -> Response:
    if status != 401:
        return _html("error", status, message=str(error))
    path = request.scope["raw_path"].decode("latin-1")
    query = request.url.remove_query_params("token").query
    target = f"{path}?{query}".rstrip("?")
    return _html(
        "sign-in",
        401,
        link_from=request.app.state.access.link_from,
        target=target,
        message=str(error) if "token" in request.query_params else None,
    )


def _act(client: Client, job: str, action: Action, fields: Fields) -> None:
    seen = [fields.seen]
    actions: dict[Action, Callable[[], object]] = {
        "approve": lambda: client.approve(job, seen=seen),
        "reject": lambda: client.reject(job, fields.text, seen=seen),
        "answer": lambda: client.answer(job, {fields.question: fields.text}, seen=seen),
        "decline": lambda: client.answer(job, {fields.question: f"No. {fields.text}"}, seen=seen),
        "tell": lambda: client.tell(job, fields.text, fields.subtask or None),
        "retry": lambda: client.resume(job, retry=[fields.subtask], seen=seen),
        "skip": lambda: client.resume(job, skip=[fields.subtask], seen=seen),
        "resume": lambda: client.resume(job, seen=seen),
        "budget": lambda: client.resume(job, budget_usd=_dollars(fields.text), seen=seen),
        "cancel": lambda: client.cancel(job, seen=seen),
    }
    actions[action]()


def _dollars(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise TierworkError("invalid-option", "The budget must be a number of dollars, such as 12.50.") from None


def _job_page(
    client: Client, job: str, version: str, refusal: Refusal | None = None, done: Action | None = None
) -> Response:
    page = client.page(job)
    status = page.details.status
    values = {"page": page, "details": page.details, "status": status, "ended": status.state in ENDED}
    can_resume = status.waiting_for is not None and client.fleet().has_broker  # the console itself runs no job
    return _html(
        "job", 400 if refusal else 200, **values, version=version, refusal=refusal, done=done, can_resume=can_resume
    )


def _blocks(message: TranscriptMessage) -> Iterator[Block]:
    for block in message.content:
        match block:
            case {"type": "text" | "thinking" as kind}:
                yield Block(kind, "", block[kind])
            case {"name": name, "input": dict(given)}:
                yield Block("call", name, "\n".join(f"{key}: {_readable(value)}" for key, value in given.items()))
            case {"type": "tool_result"}:
                parts = block.get("content", "")
                text = parts if isinstance(parts, str) else "\n".join(one.get("text", "(not text)") for one in parts)
                yield Block("error" if block.get("is_error") else "result", "", text)
            case _:
                yield Block("result", "", f"({block['type'].replace('_', ' ')})")


def _readable(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2)


def _html(name: str, code: int = 200, /, **values: Any) -> Response:
    return HTMLResponse(render(html_environment(), f"console-{name}.html", **values), code)
