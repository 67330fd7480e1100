"""Flower, set up to show what Tierwork's tasks carry."""

import logging
import os
import re
import time
from functools import partial
from ipaddress import ip_address
from typing import Any

from celery import states
from flower import command
from flower.app import Flower
from flower.urls import settings
from kombu import Queue
from tornado.ioloop import PeriodicCallback
from tornado.options import options

from tierwork.config.errors import TierworkError
from tierwork.config.schema import FORGE, QUEUES
from tierwork.orchestrator.engine.canvas import make_app
from tierwork.orchestrator.store.fleet import SILENT_SECONDS

_DEFAULTS = {
    "tasks_columns": "name,kwargs,state,result,received,runtime,worker",
    "purge_offline_workers": 60,  # each start of a worker brings a new name
    "read_only": True,  # a revoked id would stay revoked when its subtask is sent again
}


def listen(broker_url: str, address: str, port: int) -> Any:
    """A Flower that serves once it is started. Its own FLOWER_* variables apply, but no flowerconfig.py is run."""
    _configure()
    if not _is_loopback(address) and not _asks_for_login():
        raise TierworkError(
            "no-authentication",
            f"On {address!r} Flower would be open to others. Set FLOWER_BASIC_AUTH=user:password, "
            "or FLOWER_AUTH with Flower's OAuth variables, or stay on 127.0.0.1.",
        )
    options.address, options.port = address, port
    app = make_app(broker_url)
    app.conf.task_queues = [Queue(name) for name in (*QUEUES, FORGE)]  # for the Broker page
    flower = Flower(capp=app, options=options, **settings)
    state = flower.events.state
    state.event_callback = _reopen
    PeriodicCallback(partial(close_lost_tasks, state), 2000).start()
    flower.start_http_server()
    return flower


def close_lost_tasks(state: Any) -> None:
    """A worker that was killed sends no last event for its tasks. If it was only silent, its own event still counts."""
    now = time.time()
    for task in [one for one in state.tasks.values() if one.state in (states.RECEIVED, states.STARTED)]:
        worker = state.workers.get(task.worker.hostname)
        if not worker or max(worker.heartbeats, default=0) < now - SILENT_SECONDS:
            lost = {"type": "task-lost", "uuid": task.uuid, "hostname": task.worker.hostname, "clock": task.clock}
            state.event(lost | {"timestamp": now, "local_received": None, "result": "its worker is gone"})


def _reopen(state: Any, event: dict[str, Any]) -> None:
    """A subtask's review keeps its id when it is sent again, and Celery never lets a task's state go back."""
    task = state.tasks.get(event["uuid"]) if event["type"] == "task-received" else None
    if task and (task.state == "LOST" or (task.state == states.IGNORED and task.timestamp < event["timestamp"])):
        task.state, task.result = states.PENDING, None


def _configure() -> None:
    for name in list(filter(command.is_flower_envvar, os.environ)):
        # Kubernetes sets FLOWER_PORT to a URL if a service is called flower, and a socket file is open to all.
        if not os.environ[name] or name in ("FLOWER_PORT", "FLOWER_UNIX_SOCKET"):
            del os.environ[name]
    for name, value in _DEFAULTS.items():
        setattr(options, name, value)
    try:
        command.apply_env_options()
    except (ValueError, TypeError) as error:
        raise TierworkError("invalid-settings", f"A FLOWER_* variable is not valid: {error}. Fix it.") from error
    command.extract_settings()
    command.setup_logging()
    options.format_task = _compact
    logging.getLogger("flower.inspector").setLevel(logging.ERROR)  # it warns if it starts before the workers


def _compact(task: Any) -> Any:
    """The column cuts a dict of four arguments short, but has room for `job=… subtask=… tier=… attempt=…`."""
    task.kwargs = re.sub("[{}',]", "", (task.kwargs or "").replace("': ", "="))
    return task


def _is_loopback(address: str) -> bool:
    try:
        return ip_address(address).is_loopback
    except ValueError:
        return address == "localhost"


def _asks_for_login() -> bool:
    if options.basic_auth:
        return all(login.partition(":")[2] for login in options.basic_auth)
    return bool(options.auth)
