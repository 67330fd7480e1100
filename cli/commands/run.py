"""The commands that start a job or take it up again."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from tierwork.cli import terminal
from tierwork.cli.app import Command, JobArgument, Json, Overrides, Seen, app
from tierwork.cli.foreground import conclude, follow, interruptible, last_event, resuming, run_here
from tierwork.cli.job_summary import closing
from tierwork.cli.replay import replaying
from tierwork.config.errors import TierworkError
from tierwork.config.loading import load_settings
from tierwork.orchestrator import Client, JobStatus
from tierwork.orchestrator.intake.named_repository import issue_number
from tierwork.orchestrator.intake.options import Options
from tierwork.orchestrator.intake.submission import read_issue
from tierwork.orchestrator.model.states import EventKind

Budget = Annotated[float | None, Option(metavar="USD", help="The most that the job may cost in all.")]
_job_command = partial(app.command, cls=Command, rich_help_panel="Run a job")


@_job_command("submit", help="Hand a job to the fleet, and return.")
@_job_command("run", help="Do a task, show the progress, and deliver the result.")
def start(
    context: typer.Context,
    task: Annotated[str | None, Argument(help="What to do, in your own words.")] = None,
    workspace: Annotated[Path, Option(metavar="DIR", help="A git repository or a plain folder.")] = Path(),
    repo: Annotated[
        str | None, Option(metavar="NAME", help="A repository of the settings, which the fleet fetches.")
    ] = None,
    plan: Annotated[Path | None, Option(metavar="FILE", help="Your own plan, in place of TASK.")] = None,
    tag: Annotated[str | None, Option(help="The tag to take from a Task Master plan.")] = None,
    requirements: Annotated[str | None, Option(metavar="PATH_OR_URL", help="A document to work to.")] = None,
    setup: Annotated[str | None, Option(metavar="CMD", help="Installs dependencies in each checkout.")] = None,
    check: Annotated[list[str] | None, Option(metavar="CMD", help="Must pass on the result. Repeatable.")] = None,
    yes: Annotated[bool, Option("--yes", "-y", help="Do not wait for the plan to be approved.")] = False,
    budget: Budget = None,
    tier: Annotated[str | None, Option(metavar="low|medium|high", help="Where every subtask starts.")] = None,
    mode: Annotated[str | None, Option(metavar="quick|normal", help="normal asks for a specification.")] = None,
    category: Annotated[str | None, Option(help="The strategy, in place of the model's choice.")] = None,
    output_dir: Annotated[Path | None, Option(metavar="DIR", help="Where the job's documents go.")] = None,
    branch: Annotated[str | None, Option(metavar="NAME", help="The branch to deliver.")] = None,
    squash: Annotated[bool, Option("--squash", help="Deliver the job's work as one commit.")] = False,
    follows: Annotated[str | None, Option("--from", metavar="JOB", help="Start from that job's result.")] = None,
    unattended: Annotated[bool, Option("--unattended", help="Never wait for a person. Implies --yes.")] = False,
    issue: Annotated[
        list[str] | None, Option(metavar="NUMBER_OR_URL", help="An issue as the task. For submit: repeatable.")
    ] = None,
    pr: Annotated[bool, Option("--pr", help="Push the branch and open a pull request.")] = False,
    replay: Annotated[
        Path | None, Option(metavar="FILE", help="For run: play the replies from `log --replay`.")
    ] = None,
    overrides: Overrides = None,
    json: Json = False,
) -> int:
    options = Options(
        workspace=workspace,
        repo=repo,
        plan=plan,
        tag=tag,
        requirements=requirements,
        setup=setup,
        checks=check or [],
        yes=yes,
        budget_usd=budget,
        tier=tier,
        mode=mode,
        category=category,
        output_dir=output_dir,
        branch=branch,
        squash=squash,
        follows=follows,
        unattended=unattended,
        issue=issue[0] if issue else None,
        pr=pr,
        settings=overrides or [],
    )
    if context.info_name == "run":
        if issue and issue[1:]:
            raise TierworkError("invalid-option", "`run` takes one --issue. For a job each, use `tierwork submit`.")
        return _run(task, options, replay)
    if replay:
        raise TierworkError("invalid-option", "A fleet cannot replay. Use `tierwork run --replay`.")
    client = Client()
    if issue and issue[1:]:
        return _submit_each(client, task, options, issue)
    details = client.details(_submit(client, task, options).job)
    terminal.result(details.status, *closing(details))
    return 0


def _submit(client: Client, task: str | None, options: Options) -> JobStatus:
    job = client.submit(task, **options)
    for event in client.events(job.job):
        if event.event == EventKind.WARNING:
            terminal.warn(f"Warning: {event.text}")
    return job


def _submit_each(client: Client, task: str | None, options: Options, references: list[str]) -> int:
    if any(options.get(name) for name in ("branch", "output_dir", "plan")):
        raise TierworkError("invalid-option", "Several issues cannot share a --branch, an --output-dir or a --plan.")
    # All are read first, so that a wrong number starts no job. On a named repository, only the fleet can read them.
    workspace, submitted = Path(options["workspace"]).expanduser().resolve(), []
    numbers = (
        issue_number(one) if options["repo"] else read_issue(load_settings(), workspace, one).issue.number
        for one in references
    )
    for number in dict.fromkeys(numbers):
        submitted.append(job := _submit(client, task, options | Options(issue=number)))
        terminal.say(f"Issue #{number} is job {job.job}.")
    step = "tickets  # see how they stand" if options["repo"] else "wait --all  # watch them, and get their branches"
    terminal.result({"jobs": submitted}, "Next:", f"  tierwork {step}")
    return 0


def _run(task: str | None, options: Options, replay: Path | None) -> int:
    settings = load_settings()
    if options["repo"] is not None and (replay or not settings.broker_url):
        raise TierworkError("no-broker", "--repo needs a fleet, which fetches the files. Start one with `tierwork up`.")
    if replay:
        with replaying(settings, replay, is_task=not options["plan"]) as played:
            return conclude(*run_here(played.settings, task, options, played.provider))
    if not settings.broker_url:
        return conclude(*run_here(settings, task, options, None))
    client = Client()
    id = client.submit(task, **options).job
    with interruptible(id, stops_job=False):
        return conclude(client, follow(client, id, asks=True))


@_job_command()
def resume(
    job: JobArgument,
    retry: Annotated[list[str] | None, Option(metavar="ID", help="Try this subtask again. Repeatable.")] = None,
    skip: Annotated[list[str] | None, Option(metavar="ID", help="Go on without this subtask. Repeatable.")] = None,
    budget: Budget = None,
    overrides: Overrides = None,
    seen: Seen = None,
    json: Json = False,
) -> int:
    """Go on with a job that waits or was stopped."""
    with resuming(job, overrides or [], budget) as client:
        after = last_event(client, job)
        id = client.resume(
            job, retry=retry or [], skip=skip or [], budget_usd=budget, settings=overrides or [], seen=seen or None
        ).job
        target = client.other_clone(id, Path())
        status = follow(client, id, asks=True, after=after, workspace=target)
    return conclude(client, status, target)
