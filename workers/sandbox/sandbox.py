"""Runs a shell command in the best sandbox that this machine has, and says what it may reach."""

import os
import re
import shutil
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from tierwork.config.errors import TierworkError
from tierwork.config.files import home
from tierwork.config.settings import Settings
from tierwork.orchestrator.git import cleaning
from tierwork.workers.sandbox import environment
from tierwork.workers.sandbox.launch import CUT_ADVICE, Output, launch
from tierwork.workers.sandbox.limits import Limits
from tierwork.workers.sandbox.read_paths import readable
from tierwork.workers.sandbox.toolchains import import_roots, links_to, real, search_path, versions
from tierwork.workers.sandbox.view import View, checkout_path, plain_view, private_view, with_starter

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


class Network(Enum):
    PRIVATE = auto()  # a loopback of its own
    HOST = auto()  # or a wrapper's, which may be the host's
    NO_TCP = auto()


@dataclass(frozen=True)
class Listener:
    """How a caller learns more about a command than its capped output."""

    # Given where the command sees the folder `tmp` of its `temp`, and its variables, returns those to set as well.
    variables: Callable[[Path, dict[str, str]], dict[str, str]]
    edit: Callable[[bytes], bytes]  # gets all the output in whole lines, not yet redacted, and returns what to keep


@dataclass(frozen=True)
class Command:
    text: str  # run by `bash -c`, or `sh -c` where there is no bash, with no input
    checkout: Path  # the working folder; writable
    temp: Path  # writable; it holds the private TMPDIR and HOME
    objects: Path  # the git objects that the checkout borrows; readable
    packages: Path  # the project's package cache; only setup writes it
    workspace: Path  # the user's own checkout, if it is on this machine; unreadable but for toolchains on PATH
    timeout: float
    network: bool = False  # honoured only with `sandbox.allow_network`
    setup: bool = False  # has the network, and the variables that name package indexes
    cut_advice: str = CUT_ADVICE  # shown where output that is too long was cut
    # Folders that show through the checkout and through `temp`, and stay as they are. Only with `Backend.overlays`.
    lower: tuple[Sequence[Path], Sequence[Path]] | None = None
    lower_packages: Path | None = None  # likewise, through `packages`
    listener: Listener | None = None
    variables: Mapping[str, str] = field(default_factory=dict)  # the project's; set only once it is confined
    tools: tuple[Path, ...] = ()  # installations; readable, and with their `bin` first on PATH
    # A script that runs first, and gets the command as its arguments. Its folder lies in `temp`, and is writable.
    starter: Path | None = None


@dataclass(frozen=True)
class CommandResult:
    exit_code: int  # 128 + N after signal N, so 137 for a command that was stopped or timed out
    output: str  # both streams, redacted and capped
    seconds: float
    timed_out: bool
    full_output: str = field(default="", repr=False)  # the same, but whole up to about 1 MB
    left_running: tuple[str, ...] = ()  # the programs that were killed after a setup that passed


@dataclass(frozen=True)
class Backend:
    """One way to confine a command."""

    description: str
    wrapper: tuple[str, ...] = ()
    landlock: "Landlock | None" = None
    namespaces: bool = False
    overlays: bool = False
    lends_network: bool = False  # see lent_network.py
    fallback_cause: str = ""  # on the weakest one, why the next stronger one did not work


class Sandbox:
    """Safe to share between threads. Finds out what the machine allows on first use."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._lock = threading.Lock()
        self._found: Backend | None = None

    def describe(self) -> str:
        """One line on what is in force. Raises "no-sandbox" if nothing is, unless the user has chosen that."""
        return self.backend.description

    def visible_path(self, checkout: Path, workspace: Path) -> Path:
        """The path under which commands see this checkout."""
        return checkout_path(workspace) if self.backend.namespaces else checkout

    def network_of(self, command: Command) -> Network:
        return network_for(self._has_network(command), self.backend)

    def _has_network(self, command: Command) -> bool:
        return command.setup or (command.network and self._settings.sandbox.allow_network)

    def setup_conditions(self, setup: str) -> object:
        """All outside the checkout that the result of this setup may depend on, as data that JSON can hold."""
        variables = environment.inherited(self._settings.sandbox.pass_env, network=True, setup=True)
        return [variables, versions(setup), self.describe(), self._settings.sandbox.model_dump()]

    def run(self, command: Command, stop: threading.Event) -> CommandResult:
        """Returns when the command ends, times out or is stopped, and leaves none of its processes alive.

        Raises "no-sandbox" as `describe` does, and "sandbox-failed" for a failure that is not the command's.
        """
        if reason := _why_unrunnable(command.text):
            message = f"The command was not run: {reason}."
            return CommandResult(CANNOT_RUN, message, 0, timed_out=False, full_output=message)
        return self._run(command, stop, self.backend)

    @property
    def backend(self) -> Backend:
        with self._lock:
            self._found = self._found or self._probe()
            return self._found

    def _probe(self) -> Backend:
        if self._settings.sandbox.mode == "none":
            return Backend('none (sandbox.mode = "none"): commands can do whatever this user can')
        try:
            *preferred, last = _candidates(self._settings.sandbox.wrapper)
            cause = ""
            for backend in preferred:
                try:
                    return self._verified(backend)
                except (TierworkError, OSError) as error:
                    cause = str(error)
            return self._verified(replace(last, fallback_cause=cause))
        except (TierworkError, OSError) as error:
            raise TierworkError(
                "no-sandbox",
                f"No sandbox works on this machine ({str(error).rstrip('.')}). Set a sandbox.wrapper that does, "
                'or set sandbox.mode = "none" explicitly to let commands do whatever this user can.',
            ) from error

    def _verified(self, backend: Backend) -> Backend:
        """With overlays, the trial's checkout is on the file system of real ones."""
        if backend.overlays:
            home().mkdir(mode=0o700, parents=True, exist_ok=True)
        with (
            TemporaryDirectory(prefix="tierwork-") as name,
            TemporaryDirectory(prefix="trial-", dir=home() if backend.overlays else name) as beside,
        ):
            checkout, temp, other = Path(beside, "checkout"), Path(name, "temp"), Path(name, "other")
            for folder in (checkout, temp, other):
                folder.mkdir()
            lower = ([other], [other]) if backend.overlays else None
            trial = Command("echo $((6 * 7))", checkout, temp, other, other, Path(name, "trial"), 60, lower=lower)
            result = self._run(replace(trial, setup=backend.lends_network), threading.Event(), backend)
        if result.exit_code or "42" not in result.output.split():
            raise OSError(f"{backend.description} did not run a trial command: {result.output.strip() or 'no output'}")
        return backend

    def _run(self, command: Command, stop: threading.Event, backend: Backend) -> CommandResult:
        started = time.monotonic()
        network = self._has_network(command)
        ban_tcp = network_for(network, backend) == Network.NO_TCP
        command.packages.mkdir(parents=True, exist_ok=True)
        for name in ("home", "tmp"):
            with suppress(OSError):  # it is there already, or an earlier command has damaged its own folder
                (command.temp / name).mkdir()
        view = plain_view(command.checkout, command.temp, command.starter)
        arguments: dict[str, Any] = {"name_survivors": command.setup}
        lent = network and backend.lends_network
        limits = Limits(self._settings.sandbox, helpers=backend.namespaces + lent)
        with ExitStack() as stack:
            if landlock := backend.landlock:
                reads, links = readable(self._settings, command.workspace)
                reads |= set(map(real, (command.objects, command.packages, *command.tools)))
                writes = [real(command.packages)] if command.setup else []
                if backend.namespaces:
                    links |= links_to(*map(str, (command.objects, command.packages, command.temp, *command.tools)))
                    view = private_view(command.checkout, real(command.temp), command.workspace, reads, writes, links)
                    view = with_starter(view, command.starter) if command.starter else view
                    arguments["new_root"] = (
                        str(view.checkout),
                        _overlays(command, stack),
                        [(str(source), str(target), writable) for source, target, writable in view.mounts],
                        [(str(path), to) for path, to in view.links],
                        not landlock.guards_socket_files,
                    )
                    arguments["network"] = "lent" if lent else "shared" if network else "none"
                    ruleset = landlock.ruleset([], [], ban_tcp)
                    rules = landlock.new_root(target for _, target, writable in view.mounts if writable)
                else:
                    ruleset = landlock.ruleset(reads, [*writes, command.checkout, command.temp], ban_tcp)
                    rules = landlock.mounts
                arguments["landlock"] = stack.enter_context(ruleset), rules
            pass_env = self._settings.sandbox.pass_env
            arguments |= {"argv": _argv(command, view, backend, network, pass_env), "cwd": str(view.checkout)}
            variables = environment.inherited(pass_env, network=network, setup=command.setup)
            printed = Output(command.listener.edit if command.listener else None)
            code, survivors = launch(
                arguments,
                variables,
                lambda launcher: (
                    stop.is_set() or time.monotonic() - started > command.timeout or limits.passed(launcher)
                ),
                printed,
            )
        output, full_output = printed.text(command.cut_advice), printed.full_text()
        note = limits.note if code == KILLED else ""
        if not note and code and ban_tcp and all(sign.search(output) for sign in TCP_SIGNS):
            note = TCP_NOTE
        seconds = time.monotonic() - started
        timed_out = code == KILLED and seconds > command.timeout and not limits.note
        return CommandResult(code, output + note, seconds, timed_out, full_output + note, survivors)


def network_for(allowed: bool, backend: Backend) -> Network:
    if allowed or not backend.landlock:
        return Network.HOST
    if backend.namespaces:
        return Network.PRIVATE
    return Network.NO_TCP if backend.landlock.bans_tcp else Network.HOST


def _candidates(wrapper: list[str]) -> list[Backend]:
    """The strongest first."""
    if wrapper:
        if not shutil.which(wrapper[0]):
            raise OSError(f"the wrapper's program {wrapper[0]!r} was not found, or is not executable")
        return [Backend(f"the wrapper {wrapper[0]}", wrapper=tuple(wrapper))]
    if sys.platform != "linux":
        raise OSError("the built-in one needs Linux")
    landlock = Landlock()
    isolated, plain = (Backend(landlock.describe(namespaces), (), landlock, namespaces) for namespaces in (True, False))
    kinds = [isolated]
    if not landlock.guards_abstract_sockets:  # lending fails under a program that intercepts system calls itself
        gap = "; on this machine, commands with the network can still reach abstract Unix sockets"
        kinds = [replace(isolated, lends_network=True), replace(isolated, description=isolated.description + gap)]
    # An old kernel has no overlays for users, and a container's own overlay cannot hold another.
    return [*(replace(kind, overlays=overlays) for kind in kinds for overlays in (True, False)), plain]


def _why_unrunnable(text: str) -> str | None:
    if re.search("[\0\ud800-\udfff]", text):
        return "it holds a NUL or an invalid character. Write such bytes with printf"
    if len(text.encode()) > MAX_COMMAND_BYTES:
        return f"it is longer than {MAX_COMMAND_BYTES:,} bytes. Write a script to a file and run that"
    return None


def _overlays(command: Command, stack: ExitStack) -> list[tuple[list[str], str, str]]:
    """Each mount needs a new work folder beside its upper one."""
    overlays, pairs = [], list(zip(command.lower or (), (command.checkout, command.temp), strict=False))
    if command.lower_packages:
        pairs.append(([command.lower_packages], command.packages))
    for lower, upper in pairs:
        work = tempfile.mkdtemp(prefix="overlay-", dir=upper.parent)
        stack.callback(cleaning.remove, Path(work))
        overlays.append((list(map(str, lower)), str(upper), work))
    return overlays


def _argv(command: Command, view: View, backend: Backend, network: bool, pass_env: list[str]) -> list[str]:
    """HOME and its like are set inside the wrapper, which must not read settings that an agent wrote."""
    values = {name: getattr(command, name) for name in ("checkout", "temp", "objects", "packages")}
    values |= {"cache": command.packages if command.setup else command.temp, "network": "on" if network else "off"}
    prefix = [re.sub(r"\{(\w+)\}", lambda found: str(values.get(found[1], found[0])), word) for word in backend.wrapper]
    imports = [view.checkout / root for root in import_roots(command.workspace)]
    variables = environment.private(
        view.temp, view.home, command.packages, imports, network=network, setup=command.setup
    )
    if backend.landlock:
        variables |= environment.confined(view.temp, view.home, pass_env, namespaces=backend.namespaces)
    first = [*(f"{tool}/bin" for tool in command.tools), *filter(None, [command.variables.get("PATH")])]
    path = os.pathsep.join([*first, variables.get("PATH") or os.pathsep.join(search_path())])
    if command.setup:
        variables |= environment.node_headers(path)
    variables |= {**command.variables, **({"PATH": path} if first else {})}
    for_listener = {}
    if command.listener:
        inherited = environment.inherited(pass_env, network=network, setup=command.setup)
        tmp = view.temp if backend.namespaces else command.temp / "tmp"
        for_listener = command.listener.variables(tmp, inherited | variables)
    shell = "bash" if shutil.which("bash") else "/bin/sh"
    if view.starter:  # what it starts must not report to the listener
        return [*prefix, *_env(variables), shell, str(view.starter), *_env(for_listener), shell, "-c", command.text]
    return [*prefix, *_env(variables | for_listener), shell, "-c", command.text]


def _env(variables: dict[str, str]) -> list[str]:
    return ["/usr/bin/env", *map("=".join, variables.items())]
