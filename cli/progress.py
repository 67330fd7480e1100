"""Shows a job as it runs: a live view on a terminal, and otherwise a line per event."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from tierwork.cli import terminal
from tierwork.cli.terminal import duration, one_line
from tierwork.config.text import dollars
from tierwork.orchestrator.domain.states import ACTIVE
from tierwork.orchestrator.outputs.status import status_of
from tierwork.orchestrator.store import queries
from tierwork.orchestrator.store.queries import JobView
from tierwork.orchestrator.store.tables import Event, Subtask
from tierwork.orchestrator.store.transactions import Store

if TYPE_CHECKING:
    from rich.console import RenderableType

Watch = Callable[[Sequence[Event]], None]
_ROUTINE = ("job", "handed_in", "accepted")  # the next event always says the same
_NOTABLE = (
    "warning",
    "rejected",
    "promoted",
    "conflict",
    "lost",
    "split",
    "route",
    "assumption",
    "api_error",
    "revised",
)
_WORDING = {"claimed": "started on {text}", "layer_done": "{text}", "job_done": "job {text}"}
_COLOURS = {"done": "green", "running": "cyan", "reviewing": "blue", "waiting": "yellow", "failed": "red"}


def event_line(event: Event) -> str:
    clock = time.strftime("%H:%M:%S", time.localtime(event.at))
    return " ".join(filter(None, [clock, event.subtask_id, in_words(event.kind, one_line(event.text))]))


def in_words(kind: str, text: str) -> str:
    return _WORDING.get(kind, "{kind}: {text}" if text else "{kind}").format(kind=kind.replace("_", " "), text=text)


@contextmanager
def watching(store: Store, job_id: str, after: int = 0) -> Iterator[Watch]:
    """Shows the events after the one with this id."""
    if terminal.stream().isatty():
        with _live(store, job_id, after) as watch:
            yield watch
        return
    next_look, said = time.monotonic() + 5, None

    def print_events(events: Sequence[Event]) -> None:
        nonlocal next_look, said
        for event in events:
            if (event.id or 0) > after and event.kind not in _ROUTINE:
                terminal.say(event_line(event))
            next_look = time.monotonic() + 5
        if time.monotonic() > next_look:  # silence may mean that a queue has no worker
            next_look, reason = time.monotonic() + 15, status_of(queries.job_view(store, job_id)).reason
            if reason and reason != said:
                terminal.say(said := reason)

    yield print_events


@contextmanager
def _live(store: Store, job_id: str, after: int) -> Iterator[Watch]:
    from rich.console import Console
    from rich.live import Live

    console = Console(file=terminal.stream(), markup=False, highlight=False, emoji=False)
    next_draw = 0.0

    def redraw(events: Sequence[Event]) -> None:
        nonlocal next_draw
        for event in events:
            if (event.id or 0) > after and event.kind in _NOTABLE:
                console.print(event_line(event), style="dim")
        if (started := time.monotonic()) >= next_draw:
            live.update(_render(queries.job_view(store, job_id), console.height - 5), refresh=True)
            next_draw = started + max(0.25, 10 * (time.monotonic() - started))  # a huge job is drawn less often

    with Live(console=console, auto_refresh=False) as live:
        yield redraw
        live.update(_render(queries.job_view(store, job_id), console.height - 5), refresh=True)


def _render(view: JobView, height: int) -> "RenderableType":
    from rich.console import Group
    from rich.table import Column, Table
    from rich.text import Text

    job, status = view.job, status_of(view)
    done = sum(subtask.state == "done" for subtask in view.subtasks)
    facts = [
        f"Job {job.id} {status.state}",
        f"{done}/{len(view.subtasks)} done",
        duration((job.ended_at or view.now) - job.created_at),
        f"{dollars(job.spent_usd)} of {dollars(job.budget_usd)}",
    ]
    names = ("Layer", "Subtask", "State", "Tier", "Time", "Cost")
    columns = [*(Column(name, no_wrap=True) for name in names), Column("", no_wrap=True, ratio=1)]
    grid = Table(*columns, box=None, pad_edge=False, expand=True, header_style="dim")
    rows = [
        *(step for step in view.steps if step.state != "done"),
        *(row for layer in view.layers for row in layer),
    ]
    urgent = {row.id for row in sorted(rows, key=_urgency)[: max(height, 3)]}
    for row in rows:
        if row.id in urgent:
            cells = [Text(one_line(cell, 200)) for cell in _cells(view, row)]
            cells[2].stylize(_COLOURS.get(row.state, "dim"))
            grid.add_row(*cells)
    notes = [f"and {len(rows) - len(urgent)} more"] * (len(rows) > len(urgent))
    notes += [status.reason] if status.reason and status.state != "waiting" and not job.ended_at else []
    return Group(Text(" · ".join(facts), style="bold"), grid, *(Text(one_line(note), style="yellow") for note in notes))


def _urgency(row: Subtask) -> int:
    return 0 if row.state in (*ACTIVE, "waiting", "failed") else 1 if row.state == "pending" else 2


def _cells(view: JobView, row: Subtask) -> list[object]:
    attempts = view.attempts[row.id]
    seconds = (attempts[-1].ended_at or view.now) - attempts[0].started_at if attempts else None
    return [
        "" if row.is_step else row.layer,
        one_line(row.id, 24),
        row.state,
        "→".join(dict.fromkeys(filter(None, [*(attempt.tier for attempt in attempts), row.tier]))),
        "" if seconds is None else duration(seconds),
        dollars(sum(attempt.cost_usd for attempt in attempts)) if attempts else "",
        row.activity or "(changed no file) " * (row.id in view.unchanged) + row.spec.title,
    ]
