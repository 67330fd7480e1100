"""Checks a person's approval or answers before they are recorded."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from shlex import quote
from typing import cast, get_args

from tierwork.config.errors import TierworkError, suggestion
from tierwork.orchestrator.domain.answers import is_placeholder, question_id
from tierwork.orchestrator.outputs import changes, output_folder
from tierwork.orchestrator.plans import validation
from tierwork.orchestrator.plans.files import read_plan
from tierwork.orchestrator.plans.schema import Plan
from tierwork.orchestrator.requirements.fetch import read_requirements, without_secrets
from tierwork.orchestrator.store import queries, user_actions
from tierwork.orchestrator.store.queries import JobView
from tierwork.orchestrator.store.tables import Job
from tierwork.orchestrator.store.transactions import Store
from tierwork.routing.strategies import Category


def approve(store: Store, job_id: str, plan_file: Path | None, category: str | None) -> None:
    view = queries.job_view(store, job_id)
    job, route, plan = view.job, view.job.route, None
    if category:
        known = get_args(Category)
        if category.lower() not in known:
            message = f"There is no category {category!r}.{suggestion(category, known)} They are: {', '.join(known)}."
            raise TierworkError("invalid-option", message)
        route = route.with_category(cast(Category, category.lower()), "the category was set by the user")
    if plan_file:
        plan = validated(store, view, plan_file)
    elif job.state == "waiting" and (edited := output_folder.edited_plan(job)):
        message = (
            f"{edited} has been edited, so nothing was approved. To run your edits, add: --plan {quote(str(edited))}"
        )
        raise TierworkError("edited-plan", f"{message}\nTo approve the plan as it was, delete that file first.")
    if (plan or category) and (checked := plan or view.plan):
        validation.within_strategy(checked, route.strategy)
    user_actions.approve(store, job_id, plan, route if category else None)


def validated(store: Store, view: JobView, file: Path) -> Plan:
    """The plan that would run if this file were approved."""
    job, plan = view.job, read_plan(file)
    edited = {
        "own_plan": True,
        "task": job.plan_settings.goal,
        "setup": plan.setup or job.request.setup,
    }  # an edit is later
    plan = validation.with_defaults(plan, job.request.model_copy(update=edited), job.settings)
    started = [subtask.id for subtask in view.subtasks if not subtask.editable]
    expanded = {spec.id.rpartition(".")[0] for spec in plan.subtasks}  # a criterion may still name a `for_each`
    with changes.repository(store, job) as commits:
        files = commits.files(job.start) if any(spec.for_each for spec in plan.subtasks) else []
    met = {*started, *(expanded - {spec.id for spec in plan.subtasks})}
    return validation.validate(plan, files, allow_network=store.settings.sandbox.allow_network, met=met)


def answer(store: Store, job_id: str, answers: Mapping[str, str], *, revise: bool) -> list[str]:
    """Placeholders settle nothing. It is an error if there is nothing else."""
    given = {question_id(id): text.strip() for id, text in answers.items() if not is_placeholder(text)}
    if not given:
        raise TierworkError("invalid-answer", "An empty or placeholder answer settles nothing. Give a real one.")
    requirements = None
    for question in queries.job_view(store, job_id).questions:
        if question.kind == "requirements" and (text := given.get(question.id)):
            requirements = _requirements(text)
            given[question.id] = without_secrets(text) if requirements else text  # every brief repeats an answer
    return user_actions.answer(store, job_id, given, revise=revise, requirements=requirements)


def read_requirements_again(store: Store, job: Job) -> None:
    """Settles the question about unreadable requirements if they can be read by now."""
    if job.stage == "requirements" and job.request.requirements:
        with suppress(TierworkError):
            text, name = read_requirements(job.request.requirements), without_secrets(job.request.requirements)
            asked = {q.id: name for q in queries.job_view(store, job.id).questions if q.answer is None}
            user_actions.answer(store, job.id, asked, revise=False, requirements=text)


def _requirements(answer: str) -> str | None:
    """An answer that looks like a path or a URL must be readable. Any other is guidance on how to go on."""
    if " " not in answer and ("/" in answer or Path(answer).suffix):
        return read_requirements(answer)
    with suppress(TierworkError):
        return read_requirements(answer)
    return None
