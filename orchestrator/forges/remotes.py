"""A remote of a clone: fetching from it, and pushing to it."""

import base64
import os
import secrets
import subprocess
from dataclasses import dataclass, field

from tierwork.config.errors import TierworkError
from tierwork.config.secrets import redact
from tierwork.orchestrator.git.clone import Clone

_TIMEOUT_SECONDS = 600


class BranchMoved(TierworkError):
    """Only a forced push could succeed."""


class TransferFailed(TierworkError):
    """The server could not be reached, or did not take the credentials."""


@dataclass(frozen=True)
class Remote:
    clone: Clone
    name: str
    repository: str
    credentials: tuple[str, str] | None = field(default=None, repr=False)  # a server's address, and a token for it

    def tracking(self, branch: str) -> str:
        return f"refs/remotes/{self.name}/{branch}"

    def current_branch(self) -> str | None:
        """Its branch that the checked-out one follows, or else has the name of."""
        git, prefix = self.clone.git, self.tracking("")
        if not (local := git.text("branch", "--show-current")):
            return None
        followed = git.text("for-each-ref", "--format=%(upstream)", f"refs/heads/{local}")
        known = (ref for ref in (followed, self.tracking(local)) if ref.startswith(prefix) and self.clone.resolve(ref))
        return next((ref.removeprefix(prefix) for ref in known), None)

    def fetch(self, *branches: str) -> None:
        """Moves only their remote-tracking branches."""
        self._transfer(
            "fetch", "--no-tags", self.name, *(f"+refs/heads/{one}:{self.tracking(one)}" for one in branches)
        )

    def check_can_push(self) -> None:
        """The server lets nobody else get as far as a dry run, which sends nothing."""
        unused = f"HEAD:refs/heads/tierwork/{secrets.token_hex(8)}"
        self._transfer("push", "--dry-run", "--no-verify", "--no-follow-tags", self.name, unused)

    def push(self, commit: str, branch: str) -> None:
        """Only ever moves the branch forward. It is enough if the branch there has the commit already."""
        try:
            self._transfer("push", "--no-follow-tags", self.name, f"{commit}:refs/heads/{branch}")
        except TierworkError as refusal:
            try:
                self.fetch(branch)
            except TierworkError:
                raise refusal from None
            if self.clone.is_ancestor(self.tracking(branch), commit):
                raise
            if not self.clone.is_ancestor(commit, self.tracking(branch)):
                raise BranchMoved(
                    "github", f"{branch} has commits on {self.name} that this job has not seen."
                ) from None

    def _transfer(self, command: str, *arguments: str) -> None:
        """Unlike `Git`, this keeps the user's variables and hooks: credentials and Git LFS need them."""
        env = {name: value for name, value in os.environ.items() if name not in ("GIT_DIR", "GIT_WORK_TREE")}
        options = []
        if self.credentials:
            web, token = self.credentials
            env["GIT_AUTHORIZATION"] = (
                f"Authorization: Basic {base64.b64encode(f'x-access-token:{token}'.encode()).decode()}"
            )
            options = [f"--config-env=http.{web}/.extraHeader=GIT_AUTHORIZATION"]
        try:
            subprocess.run(
                [
                    "git",
                    "-C",
                    self.clone.git.folder,
                    *options,
                    command,
                    "--quiet",
                    "--recurse-submodules=no",
                    *arguments,
                ],
                env=env | {"GIT_TERMINAL_PROMPT": "0", "LANGUAGE": "en"},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,  # a hook may give its reason on either
                timeout=_TIMEOUT_SECONDS,
                check=True,
            )
        except (subprocess.CalledProcessError, subprocess.TimeoutExpired) as error:
            said = (error.output or b"it did not finish").decode(errors="replace").strip()[-2000:]
            is_refusal = "[remote rejected]" in said or "couldn't find remote ref" in said
            raise (TierworkError if is_refusal else TransferFailed)(
                "git", redact(f"git {command} failed: {said}")
            ) from None
