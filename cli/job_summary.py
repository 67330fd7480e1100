"""The last lines about a job: how it stands, where its result is, and what to type next."""

import shlex
from collections.abc import Iterator
from textwrap import indent

from tierwork.config.text import dollars
from tierwork.orchestrator.domain.states import JOB_ENDED
from tierwork.orchestrator.outputs.status import JobStatus
from tierwork.orchestrator.store.queries import JobView
from tierwork.orchestrator.store.questions import open_notice
from tierwork.orchestrator.store.tables import FLEET, Question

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


def closing(job: JobStatus, view: JobView) -> list[str]:
    asked = [] if job.state in JOB_ENDED else view.open_questions
    lines = [
        *([job.result, ""] if job.result else []),
        _headline(job),
        *["No file was changed."] * view.changed_nothing,
        *([job.reason] if job.reason and job.waiting_for != "answer" else []),  # that reason is the questions
        *_questions(asked),
        *(f"{question.id} {question.question} {question.answer}" for question in job.questions if question.assumed),
    ]
    if job.branch:
        lines.append(f"Branch:  {job.branch}")
    if job.state in (*JOB_ENDED, "waiting"):
        lines.append(f"Details: {job.output_dir}")
    answers = [(f'tierwork answer {job.job} {question.id} "…"', "answer it") for question in asked[:5]]
    steps = [*answers, *_decisions(job, view), *_uses(job, view)]
    width = max((len(command) for command, _ in steps), default=0)
    return [*lines, *(["Next:"] if steps else []), *(f"  {command:{width}}  # {why}" for command, why in steps)]


def _headline(job: JobStatus) -> str:
    done = sum(subtask.state == "done" for subtask in job.subtasks)
    state = _STATES.get(job.waiting_for or job.state, job.state)
    if job.state == "partial" and not done:
        state = "stopped early"
    no_plan = "no plan was made" if job.state in JOB_ENDED else "no plan yet"
    progress = f"{done} of {len(job.subtasks)} subtasks done" if job.subtasks else no_plan
    estimated = f" ({dollars(job.estimated_usd)} of it estimated)" * (job.estimated_usd > 0)
    return f"Job {job.job} {state}: {progress}, {dollars(job.cost_usd)}{estimated}."


def _questions(asked: list[Question]) -> Iterator[str]:
    for question in asked:
        yield open_notice(question)
        if question.context not in question.text:
            yield indent(question.context, "  ")


def _decisions(job: JobStatus, view: JobView) -> list[tuple[str, str]]:
    id, rows = job.job, (*view.steps, *view.subtasks)
    then = [
        (f"tierwork wait {id}", "watch it go on") if view.job.runner == FLEET else (f"tierwork resume {id}", "go on")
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
            return then
        case "budget" if not any(row.not_before for row in rows):  # no total of its own mends the daily budget
            return [(f"tierwork resume {id} --budget USD", "go on with a higher total")]
    faulty = [shlex.quote(row.id) for row in rows if row.waiting_for == "fault"]
    if not faulty:
        return [(f"tierwork resume {id}", "go on")]
    return [
        (f"tierwork log {id} {faulty[0]}", "see what happened"),
        (f"tierwork resume {id} --retry {faulty[0]}", "try it again"),
        (f"tierwork resume {id} --skip {faulty[0]}", "go on without it"),
    ]


def _uses(job: JobStatus, view: JobView) -> list[tuple[str, str]]:
    if job.state not in JOB_ENDED or view.job.head == view.job.base:
        return [(f"tierwork log {job.job}", "see what happened")] * (job.state in ("failed", "partial"))
    steps = [(f"tierwork diff {job.job}", "read the change")]
    if job.branch:
        steps.append((f"git merge {shlex.quote(job.branch)}", "take it as commits"))
    elif view.job.source.is_repository:
        steps.append((f"tierwork wait {job.job}", "get its branch"))
    return [*steps, (f"tierwork apply {job.job}", "write it into your files")]
