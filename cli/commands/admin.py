"""The commands that set an installation up and keep it in order."""

from collections.abc import Iterator
from dataclasses import asdict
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
    """Write commented settings, with a setup and checks found in the project, and try those. Nothing is overwritten."""
    from tierwork.orchestrator.ops import init
    from tierwork.workers.try_proposal import try_proposal

    proposal, files = init.write(workspace.absolute())
    setup = proposal.setup_command
    written, kept = ([path for path, new in files.items() if new is wanted] for wanted in (True, False))
    lines = [
        *(f"Wrote {path}" if new else f"Left {path} as it is." for path, new in files.items()),
        f"Proposed setup: {setup or 'none'}",
        f"Proposed checks: {'; '.join(proposal.checks) or 'none. Add your own: they decide what is accepted.'}",
    ]
    if not json:
        terminal.say("\n".join(lines))  # before the trial, which may take minutes
    trial = try_proposal(workspace, proposal) if not no_try and (setup or proposal.checks) else None
    terminal.result(
        {"setup": setup, "checks": proposal.checks, "written": written, "kept": kept, "tried": trial and asdict(trial)},
        *_trial_lines(trial),
    )


def _trial_lines(trial: "ProposalTrial | None") -> Iterator[str]:
    if not trial or trial.error:
        yield f"They could not be tried: {trial.error}" if trial else "Nothing was run."
        yield "Look them over, then try: tierwork doctor"
        return
    for tried in trial.commands:
        yield f"{'ok' if tried.passed else 'FAIL':6}{tried.command} ({tried.seconds:g} s)"
        if not tried.passed:
            yield indent(tried.output, " " * 8)
    if all(tried.passed for tried in trial.commands):
        yield "They work in the sandbox. Next: tierwork doctor"
    else:
        yield "What tierwork.toml names is binding. Correct what failed there, or remove it to let jobs find their own."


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
