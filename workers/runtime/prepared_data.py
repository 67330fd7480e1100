"""Keeps the data folder of each new database, so that this machine prepares it once and each command gets a copy."""

import fcntl
import os
import re
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from tierwork.config.errors import TierworkError
from tierwork.config.files import home
from tierwork.orchestrator.engine.fencing import Interrupted
from tierwork.orchestrator.git import cleaning
from tierwork.orchestrator.ops import cleanup
from tierwork.workers.runtime.context import TaskContext
from tierwork.workers.runtime.setup_cache import digest, waiting_for
from tierwork.workers.sandbox.sandbox import Command

PREPARE_SECONDS = 300
MAX_IDLE = 7 * 24 * 3600


def obtain(context: TaskContext, name: str, program: Path, script: str, command: Command) -> Path:
    """The folder in which `script` has made `data`, for the service `name` of `command`."""
    status = program.stat()
    folder = home() / "cache" / "services" / digest(script, status.st_size, status.st_mtime_ns)
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with waiting_for(folder.with_name("lock"), fcntl.LOCK_EX, context.pause):
            if not folder.exists():
                _remove_idle(folder.parent)
                cleaning.empty(draft := folder.with_name("draft"))
                _prepare(context, name, program, script, command, draft)
                draft.rename(folder)
    os.utime(folder)
    return folder


def _prepare(context: TaskContext, name: str, program: Path, script: str, command: Command, folder: Path) -> None:
    """All projects share the result, so it sees none of this one's files, variables and other tools."""
    tools = tuple(tool for tool in command.tools if program.is_relative_to(tool))
    with tempfile.TemporaryDirectory(prefix="tierwork-") as scratch:
        (empty := Path(scratch, "empty")).mkdir()
        text = f"export TZ=UTC\n{script}"
        apart = Command(text, folder, Path(scratch), empty, empty, command.workspace, PREPARE_SECONDS, tools=tools)
        result = context.worker.sandbox.run(apart, context.lease.stop)
    if context.lease.stop.is_set():
        raise Interrupted
    if result.exit_code:
        lines = result.output.strip().splitlines()[-30:] or [f"It ended with status {result.exit_code}."]
        cause = next((line for line in lines if re.search(r"FATAL|ERROR|error:", line)), lines[-1])
        headline = f"The service {name} did not start: its data could not be prepared. {cause}"
        raise TierworkError("no-service", "\n".join([headline, *lines]))


def _remove_idle(parent: Path) -> None:
    for folder in parent.glob("*/"):
        with suppress(OSError):
            if folder.stat().st_mtime < time.time() - MAX_IDLE:
                cleanup.remove_whole(folder)
