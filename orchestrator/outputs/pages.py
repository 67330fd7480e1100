"""What the files of a job's output folder say."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from tierwork.config.secrets import redact
from tierwork.orchestrator.domain.states import EventKind, SubtaskState
from tierwork.orchestrator.outputs import changes, templates
from tierwork.orchestrator.outputs.evidence import Evidence
from tierwork.orchestrator.outputs.status import result_of
from tierwork.orchestrator.requirements.fetch import without_secrets
from tierwork.orchestrator.store import blobs, queries, questions
from tierwork.orchestrator.store.queries import JobView
from tierwork.orchestrator.store.tables import Event, Job
from tierwork.orchestrator.store.transactions import Store

LEDGER, PATCH = "events.jsonl", "changes.patch"
_ALWAYS = ("TASK.md", "CONTEXT.md", "PLAN.md", "EXECUTION.md", "VERIFY.md", "SUMMARY.md", "main-log.md", "INDEX.md")
NAMES = (*_ALWAYS, "SPEC.md", "SHIP.md", "RESULT.md", LEDGER, PATCH)


def contents(store: Store, view: JobView) -> dict[str, bytes]:
    """By name, each of `NAMES` that is due for this job as it stands."""
    job, events = view.job, queries.events_after(store, view.job.id)[1]
    patch, changes = _change(store, job)
    values = _values(view, events) | {"changes": changes, "documents": blobs.load_documents(store, job.id)}
    normal = job.route.mode == "normal"
    due = {
        "SPEC.md": normal or job.plan_settings.spec,
        "SHIP.md": normal and job.ended_at,
        "RESULT.md": values["result"],
    }
    names = [*_ALWAYS, *(name for name, wanted in due.items() if wanted)]
    texts = {name: templates.render(templates.markdown_environment(), name, **values, pages=names) for name in names}
    texts[LEDGER] = "".join(f"{json.dumps(event.as_json())}\n" for event in events)
    return {name: redact(text).encode() for name, text in texts.items()} | {PATCH: patch}


def _change(store: Store, job: Job) -> tuple[bytes, Sequence[object]]:
    if job.head == job.start:
        return b"", []
    with changes.repository(store, job) as commits:
        return commits.diff(job.start, job.head, binary=True), commits.changes(job.start, job.head)


def _values(view: JobView, events: Sequence[Event]) -> dict[str, Any]:
    job, evidence = view.job, Evidence(view, events)
    roles = {one.spec.role: one.spec for one in view.subtasks if not one.spec.run}
    return {
        "view": view,
        "job": job,
        "route": job.route,
        "plan_settings": job.plan_settings,
        "goal": job.plan_settings.goal or job.request.task or f"Job {job.id}",
        "requirements": without_secrets(job.request.requirements or ""),
        "roles": [job.role(spec) for spec in roles.values()],
        "commands": _commands(view),
        "established": questions.established_facts(job.plan_settings),
        "events": events,
        "warnings": [event.text for event in events if event.kind == EventKind.WARNING],
        "seen": evidence.seen,
        "findings": evidence.findings(),
        "checks": evidence.checks(),
        "done": [subtask for subtask in view.subtasks if subtask.state == SubtaskState.DONE],
        "result": result_of(view),
        "clock": lambda at: datetime.fromtimestamp(at, UTC).isoformat(" ", "seconds")[:19],
    }


def _commands(view: JobView) -> dict[str, list[str]]:
    """All that the runtime itself will run, by occasion."""
    plan_settings, specs = view.job.plan_settings, [subtask.spec for subtask in view.subtasks]
    commands: dict[str, Sequence[str | None]] = {
        "In each checkout, with the network": [plan_settings.setup],
        "As subtasks": [spec.run for spec in specs],
        "To check subtasks": [command for spec in specs for command in (*spec.checks, *spec.interim_checks)],
        "To check the result": plan_settings.final_checks,
    }
    return {when: [f"$ {one}" for one in dict.fromkeys(found) if one] for when, found in commands.items() if any(found)}
