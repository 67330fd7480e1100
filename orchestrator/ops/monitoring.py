"""Prometheus metrics and the health probe, both read from the database.

All metrics are gauges. `gc` lowers the totals, and Prometheus would take a counter that falls for one that was reset.
"""

import logging
import socket
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector, CollectorRegistry

from tierwork.config.errors import TierworkError
from tierwork.config.schema import TIERS
from tierwork.config.settings import Settings
from tierwork.orchestrator.model.states import AttemptOutcome, JobState
from tierwork.orchestrator.model.ticket import TicketState
from tierwork.orchestrator.reports.tickets import MergeRecord
from tierwork.orchestrator.store import fleet, ticket_list, usage
from tierwork.orchestrator.store.transactions import Store

log = logging.getLogger(__name__)


def registry(store: Store) -> CollectorRegistry:
    made = CollectorRegistry()
    made.register(_Database(store))
    return made


class _Database(Collector):
    def __init__(self, store: Store) -> None:
        self._store = store

    def collect(self) -> list[Metric]:
        """With the database away there are no numbers, since a 0 would tell a scaler that no work is left."""
        try:
            found = [*_queues(fleet.queues(self._store)), *_totals(self._store), *_tickets(self._store)]
        except TierworkError as error:
            log.warning("%s", error)
            found = []
        return [_gauge("database_up", "Whether the database answered.", {(): bool(found)}), *found]


def _queues(queues: Sequence[fleet.QueueState]) -> Iterator[Metric]:
    work = {(q.queue, state): count for q in queues for state, count in (("queued", q.queued), ("running", q.running))}
    yield _gauge("work", "Subtasks that wait for a worker, or are held by one.", work, "queue", "state")
    waits = {q.queue: q.oldest_wait_seconds for q in queues}
    yield _gauge("oldest_wait_seconds", "How long the oldest queued subtask has waited.", waits, "queue")
    yield _gauge("workers", "Workers that are reporting in.", {q.queue: q.workers for q in queues}, "queue")
    yield _gauge("slots", "The slots of those workers.", {q.queue: q.slots for q in queues}, "queue")


def _totals(store: Store) -> Iterator[Metric]:
    """Every series starts at 0, so that its first rise shows as one."""
    taken = usage.tally(store)
    jobs = dict.fromkeys(JobState, 0) | taken.jobs
    attempts = {key: taken.attempts.get(key, 0) for key in (*product(TIERS, AttemptOutcome), *taken.attempts)}
    tokens = {key: taken.tokens.get(key, 0) for key in product(TIERS, usage.TOKEN_KINDS)}
    yield _gauge("jobs", "Stored jobs.", jobs, "state")
    yield _gauge("attempts", "Ended attempts of stored jobs.", attempts, "tier", "outcome")
    yield _gauge("tokens", "Tokens of stored jobs.", tokens, "tier", "kind")
    yield _gauge("cost_usd", "The cost of stored jobs.", {tier: taken.cost_usd.get(tier, 0) for tier in TIERS}, "tier")
    yield _gauge("lost_leases", "Leases of stored jobs whose worker died or failed.", {(): taken.lost_leases})
    yield _gauge("cost_today_usd", "Spent or reserved since midnight UTC.", {(): taken.today_usd})
    if budget := store.settings.daily_budget_usd:
        yield _gauge("daily_budget_usd", "The setting of that name.", {(): budget})


def _tickets(store: Store) -> Iterator[Metric]:
    if not (repositories := ticket_list.repositories(store)):
        return
    counts, outcomes = ticket_list.counts(store), ticket_list.outcomes(store)
    names = [one.name for one in repositories]
    records = {name: MergeRecord.of([one for one in outcomes if one.repo == name]) for name in names}
    up = {one.name: not one.problem for one in repositories}
    rates = {name: one.merge_rate for name, one in records.items() if one.merge_rate is not None}
    costs = {name: one.cost_per_merged_usd for name, one in records.items() if one.cost_per_merged_usd is not None}
    yield _gauge("forge_up", "Whether the fleet can work on the repository's tickets.", up, "repo")
    yield _gauge("tickets", "Stored tickets.", dict.fromkeys(product(names, TicketState), 0) | counts, "repo", "state")
    yield _gauge("merge_rate", "The share of ended tickets whose pull request was merged.", rates, "repo")
    yield _gauge("cost_per_merged_usd", "The cost of all ended tickets, per merged pull request.", costs, "repo")


def _gauge(name: str, meaning: str, values: Mapping[Any, float], *labels: str) -> Metric:
    gauge = GaugeMetricFamily(f"tierwork_{name}", meaning, labels=labels)
    for key, value in values.items():
        gauge.add_metric(key if isinstance(key, tuple) else [key], float(value))
    return gauge


@dataclass(frozen=True)
class Health:
    ok: bool
    workers: list[str] | None  # None if the database could not say
    detail: str


def of_this_host(settings: Settings) -> Health:
    """A database outage counts as healthy: workers wait for it to end, and restarting them would fix nothing."""
    host = socket.gethostname()
    try:
        names = [worker.name for worker in fleet.workers(Store(settings)) if worker.name.endswith(f"@{host}")]
    except TierworkError as error:
        if error.code != "database":
            raise
        return Health(True, None, f"Unknown, which is no reason to restart a worker. {error}")
    if names:
        return Health(True, names, f"Reporting in: {', '.join(names)}")
    return Health(False, [], f"No worker on {host} has reported in for {fleet.SILENT_SECONDS} s.")
