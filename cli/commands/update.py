"""The command that moves a job's branch forward."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tierwork.cli.app import Command, Json, Overrides, app
from tierwork.cli.commands.run import Budget
from tierwork.cli.foreground import conclude, follow, interruptible, run_prepared
from tierwork.config.loading import load_settings
from tierwork.orchestrator import Client
from tierwork.orchestrator.intake import updates
from tierwork.orchestrator.intake.options import Options
from tierwork.orchestrator.store import fleet
from tierwork.orchestrator.store.transactions import Store


@app.command(cls=Command, rich_help_panel="Run a job")
def update(
    job: Annotated[str, Argument(metavar="JOB", help="A job's id, or the URL of a pull request.")],
    text: Annotated[str | None, Argument(help="What to change as well, in your own words.")] = None,
    onto: Annotated[str | None, Option(metavar="REF", help="A branch or commit to merge into it.")] = None,
    yes: Annotated[bool, Option("--yes", "-y", help="Do not wait for the plan to be approved.")] = False,
    workspace: Annotated[Path | None, Option(metavar="DIR", help="Update the branch in this clone instead.")] = None,
    setup: Annotated[str | None, Option(metavar="CMD", help="Replaces the job's setup.")] = None,
    check: Annotated[list[str] | None, Option(metavar="CMD", help="Must pass too. Repeatable.")] = None,
    budget: Budget = None,
    tier: Annotated[str | None, Option(metavar="low|medium|high", help="Where every subtask starts.")] = None,
    output_dir: Annotated[Path | None, Option(metavar="DIR", help="Where the job's documents go.")] = None,
    unattended: Annotated[bool, Option("--unattended", help="Never wait for a person. Implies --yes.")] = False,
    overrides: Overrides = None,
    json: Json = False,
) -> int:
    """Move a job's branch forward: merge, work in a change, and run its checks again."""
    options = Options(
        setup=setup,
        checks=check or [],
        yes=yes,
        budget_usd=budget,
        tier=tier,
        output_dir=output_dir,
        unattended=unattended,
        settings=overrides or [],
    )
    if workspace:
        options["workspace"] = workspace
    settings = load_settings()
    if not settings.broker_url:
        store = Store(settings, fleet.this_run())
        return conclude(*run_prepared(store, updates.prepare(store, job, text, onto, **options)))
    client = Client()
    id = client.update(job, text, onto=onto, **options).job
    with interruptible(id, stops_job=False):
        return conclude(client, follow(client, id, asks=True))
