"""Who held what and when, and which of it decided how long the job took."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tierwork.config.schema import QUEUES
from tierwork.orchestrator.model.states import EventKind
from tierwork.orchestrator.store.queries import JobView
from tierwork.orchestrator.store.tables import Event

MOST_ROWS = 16
LONGEST_PAUSE = 60  # a night's wait for approval would squeeze the work into a thin line
SETBACKS = (EventKind.REJECTED, EventKind.CONFLICT, EventKind.LOST, EventKind.CANCELLED)
_ENDINGS = {
    *SETBACKS,
    EventKind.ACCEPTED,
    EventKind.PROMOTED,
    EventKind.SPLIT,
    EventKind.HANDED_IN,
    EventKind.GIVEN_BACK,
    EventKind.HELD,
}
_TICKS = (1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21_600, 86_400, 604_800)


@dataclass(eq=False)
class Span:
    """From a worker's claim until it let go. Times are on the timeline's axis."""

    number: int
    subtask: str
    attempt: int | None
    queue: str
    start: float
    end: float
    ending: str = "running"
    row: int = 0
    critical: bool = False

    @property
    def seconds(self) -> float:
        return self.end - self.start


class Timeline:
    def __init__(self, view: JobView, events: Sequence[Event]) -> None:
        self.spans = _spans(view, events)
        self.pauses = _cut_pauses(self.spans)
        self.seconds = max((span.end for span in self.spans), default=0) or 1
        self.of: dict[str, list[Span]] = defaultdict(list)
        for span in self.spans:
            self.of[span.subtask].append(span)
        self.lanes = {queue: _stack([span for span in self.spans if span.queue == queue]) for queue in QUEUES}
        self.critical = list(self._trace_back(view))[::-1]
        for span in self.critical:
            span.critical = True

    @property
    def ticks(self) -> range:
        step = next((step for step in _TICKS if self.seconds / step <= 9), _TICKS[-1])
        return range(0, int(self.seconds * 0.96) + 1, step)

    def percent(self, seconds: float) -> float:
        return round(100 * seconds / self.seconds, 2)

    def _trace_back(self, view: JobView) -> Iterator[Span]:
        """From the span that ended last, each time to the last to end of those that it had to wait for."""
        subtasks, steps = {one.id: one for one in view.subtasks}, [step.id for step in view.steps]
        parts: dict[str | None, list[str]] = defaultdict(list)
        for one in view.subtasks:
            parts[one.parent].append(one.id)
        awaited = self.spans
        while awaited:
            yield (span := max(awaited, key=lambda span: (span.end, span.number)))
            if subtask := subtasks.get(span.subtask):
                ids = list(subtask.spec.deps)
                for id in ids:  # it grows: to wait for a subtask that was split is to wait for its parts
                    ids += parts[id]
                awaited = [other for id in (*ids, *steps, subtask.id, subtask.parent or "") for other in self.of[id]]
            else:
                awaited = self.spans
            awaited = [other for other in awaited if other.number < span.number and other.end <= span.start]


def _spans(view: JobView, events: Sequence[Event]) -> list[Span]:
    spans: list[Span] = []
    held: dict[str | None, Span] = {}
    for event in events:
        if event.kind in _ENDINGS and (span := held.pop(event.subtask_id, None)):
            span.end, span.ending = max(event.at, span.start), event.kind
        elif event.kind == EventKind.CLAIMED and event.subtask_id and event.subtask_id not in held:
            spans.append(Span(len(spans), event.subtask_id, event.attempt, event.text, event.at, event.at))
            held[event.subtask_id] = spans[-1]
    for row in (*view.subtasks, *view.steps):
        if span := held.get(row.id):  # if its worker is dead, it ran no longer than its lease
            span.end = max(span.start, min(view.now, row.lease_until or view.now))
    return spans


def _cut_pauses(spans: Sequence[Span]) -> list[tuple[float, float]]:
    """Moves the spans onto an axis from 0 that skips long pauses. Returns where each pause was, and its length."""
    pauses: list[tuple[float, float]] = []
    origin = busy_until = spans[0].start if spans else 0
    for span in spans:
        if (pause := span.start - busy_until) > LONGEST_PAUSE:
            pauses.append((busy_until - origin, pause))
            origin += pause - 0.001  # what ended before it must still do so after rounding
        busy_until = max(busy_until, span.end)
        span.start, span.end = span.start - origin, span.end - origin
    return pauses


def _stack(spans: list[Span]) -> list[Span]:
    """Gives each the first row that is free. Past `MOST_ROWS` at once, they overlap."""
    free_from = [0.0] * MOST_ROWS
    for span in spans:
        span.row = min(range(MOST_ROWS), key=lambda row: max(free_from[row], span.start))
        free_from[span.row] = max(free_from[span.row], span.end)
    return spans
