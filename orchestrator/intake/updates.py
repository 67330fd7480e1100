"""Makes a job that moves a branch forward: it merges another commit, works in the user's text, and checks both."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

from tierwork.config.errors import TierworkError
from tierwork.config.settings import JobSettings
from tierwork.orchestrator.briefs import instructions
from tierwork.orchestrator.delivery import branches
from tierwork.orchestrator.git import branch_snapshot, merging
from tierwork.orchestrator.git.branch_snapshot import Onto
from tierwork.orchestrator.git.clone import Clone, around
from tierwork.orchestrator.git.command import IDENTITY
from tierwork.orchestrator.git.deliver_branch import check_name
from tierwork.orchestrator.intake import follow_up, submission
from tierwork.orchestrator.intake.options import (
    Options,
    read_commands,
    read_destination,
    read_request,
    read_settings,
    read_task,
    with_author,
)
from tierwork.orchestrator.intake.starting_files import StartingFiles
from tierwork.orchestrator.intake.submission import Submission
from tierwork.orchestrator.model import conflicts
from tierwork.orchestrator.model.commands import Commands, Origin
from tierwork.orchestrator.model.request import MergeOnly, PullRequestTarget, Update
from tierwork.orchestrator.model.states import JobState, SubtaskState
from tierwork.orchestrator.ops.init import propose_for
from tierwork.orchestrator.plans import validation
from tierwork.orchestrator.plans.schema import Plan
from tierwork.orchestrator.store import job_commits, queries
from tierwork.orchestrator.store.tables import Job
from tierwork.orchestrator.store.transactions import Store
from tierwork.routing.project.paths import matches
from tierwork.routing.risk import Rating, rate_paths, rate_text
from tierwork.routing.route import by_rules, raise_risk

_NOT_FOR_UPDATES = ("plan", "tag", "branch", "follows", "requirements", "squash", "issue", "pr", "repo")


@dataclass(frozen=True)
class Branch:
    """The branch to move forward."""

    workspace: Path  # a folder of the clone that has it, or is to get it
    name: str
    tip: str | None = None  # a revision to start from in place of the local branch, such as one that was just fetched
    pull_request: PullRequestTarget | None = None
    trusted: bool = True  # whether its files may name commands


def prepare(store: Store, job: str, text: str | None, onto: str | None, **options: Unpack[Options]) -> Submission:
    """An update of this job's branch. The `workspace` option names another clone that has it.

    `job` may also be the URL of a pull request.
    """
    if "://" in job:
        return _prepare_pull_request(store, job, None, text, onto, options)
    earlier = submission.finished(store, job)
    if earlier.pull_request:
        return _prepare_pull_request(store, earlier.pull_request, earlier, text, onto, options)
    workspace = Path(options.get("workspace") or earlier.source.path).expanduser().resolve()
    if not earlier.source.is_repository:
        way_out = f"Build on it with `tierwork run --from {earlier.id}`."
        raise TierworkError(
            "invalid-workspace", f"Job {earlier.id} ran in a plain folder, so it has no branch. {way_out}"
        )
    clone = _clone(workspace)
    workspace = clone.git.folder / earlier.source.prefix
    if not earlier.branch:
        branches.deliver(store, earlier, workspace)
        earlier = queries.load(store, earlier.id)
    name = earlier.request.destination.branch if earlier.request.update else earlier.branch
    if not name:
        way_out = f"Build on it with `tierwork run --from {earlier.id}`."
        raise TierworkError("invalid-branch", f"Job {earlier.id} changed nothing, so it has no branch. {way_out}")
    if not clone.resolve(f"refs/heads/{name}"):
        way_out = f"Check it out from a remote, or write it again with `tierwork wait {earlier.id}`."
        raise TierworkError("invalid-branch", f"{clone.git.folder} has no branch {name!r}. {way_out}")
    return prepare_branch(store, Branch(workspace, name), text, onto, earlier, options, workspace)


def _prepare_pull_request(
    store: Store, url: str, earlier: Job | None, text: str | None, onto: str | None, options: Options
) -> Submission:
    from tierwork.orchestrator.delivery import unpublished  # httpx is slow to import
    from tierwork.orchestrator.forges import action, reviews
    from tierwork.orchestrator.forges.connection import connect

    own = earlier.source.path if earlier and not earlier.repo else "."
    workspace = Path(options.get("workspace") or own).expanduser().resolve()
    target = earlier.request.destination.pull_request if earlier else None
    with connect(store.settings, workspace, target.repository if target else None) as connection:
        review = reviews.read(store, connection, url, earlier, text, onto)
        if earlier := review.earlier and submission.finished(store, review.earlier.id):
            workspace = connection.clone.git.folder / earlier.source.prefix
        branch = Branch(workspace, review.branch, review.tip, review.target, review.trusted)
        with nullcontext(workspace) if review.trusted else reviews.base_checkout(connection.upstream, review) as folder:
            prepared = prepare_branch(store, branch, review.text, review.onto, earlier, options, folder)
        unpublished.refuse_unpushed(connection, prepared.job.source.parents)
    if review.text:
        prepared.job.settings = action.within_token(prepared.job.settings, review.warnings)
    prepared.job.pull_request = review.url
    prepared.files.warnings += review.warnings
    return prepared


def prepare_branch(
    store: Store, branch: Branch, text: str | None, onto: str | None, earlier: Job | None, options: Options, home: Path
) -> Submission:
    """Commands and settings come from `earlier`, from the options and from the folder `home`, never from the branch."""
    if refused := [name for name in _NOT_FOR_UPDATES if options.get(name)]:
        raise TypeError(f"an update does not take the option {refused[0]!r}")
    id, clone, text = submission.new_id(), _clone(branch.workspace), (text or "").strip()
    check_name(clone.git, branch.name)
    last = _last_on_branch(store, earlier) if earlier else None
    settings = read_settings(store, options, home)
    settings = with_author(_inherited_settings(settings, last) if last else settings, branch.workspace)
    commands = _commands(store, last, settings, options, home)
    files = _starting_files(store, clone, branch, onto, earlier, settings, home)
    local_tip = clone.resolve(f"refs/heads/{branch.name}")
    request = read_request(
        options,
        Update(job=earlier.id if earlier else None, local_tip=local_tip, trusted=branch.trusted),
        read_task(text) if text else MergeOnly(),
        read_destination(id, options).but(branch=branch.name, pull_request=branch.pull_request),
        store.person(branch.workspace),
    )
    if last and (carried := follow_up.carried(last)):  # an update has only the branch's tip, so that work is a patch
        request = request.but(carried=carried.but(since=None))
        patches = [job_commits.patch(store, one) for one in _stored(store, carried.jobs)]
        files.documents["carried"] = b"".join(patches).decode(errors="replace")[: follow_up.MAX_PATCH_CHARS]
    merge = files.source.merge
    paths = merge.conflicts if merge else []
    if barred := [path for path in paths if matches(path, validation.protected_paths(settings))]:
        raise merging.beyond_agents(barred, "agents may not change a protected file")
    if text:
        route = by_rules(rate_text(request.task), request.category, request.mode)
        return submission.assemble(store, id, request, settings, commands, route, files, None)
    # With no text there is nothing to plan, and with no conflict either there is nothing to approve.
    route = raise_risk(by_rules(Rating("R1"), request.category), rate_paths(paths))
    goal = f"Merge {merge.name} into {branch.name}." if merge else f"Check {branch.name} as it is now."
    resolver = (
        Plan(subtasks=[conflicts.resolver(merge, commands.outside_packages(commands.all_checks))])
        if merge and paths
        else None
    )
    plan = validation.with_settings(resolver, settings, goal) if resolver else None
    request = request.but(yes=request.yes or not plan)
    return submission.assemble(store, id, request, settings, commands, route, files, plan, goal)


def _clone(workspace: Path) -> Clone:
    if clone := around(workspace):
        return clone
    raise TierworkError("invalid-workspace", f"{workspace} is not in a git repository. Name a clone with --workspace.")


def _commit(clone: Clone, revision: str) -> str:
    named = revision.isprintable() and revision.strip() and not revision.startswith(("-", "^")) and ".." not in revision
    if commit := named and clone.resolve(f"{revision}^{{commit}}"):
        return commit
    way_out = "Name a branch, a tag or a commit, and fetch it first if it is a remote's."
    raise TierworkError("invalid-option", f"{clone.git.folder} has no commit {revision!r}. {way_out}")


def _onto(clone: Clone, revision: str, branch: str) -> Onto:
    commit = _commit(clone, revision)
    name = clone.git.text("rev-parse", "--abbrev-ref", "--verify", revision) or commit[:12]
    name = commit[:12] if name == "HEAD" else name
    return Onto(name, commit, f"Merge {name} into {branch}")


def _starting_files(
    store: Store, clone: Clone, branch: Branch, onto: str | None, earlier: Job | None, settings: JobSettings, home: Path
) -> StartingFiles:
    tip, warnings = _commit(clone, branch.tip or f"refs/heads/{branch.name}"), []
    other = None if onto is None else _onto(clone, onto, branch.name)
    if other and clone.is_ancestor(other.commit, tip):
        other, warnings = None, [f"{branch.name} has all of {onto} already, so there is nothing to merge."]
    elif other and clone.is_ancestor(tip, other.commit):
        warnings.append(f"{branch.name} has been merged into {onto} already.")
    elif other and not clone.git.holds("merge-base", tip, other.commit):
        way_out = "If this clone is shallow, run `git fetch --unshallow`."
        raise TierworkError("invalid-option", f"{onto} and {branch.name} have no commit in common. {way_out}")
    if earlier and earlier.request.update and earlier.branch not in (None, branch.name):
        side = clone.resolve(f"refs/heads/{earlier.branch}")
        if side and not clone.is_ancestor(side, tip):
            warnings.append(
                f"This starts from {branch.name}, which lacks what job {earlier.id} left on {earlier.branch}."
            )
    taken, commits = branch_snapshot.take(clone, tip, other, settings.history)
    documents = follow_up.documents(store, earlier) if earlier else instructions.collect(home, taken.files)
    source = taken.source
    if merge := source.merge:
        signed = merge.model_copy(update={"author": settings.author or IDENTITY, "signed_off_by": settings.signer})
        source = source.model_copy(update={"merge": signed})
        documents["earlier"] = f"{conflicts.about(merge)}\n{documents.get('earlier', '')}"
    base = taken.pack.commit
    head, packs = merge.merged if merge else base, [*taken.packs.values()]
    return StartingFiles(source, base, head, taken.files, packs, documents, [*warnings, *taken.warnings], commits)


def _stored(store: Store, ids: Sequence[str]) -> list[Job]:
    """Of jobs that follow each other, the last has the work of all."""
    jobs = [job for id in ids for job in queries.jobs_with_prefix(store, id)]
    return [job for job in jobs if job.id not in [one.request.follows for one in jobs]]


def _last_on_branch(store: Store, job: Job) -> Job:
    """An update that did not succeed left the branch alone, so the checks of the job before it still hold."""
    update = job.request.update
    if update and update.job and job.state != JobState.SUCCEEDED:
        for before in queries.jobs_with_prefix(store, update.job):  # `gc` may have removed it
            return _last_on_branch(store, before)
    return job


def _inherited_settings(settings: JobSettings, earlier: Job) -> JobSettings:
    protected = list(dict.fromkeys([*earlier.plan_settings.protected, *settings.protected]))
    names = ({"author", "sign_off"} & earlier.settings.model_fields_set) - settings.model_fields_set
    inherited = {"protected": protected} | {name: getattr(earlier.settings, name) for name in names}
    return submission.with_network_of(earlier, settings).model_copy(update=inherited)


def _commands(store: Store, earlier: Job | None, settings: JobSettings, options: Options, home: Path) -> Commands:
    """All of the earlier job's final checks become the project's. Those that a person wrote stay binding."""
    flags = read_commands(options)
    if not earlier:
        found = propose_for(home)
        inherited = Commands().with_correction(found.setup_command, [])
        if not (settings.checks or settings.packages or flags.checks):
            about = {"environment": found.environment, "packages": found.packages}
            inherited = inherited.with_correction(found.setup_command, found.all_checks).but(**about)
        inherited = inherited.inherited()
        return submission.given_commands(inherited, settings, flags)
    done = [subtask for subtask in queries.subtasks(store, earlier.id) if subtask.state == SubtaskState.DONE]
    origin = Origin.EARLIER_JOB if earlier.request.model_plans else Origin.OPTION
    inherited = earlier.commands.inherited().adding(earlier.final_checks(done), origin)
    return submission.given_commands(inherited, settings, flags)
