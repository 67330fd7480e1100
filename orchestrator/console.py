"""What only the console needs, as `Client.console`. The manual does not offer it to programs."""

from tierwork.config.errors import TierworkError
from tierwork.orchestrator.reports import report_changes
from tierwork.orchestrator.reports.report_diffs import Diff, File, read_diff, read_file
from tierwork.orchestrator.reports.report_outputs import Output, Outputs, event_with_output
from tierwork.orchestrator.reports.spend import Period, SpendReport, spend_over
from tierwork.orchestrator.store import queries, receipts, sessions, usage
from tierwork.orchestrator.store.tables import Event, Receipt
from tierwork.orchestrator.store.transactions import Store

LINES_PER_PAGE = 2000


class Console:
    def __init__(self, store: Store) -> None:
        self._store, self.settings = store, store.settings

    def start_session(self, seconds: float) -> str:
        return sessions.start(self._store, seconds)

    def has_session(self, id: str) -> bool:
        return sessions.is_open(self._store, id)

    def end_session(self, id: str) -> None:
        sessions.end(self._store, id)

    def claim_receipt(self, key: str) -> Receipt | None:
        return receipts.claim(self._store, key)

    def release_receipt(self, key: str) -> None:
        receipts.release(self._store, key)

    def save_receipt(self, receipt: Receipt) -> None:
        receipts.save(self._store, receipt)

    def receipt(self, key: str) -> Receipt | None:
        return receipts.find(self._store, key)

    def job_id(self, prefix: str) -> str:
        return queries.find(self._store, prefix).id

    def changed_files(self, job_id: str, subtask: str | None, attempt: int, start: int) -> Diff:
        """Without their lines."""
        changed = report_changes.whole(self._store, queries.job_view(self._store, job_id), subtask, attempt)
        return read_diff(changed, 0, first=start, cut_long=False)

    def changed_lines(self, job_id: str, subtask: str | None, attempt: int, file: str, start: int) -> File:
        changed = report_changes.whole(self._store, queries.job_view(self._store, job_id), subtask, attempt)
        if not (found := read_file(changed, file, start, LINES_PER_PAGE)):
            raise TierworkError("wrong-state", "The job has changed that file again. Open it from the job's page.")
        return found

    def output(self, job_id: str, event_id: int) -> tuple[Event, Output | None]:
        event = event_with_output(self._store, job_id, event_id)
        return event, Outputs(self._store).whole(event)

    def estimated_today(self) -> float:
        return usage.estimated_today(self._store)

    def spend(self, period: Period, repo: str | None, now: float) -> SpendReport:
        return spend_over(self._store, period, repo, now)
