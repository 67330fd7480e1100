"""Tries the commands of `init` in the preflight of a job with no agent, so that later jobs reuse what it installs."""

import json
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from tierwork.config.environment import Environment
from tierwork.config.errors import TierworkError
from tierwork.config.loading import load_settings
from tierwork.config.schema import QUEUES
from tierwork.config.urls import sqlite_url
from tierwork.orchestrator import Client, JobEvent
from tierwork.orchestrator.intake.options import Options
from tierwork.orchestrator.intake.submission import prepare
from tierwork.orchestrator.model.commands import Commands
from tierwork.orchestrator.model.states import JOB_MOVING, PREFLIGHT, EventKind
from tierwork.orchestrator.ops import cleanup
from tierwork.orchestrator.store import fleet, queries
from tierwork.orchestrator.store.transactions import Store
from tierwork.routing.project.check_output import failing_tests, plain_lines, summaries
from tierwork.routing.project.missing import common_cause
from tierwork.routing.project.project_commands import Proposal
from tierwork.workers.runtime.servers import KINDS
from tierwork.workers.runtime.tool_cache import OTHER_VERSION
from tierwork.workers.worker import Worker

OUTPUT_LINES, MOST_NAMED = 15, 5
_PLAN = {"goal": "Try the setup and the checks", "subtasks": [{"id": "end", "run": "true", "review": "never"}]}


@dataclass(frozen=True)
class Tried:
    command: str
    passed: bool
    seconds: float
    output: str  # a few lines of it


@dataclass(frozen=True)
class ProposalTrial:
    commands: list[Tried] = field(default_factory=list)
    error: str | None = None  # why they could not be tried
    unavailable: list[str] = field(default_factory=list)  # the tools in whose place another version was used


def try_proposal(workspace: Path, proposal: Proposal, say: Callable[[str], None]) -> ProposalTrial:
    try:
        with cleanup.worker_folder() as folder:
            events, reason = _run_preflight(workspace, proposal, folder, say)
    except (TierworkError, OSError) as error:
        return ProposalTrial(error=str(error))
    ran = {event.data["command"]: event.data for event in events if event.event in (EventKind.SETUP, EventKind.CHECK)}
    if ran and proposal.setup_command:  # it does not run if an earlier result serves
        ran.setdefault(proposal.setup_command, {"exit_code": 0, "seconds": 0, "output": ""})
    tried = [
        Tried(
            text,
            not one["exit_code"],
            round(one["seconds"], 1),
            _gist(one["output"]),
        )
        for text in dict.fromkeys([proposal.setup_command or "", *proposal.all_checks])
        if (one := ran.get(text))
    ]
    warnings = (event.text.partition(OTHER_VERSION) for event in events if event.event == EventKind.WARNING)
    unavailable = [tool.split()[0] for tool, found, _ in warnings if found]
    return ProposalTrial(tried, reason if all(one.passed for one in tried) else None, unavailable)


def _gist(output: str) -> str:
    """The end alone would often be a table of coverage."""
    lines = plain_lines(output.strip())
    cause, ending = common_cause("\n".join(lines)), "\n".join(lines[-OUTPUT_LINES:])
    if not (failing := failing_tests(output)):
        return ending if cause in ending else f"{cause}\n[...]\n{ending}"
    names = (f"Failed: {name}" for name in failing[:MOST_NAMED])
    return "\n".join(dict.fromkeys([*names, cause, *summaries(output)[-2:]]))


def with_available_versions(environment: Environment, unavailable: Collection[str]) -> Environment:
    """In the settings a version is binding, so one that cannot be installed would fail every job."""
    services = dict(environment.services)
    for name, service in services.items():
        if service.kind and f"{KINDS[service.kind].package}={service.version}" in unavailable:
            services[name] = service.model_copy(update={"version": None})
    tools = [tool.partition("=")[0] if tool in unavailable else tool for tool in environment.tools]
    return Environment(tools=tools, env=environment.env, services=services)


def _run_preflight(
    workspace: Path, proposal: Proposal, folder: Path, say: Callable[[str], None]
) -> tuple[list[JobEvent], str | None]:
    """Its events, and why it failed. The job has a database of its own, so it is in no list and on no fleet."""
    private = {"database_url": sqlite_url(folder / "trial.db"), "broker_url": None}
    store, plan = Store(load_settings().model_copy(update=private), fleet.this_run()), folder / "plan.json"
    plan.write_text(json.dumps(_PLAN))
    settings = ["status_channel=console", "fault_tolerance_policy=abort"]
    submission = prepare(store, None, Options(workspace=workspace, plan=plan, unattended=True, settings=settings))
    commands = Commands(environment=proposal.environment)
    submission.job.commands = commands.with_options(proposal.setup_command, proposal.all_checks)
    client, events = Client(_store=store), list[JobEvent]()
    with Worker(store, QUEUES, 1, needs_key=False):
        id = submission.store(store)
        try:
            while True:
                job = queries.load(store, id)
                for event in client.events(id, after=events[-1].id if events else 0):
                    events.append(event)
                    if event.event == EventKind.INSTALLING:
                        say(f"Installing {event.text}.")
                own = [event for event in events if event.subtask in (PREFLIGHT, None)]
                if any(event.event == EventKind.DONE for event in own):
                    return own, None
                if job.state not in JOB_MOVING:
                    return own, job.reason
                time.sleep(0.3)
        finally:
            with suppress(TierworkError):  # it has ended
                client.cancel(id)
