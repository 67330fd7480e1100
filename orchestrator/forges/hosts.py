"""Which forge a remote is on, and with which token it is reached."""

import os
import re
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from typing import Self
from urllib.parse import urlsplit

import httpx2

from tierwork.config.errors import TierworkError
from tierwork.config.secrets import GITHUB_TOKEN_VARIABLES, GITLAB_TOKEN_VARIABLE, withhold
from tierwork.config.settings import ForgeKind, RepositorySettings, Settings
from tierwork.orchestrator.forges.rest import ForgeError

PUBLIC_GITHUB = "https://api.github.com"
_REMOTE = re.compile(r"(?:[\w+]+://(?:[^/]*@)?(?P<host>[^/:]+)(?::\d+)?/|(?:[^/:]*@)?(?P<ssh>[^/:]+):(?!//))")
_OWNER_AND_NAME = re.compile(r"[\w.-]+/[\w.-]+$", re.ASCII)
_APIS = {"github": "/api/v3", "gitlab": "/api/v4", "gitea": "/api/v1"}


@dataclass(frozen=True)
class Address:
    host: str | None  # None for a folder, such as a mirror
    path: str

    @classmethod
    def of(cls, url: str) -> Self:
        found = _REMOTE.match(url)
        path = url[found.end() if found else 0 :].strip("/").removesuffix(".git")
        return cls((found["host"] or found["ssh"]).lower() if found else None, path)


@dataclass(frozen=True)
class Host:
    kind: ForgeKind
    web: str
    api: str
    named: RepositorySettings | None = None

    def repository_at(self, path: str) -> str | None:
        """Only GitLab's names have more than two levels."""
        if self.kind == "gitlab":
            return path if re.fullmatch(r"[\w.-]+(/[\w.-]+)+", path, re.ASCII) else None
        return found[0] if (found := _OWNER_AND_NAME.search(path)) else None

    @property
    def has_named_credentials(self) -> bool:
        return bool(self.named and self.named.credentials)

    def token(self, http: httpx2.Client) -> str:
        """From here on, this process redacts it and passes it to no sandbox."""
        if (named := self.named) and named.app_id:
            from tierwork.orchestrator.forges import github_app  # its signatures need a library that is slow to import

            id, key = (os.path.expandvars(one).strip() for one in (named.app_id, *named.credentials))
            return github_app.token(
                http, github_app.App(self.api, id, key), str(self.repository_at(Address.of(named.url).path))
            )
        if named and named.token:
            token = os.path.expandvars(named.token.get_secret_value()).strip()
            advice = f"Set {token}." if (is_unset := token.startswith("${")) else "Check `token` in the settings."
            token = "" if is_unset else token
        elif self.kind == "github":
            token, advice = _github_token(self.web), "Set GH_TOKEN, or run `gh auth login`."
        elif self.web == "https://gitlab.com":
            token, advice = os.environ.get(GITLAB_TOKEN_VARIABLE, "").strip(), f"Set {GITLAB_TOKEN_VARIABLE}."
        else:
            token, advice = "", "Give it as `token`, beside the repository's `url` in the settings."
        if not token or not (token.isascii() and token.isprintable()):
            raise ForgeError(401, f"There is no usable token for {self.web}. {advice}")
        withhold(token)
        return token


def host_of(settings: Settings, *remotes: Address) -> Host:
    """That of the first remote, which the others may share. No token goes to a host that nobody has named."""
    for remote in remotes:
        for named in settings.repositories.values():
            address, found = Address.of(named.url), named_host(named)
            names = {(found.repository_at(one.path) or "").lower() for one in (address, remote)}
            if address.host == remote.host and len(names) == 1:
                return found
    host, api = remotes[0].host, (os.environ.get("GITHUB_API_URL") or PUBLIC_GITHUB).rstrip("/")
    if host == "gitlab.com":
        return Host("gitlab", "https://gitlab.com", "https://gitlab.com/api/v4")
    # A host with no dot is an alias from the user's SSH or git settings.
    if api == PUBLIC_GITHUB and host and "." in host and not re.search(r"(^|\.)github\.com($|[-_])", host):
        way_out = "Name it under [repositories] in your settings, or for GitHub Enterprise set GITHUB_API_URL."
        raise TierworkError("invalid-workspace", f"`origin` is on {host}, not on github.com or gitlab.com. {way_out}")
    url = urlsplit(api)
    return Host("github", f"{url.scheme}://{url.netloc.removeprefix('api.')}", api)


def named_host(named: RepositorySettings) -> Host:
    url, kind = urlsplit(named.url), named.kind
    web = f"{url.scheme}://{url.netloc}"
    if kind == "gitea":  # it may be served under a path
        web += url.path.rstrip("/").rsplit("/", 2)[0]
    has_api_host = kind == "github" and re.fullmatch(r"github\.com|.+\.ghe\.com", url.netloc)
    api = f"https://api.{url.netloc}" if has_api_host else web + _APIS[kind]
    return Host(kind, web, api, named)


def _github_token(web: str) -> str:
    token = next(filter(None, (os.environ.get(name, "").strip() for name in GITHUB_TOKEN_VARIABLES)), "")
    if not token:
        with suppress(OSError, subprocess.SubprocessError):
            command = ["gh", "auth", "token", "--hostname", urlsplit(web).hostname or ""]
            token = subprocess.run(command, capture_output=True, text=True, check=True, timeout=30).stdout.strip()
    return token
