"""The worker's side of launcher.py: starts a command, waits for it, and caps and redacts what it prints."""

import marshal
import os
import selectors
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, cast

import psutil

from tierwork.config.errors import TierworkError
from tierwork.config.secrets import redact

LAUNCHER = Path(__file__).with_name("launcher.py")
SURVIVOR = "left running: "  # as launcher.py prints it
POLL_SECONDS = 0.05
GRACE_SECONDS = 10
LARGEST_PIPE = 2**20
HEAD, TAIL = 6_000, 10_000  # characters; failures and totals come last
KEPT = 512 * 1024  # bytes at each end
MARGIN = 8_000  # characters dropped on each side of a gap, which may have split a secret so that it is not redacted
CUT_ADVICE = 'To see them, run the command again with `> "$TMPDIR/out" 2>&1` and grep that file.'


class Output:
    """Takes any amount of bytes in constant memory. `edit` gets them in whole lines, and returns what to keep."""

    def __init__(self, edit: Callable[[bytes], bytes] | None = None) -> None:
        self._ends = bytearray()
        self._size = 0
        self._edit, self._open_line = edit, bytearray()

    def add(self, chunk: bytes) -> None:
        """An empty chunk marks the end."""
        if self._edit:
            self._open_line += chunk
            if chunk and b"\n" not in chunk and len(self._open_line) < KEPT:
                return
            end = self._open_line.rfind(b"\n") + 1 or len(self._open_line)
            chunk = self._edit(bytes(self._open_line[:end]))
            del self._open_line[:end]
        self._size += len(chunk)
        self._ends += chunk
        del self._ends[KEPT:-KEPT]

    def full_text(self) -> str:
        """Redacted and free of NUL. Beyond twice `KEPT`, a note takes the place of the middle."""
        if self._size == len(self._ends):
            return _readable(self._ends)
        head, tail = _readable(self._ends[:KEPT])[:-MARGIN], _readable(self._ends[KEPT:])[MARGIN:]
        return f"{head}\n[The middle of {self._size:,} bytes was cut here.]\n{tail}"

    def text(self, cut_advice: str = CUT_ADVICE) -> str:
        return shorten(self.full_text(), self._size, cut_advice)


def _readable(printed: bytearray) -> str:
    return redact(printed.decode(errors="replace").replace("\0", "\N{REPLACEMENT CHARACTER}"))


def shorten(text: str, size: int, cut_advice: str = CUT_ADVICE) -> str:
    """An output of `size` bytes, with a note in place of the middle if it is too long to show."""
    if len(text) <= HEAD + TAIL:
        return text
    head, tail = text[:HEAD], text[-TAIL:]
    cut = size - len((head + tail).replace("\N{REPLACEMENT CHARACTER}", "?").encode())
    return f"{head}\n[About {cut:,} of {size:,} bytes were cut here. {cut_advice}]\n{tail}"


def launch(
    arguments: dict[str, Any], variables: dict[str, str], must_end: Callable[[int], bool], output: Output
) -> tuple[int, tuple[str, ...]]:
    """Runs the command that `arguments`, those of `launcher.main`, describe. It prints to `output`.

    Returns its exit code, and the programs that it left running if the arguments ask for those.
    `must_end` is asked again and again, with the launcher's process id.
    """
    with subprocess.Popen(
        [sys.executable, "-I", "-S", LAUNCHER],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        bufsize=0,
        cwd="/",
        env=variables,
        pass_fds=[arguments["landlock"][0]] if "landlock" in arguments else [],
        start_new_session=True,
    ) as launcher:
        with suppress(BrokenPipeError):  # it has died, and says why below
            message = arguments | {"psutil_folder": str(Path(psutil.__file__).parents[1])}
            cast(IO[bytes], launcher.stdin).write(marshal.dumps(message))
        stderr = _follow(launcher, must_end, output)
    if launcher.returncode < 0 or (launcher.returncode and stderr):
        _kill_session(launcher.pid)
        cause = stderr.strip().rpartition("\n")[2] or f"its launcher died of signal {-launcher.returncode}"
        raise TierworkError("sandbox-failed", redact(f"The sandbox could not run a command: {cause}."))
    survivors = {line.removeprefix(SURVIVOR) for line in stderr.splitlines() if line.startswith(SURVIVOR)}
    return launcher.returncode, tuple(sorted(survivors))


def _follow(launcher: subprocess.Popen[bytes], must_end: Callable[[int], bool], output: Output) -> str:
    """Reads both streams until standard error closes, which only the launcher holds. Closing its input stops it."""
    stdin, stdout, stderr = cast(list[IO[bytes]], [launcher.stdin, launcher.stdout, launcher.stderr])
    streams = {stdout.fileno(): output, stderr.fileno(): Output()}
    give_up = float("inf")
    with selectors.DefaultSelector() as selector:
        for descriptor in streams:
            os.set_blocking(descriptor, False)
            selector.register(descriptor, selectors.EVENT_READ)
        while stderr in selector.get_map():
            if not stdin.closed and must_end(launcher.pid):
                stdin.close()
                give_up = time.monotonic() + GRACE_SECONDS
            if time.monotonic() > give_up:
                launcher.kill()
            for key, _ in selector.select(POLL_SECONDS):
                streams[key.fd].add(chunk := os.read(key.fd, LARGEST_PIPE))
                if not chunk:
                    selector.unregister(key.fd)
    output.add(stdout.read(LARGEST_PIPE) or b"")
    output.add(b"")
    return streams[stderr.fileno()].text()


def _kill_session(leader: int) -> None:
    """A launcher that was killed had no time to take its command along."""
    for pid in psutil.pids():
        with suppress(OSError, psutil.Error):
            if os.getsid(pid) == leader:
                psutil.Process(pid).kill()
