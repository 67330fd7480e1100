"""The commands that set an installation up and keep it in order."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from textwrap import indent
from typing import TYPE_CHECKING, Annotated

from typer import Option

from tierwork.cli import terminal
from tierwork.cli.app import Command, Json, app, open_store
from tierwork.config.errors import TierworkError
from tierwork.config.text import counted
from tierwork.orchestrator.ops import cleanup, disk
from tierwork.routing.project.check_output import shows_a_pass
from tierwork.routing.project.missing import credentials_advice

if TYPE_CHECKING:
    from tierwork.workers.try_proposal import ProposalTrial

Workspace = Annotated[Path, Option(metavar="DIR", exists=True, file_okay=False, help="The project's folder.")]
_command = partial(app.command, cls=Command, rich_help_panel="Set up")


@_command()
def init(
    workspace: Workspace = Path(),
    no_try: Annotated[bool, Option("--no-try", help="Do not run the proposed commands.")] = False,
    json: Json = False,
) -> None:
    """Write commented settings with what the project's tests need, and try them. Nothing is overwritten."""
    from tierwork.orchestrator.ops import init

    workspace = workspace.absolute()
    proposal, files = init.write(workspace, to_be_tried=not no_try)
    setup, checks, is_new = proposal.setup_command, proposal.all_checks, files[workspace / init.OWN_FILE]
    written, kept = ([path for path, new in files.items() if new is wanted] for wanted in (True, False))
    lines = [
        *(f"Wrote {path}" if new else f"Left {path} as it is." for path, new in files.items()),
        *(f"Service {name}: {service.description}" for name, service in proposal.environment.services.items()),
        *(
            f"CI also starts {image}, which Tierwork cannot. If the tests need it, add it to [job.services]."
            for image in proposal.unknown_images
        ),
        f"Setup: {setup or 'none'}",
        f"Checks: {'; '.join(checks) or 'none. Add your own: they decide what is accepted.'}",
    ]
    if not json:
        terminal.say("\n".join(lines))  # before the trial, which may take minutes
    trial, off = None, []
    if not no_try and (setup or checks):
        from tierwork.workers.try_proposal import try_proposal, with_available_versions  # it loads Celery

        trial = try_proposal(workspace, proposal, terminal.say)
        if is_new:
            proposal = replace(proposal, environment=with_available_versions(proposal.environment, trial.unavailable))
            off = init.comment_out(workspace, proposal, [one.command for one in trial.commands if one.passed])
    found = {"setup": setup, "checks": checks, "environment": proposal.environment, "commented_out": off}
    terminal.result(
        {**found, "written": written, "kept": kept, "tried": trial and asdict(trial)}, *_trial_lines(trial, off)
    )


def _trial_lines(trial: "ProposalTrial | None", off: list[str]) -> Iterator[str]:
    if not trial:
        yield "Nothing was run. Look the settings over, then try: tierwork doctor"
        return
    for tried in trial.commands:
        yield f"{'ok' if tried.passed else 'FAIL':6}{tried.command} ({tried.seconds:g} s)"
        if not tried.passed:
            yield indent(tried.output + credentials_advice(tried.output), " " * 8)
    if trial.error:
        yield f"They could not be tried: {trial.error}"
    if off:
        commands = counted(len(off), "command")
        yield f"tierwork.toml has {commands} as a comment. Correct and uncomment what you need, then run `init` again."
        if any(not tried.passed and shows_a_pass(tried.output) for tried in trial.commands):
            yield "Or leave it so: jobs find the same commands, and excuse the tests that failed before their change."
    elif trial.error or not all(tried.passed for tried in trial.commands):
        yield "What tierwork.toml names is binding. Correct what failed there, or remove it to let jobs find their own."
    else:
        yield "They work in the sandbox. Next: tierwork doctor"


@_command()
def doctor(
    deep: Annotated[bool, Option("--deep", help="Also check every stored job against its events.")] = False,
    live: Annotated[bool, Option("--live", help="Also talk to each tier's model. It costs a few cents.")] = False,
    workspace: Workspace = Path(),
    json: Json = False,
) -> int:
    """Look for problems in the set-up, and say how to fix each. Exit 1 if there is one."""
    from tierwork.workers.doctor import examine  # it is slow to import

    checks = []
    for check in examine(workspace.absolute(), deep=deep, live=live):
        checks.append(check)
        if live or not json:  # even with --json, the cost is shown before it is spent
            terminal.say(f"{'ok' if check.ok else 'FAIL':6}{check.name}: {indent(check.detail, ' ' * 8).lstrip()}")
    terminal.result({"checks": checks})
    return 0 if all(check.ok for check in checks) else 1


@_command()
def gc(
    days: Annotated[float, Option(metavar="N", help="Delete jobs that ended longer ago than this.")] = 30,
    dry_run: Annotated[bool, Option("--dry-run", help="Only list what would go.")] = False,
    json: Json = False,
) -> None:
    """Delete old jobs that have ended, with their trees and caches; on a short disk, all idle caches."""
    if not 0 <= days <= 100_000:
        raise TierworkError("invalid-option", f"--days must be from 0 to 100000, not {days:g}.")
    # This comes first, since a database on a full disk cannot be opened.
    evicted = cleanup.make_room(dry_run=dry_run) if disk.for_caches().is_short else []
    store = open_store()
    found = cleanup.find(store, days)
    gone = list(dict.fromkeys([*evicted, *found.folders]))
    if not dry_run:
        cleanup.delete(store, found)
    rows = [(job.id, job.state, job.branch, job.plan_settings.goal) for job in found.jobs]
    jobs, folders = counted(len(found.jobs), "job"), counted(len(gone), "folder")
    terminal.result(
        {"dry_run": dry_run, "jobs": [job.id for job in found.jobs], "folders": gone},
        *(terminal.table(("Job", "State", "Branch, which stays", "Goal"), rows) if rows else []),
        *gone,
        f"{'Would delete' if dry_run else 'Deleted'} {jobs} and {folders}.",
    )
