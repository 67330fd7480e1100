"""Checks a person's approval, answers or request to resume before they are recorded."""

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from shlex import quote
from typing import cast, get_args

from tierwork.config.errors import TierworkError, suggestion
from tierwork.config.loading import override
from tierwork.config.settings import JobSettings
from tierwork.config.sources import from_flags
from tierwork.orchestrator.engine import decisions
from tierwork.orchestrator.engine.versions import Seen
from tierwork.orchestrator.model.answers import is_placeholder, question_id
from tierwork.orchestrator.model.states import JOB_ENDED, JobState, QuestionKind, Stage
from tierwork.orchestrator.plans import validation
from tierwork.orchestrator.plans.files import read_plan
from tierwork.orchestrator.plans.schema import Plan
from tierwork.orchestrator.reports import output_folder
from tierwork.orchestrator.requirements.fetch import read_requirements, without_secrets
from tierwork.orchestrator.requirements.to_text import SUFFIXES
from tierwork.orchestrator.store import fleet, job_commits, queries
from tierwork.orchestrator.store.queries import JobView
from tierwork.orchestrator.store.tables import FLEET, Job
from tierwork.orchestrator.store.transactions import Store
from tierwork.routing.strategies import Category

# Limits and policies. The others hold commands or paths, open the network, or speak for the job's owner.
REMOTE_SETTINGS = (
    "batch_size",
    "budget_usd",
    "command_timeout",
    "deadline",
    "fault_tolerance_policy",
    "heartbeat_timeout",
    "ladder",
    "max_fix_rounds",
    "retry_count",
    "review_tier",
    "schedule",
    "status_channel",
    "stream_timeout",
)
_GUIDANCE_WORDS = frozenset(
    re.findall(
        r"\S+",
        "and or no not none nothing nil null na yes ok okay thanks please sorry skip ignore omit drop continue proceed "
        "go without unknown unsure unavailable irrelevant whatever either neither any don't dont etc 无 没有 跳过 忽略",
    )
)


def approve(store: Store, job_id: str, plan_file: Path | None, category: str | None, seen: Seen) -> None:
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
    elif job.state == JobState.WAITING and (edited := output_folder.edited_plan(job.request.destination.output_dir)):
        if store.remote:
            way_out = "Whoever edited it can approve that in a terminal, or delete the file."
            raise TierworkError(
                "edited-plan", f"The job's plan.yaml has been edited, so nothing was approved. {way_out}"
            )
        message = (
            f"{edited} has been edited, so nothing was approved. To run your edits, add: --plan {quote(str(edited))}"
        )
        raise TierworkError("edited-plan", f"{message}\nTo approve the plan as it was, delete that file first.")
    if (plan or category) and (checked := plan or view.plan):
        validation.within_strategy(checked, route.strategy)
    decisions.approve(store, job_id, plan, route if category else None, seen)


def validated(store: Store, view: JobView, file: Path) -> Plan:
    """The plan that would run if this file were approved."""
    if store.remote:
        way_out = f"To run an edited plan, type: tierwork approve {view.job.id} --plan FILE"
        raise TierworkError("invalid-option", f"The server opens no file that a request names. {way_out}")
    job, plan = view.job, read_plan(file)
    plan = validation.with_settings(plan, job.settings, job.plan_settings.goal, by_person=True)
    started = [subtask.id for subtask in view.subtasks if not subtask.editable]
    expanded = {spec.id.rpartition(".")[0] for spec in plan.subtasks}  # a criterion may still name a `for_each`
    with job_commits.repository(store, job) as commits:
        files = commits.files(job.start) if any(spec.for_each for spec in plan.subtasks) else []
    met = {*started, *(expanded - {spec.id for spec in plan.subtasks})}
    return validation.validate(
        plan,
        files,
        allow_network=store.settings.sandbox.allow_network,
        has_web_search=store.settings.has_web_search,
        met=met,
    )


def answer(store: Store, job_id: str, answers: Mapping[str, str], *, revise: bool, seen: Seen = None) -> list[str]:
    """Placeholders settle nothing. It is an error if there is nothing else."""
    given = {question_id(id): text.strip() for id, text in answers.items() if not is_placeholder(text)}
    if not given:
        raise TierworkError("invalid-answer", "An empty or placeholder answer settles nothing. Give a real one.")
    requirements = None
    for question in queries.job_view(store, job_id).questions:
        if question.kind == QuestionKind.REQUIREMENTS and not store.agent and (text := given.get(question.id)):
            if store.remote and looks_like_location(text):
                way_out = f"Paste the requirements, or type: tierwork answer {job_id} {question.id} PATH_OR_URL"
                raise TierworkError("invalid-answer", f"The server opens no file or URL for a request. {way_out}")
            requirements = None if store.remote else _requirements(text)
            given[question.id] = without_secrets(text) if requirements else text  # every brief repeats an answer
    return decisions.answer(store, job_id, given, revise=revise, requirements=requirements, seen=seen)


def read_requirements_again(store: Store, job: Job) -> None:
    """Settles the question about unreadable requirements if they can be read by now."""
    if job.stage == Stage.REQUIREMENTS and job.request.requirements and not store.remote:
        with suppress(TierworkError):
            text, name = read_requirements(job.request.requirements), without_secrets(job.request.requirements)
            asked = {q.id: name for q in queries.job_view(store, job.id).questions if q.answer is None}
            decisions.answer(store, job.id, asked, revise=False, requirements=text)


def check_remote_settings(overrides: Sequence[str]) -> None:
    for entry in from_flags(overrides):
        if (key := entry.place[1]) in JobSettings.model_fields and key not in REMOTE_SETTINGS:
            way_out = f"Use `tierwork resume --set`, or one of: {', '.join(REMOTE_SETTINGS)}."
            raise TierworkError("invalid-settings", f"{key} cannot be set over the network. {way_out}")


def changed_settings(job: Job, overrides: Sequence[str], budget_usd: float | None) -> JobSettings:
    return override(job.settings, with_budget(overrides, budget_usd))


def with_budget(overrides: Sequence[str], budget_usd: float | None) -> Sequence[str]:
    return overrides if budget_usd is None else [*overrides, f"budget_usd={budget_usd}"]


def is_abandoned(store: Store, job: Job) -> bool:
    """Whether the job has work left, and nothing that could run it."""
    if job.state in JOB_ENDED:
        return False
    if job.runner == FLEET:
        return not store.settings.broker_url and not fleet.workers(store)
    return fleet.has_left(store, job.runner)


def _requirements(answer: str) -> str | None:
    """An answer that looks like a path or a URL must be readable. Any other is guidance on how to go on."""
    try:
        return read_requirements(answer)
    except TierworkError:
        if looks_like_location(answer):
            raise
        return None


def looks_like_location(answer: str) -> bool:
    """Tells "docs/spec" from "skip/ignore". When in doubt it says yes, since an error loses nothing."""
    text = answer.rstrip(".,;!?。")
    is_rooted, is_document = text.startswith(("/", "./", "../", "~/")), text.lower().endswith(tuple(SUFFIXES))
    if len(text.split()) > 1:
        return is_rooted and is_document
    if is_rooted or is_document or "://" in text or ("/" in text and os.path.isdir(text.partition("/")[0])):
        return True
    words = re.findall(r"[\w']+", text.lower())
    is_prose = all(len(word) == 1 for word in words) or not _GUIDANCE_WORDS.isdisjoint(words)
    return not is_prose and bool(re.search(r"/|\w\.[a-zA-Z]\w*$", text))
