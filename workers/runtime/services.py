"""Runs a command with the project's services. They start inside its sandbox, with fresh data, and end with it."""

import errno
import fcntl
import os
import shutil
import socket
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from shlex import quote

from tierwork.config.environment import Service
from tierwork.config.errors import TierworkError
from tierwork.orchestrator.git import cleaning
from tierwork.workers.runtime import prepared_data
from tierwork.workers.runtime.context import TaskContext
from tierwork.workers.runtime.servers import KINDS, program_of
from tierwork.workers.runtime.setup_cache import copy_into, waiting_for
from tierwork.workers.sandbox.sandbox import Command, CommandResult, Network

STARTER = Path(__file__).with_name("start_services.sh")
TURN = Path(f"/tmp/tierwork-services-{os.geteuid()}.lock")  # not in Tierwork's home, which may differ between workers
START_SECONDS = 120
LOOPBACK = {"127.0.0.1": socket.AF_INET, "::1": socket.AF_INET6}
_LOG_SAYS_READY = "until grep -aqiE 'ready (to accept|for) connections' log; do sleep 0.02; done"


def run(context: TaskContext, command: Command) -> CommandResult:
    """If a service does not start, the command fails with that service's output: a change may have broken it.

    Raises the error `no-service` where the machine is at fault.
    """
    sandbox, services = context.worker.sandbox, context.environment.services
    network = sandbox.network_of(command)
    if network == Network.NO_TCP:
        raise TierworkError(
            "no-service",
            f"The service {next(iter(services))} cannot run: this machine allows no user namespaces, so commands have "
            "no TCP. Allow them (`tierwork doctor` says how), or set `network = true` and `sandbox.allow_network`.",
        )
    with ExitStack() as stack:
        folder = Path(tempfile.mkdtemp(prefix="services-", dir=command.temp))
        stack.callback(cleaning.remove, folder)
        # It gives up before the command's own time is over, so that it can still say why.
        (folder / "seconds").write_text(f"{min(START_SECONDS, int(command.timeout * 0.7))}\n")
        databases_first = sorted(services.items(), key=lambda item: not item[1].kind)
        for number, (name, service) in enumerate(databases_first):
            (own := folder / f"{number:03}@{name}").mkdir()
            scripts = _known(context, name, service, command, own) if service.kind else _users_own(service, network)
            for file, text in scripts.items():
                (own / file).write_text(text, encoding="utf-8")
        if network == Network.HOST:
            stack.enter_context(waiting_for(TURN, fcntl.LOCK_EX, context.pause))
            _require_free_ports(services)
        return sandbox.run(replace(command, starter=Path(shutil.copy(STARTER, folder))), context.lease.stop)


def _known(context: TaskContext, name: str, service: Service, command: Command, folder: Path) -> dict[str, str]:
    """Gives the folder its data. The scripts get none of the project's variables, such as PGDATA or LD_PRELOAD."""
    kind, program = KINDS[str(service.kind)], program_of(context, service)
    addresses = [address for address in LOOPBACK if not _bind_error(address, 0)]
    scripts = kind.scripts(service, program, service.port or kind.port, addresses)
    if scripts.prepare:
        copy_into(prepared_data.obtain(context, name, program, scripts.prepare, command), folder)
    texts = {"start": scripts.start, "ready": _LOG_SAYS_READY}
    if scripts.stop and not context.worker.sandbox.backend.namespaces:
        texts["stop"] = scripts.stop
    apart = 'cd "${0%/*}" && exec env -i PATH="$PATH" TZ=UTC /bin/sh -c '
    return {file: apart + quote(text) for file, text in texts.items()}


def _users_own(service: Service, network: Network) -> dict[str, str]:
    """With no port to look at, only `ready` can tell that another server is in its place."""
    scripts = {"start": str(service.start), "ready": str(service.ready)}
    if network == Network.HOST and not service.port:
        scripts["taken"] = scripts["ready"]
    return scripts


def _require_free_ports(services: Mapping[str, Service]) -> None:
    """Otherwise the tests would write to somebody's real database."""
    for name, service in services.items():
        port = service.port or (KINDS[service.kind].port if service.kind else None)
        if port and any(_bind_error(address, port) == errno.EADDRINUSE for address in LOOPBACK):
            raise TierworkError(
                "no-service",
                f"The service {name} cannot run: port {port} is in use on this machine, whose network the commands "
                "share. Stop what listens there, or give the service another `port`.",
            )


def _bind_error(address: str, port: int) -> int | None:
    try:
        with socket.socket(LOOPBACK[address]) as probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)  # the last command's connections may linger
            probe.bind((address, port))
    except OSError as error:
        return error.errno
    return None
