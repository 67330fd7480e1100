"""`advance`, the one scheduler. It walks a job through its stages as far as it can go."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from sqlalchemy import select

from tierwork.orchestrator.engine import additions, layers, questions, subtasks
from tierwork.orchestrator.engine.forge_queue import wake_ticket_of_job
from tierwork.orchestrator.engine.ready_subtasks import start_ready
from tierwork.orchestrator.model.request import Task
from tierwork.orchestrator.model.states import (
    ACTIVE,
    FINAL,
    JOB_ENDED,
    PLAN,
    PREFLIGHT,
    UNFINISHED,
    EventKind,
    JobState,
    JobWait,
    QuestionKind,
    Stage,
    SubtaskKind,
    SubtaskState,
    SubtaskWait,
)
from tierwork.orchestrator.plans.programs import programs
from tierwork.orchestrator.plans.schema import SubtaskSpec
from tierwork.orchestrator.store import queries
from tierwork.orchestrator.store.tables import Subtask
from tierwork.orchestrator.store.transactions import Tx


class Wait(NamedTuple):
    waiting_for: JobWait
    reason: str
    partial: bool = False  # whether an unattended job keeps what it has, rather than failing


class Busy:
    """Work is under way, and the job stays in its stage."""


Next = Stage | Wait | Busy


def advance(tx: Tx) -> None:
    """Safe at any time: it only acts on what the rows say."""
    job = tx.job
    while job.state not in JOB_ENDED:
        following = _deadline(tx) or _STAGES[job.stage](tx)
        if isinstance(following, Stage):
            job.stage = following
        elif isinstance(following, Wait) and job.request.unattended:
            _give_up(tx, following)
        else:
            return _set_state(tx, following)


def _set_state(tx: Tx, following: Wait | Busy) -> None:
    job = tx.job
    if isinstance(following, Busy):
        state = JobState.PLANNING if job.stage in (Stage.FETCH, Stage.PLAN) else JobState.RUNNING
        if job.state != state:
            job.state, job.waiting_for, job.reason = state, None, None
            tx.record(EventKind.JOB, state)
            wake_ticket_of_job(tx)
    elif (job.state, job.reason) != (JobState.WAITING, following.reason):
        job.state, job.waiting_for, job.reason = JobState.WAITING, following.waiting_for, following.reason
        tx.announce(EventKind.WAITING, following.reason, waiting_for=following.waiting_for)
        wake_ticket_of_job(tx)


def _give_up(tx: Tx, wait: Wait) -> None:
    if not wait.partial or tx.job.stage != Stage.WORK:
        return subtasks.end_job(tx, JobState.PARTIAL if wait.partial else JobState.FAILED, wait.reason)
    tx.job.deadline_at = None  # the final checks still say how the accepted work stands
    unfinished = tx.subtasks(Subtask.state.in_(UNFINISHED), ~Subtask.is_step)
    # The reason is given once, with a subtask that met it.
    for index, subtask in enumerate(
        sorted(unfinished, key=lambda row: (row.state != SubtaskState.WAITING, not row.attempt))
    ):
        subtasks.stop(tx, subtask, SubtaskState.SKIPPED, None if index else wait.reason)


def _deadline(tx: Tx) -> Wait | None:
    job = tx.job
    if job.deadline_at is None or tx.now < job.deadline_at or job.stage in (Stage.APPROVAL, Stage.CONFIRM, Stage.END):
        return None
    for subtask in tx.subtasks(Subtask.state.in_(ACTIVE)):
        subtasks.reset_to_pending(tx, subtask)
    return Wait(JobWait.ADMIN, f"The deadline of {job.settings.deadline:g} s has passed.", partial=True)


def _requirements(tx: Tx) -> Next:
    return _open_questions(tx) or Stage.PLAN


def _plan(tx: Tx) -> Next:
    if not isinstance(tx.job.request.work, Task):
        return Stage.APPROVAL
    return _step(tx, PLAN, "planner", then=Stage.APPROVAL)


def _approval(tx: Tx) -> Next:
    job = tx.job
    if job.approved:
        return Stage.FACTS
    if job.route.needs_person:
        reason = f"A person must approve this {job.route.risk} {job.route.category} plan."
    elif job.request.yes or job.settings.auto_execute:
        return Stage.FACTS
    else:
        reason = "The plan needs approval."
    if added := job.request.open_additions:  # the plan does not show them, and someone else may have written them
        reason += f" Approving it also approves what was added to the task: {added}"
    return Wait(JobWait.APPROVAL, reason)


def _facts(tx: Tx) -> Next:
    questions.ask_for_required(tx)
    # A job that came back here for a new approval has its criteria confirmed after the new work.
    return _open_questions(tx, but=QuestionKind.CRITERION) or Stage.PREFLIGHT


def _preflight(tx: Tx) -> Next:
    commands = tx.job.commands
    specs = tx.all(select(Subtask.spec).where(Subtask.job_id == tx.job.id))
    needs = commands.setup or commands.checks or tx.job.settings.services or tx.job.settings.tools
    if needs or programs(check for spec in specs for check in spec.all_checks):
        return _step(tx, PREFLIGHT, "review", then=Stage.WORK)
    return Stage.WORK


def _work(tx: Tx) -> Next:
    if start_ready(tx):
        return Busy()
    if waiting := tx.subtasks(Subtask.state == SubtaskState.WAITING):
        return Busy() if layers.close_ended(tx) and start_ready(tx) else _wait_for(waiting)
    pending = select(Subtask.id).where(
        Subtask.job_id == tx.job.id, Subtask.state == SubtaskState.PENDING, ~Subtask.is_step
    )
    if tx.first(pending):
        return Busy()  # the next layer starts when this one's chord closes it
    layers.close_ended(tx)
    return Stage.WORK if additions.add_subtask_for_late_ones(tx) else Stage.FINAL


def _final(tx: Tx) -> Next:
    return _step(tx, FINAL, "review", then=Stage.CONFIRM)


def _confirm(tx: Tx) -> Next:
    if not tx.job.request.unattended and not _skipped(tx):
        questions.ask_for_confirmation(tx)
    return _open_questions(tx) or Stage.END


def _end(tx: Tx) -> Next:
    if unfinished := [*_skipped(tx), *questions.unconfirmed(tx)]:
        final = tx.existing(Subtask, tx.job.id, FINAL)
        subtasks.end_job(tx, JobState.PARTIAL, " ".join([*unfinished, final.summary or ""]).strip())
    elif not tx.job.evidence.changed and tx.job.lacks_change(tx.subtasks(~Subtask.is_step)):
        subtasks.end_job(tx, JobState.PARTIAL, "The task asks for a change, and none was made. The result says why.")
    else:
        subtasks.end_job(tx, JobState.SUCCEEDED)
    return Stage.END


def _skipped(tx: Tx) -> list[str]:
    skipped = tx.subtasks(Subtask.state == SubtaskState.SKIPPED)
    named = [f"Skipped {subtask.id}: {subtask.reason}" for subtask in skipped if subtask.reason][:5]
    if len(skipped) > len(named):
        named.append(f"{len(skipped) - len(named)} more skipped.")
    return named


def _step(tx: Tx, id: str, queue: str, then: Stage) -> Next:
    step = tx.subtask(id)
    if step is None:
        spec = SubtaskSpec(id=id[1:], name=_STEP_NAMES[id], brief=_STEP_NAMES[id])
        step = Subtask(job_id=tx.job.id, id=id, kind=SubtaskKind.STEP, spec=spec)
        tx.add(step)
    if step.state == SubtaskState.PENDING:
        subtasks.enqueue(tx, step, queue)
    if step.state == SubtaskState.WAITING:
        return _wait_for([step])
    return Busy() if step.state in ACTIVE else then


def _wait_for(waiting: Sequence[Subtask]) -> Wait:
    cause = next(cause for cause in SubtaskWait if any(subtask.waiting_for == cause for subtask in waiting))
    held = [subtask for subtask in waiting if subtask.waiting_for == cause]
    if cause == SubtaskWait.BUDGET:
        return Wait(JobWait.BUDGET, str(held[0].reason), partial=True)
    reasons = list(dict.fromkeys(str(subtask.reason) for subtask in held))
    if len(reasons) > 5:
        reasons[5:] = [f"And {len(reasons) - 5} more."]
    is_outage = all(subtask.not_before for subtask in held)  # as opposed to a wrong key
    return Wait(cause.for_job, " ".join(reasons), partial=is_outage)


def _open_questions(tx: Tx, but: QuestionKind | None = None) -> Wait | None:
    """Those of the job itself. A subtask's question holds up that subtask alone, which may have been skipped."""
    unanswered = [one for one in queries.asked(tx) if one.answer is None and not one.subtask_id and one.kind != but]
    return Wait(JobWait.ANSWER, " ".join(map(questions.open_notice, unanswered))) if unanswered else None


_STEP_NAMES = {PLAN: "Planning", PREFLIGHT: "Preflight", FINAL: "Final checks"}
_STAGES: dict[Stage, Callable[[Tx], Next]] = {
    Stage.FETCH: lambda tx: Busy(),  # its ticket's visit brings the files
    Stage.REQUIREMENTS: _requirements,
    Stage.PLAN: _plan,
    Stage.APPROVAL: _approval,
    Stage.FACTS: _facts,
    Stage.PREFLIGHT: _preflight,
    Stage.WORK: _work,
    Stage.FINAL: _final,
    Stage.CONFIRM: _confirm,
    Stage.END: _end,
}
