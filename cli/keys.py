"""Reads single keys while the live view is shown."""

import os
import select
import sys
import termios
import tty
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from tierwork.cli import terminal


@contextmanager
def listening_for(key: str) -> Iterator[Callable[[], bool]]:
    """Yields a function that says, without waiting, whether the key was pressed. Other keys are dropped."""
    if not terminal.is_interactive():
        yield lambda: False
        return
    descriptor, saved = sys.stdin.fileno(), None

    def was_pressed() -> bool:
        nonlocal saved
        with suppress(OSError, termios.error):  # the terminal may be gone
            if not _in_foreground(descriptor):
                return False
            # The mode is set here, since a shell puts its own back whenever this process is suspended.
            if (mode := termios.tcgetattr(descriptor))[tty.LFLAG] & termios.ICANON:
                saved = saved or mode
                tty.setcbreak(descriptor, termios.TCSANOW)
            while select.select([descriptor], [], [], 0)[0] and (typed := os.read(descriptor, 1)):
                if typed.lower() == key.encode():
                    return True
        return False

    try:
        yield was_pressed
    finally:
        with suppress(OSError, termios.error):
            if saved and _in_foreground(descriptor):
                termios.tcsetattr(descriptor, termios.TCSANOW, saved)


def _in_foreground(descriptor: int) -> bool:
    """A process in the background is stopped if it reads from its terminal or changes its mode."""
    return os.tcgetpgrp(descriptor) == os.getpgrp()
