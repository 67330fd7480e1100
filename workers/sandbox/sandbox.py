"""Runs a shell command in the best sandbox that this machine has.

`Sandbox` chooses the backend and says what a command may reach. `launch` starts the command through launcher.py and
waits for it, and `Output` caps and redacts what it prints.
"""

import marshal
import os
import re
import selectors
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, TYPE_CHECKING, Any, cast

import psutil

from tierwork.config.errors import TierworkError
from tierwork.config.secrets import redact
from tierwork.config.settings import Settings
from tierwork.workers.sandbox import environment
from tierwork.workers.sandbox.read_paths import readable
from tierwork.workers.sandbox.toolchains import import_roots

if TYPE_CHECKING or sys.platform == "linux":
    from tierwork.workers.sandbox.landlock import Landlock

MAX_COMMAND_BYTES = 120_000  # Linux takes 128 KiB in one argument
CANNOT_RUN, KILLED = 126, 137
TCP_SIGNS = (
    re.compile(r"permission denied|EACCES|(couldn't|could not|failed to) connect", re.IGNORECASE),
    re.compile(r"socket|connect|\bbind|listen|\btcp\b|urlopen", re.IGNORECASE),
)
TCP_NOTE = (
    "\n[This may be the sandbox's doing. This machine allows no namespaces, so all TCP is banned, even on localhost. "
    "A plan with `network: true` lifts the ban.]"
)
LAUNCHER = Path(__file__).with_name("launcher.py")
POLL_SECONDS = 0.05
GRACE_SECONDS = 10
LARGEST_PIPE = 2**20
HEAD, TAIL = 6_000, 10_000  # characters; failures and totals come last
KEPT = 512 * 1024  # bytes at each end
MARGIN = 8_000  # characters dropped on each side of a gap, which may have split a secret so that it is not redacted
CUT_ADVICE = 'To see them, run the command again with `> "$TMPDIR/out" 2>&1` and grep that file.'


@dataclass(frozen=True)
class Command:
    text: str  # run by `bash -c`, or `sh -c` where there is no bash, with no input
    checkout: Path  # the working folder; writable
    temp: Path  # writable; TMPDIR, with a private HOME in it
    objects: Path  # the git objects that the checkout borrows; readable
    packages: Path  # the project's package cache; only setup writes it
    workspace: Path  # the user's own checkout, if it is on this machine; unreadable but for toolchains on PATH
    timeout: float
    network: bool = False  # honoured only with `sandbox.allow_network`
    setup: bool = False  # has the network, and the variables that name package indexes
    cut_advice: str = CUT_ADVICE  # shown where output that is too long was cut


@dataclass(frozen=True)
class CommandResult:
    exit_code: int  # 128 + N after signal N, so 137 for a command that was stopped or timed out
    output: str  # both streams, redacted and capped
    seconds: float
    timed_out: bool
    full_output: str = field(default="", repr=False)  # the same, but whole up to about 1 MB


@dataclass(frozen=True)
class Backend:
    """One way to confine a command."""

    description: str
    wrapper: tuple[str, ...] = ()
    landlock: "Landlock | None" = None
    namespaces: bool = False


class Sandbox:
    """Safe to share between threads. Finds out what the machine allows on first use."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._lock = threading.Lock()
        self._found: Backend | None = None

    def describe(self) -> str:
        """One line on what is in force. Raises "no-sandbox" if nothing is, unless the user has chosen that."""
        return self._backend().description

    def run(self, command: Command, stop: threading.Event) -> CommandResult:
        """Returns when the command ends, times out or is stopped, and leaves none of its processes alive.

        Raises "no-sandbox" as `describe` does, and "sandbox-failed" for a failure that is not the command's.
        """
        if reason := _why_unrunnable(command.text):
            message = f"The command was not run: {reason}."
            return CommandResult(CANNOT_RUN, message, 0, timed_out=False, full_output=message)
        return self._run(command, stop, self._backend())

    def _backend(self) -> Backend:
        with self._lock:
            self._found = self._found or self._probe()
            return self._found

    def _probe(self) -> Backend:
        if self._settings.sandbox.mode == "none":
            return Backend('none (sandbox.mode = "none"): commands can do whatever this user can')
        try:
            *preferred, last = _candidates(self._settings.sandbox.wrapper)
            for backend in preferred:
                with suppress(TierworkError, OSError):
                    return self._verified(backend)
            return self._verified(last)
        except (TierworkError, OSError) as error:
            raise TierworkError(
                "no-sandbox",
                f"No sandbox works on this machine ({str(error).rstrip('.')}). Set a sandbox.wrapper that does, "
                'or set sandbox.mode = "none" explicitly to let commands do whatever this user can.',
            ) from error

    def _verified(self, backend: Backend) -> Backend:
        with TemporaryDirectory(prefix="tierwork-") as name:
            folder = Path(name)
            trial = Command("echo $((6 * 7))", folder, folder, folder, folder, folder / "none", timeout=60)
            result = self._run(trial, threading.Event(), backend)
        if result.exit_code or "42" not in result.output.split():
            raise OSError(f"{backend.description} did not run a trial command: {result.output.strip() or 'no output'}")
        return backend

    def _run(self, command: Command, stop: threading.Event, backend: Backend) -> CommandResult:
        started = time.monotonic()
        network = command.setup or (command.network and self._settings.sandbox.allow_network)
        ban_tcp = bool(backend.landlock and backend.landlock.bans_tcp and not backend.namespaces and not network)
        command.packages.mkdir(parents=True, exist_ok=True)
        with suppress(OSError):  # it is there already, or an earlier command has damaged its own folder
            (command.temp / "home").mkdir()
        arguments: dict[str, Any] = {"argv": _argv(command, backend.wrapper, network), "cwd": str(command.checkout)}
        with ExitStack() as stack:
            if backend.landlock:
                reads = [*readable(self._settings, command.workspace), command.objects, command.packages]
                writes = [command.checkout, command.temp, *([command.packages] if command.setup else [])]
                ruleset = stack.enter_context(backend.landlock.ruleset(reads, writes, ban_tcp))
                arguments["landlock"] = ruleset, backend.landlock.mounts
                if backend.namespaces:
                    arguments["namespaces"] = network, list(map(str, writes))
            variables = environment.inherited(self._settings.sandbox.pass_env, network=network, setup=command.setup)
            code, printed = launch(
                arguments, variables, lambda: stop.is_set() or time.monotonic() - started > command.timeout
            )
        output, full_output = printed.text(command.cut_advice), printed.full_text()
        if code and ban_tcp and all(sign.search(output) for sign in TCP_SIGNS):
            output, full_output = output + TCP_NOTE, full_output + TCP_NOTE
        seconds = time.monotonic() - started
        timed_out = code == KILLED and seconds > command.timeout
        return CommandResult(code, output, seconds, timed_out, full_output)


def _candidates(wrapper: list[str]) -> list[Backend]:
    """The strongest first."""
    if wrapper:
        if not shutil.which(wrapper[0]):
            raise OSError(f"the wrapper's program {wrapper[0]!r} was not found, or is not executable")
        return [Backend(f"the wrapper {wrapper[0]}", wrapper=tuple(wrapper))]
    if sys.platform != "linux":
        raise OSError("the built-in one needs Linux")
    landlock = Landlock()
    return [Backend(landlock.describe(namespaces), (), landlock, namespaces) for namespaces in (True, False)]


def _why_unrunnable(text: str) -> str | None:
    if re.search("[\0\ud800-\udfff]", text):
        return "it holds a NUL or an invalid character. Write such bytes with printf"
    if len(text.encode()) > MAX_COMMAND_BYTES:
        return f"it is longer than {MAX_COMMAND_BYTES:,} bytes. Write a script to a file and run that"
    return None


def _argv(command: Command, wrapper: tuple[str, ...], network: bool) -> list[str]:
    """HOME and its like are set inside the wrapper, which must not read settings that an agent wrote."""
    values = {name: getattr(command, name) for name in ("checkout", "temp", "objects", "packages")}
    values |= {"cache": command.packages if command.setup else command.temp, "network": "on" if network else "off"}
    prefix = [re.sub(r"\{(\w+)\}", lambda found: str(values.get(found[1], found[0])), word) for word in wrapper]
    imports = [command.checkout / root for root in import_roots(command.workspace)]
    variables = environment.private(command.temp, command.packages, imports, network=network, setup=command.setup)
    shell = "bash" if shutil.which("bash") else "/bin/sh"
    return [*prefix, "/usr/bin/env", *map("=".join, variables.items()), shell, "-c", command.text]


class Output:
    """Takes any amount of bytes in constant memory."""

    def __init__(self) -> None:
        self._ends = bytearray()
        self._size = 0

    def add(self, chunk: bytes) -> None:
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


def launch(arguments: dict[str, Any], variables: dict[str, str], must_end: Callable[[], bool]) -> tuple[int, Output]:
    """The exit code and output of the command that `arguments`, those of `launcher.main`, describe."""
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
        output, stderr = _follow(launcher, must_end)
    if launcher.returncode < 0 or (launcher.returncode and stderr):
        _kill_session(launcher.pid)
        cause = stderr.strip().rpartition("\n")[2] or f"its launcher died of signal {-launcher.returncode}"
        raise TierworkError("sandbox-failed", redact(f"The sandbox could not run a command: {cause}."))
    return launcher.returncode, output


def _follow(launcher: subprocess.Popen[bytes], must_end: Callable[[], bool]) -> tuple[Output, str]:
    """Reads both streams until standard error closes, which only the launcher holds. Closing its input stops it."""
    stdin, stdout, stderr = cast(list[IO[bytes]], [launcher.stdin, launcher.stdout, launcher.stderr])
    streams = {stdout.fileno(): Output(), stderr.fileno(): Output()}
    give_up = float("inf")
    with selectors.DefaultSelector() as selector:
        for descriptor in streams:
            os.set_blocking(descriptor, False)
            selector.register(descriptor, selectors.EVENT_READ)
        while stderr in selector.get_map():
            if not stdin.closed and must_end():
                stdin.close()
                give_up = time.monotonic() + GRACE_SECONDS
            if time.monotonic() > give_up:
                launcher.kill()
            for key, _ in selector.select(POLL_SECONDS):
                streams[key.fd].add(chunk := os.read(key.fd, LARGEST_PIPE))
                if not chunk:
                    selector.unregister(key.fd)
    streams[stdout.fileno()].add(stdout.read(LARGEST_PIPE) or b"")
    return streams[stdout.fileno()], streams[stderr.fileno()].text()


def _kill_session(leader: int) -> None:
    """A launcher that was killed had no time to take its command along."""
    for pid in psutil.pids():
        with suppress(OSError, psutil.Error):
            if os.getsid(pid) == leader:
                psutil.Process(pid).kill()
