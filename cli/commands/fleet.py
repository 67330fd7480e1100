"""The command that serves the fleet's queues."""

import logging
import signal
import time
from collections.abc import Sequence
from typing import Annotated

from typer import Option

from tierwork.cli import logs, terminal
from tierwork.cli.app import Json, app, open_store
from tierwork.config.errors import TierworkError, suggestion
from tierwork.config.schema import QUEUES
from tierwork.orchestrator.client import connect
from tierwork.routing.overrides import check_overrides

log = logging.getLogger(__name__)


@app.command(rich_help_panel="Run a fleet")
def worker(
    queue: Annotated[
        list[str] | None, Option(metavar="low,medium", help="The queues to serve; by default all.")
    ] = None,
    concurrency: Annotated[int, Option(min=1, help="Slots for agents; planning and review each get as many.")] = 8,
    debug: Annotated[bool, Option("--debug", help="Log where an unexpected error came from.")] = False,
    json: Json = False,
) -> int:
    """Serve queues until stopped. On SIGTERM, finish the turns in hand and give the rest back."""
    queues = _queues(queue or QUEUES)
    store = open_store()
    if not store.settings.broker_url:
        raise TierworkError(
            "no-broker", "A worker needs a broker. Set broker_url, or use `tierwork up` or `tierwork run`."
        )
    check_overrides()
    connect(store).check()
    logs.to_terminal(logging.DEBUG if debug else logging.INFO, as_json=json)
    from tierwork.workers.worker import Worker  # it loads the SDK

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
    names = list(dict.fromkeys(name.strip().lower() for words in given for name in words.split(",")))
    if unknown := [name for name in names if name not in QUEUES]:
        message = f"There is no queue {unknown[0]!r}.{suggestion(unknown[0], QUEUES)} They are: {', '.join(QUEUES)}."
        raise TierworkError("invalid-option", message)
    return names
