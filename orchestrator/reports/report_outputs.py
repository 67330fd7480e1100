"""What a check printed, as a page shows it: first the lines around its failure, and then all of it."""

from dataclasses import dataclass

from tierwork.config.errors import TierworkError
from tierwork.orchestrator.store.tables import CheckRun, Event
from tierwork.orchestrator.store.transactions import Store, Tx, fleet_query
from tierwork.routing.project.check_output import failure_line, plain_lines

LINES_BEFORE, LINES_AFTER = 4, 35
MOST_RECENT, MOST_CHARS_IN_FILE = 500, 2_000_000


@dataclass(frozen=True)
class Output:
    before: str
    failure: str  # one line
    after: str
    lines: int  # in the whole output
    is_whole: bool


_recent: dict[tuple[str, int], Output] = {}  # the console renders a job again after each of its events


class Outputs:
    """Those of one page."""

    def __init__(self, store: Store) -> None:
        self._store, self._room = store, MOST_CHARS_IN_FILE

    def excerpt(self, event: Event) -> Output:
        if len(_recent) > MOST_RECENT:
            _recent.clear()
        key = event.job_id, event.id
        return _recent.get(key) or _recent.setdefault(key, _split(self._text(event), LINES_BEFORE, LINES_AFTER))

    def whole(self, event: Event) -> Output | None:
        """None once the page is full."""
        if self._room <= 0:
            return None
        self._room -= len(text := self._text(event))
        return _split(text, len(text), len(text))

    def _text(self, event: Event) -> str:
        """An event holds only the two ends of a long output. A later run on the same files replaces the rest."""
        run = _check_run(self._store, event)
        return run.output if run and run.exit_code == event.data["exit_code"] != 0 else str(event.data["output"])


def _split(text: str, before: int, after: int) -> Output:
    lines = plain_lines(text.strip("\n"), whole=before > LINES_BEFORE)
    at = failure_line(lines)
    if at is None:
        at, before = len(lines) - 1, max(before, after // 3)
    earlier, later = lines[max(at - before, 0) : at], lines[at + 1 : at + 1 + after]
    is_whole = len(earlier) + 1 + len(later) == len(lines)
    return Output("".join(f"{line}\n" for line in earlier), lines[at], "\n".join(later), len(lines), is_whole)


@fleet_query
def _check_run(tx: Tx, event: Event) -> CheckRun | None:
    return tx.row(CheckRun, event.job_id, event.data["tree"], event.data["run"]) if "run" in event.data else None


@fleet_query
def event_with_output(tx: Tx, job_id: str, id: int) -> Event:
    event = tx.row(Event, id)
    if not event or event.job_id != job_id or "output" not in event.data:
        raise TierworkError("unknown-subtask", f"Job {job_id} has no such output.")
    return event
