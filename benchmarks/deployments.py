"""Tierwork, in the three ways in which it runs. Leases, stored turns and budgets are always on."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import psutil
from support.processes import until

from benchmarks.graphs import AT_ONCE, Graph
from benchmarks.rig import Rig
from tierwork.config.loading import load_settings
from tierwork.config.schema import QUEUES
from tierwork.orchestrator.client import connect
from tierwork.orchestrator.intake.submission import prepare
from tierwork.orchestrator.model.states import JOB_MOVING
from tierwork.orchestrator.store import fleet, queries
from tierwork.orchestrator.store.tables import FLEET
from tierwork.orchestrator.store.transactions import Store

TIERWORK = str(Path(sys.executable).with_name("tierwork"))


class Deployment:
    def __init__(self, rig: Rig, runner: str = FLEET) -> None:
        self.rig, self.store = rig, Store(load_settings(), runner)
        self.workspace = rig.folder / "workspace"
        self.workspace.mkdir()
        self.workers: list[psutil.Popen] = []

    def start_worker(self, queues: str = ",".join(QUEUES), slots: int = AT_ONCE) -> None:
        command = [TIERWORK, "worker", "--queue", queues, "--concurrency", str(slots)]
        worker = psutil.Popen(command, stderr=subprocess.DEVNULL)
        self.rig.callback(self.stop_workers)
        self.workers.append(worker)
        until(lambda: len(fleet.workers(self.store)) == len(self.workers))

    def stop_workers(self) -> None:
        while self.workers:
            (worker := self.workers.pop()).terminate()
            worker.wait()

    def submit(self, subtasks: list[dict[str, Any]], at_once: int = AT_ONCE) -> str:
        plan = self.rig.folder / "plan.json"
        plan.write_text(json.dumps({"subtasks": [{"brief": "Do it.", "review": "never", **one} for one in subtasks]}))
        settings = [f"batch_size={at_once}", "budget_usd=1000"]
        options = {"workspace": self.workspace, "plan": plan, "yes": True, "tier": "low", "settings": settings}
        return prepare(self.store, None, options).store(self.store)

    def seconds(self, job_id: str) -> float:
        """From the transaction that stores the job to the one that ends it."""
        while (job := queries.load(self.store, job_id)).state in JOB_MOVING:
            if any(worker.poll() is not None for worker in self.workers):
                raise RuntimeError("A worker has died.")
            time.sleep(0.1)
        if job.state != "succeeded" or job.ended_at is None:
            raise RuntimeError(f"The job is {job.state}: {job.reason}")
        return job.ended_at - job.created_at

    def __call__(self, graph: Graph) -> float:
        return self.seconds(self.submit([{"id": node, "deps": deps} for node, deps in graph.deps.items()]))


def embedded(rig: Rig) -> Deployment:
    from tierwork.workers.worker import Worker

    deployment = Deployment(rig, fleet.this_run())
    rig.enter_context(Worker(deployment.store, QUEUES, AT_ONCE))
    return deployment


def without_workers(rig: Rig) -> Deployment:
    os.environ["TIERWORK_BROKER_URL"] = rig.redis()
    deployment = Deployment(rig)
    connect(deployment.store)
    return deployment


def on_redis(rig: Rig) -> Deployment:
    deployment = without_workers(rig)
    deployment.start_worker()
    return deployment


def on_redis_and_postgres(rig: Rig) -> Deployment:
    os.environ["TIERWORK_DATABASE_URL"] = rig.postgres()
    return on_redis(rig)
