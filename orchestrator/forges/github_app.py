"""Trades a GitHub App's private key for the token of an installation, which lasts an hour."""

import threading
import time
from pathlib import Path
from typing import NamedTuple

import httpx2
import jwt
from cachetools import TLRUCache, TTLCache, cached

from tierwork.config.files import read_text
from tierwork.config.secrets import withhold
from tierwork.orchestrator.forges.rest import ForgeError, Rest, seconds

SPARE_SECONDS = 900  # a push that starts with a token must be able to finish with it


class App(NamedTuple):
    api: str
    id: str
    key: str  # in PEM form, or the path of such a file


class _Token(NamedTuple):
    text: str
    expires_at: float


def token(http: httpx2.Client, app: App, repository: str) -> str:
    return _token(http, app, _installation(http, app, repository)).text


@cached(TTLCache(10_000, 3600), key=lambda http, *rest: rest, lock=threading.Lock())
def _installation(http: httpx2.Client, app: App, repository: str) -> int:
    if not (found := _as_app(http, app).find(f"/repos/{repository}/installation")):
        raise ForgeError(401, f"The GitHub App {app.id} is not installed on {repository}. Install it there.")
    return int(found["id"])


@cached(
    TLRUCache(1000, lambda key, token, now: token.expires_at - SPARE_SECONDS, time.time),
    key=lambda http, *rest: rest,
    lock=threading.Lock(),
)
def _token(http: httpx2.Client, app: App, installation: int) -> _Token:
    made = _as_app(http, app).post(f"/app/installations/{installation}/access_tokens", {})
    withhold(made["token"])
    return _Token(made["token"], seconds(made["expires_at"]))


def _as_app(http: httpx2.Client, app: App) -> Rest:
    now = int(time.time())
    claims = {"iat": now - 60, "exp": now + 480, "iss": app.id}  # GitHub's clock may differ from ours either way
    try:
        # An env file has room for one line only.
        key = app.key.replace("\\n", "\n") if "-----" in app.key else read_text(Path(app.key).expanduser(), "github")
        return Rest(http, "GitHub", app.api, jwt.encode(claims, key, "RS256"))
    except Exception:  # no cause is shown, since a mistyped key would be taken for a path and repeated in it
        message = "app_key is neither a private RSA key in PEM form nor the path of one. Check it, and its variable."
        raise ForgeError(401, message) from None
