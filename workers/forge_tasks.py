"""The Celery tasks of the forge queue, and the timer that sends them. Only these need a forge's credentials."""

import logging
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from tierwork.config.errors import cause_of
from tierwork.config.schema import FORGE
from tierwork.config.secrets import redact
from tierwork.orchestrator.engine import forge_queue
from tierwork.orchestrator.engine.canvas import Canvas
from tierwork.orchestrator.engine.fencing import Interrupted
from tierwork.orchestrator.engine.forge_queue import LEASE_SECONDS, Hold, Row
from tierwork.orchestrator.forges.connection import Named, reach
from tierwork.orchestrator.forges.rest import ForgeError
from tierwork.orchestrator.store.tables import Ticket, Watch
from tierwork.orchestrator.store.transactions import Store
from tierwork.orchestrator.tickets import polling, tending

log = logging.getLogger(__name__)
SEND_SECONDS = 0.25
RENEW_SECONDS = LEASE_SECONDS / 5
LONGEST_BACKOFF_POLLS = 10


class ForgeTasks:
    def __init__(self, canvas: Canvas, store: Store) -> None:
        self._canvas, self._store, self._repositories = canvas, store, store.settings.repositories
        self._tokens: set[str] = set()
        self._next_resend = 0.0
        for method in (self.poll, self.ticket):
            canvas.app.task(name=f"tierwork.{method.__name__}", shared=False, lazy=False, typing=False)(method)
        forge_queue.watch(store, self._repositories)

    def poll(self, repo: str) -> dict[str, Any]:
        return self._claimed(Watch, repo, repo, polling.poll)

    def ticket(self, repo: str, ticket: str, issue: int | None) -> dict[str, Any]:
        return self._claimed(Ticket, repo, ticket, tending.tend)

    def send_due(self) -> None:
        resend = time.monotonic() > self._next_resend
        if resend:
            self._next_resend = time.monotonic() + 1
        if forge_queue.has_unsent(self._store, self._repositories, resend=resend):
            due = forge_queue.mark_sent(self._store, self._repositories, resend=resend and self._canvas.is_empty(FORGE))
            self._canvas.publish_forge_work(due)

    def renew(self) -> None:
        if tokens := self._tokens.copy():
            forge_queue.renew(self._store, tokens)

    def _claimed(
        self, table: type[Row], repo: str, key: str, work: Callable[[Hold[Row], Named], float | None]
    ) -> dict[str, Any]:
        """A message for a repository that this worker's settings lack is sent again, for another."""
        settings, token = self._repositories.get(repo), uuid.uuid4().hex
        if not settings or not (hold := forge_queue.claim(self._store, table, key, token)):
            return {"outcome": "not claimed"}
        self._tokens.add(token)
        problem = None
        try:
            with suppress(Interrupted):
                try:
                    seconds = work(hold, reach(settings))
                except Interrupted:
                    raise
                except Exception as error:  # whatever it is, nothing is lost by waiting
                    problem = redact(cause_of(error))[:2000]
                    backoff = min(2 ** min(hold.row.failures + 1, 20), LONGEST_BACKOFF_POLLS * settings.poll_seconds)
                    seconds = max(backoff, error.wait_seconds if isinstance(error, ForgeError) else 0)
                    if problem != hold.row.problem:
                        log.warning("%s waits: %s", repo, problem)
                        log.debug("Where it failed:", exc_info=True)
                forge_queue.release(hold, seconds, problem)
        finally:
            self._tokens.discard(token)
        return {"outcome": "waits", "problem": problem} if problem else {"outcome": "done"}
