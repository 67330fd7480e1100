"""The peak memory of each command on a large repository, and what a second job adds to the database."""

import json
import os
import random
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import psutil

from benchmarks.deployments import TIERWORK
from benchmarks.rig import Rig
from tierwork.orchestrator.git.command import ISOLATED, Git

MB = 1_000_000
FILES, FILE_BYTES = 2_000, 100_000


class Measured:
    """A `tierwork` command under GNU time, which gives the peak of its largest process, git's included."""

    def __init__(self, workspace: Path, *arguments: str) -> None:
        self._name, self._report = arguments[0], workspace.with_name(f"{arguments[0]}.peak")
        command = ["time", "--format=%M", f"--output={self._report}", TIERWORK, *arguments]
        self._process = psutil.Popen(command, cwd=workspace, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        self.output = b""

    def stop(self) -> None:
        if self._process.poll() is None:
            for child in self._process.children():
                child.terminate()
            self._process.wait()

    def peak_mb(self) -> float:
        """Waits for the command to end."""
        self.output, _ = self._process.communicate()
        if self._process.returncode:
            raise RuntimeError(f"`tierwork {self._name}` failed:\n{self.output.decode()[-3000:]}")
        return int(self._report.read_text()) * 1024 / MB


def measure(rig: Rig) -> str:
    workspace, plan, database = rig.folder / "large", rig.folder / "plan.json", rig.folder / "tierwork.db"
    _generate(workspace)
    plan.write_text(json.dumps({"subtasks": [{"id": "edit", "brief": "Add a file.", "checks": ["test -f edit.txt"]}]}))
    job = ["--plan", str(plan), "--yes"]
    peaks = {"run": Measured(workspace, "run", *job).peak_mb()}

    # The fleet starts with nothing stored and nothing cached.
    os.environ["TIERWORK_HOME"] = str(rig.folder / "fleet")
    os.environ |= {"TIERWORK_BROKER_URL": rig.redis(), "TIERWORK_DATABASE_URL": f"sqlite:///{database}"}
    submit = Measured(workspace, "submit", *job, "--json")
    peaks["submit"] = submit.peak_mb()
    worker = Measured(workspace, "worker")
    rig.callback(worker.stop)
    id = json.loads(submit.output)["job"]
    peaks["wait"] = Measured(workspace, "wait", id, "--timeout", "600").peak_mb()
    peaks["diff"] = Measured(workspace, "diff", id).peak_mb()
    after_one = _used_mb(database)
    subprocess.run([TIERWORK, "run", *job], cwd=workspace, check=True, capture_output=True)
    growth = _used_mb(database) - after_one
    worker.stop()
    peaks["worker"] = worker.peak_mb()
    rows = [
        ["", *(f"`{name}`" for name in peaks), "Database after one job", "Added by a second"],
        ["MB", *(f"{peak:.0f}" for peak in peaks.values()), f"{after_one:.1f}", f"{growth:.1f}"],
    ]
    header, figures = (f"| {' | '.join(row)} |" for row in rows)
    return "\n".join([header, "|---" * len(rows[0]) + "|", figures])


def _generate(workspace: Path) -> None:
    """The files are random bytes, so that git cannot compress them."""
    generator = random.Random(0)
    for number in range(FILES):
        file = workspace / f"{number // 50}/{number}.bin"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(generator.randbytes(FILE_BYTES))
    git = Git(workspace, ISOLATED)
    # The files go straight into a pack, as they are in a clone.
    for command in ("init -b main", "-c core.bigFileThreshold=1 -c core.compression=0 add .", "commit -m Files"):
        git.run(*command.split())


def _used_mb(database: Path) -> float:
    with closing(sqlite3.connect(database)) as connection:
        pages, free, size = (
            int(connection.execute(f"PRAGMA {name}").fetchone()[0])
            for name in ("page_count", "freelist_count", "page_size")
        )
    return (pages - free) * size / MB
