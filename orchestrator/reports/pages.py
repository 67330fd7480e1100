"""What the files of a job's output folder say."""

import json
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from tierwork.config.rendering import render
from tierwork.config.secrets import redact
from tierwork.orchestrator.engine import questions
from tierwork.orchestrator.model.commands import Origin
from tierwork.orchestrator.model.states import EventKind
from tierwork.orchestrator.reports import templates
from tierwork.orchestrator.reports.claims import claims
from tierwork.orchestrator.reports.evidence import EvidenceView
from tierwork.orchestrator.reports.status import result_of
from tierwork.orchestrator.requirements.fetch import without_secrets
from tierwork.orchestrator.store import blobs, job_commits, queries
from tierwork.orchestrator.store.queries import JobView
from tierwork.orchestrator.store.tables import Event, Job
from tierwork.orchestrator.store.transactions import Store

LEDGER, PATCH = "events.jsonl", "changes.patch"
_ALWAYS = ("TASK.md", "CONTEXT.md", "PLAN.md", "EXECUTION.md", "VERIFY.md", "SUMMARY.md", "main-log.md", "INDEX.md")
NAMES = (*_ALWAYS, "SPEC.md", "SHIP.md", "RESULT.md", LEDGER, PATCH)
PULL_REQUEST_CHARS = 60_000  # GitHub takes 65,536, and a post has a few lines more
# SUMMARY.md takes the first of these that fits: how many items a list shows, and how long one text may be.
_SUMMARY_SIZES = ((50, PULL_REQUEST_CHARS), (20, 10_000), (20, 2000), (20, 600), (10, 300), (3, 100))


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
    texts = {name: _page(name, values | {"pages": names}) for name in names}
    texts[LEDGER] = "".join(f"{json.dumps(event.as_json())}\n" for event in events)
    return {name: redact(text).encode() for name, text in texts.items()} | {PATCH: patch}


def for_forge(store: Store, view: JobView, change: str = "") -> str:
    """How the job stands, for a pull request or a comment. `change` is Markdown that describes its work."""
    values = _values(view, queries.events_after(store, view.job.id)[1])
    return _page("forge-post.md", values | {"change": change, "changes": _change(store, view.job)[1]})


def task(view: JobView, events: Sequence[Event]) -> str:
    """TASK.md, which is what a person reads before approving."""
    return redact(_page("TASK.md", _values(view, events)))


def evidence_by_attempt(events: Sequence[Event]) -> dict[tuple[str | None, int | None], list[tuple[int, Event]]]:
    """By subtask and attempt: what was run and judged, each with its line in the ledger."""
    kinds = (EventKind.SETUP, EventKind.RUN, EventKind.CHECK, EventKind.CHECK_WITHOUT_CHANGE, EventKind.VERDICT)
    seen = defaultdict(list)
    for line, event in enumerate(events, 1):
        if event.kind in kinds:
            seen[event.subtask_id, event.attempt].append((line, event))
    return seen


def _page(name: str, values: dict[str, Any]) -> str:
    jinja = templates.markdown_environment()
    if name not in ("SUMMARY.md", "forge-post.md"):
        return render(jinja, name, **values)
    for most, room in _SUMMARY_SIZES:
        if len(text := render(jinja, name, **values, most=most, room=room)) <= PULL_REQUEST_CHARS:
            break
    return text


def _change(store: Store, job: Job) -> tuple[bytes, Sequence[object]]:
    if job.head == job.unreviewed_since:
        return b"", []
    with job_commits.repository(store, job) as commits:
        return commits.diff(job.unreviewed_since, job.head, binary=True), commits.changes(
            job.unreviewed_since, job.head
        )


def _values(view: JobView, events: Sequence[Event]) -> dict[str, Any]:
    job, evidence = view.job, EvidenceView(view)
    stated = claims(evidence)
    roles = {one.spec.role: one.spec for one in view.subtasks if one.has_agent}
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
        "seen": evidence_by_attempt(events),
        "evidence": evidence.status,
        "claims": stated,
        "findings": [claim.finding for claim in stated if claim.finding],
        "done": evidence.done,
        "result": result_of(view),
        "clock": lambda at: datetime.fromtimestamp(at, UTC).isoformat(" ", "seconds")[:19],
    }


def _commands(view: JobView) -> dict[str, list[str]]:
    """All that the runtime itself will run, by occasion."""
    job, specs = view.job, [subtask.spec for subtask in view.subtasks]
    commands: dict[str, Sequence[str | None]] = {
        "In each checkout, with the network": [job.commands.setup],
        "As subtasks": [spec.run for spec in specs],
        "To check subtasks": [command for spec in specs for command in spec.all_checks],
        "To check the result": job.final_checks(),
    }
    found = [*job.commands.project_checks, job.commands.setup if job.commands.setup_origin == Origin.PROJECT else None]
    return {
        when: [f"$ {one}  # found by Tierwork" if one in found else f"$ {one}" for one in dict.fromkeys(listed) if one]
        for when, listed in commands.items()
        if any(listed)
    }
