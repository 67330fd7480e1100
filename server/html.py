"""Renders a page of the console, with what every page shows."""

import secrets
from typing import Any

from fastapi import Request, Response
from fastapi.responses import HTMLResponse

from tierwork.config.rendering import html_environment, render


def html(request: Request, name: str, code: int = 200, /, **values: Any) -> Response:
    shared: dict[str, Any] = {
        "person": getattr(request.state, "person", None),
        "nonce": secrets.token_hex(16),  # it tells a form that is sent twice from one that is filled in twice
        "typed": {},
        "refusal": None,
        "confirmation": None,
    }
    return HTMLResponse(render(html_environment(), f"console-{name}.html", **shared | values), code)
