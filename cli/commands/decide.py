"""The commands that record a person's decision."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tierwork.cli import terminal
from tierwork.cli.app import Command, JobArgument, Json, Seen, app
from tierwork.cli.job_summary import closing, warn_if_taken_as_no
from tierwork.config.errors import TierworkError
from tierwork.orchestrator import Client
from tierwork.orchestrator.model.answers import question_id, read_answers
from tierwork.server import documents

_command = partial(app.command, cls=Command, rich_help_panel="Decide")


@_command()
def approve(
    job: JobArgument,
    plan: Annotated[Path | None, Option(metavar="FILE", help="An edited plan, to run in its place.")] = None,
    category: Annotated[str | None, Option(help="Work it under this strategy instead.")] = None,
    seen: Seen = None,
    json: Json = False,
) -> None:
    """Accept a job's plan, or an edited one."""
    client = Client()
    details = client.details(client.approve(job, plan, category, seen=seen or None).job)
    terminal.result(details.status, "Approved.", *closing(details))


@_command()
def answer(
    job: JobArgument,
    question: Annotated[str | None, Argument(metavar="Q-001", help="The question's id.")] = None,
    text: Annotated[list[str] | None, Argument(metavar="TEXT", help="Your answer.")] = None,
    file: Annotated[Path | None, Option(help="A file of `Q-001: text` lines.")] = None,
    revise: Annotated[bool, Option("--revise", help="Replace an earlier answer.")] = False,
    seen: Seen = None,
    json: Json = False,
) -> None:
    """Answer a job's questions."""
    if bool(file) == bool(question):
        raise TierworkError("invalid-option", "Give either a question's id and the answer, or --file FILE.")
    client = Client()
    answers = read_answers(file) if file else {str(question): " ".join(text or [])}
    relied = client.answer(job, answers, revise=revise, seen=seen or None)
    details = client.details(job)
    warn_if_taken_as_no(details, map(question_id, answers))
    lines = ["Recorded."]
    if relied:
        lines.append(f"These finished with the old answer, and are not redone: {', '.join(relied)}.")
    terminal.result(documents.Answered(**vars(details.status), relied=relied), *lines, *closing(details))


@_command()
def tell(
    job: JobArgument,
    text: Annotated[list[str], Argument(metavar="TEXT", help="What to add.")],
    subtask: Annotated[str | None, Option(metavar="ID", help="Tell only this subtask's agent and reviewers.")] = None,
    json: Json = False,
) -> None:
    """Add to a job's task while it plans, runs or waits."""
    client = Client()
    details = client.details(client.tell(job, " ".join(text), subtask).job)
    terminal.result(details.status, "Added to the task.", *closing(details))


@_command()
def cancel(job: JobArgument, seen: Seen = None, json: Json = False) -> None:
    """Stop a job for good. What was accepted is kept."""
    client = Client()
    details = client.details(client.cancel(job, seen=seen or None).job)
    terminal.result(details.status, *closing(details))
