"""A job's runner: the fleet, or the one `run` that does the work itself."""

import socket
from collections.abc import Sequence

import psutil

from tierwork.orchestrator.store import fleet
from tierwork.orchestrator.store.tables import FLEET, Worker
from tierwork.orchestrator.store.transactions import Store


def this_run() -> str:
    return _name(psutil.Process())


def _name(process: psutil.Process) -> str:
    """The start time tells it from a later process with the same id."""
    return f"run:{socket.gethostname()}:{process.pid}:{process.create_time():.0f}"


def has_left(store: Store, runner: str) -> bool:
    return runner != FLEET and is_gone(runner, fleet.workers(store, runner))


def is_gone(runner: str, alive: Sequence[Worker]) -> bool:
    """On this host that is known at once. Elsewhere, it is gone when its worker has stopped reporting in."""
    if runner == FLEET:
        return False
    host, pid, started = runner.removeprefix("run:").rsplit(":", 2)
    if host != socket.gethostname():
        return not alive
    try:
        process = psutil.Process(int(pid))
        return process.status() == psutil.STATUS_ZOMBIE or (abs(process.create_time() - int(started)) > 5 and not alive)
    except psutil.Error:
        return True
