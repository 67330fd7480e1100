"""GitHub's REST API: the token, pagination, rate limits and errors."""

import logging
import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import quote, urlsplit

import httpx2

from tierwork.config.errors import TierworkError
from tierwork.config.secrets import GITHUB_TOKEN_VARIABLES, redact, withhold

log = logging.getLogger(__name__)
Json = dict[str, Any]

PUBLIC_API = "https://api.github.com"
MAX_TRIES = 4
MAX_WAIT_SECONDS = 900
_ADVICE = {
    401: "Check GH_TOKEN, or run `gh auth login`.",
    403: "Check that the token may read and write this repository's contents, issues and pull requests.",
    404: "Check that it exists, and that the token can see this repository.",
}


class GitHubError(TierworkError):
    """`status` is the HTTP status. A server that cannot be reached counts as 503, and a rate limit as 429."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__("github", redact(message))
        self.status = status

    @property
    def is_temporary(self) -> bool:
        return self.status == 429 or self.status >= 500


def api_url() -> str:
    return (os.environ.get("GITHUB_API_URL") or PUBLIC_API).rstrip("/")


def web_host() -> str:
    """The host of the pages that belong to the API."""
    return (urlsplit(api_url()).hostname or "").removeprefix("api.")


def find_token() -> str:
    """From here on, this process redacts the token and passes it to no sandbox."""
    token = next(filter(None, (os.environ.get(name, "").strip() for name in GITHUB_TOKEN_VARIABLES)), "")
    if not token:
        with suppress(OSError, subprocess.SubprocessError):
            command = ["gh", "auth", "token", "--hostname", web_host()]
            token = subprocess.run(command, capture_output=True, text=True, check=True, timeout=30).stdout.strip()
    if not token or not (token.isascii() and token.isprintable()):
        raise GitHubError(401, "There is no usable GitHub token. Set GH_TOKEN, or run `gh auth login`.")
    withhold(token)
    return token


@contextmanager
def connect(repository: str) -> Iterator["GitHub"]:
    headers = {
        "Accept": "application/vnd.github+json",
        "Authorization": f"Bearer {find_token()}",
        "User-Agent": "tierwork",
        "X-GitHub-Api-Version": "2022-11-28",
    }
    # httpx drops the Authorization header when a redirect leaves the origin, as the one to a job's log does.
    with httpx2.Client(headers=headers, follow_redirects=True, timeout=30) as http:
        yield GitHub(http, repository)


class GitHub:
    """One repository, named `owner/name`. Paths are relative to it."""

    def __init__(self, http: httpx2.Client, repository: str) -> None:
        self.repository, self._http = repository, http
        self._root = f"{api_url()}/repos/{quote(repository)}"
        self._writers: dict[str, bool] = {}

    def get(self, path: str = "") -> Json:
        return dict(_json(self._send("GET", self._root + path)))

    def post(self, path: str, body: Json) -> Json:
        return dict(_json(self._send("POST", self._root + path, body)))

    def text(self, path: str) -> str:
        return self._send("GET", self._root + path).text

    def pages(self, path: str, key: str | None = None, **query: str) -> Iterator[Json]:
        """Every item of a list. `key` names the list, where a page is an object."""
        url = httpx2.URL(self._root + path, params={"per_page": 100, **query})
        while True:
            response = self._send("GET", str(url))
            yield from _json(response).get(key, []) if key else _json(response)
            if "next" not in response.links:
                return
            following = url.join(response.links["next"]["url"])
            if (following.scheme, following.netloc) != (url.scheme, url.netloc):
                message = f"The next page of {url.path} is at {following.host}, and the token goes only to {api_url()}."
                raise GitHubError(400, f"{message} Check GITHUB_API_URL.")
            url = following

    def can_write(self, login: str) -> bool:
        """A comment's `author_association` would not do: a member or collaborator may have only read access."""
        if login and login not in self._writers:
            try:
                permission = self.get(f"/collaborators/{quote(login, safe='')}/permission").get("permission")
            except GitHubError as error:
                if error.status != 404:
                    raise
                permission = "none"
            self._writers[login] = permission in ("admin", "maintain", "write")
        return self._writers.get(login, False)

    def own_login(self) -> str | None:
        """None for an app's token, which belongs to no user."""
        try:
            return str(_json(self._send("GET", f"{api_url()}/user"))["login"])
        except GitHubError as error:
            if error.is_temporary:
                raise
            return None

    def _send(self, method: str, url: str, body: Json | None = None) -> httpx2.Response:
        tries = 0
        while True:
            tries += 1
            try:
                response = self._http.request(method, url, json=body)
            except (httpx2.HTTPError, httpx2.InvalidURL) as cause:
                error = GitHubError(503, f"Cannot reach GitHub at {api_url()}: {cause}. Check the network.")
            else:
                if response.is_success:
                    return response
                error = _refusal(method, url, response)
                if (seconds := _rate_limit_wait(response)) is not None:
                    _wait_for_rate_limit(seconds, tries)
                    continue
            # A POST that failed may have taken effect, so only its caller can tell whether to repeat it.
            if method != "GET" or not error.is_temporary or tries >= MAX_TRIES:
                raise error
            time.sleep(2**tries / 4)


def _json(response: httpx2.Response) -> Any:
    try:
        return response.json()
    except ValueError:
        raise GitHubError(400, f"{api_url()} did not answer with JSON. Check GITHUB_API_URL.") from None


def _refusal(method: str, url: str, response: httpx2.Response) -> GitHubError:
    reason = response.reason_phrase
    with suppress(ValueError, AttributeError, KeyError):
        document = response.json()
        details = (one.get("message") if isinstance(one, dict) else one for one in document.get("errors", []))
        reason = ": ".join(filter(None, [document["message"], *details]))
    status = response.status_code
    message = f"GitHub answered {method} {urlsplit(url).path} with {status}: {reason[:500].rstrip('.')}."
    return GitHubError(status, f"{message} {_ADVICE.get(status, '')}".rstrip())


def _rate_limit_wait(response: httpx2.Response) -> float | None:
    """The seconds that GitHub's documentation says to wait, if this refusal is a rate limit."""
    headers = response.headers
    if response.status_code not in (403, 429):
        return None
    with suppress(KeyError, ValueError):
        return max(float(headers["retry-after"]), 0)
    with suppress(KeyError, ValueError):
        if headers["x-ratelimit-remaining"] == "0":
            return max(float(headers["x-ratelimit-reset"]) - time.time(), 0) + 1
    return 60 if response.status_code == 429 or "rate limit" in response.text.lower() else None


def _wait_for_rate_limit(seconds: float, tries: int) -> None:
    if seconds > MAX_WAIT_SECONDS or tries >= MAX_TRIES:
        raise GitHubError(429, f"GitHub's rate limit is used up. Try again in {seconds // 60 + 1:.0f} min.")
    log.warning("GitHub's rate limit is used up. Waiting %.0f s.", seconds)
    time.sleep(seconds)
