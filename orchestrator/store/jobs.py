"""Creating a job, giving it its plan, and finding it again."""

from collections.abc import Sequence

from sqlalchemy import delete, select

from tierwork.config.errors import TierworkError
from tierwork.orchestrator.domain.conflicts import resolved_first
from tierwork.orchestrator.domain.found_commands import FoundCommands
from tierwork.orchestrator.domain.states import EventKind, QuestionKind
from tierwork.orchestrator.git.packs import Pack
from tierwork.orchestrator.plans.schema import Plan, PlanSettings, SubtaskSpec
from tierwork.orchestrator.plans.validation import rate_plan
from tierwork.orchestrator.store import blobs, questions, routes, subtasks
from tierwork.orchestrator.store.scheduler import advance
from tierwork.orchestrator.store.tables import Job, Layer, Question, Subtask
from tierwork.orchestrator.store.transactions import Tx, fleet_query, fleet_transition, query, transition
from tierwork.routing.roles import find_role
from tierwork.routing.route import raise_risk


@fleet_transition
def create(
    tx: Tx,
    job: Job,
    plan: Plan | None,
    documents: dict[str, str],
    warnings: Sequence[str],
    unreadable: str | None,
    commits: Sequence[Pack] = (),
) -> None:
    """`unreadable` is why the requirements could not be read, if a person is to be asked about that."""
    if tx.row(Job, job.id):  # it was committed and the answer got lost
        return
    tx.job = job.as_new(workspace=job.source.path)  # a copy, as the transaction may be repeated
    tx.add(tx.job)
    tx.job.created_at = tx.job.progress_at = tx.now
    start_clock(tx)
    tx.record(EventKind.SUBMITTED, job.request.task or job.plan_settings.goal, by=job.request.by)
    for warning in warnings:
        tx.record(EventKind.WARNING, warning)
    for name, text in documents.items():
        blobs.write_document(tx, name, text)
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


def _inherit(tx: Tx, earlier: str) -> None:
    blobs.inherit(tx, earlier, tx.job.head)
    if history := tx.job.source.history:
        blobs.inherit(tx, earlier, history.id)
    settled = select(Question).where(Question.job_id == earlier, Question.kind.in_(questions.FACTUAL))
    for number, question in enumerate(tx.all(settled.where(Question.answer.is_not(None))), 1):
        tx.add(question.as_new(job_id=tx.job.id, number=number, kind=QuestionKind.FACT, subtask_id=None, revision=0))


def start_clock(tx: Tx) -> None:
    deadline = tx.job.settings.deadline
    tx.job.deadline_at = deadline and tx.now + deadline


def with_found_commands(job: Job, plan: Plan) -> tuple[Plan, FoundCommands]:
    """Adds the found commands to a model's plan, where the user gave none, and says which are not the user's."""
    found, given = job.found, [*job.settings.checks, *job.request.checks]
    writes = any(spec.run or find_role(spec.role, plan.roles).writes for spec in plan.subtasks)
    checks = found.proposed_checks if writes and not given else []
    planned = [check for check in dict.fromkeys([*plan.checks, *found.inherited]) if check not in (*given, *checks)]
    setup = plan.setup or found.proposed_setup
    if job.request.pull_request and job.request.pull_request.adopted:  # the planner has read the pull request's files
        setup = job.request.setup or job.settings.setup or found.proposed_setup
    origins = {
        "setup": None if job.request.setup or job.settings.setup else setup,
        "checks": checks,
        "planned": planned,
    }
    in_force = {"setup": setup, "checks": list(dict.fromkeys([*plan.checks, *planned, *checks]))}
    return plan.model_copy(update=in_force), found.model_copy(update=origins)


def install(tx: Tx, plan: Plan) -> None:
    """Makes this the job's plan, in place of all subtasks that have not started."""
    routes.change(tx, raise_risk(tx.job.route, rate_plan(plan, by_person=tx.job.request.own_plan)))
    _replace_subtasks(tx, resolved_first(plan, tx.job.own_merge))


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
    job.plan_settings = PlanSettings.model_validate({name: getattr(plan, name) for name in PlanSettings.model_fields})
    subtasks.add(tx, [spec for spec in plan.subtasks if spec.id not in kept])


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
def published(tx: Tx, pull_request: str) -> None:
    if (target := tx.job.request.pull_request) and not target.sent:
        sent = target.model_copy(update={"sent": True})
        tx.job.request, tx.job.pull_request = tx.job.request.model_copy(update={"pull_request": sent}), pull_request
        tx.record(EventKind.PULL_REQUEST, pull_request)


@transition
def collected(tx: Tx) -> None:
    tx.job.collected = True


@transition
def move_output(tx: Tx, folder: str, warning: str) -> None:
    tx.job.request = tx.job.request.model_copy(update={"output_dir": folder})
    tx.record(EventKind.WARNING, warning)


@query
def load(tx: Tx) -> Job:
    return tx.job


@fleet_query
def of_pull_request(tx: Tx, url: str) -> list[Job]:
    """Newest first."""
    return list(tx.all(select(Job).where(Job.pull_request == url).order_by(Job.created_at.desc())))


@fleet_query
def find(tx: Tx, prefix: str) -> Job:
    prefix = prefix.strip().lower().removeprefix("tierwork/")
    wanted = select(Job).where(Job.id.startswith(prefix, autoescape=True)).limit(5)
    # A whole id is looked up by its key, because `LIKE` reads every job.
    found = (tx.rows(Job, prefix) or tx.all(wanted)) if prefix.isascii() and prefix.isalnum() else []
    if len(found) > 1:
        raise TierworkError(
            "unknown-job", f"{prefix} could be {' or '.join(job.id for job in found)}. Type more of it."
        )
    if not found:
        raise TierworkError("unknown-job", f"There is no job {prefix!r}. `tierwork status` lists them.")
    return found[0]
