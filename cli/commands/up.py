"""The command that runs a whole fleet on this machine."""

import logging
import os
import signal
import socket
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING, Annotated

from typer import Option

from tierwork.cli import logs, terminal
from tierwork.cli.app import Command, Json, app, open_store
from tierwork.cli.commands.fleet import listening, origin
from tierwork.cli.commands.serve import PORT, access_and_link, run_console
from tierwork.cli.local_redis import LOOPBACK, Broker, up_file
from tierwork.cli.supervisor import STOP_SIGNALS, Child
from tierwork.config.errors import TierworkError
from tierwork.config.loading import load_settings
from tierwork.config.schema import FORGE, QUEUES
from tierwork.config.secrets import FORGE_TOKEN_VARIABLES
from tierwork.routing.overrides import check_overrides

if TYPE_CHECKING:
    from tierwork.server.access import Access

log = logging.getLogger(__name__)
POLL_SECONDS = 0.05


@app.command(cls=Command, rich_help_panel="Run a fleet")
def up(
    flower_port: Annotated[int, Option(min=1, max=65535, help="Where Flower listens, on loopback.")] = 5555,
    console_port: Annotated[int, Option(min=1, max=65535, help="Where the console listens, on loopback.")] = PORT,
    concurrency: Annotated[int, Option(min=1, help="Slots for each queue.")] = 8,
    json: Json = False,
) -> None:
    """Run Redis, a worker for each queue, the console and Flower on this machine, until stopped."""
    with up_file() as file, ExitStack() as stack:
        broker = Broker()
        _check(flower_port)
        access, link = access_and_link(LOOPBACK, console_port, for_up=True)
        logs.to_terminal(logging.INFO, as_json=json)
        signals: list[int] = []
        for number in STOP_SIGNALS:
            signal.signal(number, lambda number, _: signals.append(number))
        os.environ["TIERWORK_BROKER_URL"] = broker.url  # from there, the children also keep it out of their logs
        settings = load_settings()
        names = set(FORGE_TOKEN_VARIABLES).intersection(os.environ).difference(settings.sandbox.pass_env)
        credentials = {name: os.environ.pop(name) for name in names}  # only the forge worker talks to a forge

        stack.callback((redis := Child("Redis", broker.run)).stop)
        _await(redis, broker.port, signals, f"See {broker.log}. That folder is safe to delete.")
        broker.announce(file)
        stack.callback((flower := _command("Flower", "flower", f"--port={flower_port}")).stop)
        _await(flower, flower_port, signals, "Its own message is above.")
        if console := _start_console(access, link, console_port, signals):
            stack.callback(console.stop)
            os.environ["TIERWORK_SERVE__PUBLIC_URL"] = access.public_url or origin(LOOPBACK, console_port)  # for links
        workers: list[Child] = []
        stack.callback(_drain, workers, signals)
        for queue in settings.queues:
            flags, env = (f"--queue={queue}", f"--concurrency={concurrency}"), credentials if queue == FORGE else {}
            workers.append(_command(f"The {queue} worker", "worker", *flags, env=env))

        url = f"http://{LOOPBACK}:{flower_port}/"
        terminal.result(
            {"pid": os.getpid(), "flower": url, "console": link if console else None, "queues": settings.queues},
            f"The fleet is up, with Flower at {url}",
            *([f"Console: {link}"] if console else []),
            *(f"Label an issue of {one.url} with {one.label!r}." for one in [*settings.repositories.values()][:5]),
            'In another terminal: tierwork submit "TASK". Ctrl-C stops the fleet.',
        )
        while not signals:
            for child in filter(None, (redis, flower, console, *workers)):
                child.restart_if_dead()
            time.sleep(POLL_SECONDS)


def _check(flower_port: int) -> None:
    """Raises, once, what each of the children would."""
    store = open_store()
    if store.settings.broker_url:
        _refuse_cluster(store.settings.broker_url)
        message = "broker_url is set, so jobs would not come here. Unset it, or join that fleet with `tierwork worker`."
        raise TierworkError("invalid-settings", message)
    check_overrides()
    with listening(LOOPBACK, flower_port):
        socket.create_server((LOOPBACK, flower_port)).close()
    from tierwork.workers.worker import Worker  # it loads Celery

    Worker(store, QUEUES, 1)
    store.engine.dispose()  # a connection must not cross a fork


def _start_console(access: "Access", link: str, port: int, signals: Sequence[int]) -> Child | None:
    try:
        socket.create_server((LOOPBACK, port)).close()
    except OSError as error:
        cause = f"port {port}: {os.strerror(error.errno or 0)}"
        log.warning("Going on without the console (%s). Start it with `tierwork serve --port N`.", cause)
        return None
    console = Child("The console", partial(run_console, access, link, port))
    try:
        _await(console, port, signals, "Going on without it.")
    except TierworkError as error:
        log.warning("%s", error)
        return None
    return console


def _refuse_cluster(broker_url: str) -> None:
    """No worker could join a fleet there, so that must not be the advice."""
    from tierwork.orchestrator.engine.canvas import Canvas, ClusterModeError  # Celery is slow to import

    try:
        Canvas(broker_url).check()
    except TierworkError as error:
        if isinstance(error, ClusterModeError):
            raise


def _command(name: str, *arguments: str, env: Mapping[str, str] = {}) -> Child:
    return Child(name, partial(_run, [*arguments, "--json"] if terminal.as_json else list(arguments), env))


def _run(arguments: list[str], env: Mapping[str, str]) -> None:
    from tierwork.cli.main import main  # which imports this module

    sys.argv[1:] = arguments
    os.environ.update(env)
    main()


def _await(child: Child, port: int, signals: Sequence[int], advice: str) -> None:
    while not signals:
        with socket.socket() as client:
            if not client.connect_ex((LOOPBACK, port)):
                return
        if not child.alive:
            raise TierworkError("up", f"{child.name} did not start. {advice}")
        time.sleep(POLL_SECONDS)
    raise KeyboardInterrupt


def _drain(workers: Sequence[Child], signals: Sequence[int]) -> None:
    """Passes each signal on: at the first a worker finishes its turns, and at the second it cuts them short."""
    passed = -1
    while any(worker.alive for worker in workers):
        if passed < len(signals):
            passed = len(signals)
            for worker in workers:
                worker.terminate()
        time.sleep(POLL_SECONDS)
