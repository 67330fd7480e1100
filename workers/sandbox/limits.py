"""Watches the memory and the number of processes of one command, with all that it started."""

import os
import sys
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

from tierwork.config.settings import SandboxSettings

GB = 2**30
PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 0.1, 1
PAUSE_PER_WORK = 30  # on a machine with many processes, looking takes longer and is done less often
SHM = "/dev/shm"
NOT_ON_DISK = ("/dev/", "/SYSV", "/memfd:")


class Limits:
    """`helpers` is how many processes the launcher starts for itself."""

    def __init__(self, settings: SandboxSettings, helpers: int) -> None:
        self._memory = settings.memory_gb * GB if settings.memory_gb else total_memory() / 2
        self._processes = settings.max_processes
        self._helpers = helpers
        self._next_look = time.monotonic() + PAUSE_SECONDS
        self._was_over = False
        self.note = ""  # for the command's output, once it has passed a limit

    def passed(self, launcher: int) -> bool:
        """Cheap to ask often."""
        if time.monotonic() >= self._next_look:
            started = time.thread_time()
            with suppress(psutil.NoSuchProcess):
                self._look(psutil.Process(launcher).children(recursive=True))
            pause = min(max(PAUSE_SECONDS, PAUSE_PER_WORK * (time.thread_time() - started)), LONGEST_PAUSE_SECONDS)
            self._next_look = time.monotonic() + (0 if self._was_over else pause)
        return bool(self.note)

    def _look(self, processes: list[psutil.Process]) -> None:
        if len(processes) - self._helpers > self._processes:
            self.note = _note(f"had more than {self._processes:,} processes", "max_processes")
            return
        over = _uses_more(processes, self._memory)
        if over and self._was_over:  # twice, since a child that is about to start a program shows its parent's memory
            self.note = _note(f"used more than {round(self._memory / GB, 2):g} GB of memory", "memory_gb")
        self._was_over = over


def _note(what: str, setting: str) -> str:
    return f"\n[The command was ended because it {what}. That is the limit `sandbox.{setting}`. Do less at once.]"


@cache
def total_memory(root: Path = Path("/")) -> int:
    """The machine's, or the lowest limit of this process's cgroup and those above it."""
    sizes = [psutil.virtual_memory().total]
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if controllers in ("", "memory"):  # version 2, and version 1
                name, group = "memory.limit_in_bytes" if controllers else "memory.max", Path(path.lstrip("/"))
                for folder in group, *group.parents:
                    with suppress(OSError, ValueError):  # there is no such file, or it says "max"
                        sizes.append(int((root / "sys/fs/cgroup" / controllers / folder / name).read_text()))
    return min(sizes)


def _uses_more(processes: list[psutil.Process], limit: float) -> bool:
    """Resident sizes are quick to read but count a shared page many times, so they can only clear a command."""
    in_files = _private_shm(processes)
    resident = {}
    for process in processes:
        with suppress(psutil.Error):
            resident[process] = process.memory_info().rss
    if in_files + sum(resident.values()) <= limit:
        return False
    return in_files + sum(_share(process, size, bool(in_files)) for process, size in resident.items()) > limit


def _private_shm(processes: list[psutil.Process]) -> int:
    """The bytes in a /dev/shm of the command's own, which are in memory though no process may hold them."""
    used = {}
    for process in processes:
        with suppress(OSError):
            path = f"/proc/{process.pid}/root{SHM}"
            if (device := os.stat(path).st_dev) not in used and device != os.stat(SHM).st_dev:
                used[device] = psutil.disk_usage(path).used
    return sum(used.values())


def _share(process: psutil.Process, resident: int, shm_counted: bool) -> int:
    """Each page is divided among those who share it. Pages that the kernel can read from disk again are free."""
    if sys.platform != "linux":
        return resident
    try:
        maps = process.memory_maps()
    except psutil.AccessDenied:
        return resident
    except psutil.NoSuchProcess:
        return 0
    total = 0
    for area in maps:
        on_disk = area.path.startswith("/") and not area.path.startswith(NOT_ON_DISK)
        counted = shm_counted and area.path.startswith(f"{SHM}/")
        total += min(area.pss, area.anonymous) if on_disk or counted else area.pss
    return total
