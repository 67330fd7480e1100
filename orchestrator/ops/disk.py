"""How much room this machine has for work, in space and in inodes, and whether a failure came from a lack of it."""

import errno
import math
import os
import re
import tempfile
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from tierwork.config.files import home

FULL_BYTES, FULL_INODES = 2**20, 32
SHORT_BYTES, SHORT_INODES = 2**30, 20_000
SAMPLE_SECONDS = 0.05
_NO_ROOM = re.compile(
    "no space left|ENOSPC|out of disk ?space|disk is full|(not enough|insufficient) (free |disk )*space", re.IGNORECASE
)
_GIT_CANNOT_WRITE = re.compile("(unable|failed) to write")


@dataclass(frozen=True)
class Room:
    """What is free on the disk that holds `folder`."""

    folder: Path
    bytes: int
    inodes: float  # infinite where the file system sets no limit

    @classmethod
    def at(cls, folder: Path) -> Self:
        status = os.statvfs(next(filter(os.path.exists, (folder, *folder.absolute().parents))))
        return cls(folder, status.f_bavail * status.f_frsize, status.f_favail if status.f_files else math.inf)

    @property
    def is_full(self) -> bool:
        return self.bytes < FULL_BYTES or self.inodes < FULL_INODES

    @property
    def is_short(self) -> bool:
        """Whether a command could fill it and clean up again between two samples."""
        return self.bytes < SHORT_BYTES or self.inodes < SHORT_INODES

    def __str__(self) -> str:
        inodes = f" and {self.inodes:,} inodes" if self.inodes < math.inf else ""
        return f"{self.folder} has {self.bytes / 1e6:,.0f} MB{inodes} free"


def for_caches() -> Room:
    return Room.at(home() / "cache")


def for_work() -> list[Room]:
    return [for_caches(), Room.at(Path(tempfile.gettempdir()))]


def is_full() -> bool:
    return any(room.is_full for room in for_work())


def caused(error: Exception) -> bool:
    """Whether a lack of room explains this error. What was being written may have been removed since."""
    if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT) or _NO_ROOM.search(str(error)) or is_full():
        return True
    return bool(_GIT_CANNOT_WRITE.search(str(error))) and any(room.is_short for room in for_work())


class Watch:
    """Samples the disks while a command runs, since one such as pip frees the room again before it exits."""

    def __init__(self) -> None:
        self._was_full = self._was_short = False
        self._done = threading.Event()

    def __enter__(self) -> Self:
        self._sample()
        threading.Thread(target=self._sample_until_done, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._sample()

    def raise_if_ran_out(self, exit_code: int, output: str) -> None:
        """Words alone prove nothing, as a test may print them. Nor does exit status 0, as a pipe hides a failure."""
        if self._was_short:
            says_so = bool(_NO_ROOM.search(output))
            if (exit_code and (self._was_full or says_so)) or (self._was_full and says_so):
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def _sample_until_done(self) -> None:
        while not self._done.wait(SAMPLE_SECONDS):
            self._sample()

    def _sample(self) -> None:
        for room in for_work():
            if room.is_short:
                self._was_short = True
            if room.is_full:
                self._was_full = True
