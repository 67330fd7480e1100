"""Installs the tools that this machine lacks, once, and keeps them. Processes share them through file locks."""

import fcntl
import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from tierwork.config.errors import TierworkError
from tierwork.orchestrator.engine import steps
from tierwork.orchestrator.model.states import EventKind
from tierwork.orchestrator.ops import cleanup
from tierwork.workers.runtime import conda
from tierwork.workers.runtime.context import TaskContext
from tierwork.workers.runtime.machine_tools import LIBRARIES, on_machine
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
    package, *extensions = tool.split()
    name, _, version = package.partition("=")
    settings, any_version = context.job.settings, " ".join([name, *extensions])
    is_binding = package in settings.tools or any(one.version == version for one in settings.services.values())
    is_minimum = name == "go" and not is_binding  # go.mod states the oldest version that builds the module
    if on_machine(tool, or_newer=is_minimum):
        return None
    if tool in context.cache.unavailable_tools:
        return _provide(context, any_version) if version else None
    try:
        wanted = name if is_minimum else tool
        return hold(context, name, wanted, partial(_install, context, wanted))
    except conda.Unavailable as error:
        if version and not is_binding and (isinstance(error, conda.NoSuchPackage) or on_machine(any_version)):
            other = _provide(context, any_version)
        elif name in LIBRARIES:  # the setup may not build what needs it, or may find it elsewhere
            other = None
        else:
            message = f"{tool} cannot be installed: {error.cause}. Put it on the workers' PATH, or {error.way_out}."
            raise TierworkError("no-tool", f"{message}\n{error.details}".strip()) from None
        context.cache.unavailable_tools.add(tool)
        outcome = OTHER_VERSION if version else " cannot be installed, so the job goes on without it: "
        steps.warn_once(context.lease, f"{tool}{outcome}{error.cause}.")
        return other


def hold(context: TaskContext, name: str, key: object, fill: Callable[[Path], None]) -> Path:
    """The folder that `fill` has made once on this machine. It stays while this worker has a step of the job."""
    folder, cache = cleanup.tools_folder() / f"{name[:40]}-{digest(key)[:12]}", context.cache
    if folder not in cache.held_tools:
        folder.parent.mkdir(parents=True, exist_ok=True)
        cache.locks.enter_context(waiting_for(cleanup.tool_lock(folder), fcntl.LOCK_SH, context.pause))
        cache.held_tools.add(folder)
    if not cleanup.tool_size(folder).exists():
        with waiting_for(Path(f"{folder}.install.lock"), fcntl.LOCK_EX, context.pause):
            if not cleanup.tool_size(folder).exists():
                _make(folder, fill)
                _evict(context.lease.store.settings.cache_gb * 1e9)
    os.utime(folder)
    return folder


def _make(folder: Path, fill: Callable[[Path], None]) -> None:
    cleanup.remove_whole(folder)
    try:
        fill(folder)
        (draft := folder / "draft").write_text(str(cleanup.size_of(folder)))
        draft.rename(cleanup.tool_size(folder))
    except BaseException:
        cleanup.remove_whole(folder)
        raise


def _install(context: TaskContext, tool: str, folder: Path) -> None:
    sandbox = context.lease.store.settings.sandbox
    if not sandbox.install_tools:
        raise conda.Unavailable("`sandbox.install_tools` is false", "set that to true")
    steps.record_evidence(context.lease, EventKind.INSTALLING, f"{tool}, which this machine lacks")
    steps.set_activity(context.lease, f"installing {tool}")
    mirror = sandbox.tools_mirror
    conda.install(tool, folder, mirror.get_secret_value() if mirror else None, context.pause)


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
