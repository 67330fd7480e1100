"""The commands that show a job and its change: status, diff, apply, log and report."""

import json as jsonlib
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path
from textwrap import indent
from typing import Annotated

from typer import Argument, Option

from tierwork.cli import terminal
from tierwork.cli.app import JobArgument, Json, app, open_job, open_store
from tierwork.cli.job_summary import closing
from tierwork.cli.progress import event_line
from tierwork.cli.replay import export
from tierwork.cli.terminal import duration, table
from tierwork.config.errors import TierworkError
from tierwork.config.text import counted, dollars
from tierwork.orchestrator.domain.states import JOB_MOVING
from tierwork.orchestrator.outputs import changes, output_folder
from tierwork.orchestrator.outputs.report import write
from tierwork.orchestrator.outputs.status import status_of
from tierwork.orchestrator.store import conversations, fleet, queries
from tierwork.orchestrator.store.tables import Event, Job, Message
from tierwork.orchestrator.store.transactions import Store

SubtaskArgument = Annotated[str | None, Argument(metavar="ID", help="One subtask.")]
_command = partial(app.command, rich_help_panel="Look and take")


@_command()
def status(job: Annotated[str | None, Argument(metavar="JOB")] = None, json: Json = False) -> None:
    """Show one job; or the recent jobs, the queues and the workers."""
    if job is None:
        return _overview(open_store())
    store, found = open_job(job)
    if found.waiting_for == "approval":  # a fleet's job has nobody else to write its TASK.md on this machine
        with suppress(TierworkError):
            output_folder.render(store, found.id)
    view = queries.job_view(store, found.id)
    shown = status_of(view)
    rows = (
        (one.id, one.state, " ".join(f"{a.tier}:{a.outcome or 'open'}" for a in one.attempts), one.name)
        for one in shown.subtasks
    )
    lines = [*table(("Subtask", "State", "Attempts", "Name"), rows), ""] if shown.subtasks else []
    terminal.result(shown, *lines, *closing(shown, view))


def _overview(store: Store) -> None:
    def state(job: Job) -> str:
        stopped = job.state in JOB_MOVING and fleet.has_left(store, job.runner)
        return "waiting" if stopped else job.state

    recent = queries.recent_jobs(store, 20)
    jobs = [
        {"job": job.id, "state": state(job), "cost_usd": round(job.spent_usd, 6), "goal": job.plan_settings.goal}
        for job in recent
    ]
    rows = (
        (job.id, shown["state"], duration(time.time() - job.created_at), dollars(job.spent_usd), job.plan_settings.goal)
        for job, shown in zip(recent, jobs, strict=True)
    )
    lines = table(("Job", "State", "Age", "Cost", "Goal"), rows) if jobs else ["No jobs yet. Try: tierwork demo"]
    loads = fleet.queues(store)
    workers = [{"name": one.name, "queues": one.queues, "slots": one.slots} for one in fleet.workers(store)]
    if workers or store.settings.broker_url:
        cells = ((q.queue, q.queued, q.running, duration(q.oldest_wait_seconds), q.workers, q.slots) for q in loads)
        lines += ["", *table(("Queue", "Queued", "Running", "Oldest wait", "Workers", "Slots"), cells)]
    terminal.result({"jobs": jobs, "queues": list(map(asdict, loads)), "workers": workers}, *lines)


@_command()
def diff(job: JobArgument, subtask: SubtaskArgument = None, json: Json = False) -> None:
    """Print a job's change, or one subtask's, even if that was rejected."""
    store, found = open_job(job)
    patch = changes.patch(store, found, queries.job_view(store, found.id).subtask(subtask) if subtask else None)
    if json or sys.stdout.isatty():
        text = patch.decode(errors="replace")
        terminal.result({"job": found.id, "diff": text}, text.rstrip("\n") or "Nothing was changed.")
    else:
        sys.stdout.buffer.write(patch)


@_command()
def apply(
    job: JobArgument,
    workspace: Annotated[Path | None, Option(metavar="DIR", help="Another copy of the workspace.")] = None,
    json: Json = False,
) -> None:
    """Write a job's change into the workspace: all of it, or on a conflict none."""
    store, found = open_job(job)
    paths = changes.apply(store, found, workspace and workspace.resolve())
    said = f"Changed {counted(len(paths), 'file')} in {workspace or found.source.path}."
    caveat = [f"The job is {found.state}, so this is only what was accepted."] * (found.state != "succeeded")
    terminal.result({"job": found.id, "paths": paths}, said, *caveat)


@_command()
def log(
    job: JobArgument,
    subtask: SubtaskArgument = None,
    replay: Annotated[bool, Option("--replay", help="Print the model's replies, for `run --replay`.")] = False,
    json: Json = False,
) -> None:
    """Show a job's events and evidence, or one subtask's with its transcripts."""
    store, found = open_job(job)
    if replay:
        return print(jsonlib.dumps(export(store, found.id), indent=1))
    events, messages = queries.events_after(store, found.id)[1], []
    if subtask:
        queries.job_view(store, found.id).subtask(subtask)
        events = [event for event in events if subtask in (event.subtask_id, event.data.get("of"))]
        messages = list(conversations.load(store, found.id, subtask))
    document: dict[str, object] = {"events": [event.as_json() for event in events]}
    if subtask:
        document["transcripts"] = [
            {"conversation": one.conversation, "role": one.role, "content": one.content} for one in messages
        ]
    terminal.result(document, *_transcripts(messages), *(line for event in events for line in _evidence(event)))


def _evidence(event: Event) -> Iterator[str]:
    commit = event.data.get("commit")
    yield event_line(event) + (f" on {commit[:10]}" if commit else "")
    details = (
        event.data.get("findings")
        or event.data.get("output", "").splitlines()[-30 if event.data.get("exit_code") else -3 :]
    )
    yield from (indent(line, " " * 9) for line in details)


def _transcripts(messages: Sequence[Message]) -> Iterator[str]:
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


@app.command(rich_help_panel="Look and take")
def report(
    job: JobArgument,
    output: Annotated[
        Path | None, Option(metavar="FILE", help="By default, report.html in the job's output folder.")
    ] = None,
    json: Json = False,
) -> None:
    """Write one HTML page: the graph, the timeline, cost, attempts, checks, verdicts and diffs."""
    store, found = open_job(job)
    path = write(store, found.id, output and output.expanduser().absolute())
    terminal.result({"path": path}, path)
