"""Makes a job that moves a branch forward: it merges another commit, works in the user's text, and checks both."""

from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Unpack

from tierwork.config.errors import TierworkError
from tierwork.config.loading import load_settings
from tierwork.orchestrator import submission
from tierwork.orchestrator.briefs import instructions
from tierwork.orchestrator.domain import conflicts
from tierwork.orchestrator.domain.found_commands import FoundCommands
from tierwork.orchestrator.domain.states import JobState, SubtaskState
from tierwork.orchestrator.git import branch_snapshot, merging
from tierwork.orchestrator.git.branch_snapshot import Onto
from tierwork.orchestrator.git.clone import Clone, around
from tierwork.orchestrator.git.deliver_branch import check_name
from tierwork.orchestrator.ops.init import propose_for
from tierwork.orchestrator.outputs import changes, follow_up
from tierwork.orchestrator.plans import validation
from tierwork.orchestrator.plans.schema import BranchUpdate, Plan, PlanSettings
from tierwork.orchestrator.store import jobs, queries
from tierwork.orchestrator.store.tables import Job
from tierwork.orchestrator.store.transactions import Store
from tierwork.orchestrator.submission import Options, Start, Submission
from tierwork.routing.paths import matches
from tierwork.routing.risk import Rating, rate_paths
from tierwork.routing.route import by_rules, raise_risk

_NOT_FOR_UPDATES = ("plan", "tag", "branch", "follows", "requirements", "squash")


@dataclass(frozen=True)
class Branch:
    """The branch to move forward."""

    workspace: Path  # a folder of the clone that has it, or is to get it
    name: str
    tip: str | None = None  # a revision to start from in place of the local branch, such as one that was just fetched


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
        changes.deliver(store, earlier, workspace)
        earlier = jobs.load(store, earlier.id)
    name = earlier.request.branch if earlier.request.update else earlier.branch
    if not name:
        way_out = f"Build on it with `tierwork run --from {earlier.id}`."
        raise TierworkError("invalid-branch", f"Job {earlier.id} changed nothing, so it has no branch. {way_out}")
    if not clone.resolve(f"refs/heads/{name}"):
        way_out = f"Check it out from a remote, or write it again with `tierwork wait {earlier.id}`."
        raise TierworkError("invalid-branch", f"{clone.git.folder} has no branch {name!r}. {way_out}")
    return prepare_branch(store, Branch(workspace, name), text, onto, earlier, options | {"workspace": workspace})


def _prepare_pull_request(
    store: Store, url: str, earlier: Job | None, text: str | None, onto: str | None, options: Options
) -> Submission:
    from tierwork.orchestrator.github import reviews, unpublished  # httpx is slow to import
    from tierwork.orchestrator.github.origin import Origin

    workspace = Path(options.get("workspace") or (earlier.source.path if earlier else ".")).expanduser().resolve()
    review = reviews.read(store, origin := Origin.of(workspace), url, earlier, text, onto)
    if earlier := review.earlier and submission.finished(store, review.earlier.id):
        workspace = origin.clone.git.folder / earlier.source.prefix
    branch = Branch(workspace, review.branch, review.tip)
    trusted = reviews.base_checkout(workspace, review) if review.target.adopted else nullcontext(workspace)
    with trusted as folder:
        prepared = prepare_branch(store, branch, review.text, review.onto, earlier, options | {"workspace": folder})
    job = prepared.job
    unpublished.refuse_unpushed(origin, job.source.parents)
    job.request = job.request.model_copy(update={"pull_request": review.target, "by": store.person(workspace)})
    job.pull_request = review.url
    prepared.start.warnings += review.warnings
    return prepared


def prepare_branch(
    store: Store, branch: Branch, text: str | None, onto: str | None, earlier: Job | None, options: Options
) -> Submission:
    """Commands and settings come from `earlier`, from the options and from their `workspace`, never from the branch."""
    if refused := [name for name in _NOT_FOR_UPDATES if options.get(name)]:
        raise TypeError(f"an update does not take the option {refused[0]!r}")
    clone, text = _clone(branch.workspace), (text or "").strip()
    check_name(clone.git, branch.name)
    options = Options(workspace=branch.workspace) | options
    start = _start(store, clone, branch, onto, earlier, options)
    merge = start.source.merge
    goal = f"Merge {merge.name} into {branch.name}." if merge else f"Check {branch.name} as it is now."
    prepared = submission.prepare(store, text or goal, options, start=start)
    job = prepared.job
    update = BranchUpdate(of=earlier and earlier.id, local_tip=clone.resolve(f"refs/heads/{branch.name}"))
    job.request = job.request.model_copy(update={"branch": branch.name, "update": update})
    if earlier:
        _inherit_commands(store, job, _last_on_branch(store, earlier))
    else:
        proposal = propose_for(Path(options["workspace"]))
        checks = [] if job.plan_settings.checks else proposal.checks
        job.found = FoundCommands(proposed_setup=proposal.setup_command, inherited=checks)
    if merge:
        signed = merge.model_copy(update={"author": job.author, "signed_off_by": job.signed_off_by})
        job.source = job.source.model_copy(update={"merge": signed})
    if merge and (barred := [path for path in merge.conflicts if matches(path, job.plan_settings.protected)]):
        raise merging.beyond_agents(barred, "agents may not change a protected file")
    return prepared if text else replace(prepared, plan=_without_planner(job))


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


def _start(
    store: Store, clone: Clone, branch: Branch, onto: str | None, earlier: Job | None, options: Options
) -> Start:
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
    workspace = Path(options["workspace"]).expanduser().resolve()
    history = load_settings(workspace, options.get("settings", ())).job.history
    taken, commits = branch_snapshot.take(clone, tip, other, history)
    documents = follow_up.documents(store, earlier) if earlier else instructions.collect(workspace, taken.files)
    if merge := taken.source.merge:
        documents["earlier"] = f"{conflicts.about(merge)}\n{documents.get('earlier', '')}"
    base = taken.pack.commit
    head, packs = merge.merged if merge else base, [*taken.packs.values()]
    return Start(taken.source, base, head, taken.files, packs, documents, [*warnings, *taken.warnings], commits)


def _last_on_branch(store: Store, job: Job) -> Job:
    """An update that did not succeed left the branch alone, so the checks of the job before it still hold."""
    update = job.request.update
    if update and update.of and job.state != JobState.SUCCEEDED:
        for before in queries.jobs_with_prefix(store, update.of):  # `gc` may have removed it
            return _last_on_branch(store, before)
    return job


def _inherit_commands(store: Store, job: Job, earlier: Job) -> None:
    """All of the earlier job's final checks become the project's. Those that a person wrote stay binding."""
    before, found = earlier.plan_settings, submission.inherited_commands(earlier)
    done = [subtask for subtask in queries.subtasks(store, earlier.id) if subtask.state == SubtaskState.DONE]
    further = [*before.final_checks, *(check for subtask in done for check in subtask.spec.checks)]
    further = [check for check in dict.fromkeys(further) if check not in (*before.checks, *earlier.found.dropped)]
    settings = submission.inherited_settings(job.settings, earlier)
    inherited: dict[str, object] = {"protected": list(dict.fromkeys([*before.protected, *settings.protected]))}
    for name in ({"author", "sign_off"} & earlier.settings.model_fields_set) - settings.model_fields_set:
        inherited[name] = getattr(earlier.settings, name)
    if before.network and "network" not in settings.model_fields_set:
        inherited["network"] = True
    if earlier.request.own_plan:
        inherited["checks"] = [*settings.checks, *further]
    else:
        found = found.model_copy(update={"inherited": [*found.inherited, *further]})
    job.settings, job.found = settings.model_copy(update=inherited), found
    job.plan_settings = validation.with_defaults(PlanSettings(), job.request, job.settings)


def _without_planner(job: Job) -> Plan | None:
    """With no text there is nothing to read or plan. None if there is no conflict either, and so nothing to approve."""
    job.plan_settings, job.found = submission.with_inherited(job.plan_settings, job.found, None)
    paths = job.source.merge.conflicts if job.source.merge else []
    changed = {"task": "", "own_plan": True, "needs_proof": False, "yes": job.request.yes or not paths}
    job.request = job.request.model_copy(update=changed)
    job.route = raise_risk(by_rules(Rating("R1"), job.request.category), rate_paths(paths))
    if not (job.source.merge and paths):
        return None
    return Plan(**dict(job.plan_settings), subtasks=[conflicts.resolver(job.source.merge, job.plan_settings.checks)])
