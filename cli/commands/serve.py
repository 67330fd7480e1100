"""The command that serves the web console and its API."""

import secrets
import signal
import socket
import sys
from typing import Annotated

from typer import Option

from tierwork.cli import logs, terminal
from tierwork.cli.app import Command, Json, app
from tierwork.cli.commands.fleet import Address, listening, origin
from tierwork.config.loading import load_settings
from tierwork.orchestrator import Client

PORT = 8420


@app.command(cls=Command, rich_help_panel="Run a fleet")
def serve(
    address: Address = "127.0.0.1", port: Annotated[int, Option(min=1, max=65535)] = PORT, json: Json = False
) -> None:
    """Serve the web console and its JSON API. With no [serve.tokens], it prints a link that signs you in."""
    import uvicorn  # it and FastAPI are slow to import

    from tierwork.server.access import Access
    from tierwork.server.app import create_app

    settings = load_settings().serve
    tokens = {name: token.get_secret_value() for name, token in settings.tokens.items()}
    url = f"{settings.public_url or origin(address, port)}/"
    if not tokens:
        tokens = {"console": secrets.token_urlsafe(32)}
        url += f"?token={tokens['console']}"
    web_app = create_app(Client(), Access(tokens, address, settings.public_url))
    with listening(address, port):
        listener = socket.create_server((address, port), family=socket.AF_INET6 if ":" in address else socket.AF_INET)
    logs.to_terminal(as_json=json)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    terminal.result({"url": url}, f"Console: {url}")
    config = uvicorn.Config(web_app, log_config=None, access_log=False, timeout_graceful_shutdown=3)
    uvicorn.Server(config).run([listener])
