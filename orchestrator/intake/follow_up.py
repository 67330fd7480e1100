"""What the agents of a follow-up are told about the job that it follows."""

from tierwork.orchestrator.briefs import instructions
from tierwork.orchestrator.briefs.fitting import listing
from tierwork.orchestrator.git.repository import Repository
from tierwork.orchestrator.model.request import Carried
from tierwork.orchestrator.model.states import JobState, SubtaskState
from tierwork.orchestrator.reports.status import result_of
from tierwork.orchestrator.store import blobs, job_commits, queries
from tierwork.orchestrator.store.queries import JobView
from tierwork.orchestrator.store.tables import Job
from tierwork.orchestrator.store.transactions import Store

MAX_PATCH_CHARS = 500_000  # of all unfinished work together; every claim of a subtask loads a job's documents


def documents(store: Store, job: Job) -> dict[str, str]:
    """What a later job's agents are told of this one, and its project's instructions."""
    view, theirs = queries.job_view(store, job.id), blobs.load_documents(store, job.id)
    with job_commits.repository(store, job) as commits:
        unfinished = _unfinished_work(view, commits)
    not_taken_up = theirs.get("unfinished", "") if job.head == job.start else ""
    return {
        **{name: theirs.get(name, "") for name in (instructions.GENERAL, instructions.SCOPED, "log")},
        "earlier": "\n".join([*_story(view), theirs.get("earlier", "")]),
        "unfinished": unfinished or not_taken_up,
        "unreviewed": "\n".join([*_objections(view), theirs.get("unreviewed", "")]) if carried(job) else "",
    }


def carried(job: Job) -> Carried | None:
    """What a job that builds on this one has to answer for as well."""
    earlier = job.request.carried
    was_settled = job.state == JobState.SUCCEEDED and (job.request.task or not earlier)
    if was_settled or (job.head == job.start and not earlier):
        return None
    return Carried(jobs=[*(earlier.jobs if earlier else []), job.id], since=job.unreviewed_since)


def _objections(view: JobView) -> list[str]:
    job, review = view.job, view.job.evidence.final_review
    unmet = (
        [f"not met: {one.text} {one.evidence}".strip() for one in review.requirements if not one.met] if review else []
    )
    return [
        f"Job {job.id} ended {job.state}. It was asked: {job.request.task or job.plan_settings.goal}",
        listing("Its last review found:", [*unmet, *review.findings] if review and not review.passed else []),
    ]


def _story(view: JobView) -> list[str]:
    job, spec = view.job, view.job.plan_settings.spec
    # Words that no person approved must not reach an agent this way, since the follow-up is rated by its own task.
    unapproved = job.route.needs_person and not job.approved
    added = [one.labelled for one in job.request.additions if one.worked_in or not unapproved]
    return [
        f"The job before this one ({job.state}): {job.plan_settings.goal}",
        *(f"- The user added: {text}" for text in added),
        *(f"- {fact.name}: {fact.value}" for fact in (spec.facts if spec else [])),
        result_of(view) or "",
        *(f"- {one.id}: {one.summary}" for one in view.subtasks if one.state == SubtaskState.DONE),
    ]


def _unfinished_work(view: JobView, commits: Repository) -> str:
    left = [one for one in view.subtasks if one.state != SubtaskState.DONE]
    changed = [one for one in left if one.changed]
    overview = [f"{one.id} ({one.state}): {one.spec.title}. {one.reason or ''}".strip() for one in left]
    sections = [listing("Not done:", overview)]
    for subtask in changed:
        patch = commits.diff(str(subtask.base), str(subtask.work)).decode(errors="replace")
        if len(patch) > (room := MAX_PATCH_CHARS // len(changed)):
            patch = f"{patch[:room]}\n[The rest of this patch is left out.]"
        sections.append(f"{subtask.id} was asked: {subtask.spec.brief}\nIts change so far:\n{patch}")
    return "\n\n".join(filter(None, sections))
