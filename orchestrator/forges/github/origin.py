"""The remote `origin`: which repository on GitHub it is, and fetching from and pushing to it."""

import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self
from urllib.parse import urlsplit

from tierwork.config.errors import TierworkError
from tierwork.config.secrets import redact
from tierwork.orchestrator.forges.github.api import PUBLIC_API, api_url, web_host
from tierwork.orchestrator.git.clone import Clone, around

_REMOTE = re.compile(r"(?:[\w+]+://(?:[^/]*@)?(?P<host>[^/:]+)(?::\d+)?/|(?:[^/:]*@)?(?P<ssh>[^/:]+):(?!//))")
_NAME = re.compile(r"([\w.-]+/[\w.-]+?)(?:\.git)?/*$", re.ASCII)
_PAGE = re.compile(r"/([\w.-]+/[\w.-]+)/(issues|pull)/([0-9]{1,10})(?:/.*)?", re.ASCII)
_KINDS = {"issues": "an issue", "pull": "a pull request"}
_TIMEOUT_SECONDS = 600


@dataclass(frozen=True)
class Origin:
    clone: Clone
    host: str | None  # None if the remote is a folder, such as a mirror
    repository: str

    @classmethod
    def of(cls, workspace: Path) -> Self:
        clone = around(workspace)
        # `git remote get-url` would apply url.insteadOf, which may lead to a mirror with another name.
        url = clone.git.text("config", "--get", "remote.origin.url", ok=(0, 1)) if clone else ""
        remote = _REMOTE.match(url)
        host = (remote["host"] or remote["ssh"]).lower() if remote else None
        name = _NAME.search(url if host else os.environ.get("GITHUB_REPOSITORY") or url)
        if not clone or not name:
            message = f"{workspace} has no remote `origin` on GitHub. Add it with `git remote add origin URL`."
            raise TierworkError("invalid-workspace", message)
        # A host with no dot is an alias from the user's SSH or git settings.
        if api_url() == PUBLIC_API and host and "." in host and not re.search(r"(^|\.)github\.com($|[-_])", host):
            message = f"`origin` is on {host}, not on github.com. For GitHub Enterprise, set GITHUB_API_URL."
            raise TierworkError("invalid-workspace", message)
        return cls(clone, host, name[1])

    def number_in(self, reference: str, kind: Literal["issues", "pull"]) -> int:
        """Takes a number, or the URL of a page of this repository. The URL itself is never requested."""
        if number := re.fullmatch(r"#?([0-9]{1,10})", reference.strip()):
            return int(number[1])
        try:
            url = urlsplit(reference.strip())
        except ValueError:
            url = urlsplit("")
        page = _PAGE.fullmatch(url.path)
        if not page or not url.hostname or page[2] != kind:
            example = f"https://{web_host()}/{self.repository}/{kind}/12"
            raise TierworkError("invalid-option", f"That does not name {_KINDS[kind]}. Its URL looks like {example}.")
        if url.hostname.removeprefix("www.") not in (web_host(), self.host or "github.com"):
            message = f"That URL is on {url.hostname}, but the token is for {api_url()}. Check GITHUB_API_URL."
            raise TierworkError("invalid-option", message)
        self.require(page[1])
        return int(page[3])

    def require(self, repository: str) -> None:
        if repository.lower() != self.repository.lower():
            message = f"`origin` is {self.repository}, not {repository}. Name a clone of that with --workspace."
            raise TierworkError("invalid-workspace", message)

    def current_branch(self) -> str | None:
        """The branch of `origin` that the checked-out one follows, or else has the name of."""
        git = self.clone.git
        if not (local := git.text("branch", "--show-current")):
            return None
        upstream = git.text("for-each-ref", "--format=%(upstream)", f"refs/heads/{local}")
        known = (ref for ref in (upstream, tracking(local)) if ref.startswith(tracking("")) and self.clone.resolve(ref))
        return next((ref.removeprefix(tracking("")) for ref in known), None)

    def fetch(self, *branches: str) -> None:
        """Moves only their remote-tracking branches."""
        self._transfer("fetch", "--no-tags", "origin", *(f"+refs/heads/{one}:{tracking(one)}" for one in branches))

    def push(self, commit: str, branch: str) -> None:
        """Only ever moves the branch forward. It is enough if the branch there has the commit already."""
        try:
            self._transfer("push", "--no-follow-tags", "origin", f"{commit}:refs/heads/{branch}")
        except TierworkError as refusal:
            try:
                self.fetch(branch)
            except TierworkError:
                raise refusal from None
            if self.clone.is_ancestor(tracking(branch), commit):
                raise
            if not self.clone.is_ancestor(commit, tracking(branch)):
                raise BranchMoved("github", f"{branch} has commits on GitHub that this job has not seen.") from None

    def _transfer(self, command: str, *arguments: str) -> None:
        """Unlike `Git`, this keeps the user's variables and hooks: credentials and Git LFS need them."""
        env = {name: value for name, value in os.environ.items() if name not in ("GIT_DIR", "GIT_WORK_TREE")}
        try:
            subprocess.run(
                ["git", "-C", self.clone.git.folder, command, "--quiet", "--recurse-submodules=no", *arguments],
                env=env | {"GIT_TERMINAL_PROMPT": "0"},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_TIMEOUT_SECONDS,
                check=True,
            )
        except (subprocess.CalledProcessError, subprocess.TimeoutExpired) as error:
            said = (error.stderr or b"it did not finish").decode(errors="replace").strip()[-2000:]
            raise TierworkError("git", redact(f"git {command} failed: {said}")) from None


class BranchMoved(TierworkError):
    """Only a forced push could succeed."""


def tracking(branch: str) -> str:
    return f"refs/remotes/origin/{branch}"
