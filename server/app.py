"""The web app: its routers, the guards around them, and its errors."""

import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import RequestBodyLimitMiddleware

from tierwork.config.errors import cause_of
from tierwork.config.schema import dotted, explain
from tierwork.config.secrets import redact
from tierwork.orchestrator import Client, TierworkError
from tierwork.server import api, documents, job_pages, pages, team_pages
from tierwork.server.access import Access, follow_link, signed_in_person

log = logging.getLogger(__name__)
MAX_BODY_BYTES = 2**20
TOO_LARGE = "A request may hold 1 MB. Say it in less."
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data:; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",  # with no-referrer, a form's Origin would be null
    "X-Content-Type-Options": "nosniff",
}
# By the error's code. Any other is the request's fault: 400.
STATUSES = {"unauthorized": 401, "forbidden": 403, "cross-site": 403, "too-large": 413}
STATUSES |= dict.fromkeys(("unknown-job", "unknown-subtask"), 404)
STATUSES |= dict.fromkeys(("wrong-state", "edited-plan"), 409)
STATUSES |= dict.fromkeys(("database", "newer-schema", "broker", "no-broker", "no-git", "git", "system"), 503)


def create_app(client: Client, access: Access) -> FastAPI:
    app = FastAPI(title="Tierwork", version=version("tierwork"), openapi_url=None)
    app.add_exception_handler(HTTPException, _refused)
    app.add_exception_handler(RequestValidationError, _invalid)
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=MAX_BODY_BYTES)  # a chunked body states no length
    app.state.client, app.state.access = client, access
    for module in (api, pages, team_pages, job_pages):
        app.include_router(module.router)

    @app.middleware("http")
    async def guard(request: Request, proceed: Callable[[Request], Awaitable[Response]]) -> Response:
        try:
            access.check_source(request)
            if request.scope["path"].startswith("/api/"):
                await signed_in_person(request)  # before a stranger's body is read
            if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
                raise TierworkError("too-large", TOO_LARGE)
            response = await follow_link(request) or await proceed(request)
        except TierworkError as error:
            response = error_response(request, STATUSES.get(error.code, 400), error)
        except Exception as error:
            log.error("%s %r failed: %s", request.method, request.scope["path"], cause_of(error), exc_info=True)
            response = error_response(request, 500, TierworkError("system", "The server failed. Its log says why."))
        for name, value in HEADERS.items():
            response.headers.setdefault(name, value)
        return response

    return app


def error_response(request: Request, status: int, error: TierworkError) -> Response:
    """Every error of every route ends here."""
    if "text/html" in request.headers.get("accept", "") and not request.scope["path"].startswith("/api/"):
        return pages.error_page(request, status, error)
    challenge = {"WWW-Authenticate": "Bearer"} if status == 401 else None
    return api.Document(documents.error(error.code, redact(str(error))), status, challenge)


async def _refused(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    with suppress(TierworkError):  # no route has asked who this is, and the error page says so too
        await signed_in_person(request)
    if error.status_code == 413:
        return error_response(request, 413, TierworkError("too-large", TOO_LARGE))
    message = f"{request.method} {request.scope['path']:.200}: {error.detail}."
    response = error_response(request, error.status_code, TierworkError("invalid-option", message))
    response.headers.update(error.headers or {})
    return response


def _invalid(request: Request, error: Exception) -> Response:
    assert isinstance(error, RequestValidationError)
    if isinstance(error.body, bytes) or error.errors()[0]["type"] == "json_invalid":
        message = "The body must be JSON, sent with Content-Type: application/json."
    else:
        message = explain(error, lambda place: dotted(place[1:] or place))
    return error_response(request, 400, TierworkError("invalid-option", message))
