"""The name of the person who runs this process."""

import getpass
import os
from contextlib import suppress
from pathlib import Path

from tierwork.config.errors import TierworkError
from tierwork.orchestrator.git.command import Git


def user_name(folder: Path) -> str:
    """The name that git would give their commits in this folder, or else their login name."""
    name = os.environ.get("GIT_AUTHOR_NAME", "")
    with suppress(TierworkError):  # answering or cancelling needs neither git nor a repository
        name = name or Git(folder).text("config", "user.name")
    with suppress(KeyError, OSError):  # a container's user may have no name
        name = name.strip() or getpass.getuser()
    return os.fsencode(name).decode(errors="replace") or f"user {os.getuid()}"
