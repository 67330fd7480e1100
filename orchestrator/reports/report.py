"""A job in HTML: as one file that needs no script and fetches nothing, or in parts for the console."""

import base64
import hashlib
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from tierwork.config.errors import TierworkError
from tierwork.config.rendering import html_environment, render
from tierwork.orchestrator.engine import versions
from tierwork.orchestrator.model.states import EventKind, JobWait, SubtaskState
from tierwork.orchestrator.reports import pages
from tierwork.orchestrator.reports.claims import claims
from tierwork.orchestrator.reports.details import JobPage, details_of
from tierwork.orchestrator.reports.evidence import EvidenceView
from tierwork.orchestrator.reports.report_diffs import Diff, read_diff
from tierwork.orchestrator.reports.report_graph import Graph
from tierwork.orchestrator.reports.report_timeline import SETBACKS, Timeline
from tierwork.orchestrator.reports.status import status_of
from tierwork.orchestrator.store import job_commits, queries, usage
from tierwork.orchestrator.store.queries import JobView
from tierwork.orchestrator.store.tables import Event, Subtask
from tierwork.orchestrator.store.transactions import Store

MOST_SUBTASKS, MOST_ATTEMPT_DIFFS = 200, 100
JOB_DIFF_LINES, ATTEMPT_DIFF_LINES = 6000, 200
MOST_RECENT_DIFFS = 500
# The console renders a job after each event, and a diff needs the whole snapshot fetched from the database.
_recent_diffs: dict[tuple[str, str, int], Diff] = {}
_SIGNATURE = b'<meta name="generator" content="Tierwork">'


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
    return render(html_environment(), "report.html", style=style, style_hash=style_hash, **_values(store, view, events))


def page(store: Store, job_id: str) -> JobPage:
    events = queries.events_after(store, job_id)[1]
    view = queries.job_view(store, job_id)
    values = _values(store, view, events)
    return JobPage(
        details=details_of(view),
        header=render(html_environment(), "report-header", **values),
        sections=render(html_environment(), "report-sections", **values),
        plan=_as_html(pages.task(view, events)) if view.job.waiting_for == JobWait.APPROVAL else None,
        plan_version=versions.of_approval(view.job, view.subtasks),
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


def _values(store: Store, view: JobView, events: Sequence[Event]) -> dict[str, Any]:
    timeline, evidence = Timeline(view, events), EvidenceView(view)
    critical = dict.fromkeys(span.subtask for span in timeline.critical)
    notable = sorted(view.subtasks, key=lambda one: _display_rank(view, one, one.id in critical))
    detailed = notable[:MOST_SUBTASKS]
    steps = [step for step in view.steps if view.attempts[step.id]]
    change, attempt_diffs = _diffs(store, view, detailed)
    return {
        "view": view,
        "job": view.job,
        "goal": view.job.plan_settings.goal or view.job.request.task or f"Job {view.job.id}",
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


def _display_rank(view: JobView, subtask: Subtask, critical: bool) -> tuple[float, ...]:
    """Where not all subtasks fit, those in trouble or at work come first; then the critical, retried and costly."""
    attempts = view.attempts[subtask.id]
    given_up = subtask.state == SubtaskState.SKIPPED and bool(attempts)
    stuck = given_up or subtask.state in (SubtaskState.FAILED, SubtaskState.WAITING)
    at_work = bool(attempts) and subtask.state != SubtaskState.DONE
    return not stuck, not at_work, not critical, len(attempts) < 2, -sum(attempt.cost_usd for attempt in attempts)


def _diffs(store: Store, view: JobView, subtasks: Sequence[Subtask]) -> tuple[Diff, dict[tuple[str, int], Diff]]:
    """The job's change, and by subtask and number those of the first attempts that made one."""
    job = view.job
    attempts = (attempt for subtask in subtasks for attempt in view.attempts[subtask.id])
    trees = [(one.subtask_id, one.number, one.base, one.work) for one in attempts]
    changed = [(id, number, old, new) for id, number, old, new in trees if old and new and old != new]
    if len(_recent_diffs) > MOST_RECENT_DIFFS:
        _recent_diffs.clear()
    with job_commits.repository(store, job) as commits:

        def between(old: str, new: str, lines: int) -> Diff:
            diff = _recent_diffs.get((old, new, lines)) or read_diff(
                b"" if old == new else commits.diff(old, new), lines
            )
            return _recent_diffs.setdefault((old, new, lines), diff)

        return between(job.unreviewed_since, job.head, JOB_DIFF_LINES), {
            (id, number): between(old, new, ATTEMPT_DIFF_LINES) for id, number, old, new in changed[:MOST_ATTEMPT_DIFFS]
        }
