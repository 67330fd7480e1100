"""The script between a worker and an MCP server. When either of them ends, it kills the server's process group.

Its arguments are the worker's process id, the most bytes that a message may have, and the server's command. It leads
that group, and imports nothing of Tierwork's.
"""

import os
import signal
import subprocess
import sys
import threading
import time
from typing import IO


def pass_on(output: IO[bytes], max_bytes: int) -> None:
    """The MCP SDK would keep a line of any length in memory."""
    while line := output.readline(max_bytes + 1):
        if len(line) > max_bytes:
            print(f"Tierwork stopped it, as its reply has more than {max_bytes >> 20} MB", file=sys.stderr, flush=True)
            return
        sys.stdout.buffer.write(line)
        sys.stdout.buffer.flush()


def main(worker: int, max_bytes: int, command: list[str]) -> None:
    try:
        server = subprocess.Popen(command, stdout=subprocess.PIPE)
    except OSError as error:
        sys.exit(f"Cannot start {command[0]}: {error.strerror}")
    passing = threading.Thread(target=pass_on, args=(server.stdout, max_bytes), daemon=True)
    passing.start()
    while server.poll() is None and os.getppid() == worker and passing.is_alive():
        time.sleep(0.05)
    passing.join(0.5)  # for its last reply; a child of the server may hold the pipe open
    os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3:])
