"""Shows several jobs as they run: one live view on a terminal, and otherwise a line per event."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from tierwork.cli import terminal
from tierwork.cli.progress import activity, event_line, is_notable, is_routine
from tierwork.cli.terminal import duration, one_line
from tierwork.config.errors import TierworkError
from tierwork.config.text import dollars, plain
from tierwork.orchestrator import Client, JobDetails, JobEvent
from tierwork.orchestrator.model.states import JOB_ENDED, JOB_MOVING, SubtaskState

if TYPE_CHECKING:
    from rich.console import RenderableType
    from rich.live import Live


class JobsView:
    def __init__(self, client: Client, ids: Sequence[str], live: "Live | None") -> None:
        self._client, self._ids, self._live = client, ids, live
        self._polled: set[str] = set()
        self._details: dict[str, JobDetails] = {}
        self._next_look = 0.0

    def say(self, *lines: str) -> None:
        if self._live:
            self._live.console.print(*map(plain, lines), sep="\n", soft_wrap=True)
        else:
            terminal.say(*lines)

    def on_events(self, job: str, events: Sequence[JobEvent]) -> None:
        if job in self._polled:  # the first poll brings the job's past, which `log` has
            for event in events:
                if is_notable(event) if self._live else not is_routine(event):
                    self.say(f"{job} {event_line(event)}")
        self._polled.add(job)
        if (started := time.monotonic()) >= self._next_look:
            with suppress(TierworkError):  # during a database outage, the last picture stays
                self._look()
            self._next_look = started + max(0.5 if self._live else 5, 10 * (time.monotonic() - started))

    def _look(self) -> None:
        for id in self._ids:
            before = self._details[id].status if id in self._details else None
            if before and before.state in JOB_ENDED:
                continue
            self._details[id] = self._client.details(id)
            job = self._details[id].status
            is_news = job.state in JOB_MOVING and job.reason and job.reason != (before and before.reason)
            if is_news and not self._live:  # such as a queue with no worker
                self.say(f"{id} {job.reason}")
        if self._live:
            self._live.update(_render(list(self._details.values()), self._live.console.height - 3), refresh=True)


@contextmanager
def watching_all(client: Client, ids: Sequence[str]) -> Iterator[JobsView]:
    if not terminal.stream().isatty():
        yield JobsView(client, ids, None)
        return
    from rich.console import Console
    from rich.live import Live

    console = Console(file=terminal.stream(), markup=False, highlight=False, emoji=False)
    with Live(console=console, auto_refresh=False, transient=True) as live:
        yield JobsView(client, ids, live)


def _render(jobs: Sequence[JobDetails], height: int) -> "RenderableType":
    from rich.table import Column, Table
    from rich.text import Text

    names = ("Job", "State", "Done", "Time", "Cost")
    columns = [*(Column(name, no_wrap=True) for name in names), Column("", no_wrap=True, ratio=1)]
    shown = sorted(jobs, key=lambda one: one.status.state in JOB_ENDED)[: max(height, 3)]
    more = f"and {len(jobs) - len(shown)} more" if len(jobs) > len(shown) else None
    grid = Table(*columns, box=None, pad_edge=False, expand=True, header_style="dim", caption=more)
    for details in shown:
        job = details.status
        done = sum(subtask.state == SubtaskState.DONE for subtask in job.subtasks)
        cells = [job.job, job.state, f"{done}/{len(job.subtasks)}", duration(details.seconds), dollars(job.cost_usd)]
        grid.add_row(*(Text(one_line(cell)) for cell in (*cells, job.reason or activity(details) or job.task)))
    return grid
