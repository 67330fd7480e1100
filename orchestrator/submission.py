"""Checks all that a user hands in and makes a job of it, before anything is stored or spent."""

import os
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypedDict, TypeVar

from pydantic import ValidationError

from tierwork.config.errors import TierworkError, suggestion
from tierwork.config.files import home, operator_file
from tierwork.config.loading import load_settings
from tierwork.config.schema import explain
from tierwork.config.secrets import redact
from tierwork.config.settings import JobSettings, identity
from tierwork.orchestrator import notifications
from tierwork.orchestrator.briefs import fitting, instructions
from tierwork.orchestrator.domain.found_commands import FoundCommands
from tierwork.orchestrator.domain.states import JOB_ENDED
from tierwork.orchestrator.git import snapshot
from tierwork.orchestrator.git.branch_snapshot import has_files
from tierwork.orchestrator.git.clone import Clone, around
from tierwork.orchestrator.git.command import Git
from tierwork.orchestrator.git.deliver_branch import check_branch
from tierwork.orchestrator.git.history import recent_subjects
from tierwork.orchestrator.git.packs import Pack
from tierwork.orchestrator.git.repository import Repository
from tierwork.orchestrator.git.snapshot import Source
from tierwork.orchestrator.outputs import changes, follow_up, output_folder
from tierwork.orchestrator.plans import validation
from tierwork.orchestrator.plans.files import read_plan
from tierwork.orchestrator.plans.schema import MAX_TASK_CHARS, Issue, JobRequest, Plan, PlanSettings, PullRequestTarget
from tierwork.orchestrator.requirements.fetch import read_requirements
from tierwork.orchestrator.store import chunks, jobs, reserved
from tierwork.orchestrator.store.tables import Job
from tierwork.orchestrator.store.transactions import Store
from tierwork.routing.overrides import check_overrides
from tierwork.routing.risk import rate_text
from tierwork.routing.route import by_rules

P = TypeVar("P", bound=PlanSettings)


class Options(TypedDict, total=False):
    """The flags of `tierwork submit`."""

    workspace: str | Path
    plan: str | Path | None
    tag: str | None
    requirements: str | None
    setup: str | None
    checks: Sequence[str]
    yes: bool
    budget_usd: float | None
    tier: str | None
    mode: str | None
    category: str | None
    output_dir: str | Path | None
    branch: str | None
    squash: bool
    follows: str | None
    unattended: bool
    issue: int | str | None  # its number or its URL
    pr: bool
    settings: Sequence[str]  # as KEY=VALUE


@dataclass
class Start:
    """The files that a job begins with, and what is known about them."""

    source: Source
    base: str
    head: str
    files: Sequence[str]
    packs: Sequence[Pack] = ()
    documents: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    commits: Sequence[Pack] = ()  # those from `base` to `head` that no earlier job has stored


@dataclass(frozen=True)
class Submission:
    job: Job
    start: Start
    plan: Plan | None
    unreadable: str | None

    def store(self, store: Store) -> str:
        start = self.start
        for pack in start.packs:
            chunks.upload(store, self.job.id, pack)
        jobs.create(store, self.job, self.plan, start.documents, start.warnings, self.unreadable, start.commits)
        return self.job.id


def prepare(
    store: Store, task: str | None, options: Options, *, id: str | None = None, start: Start | None = None
) -> Submission:
    """With `start`, the job begins with those files, and only its settings come from the workspace."""
    if unknown := sorted(options.keys() - Options.__optional_keys__):
        raise TypeError(f"unknown option {unknown[0]!r}.{suggestion(unknown[0], Options.__optional_keys__)}")
    reserved.check_options(store, (name for name, value in options.items() if value))
    check_overrides()
    id, workspace = id or secrets.token_hex(4), Path(options.get("workspace", ".")).expanduser().resolve()
    budget = [] if (usd := options.get("budget_usd")) is None else [f"budget_usd={usd}"]
    settings = load_settings(workspace, [*options.get("settings", ()), *budget]).job
    reserved.check_budget(store, settings.budget_usd, "submit TASK")
    earlier = finished(store, prefix) if (prefix := options.get("follows")) else None
    if earlier:
        reserved.check_follow_up(store, earlier)
        settings = inherited_settings(settings, earlier)
    if settings.sign_off and not settings.author:
        settings = settings.model_copy(update={"author": _git_identity(workspace)})
    issue, task = _with_issue(workspace, task, options)
    request = _job_request(id, task, options, earlier).model_copy(update={"by": store.person(workspace)})
    plan = read_plan(Path(file).expanduser(), options.get("tag")) if (file := options.get("plan")) else None
    requirements, unreadable = _requirements(request.requirements, settings)
    start = start or (
        _start_from_job(store, earlier, workspace, settings)
        if earlier
        else _start_from_workspace(store, workspace, Path(request.output_dir), settings.history)
    )
    start.documents |= {"layout": fitting.folder_overview(start.files), "requirements": requirements}
    if unreadable and settings.error_policy != "ask":
        start.warnings.append(f"{unreadable} Going on without the requirements.")
        unreadable = None
    start.warnings += notifications.warnings(store, settings.status_channel)
    if start.source.is_repository:
        check_branch(Path(start.source.path), request.branch)
    target = _pull_request_target(store, workspace, request.branch, start, earlier) if options.get("pr") else None
    request = request.model_copy(update={"issue": issue, "pull_request": target})
    route = by_rules(rate_text(request.task), request.category, request.mode)
    found = inherited_commands(earlier) if earlier else FoundCommands()
    if plan:
        plan, found = with_inherited(validation.with_defaults(plan, request, settings), found, earlier)
        plan = validation.validate(
            plan, start.files, allow_network=store.settings.sandbox.allow_network, provider=store.settings.provider
        )
        validation.within_strategy(plan, route.strategy)
        route = by_rules(validation.rate_plan(plan, by_person=True), request.category, request.mode)
    else:
        validation.check_provider(validation.with_defaults(PlanSettings(), request, settings), store.settings.provider)
    job = Job(
        id=id,
        runner=store.runner,
        request=request.model_copy(
            update={"output_dir": output_folder.writable(request.output_dir, settings, start.warnings)}
        ),
        settings=settings,
        source=start.source,
        route=route,
        plan_settings=validation.with_defaults(PlanSettings(), request, settings),
        found=found,
        base=start.base,
        start=start.head,
        head=start.head,
    )
    return Submission(job, start, plan, unreadable)


def _with_issue(workspace: Path, task: str | None, options: Options) -> tuple[Issue | None, str | None]:
    """The issue's text comes before the user's own words. With their own plan, the issue is only to be closed."""
    if (reference := options.get("issue")) is None:
        return None, task
    from tierwork.orchestrator.github import issues  # httpx is slow to import

    issue, text = issues.read(workspace, str(reference))
    return issue, task if options.get("plan") else f"{text}\n\n{task or ''}"


def _pull_request_target(
    store: Store, workspace: Path, branch: str, start: Start, earlier: Job | None
) -> PullRequestTarget:
    from tierwork.orchestrator.github import issues, unpublished  # httpx is slow to import
    from tierwork.orchestrator.github.origin import Origin

    origin = Origin.of(workspace)
    if not earlier:
        unpublished.refuse_uncommitted(origin, start.files)
    elif _began_with_uncommitted_changes(store, earlier, origin.clone):
        message = f"--pr would publish the uncommitted changes that job {earlier.id} began with."
        raise TierworkError(
            "invalid-workspace", f"{message} Leave out --pr, and push the branch once you have read it."
        )
    target = issues.pull_request_target(workspace, branch, start.warnings)
    tips = [commit for commit in start.source.parents if origin.clone.resolve(f"{commit}^{{commit}}")]
    if tips:
        unpublished.refuse_unpushed(origin, tips, None if earlier else target.base)
    return target


def _began_with_uncommitted_changes(store: Store, job: Job, clone: Clone) -> bool:
    if not (head := job.source.head) or not clone.resolve(f"{head}^{{commit}}"):
        return not head  # with a head that is not here, the delivery says so and pushes nothing
    with changes.repository(store, job) as commits:
        return commits.tree(commits.as_committed(job.base)) != clone.resolve(f"{head}:{job.source.prefix}")


def _job_request(id: str, task: str | None, options: Options, earlier: Job | None) -> JobRequest:
    task, own_plan = (task or "").strip(), bool(options.get("plan"))
    if not task and options.get("requirements") and not own_plan:
        task = "Build what the requirements ask for."
    if bool(task) == own_plan:
        raise TierworkError(
            "invalid-option", 'Give either a task, as in `tierwork run "Fix the test"`, or --plan FILE.'
        )
    if len(task) > MAX_TASK_CHARS:
        raise TierworkError(
            "invalid-option", f"The task is over {MAX_TASK_CHARS:,} characters. Use --requirements FILE."
        )
    given = {name: options.get(name) for name in ("setup", "checks", "unattended", "tier", "mode", "category")}
    if (source := str(options.get("requirements") or "")).strip() and "://" not in source:
        source = str(Path(os.path.expanduser(source)).absolute())  # `resume` may read it again, from another folder
    try:
        return JobRequest(
            task=redact(task).encode(errors="replace").decode(),
            own_plan=own_plan,
            needs_proof=not own_plan,
            requirements=source or None,
            yes=options.get("yes") or options.get("unattended"),
            branch=options.get("branch") or f"tierwork/{id}",
            output_dir=str(Path(options.get("output_dir") or home() / "jobs" / id).expanduser().absolute()),
            squash=options.get("squash"),
            follows=earlier and earlier.id,
            **given,
        )
    except ValidationError as error:
        raise TierworkError("invalid-option", explain(error, lambda place: f"--{place[0]}")) from error


def _git_identity(workspace: Path) -> str:
    git = clone.git if (clone := around(workspace)) else Git(workspace)
    name, email = (
        git.run("config", key, ok=(0, 1)).stdout.decode(errors="replace") for key in ("user.name", "user.email")
    )
    try:
        return identity(f"{name.strip()} <{email.strip()}>")
    except ValueError as error:
        message = "sign_off needs an author. Set git's user.name and user.email, or add --set 'author=Name <address>'."
        raise TierworkError("invalid-settings", message) from error


def _requirements(source: str | None, settings: JobSettings) -> tuple[str, str | None]:
    """Their text, or else why they cannot be read."""
    try:
        return read_requirements(source) if source else "", None
    except TierworkError as error:
        if settings.error_policy == "abort":
            raise
        return "", str(error)


def finished(store: Store, prefix: str) -> Job:
    job = jobs.find(store, prefix)
    if job.state not in JOB_ENDED:
        raise TierworkError("wrong-state", f"Job {job.id} is still {job.state}. Let it end, or cancel it, first.")
    return job


def inherited_settings(settings: JobSettings, earlier: Job) -> JobSettings:
    """Only what the user gave the earlier job becomes a setting, since settings are binding."""
    before, not_users = earlier.plan_settings, inherited_commands(earlier)
    inherited: dict[str, object] = {
        "setup": settings.setup if not_users.proposed_setup else before.setup or settings.setup,
        "checks": [*(check for check in before.checks if check not in not_users.inherited), *settings.checks],
    }
    if before.network and before.checks and "network" not in settings.model_fields_set:
        inherited["network"] = True  # those checks may need it
    return settings.model_copy(update=inherited)


def inherited_commands(earlier: Job) -> FoundCommands:
    """The earlier job's commands that the user did not give."""
    request, settings, before = earlier.request, earlier.settings, earlier.plan_settings
    if request.own_plan:
        setup, checks = earlier.user_setup, earlier.user_checks
    else:  # a job of the first release did not record which commands were the planner's
        setup, checks = request.setup or settings.setup, [*request.checks, *settings.checks]
    return FoundCommands(
        proposed_setup=None if setup else before.setup,
        inherited=[check for check in before.checks if check not in checks],
    )


def with_inherited(plan: P, found: FoundCommands, earlier: Job | None) -> tuple[P, FoundCommands]:
    """Nothing is excused in the user's own plan, so a check that the earlier job excused is left out."""
    excused = earlier.excused_checks if earlier else []
    added = [check for check in found.inherited if check not in (*plan.checks, *excused)]
    in_force = {"setup": plan.setup or found.proposed_setup, "checks": [*plan.checks, *added]}
    origins = FoundCommands(setup=None if plan.setup else found.proposed_setup, planned=added)
    return plan.model_copy(update=in_force), origins


def _start_from_workspace(store: Store, workspace: Path, output_dir: Path, history: int) -> Start:
    database = [Path(f"{store.engine.url.database}{end}") for end in ("", "-wal", "-shm")] if store.is_sqlite else []
    taken = snapshot.take(workspace, exclude=[home(), operator_file(), output_dir, *database], history=history)
    commit, documents = taken.pack.commit, instructions.collect(workspace, taken.files)
    if history and taken.source.head and (clone := around(workspace)):
        documents["log"] = recent_subjects(clone, taken.source.head, history)
    return Start(taken.source, commit, commit, taken.files, [*taken.packs.values()], documents, taken.warnings)


def _start_from_job(store: Store, earlier: Job, workspace: Path, settings: JobSettings) -> Start:
    if earlier.has_conflicts:
        way_out = f"Try again with `tierwork update {earlier.id} --onto REF`."
        raise TierworkError("wrong-state", f"Job {earlier.id} ended with conflicts that it had not resolved. {way_out}")
    documents = follow_up.documents(store, earlier)
    source, clone = changes.source_for_delivery(store, earlier), around(workspace)
    if clone and source.head and clone.prefix == source.prefix and clone.resolve(f"{source.head}^{{commit}}"):
        source = source.model_copy(update={"path": str(workspace)})  # it may be another clone of the project
    if source.history and "history" in settings.model_fields_set and settings.history < source.history.commits:
        source = source.model_copy(update={"history": None})  # a stored history cannot be shortened
    with changes.repository(store, earlier) as commits:
        warnings = _moved_on(earlier, source, commits)
        return Start(source, earlier.base, earlier.head, commits.files(earlier.head), (), documents, warnings)


def _moved_on(earlier: Job, source: Source, commits: Repository) -> list[str]:
    """Warnings about the commits that a follow-up will not see, since it starts from the earlier job's result."""
    clone = around(Path(source.path)) if source.is_repository and Path(source.path).is_dir() else None
    if not clone or not source.head or not clone.resolve(f"{source.head}^{{commit}}"):
        return []
    tip = clone.resolve(f"refs/heads/{earlier.branch}") if earlier.branch else None
    result, warnings = commits.entries(commits.as_committed(earlier.head)), []
    unseen = f"has moved on since job {earlier.id}, and this job will not see the new commits."
    if tip and not has_files(clone, tip, result):
        warnings.append(f'The branch {earlier.branch} {unseen} To build on them: tierwork update {earlier.id} "TEXT"')
    if head := clone.resolve("HEAD"):
        seen = [source.head, tip, source.merge and source.merge.onto]
        is_seen = any(clone.is_ancestor(head, one) for one in seen if one)
        if not is_seen and not has_files(clone, head, result):
            way_out = f' To merge them: tierwork update {earlier.id} "TEXT" --onto HEAD' if tip else ""
            warnings.append(f"HEAD {unseen}{way_out}")
    return warnings
