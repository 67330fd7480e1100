"""Loads the changes of a job and of its attempts. A diff needs the whole snapshot fetched, so recent ones are kept."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import cache

from tierwork.config.errors import TierworkError
from tierwork.orchestrator.reports.report_diffs import Diff, read_diff
from tierwork.orchestrator.store import job_commits
from tierwork.orchestrator.store.queries import JobView
from tierwork.orchestrator.store.tables import Subtask
from tierwork.orchestrator.store.transactions import Store
from tierwork.routing.project.diff.parse import FileDiff, parse_diff

MOST_ATTEMPT_DIFFS = 100
# For a job and for each attempt. The console loads the rest on demand, and a file cannot.
LINES_IN_FILE, LINES_IN_CONSOLE = (6000, 200), (1500, 0)
MOST_RECENT_DIFFS, MOST_RECENT_PATCHES = 500, 4
_recent_diffs: dict[tuple[str, str, int], Diff] = {}
_recent_patches: dict[tuple[str, str], list[FileDiff]] = {}


def first_parts(
    store: Store, view: JobView, subtasks: Sequence[Subtask], *, on_demand: bool
) -> tuple[Diff, dict[tuple[str, int], Diff]]:
    """The job's change, and by subtask and number those of the first attempts that made one."""
    job, (job_lines, attempt_lines) = view.job, LINES_IN_CONSOLE if on_demand else LINES_IN_FILE
    attempts = (attempt for subtask in subtasks for attempt in view.attempts[subtask.id])
    trees = [(one.subtask_id, one.number, one.base, one.work) for one in attempts]
    changed = [(id, number, old, new) for id, number, old, new in trees if old and new and old != new]
    if len(_recent_diffs) > MOST_RECENT_DIFFS:
        _recent_diffs.clear()
    with ExitStack() as stack:
        commits = cache(lambda: stack.enter_context(job_commits.repository(store, job)))

        def between(old: str, new: str, lines: int) -> Diff:
            diff = _recent_diffs.get((old, new, lines)) or read_diff(
                _parsed(b"" if old == new else commits().diff(old, new)), lines, cut_long=not on_demand
            )
            return _recent_diffs.setdefault((old, new, lines), diff)

        shown = changed[:MOST_ATTEMPT_DIFFS] if attempt_lines else []
        return between(job.unreviewed_since, job.head, job_lines), {
            (id, number): between(old, new, attempt_lines) for id, number, old, new in shown
        }


def whole(store: Store, view: JobView, subtask: str | None, attempt: int | None) -> list[FileDiff]:
    """The job's change, or that of one attempt."""
    old: str | None = view.job.unreviewed_since
    new: str | None = view.job.head
    if subtask:
        if not (found := [one for one in view.attempts[view.subtask(subtask).id] if one.number == attempt]):
            raise TierworkError("unknown-subtask", f"Subtask {subtask} has no such attempt.")
        old, new = found[0].base, found[0].work
    if not old or not new or old == new:
        return []
    if (files := _recent_patches.get((old, new))) is None:
        if len(_recent_patches) >= MOST_RECENT_PATCHES:
            _recent_patches.clear()
        with job_commits.repository(store, view.job) as commits:
            files = _recent_patches[old, new] = _parsed(commits.diff(old, new))
    return files


def _parsed(patch: bytes) -> list[FileDiff]:
    return parse_diff(patch.decode(errors="replace"))
