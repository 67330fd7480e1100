"""The command that serves the web console and its API."""

import re
import secrets
import signal
import socket
import sys
from typing import TYPE_CHECKING, Annotated

from pydantic import SecretStr
from typer import Option

from tierwork.cli import logs, terminal
from tierwork.cli.app import Command, Json, app
from tierwork.cli.commands.fleet import Address, listening, origin
from tierwork.config.files import home
from tierwork.config.loading import load_settings
from tierwork.config.secrets import withhold
from tierwork.config.settings import TokenSettings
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


def access_and_link(address: str, port: int, *, for_up: bool = False) -> tuple["Access", str]:
    """The link holds a token only if that was made here."""
    from tierwork.server.access import Access  # FastAPI is slow to import

    settings = load_settings().serve
    link = f"{settings.public_url or origin('127.0.0.1' if address in ('', '0.0.0.0') else address, port)}/"
    made, link_from = {}, None
    if not settings.tokens:
        withhold(token := _kept_token() if for_up else secrets.token_hex(24))
        made, link = {"console": TokenSettings(token=SecretStr(token), role="admin")}, f"{link}?token={token}"
        link_from = "up" if for_up else "serve"
    return Access(lambda: load_settings().serve.tokens or made, address, settings.public_url, link_from), link


def _kept_token() -> str:
    """The same at each start, so that a bookmark and a session outlast a restart."""
    file = home() / "console-token"
    file.touch(mode=0o600)
    if not re.fullmatch(r"[0-9a-f]{48}", file.read_text(errors="replace")):
        file.write_text(secrets.token_hex(24))
    return file.read_text()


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
