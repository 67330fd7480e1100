"""Shows a job as it runs: a live view on a terminal, and otherwise a line per event."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from typing import TYPE_CHECKING

from tierwork.cli import terminal
from tierwork.cli.terminal import duration, one_line
from tierwork.config.errors import TierworkError
from tierwork.config.schema import TIERS
from tierwork.config.text import dollars, plain, whole_sentences
from tierwork.orchestrator import Client, JobDetails, JobEvent
from tierwork.orchestrator.client import OnEvents
from tierwork.orchestrator.model.states import ACTIVE, FINAL, JOB_MOVING, PLAN, PREFLIGHT, EventKind, SubtaskState
from tierwork.orchestrator.reports.details import SubtaskProgress

if TYPE_CHECKING:
    from rich.console import RenderableType

# The event that follows one of these always says the same.
_ROUTINE = (EventKind.JOB, EventKind.HANDED_IN, EventKind.ACCEPTED)
_NOTABLE = (
    EventKind.WARNING,
    EventKind.INSTALLING,
    EventKind.SETUP,
    EventKind.FLAKY,
    EventKind.REJECTED,
    EventKind.PROMOTED,
    EventKind.CONFLICT,
    EventKind.LOST,
    EventKind.SPLIT,
    EventKind.ROUTE,
    EventKind.ASSUMPTION,
    EventKind.API_ERROR,
    EventKind.REFUSAL,
    EventKind.REVISED,
    EventKind.TOLD,
)
_WORDING: dict[str, str] = {
    EventKind.CLAIMED: "started on {text}",
    EventKind.CHECK_WITHOUT_CHANGE: "without the change: {text}",
    EventKind.LAYER_DONE: "{text}",
    EventKind.JOB_DONE: "job {text}",
}
_STARTED: dict[str | None, str] = {
    PLAN: "started planning",
    PREFLIGHT: "started on the untouched workspace",
    FINAL: "started on the job's whole result",
}
_COLOURS: dict[str, str] = {
    SubtaskState.DONE: "green",
    SubtaskState.RUNNING: "cyan",
    SubtaskState.REVIEWING: "blue",
    SubtaskState.WAITING: "yellow",
    SubtaskState.FAILED: "red",
}


def event_line(event: JobEvent, *, whole: bool = False) -> str:
    clock = f"{datetime.fromisoformat(event.time).astimezone():%H:%M:%S}"
    if event.event == EventKind.CLAIMED and event.text not in TIERS:
        return f"{clock} {event.subtask} {_STARTED.get(event.subtask, 'is being checked')}"
    text = event.text if whole else whole_sentences(event.text, 600, "`tierwork log`")
    words = in_words(event.event, " ".join(plain(text).split()))
    by = event.data.get("by") and f"(by {one_line(event.data['by'])})"
    return " ".join(filter(None, [clock, event.subtask, words, by]))


def in_words(kind: str, text: str) -> str:
    return _WORDING.get(kind, "{kind}: {text}" if text else "{kind}").format(kind=kind.replace("_", " "), text=text)


def is_routine(event: JobEvent) -> bool:
    return event.event in _ROUTINE


def is_notable(event: JobEvent) -> bool:
    """Whether it stays on the screen above a live view."""
    return event.event in _NOTABLE or bool(event.data.get("final"))


def activity(details: JobDetails) -> str:
    """What the job's agents and steps are in the middle of."""
    return one_line("; ".join(f"{row.id} is busy: {row.activity}" for row in details.progress if row.activity))


@contextmanager
def watching(client: Client, job_id: str, after: int = 0) -> Iterator[OnEvents]:
    """Shows the events after the one with this id."""
    if terminal.stream().isatty():
        with _live(client, job_id, after) as watch:
            yield watch
        return
    next_look, said = time.monotonic() + 5, None

    def print_events(events: Sequence[JobEvent]) -> None:
        nonlocal next_look, said
        for event in events:
            if event.id > after and not is_routine(event):
                terminal.say(event_line(event))
            next_look = time.monotonic() + 5
        if time.monotonic() > next_look:  # silence may mean a long command, or a queue with no worker
            next_look = time.monotonic() + 15
            with suppress(TierworkError):  # a database outage must not end the wait
                details = client.details(job_id)
                if (news := details.status.reason or activity(details)) and news != said:
                    terminal.say(said := news)

    yield print_events


@contextmanager
def _live(client: Client, job_id: str, after: int) -> Iterator[OnEvents]:
    from rich.console import Console
    from rich.live import Live

    console = Console(file=terminal.stream(), markup=False, highlight=False, emoji=False)
    next_draw = 0.0

    def draw() -> None:
        with suppress(TierworkError):  # during a database outage, the last picture stays
            live.update(_render(client.details(job_id), console.height - 5), refresh=True)

    def redraw(events: Sequence[JobEvent]) -> None:
        nonlocal next_draw
        for event in events:
            if event.id > after and is_notable(event):
                console.print(event_line(event), style="dim")
        if (started := time.monotonic()) >= next_draw:
            draw()
            next_draw = started + max(0.25, 10 * (time.monotonic() - started))  # a huge job is drawn less often

    with Live(console=console, auto_refresh=False) as live:
        yield redraw
        draw()


def _render(details: JobDetails, height: int) -> "RenderableType":
    from rich.console import Group
    from rich.table import Column, Table
    from rich.text import Text

    job = details.status
    done = sum(subtask.state == SubtaskState.DONE for subtask in job.subtasks)
    facts = [
        f"Job {job.job} {job.state}",
        f"{done}/{len(job.subtasks)} done",
        duration(details.seconds),
        f"{dollars(job.cost_usd)} of {dollars(details.budget_usd)}",
    ]
    names = ("Layer", "Subtask", "State", "Tier", "Time", "Cost")
    columns = [*(Column(name, no_wrap=True) for name in names), Column("", no_wrap=True, ratio=1)]
    grid = Table(*columns, box=None, pad_edge=False, expand=True, header_style="dim")
    rows = [row for row in details.progress if not (row.is_step and row.state == SubtaskState.DONE)]
    urgent = {row.id for row in sorted(rows, key=_urgency)[: max(height, 3)]}
    for row in rows:
        if row.id in urgent:
            cells = [Text(one_line(cell, 200)) for cell in _cells(row)]
            cells[2].stylize(_COLOURS.get(row.state, "dim"))
            grid.add_row(*cells)
    notes = []
    if len(rows) > len(urgent):
        notes.append(f"and {len(rows) - len(urgent)} more")
    if job.reason and job.state in JOB_MOVING:
        notes.append(job.reason)
    return Group(Text(" · ".join(facts), style="bold"), grid, *(Text(one_line(note), style="yellow") for note in notes))


def _urgency(row: SubtaskProgress) -> int:
    if row.state in (*ACTIVE, SubtaskState.WAITING, SubtaskState.FAILED):
        return 0
    return 1 if row.state == SubtaskState.PENDING else 2


def _cells(row: SubtaskProgress) -> list[object]:
    return [
        "" if row.is_step else row.layer,
        one_line(row.id, 24),
        row.state,
        "→".join(row.tiers),
        "" if row.seconds is None else duration(row.seconds),
        "" if row.seconds is None else dollars(row.cost_usd),
        row.activity or (f"(changed no file) {row.name}" if row.changed_nothing else row.name),
    ]
