"""Follows a job to its end, doing its work in this process if no fleet does."""

import os
import signal
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from tierwork.cli import keys, prompts, terminal
from tierwork.cli.app import open_job
from tierwork.cli.job_summary import closing, exit_status
from tierwork.cli.progress import watching
from tierwork.config.errors import TierworkError
from tierwork.config.schema import QUEUES
from tierwork.config.secrets import FORGE_TOKEN_VARIABLES, withhold
from tierwork.config.settings import Settings
from tierwork.orchestrator import Client, JobEvent, JobStatus
from tierwork.orchestrator.engine import notifications
from tierwork.orchestrator.intake import approvals
from tierwork.orchestrator.intake.options import Options
from tierwork.orchestrator.intake.submission import Submission, prepare
from tierwork.orchestrator.model.request import MergeOnly
from tierwork.orchestrator.model.states import JOB_MOVING, JobState
from tierwork.orchestrator.store import fleet
from tierwork.orchestrator.store.tables import Job
from tierwork.orchestrator.store.transactions import Store

if TYPE_CHECKING:
    from tierwork.workers.providers.provider import Provider

INTERRUPTED = 130


@contextmanager
def own_worker(
    store: Store, job: Job, model: "Provider | None" = None, *, starts_with_setup: bool = False
) -> Iterator[None]:
    """A worker in this process, for this job alone, with slots for a batch of agents and their reviews."""
    from tierwork.workers.worker import Worker  # it loads Celery

    if job.request.issue or job.request.destination.pull_request:
        for token in filter(None, (os.environ.get(name, "").strip() for name in FORGE_TOKEN_VARIABLES)):
            withhold(token)
    if starts_with_setup:  # while one thread imports the SDK, the others wait this long after each system call
        sys.setswitchinterval(0.0002)
    may_call_no_model = isinstance(job.request.work, MergeOnly) and not job.has_conflicts
    slots, needs_key = job.settings.batch_size, not (job.request.unattended or may_call_no_model)
    with Worker(store, QUEUES, slots, model, needs_key=needs_key, starts_with_setup=starts_with_setup):
        yield
        notifications.flush(store)


def run_here(
    settings: Settings, task: str | None, options: Options, model: "Provider | None"
) -> tuple[Client, JobStatus]:
    store = Store(settings, fleet.this_run())
    return run_prepared(store, prepare(store, task, options), model)


def run_prepared(store: Store, submission: Submission, model: "Provider | None" = None) -> tuple[Client, JobStatus]:
    """Stores the job and does its work in this process, which `store` must name as its runner."""
    client = Client(_store=store)
    has_setup = bool(submission.plan and submission.job.commands.setup)
    with ExitStack() as afterwards, own_worker(store, submission.job, model, starts_with_setup=has_setup):
        id = submission.store(store)
        afterwards.enter_context(interruptible(id, stops_job=True))  # its message must come after the worker stops
        return client, follow(client, id, asks=True)


@contextmanager
def resuming(prefix: str, overrides: Sequence[str], budget_usd: float | None) -> Iterator[Client]:
    """A client to resume the job with. If nothing else could run the job, a worker in this process does."""
    store, job = open_job(prefix)
    works_here = not store.settings.broker_url and approvals.is_abandoned(store, job)
    with ExitStack() as stack:
        stack.enter_context(interruptible(job.id, stops_job=works_here))
        if works_here:
            store.runner, job.settings = fleet.this_run(), approvals.changed_settings(job, overrides, budget_usd)
            stack.enter_context(own_worker(store, job))
        yield Client(_store=store)


def follow(
    client: Client,
    job_id: str,
    *,
    asks: bool,
    timeout: float | None = None,
    workspace: Path | None = None,
    after: int = 0,
) -> JobStatus:
    """With `asks`, a person at the terminal is asked for what the job waits for."""
    interrupt_on_signals()
    while True:
        job = _watch(client, job_id, timeout, workspace, after)
        if not (asks and job.state == JobState.WAITING and terminal.is_interactive()):
            return job
        after = last_event(client, job_id)
        if not prompts.resolve(client, job, after):
            return client.status(job_id)


class _WantsToTell(Exception):
    """The key for `tell` was pressed."""


def _watch(client: Client, job_id: str, timeout: float | None, workspace: Path | None, after: int) -> JobStatus:
    """Waits for the job and shows it. The live view gives way to a prompt when the user wants to add to the task."""
    started = time.monotonic()

    def on_events(events: Sequence[JobEvent]) -> None:
        nonlocal after
        show(events)
        after = max([after, *(event.id for event in events)])
        if was_pressed():
            raise _WantsToTell

    if terminal.is_interactive() and client.status(job_id).state in JOB_MOVING:
        terminal.say("Press t to add to the task.")
    while True:
        left = None if timeout is None else max(timeout - (time.monotonic() - started), 0)
        with suppress(_WantsToTell), keys.listening_for("t") as was_pressed, watching(client, job_id, after) as show:
            return client.wait(job_id, left, workspace, on_events=on_events)
        prompts.tell(client, job_id)


def interrupt_on_signals() -> None:
    """Being terminated, or losing the terminal, then counts as Ctrl-C."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, signal.default_int_handler)


def last_event(client: Client, job: str) -> int:
    return client.events(job)[-1].id


@contextmanager
def interruptible(job_id: str, *, stops_job: bool) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        advice = f"Stopped, and nothing is lost. Go on with: tierwork resume {job_id}"
        if not stops_job:
            advice = (
                f"The job goes on. Watch it with `tierwork wait {job_id}`, or stop it with `tierwork cancel {job_id}`."
            )
        terminal.warn(f"\n{advice}")
        if terminal.as_json:
            # The database may be down. A new client gives up on it quickly, and one that a worker shares does not.
            with suppress(TierworkError):
                terminal.result(Client().status(job_id))
        raise typer.Exit(INTERRUPTED) from None


def conclude(client: Client, job: JobStatus, workspace: Path | None = None) -> int:
    terminal.result(job, "", *closing(replace(client.details(job.job), status=job), workspace or Path(job.workspace)))
    return exit_status(job)
