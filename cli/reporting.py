"""The command that writes a job's HTML report."""

from pathlib import Path
from typing import Annotated

from typer import Option

from tierwork.cli import terminal
from tierwork.cli.app import JobArgument, Json, app, open_job
from tierwork.orchestrator.outputs.report import write


@app.command(rich_help_panel="Look and take")
def report(
    job: JobArgument,
    output: Annotated[
        Path | None, Option(metavar="FILE", help="By default, report.html in the job's output folder.")
    ] = None,
    json: Json = False,
) -> None:
    """Write one HTML page: the graph, the timeline, cost, attempts, checks, verdicts and diffs."""
    store, found = open_job(job)
    path = write(store, found.id, output and output.expanduser().absolute())
    terminal.result({"path": path}, path)
