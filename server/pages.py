"""The console's pages for signing in and for errors, with its style and its script.

Every page works without the script, which keeps it up to date and saves its drafts.
"""

from importlib.resources import files
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response
from pydantic import BaseModel, Field, Json

from tierwork.config.rendering import html_environment, render
from tierwork.orchestrator import TierworkError
from tierwork.server import access, forms
from tierwork.server.access import SignedIn
from tierwork.server.html import html

router = APIRouter(include_in_schema=False)


class SignIn(BaseModel):
    token: str = ""
    target: str = "/"
    drafts: Json[dict[str, str]] | None = Field(default=None, description="From a form whose session had ended.")


@router.post("/sign-in")
def sign_in(request: Request, form: Annotated[SignIn, Form()]) -> Response:
    try:
        response = access.sign_in(request, form.token, form.target)
    except TierworkError as error:
        return _sign_in_page(request, form.target, str(error), form.drafts or {})
    return forms.keep_through_sign_in(request.app.state.client, form.drafts, response) if form.drafts else response


@router.post("/sign-out")
def sign_out(request: Request) -> Response:
    return access.sign_out(request)


@router.get("/signed-in")
def signed_in(client: SignedIn) -> Response:
    """For a page that asks for no news, to learn that its session has ended."""
    return Response(status_code=204)


@router.get("/console.css")
def style() -> Response:
    return Response(render(html_environment(), "console.css"), media_type="text/css")


@router.get("/console.js")
def script() -> Response:
    return Response((files("tierwork.server") / "console.js").read_bytes(), media_type="text/javascript")


def error_page(request: Request, status: int, error: TierworkError) -> Response:
    typed = getattr(request.state, "typed", {})
    if status != 401:
        return html(request, "error", status, message=str(error), typed=typed)
    path = request.scope["raw_path"].decode("latin-1")
    query = request.url.remove_query_params("token").query if request.method == "GET" else ""
    message = str(error) if "token" in request.query_params else None
    return _sign_in_page(request, f"{path}?{query}".rstrip("?"), message, typed)


def _sign_in_page(request: Request, target: str, message: str | None, typed: dict[str, str]) -> Response:
    link_from = request.app.state.access.link_from
    return html(request, "sign-in", 401, target=target, message=message, typed=typed, link_from=link_from)
