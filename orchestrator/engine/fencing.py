"""A worker's hold on a subtask, and the fence that keeps out the writes of one that has lost it."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import wraps
from typing import Concatenate

from tierwork.config.providers import Model
from tierwork.config.schema import Tier
from tierwork.orchestrator.store.queries import BriefInputs
from tierwork.orchestrator.store.tables import Attempt, Job, Subtask
from tierwork.orchestrator.store.transactions import P, R, Store, Tx, transition


class Interrupted(Exception):
    """The work ends here with no result: its subtask was cancelled or lost, waits, or is to be handed back."""


@dataclass
class Lease:
    """A worker's hold on a subtask, with the rows as they stood when it was claimed."""

    store: Store
    token: str
    job: Job
    subtask: Subtask
    attempt: Attempt
    first: bool  # nobody has held this subtask before, so it has no stored turn
    cap_usd: float | None = None  # the most that the attempt may spend
    brief_inputs: BriefInputs | None = None  # for a subtask's own agent; read with the claim, to save a transaction
    stop: threading.Event = field(default_factory=threading.Event)  # set when whatever runs under it must end now

    @property
    def on_backup(self) -> bool:
        """Whether this work has been lost so often that a backup agent has it."""
        subtask = self.subtask
        return (subtask.review_losses if subtask.queue == "review" else subtask.losses) > self.job.settings.retry_count

    def model(self, tier: Tier) -> Model:
        return self.store.settings.model(tier, backup=self.on_backup)

    def held(self, tx: Tx) -> Subtask | None:
        subtask = tx.subtask(self.subtask.id)
        return subtask if subtask and subtask.lease == self.token else None


def leased(function: Callable[Concatenate[Tx, Subtask, P], R]) -> Callable[Concatenate[Lease, P], R]:
    """Callers pass their lease in place of `tx` and the subtask. Once it is lost, nothing changes: `Interrupted`."""

    @transition
    def fenced(tx: Tx, lease: Lease, /, *args: P.args, **kwargs: P.kwargs) -> R:
        subtask = lease.held(tx)
        if subtask is None:
            raise Interrupted
        return function(tx, subtask, *args, **kwargs)

    @wraps(function)
    def call(lease: Lease, /, *args: P.args, **kwargs: P.kwargs) -> R:
        return fenced(lease.store, lease.job.id, lease, *args, **kwargs)

    return call
