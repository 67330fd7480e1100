"""Keeps the data folder of each new database, so that this machine prepares it once and each command gets a copy."""

import re
import tempfile
from pathlib import Path

from tierwork.config.errors import TierworkError
from tierwork.orchestrator.engine.fencing import Interrupted
from tierwork.workers.runtime import tool_cache
from tierwork.workers.runtime.context import TaskContext
from tierwork.workers.sandbox.sandbox import Command

PREPARE_SECONDS = 300


def obtain(context: TaskContext, name: str, program: Path, script: str, command: Command) -> Path:
    """The folder in which `script` has made `data`, for the service `name` of `command`. It is kept as a tool is."""

    def fill(folder: Path) -> None:
        (folder / "files").mkdir(parents=True)
        _prepare(context, name, program, script, command, folder / "files")

    status = program.stat()
    return tool_cache.hold(context, "data", [script, status.st_size, status.st_mtime_ns], fill) / "files"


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
