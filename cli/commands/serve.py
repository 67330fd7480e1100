"""The command that serves the web console and its API."""

import secrets
import signal
import socket
import sys
from typing import TYPE_CHECKING, Annotated

from typer import Option

from tierwork.cli import logs, terminal
from tierwork.cli.app import Command, Json, app
from tierwork.cli.commands.fleet import Address, listening, origin
from tierwork.config.loading import load_settings
from tierwork.config.secrets import withhold
from tierwork.orchestrator import Client

if TYPE_CHECKING:
    from tierwork.server.access import Access

PORT = 8420


@app.command(cls=Command, rich_help_panel="Run a fleet")
def serve(
    address: Address = "127.0.0.1", port: Annotated[int, Option(min=1, max=65535)] = PORT, json: Json = False
) -> None:
    """Serve the web console and its JSON API. With no [serve.tokens], it prints a link that signs you in."""
    run_console(*access_and_link(address, port), port)


def access_and_link(address: str, port: int) -> tuple["Access", str]:
    """The link holds a token only if that was made here."""
    from tierwork.server.access import Access  # FastAPI is slow to import

    settings = load_settings().serve
    link = f"{settings.public_url or origin('127.0.0.1' if address in ('', '0.0.0.0') else address, port)}/"
    made = {}
    if not settings.tokens:
        withhold(token := secrets.token_hex(24))
        made, link = {"console": token}, f"{link}?token={token}"
    return Access(lambda: _configured_tokens() or made, address, settings.public_url), link


def _configured_tokens() -> dict[str, str]:
    return {name: token.get_secret_value().strip() for name, token in load_settings().serve.tokens.items()}


def run_console(access: "Access", link: str, port: int) -> None:
    import uvicorn

    from tierwork.server.app import create_app

    web_app, address = create_app(Client(), access), access.address
    with listening(address, port):
        listener = socket.create_server((address, port), family=socket.AF_INET6 if ":" in address else socket.AF_INET)
    logs.to_terminal(as_json=terminal.as_json)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # uvicorn raises it again once it has stopped
    terminal.result({"url": link}, f"Console: {link}")
    # An access log would hold the token of each link that is followed.
    config = uvicorn.Config(web_app, log_config=None, access_log=False, timeout_graceful_shutdown=3)
    uvicorn.Server(config).run([listener])
