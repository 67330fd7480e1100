"""The entry point. Whatever goes wrong ends as one message and an exit status, never as a traceback."""

import io
import os
import sys
from importlib import import_module
from typing import Annotated

import typer

from tierwork.cli import logs, terminal
from tierwork.cli.app import app
from tierwork.config.errors import TierworkError
from tierwork.orchestrator.ops import cleanup, disk
from tierwork.server import documents

# Each adds its commands to the app, in the order of the help page.
for _module in (
    "run",
    "wait",
    "update",
    "decide",
    "show",
    "plan",
    "tickets",
    "usage",
    "route",
    "eval_history",
    "up",
    "fleet",
    "serve",
    "mcp",
    "admin",
    "demo",
):
    import_module(f"tierwork.cli.commands.{_module}")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        terminal.result({"version": version("tierwork")}, f"tierwork {version('tierwork')}")
        raise typer.Exit


@app.callback(invoke_without_command=True)
def _root(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.", callback=_print_version)] = False,
    json: Annotated[bool, typer.Option("--json", hidden=True)] = False,
) -> None:
    if context.invoked_subcommand is None:
        typer.echo(context.get_help())
    elif context.invoked_subcommand != "gc" and disk.for_caches().is_full:  # gc lists what it removes
        cleanup.make_room()  # a database on a full disk cannot even be read


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    terminal.as_json = "--json" in sys.argv  # for errors that come before the arguments are parsed
    logs.to_terminal()
    try:
        sys.exit(app(standalone_mode=False))
    except TierworkError as error:
        _fail(error.code, str(error))
    except typer.TyperException as error:
        _fail("invalid-option", f"{error.format_message()} See --help.")
    except (KeyboardInterrupt, typer.Abort):
        sys.exit(130)
    except BrokenPipeError:  # as with `| head`
        os._exit(141)
    except OSError as error:
        _fail("system", f"{error}.")


def _fail(code: str, message: str) -> None:
    terminal.result(documents.error(code, message))
    terminal.warn(f"Error: {message}")
    sys.exit(2)
