"""The pages about all jobs: the first page, the search, the tickets, the spend, and starting a job."""

import time
from collections.abc import Mapping
from functools import partial
from typing import Annotated, Any, Literal
from urllib.parse import urlencode

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel

from tierwork.orchestrator import (
    JOB_ENDED,
    JOB_MOVING,
    TICKET_ACTIVE,
    Client,
    JobState,
    Period,
    TicketState,
    TierworkError,
)
from tierwork.server import api, forms
from tierwork.server.access import SignedIn
from tierwork.server.api import Text
from tierwork.server.html import html

JOBS_PER_PAGE, ROWS_PER_LIST, MOST_TICKETS = 20, 10, 100
# Beside the states themselves.
GROUPS = {"": tuple(JobState), "needs": tuple(JobState), "moving": JOB_MOVING, "ended": JOB_ENDED}

router = APIRouter(include_in_schema=False)


class Search(BaseModel):
    q: Text = ""
    state: Literal["", "needs", "moving", "ended"] | JobState = ""
    by: Text = ""
    repo: Text = ""
    before: Text | None = None
    after: Text | None = None


@router.get("/")
def overview(request: Request, client: SignedIn) -> Response:
    """Each list has one row more than the page shows, if there are more."""
    return html(
        request,
        "overview",
        waiting=client.jobs(JOBS_PER_PAGE + 1, needs_person=True),
        moving=client.jobs(ROWS_PER_LIST + 1, states=JOB_MOVING),
        ended=client.jobs(ROWS_PER_LIST + 1, states=JOB_ENDED),
        tickets=client.tickets(ROWS_PER_LIST + 1, states=TICKET_ACTIVE),
        repositories=client.repositories(),
        fleet=client.fleet(),
        spent_today=client.spent_today(),
        estimated_today=client.console.estimated_today(),
        now=time.time(),
    )


@router.get("/jobs")
def search(request: Request, client: SignedIn, query: Annotated[Search, Query()]) -> Response:
    goes_back = bool(query.after and not query.before)
    found = client.jobs(
        JOBS_PER_PAGE + 1,
        states=GROUPS.get(query.state, [query.state]),
        needs_person=query.state == "needs",
        words=query.q,
        by=query.by.strip(),
        repo=query.repo,
        before=query.before,
        after=query.after,
    )
    jobs, has_more = found[-JOBS_PER_PAGE:] if goes_back else found[:JOBS_PER_PAGE], len(found) > JOBS_PER_PAGE
    has_newer, has_older = (has_more, True) if goes_back else (bool(query.before), has_more)
    filters = query.model_dump(exclude={"before", "after"}, exclude_defaults=True)
    return html(
        request,
        "search",
        jobs=jobs,
        query=query,
        newer=jobs and has_newer and f"/jobs?{urlencode(filters | {'after': jobs[0].job})}",
        older=jobs and has_older and f"/jobs?{urlencode(filters | {'before': jobs[-1].job})}",
        people=sorted(request.app.state.access.tokens()),
        repositories=client.repositories(),
        now=time.time(),
    )


@router.get("/tickets")
def tickets(request: Request, client: SignedIn, state: TicketState | Literal[""] = "", repo: Text = "") -> Response:
    found = client.tickets(MOST_TICKETS, states=[state] if state else tuple(TicketState), repo=repo)
    choices = {"states": list(TicketState), "repositories": client.repositories()}
    return html(request, "tickets", tickets=found, most=MOST_TICKETS, state=state, repo=repo, **choices)


@router.get("/spend")
def spend(request: Request, client: SignedIn, period: Period = "quarter", repo: Text = "") -> Response:
    report = client.console.spend(period, repo or None, time.time())
    return html(request, "spend", report=report, period=period, repo=repo, repositories=client.repositories())


@router.get("/start")
def start_page(request: Request, client: SignedIn, like: str | None = None) -> Response:
    """`like` is a job whose task the form begins with."""
    if like and (earlier := client.status(like)):
        return _start_page(request, client, typed={"repo": earlier.repo, "text task": earlier.task})
    return forms.with_receipt(request, client, partial(_start_page, request, client))


@router.post("/start")
def start(request: Request, fields: forms.Fields, client: SignedIn) -> Response:
    try:
        used = ("repo", "text task", "issue", "budget", "yes")
        return forms.once(request, client, fields, used, partial(_start, client, fields))
    except TierworkError as error:
        return _start_page(request, client, **forms.refused(error, fields))


def _start(client: Client, fields: Mapping[str, str]) -> forms.Done:
    issue, budget = fields.get("issue", "").strip().removeprefix("#"), fields.get("budget", "").strip()
    if issue and not (issue.isascii() and issue.isdecimal() and len(issue) < 10 and int(issue)):
        raise TierworkError("invalid-option", "Give the issue by its number, such as 12.")
    wanted = api.Start(
        repo=fields.get("repo", ""),
        task=fields.get("text task"),
        issue=int(issue) if issue else None,
        budget=forms.dollars(budget) if budget else None,
        yes="yes" in fields,
    )
    return forms.Done(f"/jobs/{api.start_job(client, wanted).job}", "You started the job.")


def _start_page(request: Request, client: Client, code: int = 200, **form: Any) -> Response:
    settings = client.console.settings
    values = {"repositories": client.repositories(), "budget_usd": settings.job.budget_usd}
    return html(request, "start", code, **values, **form, has_fleet=bool(settings.broker_url))
