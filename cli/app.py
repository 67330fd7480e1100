"""The Typer app, and the arguments that many commands share."""

from collections.abc import Iterable
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup, TyperOption

from tierwork.cli import terminal
from tierwork.config.loading import load_settings
from tierwork.orchestrator.store import queries
from tierwork.orchestrator.store.tables import Job
from tierwork.orchestrator.store.transactions import Store


class Command(TyperCommand):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        _hide_flag_types(self.get_params(ctx))
        super().format_help(ctx, formatter)


class Group(TyperGroup):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        _hide_flag_types(self.get_params(ctx))
        super().format_help(ctx, formatter)


def _hide_flag_types(parameters: Iterable[object]) -> None:
    """Without a metavar, the help shows `<bool>` after a flag, as if it took a value."""
    for parameter in parameters:
        if isinstance(parameter, TyperOption) and parameter.is_flag:
            parameter.metavar = ""


app = typer.Typer(
    name="tierwork",
    cls=Group,
    help="Runs a task as a graph of Claude agents, and hands back a checked git branch.",
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _use_json(wanted: bool) -> bool:
    terminal.as_json = wanted
    return wanted


JobArgument = Annotated[str, typer.Argument(metavar="JOB", help="A job's id, or any unique start of one.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON document.", callback=_use_json, is_eager=True)]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Any job setting, such as batch_size=8. Repeatable."),
]
Seen = Annotated[
    list[str] | None,
    typer.Option(metavar="VERSION", help="Refuse if this has changed: one of a job's `versions`. Repeatable."),
]


def open_store() -> Store:
    return Store(load_settings())


def open_job(prefix: str) -> tuple[Store, Job]:
    store = open_store()
    return store, queries.find(store, prefix)
