"""The last lines about a job: how it stands, where its result is, and what to type next."""

import shlex

from tierwork.config.text import dollars
from tierwork.orchestrator.status import JobStatus
from tierwork.orchestrator.store.tables import FLEET, JOB_ENDED
from tierwork.orchestrator.store.views import Record

_STATES = {
    "approval": "waits for approval",
    "answer": "waits for an answer",
    "budget": "waits for more budget",
    "admin": "waits for you",
    "planning": "is being planned",
    "running": "is running",
    "partial": "is partly done",
    "cancelled": "was cancelled",
}


def exit_status(job: JobStatus) -> int:
    return {"succeeded": 0, "waiting": 3}.get(job.state, 1 if job.state in JOB_ENDED else 4)


def closing(job: JobStatus, record: Record) -> list[str]:
    done = sum(subtask.state == "done" for subtask in job.subtasks)
    estimated = f" ({dollars(job.estimated_usd)} of it estimated)" * (job.estimated_usd > 0)
    state = _STATES.get(job.waiting_for or job.state, job.state)
    lines = [
        *([job.result, ""] if job.result else []),
        f"Job {job.job} {state}: {done} of {len(job.subtasks)} subtasks done, {dollars(job.cost_usd)}{estimated}.",
        *([job.reason] if job.reason else []),
        *(f"{question.id} {question.question} {question.answer}" for question in job.questions if question.assumed),
    ]
    if job.branch:
        lines.append(f"Branch:  {job.branch}")
    if job.state in (*JOB_ENDED, "waiting"):
        lines.append(f"Details: {job.output_dir}")
    steps = [*_decisions(job, record), *_uses(job, record)]
    width = max((len(command) for command, _ in steps), default=0)
    return [*lines, *(["Next:"] if steps else []), *(f"  {command:{width}}  # {why}" for command, why in steps)]


def _decisions(job: JobStatus, record: Record) -> list[tuple[str, str]]:
    id = job.job
    then = [
        (f"tierwork wait {id}", "watch it go on") if record.job.runner == FLEET else (f"tierwork resume {id}", "go on")
    ]
    match job.waiting_for:
        case None:
            return [] if job.state in JOB_ENDED else [(f"tierwork wait {id}", "watch it, and get its branch")]
        case "approval":
            return [
                (f"tierwork plan show {id}", "read the plan"),
                (f"tierwork approve {id}", "accept it; or edit plan.yaml and add --plan FILE"),
                *then,
            ]
        case "answer":
            asked = [question.id for question in record.open_questions]
            return [*((f'tierwork answer {id} {question} "…"', "answer it") for question in asked[:5]), *then]
        case "budget":
            return [(f"tierwork resume {id} --budget {record.job.budget_usd * 2:g}", "go on with a new total")]
    faulty = [shlex.quote(row.id) for row in (*record.steps, *record.subtasks) if row.waiting_for == "fault"]
    if not faulty:
        return [(f"tierwork resume {id}", "go on")]
    return [
        (f"tierwork log {id} {faulty[0]}", "see what happened"),
        (f"tierwork resume {id} --retry {faulty[0]}", "try it again"),
        (f"tierwork resume {id} --skip {faulty[0]}", "go on without it"),
    ]


def _uses(job: JobStatus, record: Record) -> list[tuple[str, str]]:
    if job.state not in JOB_ENDED or record.job.head == record.job.base:
        return [(f"tierwork log {job.job}", "see what happened")] * (job.state in ("failed", "partial"))
    steps = [(f"tierwork diff {job.job}", "read the change")]
    if job.branch:
        steps.append((f"git merge {shlex.quote(job.branch)}", "take it as commits"))
    elif record.job.source.is_repository:
        steps.append((f"tierwork wait {job.job}", "get its branch"))
    return [*steps, (f"tierwork apply {job.job}", "write it into your files")]
