"""Connects a clone to its forge: where its branches are pushed, and where its issues and pull requests are."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from http.cookiejar import CookieJar, DefaultCookiePolicy
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

import httpx2

from tierwork.config.errors import TierworkError
from tierwork.config.settings import ForgeKind, RepositorySettings, Settings
from tierwork.orchestrator.forges.forge import Forge
from tierwork.orchestrator.forges.gitea import Gitea
from tierwork.orchestrator.forges.github import GitHub
from tierwork.orchestrator.forges.gitlab import GitLab
from tierwork.orchestrator.forges.hosts import Address, Host, host_of, named_host
from tierwork.orchestrator.forges.remotes import Remote
from tierwork.orchestrator.forges.rest import Rest
from tierwork.orchestrator.git.clone import Clone, around

_FORGES: dict[str, type[GitHub | GitLab | Gitea]] = {"github": GitHub, "gitlab": GitLab, "gitea": Gitea}
_PAGE = re.compile(r"/(.+?)(?:/-)?/(issues|work_items|pulls?|merge_requests)/([0-9]{1,10})(?:/.*)?", re.ASCII)
_GITHUB_HEADERS = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}


@dataclass(frozen=True)
class Connection:
    forge: Forge  # the repository of `upstream`
    origin: Remote
    upstream: Remote  # the same as `origin`, unless that is a fork of it
    host: Host

    @property
    def clone(self) -> Clone:
        return self.origin.clone

    def number_in(self, reference: str, kind: Literal["an issue", "a pull request"]) -> int:
        """Takes a number, or the URL of a page of this repository. The URL itself is never requested."""
        if number := re.fullmatch(r"[#!]?([0-9]{1,10})", reference.strip()):
            return int(number[1])
        try:
            url = urlsplit(reference.strip())
        except ValueError:
            url = urlsplit("")
        page = _PAGE.fullmatch(url.path)
        if not page or not url.hostname or (page[2] in ("issues", "work_items")) != (kind == "an issue"):
            raise TierworkError("invalid-option", f"That does not name {kind}. Give the address of its page.")
        own = urlsplit(self.host.web).hostname, Address.of(_url(self.clone, "origin")).host or "github.com"
        if url.hostname.removeprefix("www.") not in own:
            raise TierworkError(
                "invalid-option", f"That URL is on {url.hostname}, but the token is for {self.host.web}."
            )
        self.require(self.host.repository_at(page[1]) or page[1])
        return int(page[3])

    def require(self, repository: str) -> None:
        if repository.lower() != self.forge.repository.lower():
            message = f"`{self.upstream.name}` is {self.forge.repository}, not {repository}."
            raise TierworkError("invalid-workspace", f"{message} Name a clone of that with --workspace.")


@contextmanager
def connect(settings: Settings, workspace: Path, repository: str | None = None) -> Iterator[Connection]:
    """With `repository`, a job has chosen it already, and it must be that of `origin` or of `upstream`."""
    clone = around(workspace)
    address, other = (Address.of(_url(clone, name) if clone else "") for name in ("origin", "upstream"))
    host = host_of(settings, address, *([other] if other.host == address.host else []))
    name = host.repository_at(address.path if address.host else os.environ.get("GITHUB_REPOSITORY") or address.path)
    if not clone or not name:
        message = f"{workspace} has no remote `origin` on a forge. Add it with `git remote add origin URL`."
        raise TierworkError("invalid-workspace", message)
    with _client(host.kind) as http:
        token, kind = host.token(http), _FORGES[host.kind]
        credentials = (host.web, token) if host.has_named_credentials else None
        origin = upstream = Remote(clone, "origin", name, credentials)
        rest = Rest(http, kind.name, host.api, token)
        if other.host == address.host and (parent := host.repository_at(other.path)) and parent != name:
            wanted = repository or kind(rest, host.web, name).project().parent or ""
            if wanted.lower() == parent.lower():
                upstream = Remote(clone, "upstream", parent, credentials)
        connection = Connection(kind(rest, host.web, upstream.repository), origin, upstream, host)
        if repository:
            connection.require(repository)
        yield connection


@dataclass(frozen=True)
class Named:
    """A repository of the settings, as the fleet reaches it."""

    settings: RepositorySettings
    forge: Forge
    host: Host
    token: str = field(repr=False)

    def through(self, clone: Clone) -> Connection:
        origin = Remote(clone, "origin", self.forge.repository, (self.host.web, self.token))
        return Connection(self.forge, origin, origin, self.host)


def reach(settings: RepositorySettings) -> Named:
    host = named_host(settings)
    token, kind = host.token(http := _shared_client(host.kind)), _FORGES[host.kind]
    repository = str(host.repository_at(Address.of(settings.url).path))
    return Named(settings, kind(Rest(http, kind.name, host.api, token, polls=True), host.web, repository), host, token)


def _client(kind: ForgeKind) -> httpx2.Client:
    """It takes no cookie, since repositories on one host may have different tokens."""
    headers = {"User-Agent": "tierwork", **(_GITHUB_HEADERS if kind == "github" else {})}
    return httpx2.Client(headers=headers, timeout=30, cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])))


_shared_client = cache(_client)


def _url(clone: Clone, remote: str) -> str:
    """`git remote get-url` would apply url.insteadOf, which may lead to a mirror with another name."""
    return clone.git.text("config", "--get", f"remote.{remote}.url", ok=(0, 1))
