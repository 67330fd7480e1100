"""Who may come in: tokens, the session cookie, and the checks on where a request comes from."""

import hmac
import logging
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated
from urllib.parse import urlencode, urlsplit

from fastapi import Depends, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import RedirectResponse
from fastapi.security import HTTPBearer

from tierwork.config.schema import TeamRole
from tierwork.config.secrets import redact
from tierwork.config.settings import TokenSettings
from tierwork.orchestrator import Client, TierworkError

log = logging.getLogger(__name__)
MIN_TOKEN_CHARS = 20
SESSION_SECONDS = 7 * 24 * 3600
LOOPBACK_HOSTS = ("localhost", "127.0.0.1", "::1")
READ_METHODS = ("GET", "HEAD")
BEARER = HTTPBearer(auto_error=False)


Tokens = Mapping[str, TokenSettings]  # by name


@dataclass(frozen=True)
class Person:
    name: str
    role: TeamRole


@dataclass(frozen=True)
class Access:
    read_tokens: Callable[[], Tokens]
    address: str  # where the server listens
    public_url: str | None = None
    link_from: str | None = None  # the command that printed a link to sign in with, if it made the token

    def __post_init__(self) -> None:
        _checked(self.read_tokens())

    def tokens(self) -> Tokens:
        """As they are now. While the settings are broken nobody gets in, since that edit may have removed a token."""
        try:
            return _checked(self.read_tokens())
        except TierworkError as error:
            log.error("%s", error)
            raise TierworkError("system", "The console's settings cannot be read. Its log says why.") from error

    def check_source(self, request: Request) -> None:
        """Refuses a name that is not the server's, as in DNS rebinding, and a change that another site asks for."""
        host, public = request.headers.get("host", ""), urlsplit(self.public_url or "")
        own = {*LOOPBACK_HOSTS, self.address.lower(), request.scope["server"][0], public.hostname} - {None}
        if _hostname(host) not in own:
            message = "The console is not served under this host name. Its operator can set serve.public_url."
            raise TierworkError("foreign-host", message)
        if request.method in READ_METHODS:
            return
        # SameSite is not enough, since it counts every port of a host as one site.
        if site := request.headers.get("sec-fetch-site"):
            is_own = site == "same-origin"
        elif origin := request.headers.get("origin"):  # over plain HTTP, only loopback gets Sec-Fetch-Site
            is_own = origin in (f"http://{host}", self.public_url)
        else:
            is_own = "authorization" in request.headers or _cookie_name(request) not in request.cookies
        if not is_own:
            raise TierworkError("cross-site", "This request did not come from the console's own pages.")


def sign_in(request: Request, token: str, target: str) -> RedirectResponse:
    """Trades a token for a session cookie, and goes on to `target`, a path on this server."""
    access: Access = request.app.state.access
    if not _name_of_token(access.tokens(), token):
        raise TierworkError("unauthorized", "That token is not known here. Ask the console's operator for yours.")
    _end_session(request)  # the browser forgets its earlier cookie, so Sign out could not end that one
    session = _client(request).console.start_session(SESSION_SECONDS)
    response = RedirectResponse("/" + target.lstrip("/"), 303)  # two slashes would name another host
    response.set_cookie(
        _cookie_name(request),
        _signed(session, token.strip()),
        max_age=SESSION_SECONDS,
        httponly=True,
        samesite="lax",  # a link in a notification must arrive signed in
        secure=(access.public_url or "").startswith("https:"),
    )
    return response


def sign_out(request: Request) -> RedirectResponse:
    _end_session(request)
    response = RedirectResponse("/", 303)
    response.delete_cookie(_cookie_name(request))
    return response


async def follow_link(request: Request) -> RedirectResponse | None:
    """Signs in with a page's `?token=`, and takes that out of the address."""
    query = request.query_params
    if request.method != "GET" or "token" not in query or request.scope["path"].startswith("/api/"):
        return None
    rest = urlencode([pair for pair in query.multi_items() if pair[0] != "token"])
    token = query["token"].replace(" ", "+")  # a query reads the + of a pasted token as a space
    target = request.scope["raw_path"].decode("latin-1") + (f"?{rest}" if rest else "")
    return await run_in_threadpool(sign_in, request, token, target)


async def signed_in_person(request: Request) -> Person:
    """Every route but those for signing in and out depends on this, so a viewer can change nothing."""
    if not hasattr(request.state, "person"):  # both the guard and the route ask
        bearer = await BEARER(request)
        request.state.person = await run_in_threadpool(_identify, request, bearer.credentials if bearer else None)
    person: Person | None = request.state.person
    if not person:
        raise TierworkError("unauthorized", "A valid token is needed. Send it as `Authorization: Bearer TOKEN`.")
    if person.role == "viewer" and request.method not in READ_METHODS:
        raise TierworkError("forbidden", f"{person.name} is a viewer, and can only read. Ask a member or an admin.")
    return person


def signed_in_client(request: Request, person: Annotated[Person, Depends(signed_in_person)]) -> Client:
    return _client(request).acting_as(person.name, remote=True, role=person.role)


SignedIn = Annotated[Client, Depends(signed_in_client)]


def _checked(tokens: Tokens) -> Tokens:
    for name, entry in tokens.items():
        token = _secret(entry)
        if not name.strip() or not name.isprintable():
            problem = "its name must be one line of text"
        elif not re.fullmatch(rf"[!-~]{{{MIN_TOKEN_CHARS},}}", token):
            problem = f"it needs {MIN_TOKEN_CHARS} ASCII characters or more. Make one with `openssl rand -hex 24`"
        elif (first := _name_of_token(tokens, token)) != name:
            problem = f"{first!r} has the same one, so the record could not tell them apart"
        else:
            continue
        raise TierworkError("invalid-settings", redact(f"serve.tokens: the token of {name!r}: {problem}."))
    return tokens


def _identify(request: Request, bearer: str | None) -> Person | None:
    access: Access = request.app.state.access
    tokens = access.tokens()
    name = _name_of_session(request, tokens) if bearer is None else _name_of_token(tokens, bearer)
    return Person(name, tokens[name].role) if name else None


def _name_of_session(request: Request, tokens: Tokens) -> str | None:
    cookie = request.cookies.get(_cookie_name(request), "")
    session = cookie.partition(".")[0]
    name = next((name for name, one in tokens.items() if _same(cookie, _signed(session, _secret(one)))), None)
    return name if name and _client(request).console.has_session(session) else None


def _name_of_token(tokens: Tokens, given: str) -> str | None:
    return next((name for name, one in tokens.items() if _same(given.strip(), _secret(one))), None)


def _secret(entry: TokenSettings) -> str:
    return entry.token.get_secret_value().strip()


def _end_session(request: Request) -> None:
    """The signature is not checked, so that a session ends even while its token is out of the settings."""
    if session := re.match(r"[0-9a-f]+(?=\.)", request.cookies.get(_cookie_name(request), "")):
        _client(request).console.end_session(session[0])


def _signed(session: str, token: str) -> str:
    """A session's cookie. It holds only while that token does."""
    return f"{session}.{hmac.digest(token.encode(), f'session {session}'.encode(), 'sha256').hex()}"


def _client(request: Request) -> Client:
    client: Client = request.app.state.client
    return client


def _cookie_name(request: Request) -> str:
    """Browsers share cookies between ports, so two consoles on a host need a name each."""
    return f"tierwork-{request.scope['server'][1]}"


def _same(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), expected.encode())


def _hostname(host: str) -> str | None:
    try:
        return urlsplit(f"//{host}").hostname
    except ValueError:
        return None
