"""Checks all that a user hands in and makes a job of it, before anything is stored or spent."""

import secrets
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from tierwork.config.environment import package_checks, whole_setup
from tierwork.config.errors import TierworkError
from tierwork.config.settings import JobSettings, Settings
from tierwork.orchestrator.briefs import fitting
from tierwork.orchestrator.engine import jobs, notifications, permissions
from tierwork.orchestrator.git.deliver_branch import check_branch
from tierwork.orchestrator.intake import follow_up, starting_files
from tierwork.orchestrator.intake.options import (
    CommandFlags,
    Options,
    read_commands,
    read_destination,
    read_request,
    read_settings,
    read_task,
    with_author,
)
from tierwork.orchestrator.intake.starting_files import StartingFiles
from tierwork.orchestrator.model.commands import Commands
from tierwork.orchestrator.model.evidence import Evidence
from tierwork.orchestrator.model.request import FollowUp, JobRequest, Snapshot, Task, UserPlan
from tierwork.orchestrator.model.states import JOB_ENDED
from tierwork.orchestrator.plans import validation
from tierwork.orchestrator.plans.files import read_plan
from tierwork.orchestrator.plans.schema import Plan, PlanSettings
from tierwork.orchestrator.reports import output_folder
from tierwork.orchestrator.requirements.fetch import read_requirements
from tierwork.orchestrator.store import chunks, queries
from tierwork.orchestrator.store.tables import Job
from tierwork.orchestrator.store.transactions import Store, Tx
from tierwork.routing.risk import rate_text
from tierwork.routing.route import Route, by_rules

if TYPE_CHECKING:
    from tierwork.orchestrator.forges.issues import IssueTask


@dataclass(frozen=True)
class Submission:
    job: Job
    files: StartingFiles
    plan: Plan | None = None
    unreadable: str | None = None  # why the requirements could not be read, if a person is to be asked about that

    def store(self, store: Store) -> str:
        self.upload(store)
        store.run(self.add, write=True)
        return self.job.id

    def upload(self, store: Store) -> None:
        for pack in self.files.packs:
            chunks.upload(store, self.job.id, pack)

    def add(self, tx: Tx) -> None:
        files = self.files
        given = files.documents, files.warnings, self.unreadable, files.commits, files.images.items()
        jobs.add(tx, self.job, self.plan, *given)


def new_id() -> str:
    return secrets.token_hex(4)


def prepare(
    store: Store,
    task: str | None,
    options: Options,
    *,
    id: str | None = None,
    files: StartingFiles | None = None,
    stays_on_tier: bool = False,
) -> Submission:
    """With `files`, the job begins with those, and only its settings come from the workspace."""
    id, workspace = id or new_id(), Path(options.get("workspace", ".")).expanduser().resolve()
    settings, flags = with_author(read_settings(store, options, workspace), workspace), read_commands(options)
    if earlier := finished(store, prefix) if (prefix := options.get("follows")) else None:
        permissions.check_follow_up(store, earlier)
        if earlier.commands.checks:  # they may need the network
            settings = with_network_of(earlier, settings)
    ticket = read_issue(store.settings, workspace, options["issue"]) if options.get("issue") is not None else None
    issue, work = ticket.issue if ticket else None, _work(ticket.text if ticket else "", task, options)
    start, destination = FollowUp(job=earlier.id) if earlier else Snapshot(), read_destination(id, options)
    request = read_request(options, start, work, destination, store.person(workspace), issue)
    plan = read_plan(Path(file).expanduser(), options.get("tag")) if (file := options.get("plan")) else None
    requirements, unreadable = _requirements(request.requirements, settings)
    files = files or (
        starting_files.from_job(store, earlier, workspace, settings)
        if earlier
        else starting_files.from_workspace(store, workspace, Path(destination.output_dir), settings.history)
    )
    files.documents["requirements"] = requirements
    if ticket and isinstance(work, Task):
        files.images, files.warnings = ticket.images, [*files.warnings, *ticket.warnings]
    if unreadable and settings.error_policy != "ask":
        files.warnings.append(f"{unreadable} Going on without the requirements.")
        unreadable = None
    if files.source.is_repository:
        check_branch(Path(files.source.path), destination.branch)
    target = None
    if options.get("pr"):
        from tierwork.orchestrator.forges import action  # httpx is slow to import
        from tierwork.orchestrator.intake.pull_request_target import pull_request_target

        target = pull_request_target(store, workspace, request, files, earlier)
        settings = action.within_token(settings, files.warnings)
    carried = follow_up.carried(earlier) if earlier else None
    request = request.but(
        destination=destination.but(pull_request=target), carried=carried, stays_on_tier=stays_on_tier
    )
    route = by_rules(rate_text(request.task), request.category, request.mode)
    if plan:
        plan = validation.with_settings(plan, settings, by_person=True)
        plan = validation.validate(
            plan,
            files.paths,
            allow_network=store.settings.sandbox.allow_network,
            has_web_search=store.settings.has_web_search,
        )
        validation.within_strategy(plan, route.strategy)
        route = by_rules(validation.rate_plan(plan, by_person=True), request.category, request.mode)
    commands = _commands(settings, flags, earlier, plan)
    return replace(assemble(store, id, request, settings, commands, route, files, plan), unreadable=unreadable)


def assemble(
    store: Store,
    id: str,
    request: JobRequest,
    settings: JobSettings,
    commands: Commands,
    route: Route,
    files: StartingFiles,
    plan: Plan | None,
    goal: str = "",
) -> Submission:
    """What all kinds of job share. `goal` is for one that has neither a task nor a plan."""
    plan_settings = plan.settings if plan else validation.with_settings(PlanSettings(), settings, request.task or goal)
    validation.check_web(plan_settings, store.settings.has_web_search)
    for package in commands.packages:
        if link := next((path for path in files.paths if f"{package.path}/".startswith(f"{path}/")), None):
            raise TierworkError(
                "invalid-settings", f"The package {package.path} is no folder: {link} is a file or a link."
            )
    files.documents["layout"] = fitting.folder_overview(files.paths)
    files.warnings += notifications.warnings(store, settings.status_channel)
    output_dir = output_folder.writable(request.destination.output_dir, settings, files.warnings)
    job = Job(
        id=id,
        runner=store.runner,
        request=request.but(destination=request.destination.but(output_dir=output_dir)),
        settings=settings,
        source=files.source,
        route=route,
        plan_settings=plan_settings,
        commands=commands,
        evidence=Evidence(changed=bool(request.update and files.source.merge and files.source.merge.resolved)),
        base=files.base,
        start=files.head,
        head=files.head,
    )
    return Submission(job, files, plan)


def read_issue(settings: Settings, workspace: Path, reference: object) -> "IssueTask":
    from tierwork.orchestrator.forges import issues  # httpx is slow to import
    from tierwork.orchestrator.forges.connection import connect

    with connect(settings, workspace) as connection:
        return issues.read(connection, str(reference))


def _work(text: str, task: str | None, options: Options) -> Task | UserPlan:
    """An issue's `text` comes before the user's own words. With their own plan, the issue is only to be closed."""
    if options.get("plan") and not (task or "").strip():
        return UserPlan()
    text = f"{text}\n\n{task or ''}".strip()
    if not text and options.get("requirements"):
        text = "Build what the requirements ask for."
    if not text or options.get("plan"):
        message = 'Give either a task, as in `tierwork run "Fix the test"`, or --plan FILE.'
        raise TierworkError("invalid-option", message)
    return read_task(text)


def _commands(settings: JobSettings, flags: CommandFlags, earlier: Job | None, plan: Plan | None) -> Commands:
    """A flag's setup comes before a plan's, that before the one of the earlier job, and that before a setting's."""
    if not plan:
        return given_commands(earlier.commands.inherited() if earlier else Commands(), settings, flags)
    # Nothing is excused in the user's own plan, so a check that the earlier job excused is left out.
    inherited = earlier.commands.inherited(leave_out=earlier.commands.excused) if earlier else Commands()
    return (
        given_commands(inherited, settings, flags)
        .with_own_plan(plan.setup, plan.checks)
        .with_options(flags.setup, flags.checks)
    )


def given_commands(inherited: Commands, settings: JobSettings, flags: CommandFlags) -> Commands:
    setup = flags.setup or inherited.user_setup or whole_setup(settings.setup, settings.packages)
    commands = inherited.with_options(setup, [*settings.checks, *package_checks(settings.packages), *flags.checks])
    return commands.but(packages=settings.packages or inherited.packages)


def with_network_of(earlier: Job, settings: JobSettings) -> JobSettings:
    if earlier.plan_settings.network and "network" not in settings.model_fields_set:
        return settings.model_copy(update={"network": True})
    return settings


def _requirements(source: str | None, settings: JobSettings) -> tuple[str, str | None]:
    """Their text, or else why they cannot be read."""
    try:
        return read_requirements(source) if source else "", None
    except TierworkError as error:
        if settings.error_policy == "abort":
            raise
        return "", str(error)


def finished(store: Store, prefix: str) -> Job:
    job = queries.find(store, prefix)
    if job.state not in JOB_ENDED:
        raise TierworkError("wrong-state", f"Job {job.id} is still {job.state}. Let it end, or cancel it, first.")
    return job
