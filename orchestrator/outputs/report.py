"""A job as one HTML page that needs no script and fetches nothing."""

import base64
import hashlib
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tierwork.config.errors import TierworkError
from tierwork.config.secrets import redact
from tierwork.config.text import counted, dollars, plain
from tierwork.orchestrator.domain.states import EventKind, SubtaskState
from tierwork.orchestrator.outputs import changes, templates
from tierwork.orchestrator.outputs.claims import claims
from tierwork.orchestrator.outputs.evidence import Evidence
from tierwork.orchestrator.outputs.pages import evidence_by_attempt
from tierwork.orchestrator.outputs.report_diffs import Diff, read_diff
from tierwork.orchestrator.outputs.report_graph import Graph
from tierwork.orchestrator.outputs.report_timeline import SETBACKS, Timeline
from tierwork.orchestrator.outputs.status import status_of
from tierwork.orchestrator.store import queries, usage
from tierwork.orchestrator.store.queries import JobView
from tierwork.orchestrator.store.tables import Event, Subtask
from tierwork.orchestrator.store.transactions import Store

if TYPE_CHECKING:
    from jinja2 import Environment

MOST_SUBTASKS, MOST_ATTEMPT_DIFFS = 200, 100
JOB_DIFF_LINES, ATTEMPT_DIFF_LINES = 6000, 200
_SIGNATURE = b'<meta name="generator" content="Tierwork">'


def write(store: Store, job_id: str, file: Path | None = None) -> Path:
    """Returns where it went. In the job's output folder, it replaces only an earlier report."""
    events = queries.events_after(store, job_id)[1]
    view = queries.job_view(store, job_id)  # read second, so that it knows every subtask that the events name
    path = file or Path(view.job.request.output_dir, "report.html")
    try:
        if not file and path.exists() and _SIGNATURE not in path.read_bytes():
            raise TierworkError("output-folder", f"{path} is not Tierwork's to replace. Name a file with --output.")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(_page(store, view, events), encoding="utf-8")
    except OSError as error:
        message = f"Cannot write {path}: {error.strerror}. Name another file with --output."
        raise TierworkError("output-folder", message) from error
    return path


def _page(store: Store, view: JobView, events: Sequence[Event]) -> str:
    timeline, evidence = Timeline(view, events), Evidence(view)
    critical = dict.fromkeys(span.subtask for span in timeline.critical)
    notable = sorted(view.subtasks, key=lambda one: _display_rank(view, one, one.id in critical))
    detailed = notable[:MOST_SUBTASKS]
    steps = [step for step in view.steps if view.attempts[step.id]]
    change, attempt_diffs = _diffs(store, view, detailed)
    jinja = _environment()
    style = templates.render(jinja, "report.css")
    return templates.render(
        jinja,
        "report.html",
        style=style,
        style_hash=base64.b64encode(hashlib.sha256(style.encode()).digest()).decode(),
        view=view,
        job=view.job,
        status=status_of(view),
        states=Counter(one.state for one in view.subtasks),
        warnings=[event.text for event in events if event.kind == EventKind.WARNING],
        graph=Graph(view.layers, {one.id: place for place, one in enumerate(notable)}),
        timeline=timeline,
        critical=critical,
        setbacks=SETBACKS,
        costs={
            "Tier": usage.summarize(store, "tier", view.job.id),
            "Role": usage.summarize(store, "role", view.job.id),
        },
        claims=claims(evidence),
        final_checks=evidence.commands,
        detailed=sorted(detailed, key=lambda one: (one.layer, one.position)),
        steps=sorted(steps, key=lambda step: view.attempts[step.id][0].started_at),
        anchors={one.id: f"s{number}" for number, one in enumerate([*detailed, *steps])},
        seen=evidence_by_attempt(events),
        change=change,
        attempt_diffs=attempt_diffs,
    )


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
    with changes.repository(store, job) as commits:
        whole = b"" if job.start == job.head else commits.diff(job.start, job.head)
        return read_diff(whole, JOB_DIFF_LINES), {
            (id, number): read_diff(commits.diff(old, new), ATTEMPT_DIFF_LINES)
            for id, number, old, new in changed[:MOST_ATTEMPT_DIFFS]
        }


def _environment() -> "Environment":
    filters = {
        "usd": dollars,
        "number": "{:,}".format,
        "of": counted,
        "clock": lambda at: f"{datetime.fromtimestamp(at, UTC):%Y-%m-%d %H:%M:%S} UTC",
        "duration": _duration,
    }
    return templates.environment(filters, autoescape=True, finalize=_text)


def _text(value: Any) -> Any:
    """Every value goes through this before it is escaped. Only the templates' own markup is no plain `str`."""
    return plain(redact(value)) if type(value) is str else value


def _duration(seconds: float) -> str:
    if seconds < 59.5:
        return f"{round(seconds, 1 if seconds < 10 else None):g} s"
    minutes, seconds = divmod(round(seconds), 60)
    units = {"h": minutes // 60, "min": minutes % 60, "s": seconds if minutes < 60 else 0}
    return " ".join(f"{count} {unit}" for unit, count in units.items() if count)
