"""Loaded once by the fork server, so that a command under test starts in milliseconds, not seconds."""

import gc
import os
import signal
import sys
import tempfile
from functools import partial
from importlib import import_module
from pathlib import Path

import anthropic
import jinja2
from celery.app.backends import by_name
from pydantic import BaseModel
from sqlalchemy import create_engine
from sqlalchemy.orm import configure_mappers

from support.schema import replay_migrations
from tierwork.cli.main import main
from tierwork.config.files import data
from tierwork.orchestrator.store.db import migrate
from tierwork.routing.project.paths import kinds
from tierwork.routing.rulebook import rulebook
from tierwork.workers.providers import replay_server
from tierwork.workers.sandbox.toolchains import import_roots, links_on_path, toolchains

LOADED_ON_USE = """
    alembic.command alembic.config anyio._backends._asyncio celery.app.control
    celery.app.amqp celery.app.events celery.apps.worker celery.backends.cache celery.backends.redis
    celery.worker.autoscale celery.worker.components celery.worker.consumer celery.worker.strategy
    kombu.transport.memory kombu.transport.redis sqlalchemy.dialects.postgresql sqlalchemy.dialects.sqlite
    support.processes tierwork.orchestrator.ops.flower tierwork.server.app tierwork.workers.worker uvicorn
"""


def _build_models(parent):
    for model in parent.__subclasses__():
        if model.__module__.startswith("tierwork."):
            model.model_rebuild()
            _build_models(model)


def _stream_once():
    """The SDK builds its types during its first call."""
    content = [{"type": "thinking", "thinking": "", "signature": ""}, {"type": "tool_use", "name": "a", "input": {}}]
    reply = replay_server.Response(
        "".join(replay_server.events(content, "tool_use", {"input_tokens": 1, "output_tokens": 1}))
    )
    request = {"model": "a", "max_tokens": 1, "messages": [{"role": "user", "content": "a"}]}
    with (
        replay_server.Server(lambda _: reply) as server,
        anthropic.Anthropic(api_key="a", base_url=server.url) as client,
        client.messages.create(**request, stream=True) as stream,
    ):
        for event in stream:
            event.to_dict()


for module in LOADED_ON_USE.split():
    import_module(module)
_build_models(BaseModel)
_stream_once()
configure_mappers()
replay_migrations()
migrate(create_engine("sqlite://"))
rulebook()
kinds()
toolchains()
links_on_path()
by_name("cache")  # Celery looks through every installed package for backends
import_roots(Path())
for loaded in (data, kinds):  # a test may bring data files of its own; the patterns stay compiled
    loaded.cache_clear()
_templates = tempfile.TemporaryDirectory(prefix="tierwork-templates-")
jinja2.Environment = partial(jinja2.Environment, bytecode_cache=jinja2.FileSystemBytecodeCache(_templates.name))
gc.freeze()


def tierwork_command(arguments, cwd, environment, stdout, stderr):
    os.setsid()
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell ignores it in what it runs with &
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(environment)
    for number, path in ((1, stdout), (2, stderr)):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND), number)
    sys.argv = ["tierwork", *arguments]
    main()
