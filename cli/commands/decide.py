"""The commands that record a person's decision."""

from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tierwork.cli import terminal
from tierwork.cli.app import JobArgument, Json, app, open_job
from tierwork.cli.job_summary import closing
from tierwork.config.errors import TierworkError
from tierwork.orchestrator import Client, notifications
from tierwork.orchestrator.domain.answers import read_answers
from tierwork.orchestrator.outputs import output_folder
from tierwork.orchestrator.store import fleet, jobs, queries
from tierwork.orchestrator.store.transactions import Store

_command = partial(app.command, rich_help_panel="Decide")


@_command()
def approve(
    job: JobArgument,
    plan: Annotated[Path | None, Option(metavar="FILE", help="An edited plan, to run in its place.")] = None,
    category: Annotated[str | None, Option(help="Work it under this strategy instead.")] = None,
    json: Json = False,
) -> None:
    """Accept a job's plan, or an edited one."""
    store, found = open_job(job)
    status = Client(_store=store).approve(found.id, plan, category)
    terminal.result(status, "Approved.", *closing(status, queries.job_view(store, found.id)))


@_command()
def answer(
    job: JobArgument,
    question: Annotated[str | None, Argument(metavar="Q-001", help="The question's id.")] = None,
    text: Annotated[list[str] | None, Argument(metavar="TEXT", help="Your answer.")] = None,
    file: Annotated[Path | None, Option(help="A file of `Q-001: text` lines.")] = None,
    revise: Annotated[bool, Option("--revise", help="Replace an earlier answer.")] = False,
    json: Json = False,
) -> None:
    """Answer a job's questions."""
    if bool(file) == bool(question):
        raise TierworkError("invalid-option", "Give either a question's id and the answer, or --file FILE.")
    store, found = open_job(job)
    client = Client(_store=store)
    relied = client.answer(
        found.id, read_answers(file) if file else {str(question): " ".join(text or [])}, revise=revise
    )
    _wrap_up_if_ended(store, found.id)
    status = client.status(found.id)
    note = [f"These finished with the old answer, and are not redone: {', '.join(relied)}."] * bool(relied)
    terminal.result(
        {**vars(status), "relied": relied}, "Recorded.", *note, *closing(status, queries.job_view(store, found.id))
    )


@_command()
def cancel(job: JobArgument, json: Json = False) -> None:
    """Stop a job for good. What was accepted is kept."""
    store, found = open_job(job)
    status = Client(_store=store).cancel(found.id)
    _wrap_up_if_ended(store, found.id)
    terminal.result(status, *closing(status, queries.job_view(store, found.id)))


def _wrap_up_if_ended(store: Store, job_id: str) -> None:
    """A decision may end a job that no process follows, which leaves its notices and its folder to this one."""
    if (job := jobs.load(store, job_id)).ended_at:
        if fleet.has_left(store, job.runner):
            store.runner = job.runner
            notifications.flush(store)
        with suppress(TierworkError):  # the decision is recorded all the same, and `wait` names the fault
            output_folder.render(store, job_id)
