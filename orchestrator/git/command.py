"""Runs git and creates git folders, unaffected by the caller's GIT_* variables, templates and hooks."""

import os
import re
import shutil
import subprocess
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import BinaryIO

from tierwork.config.errors import TierworkError

NAME, EMAIL = "Tierwork", "tierwork@localhost"
IDENTITY = f"{NAME} <{EMAIL}>"
_MIN_VERSION = (2, 34)
_TIMEOUT_SECONDS = 600
_SETTINGS = (
    f"core.hooksPath={os.devnull}",
    "core.fsmonitor=",  # Old versions take "false" for a program to run.
    # Git maps packs and large files into memory, without a limit unless it is given these.
    "core.bigFileThreshold=32m",
    "core.deltaBaseCacheLimit=32m",
    "core.packedGitLimit=32m",
    "core.packedGitWindowSize=8m",
    "core.quotePath=false",
    "core.safecrlf=false",
    "core.splitIndex=false",
    "core.untrackedCache=false",
    "i18n.commitEncoding=UTF-8",
    "index.sparse=false",
)
_ENVIRONMENT = {
    "LC_ALL": "C",
    "GIT_AUTHOR_NAME": NAME,
    "GIT_AUTHOR_EMAIL": EMAIL,
    "GIT_COMMITTER_NAME": NAME,
    "GIT_COMMITTER_EMAIL": EMAIL,
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_TERMINAL_PROMPT": "0",
}
# Git looks for the default ignore and attribute files under XDG_CONFIG_HOME even when it reads no global config.
ISOLATED = {
    "GIT_ATTR_NOSYSTEM": "1",
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_LITERAL_PATHSPECS": "1",
    "XDG_CONFIG_HOME": os.devnull,
}
# This file outranks every .gitattributes, so files stay byte for byte and none can hide its diff or pick a merge.
_ATTRIBUTES = "* -text -ident !eol !filter !working-tree-encoding !diff !merge !conflict-marker-size\n"
_CONFIG = f"""\
[core]
repositoryFormatVersion = 1
fileMode = true
symlinks = true
[extensions]
objectFormat = {{object_format}}
[user]
name = {NAME}
email = {EMAIL}
[gc]
auto = 0
"""


class GitError(TierworkError):
    """A git command failed."""

    def __init__(self, stderr: bytes) -> None:
        super().__init__("git", f"git failed: {stderr.decode(errors='backslashreplace').strip()}")
        self.stderr = os.fsdecode(stderr)


@dataclass(frozen=True)
class Git:
    """Git as run in one folder, with `env` as its only GIT_* variables."""

    folder: Path
    env: Mapping[str, str] = field(default_factory=dict)

    def run(
        self, *args: str, stdin: bytes | BinaryIO = b"", ok: Container[int] = (0,)
    ) -> subprocess.CompletedProcess[bytes]:
        """Raises GitError unless the exit status is in `ok`."""
        require_git()
        settings = [word for setting in _SETTINGS for word in ("-c", setting)]
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
        try:
            done = subprocess.run(
                ["git", "-C", str(self.folder), *settings, *args],
                input=stdin if isinstance(stdin, bytes) else None,
                stdin=None if isinstance(stdin, bytes) else stdin,
                capture_output=True,
                env={**inherited, **_ENVIRONMENT, **self.env},
                timeout=_TIMEOUT_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise GitError(f"{args[0]} was stopped after {_TIMEOUT_SECONDS} seconds".encode()) from None
        if done.returncode not in ok:
            raise GitError(done.stderr or f"{args[0]} ended with status {done.returncode}".encode())
        return done

    def text(self, *args: str, stdin: bytes = b"", ok: Container[int] = (0,)) -> str:
        return os.fsdecode(self.run(*args, stdin=stdin, ok=ok).stdout).removesuffix("\n")

    def records(self, command: str, *args: str, stdin: bytes = b"") -> list[str]:
        """The output of a command run with -z."""
        return os.fsdecode(self.run(command, "-z", *args, stdin=stdin).stdout).split("\0")[:-1]

    def holds(self, *args: str) -> bool:
        """The answer of a command that says no with status 1."""
        return self.run(*args, ok=(0, 1)).returncode == 0


def require_git() -> str:
    """Git's version. Raises if git is missing or too old."""
    version = _version(os.environ.get("PATH"))
    if tuple(map(int, version.split(".") if version else ())) < _MIN_VERSION:
        found = f"this is git {version}" if version else "there is no working git on PATH"
        raise TierworkError("no-git", f"Tierwork needs git 2.34 or later, and {found}. Install it and try again.")
    return version


@cache
def _version(search_path: str | None) -> str:
    program = shutil.which("git", path=search_path)
    output = subprocess.run([program, "--version"], capture_output=True).stdout if program else b""
    number = re.search(rb"\d+(\.\d+)+", output)
    return number[0].decode() if number else ""


def init_git_dir(path: Path, *, like: str = "", ignore: Sequence[str] = ()) -> None:
    """Makes `path` a git folder on the unborn branch `work`, for object ids as long as `like`."""
    for folder in ("info", "objects/info", "objects/pack", "refs/heads"):
        (path / folder).mkdir(parents=True, exist_ok=True)
    (path / "config").write_text(_CONFIG.format(object_format="sha256" if len(like) == 64 else "sha1"))
    (path / "info/attributes").write_text(_ATTRIBUTES)
    (path / "info/exclude").write_bytes(os.fsencode("\n".join(ignore)))
    (path / "HEAD").write_text("ref: refs/heads/work\n")


def borrow_objects(objects: Path, lender: Path) -> None:
    """Lets one object folder read those of one more."""
    with (objects / "info/alternates").open("ab") as file:
        file.write(os.fsencode(quoted(lender) + "\n"))


def terminated(paths: Iterable[str]) -> bytes:
    """Paths as the input of a command run with -z."""
    return b"".join(os.fsencode(path) + b"\0" for path in paths)


def quoted(path: str | Path) -> str:
    """A path in C quotes, for the places where git has no -z."""
    return '"' + re.sub(r'["\\\n]', lambda found: f"\\{ord(found[0]):03o}", str(path)) + '"'
