"""`advance`, the one scheduler. It walks a job through its stages as far as it can go."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from sqlalchemy import bindparam
from sqlmodel import col, func, or_, select

from tierwork.orchestrator.plans.programs import programs
from tierwork.orchestrator.plans.schema import SubtaskSpec
from tierwork.orchestrator.store import layers, questions, subtasks, tiers
from tierwork.orchestrator.store.prepared import Prepared
from tierwork.orchestrator.store.tables import ACTIVE, FINAL, JOB_ENDED, PLAN, PREFLIGHT, UNFINISHED, Subtask
from tierwork.orchestrator.store.transactions import Tx
from tierwork.routing.paths import overlap

LOOK_AHEAD = 100  # how many ready subtasks are tried beyond those that must wait their turn
_UNDER_WAY = Prepared(
    select(Subtask.waiting_for, func.count())
    .where(Subtask.job_id == bindparam("job"), col(Subtask.state).in_((*ACTIVE, "waiting")))
    .group_by(col(Subtask.waiting_for))
)
_READY = (
    select(Subtask)
    .where(Subtask.job_id == bindparam("job"), Subtask.state == "pending", Subtask.unmet == 0)
    .where(col(Subtask.layer).is_not(None))
    .order_by(col(Subtask.priority))
    .limit(bindparam("most"))
)
_IN_LAYER = or_(Subtask.layer == bindparam("layer"), col(Subtask.parent).is_not(None))
_READY_BY_SCHEDULE = {"eager": Prepared(_READY), "layers": Prepared(_READY.where(_IN_LAYER))}


class Wait(NamedTuple):
    waiting_for: str
    reason: str
    partial: bool = False  # whether an unattended job keeps what it has, rather than failing


Next = str | Wait | None  # the next stage, a person, or nothing new: work is under way


def advance(tx: Tx) -> None:
    """Safe at any time: it only acts on what the rows say."""
    job = tx.job
    while job.state not in JOB_ENDED:
        following = _deadline(tx) or _STAGES[job.stage](tx)
        if isinstance(following, str):
            job.stage = following
        elif following and job.order.unattended:
            _give_up(tx, following)
        else:
            return _show(tx, following)


def _show(tx: Tx, wait: Wait | None) -> None:
    job = tx.job
    if wait and (job.state, job.reason) != ("waiting", wait.reason):
        job.state, job.waiting_for, job.reason = "waiting", wait.waiting_for, wait.reason
        tx.announce("waiting", wait.reason, waiting_for=wait.waiting_for)
    elif not wait and job.state != (state := "planning" if job.stage == "plan" else "running"):
        job.state, job.waiting_for, job.reason = state, None, None
        tx.record("job", state)


def _give_up(tx: Tx, wait: Wait) -> None:
    if not wait.partial or tx.job.stage != "work":
        return subtasks.end_job(tx, "partial" if wait.partial else "failed", wait.reason)
    tx.job.deadline_at = None  # the final checks still say how the accepted work stands
    unfinished = tx.subtasks(col(Subtask.state).in_(UNFINISHED), col(Subtask.layer).is_not(None))
    # The reason is given once, with a subtask that met it.
    for index, subtask in enumerate(sorted(unfinished, key=lambda row: (row.state != "waiting", not row.attempt))):
        subtasks.stop(tx, subtask, "skipped", None if index else wait.reason)


def _deadline(tx: Tx) -> Wait | None:
    job = tx.job
    if job.deadline_at is None or tx.now < job.deadline_at or job.stage in ("approval", "confirm", "end"):
        return None
    for subtask in tx.subtasks(col(Subtask.state).in_(ACTIVE)):
        subtasks.take_back(tx, subtask)
    return Wait("admin", f"The deadline of {job.settings.deadline:g} s has passed.", partial=True)


def _requirements(tx: Tx) -> Next:
    return _open_questions(tx) or "plan"


def _plan(tx: Tx) -> Next:
    if tx.job.order.own_plan and not tx.subtask(PLAN):
        return "approval"
    return _step(tx, PLAN, "planner", then="approval")


def _approval(tx: Tx) -> Next:
    job = tx.job
    if job.approved:
        return "facts"
    if job.route.needs_person:
        return Wait("approval", f"A person must approve this {job.route.risk} {job.route.category} plan.")
    return "facts" if job.order.yes or job.settings.auto_execute else Wait("approval", "The plan needs approval.")


def _facts(tx: Tx) -> Next:
    questions.ask_for_required(tx)
    return _open_questions(tx) or "preflight"


def _preflight(tx: Tx) -> Next:
    charter = tx.job.charter
    specs = tx.all(select(col(Subtask.spec)).where(Subtask.job_id == tx.job.id))
    if (
        charter.setup
        or charter.checks
        or programs(check for spec in specs for check in (*spec.checks, *spec.interim_checks))
    ):
        return _step(tx, PREFLIGHT, "review", then="work")
    return "work"


def _work(tx: Tx) -> Next:
    if release(tx):
        return None
    if waiting := tx.subtasks(Subtask.state == "waiting"):
        return None if layers.close_ended(tx) and release(tx) else _wait_for(waiting)
    pending = select(Subtask.id).where(
        Subtask.job_id == tx.job.id, Subtask.state == "pending", col(Subtask.layer).is_not(None)
    )
    if tx.first(pending):
        return None  # the next layer starts when this one's chord closes it
    layers.close_ended(tx)
    return "final"


def _final(tx: Tx) -> Next:
    return _step(tx, FINAL, "review", then="confirm")


def _confirm(tx: Tx) -> Next:
    if not tx.job.order.unattended and not _shortfalls(tx):
        questions.ask_for_confirmation(tx)
    return _open_questions(tx) or "end"


def _end(tx: Tx) -> Next:
    if shortfalls := [*_shortfalls(tx), *questions.unconfirmed(tx)]:
        final = tx.existing(Subtask, tx.job.id, FINAL)
        subtasks.end_job(tx, "partial", " ".join([*shortfalls, final.summary or ""]).strip())
    else:
        subtasks.end_job(tx, "succeeded")
    return "end"


def _shortfalls(tx: Tx) -> list[str]:
    skipped = tx.subtasks(Subtask.state == "skipped")
    named = [f"Skipped {subtask.id}: {subtask.reason}" for subtask in skipped if subtask.reason][:5]
    return named + [f"{len(skipped) - len(named)} more skipped."] * (len(skipped) > len(named))


def _step(tx: Tx, id: str, queue: str, then: str) -> Next:
    step = tx.subtask(id)
    if step is None:
        spec = SubtaskSpec(id=id[1:], name=_STEP_NAMES[id], brief=_STEP_NAMES[id])
        step = tx.add(Subtask(job_id=tx.job.id, id=id, spec=spec))
    if step.state == "pending":
        subtasks.enqueue(tx, step, queue)
    if step.state == "waiting":
        return _wait_for([step])
    return None if step.state in ACTIVE else then


def _wait_for(waiting: Sequence[Subtask]) -> Wait:
    cause = next(c for c in ("account", "budget", "answer", "fault") if any(s.waiting_for == c for s in waiting))
    held = [subtask for subtask in waiting if subtask.waiting_for == cause]
    reasons = list(dict.fromkeys(str(subtask.reason) for subtask in (held[:1] if cause == "budget" else held)))
    more = [f"And {len(reasons) - 5} more."] * (len(reasons) > 5)
    partial = cause == "budget" or all(subtask.not_before for subtask in held)  # an outage, and not a wrong key
    return Wait(cause if cause in ("budget", "answer") else "admin", " ".join(reasons[:5] + more), partial)


def _open_questions(tx: Tx) -> Wait | None:
    """Those of the job itself. A subtask's question holds up that subtask alone, which may have been skipped."""
    unanswered = [
        question for question in questions.questions(tx) if question.answer is None and not question.subtask_id
    ]
    return Wait("answer", " ".join(map(questions.open_notice, unanswered))) if unanswered else None


_STEP_NAMES = {PLAN: "Planning", PREFLIGHT: "Preflight", FINAL: "Final checks"}
_STAGES: dict[str, Callable[[Tx], Next]] = {
    "requirements": _requirements,
    "plan": _plan,
    "approval": _approval,
    "facts": _facts,
    "preflight": _preflight,
    "work": _work,
    "final": _final,
    "confirm": _confirm,
    "end": _end,
}


def release(tx: Tx) -> bool:
    """Says whether any subtask is active afterwards."""
    job = tx.job
    counts: dict[str | None, int] = dict(tx.fetch(_UNDER_WAY, job=job.id))
    active = counts.get(None, 0)
    free = job.settings.batch_size - active
    if free <= 0 or "account" in counts:  # more calls would only meet the same wrong key
        return active > 0
    layer = layers.first_open(tx) if job.settings.schedule == "layers" else None
    ready = partial(tx.fetch_rows, Subtask, _READY_BY_SCHEDULE[job.settings.schedule], job=job.id, layer=layer)
    candidates = ready(most=free)
    held = held_outputs(tx) if any(subtask.spec.outputs for subtask in candidates) else []
    started = sum(_start(tx, subtask, held) for subtask in candidates)
    if started < len(candidates):
        for subtask in ready(most=free + LOOK_AHEAD):
            started += started < free and _start(tx, subtask, held)
    return active + started > 0


def held_outputs(tx: Tx, but: str | None = None) -> list[str]:
    active = select(col(Subtask.spec)).where(Subtask.job_id == tx.job.id, col(Subtask.state).in_(ACTIVE))
    return [path for spec in tx.all(active) if spec.id != but for path in spec.outputs]


def _start(tx: Tx, subtask: Subtask, held: list[str]) -> bool:
    if overlap(subtask.spec.outputs, held):
        return False
    held += subtask.spec.outputs
    subtask.tier = subtask.tier or tiers.starting(tx, subtask)
    subtasks.enqueue(tx, subtask, subtask.queue or subtask.tier)
    return True
