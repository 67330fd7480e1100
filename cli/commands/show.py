"""The commands that show a job and its change: status, diff, apply, log and report."""

import json as jsonlib
import os
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from textwrap import indent
from typing import Annotated

from typer import Argument, Option

from tierwork.cli import terminal
from tierwork.cli.app import Command, JobArgument, Json, app
from tierwork.cli.foreground import INTERRUPTED
from tierwork.cli.job_summary import closing, cost, needs
from tierwork.cli.progress import event_line
from tierwork.cli.replay import export
from tierwork.cli.terminal import duration, table
from tierwork.config.errors import TierworkError
from tierwork.config.text import counted
from tierwork.orchestrator import Client, JobEvent, JobSummary, TranscriptMessage
from tierwork.orchestrator.model.states import JOB_MOVING, JobState, JobWait
from tierwork.server import documents

SubtaskArgument = Annotated[str | None, Argument(metavar="ID", help="One subtask.")]
_command = partial(app.command, cls=Command, rich_help_panel="Look and take")


@_command()
def status(
    job: Annotated[str | None, Argument(metavar="JOB")] = None,
    waiting: Annotated[bool, Option("--waiting", help="Only the jobs that need a person, and for what.")] = False,
    workspace: Annotated[Path | None, Option(metavar="DIR", help="Only this workspace's jobs.")] = None,
    limit: Annotated[int | None, Option(metavar="N", min=1, help="How many jobs to list. Default: 20.")] = None,
    json: Json = False,
) -> None:
    """Show one job; or the recent jobs, the queues and the workers."""
    client = Client()
    if job is None:
        return _overview(client, workspace, limit or 20, waiting=waiting)
    if waiting or workspace or limit:
        raise TierworkError("invalid-option", "--waiting, --workspace and --limit choose from the list. Leave out JOB.")
    details = client.details(job)
    is_unwritten = details.status.state not in JOB_MOVING and not os.path.exists(details.status.output_dir)
    if is_unwritten or details.status.waiting_for == JobWait.APPROVAL:  # a fleet's workers write no documents
        with suppress(TierworkError):
            client.write_documents(job)
        details = client.details(job)  # the output folder may have moved
    rows = [
        (one.id, one.state, " ".join(f"{a.tier}:{a.outcome or 'open'}" for a in one.attempts), one.name)
        for one in details.status.subtasks
    ]
    lines = [*table(("Subtask", "State", "Attempts", "Name"), rows), ""] if rows else []
    terminal.result(details.status, *lines, *closing(details))


def _overview(client: Client, workspace: Path | None, limit: int, *, waiting: bool) -> None:
    found, fleet = client.jobs(limit + 1, workspace=workspace, needs_person=waiting), client.fleet()
    jobs = found[:limit]
    if waiting:
        lines = [line for job in jobs for line in ("", *needs(job))][1:] or ["No job waits for a person."]
    elif jobs:
        lines = table(("Job", "State", "Age", "Cost", "By", "Goal"), map(_row, jobs))
    else:
        lines = [f"{workspace.resolve()} has no jobs." if workspace else "No jobs yet. Try: tierwork demo"]
    if len(found) > limit:
        lines.append("There are older ones. Raise --limit to see them.")
    if (fleet.workers or fleet.has_broker) and not waiting:
        cells = (
            (q.queue, q.queued, q.running, duration(q.oldest_wait_seconds), q.workers, q.slots) for q in fleet.queues
        )
        lines += ["", *table(("Queue", "Queued", "Running", "Oldest wait", "Workers", "Slots"), cells)]
    terminal.result(documents.overview(jobs, fleet), *lines)


def _row(job: JobSummary) -> tuple[object, ...]:
    state = f"{job.state} ({job.waiting_for})" if job.waiting_for else job.state
    return job.job, state, duration(time.time() - job.created_at), cost(job), job.by, job.goal or job.task


@_command()
def diff(job: JobArgument, subtask: SubtaskArgument = None, json: Json = False) -> None:
    """Print a job's change, or one subtask's, even if that was rejected."""
    client = Client()
    patch = client.diff(job, subtask)
    if json or sys.stdout.isatty():
        document = documents.diff(client.status(job), patch)
        terminal.result(document, document["diff"].rstrip("\n") or "Nothing was changed.")
    else:
        sys.stdout.buffer.write(patch)


@_command()
def apply(
    job: JobArgument,
    workspace: Annotated[Path | None, Option(metavar="DIR", help="Another copy of the workspace.")] = None,
    json: Json = False,
) -> None:
    """Write a job's change into the workspace: all of it, or on a conflict none."""
    client = Client()
    workspace = workspace or client.other_clone(job, Path())
    details, paths = client.details(job), client.apply(job, workspace)
    lines = [f"Changed {counted(len(paths), 'file')} in {workspace or details.workspace}."]
    if details.status.state != JobState.SUCCEEDED:
        lines.append(f"The job is {details.status.state}, so this is only what was accepted.")
    terminal.result({"job": details.status.job, "paths": paths}, *lines)


@_command()
def log(
    job: JobArgument,
    subtask: SubtaskArgument = None,
    replay: Annotated[bool, Option("--replay", help="Print the model's replies, for `run --replay`.")] = False,
    follow: Annotated[bool, Option("--follow", "-f", help="Go on printing until the job ends.")] = False,
    json: Json = False,
) -> int:
    """Show a job's events and evidence, or one subtask's with its transcripts."""
    if replay and follow:
        raise TierworkError("invalid-option", "A replay is one document, so it cannot be followed. Leave out --follow.")
    if replay:
        print(jsonlib.dumps(export(job), indent=1))
        return 0
    client, code = Client(), 0
    if follow:
        try:
            for event in client.follow_events(job, subtask):
                terminal.say(*_evidence(event))
        except KeyboardInterrupt:
            code = INTERRUPTED
    events, calls = client.events(job, subtask), client.calls(job, subtask)
    messages = client.transcript(job, subtask) if subtask else []
    document = documents.log(events, calls, messages if subtask else None)
    requests = [f"request {call.request_id} to {call.model}" for call in calls if subtask and call.request_id]
    evidence = (line for event in events for line in _evidence(event))
    terminal.result(document, *([] if follow else [*_transcripts(messages), *requests, *evidence]))
    return code


def _evidence(event: JobEvent) -> Iterator[str]:
    yield event_line(event, whole=True)
    for one in event.data.get("requirements", []):
        yield indent(f"{'met' if one['met'] else 'not met'}: {one['text']}\n  {one['evidence']}".rstrip(), " " * 9)
    details = (
        event.data.get("findings")
        or event.data.get("output", "").splitlines()[-30 if event.data.get("exit_code") else -3 :]
    )
    yield from (indent(line, " " * 9) for line in details)


def _transcripts(messages: Sequence[TranscriptMessage]) -> Iterator[str]:
    conversation = None
    for message in messages:
        if message.conversation != conversation:
            yield f"━━ {(conversation := message.conversation)}"
        for block in message.content:
            if block["type"] == "tool_use":
                yield f"→ {block['name']} {jsonlib.dumps(block['input'], ensure_ascii=False)}"
            elif text := block.get("text") or block.get("content"):
                yield indent(text if isinstance(text, str) else "(not text)", "  " if message.role == "user" else "» ")
        yield ""


@_command()
def report(
    job: JobArgument,
    output: Annotated[
        Path | None, Option(metavar="FILE", help="By default, report.html in the job's output folder.")
    ] = None,
    json: Json = False,
) -> None:
    """Write one HTML page: the graph, the timeline, cost, attempts, checks, verdicts and diffs."""
    path = Client().report(job, output)
    terminal.result({"path": path}, path)
