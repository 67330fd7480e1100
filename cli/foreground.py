"""Follows a job to its end, doing its work in this process if no fleet does."""

import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from tierwork.cli import prompts, terminal
from tierwork.cli.job_summary import closing, exit_status
from tierwork.cli.progress import watching
from tierwork.config.errors import TierworkError
from tierwork.config.schema import QUEUES
from tierwork.config.settings import Settings
from tierwork.orchestrator import Client, JobStatus, notifications
from tierwork.orchestrator.store import fleet, queries
from tierwork.orchestrator.store.tables import Job
from tierwork.orchestrator.store.transactions import Store
from tierwork.orchestrator.submission import Options, prepare

if TYPE_CHECKING:
    from tierwork.workers.providers.anthropic import AnthropicProvider

INTERRUPTED = 130


@contextmanager
def own_worker(store: Store, job: Job, model: "AnthropicProvider | None" = None) -> Iterator[None]:
    """A worker in this process, for this job alone, with slots for a batch of agents and their reviews."""
    from tierwork.workers.worker import Worker  # it loads the SDK

    with Worker(store, QUEUES, job.settings.batch_size, model, needs_key=not job.request.unattended):
        yield
        notifications.flush(store)


def run_here(
    settings: Settings, task: str | None, options: Options, model: "AnthropicProvider | None"
) -> tuple[Store, JobStatus]:
    store = Store(settings, fleet.this_run())
    submission = prepare(store, task, options)
    with ExitStack() as afterwards, own_worker(store, submission.job, model):
        id = submission.store(store)
        afterwards.enter_context(interruptible(store, id, stops_job=True))  # the work stops first, then it is said
        return store, follow(store, id, asks=True)


def follow(
    store: Store,
    job_id: str,
    *,
    asks: bool,
    timeout: float | None = None,
    workspace: Path | None = None,
    after: int = 0,
) -> JobStatus:
    """With `asks`, a person at the terminal is asked for what the job waits for."""
    client = Client(_store=store)
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, signal.default_int_handler)
    while True:
        with watching(store, job_id, after) as watch:
            job = client.wait(job_id, timeout, workspace, _watch=watch)
        if not (asks and job.state == "waiting" and terminal.is_interactive()):
            return job
        after = last_event(store, job_id)
        if not prompts.resolve(store, job, after):
            return client.status(job_id)


def last_event(store: Store, job_id: str) -> int:
    return queries.events_after(store, job_id)[1][-1].id or 0


@contextmanager
def interruptible(store: Store, job_id: str, *, stops_job: bool) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        advice = f"Stopped, and nothing is lost. Go on with: tierwork resume {job_id}"
        if not stops_job:
            advice = (
                f"The job goes on. Watch it with `tierwork wait {job_id}`, or stop it with `tierwork cancel {job_id}`."
            )
        terminal.warn(f"\n{advice}")
        store.retry_seconds = 0
        with suppress(TierworkError):  # it may be the database that the user got tired of
            terminal.result(Client(_store=store).status(job_id))
        raise typer.Exit(INTERRUPTED) from None


def conclude(store: Store, job: JobStatus) -> int:
    terminal.result(job, "", *closing(job, queries.job_view(store, job.job)))
    return exit_status(job)
