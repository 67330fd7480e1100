"""The processes of `up`. They are forked, so that the slow imports are paid for once."""

import ctypes
import logging
import multiprocessing
import os
import signal
import sys
import time
from collections.abc import Callable

log = logging.getLogger(__name__)
STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
LONGEST_PAUSE = 30
_PR_SET_PDEATHSIG = 1


class Child:
    """Runs `work` in a session of its own, out of reach of Ctrl-C. On Linux it dies with this process."""

    def __init__(self, name: str, work: Callable[[], object]) -> None:
        self.name, self._work = name, work
        self._pause, self._restart_at = 0.5, 0.0
        self._start()

    @property
    def alive(self) -> bool:
        return self._process.is_alive()

    def restart_if_dead(self) -> None:
        """Restarts it if it has died, after a pause that doubles while it keeps dying soon after its start."""
        now = time.monotonic()
        if self.alive:
            return
        if not self._restart_at:
            self._pause = min(self._pause * 2, LONGEST_PAUSE) if now - self._started < 2 * LONGEST_PAUSE else 1
            self._restart_at = now + self._pause
            log.warning(
                "%s ended with status %s. Restarting it in %g s.", self.name, self._process.exitcode, self._pause
            )
        elif now >= self._restart_at:
            self._restart_at = 0
            self._start()

    def terminate(self) -> None:
        self._process.terminate()

    def stop(self) -> None:
        self._process.terminate()
        self._process.join(15)
        self._process.kill()
        self._process.join()

    def _start(self) -> None:
        self._started = time.monotonic()
        self._process = multiprocessing.get_context("fork").Process(target=self._run, args=[os.getpid()])
        signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)  # the child must not meet one with our handlers
        try:
            self._process.start()
        finally:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)

    def _run(self, parent: int) -> None:
        os.setsid()
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
        if sys.platform == "linux":
            ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        if os.getppid() == parent:
            self._work()
