"""The commands that run or watch one part of a fleet: worker, flower, metrics and health."""

import logging
import signal
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Annotated

from typer import Option

from tierwork.cli import logs, terminal
from tierwork.cli.app import Command, Json, app, open_store
from tierwork.config.errors import TierworkError, suggestion
from tierwork.config.loading import load_settings
from tierwork.config.schema import FORGE, QUEUES
from tierwork.orchestrator.client import connect
from tierwork.routing.overrides import check_overrides

log = logging.getLogger(__name__)
Address = Annotated[str, Option(metavar="HOST", help="The address to listen on.")]
_command = partial(app.command, cls=Command, rich_help_panel="Run a fleet")


@_command()
def worker(
    queue: Annotated[
        list[str] | None, Option(metavar="low,medium", help="The queues to serve; by default all.")
    ] = None,
    concurrency: Annotated[int, Option(min=1, help="Slots for agents; each other queue gets as many.")] = 8,
    debug: Annotated[bool, Option("--debug", help="Log where an unexpected error came from.")] = False,
    json: Json = False,
) -> int:
    """Serve queues until stopped. On SIGTERM, finish the turns in hand and give the rest back."""
    store = open_store()
    queues = _queues(queue or store.settings.queues)
    if not store.settings.broker_url:
        raise TierworkError(
            "no-broker", "A worker needs a broker. Set broker_url, or use `tierwork up` or `tierwork run`."
        )
    check_overrides()
    connect(store).check()
    logs.to_terminal(logging.DEBUG if debug else logging.INFO, as_json=json)
    from tierwork.workers.worker import Worker  # it loads Celery

    signals: list[int] = []
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda number, _: signals.append(number))
    with Worker(store, queues, concurrency) as serving:
        log.info(
            "%s serves %s with %d slots. Sandbox: %s.", serving.name, ", ".join(queues), concurrency, serving.sandbox
        )
        while not signals and serving.alive:
            time.sleep(0.05)
        serving.drain()
        log.info("Finishing the turns in hand. A second signal stops at once.")
        while len(signals) < 2 and not serving.idle:
            time.sleep(0.05)
    terminal.result({"worker": serving.name, "queues": queues})
    return 0 if signals else 1


def _queues(given: Sequence[str]) -> list[str]:
    known = (*QUEUES, FORGE)
    names = list(dict.fromkeys(name.strip().lower() for words in given for name in words.split(",")))
    if unknown := [name for name in names if name not in known]:
        message = f"There is no queue {unknown[0]!r}.{suggestion(unknown[0], known)} They are: {', '.join(known)}."
        raise TierworkError("invalid-option", message)
    return names


@_command()
def flower(
    address: Address = "127.0.0.1", port: Annotated[int, Option(min=1, max=65535)] = 5555, json: Json = False
) -> None:
    """Serve Flower, a web page of tasks and workers. Beyond loopback it needs FLOWER_BASIC_AUTH or OAuth."""
    broker_url = load_settings().broker_url
    if not broker_url:
        raise TierworkError("no-broker", "Flower needs a broker. Set broker_url, or use `tierwork up`.")
    from tierwork.orchestrator.ops import flower  # Flower and Celery are slow to import

    with listening(address, port):
        server = flower.listen(broker_url, address, port)
    _announce("Flower", address, port, "/")
    try:
        server.start()
    finally:
        server.stop()


@_command()
def metrics(
    address: Address = "127.0.0.1",
    port: Annotated[int | None, Option(min=1, max=65535, help="Serve them at /metrics until stopped.")] = None,
    json: Json = False,
) -> None:
    """Print the fleet's metrics for Prometheus, or serve them."""
    from prometheus_client import generate_latest, start_http_server

    from tierwork.orchestrator.ops.monitoring import registry

    source = registry(open_store())
    if port:
        with listening(address, port):
            start_http_server(port, address, source)
        _announce("Metrics", address, port, "/metrics")
        while True:
            time.sleep(0.5)
    if not json:
        return terminal.say(generate_latest(source).decode().rstrip())
    samples = (sample for metric in source.collect() for sample in metric.samples)
    terminal.result({"metrics": [{"name": one.name, "labels": one.labels, "value": one.value} for one in samples]})


@_command()
def health(json: Json = False) -> int:
    """For probes: exit 1 if the database shows no live worker on this host."""
    from tierwork.orchestrator.ops.monitoring import of_this_host  # Prometheus is slow to import

    found = of_this_host(load_settings())
    terminal.result(found, found.detail)
    return 0 if found.ok else 1


@contextmanager
def listening(address: str, port: int) -> Iterator[None]:
    """Explains a failure to bind."""
    try:
        yield
    except (OSError, UnicodeError) as error:
        message = f"Cannot listen on port {port} of {address}: {error}. Choose another, or stop what uses it."
        raise TierworkError("address", message) from error


def _announce(name: str, address: str, port: int, path: str) -> None:
    logs.to_terminal(as_json=terminal.as_json)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # a container's first process has no default for it
    url = origin(address, port) + path
    terminal.result({"url": url}, f"{name}: {url}")


def origin(address: str, port: int) -> str:
    return f"http://{f'[{address}]' if ':' in address else address}:{port}"
