"""The web app: its routers, the guards around them, and its errors."""

from collections.abc import Awaitable, Callable

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse

from tierwork.orchestrator import Client, TierworkError
from tierwork.server import api, pages
from tierwork.server.access import Access, follow_link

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
STATUSES = {"unauthorized": 401, "cross-site": 403, "foreign-host": 403, "wrong-state": 409}


def create_app(client: Client, access: Access) -> FastAPI:
    app = FastAPI(title="Tierwork", openapi_url=None)
    app.state.client, app.state.access = client, access
    app.include_router(api.router)
    app.include_router(pages.router)

    @app.middleware("http")
    async def guard(request: Request, proceed: Callable[[Request], Awaitable[Response]]) -> Response:
        try:
            access.check_source(request)
            response = follow_link(request) or await proceed(request)
        except TierworkError as error:
            response = error_response(request, STATUSES.get(error.code, 400), error)
        for name, value in HEADERS.items():
            response.headers.setdefault(name, value)
        return response

    return app


def error_response(request: Request, status: int, error: TierworkError) -> Response:
    """Every error of every route ends here."""
    if "text/html" in request.headers.get("accept", "") and not request.scope["path"].startswith("/api/"):
        return pages.error_page(request, status, error)
    challenge = {"WWW-Authenticate": "Bearer"} if status == 401 else None
    return JSONResponse({"error": {"code": error.code, "message": str(error)}}, status, challenge)
