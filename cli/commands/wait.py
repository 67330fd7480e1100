"""The command that waits for jobs and delivers their results."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from tierwork.cli import terminal
from tierwork.cli.app import Command, Json, app
from tierwork.cli.foreground import INTERRUPTED, conclude, follow, interrupt_on_signals, interruptible
from tierwork.cli.job_summary import closing, exit_status, overview
from tierwork.cli.progress_of_jobs import watching_all
from tierwork.config.errors import TierworkError
from tierwork.orchestrator import Client, Delivery


@app.command(cls=Command, rich_help_panel="Run a job")
def wait(
    jobs: Annotated[list[str] | None, Argument(metavar="[JOB]...", help="Ids, or any unique start of each.")] = None,
    all_jobs: Annotated[
        bool, Option("--all", help="This workspace's jobs that are unfinished or not yet delivered.")
    ] = False,
    timeout: Annotated[float | None, Option(metavar="S", min=0, help="Give up after this many seconds.")] = None,
    workspace: Annotated[
        Path | None, Option(metavar="DIR", help="Deliver to this clone. With --all, take its jobs.")
    ] = None,
    json: Json = False,
) -> int:
    """Show the progress of jobs until each ends or needs you, and deliver the results."""
    if bool(jobs) == all_jobs:
        raise TierworkError("invalid-option", "Give either the jobs to wait for, or --all.")
    client = Client()
    if not jobs:
        if ids := client.uncollected(workspace or Path()):
            return _wait_for_all(client, ids, timeout, None)
        where = (workspace or Path()).resolve()
        terminal.result({"jobs": []}, f"No job of {where} is unfinished or undelivered. `tierwork status` lists all.")
        return 0
    ids = [client.status(job).job for job in jobs]
    if len(ids) > 1:
        return _wait_for_all(client, list(dict.fromkeys(ids)), timeout, workspace, here=Path())
    with interruptible(ids[0], stops_job=False):
        target = workspace or client.other_clone(ids[0], Path())
        return conclude(client, follow(client, ids[0], asks=False, timeout=timeout, workspace=target), target)


def _wait_for_all(
    client: Client, ids: list[str], timeout: float | None, workspace: Path | None, here: Path | None = None
) -> int:
    interrupt_on_signals()
    try:
        with watching_all(client, ids) as view:

            def report(delivery: Delivery) -> None:
                details = replace(client.details(delivery.status.job), status=delivery.status)
                target = workspace or (here and client.other_clone(details.status.job, here)) or Path(details.workspace)
                view.say("", *closing(details, target, delivery.error), "")

            deliveries = client.wait_all(
                ids, timeout, workspace, here=here, on_events=view.on_events, on_delivery=report
            )
    except KeyboardInterrupt:
        terminal.warn(f"\nThe jobs go on. Watch them with: tierwork wait {' '.join(ids)}")
        terminal.result({"jobs": [client.status(id) for id in ids]})
        raise typer.Exit(INTERRUPTED) from None
    terminal.result({"jobs": list(map(_as_json, deliveries))}, *overview(deliveries))
    statuses = {exit_status(one.status) for one in deliveries} | {2 for one in deliveries if one.error}
    return next((status for status in (3, 4, 1, 2) if status in statuses), 0)


def _as_json(delivery: Delivery) -> dict[str, object]:
    error = delivery.error
    return vars(delivery.status) | ({"error": {"code": error.code, "message": str(error)}} if error else {})
