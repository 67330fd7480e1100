"""Runs one check in the real sandbox, with no job around it."""

import threading
import time
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

from tierwork.config.environment import Environment
from tierwork.config.files import data
from tierwork.config.settings import JobSettings, Settings, TierSettings
from tierwork.workers.runtime.workdir import Workdir
from tierwork.workers.sandbox.sandbox import Sandbox


def bare_settings(**given) -> Settings:
    """The packaged defaults, whatever this machine's files and variables say."""
    tiers = {name: TierSettings(**tier) for name, tier in data("defaults.toml")["tiers"].items()}
    return Settings.model_construct(database_url="", tiers=tiers, **given)


def workdir_at(checkout: Path, sandbox: Sandbox | None = None, **job_settings) -> Workdir:
    job = SimpleNamespace(
        settings=JobSettings(**job_settings),
        plan_settings=SimpleNamespace(network=job_settings.get("network", False)),
        source=SimpleNamespace(path=str(checkout.with_name("workspace")), project="project"),
    )
    settings = bare_settings()
    context = SimpleNamespace(
        job=job,
        subtask=SimpleNamespace(id="A"),
        commands=SimpleNamespace(setup=None),
        worker=SimpleNamespace(sandbox=sandbox or Sandbox(settings)),
        lease=SimpleNamespace(stop=threading.Event(), store=SimpleNamespace(settings=settings)),
        cache=SimpleNamespace(held_tools=set(), unavailable_tools=set(), locks=(locks := ExitStack())),
        environment=Environment().under(job.settings),
        pause=time.sleep,
    )
    workdir = Workdir(context, "check", "HEAD")
    workdir.enter_context(locks)
    workdir._checkout = SimpleNamespace(path=checkout, repository=SimpleNamespace(objects=checkout))
    return workdir
