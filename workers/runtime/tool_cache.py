"""Installs the tools that this machine lacks, once, and keeps them. Processes share them through file locks."""

import fcntl
import os
from collections.abc import Sequence
from pathlib import Path

from tierwork.config.errors import TierworkError
from tierwork.orchestrator.engine import steps
from tierwork.orchestrator.model.states import EventKind
from tierwork.orchestrator.ops import cleanup
from tierwork.workers.runtime import conda
from tierwork.workers.runtime.context import TaskContext
from tierwork.workers.runtime.machine_tools import on_machine
from tierwork.workers.runtime.setup_cache import digest, waiting_for

OTHER_VERSION = " cannot be installed, so another version is used: "
_RUNS_ON = {"pnpm": "nodejs", "yarn": "nodejs", "maven": "openjdk", "gradle": "openjdk"}


def provide(context: TaskContext, tools: Sequence[str]) -> list[Path]:
    """A folder for each tool that the machine lacks. Commands read all of it, and get its `bin` first on their PATH.

    They also need `conda.variables`. No folder is evicted while this worker has a step of the job. Raises `no-tool`.
    """
    names = [tool.partition("=")[0] for tool in tools]
    runtimes = [_RUNS_ON[name] for name in names if name in _RUNS_ON and _RUNS_ON[name] not in names]
    folders = (_provide(context, tool) for tool in dict.fromkeys([*tools, *runtimes]))
    return list(dict.fromkeys(filter(None, folders)))


def _provide(context: TaskContext, tool: str) -> Path | None:
    """A version that the user gave is binding. One that was found in the project's files is only preferred."""
    name, _, version = tool.partition("=")
    settings = context.job.settings
    is_binding = tool in settings.tools or any(one.version == version for one in settings.services.values())
    is_minimum = name == "go" and not is_binding  # go.mod states the oldest version that builds the module
    if on_machine(tool, or_newer=is_minimum):
        return None
    if tool in context.cache.unavailable_tools:
        return _provide(context, name)
    try:
        return _hold(context, name if is_minimum else tool)
    except conda.Unavailable as error:
        if version and not is_binding and (isinstance(error, conda.NoSuchPackage) or on_machine(name)):
            other = _provide(context, name)
            context.cache.unavailable_tools.add(tool)
            steps.warn_once(context.lease, f"{tool}{OTHER_VERSION}{error.cause}.")
            return other
        message = f"{tool} cannot be installed: {error.cause}. Put it on the workers' PATH, or {error.way_out}."
        raise TierworkError("no-tool", f"{message}\n{error.details}".strip()) from None


def _hold(context: TaskContext, tool: str) -> Path:
    folder, cache = cleanup.tools_folder() / f"{tool.partition('=')[0][:40]}-{digest(tool)[:12]}", context.cache
    if folder not in cache.held_tools:
        folder.parent.mkdir(parents=True, exist_ok=True)
        cache.locks.enter_context(waiting_for(cleanup.tool_lock(folder), fcntl.LOCK_SH, context.pause))
        cache.held_tools.add(folder)
    if not cleanup.tool_size(folder).exists():
        with waiting_for(Path(f"{folder}.install.lock"), fcntl.LOCK_EX, context.pause):
            if not cleanup.tool_size(folder).exists():
                _install(context, tool, folder)
    os.utime(folder)
    return folder


def _install(context: TaskContext, tool: str, folder: Path) -> None:
    settings = context.lease.store.settings
    mirror = settings.sandbox.tools_mirror
    if not settings.sandbox.install_tools:
        raise conda.Unavailable("`sandbox.install_tools` is false", "set that to true")
    steps.record_evidence(context.lease, EventKind.INSTALLING, f"{tool}, which this machine lacks")
    steps.set_activity(context.lease, f"installing {tool}")
    cleanup.remove_whole(folder)
    try:
        conda.install(tool, folder, mirror.get_secret_value() if mirror else None, context.pause)
        (draft := folder / "draft").write_text(str(cleanup.size_of(folder)))
        draft.rename(cleanup.tool_size(folder))
    except BaseException:
        cleanup.remove_whole(folder)
        raise
    _evict(settings.cache_gb * 1e9)


def _evict(max_bytes: float) -> None:
    """Removes what was left unfinished, and the least recently used tools while over the limit."""
    finished = []
    for folder in cleanup.tools_folder().glob("*/"):
        try:
            finished.append((folder.stat().st_mtime, int(cleanup.tool_size(folder).read_text()), folder))
        except (OSError, ValueError):
            cleanup.remove_tool(folder)
    total = sum(size for _, size, _ in finished)
    for _, size, folder in sorted(finished):
        if total > max_bytes and cleanup.remove_tool(folder):
            total -= size
