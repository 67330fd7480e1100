"""Sends what is in the outbox, at least once, on threads that no job waits for."""

import logging
import threading
import time
from contextlib import suppress

from tierwork.config.errors import TierworkError
from tierwork.config.text import counted
from tierwork.orchestrator import channels
from tierwork.orchestrator.store import outbox
from tierwork.orchestrator.store.tables import FLEET, Notice
from tierwork.orchestrator.store.transactions import Store

log = logging.getLogger(__name__)
HEAD_START_SECONDS = 0.5
FLUSH_SECONDS = 4
_in_turn = threading.Lock()


def warnings(store: Store, channel: str) -> list[str]:
    """What to tell a user who submits a job with this `status_channel`."""
    lack = channels.lacking(store.settings.notify, channel)
    unless = " unless the review workers have that setting" * (store.runner == FLEET)
    return [f"status_channel is {channel}, but {lack}, so no notification will be sent{unless}."] * bool(lack)


def send_due(store: Store) -> None:
    """Safe to run from many processes at once."""
    while _send_next(store):
        pass


def flush(store: Store) -> None:
    """Gives the runner's notices two tries each, for a few seconds at most. The rest stays in the outbox."""
    deadline = time.monotonic() + FLUSH_SECONDS
    while (unsent := outbox.failures(store)) and min(unsent) < 2 and time.monotonic() < deadline:
        if not _send_next(store):
            time.sleep(0.05)
    if unsent := outbox.failures(store):
        count, why = counted(len(unsent), "notification"), "; ".join(outbox.causes(store)) or "no answer so far"
        log.warning("%s could not be sent yet: %s. A later run or worker will try again.", count, why)


def _send_next(store: Store) -> bool:
    """A notice gets a head start on the next: a sound endpoint hears them in order, and one that hangs stops none."""
    usable = [name for name in ("webhook", "email") if not channels.lacking(store.settings.notify, name)]
    with _in_turn:
        if notice := outbox.claim(store, usable):
            sender = threading.Thread(target=_send, args=(store, notice, notice.channel in usable), daemon=True)
            sender.start()
            sender.join(HEAD_START_SECONDS)
    return notice is not None


def _send(store: Store, notice: Notice, usable: bool) -> None:
    with suppress(TierworkError):  # the database is away, and the claim will run out
        try:
            if usable or store.runner == FLEET:  # another worker may have the endpoint; a `run` has warned already
                channels.send(store.settings.notify, notice.channel, notice.payload)
        except channels.Undelivered as error:
            outbox.failed(store, notice.job_id, notice, str(error))
        else:
            outbox.remove(store, notice)
