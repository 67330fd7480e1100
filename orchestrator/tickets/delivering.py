"""Pushes the result of a ticket's job, unless that would harm the repository or undo a person's work."""

from tierwork.config.errors import TierworkError
from tierwork.orchestrator.delivery import branches, pull_request
from tierwork.orchestrator.engine import jobs
from tierwork.orchestrator.forges.connection import Connection
from tierwork.orchestrator.forges.forge import PullRequest
from tierwork.orchestrator.forges.remotes import BranchMoved
from tierwork.orchestrator.forges.text import Marker
from tierwork.orchestrator.git import filters, index
from tierwork.orchestrator.git.command import borrow_objects
from tierwork.orchestrator.model.request import PullRequestTarget
from tierwork.orchestrator.model.states import JobState
from tierwork.orchestrator.model.ticket import OwnedPull, Purpose, TicketState
from tierwork.orchestrator.store import job_commits, queries
from tierwork.orchestrator.store.tables import Job
from tierwork.orchestrator.tickets import lifecycle, mirror
from tierwork.orchestrator.tickets.visit import Visit, is_outage
from tierwork.routing.project.paths import is_a

MOVED = "Somebody pushed to the branch meanwhile, so the work starts again from their commit."


def deliver(visit: Visit, job: Job) -> None:
    target = job.request.destination.pull_request
    if job.state == JobState.CANCELLED or not target:
        return _without_push(visit, job, TicketState.CANCELLED, job.reason)
    try:
        with mirror.clone(visit.named, str(target.base), *filter(None, [target.head])) as connection:
            _deliver(visit, connection, job, target)
    except TierworkError as error:
        if is_outage(error):
            raise
        if isinstance(error, BranchMoved) and target.number:
            return start_again(visit)
        words = (
            f"The work of job `{job.id}` could not be published. `/tierwork retry` tries again. {_how_to_collect(job)}"
        )
        visit.say(("refused", job.id), words, str(error))
        visit.move(TicketState.WAITING, words)
        visit.come_back(120 * visit.settings.poll_seconds)


def start_again(visit: Visit) -> None:
    """The round does not count, since its result was never tried."""
    round, owned = visit.ticket.round, visit.ticket.pull
    lifecycle.drop_round(visit, MOVED)
    if round and owned and round.purpose == Purpose.CI:
        owned = owned.but(ci_rounds=owned.ci_rounds - 1)
    visit.move(TicketState.OPEN, MOVED, pull=owned)
    visit.come_back(0)


def _deliver(visit: Visit, connection: Connection, job: Job, target: PullRequestTarget) -> None:
    store, clone, commit = visit.store, connection.clone, None
    if job.state == JobState.SUCCEEDED if target.number else job.head != job.base:
        if _is_held(visit, connection, job):
            return None
        there = clone.resolve(connection.origin.tracking(str(target.head))) if target.number else None
        if there:  # commits that an earlier try has signed and pushed are found again only on a branch
            clone.git.run("update-ref", f"refs/heads/on-forge-{job.id}", there)
        if there and not clone.resolve(f"{job.source.head}^{{commit}}"):
            return start_again(visit)
        branches.deliver(store, job, clone.git.folder)
        commit = str(clone.resolve(f"refs/heads/{queries.load(store, job.id).branch}"))
        if there and there != job.source.head and not clone.is_ancestor(commit, there):
            return start_again(visit)
    visit.hold.save()
    pull = pull_request.send(store, connection, job.id, target)
    if not pull:
        return _without_push(visit, job, TicketState.FAILED, job.reason or "There is no change to propose.")
    _record(visit, job, pull, commit)


def recover(visit: Visit) -> None:
    """Finds a pull request that a visit opened before it was cut off. A person may have merged it since."""
    if visit.ticket.pull or not visit.ticket.round:
        return None
    job = queries.load(visit.store, visit.ticket.round.job)
    for pull in visit.forge.pull_requests_from(visit.forge.repository, job.branch) if job.branch else []:
        if Marker.of(pull.body) == Marker(job.id, []):
            return _record(visit, job, pull, pull.tip)


def _record(visit: Visit, job: Job, pull: PullRequest, commit: str | None) -> None:
    """`commit` is what was pushed, if anything was."""
    jobs.published(visit.store, job.id, pull.url)
    visit.hold.save(ci=None, base_seen=None, opened_at=visit.ticket.opened_at or visit.hold.now)
    if commit:
        visit.move(TicketState.OPEN, round=None, pull=_owned(visit, job, pull, commit), pull_number=pull.number)
        visit.come_back(0)
    else:
        _without_push(visit, job, TicketState.FAILED, None)


def _is_held(visit: Visit, connection: Connection, job: Job) -> bool:
    with job_commits.repository(visit.store, job) as commits:
        borrow_objects(commits.objects, connection.clone.file("objects"))
        paths = sorted(commits.touched(job.start, job.head))
        filtered = sorted(filters.names_of(paths, connection.clone, commits, job.source, job.start, job.head))
    if filtered:
        words = (
            f"Job `{job.id}` changes files under a git filter, which the fleet lacks, so nothing was pushed: "
            f"{index.named(filtered)}. {_how_to_collect(job)}"
        )
        visit.say(("filter", job.id), words)
        _without_push(visit, job, TicketState.FAILED, words)
        return True
    if (of_ci := [path for path in paths if is_a("ci", path)]) and visit.ticket.approved_push != job.id:
        how = "comment `/tierwork approve`" if visit.issue or visit.pull else f"run `tierwork approve {job.id}`"
        words = (
            f"Job `{job.id}` changes CI's own files, which would run with CI's secrets: {index.named(of_ci)}. "
            f"Nothing is pushed yet. Read the change, and then {how}."
        )
        sections = job_commits.patch(visit.store, job).decode(errors="replace").split("\ndiff --git ")
        shown = "\ndiff --git ".join(one for one in sections if any(path in one.partition("\n")[0] for path in of_ci))
        cut = f"\n[All of it: tierwork diff {job.id}]" if len(shown) > 30_000 else ""
        visit.say(("push", job.id), words, shown[:30_000] + cut)
        visit.move(TicketState.WAITING, words)
        return True
    return False


def _how_to_collect(job: Job) -> str:
    branch = job.request.destination.branch
    return f"To collect it, run `git fetch` and `tierwork wait {job.id} --workspace .` in a clone, and push `{branch}`."


def _without_push(visit: Visit, job: Job, state: TicketState, reason: str | None) -> None:
    """An update leaves the pull request as it is. A first job ends its ticket in this state."""
    jobs.published(visit.store, job.id, None)
    if visit.pull and (round := visit.ticket.round):
        talk = visit.ticket.conversation
        visit.move(TicketState.OPEN, reason, round=None, conversation=talk.but(failed=[*talk.failed, *round.requests]))
        visit.come_back(0)
    else:
        lifecycle.end(visit, state, reason)


def _owned(visit: Visit, job: Job, pull: PullRequest, commit: str) -> OwnedPull:
    is_whole, round = pull_request.is_whole(job), visit.ticket.round
    if not (owned := visit.ticket.pull):
        return OwnedPull(
            url=pull.url,
            branch=str(job.request.destination.branch),
            base=pull.base,
            job=job.id,
            started_from=str(job.source.head),
            pushed=[commit],
            tip=commit,
            draft=not is_whole,
            confident=is_whole,
        )
    # The reviewer of a fix for CI, or of a merge, was not asked about the doubts that the work had before.
    confident = is_whole and (owned.confident or bool(round and round.purpose == Purpose.FEEDBACK))
    started_from = job.source.merge.onto if job.source.merge else owned.started_from
    reran = owned.reran if commit == owned.tip else []
    changed = owned.but(job=job.id, confident=confident, started_from=started_from, reran=reran, ci_seen="")
    return changed.but(pushed=[*owned.pushed, commit], tip=commit)
