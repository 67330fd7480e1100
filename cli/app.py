"""The Typer app, and the arguments that many commands share."""

from typing import Annotated

import typer
from typer.core import TyperOption

from tierwork.cli import terminal
from tierwork.config.loading import load_settings
from tierwork.orchestrator.store import jobs
from tierwork.orchestrator.store.tables import Job
from tierwork.orchestrator.store.transactions import Store

app = typer.Typer(
    name="tierwork",
    help="Runs a task as a graph of Claude agents, and hands back a checked git branch.",
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _value_in_help(option: TyperOption, ctx: typer.Context) -> str | None:
    """Typer would show `<bool>` after a flag, as if it took a value, and has no setting for that of --help."""
    return None if option.is_flag else option.metavar or option.display_type(ctx)


TyperOption.display_type_rich = _value_in_help  # type: ignore[assignment, method-assign]


def _use_json(wanted: bool) -> bool:
    terminal.as_json = wanted
    return wanted


JobArgument = Annotated[str, typer.Argument(metavar="JOB", help="A job's id, or any unique start of one.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON document.", callback=_use_json, is_eager=True)]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Any job setting, such as batch_size=8. Repeatable."),
]


def open_store() -> Store:
    return Store(load_settings())


def open_job(prefix: str) -> tuple[Store, Job]:
    store = open_store()
    return store, jobs.find(store, prefix)
