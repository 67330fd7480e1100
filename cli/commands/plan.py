"""The commands that look into plans."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from tierwork.cli import terminal
from tierwork.cli.app import Command, Group, JobArgument, Json, app, open_job
from tierwork.cli.terminal import table
from tierwork.config.errors import TierworkError
from tierwork.config.loading import load_settings
from tierwork.orchestrator.briefs import briefs, fitting
from tierwork.orchestrator.briefs.briefs import system_prompt
from tierwork.orchestrator.engine import conversations, tiers
from tierwork.orchestrator.git import snapshot
from tierwork.orchestrator.plans import graph, validation
from tierwork.orchestrator.plans.files import dump_plan, read_plan
from tierwork.orchestrator.store import job_commits, queries
from tierwork.orchestrator.store.queries import JobView
from tierwork.orchestrator.store.tables import Job, Subtask
from tierwork.orchestrator.store.transactions import Store

plan = typer.Typer(cls=Group, help="Check a plan file, or show a job's plan.")
app.add_typer(plan, name="plan", rich_help_panel="Look and take")


@plan.command(cls=Command)
def check(
    file: Annotated[Path, Argument(help="YAML or JSON, Task Master's tasks.json, or spec-kit's tasks.md.")],
    tag: Annotated[str | None, Option(help="The tag to take from a Task Master plan.")] = None,
    workspace: Annotated[Path, Option(metavar="DIR", help="Where `for_each` looks for files.")] = Path(),
    json: Json = False,
) -> None:
    """Validate a plan, and print its layers."""
    read = read_plan(file, tag)
    files = snapshot.take(workspace.resolve()).files if any(isinstance(s.for_each, str) for s in read.subtasks) else []
    settings = load_settings()
    subtasks = validation.validate(
        read, files, allow_network=settings.sandbox.allow_network, has_web_search=settings.has_web_search
    ).subtasks
    layers, warnings, specs = (
        graph.layers(subtasks),
        graph.warnings(subtasks, read.shared),
        {spec.id: spec for spec in subtasks},
    )
    rows = ((number, id, ", ".join(specs[id].deps), specs[id].title) for number, ids in enumerate(layers) for id in ids)
    terminal.result(
        {"layers": layers, "subtasks": [spec.model_dump() for spec in subtasks], "warnings": warnings},
        *table(("Layer", "Subtask", "After", "Name"), rows),
        *(f"Warning: {warning}" for warning in warnings),
        "The plan is valid.",
    )


@plan.command(cls=Command)
def show(
    job: JobArgument,
    brief: Annotated[str | None, Option(metavar="ID", help="Print exactly what this subtask's agent gets.")] = None,
    json: Json = False,
) -> None:
    """Print a job's plan."""
    store, found = open_job(job)
    view = queries.job_view(store, found.id)
    if brief:
        return _show_brief(store, view, brief)
    if (stored := view.plan) is None:
        raise TierworkError("wrong-state", f"Job {found.id} has no plan: it is {found.state}.")
    terminal.result(
        stored.model_dump(), dump_plan(stored, [one.labelled for one in view.job.request.additions]).rstrip()
    )


def _show_brief(store: Store, view: JobView, id: str) -> None:
    job, subtask = view.job, view.subtask(id)
    if not subtask.has_agent:
        raise TierworkError("invalid-option", f"{id} has no agent, and so no brief.")
    system, brief = _sent(store, subtask) or _compiled(store, job, subtask)
    sizes = fitting.sizes(brief)
    lines = table(("Part", "Characters", "Cut"), ((size.part, size.chars, size.cut or "") for size in sizes))
    terminal.result({"system": system, "brief": brief, "parts": sizes}, system, "", brief, "", *lines)


def _sent(store: Store, subtask: Subtask) -> tuple[str, str] | None:
    """Facts and summaries change, so for an agent that has started only the stored words are exact."""
    messages = conversations.load(store, subtask.job_id, subtask.id, conversations.agent_conversation(subtask))
    if not messages:
        return None
    return messages[0].notes.system, "\n\n".join(block["text"] for block in messages[0].content)


def _compiled(store: Store, job: Job, subtask: Subtask) -> tuple[str, str]:
    with job_commits.repository(store, job) as commits:
        inputs = queries.brief_inputs(store, job.id, subtask.spec.deps)
        brief = briefs.for_agent(inputs, subtask, lambda: commits.files(subtask.work or job.head))
    return system_prompt(job.role(subtask.spec), subtask.tier or tiers.would_start(store, job.id, subtask)), brief.text
