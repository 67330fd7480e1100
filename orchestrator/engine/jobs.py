"""Creating a job, giving it its plan, and finding it again."""

from collections.abc import Iterable, Mapping, Sequence

from sqlalchemy import delete, select

from tierwork.config.errors import TierworkError
from tierwork.orchestrator.engine import questions, routes, subtasks
from tierwork.orchestrator.engine.scheduler import advance
from tierwork.orchestrator.git.packs import Pack
from tierwork.orchestrator.model import states
from tierwork.orchestrator.model.conflicts import planned_kind, resolved_first
from tierwork.orchestrator.model.states import EventKind, QuestionKind, Stage
from tierwork.orchestrator.plans.schema import Plan, SubtaskSpec
from tierwork.orchestrator.plans.validation import rate_plan
from tierwork.orchestrator.store import blobs, job_list
from tierwork.orchestrator.store.tables import Image, Job, Layer, Question, Subtask
from tierwork.orchestrator.store.transactions import Tx, transition
from tierwork.routing.risk import rate_text
from tierwork.routing.route import raise_risk


def add(
    tx: Tx,
    job: Job,
    plan: Plan | None = None,
    documents: Mapping[str, str] = {},
    warnings: Sequence[str] = (),
    unreadable: str | None = None,
    commits: Sequence[Pack] = (),
    images: Iterable[tuple[str, bytes]] = (),
) -> None:
    """`unreadable` is why the requirements could not be read, if a person is to be asked about that."""
    job = job.as_new(workspace=job.source.path)  # a copy, as the transaction may be repeated
    if not (stored := tx.get(Job, job.id, with_for_update=True)):
        tx.job = job
        tx.add(job)
        job.created_at = job.progress_at = tx.now
        tx.record(EventKind.SUBMITTED, job.request.task or job.plan_settings.goal, by=job.request.by)
    elif stored.stage == Stage.FETCH and job.stage != Stage.FETCH and not stored.ended_at:
        tx.job = stored
        _give_files(stored, job)
    else:  # it was cancelled before it had files, or this was committed and the answer got lost
        return
    job_list.index(tx)
    start_clock(tx)
    for warning in warnings:
        tx.record(EventKind.WARNING, warning)
    for name, text in documents.items():
        blobs.write_document(tx, name, text)
    tx.add_all(Image(job_id=job.id, name=name, data=data) for name, data in images)
    for commit in commits:
        blobs.save(tx, commit)
    if job.request.follows:
        _inherit(tx, job.request.follows)
    if unreadable:
        text = f"{unreadable} Answer with another path or URL, or say how to go on without them."
        questions.raise_question(tx, QuestionKind.REQUIREMENTS, "requirements", text)
    if plan:
        _replace_subtasks(tx, plan)  # the job's route has its rating already
    advance(tx)


def _give_files(stored: Job, fetched: Job) -> None:
    """What people have added meanwhile is kept, and so is the risk that it brought."""
    added = stored.request.additions
    stored.request = fetched.request.but(additions=added)
    stored.route = (
        raise_risk(fetched.route, rate_text("\n".join(one.text for one in added))) if added else fetched.route
    )
    for name in ("stage", "settings", "source", "workspace", "plan_settings", "commands", "base", "start", "head"):
        setattr(stored, name, getattr(fetched, name))


def _inherit(tx: Tx, earlier: str) -> None:
    blobs.inherit(tx, earlier, tx.job.head)
    if history := tx.job.source.history:
        blobs.inherit(tx, earlier, history.id)
    settled = select(Question).where(Question.job_id == earlier, Question.kind.in_(states.FACTUAL))
    for number, question in enumerate(tx.all(settled.where(Question.answer.is_not(None))), 1):
        tx.add(question.as_new(job_id=tx.job.id, number=number, kind=QuestionKind.FACT, subtask_id=None, revision=0))


def start_clock(tx: Tx) -> None:
    deadline = tx.job.settings.deadline
    tx.job.deadline_at = deadline and tx.now + deadline


def install(tx: Tx, plan: Plan) -> None:
    """Makes this the job's plan, in place of all subtasks that have not started."""
    routes.change(tx, raise_risk(tx.job.route, rate_plan(plan, by_person=not tx.job.request.model_plans)))
    _replace_subtasks(tx, resolved_first(plan, tx.job.starting_merge))


def _replace_subtasks(tx: Tx, plan: Plan) -> None:
    job = tx.job
    rows = tx.subtasks(~Subtask.is_step)
    kept = {row.id: row for row in rows if not row.editable}
    for spec in plan.subtasks:
        if spec.id in kept and _as_planned(spec, kept[spec.id]) != _as_planned(kept[spec.id].spec, kept[spec.id]):
            message = f"Subtask {spec.id} has already started, so it cannot be changed. Leave it as it was."
            raise TierworkError("invalid-plan", message)
    for row in rows:
        if row.id in kept:
            row.dependents = [id for id in row.dependents if id in kept]
        else:
            tx.delete(row)
    last = max((row.layer or 0 for row in kept.values()), default=-1)
    tx.execute(delete(Layer).where(Layer.job_id == job.id, Layer.number > last))
    job.plan_settings = plan.settings
    subtasks.add(tx, [(planned_kind(one, job.starting_merge), one) for one in plan.subtasks if one.id not in kept])


def _as_planned(spec: SubtaskSpec, row: Subtask) -> SubtaskSpec:
    """Without what `widen` and the reviewers' findings may have added."""
    outputs = [path for path in spec.outputs if path not in row.widened]
    return spec.model_copy(update={"outputs": outputs, "reviewers": []})


@transition
def delivered(tx: Tx, branch: str) -> None:
    if tx.job.branch != branch:
        tx.job.branch = branch
        tx.record(EventKind.DELIVERED, branch)


@transition
def published(tx: Tx, pull_request: str | None) -> None:
    if (target := tx.job.request.destination.pull_request) and not target.sent:
        _change_destination(tx.job, pull_request=target.but(sent=True))
        if pull_request:
            tx.job.pull_request = pull_request
            tx.record(EventKind.PULL_REQUEST, pull_request)


@transition
def collected(tx: Tx) -> None:
    tx.job.collected = True


@transition
def move_output(tx: Tx, folder: str, warning: str) -> None:
    _change_destination(tx.job, output_dir=folder)
    tx.record(EventKind.WARNING, warning)


def _change_destination(job: Job, **changes: object) -> None:
    job.request = job.request.but(destination=job.request.destination.but(**changes))
