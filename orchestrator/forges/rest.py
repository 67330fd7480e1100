"""A forge's REST API: the token, pagination, rate limits and errors."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import urlsplit

import httpx2
from cachetools import LRUCache

from tierwork.config.errors import TierworkError
from tierwork.config.secrets import redact

log = logging.getLogger(__name__)
Json = dict[str, Any]

MAX_TRIES = 4
MAX_WAIT_SECONDS = 900
_answers = LRUCache[str, httpx2.Response](100 * 2**20, lambda response: len(response.content) + 4000)
_answers_lock = threading.Lock()
_ADVICE = {
    401: "Check the token.",
    403: "Check that the token may read and write this repository's contents, issues and pull requests.",
    404: "Check that it exists, and that the token can see this repository.",
}


class ForgeError(TierworkError):
    """`status` is the HTTP status. A server that cannot be reached counts as 503, and a rate limit as 429."""

    def __init__(self, status: int, message: str, wait_seconds: float = 0) -> None:
        super().__init__("github", redact(message))  # the manual's code for all forges
        self.status, self.wait_seconds = status, wait_seconds

    @property
    def is_temporary(self) -> bool:
        return self.status == 429 or self.status >= 500


class Rest:
    """A path is relative to the API's address, `url`.

    One that `polls` repeats no request and waits for no rate limit, since its caller will come again. It asks whether
    an earlier answer still holds, which GitHub does not count toward its limit.
    """

    def __init__(self, http: httpx2.Client, name: str, url: str, token: str, *, polls: bool = False) -> None:
        self._http, self.name, self.url, self._polls = http, name, url, polls
        self.first_answered_at: float | None = None
        self._authorization = {"Authorization": f"Bearer {token}"}

    def get(self, path: str) -> Json:
        return dict(self._json(self._send("GET", self.url + path)))

    def find(self, path: str) -> Json | None:
        """None if there is no such thing."""
        try:
            return self.get(path)
        except ForgeError as error:
            if error.status != 404:
                raise
            return None

    def post(self, path: str, body: Json) -> Json:
        return dict(self._json(self._send("POST", self.url + path, body)))

    def write(self, method: str, path: str, body: Json) -> None:
        self._send(method, self.url + path, body)

    def query(self, url: str, body: Json) -> Json:
        """A GraphQL request that may be repeated."""
        answer = self._json(self._send("POST", url, body, repeatable=True))
        if errors := answer.get("errors"):
            status = 429 if str(errors[0].get("type")).startswith("RATE_LIMIT") else 400
            raise ForgeError(status, f"{self.name} refused a query: {str(errors[0].get('message'))[:500]}")
        return dict(answer["data"])

    def check_may_post(self, path: str) -> None:
        """An empty request makes nothing, and a token without the right is refused before the body is judged."""
        try:
            self.post(path, {})
        except ForgeError as error:
            if error.status not in (400, 422):
                raise

    def login(self, field: str) -> str | None:
        """That of the token's user."""
        try:
            return str(self.get("/user")[field])
        except ForgeError as error:
            if error.is_temporary:
                raise
            return None

    def log(self, path: str) -> str:
        """Logs expire, and not every kind of check has one."""
        try:
            return self._send("GET", self.url + path).text
        except ForgeError as error:
            if error.is_temporary:
                raise
            return ""

    def pages(self, path: str, key: str | None = None, **query: str | int) -> Iterator[Json]:
        """Every item of a list. `key` names the list, where a page is an object."""
        url, seen = httpx2.URL(self.url + path, params=query), 0
        while True:
            response = self._send("GET", str(url))
            items = (self._json(response).get(key) if key else self._json(response)) or []
            yield from items
            seen += len(items)
            # A page that is full keeps its ETag when another follows, so a remembered one may lack the link.
            may_go_on = self._polls and len(items) == query.get("per_page")
            if "next" in response.links:
                following = url.join(response.links["next"]["url"])
            elif may_go_on or (
                items and seen < int(response.headers.get("x-total-count", 0))
            ):  # Gitea may give no link
                following = url.copy_set_param("page", int(url.params.get("page", 1)) + 1)
            else:
                return
            if (following.scheme, following.netloc) != (url.scheme, url.netloc):
                message = f"The next page of {url.path} is at {following.host}, and the token goes only to {self.url}."
                raise ForgeError(400, f"{message} Use the address that the server knows itself by.")
            url = following

    def download(self, url: str, most_bytes: int, *, with_token: bool = True) -> bytes:
        """The token goes with the first request only, wherever a redirect leads."""
        headers, data = self._authorization if with_token else {}, b""
        try:
            for _ in range(5):
                with self._http.stream("GET", url, headers=headers, follow_redirects=False) as response:
                    if response.next_request:
                        url, headers = str(response.next_request.url), {}
                        continue
                    if not response.is_success:
                        raise ForgeError(response.status_code, f"{self.name} answered {response.status_code}")
                    for chunk in response.iter_bytes(2**16):
                        if len(data := data + chunk) > most_bytes:
                            raise ForgeError(413, f"it has over {most_bytes // 10**6} MB")
                    return data
        except (httpx2.HTTPError, httpx2.InvalidURL) as cause:
            raise ForgeError(503, f"it could not be fetched: {cause}") from None
        raise ForgeError(400, "it is redirected too often")

    def _send(self, method: str, url: str, body: Json | None = None, *, repeatable: bool = False) -> httpx2.Response:
        tries = MAX_TRIES if self._polls else 0
        while True:
            tries += 1
            try:
                response = self._request(method, url, body)
            except (httpx2.HTTPError, httpx2.InvalidURL) as cause:
                error = ForgeError(503, f"Cannot reach {self.name} at {self.url}: {cause}. Check the network.")
            else:
                if response.is_success:
                    return response
                error = self._refusal(method, url, response)
                if (wait := _rate_limit_wait(response)) is not None:
                    _wait_for_rate_limit(self.name, wait, tries)
                    continue
            # A POST that failed may have taken effect, so only its caller can tell whether to repeat it.
            if not (method == "GET" or repeatable) or not error.is_temporary or tries >= MAX_TRIES:
                raise error
            time.sleep(2**tries / 4)

    def _request(self, method: str, url: str, body: Json | None) -> httpx2.Response:
        remembers = self._polls and method == "GET"
        with _answers_lock:
            earlier = _answers.get(url) if remembers else None
        headers = self._authorization | ({"If-None-Match": earlier.headers["etag"]} if earlier else {})
        # httpx drops the token when a redirect leaves the origin, as the one to a job's log does.
        response = self._http.request(method, url, json=body, headers=headers, follow_redirects=True)
        if self.first_answered_at is None and (date := response.headers.get("date")):
            self.first_answered_at = parsedate_to_datetime(date).timestamp()
        if earlier and response.status_code == 304:
            return earlier
        if remembers and response.is_success and "etag" in response.headers and not response.history:
            with _answers_lock, suppress(ValueError):  # too large to keep
                _answers[url] = response
        return response

    def _json(self, response: httpx2.Response) -> Any:
        try:
            return response.json()
        except ValueError:
            raise ForgeError(400, f"{self.url} did not answer with JSON. Is it the API of {self.name}?") from None

    def _refusal(self, method: str, url: str, response: httpx2.Response) -> ForgeError:
        reason = response.reason_phrase
        with suppress(ValueError, AttributeError):
            document = response.json()
            details = (one.get("message") if isinstance(one, dict) else one for one in document.get("errors") or [])
            said = [document.get("message") or document.get("error"), *details]
            reason = ": ".join(map(str, filter(None, said))) or reason
        status = response.status_code
        message = f"{self.name} answered {method} {urlsplit(url).path} with {status}: {reason[:500].rstrip('.')}."
        if "not permitted to create or approve pull requests" in reason:
            return ForgeError(status, f"{message} Allow that in the repository's settings, under Actions.")
        return ForgeError(status, f"{message} {_ADVICE.get(status, '')}".rstrip())


def seconds(stamp: str | None) -> float:
    return datetime.fromisoformat(stamp).timestamp() if stamp else 0


def stamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def _rate_limit_wait(response: httpx2.Response) -> float | None:
    """The seconds to wait, if this refusal is a rate limit."""
    headers = response.headers
    if response.status_code not in (403, 429):
        return None
    with suppress(KeyError, ValueError):
        return max(float(headers["retry-after"]), 0)
    with suppress(KeyError, ValueError):
        if headers["x-ratelimit-remaining"] == "0":
            return max(float(headers["x-ratelimit-reset"]) - time.time(), 0) + 1
    return 60 if response.status_code == 429 or "rate limit" in response.text.lower() else None


def _wait_for_rate_limit(name: str, seconds: float, tries: int) -> None:
    if seconds > MAX_WAIT_SECONDS or tries >= MAX_TRIES:
        raise ForgeError(429, f"{name}'s rate limit is used up. Try again in {seconds // 60 + 1:.0f} min.", seconds)
    log.warning("%s's rate limit is used up. Waiting %.0f s.", name, seconds)
    time.sleep(seconds)
