"""A job's page with its decisions, and the pages below it: transcripts, diffs and checks' output."""

import json
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Request, Response

from tierwork.config.text import dollars
from tierwork.orchestrator import JOB_ENDED, Client, TierworkError, TranscriptMessage
from tierwork.server import forms
from tierwork.server.access import SignedIn
from tierwork.server.html import html

MESSAGES_PER_PAGE = 40
REDRAW_SECONDS = 30  # durations and the timeline move on while nothing happens

Action = Literal["approve", "push", "reject", "answer", "tell", "retry", "skip", "resume", "budget", "cancel"]
Number = Annotated[int, Query(ge=0, le=2**31 - 1)]

router = APIRouter(prefix="/jobs/{job}", include_in_schema=False)


@dataclass(frozen=True)
class Block:
    """A part of a message, as a transcript shows it."""

    kind: Literal["text", "thinking", "call", "result", "error"]
    title: str
    text: str


@router.get("")
def job_page(request: Request, client: SignedIn, job: str, since: str | None = None) -> Response:
    version = _version(client, job)  # read first, so that a change during the rendering is not missed
    if version == since:
        return Response(status_code=204)
    page = partial(_job_page, request, client, job, version)
    return page() if since else forms.with_receipt(request, client, page)


@router.post("")
def decide(
    request: Request, fields: forms.Fields, client: SignedIn, job: str, action: Action, on: str = ""
) -> Response:
    """`on` is the question or the subtask. The action's own fields are named after both, as in `text answer Q-001`."""
    id, name = client.console.job_id(job), f"{action} {on}" if on else action
    used = [f"text {name}", f"seen {name}", "choice", *(["subtask"] if action == "tell" else [])]
    try:
        return forms.once(
            request, client, fields, used, lambda: forms.Done(f"/jobs/{id}", _act(client, id, action, on, name, fields))
        )
    except TierworkError as error:
        return _job_page(request, client, id, _version(client, id), **forms.refused(error, fields))


def _act(client: Client, job: str, action: Action, on: str, name: str, fields: Mapping[str, str]) -> str:
    """Returns the confirmation. It says what was done and promises nothing, so that it stays true."""
    text, seen = fields.get(f"text {name}", ""), [fields.get(f"seen {name}", "")]  # with none, the form is out of date
    before = client.details(job)
    if action in ("resume", "cancel") and before.status.state in JOB_ENDED:
        raise TierworkError("wrong-state", f"Nothing was done: the job has ended already ({before.status.state}).")
    resumed = "You resumed the job." if before.on_fleet else "You handed the job to the fleet."
    answer = {"yes": "yes", "no": f"No. {text}"}.get(fields.get("choice", ""), text)
    usd = forms.dollars(text) if action == "budget" else 0
    actions: dict[Action, tuple[Callable[[], object], str]] = {
        "approve": (lambda: client.approve(job, seen=seen), "You approved the plan."),
        "push": (lambda: client.approve(job, seen=seen), "You approved the push."),
        "reject": (lambda: client.reject(job, text, seen=seen), "You sent the plan back to the planner."),
        "answer": (lambda: client.answer(job, {on: answer}, seen=seen), f"You answered {on}."),
        "tell": (lambda: client.tell(job, text, fields.get("subtask") or None), "You added to the task."),
        "retry": (lambda: client.resume(job, retry=[on], seen=seen), f"You asked for another try of {on}."),
        "skip": (lambda: client.resume(job, skip=[on], seen=seen), f"You skipped {on}."),
        "resume": (lambda: client.resume(job, seen=seen), resumed),
        "budget": (lambda: client.resume(job, budget_usd=usd, seen=seen), f"You set the budget to {dollars(usd)}."),
        "cancel": (lambda: client.cancel(job, comment=text, seen=seen), "You cancelled the job."),
    }
    act, confirmation = actions[action]
    act()
    return confirmation


def _version(client: Client, job: str) -> str:
    return f"{client.version(job)}-{time.time() // REDRAW_SECONDS:.0f}"


def _job_page(request: Request, client: Client, job: str, version: str, code: int = 200, **form: Any) -> Response:
    page = client.page(job)
    status = page.details.status
    values = {"page": page, "details": page.details, "status": status, "ended": status.state in JOB_ENDED}
    has_fleet = bool(client.console.settings.broker_url)  # the console itself runs no job
    return html(request, "job", code, **values, **form, version=version, has_fleet=has_fleet)


@router.get("/change")
def change(
    request: Request,
    client: SignedIn,
    job: str,
    subtask: str | None = None,
    attempt: Number = 0,
    file: str | None = None,
    start: Number = 0,
) -> Response:
    """The job's change or an attempt's: its files from `start` on, or else the lines of one `file`."""
    id = client.console.job_id(job)
    values = {"url": f"/jobs/{id}", "of": {"subtask": subtask, "attempt": attempt} if subtask else {}}
    if file is None:
        files = client.console.changed_files(id, subtask, attempt, start)
        return html(request, "change", **values, file=None, change=files)
    return html(request, "change", **values, file=client.console.changed_lines(id, subtask, attempt, file, start))


@router.get("/output")
def output(request: Request, client: SignedIn, job: str, event: Number) -> Response:
    found, printed = client.console.output(client.console.job_id(job), event)
    return html(request, "output", event=found, output=printed)


@router.get("/transcript")
def transcript(
    request: Request,
    client: SignedIn,
    job: str,
    subtask: str,
    page: Annotated[int, Query(ge=1, le=10**6)] = 1,
    since: str | None = None,
) -> Response:
    if (version := client.version(job)) == since:
        return Response(status_code=204)
    offset, status = (page - 1) * MESSAGES_PER_PAGE, client.status(job)
    messages = client.transcript(job, subtask, offset=offset, limit=MESSAGES_PER_PAGE + 1)
    return html(
        request,
        "transcript",
        status=status,
        subtask=subtask,
        messages=[(message, list(_blocks(message))) for message in messages[:MESSAGES_PER_PAGE]],
        page=page,
        has_more=len(messages) > MESSAGES_PER_PAGE,
        ended=status.state in JOB_ENDED,
        version=version,
    )


@router.get("/plan")
def plan(client: SignedIn, job: str) -> Response:
    return Response(client.plan(job), media_type="text/plain")


@router.get("/diff")
def diff(client: SignedIn, job: str) -> Response:
    return Response(client.diff(job), media_type="text/plain")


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
