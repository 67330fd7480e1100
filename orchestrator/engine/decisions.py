"""What people decide about a job."""

from collections.abc import Mapping, Sequence

from sqlalchemy import select

from tierwork.config.errors import TierworkError, suggestion
from tierwork.config.loading import override
from tierwork.config.secrets import redact
from tierwork.config.settings import JobSettings, Settings
from tierwork.config.sources import from_flags
from tierwork.config.text import dollars
from tierwork.orchestrator.engine import (
    fault_policy,
    jobs,
    layers,
    leases,
    permissions,
    routes,
    subtasks,
    tiers,
    versions,
)
from tierwork.orchestrator.engine.scheduler import advance
from tierwork.orchestrator.engine.versions import Seen
from tierwork.orchestrator.model.request import Task
from tierwork.orchestrator.model.states import (
    ACTIVE,
    BEFORE_APPROVAL,
    FAULTS,
    FINAL,
    JOB_ENDED,
    PLAN,
    PREFLIGHT,
    UNFINISHED,
    AttemptOutcome,
    EventKind,
    JobState,
    Stage,
    SubtaskKind,
    SubtaskState,
    SubtaskWait,
)
from tierwork.orchestrator.plans.schema import Plan
from tierwork.orchestrator.plans.validation import with_settings
from tierwork.orchestrator.store import blobs, queries
from tierwork.orchestrator.store.tables import Attempt, Job, Question, Subtask
from tierwork.orchestrator.store.transactions import Tx, transition
from tierwork.routing.route import Route


@transition
def approve(tx: Tx, plan: Plan | None, route: Route | None, seen: Seen = None) -> None:
    """Accepts the plan, or an edited one. A job that waits for something else takes edits too."""
    job = unended(tx)
    editable = job.stage not in BEFORE_APPROVAL and (job.state == JobState.WAITING or job.stage == Stage.APPROVAL)
    if job.stage != Stage.APPROVAL and not (editable and (plan or route)):
        raise TierworkError("wrong-state", f"Job {job.id} is {job.state}, and no plan of it waits for approval.")
    current = versions.of_approval(job, tx.subtasks(~Subtask.is_step))
    versions.require(seen, current, "Nothing was approved: the plan or its task has changed. Read it again.")
    permissions.check_approval(tx, edited=bool(plan or route))
    routes.change(tx, route or job.route)
    if plan:
        if isinstance(job.request.work, Task):
            job.request = job.request.but(work=job.request.work.but(plan_edited=True))
        edited = job.commands.with_edited_plan(plan.setup, plan.checks)
        job.commands = edited if edited.setup else edited.with_options(job.settings.setup, [])
        jobs.install(tx, plan)
        check_again(tx)
    job.approved = True
    jobs.start_clock(tx)
    tx.record(EventKind.APPROVED, "an edited plan" if plan else "the plan", by=tx.store.person())
    advance(tx)


def check_again(tx: Tx) -> None:
    """The final checks so far say nothing about new work, or about a new check."""
    if final := tx.subtask(FINAL):
        subtasks.reset_to_pending(tx, final)
        if tx.job.stage in (Stage.FINAL, Stage.CONFIRM):  # an earlier stage, such as approval, must not be passed over
            tx.job.stage = Stage.WORK


@transition
def reject_plan(tx: Tx, plan_text: str, comment: str, seen: Seen = None) -> None:
    """Rejects a model's plan, with a comment for the planner to work in."""
    permissions.refuse(tx.store, "reject a plan", f"resume {tx.job.id}")  # the next one might lack their criteria
    step = tx.subtask(PLAN)
    if unended(tx).stage != Stage.APPROVAL or step is None:
        raise TierworkError("wrong-state", f"Job {tx.job.id} has no planner's plan that waits for approval.")
    if tx.subtasks(~Subtask.is_step, Subtask.attempt > 0):
        raise TierworkError("wrong-state", f"Work on this plan has begun. Approve it, or cancel job {tx.job.id}.")
    current = versions.of_plan(tx.job, tx.subtasks(~Subtask.is_step))
    versions.require(seen, current, "Nothing was rejected: the plan or its task has changed. Read it again.")
    step.conversation += 1
    step.handoff = (
        f"The user rejected this plan:\n\n{plan_text}\nTheir comment, which the new plan must meet: {comment}"
    )
    fault_policy.wake(tx, step)
    tx.job.stage = Stage.PLAN
    tx.record(EventKind.PLAN_REJECTED, comment, by=tx.store.person())
    advance(tx)


@transition
def answer(
    tx: Tx, answers: Mapping[str, str], *, revise: bool, requirements: str | None, seen: Seen = None
) -> list[str]:
    """Records all answers or none. Returns the finished subtasks that relied on an answer that was revised."""
    asked = {question.id: question for question in queries.asked(tx)}
    relied: list[str] = []
    by = tx.store.person()
    for id, text in answers.items():
        if id not in asked:
            raise TierworkError("invalid-answer", f"Job {tx.job.id} has no question {id}.")
        question = asked[id]
        if question.answer == text:
            continue
        refusal = f"Nothing was recorded: {id} has been answered, or what it asks about has changed. Look again."
        versions.require(seen, versions.of_question(tx.job, question), refusal)
        permissions.check_answer(tx, question, text)
        if question.answer is None:
            unended(tx)
        elif revise:
            relied += _revise(tx, question, by)
        else:
            way_out = "To change course, add to the task." if tx.store.remote else "--revise replaces that."
            raise TierworkError("invalid-answer", f"{id} is settled as {question.answer!r}. {way_out}")
        question.answer, question.assumed, question.answered_at = text, False, tx.now
        tx.record(EventKind.ANSWER, f"{id}: {text}", question=id, by=by)
        for subtask in tx.subtasks(Subtask.state == SubtaskState.WAITING, Subtask.question == question.number):
            fault_policy.wake(tx, subtask)
    if requirements:
        blobs.write_document(tx, "requirements", requirements)
    advance(tx)
    return list(dict.fromkeys(relied))


def _revise(tx: Tx, question: Question, by: str) -> list[str]:
    question.revision = tx.job.revision = tx.job.revision + 1
    accepted_since = select(Attempt.subtask_id).where(
        Attempt.job_id == tx.job.id,
        Attempt.outcome == AttemptOutcome.ACCEPTED,
        Attempt.model.is_not(None),
        Attempt.ended_at >= question.answered_at,
    )
    handed_in = tx.subtasks(Subtask.state == SubtaskState.REVIEWING, ~Subtask.is_step)  # too late to be told
    relied = [*tx.all(accepted_since.order_by("ended_at")), *(one.id for one in handed_in if one.has_agent)]
    finished = f"; {', '.join(relied)} relied on that" if relied else ""
    tx.record(
        EventKind.REVISED,
        f"{question.id} was {question.answer!r}{finished}",
        question=question.id,
        relied=relied,
        by=by,
    )
    return relied


@transition
def resume(
    tx: Tx,
    overrides: Sequence[str] = (),
    *,
    retry: Sequence[str] = (),
    skip: Sequence[str] = (),
    gone: str | None = None,
    seen: Seen = None,
) -> None:
    """Also wakes what waits for money, the account or the disk: whoever resumes may have fixed that.

    If the job's runner is `gone`, this store's runner takes the job over. `overrides` are laid over the job's
    settings under its lock, so that they undo nobody else's change.
    """
    job = unended(tx)
    if both := set(retry) & set(skip):
        raise TierworkError("invalid-option", f"{', '.join(sorted(both))} cannot be both retried and skipped.")
    _check_seen(tx, [*retry, *skip], overrides, seen)
    settings = override(job.settings, overrides)
    permissions.check_settings(tx, settings)
    if tx.store.remote:  # a command goes on to show what comes of it, and a page would only say that it is done
        _check_that_it_can_work(tx, settings, is_plain=not (overrides or retry or skip or gone), skip=skip)
    before, job.settings = job.settings, settings
    if _amend_plan(job, before) and not tx.subtasks(Subtask.id == FINAL, Subtask.state == SubtaskState.WAITING):
        check_again(tx)
    if settings.deadline != before.deadline or (job.deadline_at or tx.now) < tx.now:
        jobs.start_clock(tx)
    decided = [f"{key} = {value}" for key, value in settings if value != getattr(before, key)]
    decided += [*(f"retry {id}" for id in retry), *(f"skip {id}" for id in skip)]
    tx.record(EventKind.RESUMED, ", ".join(decided), by=tx.store.person())
    for subtask in [_in_state(tx, id, (SubtaskState.WAITING,)) for id in dict.fromkeys(retry)]:
        _retry(tx, subtask)
    for subtask in [_in_state(tx, id, UNFINISHED) for id in dict.fromkeys(skip)]:
        _skip(tx, subtask)
    for subtask in tx.subtasks(
        Subtask.state == SubtaskState.WAITING,
        Subtask.waiting_for.in_((SubtaskWait.BUDGET, SubtaskWait.ACCOUNT, SubtaskWait.DISK)),
    ):
        fault_policy.wake(tx, subtask)
    if job.runner == gone:  # last, since a subtask that is lost once too often may end the job
        _take_over(tx)
    advance(tx)


def _check_that_it_can_work(tx: Tx, settings: JobSettings, *, is_plain: bool, skip: Sequence[str]) -> None:
    job, usd = tx.job, settings.budget_usd
    if usd != job.settings.budget_usd and usd <= job.spent_usd:
        message = f"The budget is a total, and {dollars(job.spent_usd)} of it is used already. Give more than that."
        raise TierworkError("invalid-option", message)
    if is_plain and held_by_daily_budget(tx.store.settings, tx.subtasks(Subtask.state == SubtaskState.WAITING)):
        message = "The fleet's daily budget is used up, so the job cannot go on before midnight UTC."
        raise TierworkError("wrong-state", message)
    for id in skip:
        if not can_skip(named(tx, id)):
            raise TierworkError("wrong-state", f"The job cannot go on without {id}. Retry it, or cancel the job.")


def held_by_daily_budget(settings: Settings, waiting: Sequence[Subtask]) -> bool:
    """Whether all of these wait for the daily budget, and the operator has set no other since."""
    limit = f" ${settings.daily_budget_usd or 0:g} "
    held = (one.waiting_for == SubtaskWait.BUDGET and one.not_before and limit in str(one.reason) for one in waiting)
    return bool(waiting) and all(held)


def can_skip(subtask: Subtask) -> bool:
    """Whether its job could go on without it."""
    return subtask.id not in (PLAN, PREFLIGHT) or subtask.waiting_for == SubtaskWait.ENVIRONMENT


def _retry(tx: Tx, subtask: Subtask) -> None:
    if subtask.waiting_for in (*FAULTS, SubtaskWait.DISK):
        # An attempt that waits for the disk is still open, and its own command may be what fills that.
        subtasks.end_attempt(tx, subtask, AttemptOutcome.CANCELLED)
        subtask.fix_rounds = subtask.conflicts = subtask.losses = subtask.review_losses = 0
        subtask.tier = subtask.tier and tiers.choose(tx, subtask)  # the risk may have risen
        subtask.conversation, subtask.queue = subtask.conversation + 1, subtask.tier
        if subtask.kind == SubtaskKind.COMMAND:
            subtask.base = subtask.work = None
    fault_policy.wake(tx, subtask)


def _skip(tx: Tx, subtask: Subtask) -> None:
    """To skip a step that found that the tests cannot run is to let the job go on without them."""
    job = tx.job
    if subtask.waiting_for == SubtaskWait.ENVIRONMENT:
        permissions.refuse(tx.store, "let a job go on untested", f"resume {job.id} --skip {subtask.id}")
        job.commands = job.commands.but(may_go_untested=True)
        fault_policy.wake(tx, subtask)
    else:
        fault_policy.skip(tx, subtask, f"{tx.store.person()} chose to skip it.")


def _check_seen(tx: Tx, ids: Sequence[str], overrides: Sequence[str], seen: Seen) -> None:
    if seen is None:
        return
    current = {f"subtask {id}": versions.of_subtask(named(tx, id)) for id in ids}
    for entry in from_flags(overrides):
        if entry.place[1] == "budget_usd":
            current["the budget"] = versions.of_budget(tx.job)
        else:
            current["a setting"] = versions.of_settings(tx.job)
    for what, version in (current or {"what the job waits for": versions.of_wait(tx.job, tx.subtasks())}).items():
        versions.require(seen, version, f"Nothing was done: {what} has changed since you looked. Look again.")


def _amend_plan(job: Job, before: JobSettings) -> bool:
    """Copies changed settings to the job's plan and commands, where lists only grow. Says whether those changed."""
    changed = JobSettings(
        **{
            name: getattr(job.settings, name)
            for name in job.settings.model_fields_set
            if name not in before.model_fields_set or getattr(job.settings, name) != getattr(before, name)
        }
    )
    old = dict(job.plan_settings), job.commands
    job.plan_settings = with_settings(job.plan_settings, changed)
    job.commands = job.commands.with_options(changed.setup, changed.checks)
    return (dict(job.plan_settings), job.commands) != old


def named(tx: Tx, id: str) -> Subtask:
    subtask = tx.subtask(id) if id.isprintable() else None  # PostgreSQL cannot even look for a NUL
    if subtask is None:
        near = suggestion(id, (row.id for row in tx.subtasks()))
        raise TierworkError("unknown-subtask", f"Job {tx.job.id} has no subtask {id!r}.{near}")
    return subtask


def _in_state(tx: Tx, id: str, states: Sequence[SubtaskState]) -> Subtask:
    subtask = named(tx, id)
    if subtask.state not in states:
        raise TierworkError("wrong-state", f"Subtask {id} is {subtask.state}, not {' or '.join(states)}.")
    return subtask


def _take_over(tx: Tx) -> None:
    tx.record(EventKind.TAKEN_OVER, "no process was running the job", before=tx.job.runner, after=tx.store.runner)
    tx.job.runner = tx.store.runner
    layers.forget_chords(tx)
    for subtask in tx.subtasks(Subtask.state.in_(ACTIVE)):
        if subtask.lease:
            leases.lose(tx, subtask, f"worker {subtask.worker} is gone")
        elif subtask.state in ACTIVE and not subtask.not_before:
            subtasks.dispatch(tx, subtask)


@transition
def cancel(tx: Tx, seen: Seen = None, comment: str = "") -> None:
    if tx.job.state in JOB_ENDED:
        return
    if seen is not None and versions.of_moving(tx.job) not in seen:  # whoever stops a moving job expects it to move on
        refusal = "Nothing was cancelled: the job has moved on since you looked. Look again."
        versions.require(seen, versions.of_wait(tx.job, tx.subtasks()), refusal)
    by, comment = tx.store.person(), redact(comment).strip()
    reason = f"{by} cancelled it: {comment}" if comment else f"{by} cancelled it."
    subtasks.end_job(tx, JobState.CANCELLED, reason, by=by, comment=comment)


def unended(tx: Tx) -> Job:
    if tx.job.state in JOB_ENDED:
        way_out = "Start a new one." if tx.store.remote else f"`tierwork run --from {tx.job.id}` builds on it."
        raise TierworkError("wrong-state", f"Job {tx.job.id} has ended ({tx.job.state}). {way_out}")
    return tx.job
