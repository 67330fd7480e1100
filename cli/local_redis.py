"""The Redis of `up`, and the file by which other commands find it."""

import fcntl
import json
import os
import secrets
import shutil
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TextIO

from tierwork.config.errors import TierworkError
from tierwork.config.files import home
from tierwork.config.loading import UP_FILE

LOOPBACK = "127.0.0.1"


class Broker:
    def __init__(self) -> None:
        program = shutil.which("redis-server") or shutil.which("valkey-server")
        if not program:
            raise TierworkError(
                "no-redis",
                "There is no redis-server or valkey-server on PATH. Install one, as with `apt install redis-server` "
                "or `brew install valkey`, or use `tierwork run`, which needs none.",
            )
        self._program, self._password = os.path.abspath(program), secrets.token_hex(24)
        with socket.create_server((LOOPBACK, 0)) as probe:
            self.port: int = probe.getsockname()[1]
        self.url = f"redis://:{self._password}@{LOOPBACK}:{self.port}/0"
        self.log = home() / "redis" / "redis.log"

    def run(self) -> None:
        """Becomes the server. Its settings go through a pipe, since anyone can read a command line."""
        settings = f'bind {LOOPBACK}\nport {self.port}\nrequirepass {self._password}\nappendonly yes\nsave ""\n'
        reading, writing = os.pipe()
        os.write(writing, settings.encode())
        os.dup2(reading, 0)
        self.log.parent.mkdir(mode=0o700, exist_ok=True)
        os.chdir(self.log.parent)
        os.dup2(os.open(self.log, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), 1)
        os.execv(self._program, [self._program, "-"])

    def announce(self, file: TextIO) -> None:
        json.dump({"broker_url": self.url, "pid": os.getpid()}, file)
        file.flush()


@contextmanager
def up_file() -> Iterator[TextIO]:
    """The file, empty and locked, for as long as this is the one `up` of its home."""
    home().mkdir(mode=0o700, parents=True, exist_ok=True)
    path = home() / UP_FILE
    for _ in range(10):  # a reader holds the lock for a moment too
        with open(path, "a", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            if _lock(file):
                file.truncate(0)
                try:
                    yield file
                finally:
                    path.unlink(missing_ok=True)
                return
        time.sleep(0.05)
    raise TierworkError("already-up", f"`tierwork up` already runs for {home()}. Use that one, or stop it first.")


def _lock(file: TextIO) -> bool:
    with suppress(BlockingIOError):
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return os.fstat(file.fileno()).st_nlink > 0  # the `up` before may just have removed it
    return False
