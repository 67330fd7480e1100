"""Tierwork against itself: how it scales, and what it costs beyond the work that it must do."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from pathlib import Path
from statistics import mean, median
from typing import Any

from benchmarks import deployments, graphs
from benchmarks.deployments import TIERWORK
from benchmarks.rig import LONG_AGENT_TURNS, Rig
from tierwork.orchestrator.engine import conversations
from tierwork.orchestrator.git.command import ISOLATED, Git
from tierwork.orchestrator.model.states import JOB_MOVING
from tierwork.orchestrator.store import queries

MB = 2**20


def scale(rig: Rig) -> str:
    deployment, per_node = deployments.on_redis(rig), []
    deployment(graphs.fan(200))
    for size in (500, 5000):
        sample = rig.measure(deployment, graphs.fan(size))
        per_node.append(
            (sample.seconds / size, sample.cpu_seconds / size, deployment.workers[0].memory_info().rss / MB)
        )
    (seconds, cpu, memory), (seconds_5000, cpu_5000, memory_5000) = per_node
    return (
        f"5,000 subtasks against 500: {seconds_5000 / seconds:.2f} times the time per node, "
        f"{cpu_5000 / cpu:.2f} times the CPU; the worker has {memory_5000:.0f} MB against {memory:.0f}"
    )


def waiting_agents(rig: Rig) -> str:
    overrides = Path(os.environ["TIERWORK_HOME"], "tierwork.d")
    overrides.mkdir(parents=True)
    (overrides / "strategies.toml").write_text("[medium_change]\ncontext_chars = 1_000_000\n")
    deployment = deployments.without_workers(rig)
    deployment.start_worker("low", 200)
    deployment.start_worker("review")
    briefs = ({"id": f"n{n}+25", "brief": f"Do step {n:03}.\n" + "x" * 100_000} for n in range(200))
    id, peak = deployment.submit(list(briefs), at_once=200), 0
    while queries.load(deployment.store, id).state in JOB_MOVING:
        peak = max(peak, deployment.workers[0].memory_info().rss)
        time.sleep(0.2)
    calls = [conversations.transcript(deployment.store, id, f"n{n}+25") for n in range(200)]
    if max(asked.at for asked, *_ in calls) > min(answered.at for _, answered, *_ in calls):
        raise RuntimeError("The agents did not all wait at the same time.")
    return f"200 agents with 100 KB prompts, waiting in one worker: {peak / MB:.0f} MB at the peak"


def large_repository(rig: Rig) -> str:
    deployment = deployments.on_redis(rig)
    deployment(graphs.chain(10))
    empty = deployment(graphs.chain(30)) / 30
    for number in range(20_000):
        file = deployment.workspace / f"{number // 1000}/{number // 50}/{number}.txt"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"File {number}\n" * 20)
    git = Git(deployment.workspace, ISOLATED)
    for command in ("init -b main", "-c core.bigFileThreshold=1 add .", "commit -m Files"):  # straight into a pack
        git.run(*command.split())
    chain = graphs.chain(12, "edit").deps
    id = deployment.submit([{"id": node, "deps": deps, "checks": ["true"]} for node, deps in chain.items()])
    deployment.seconds(id)
    events = queries.events_after(deployment.store, id)[1]
    ends = [event.at for event in events if event.kind == "done" and event.subtask_id in chain]
    ours = median(later - earlier for earlier, later in pairwise(ends[2:]))
    sandbox = median(event.data["seconds"] for event in events if event.kind == "check")
    bare = _bare_git(git, rig.folder)
    return (
        f"One edit in 20,000 files: {ours:.2f} s, which is {(ours - empty - sandbox) / bare:.2f} times bare git's "
        f"{bare:.2f} s, after {empty:.3f} s for an empty node and {sandbox:.3f} s for the sandbox"
    )


def _bare_git(origin: Git, folder: Path) -> float:
    """The same steps: a clean checkout, the edit as a commit and a pack, a second clean checkout, and the merge."""
    work, check = (Git(folder / name, ISOLATED) for name in ("work", "check"))
    for name in ("work", "check"):
        origin.run("worktree", "add", "--detach", str(folder / name))
    head, times = origin.text("rev-parse", "HEAD"), []
    for number in range(12):
        started = time.monotonic()
        for checkout in (work, check):
            checkout.run("reset", "--hard", head)
            checkout.run("clean", "-ffdx")
        (folder / "work" / f"edit{number}.txt").write_text("edit")
        work.run("add", "--all")
        work.run("commit", "-m", "Edit")
        work.run("pack-objects", "--revs", "--stdout", stdin=f"HEAD\n^{head}\n".encode())
        check.run("merge", work.text("rev-parse", "HEAD"))
        head = check.text("rev-parse", "HEAD")
        times.append(time.monotonic() - started)
    return median(times[3:])


def long_agent(rig: Rig) -> str:
    os.environ["TIERWORK_TIERS__LOW__MAX_TURNS"] = str(LONG_AGENT_TURNS)
    deployment = deployments.embedded(rig)
    deployment(graphs.chain(10))
    store, spans = deployment.store, []

    def timed(run: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        started = time.time()
        try:
            return run(*args, **kwargs)
        finally:
            if kwargs["write"]:
                spans.append((started, time.time() - started))

    store.run = partial(timed, store.run)
    deployment.seconds(id := deployment.submit([{"id": "long"}]))
    messages = conversations.transcript(store, id, "long")
    sizes, seconds = [], []
    for forty_turns in (messages[1:82], messages[-83:-2]):
        stored = ([one.content, one.notes.model_dump(exclude_unset=True)] for one in forty_turns)
        sizes.append(mean(len(json.dumps(one)) for one in stored))
        seconds.append(sum(took for at, took in spans if forty_turns[0].at <= at < forty_turns[-1].at))
    return (
        f"An agent of {len(messages) // 2} turns, its last 40 against its first 40: "
        f"{sizes[1] / sizes[0]:.2f} times the storage, {seconds[1] / seconds[0]:.2f} times the database time"
    )


def start_up(rig: Rig) -> str:
    deployment = deployments.without_workers(rig)
    commands = {
        "--help": ["--help"],
        "submit": ["submit", "Tidy", "--workspace", deployment.workspace],
        "status": ["status"],
    }
    loads_sdk = [
        name for name, words in commands.items() if b" anthropic\n" in _python("-X", "importtime", TIERWORK, *words)[1]
    ]
    ratio = median(_python(TIERWORK, "status")[0] / _python("-c", "import sqlalchemy.orm")[0] for _ in range(9))
    loaders = ", ".join(loads_sdk) or "none of `--help`, `status` and `submit`"
    return f"`status` takes {ratio:.2f} times a bare import of sqlalchemy.orm; the SDK is loaded by {loaders}"


def _python(*arguments: str | Path) -> tuple[float, bytes]:
    started = time.monotonic()
    errors = subprocess.run([sys.executable, *arguments], check=True, capture_output=True).stderr
    return time.monotonic() - started, errors
