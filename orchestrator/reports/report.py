"""A job in HTML: as one file that needs no script and fetches nothing, or in parts for the console."""

import base64
import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from tierwork.config.errors import TierworkError
from tierwork.config.rendering import html_environment, render
from tierwork.orchestrator.engine import versions
from tierwork.orchestrator.model.states import EventKind, JobState, JobWait, SubtaskState
from tierwork.orchestrator.model.ticket import TICKET_ACTIVE
from tierwork.orchestrator.reports import pages, report_changes
from tierwork.orchestrator.reports.claims import claims
from tierwork.orchestrator.reports.details import JobPage, details_of
from tierwork.orchestrator.reports.evidence import EvidenceView
from tierwork.orchestrator.reports.offers import offers
from tierwork.orchestrator.reports.report_graph import Graph
from tierwork.orchestrator.reports.report_outputs import Outputs
from tierwork.orchestrator.reports.report_timeline import SETBACKS, Timeline
from tierwork.orchestrator.reports.status import status_of, unserved
from tierwork.orchestrator.reports.tickets import TicketStatus
from tierwork.orchestrator.store import queries, ticket_list, usage
from tierwork.orchestrator.store.queries import JobView
from tierwork.orchestrator.store.tables import Event, Subtask, Ticket
from tierwork.orchestrator.store.transactions import Store

MOST_SUBTASKS = 200
_DECISIONS = {
    EventKind.PLAN_REJECTED: "rejected the plan",
    EventKind.ANSWER: "answered",
    EventKind.TOLD: "added to the task",
}
_SIGNATURE = b'<meta name="generator" content="Tierwork">'


class Decision(NamedTuple):
    by: str | None
    act: str
    words: str
    event: Event


def write(store: Store, job_id: str, file: Path | None = None) -> Path:
    """Returns where it went. In the job's output folder, it replaces only an earlier report."""
    events = queries.events_after(store, job_id)[1]
    view = queries.job_view(store, job_id)  # read second, so that it knows every subtask that the events name
    path = file or Path(view.job.request.destination.output_dir, "report.html")
    try:
        if not file and path.exists() and _SIGNATURE not in path.read_bytes():
            raise TierworkError("output-folder", f"{path} is not Tierwork's to replace. Name a file with --output.")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(_document(store, view, events), encoding="utf-8")
    except OSError as error:
        message = f"Cannot write {path}: {error.strerror}. Name another file with --output."
        raise TierworkError("output-folder", message) from error
    return path


def _document(store: Store, view: JobView, events: Sequence[Event]) -> str:
    style = render(html_environment(), "report.css")
    style_hash = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    values = _values(store, view, events, ticket_list.find(store, view.job.ticket), url=None)
    return render(html_environment(), "report.html", style=style, style_hash=style_hash, **values)


def page(store: Store, job_id: str) -> JobPage:
    events = queries.events_after(store, job_id)[1]
    view = queries.job_view(store, job_id)
    job, ticket = view.job, ticket_list.find(store, view.job.ticket)
    values = _values(store, view, events, ticket, url=f"/jobs/{job.id}")
    may_settle = bool(view.estimates) and view.now < (job.ended_at or view.now) + job.settings.stream_timeout
    return JobPage(
        details=details_of(view),
        header=render(html_environment(), "report-header", **values),
        sections=render(html_environment(), "report-sections", **values),
        plan=_as_html(pages.task(view, events)) if view.job.waiting_for == JobWait.APPROVAL else None,
        plan_version=versions.of_approval(view.job, view.subtasks),
        offers=offers(store, view, ticket),
        may_change=not job.ended_at or may_settle or bool(ticket and ticket.state in TICKET_ACTIVE),
    )


def _as_html(markdown: str) -> str:
    """Without its title, and with headings that fit below a section's."""
    from markdown_it import MarkdownIt  # slow to import, and only the console needs it

    parser = MarkdownIt("commonmark", {"html": False}).disable(["link", "image", "autolink"])
    tokens = parser.parse(markdown.partition("\n")[2] if markdown.startswith("# ") else markdown)
    for token in tokens:
        if token.type.startswith("heading"):
            token.tag = "h3"
    return str(parser.renderer.render(tokens, parser.options, {}))


def _values(
    store: Store, view: JobView, events: Sequence[Event], ticket: Ticket | None, url: str | None
) -> dict[str, Any]:
    """`url` is the job's in the console, below which a page can load what it leaves out."""
    timeline, evidence = Timeline(view, events), EvidenceView(view)
    critical = dict.fromkeys(span.subtask for span in timeline.critical)
    notable = sorted(view.subtasks, key=lambda one: _display_rank(view, one, one.id in critical))
    detailed = notable[:MOST_SUBTASKS]
    steps = [step for step in view.steps if view.attempts[step.id]]
    change, attempt_diffs = report_changes.first_parts(store, view, detailed, on_demand=bool(url))
    return {
        "view": view,
        "job": view.job,
        "url": url,
        "task": (view.job.request.task or view.job.plan_settings.goal or f"Job {view.job.id}").strip(),
        "ticket": ticket and TicketStatus.from_row(ticket),
        "may_start": store.role != "viewer",
        "unserved": unserved(view),
        "decisions": list(_decisions(events)),
        "outputs": Outputs(store),
        "status": status_of(view),
        "states": Counter(one.state for one in view.subtasks),
        "warnings": [event.text for event in events if event.kind == EventKind.WARNING],
        "graph": Graph(view.layers, {one.id: place for place, one in enumerate(notable)}),
        "timeline": timeline,
        "critical": critical,
        "setbacks": SETBACKS,
        "costs": {
            "Tier": usage.summarize(store, "tier", view.job.id),
            "Role": usage.summarize(store, "role", view.job.id),
        },
        "claims": claims(evidence),
        "final_checks": evidence.all_checks,
        "detailed": sorted(detailed, key=lambda one: (one.layer, one.position)),
        "steps": sorted(steps, key=lambda step: view.attempts[step.id][0].started_at),
        "anchors": {one.id: f"subtask-{quote(one.id)}" for one in (*detailed, *steps)},
        "seen": pages.evidence_by_attempt(events),
        "change": change,
        "attempt_diffs": attempt_diffs,
    }


def _decisions(events: Sequence[Event]) -> Iterator[Decision]:
    for event in events:
        by = event.data.get("by")
        if event.kind == EventKind.JOB_DONE and event.data.get("state") == JobState.CANCELLED:
            yield Decision(by, "cancelled it", event.data.get("comment", ""), event)
        elif event.kind == EventKind.APPROVED:
            yield Decision(by, f"approved {event.text}", "", event)
        elif event.kind == EventKind.RESUMED:
            yield Decision(by, "decided" if event.text else "resumed it", event.text, event)
        elif event.kind in _DECISIONS:
            yield Decision(by, _DECISIONS[event.kind], event.text, event)


def _display_rank(view: JobView, subtask: Subtask, critical: bool) -> tuple[float, ...]:
    """Where not all subtasks fit, those in trouble or at work come first; then the critical, retried and costly."""
    attempts = view.attempts[subtask.id]
    given_up = subtask.state == SubtaskState.SKIPPED and bool(attempts)
    stuck = given_up or subtask.state in (SubtaskState.FAILED, SubtaskState.WAITING)
    at_work = bool(attempts) and subtask.state != SubtaskState.DONE
    return not stuck, not at_work, not critical, len(attempts) < 2, -sum(attempt.cost_usd for attempt in attempts)
