"""The script between a worker and an MCP server. When either of them ends, it kills the server's process group.

Its arguments are the worker's process id and the server's command. It leads that group, and imports nothing of
Tierwork's.
"""

import os
import signal
import subprocess
import sys
import time


def main(worker: int, command: list[str]) -> None:
    try:
        server = subprocess.Popen(command)
    except OSError as error:
        sys.exit(f"Cannot start {command[0]}: {error.strerror}")
    while server.poll() is None and os.getppid() == worker:
        time.sleep(0.05)
    os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2:])
