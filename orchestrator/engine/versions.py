"""The versions of what people decide on. A decision that names the versions that its maker saw is refused if stale.

Each covers only what bears on its decision, so that progress elsewhere in the job refuses nothing.
"""

import hashlib
import json
from collections.abc import Collection, Sequence

from tierwork.config.errors import TierworkError
from tierwork.orchestrator.model.states import UNFINISHED, JobState, QuestionKind, Stage
from tierwork.orchestrator.store.tables import Job, Question, Subtask

Seen = Collection[str] | None  # None decides on whatever the state is


def require(seen: Seen, current: str, refusal: str) -> None:
    if seen is not None and current not in seen:
        raise TierworkError("wrong-state", refusal)


def of_job(job: Job, planned: Sequence[Subtask], steps: Sequence[Subtask], asked: Sequence[Question]) -> dict[str, str]:
    """All of them, by name. Those of a plan take long to make, so they are left out while nobody can decide on it."""
    rows = [*planned, *steps]
    found = {"job": of_wait(job, rows), "budget": of_budget(job), "settings": of_settings(job)}
    if job.state == JobState.WAITING or job.stage == Stage.APPROVAL:
        found |= {"approve": of_approval(job, planned), "reject": of_plan(job, planned)}
    found |= {question.id: of_question(job, question) for question in asked}
    return found | {f"subtask {row.id}": of_subtask(row) for row in rows if row.state in UNFINISHED}


def of_plan(job: Job, planned: Sequence[Subtask]) -> str:
    specs = [one.spec.model_dump_json() for one in planned]
    commands = job.commands.setup, job.commands.all_checks
    return _digest("plan", job.revision, job.plan_settings.model_dump_json(), commands, specs)


def of_approval(job: Job, planned: Sequence[Subtask]) -> str:
    """An approval also covers the plan's route and its budget."""
    return _digest(of_plan(job, planned), job.route.model_dump_json(), job.settings.model_dump_json())


def of_question(job: Job, question: Question) -> str:
    """A person confirms one result, for the task as it stood."""
    result = (job.head, job.revision) if question.kind == QuestionKind.CRITERION else None
    return _digest("question", question.id, question.text, question.answer, result)


def of_subtask(row: Subtask) -> str:
    """The counters tell a subtask that was retried, and has failed again, from one that still waits."""
    return _digest("subtask", row.id, row.state, row.waiting_for, row.attempt, row.conversation, list(row.dependents))


def of_budget(job: Job) -> str:
    return _digest("budget", float(job.budget_usd))


def of_settings(job: Job) -> str:
    return _digest("settings", job.settings.model_dump_json(exclude={"budget_usd"}))


def of_moving(job: Job) -> str:
    """It stays the same however far the job gets. It changes if the job was stopped and is taken over."""
    return _digest("moving", job.runner)


def of_wait(job: Job, rows: Sequence[Subtask]) -> str:
    """The count of tries tells a wait from a later one with the same reason."""
    if job.state != JobState.WAITING:
        return of_moving(job)
    tries = sum(row.attempt + row.conversation for row in rows)
    return _digest("waiting", job.runner, job.waiting_for, job.reason, job.deadline_at, tries)


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]
