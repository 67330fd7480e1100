"""Times a job on real projects against the same work by hand, and measures memory on a large repository."""

import argparse
import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median

from benchmarks import memory
from benchmarks.deployments import TIERWORK
from benchmarks.rig import Rig, spread
from benchmarks.toolchains import NPM, SUBTASKS, UV, Toolchain
from tierwork.orchestrator import Client
from tierwork.orchestrator.model.states import EventKind


@dataclass(frozen=True)
class Job:
    seconds: float
    setups: int
    checks: int


@dataclass(frozen=True)
class Round:
    setup_seconds: float  # by hand
    check_seconds: float  # by hand
    first: Job
    second: Job


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--commander", type=Path, metavar="CLONE", help="a clone of tj/commander.js")
    parser.add_argument("--click", type=Path, metavar="CLONE", help="a clone of pallets/click")
    parser.add_argument("--memory", action="store_true", help="measure memory on a generated repository")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--no-suite", action="store_true", help="run only the subtasks' own checks, on both sides")
    parser.add_argument("--events", action="store_true", help="print when each event of a job happened")
    arguments = parser.parse_args()
    clones = [(clone, kind) for clone, kind in ((arguments.commander, NPM), (arguments.click, UV)) if clone]
    if not clones and not arguments.memory:
        parser.error("give --commander, --click or --memory")
    # As in a user's shell, Python keeps its bytecode, and no other project's environment is active.
    for name in ("PYTHONDONTWRITEBYTECODE", "VIRTUAL_ENV"):
        os.environ.pop(name, None)
    if clones:
        print("| Project | By hand, s: setup + checks | Job, s | Job against by hand | Checks run ", end="")
        print("| Second job, s | Its setups |\n" + "|---" * 7 + "|", flush=True)
    for clone, toolchain in clones:
        chosen, numbers = replace(toolchain, suite=None) if arguments.no_suite else toolchain, range(arguments.repeats)
        _print_row(clone, [_round(clone, chosen, hand_first=n % 2 == 0, events=arguments.events) for n in numbers])
    if arguments.memory:
        with Rig() as rig:
            print(f"\n{memory.measure(rig)}")


def _round(clone: Path, toolchain: Toolchain, *, hand_first: bool, events: bool) -> Round:
    """Each side has a fresh clone and an empty package cache. The second job leaves out the suite, to save time."""
    with Rig() as rig:
        _run([sys.executable, "-c", "import tierwork.cli.main, tierwork.workers.worker"], rig.folder, {})  # compiles it
        ours, theirs = rig.folder / "job", rig.folder / "by-hand"
        for folder in (ours, theirs):
            subprocess.run(["git", "clone", "--quiet", clone, folder], check=True)
        if hand_first:
            by_hand = _by_hand(theirs, toolchain)
        first = _job(ours, toolchain, events=events)
        if not hand_first:
            by_hand = _by_hand(theirs, toolchain)
        return Round(*by_hand, first, _job(ours, replace(toolchain, suite=None), events=events))


def _by_hand(clone: Path, toolchain: Toolchain) -> tuple[float, float]:
    """The seconds of one setup, and of the checks that the job has to run."""
    caches = {name: str(clone.with_name(name)) for name in ("npm_config_cache", "UV_CACHE_DIR")}

    # A job's checks are offline, and get no extra certificates, which node would read at every start.
    offline = caches | {"NODE_EXTRA_CA_CERTS": ""}

    def seconds(command: str | None, variables: dict[str, str] = offline) -> float:
        if not command:
            return 0
        started = time.monotonic()
        _run(["sh", "-c", command], clone, variables)
        return time.monotonic() - started

    setup, checks = seconds(toolchain.setup, caches), seconds(toolchain.suite)
    for number in range(SUBTASKS):
        for path, text in toolchain.files_of(number).items():
            (clone / path).write_text(text)
        checks += seconds(toolchain.check_of(number))
    return setup, checks + sum(map(seconds, [toolchain.suite, *map(toolchain.check_of, range(SUBTASKS))]))


def _job(clone: Path, toolchain: Toolchain, *, events: bool) -> Job:
    """From the start of `tierwork run` to its exit, with the branch delivered."""
    plan = clone.with_name("plan.json")
    plan.write_text(json.dumps(toolchain.plan()))
    same_tools = {"TIERWORK_SANDBOX__INSTALL_TOOLS": "false"}  # as by hand, also where a project asks for others
    started = time.monotonic()
    status = json.loads(_run([TIERWORK, "run", "--plan", str(plan), "--yes", "--json"], clone, same_tools))
    seconds = time.monotonic() - started
    delivered = _run(["git", "diff", "--name-only", "HEAD", status["branch"]], clone, {}).split()
    if set(delivered) != {path for number in range(SUBTASKS) for path in toolchain.files_of(number)}:
        raise RuntimeError(f"The job delivered other files than it should: {delivered}")
    log = Client().events(status["job"])
    if events:
        print(*(f"{one.time} {one.subtask or ''} {one.event}: {one.text}" for one in log), f"{seconds:.1f} s", sep="\n")
    checks = [one for one in log if one.event == EventKind.CHECK and not one.data["reused"]]
    if failed := [one for one in checks if one.data["exit_code"]]:
        raise RuntimeError(f"In the job, {failed[0].text}:\n{failed[0].data['output']}")
    return Job(seconds, sum(one.event == EventKind.SETUP for one in log), len(checks))


def _run(command: list[str], folder: Path, variables: dict[str, str]) -> str:
    environment = os.environ | variables
    done = subprocess.run(
        command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    if done.returncode:
        raise RuntimeError(f"{' '.join(command)} failed:\n{done.stdout[-3000:]}{done.stderr[-3000:]}")
    return done.stdout


def _print_row(clone: Path, rounds: list[Round]) -> None:
    cells = [
        f"{clone.resolve().name} at {_run(['git', 'rev-parse', '--short=7', 'HEAD'], clone, {}).strip()}",
        f"{median(one.setup_seconds for one in rounds):.1f} + {median(one.check_seconds for one in rounds):.1f}",
        spread([one.first.seconds for one in rounds], 1),
        spread([one.first.seconds / (one.setup_seconds + one.check_seconds) for one in rounds], 2),
        str(max(one.first.checks for one in rounds)),
        spread([one.second.seconds for one in rounds], 1),
        str(max(one.second.setups for one in rounds)),
    ]
    print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
