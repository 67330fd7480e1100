"""Times a job that changes one leaf package of a monorepo against the whole suite by hand."""

import argparse
import json
import subprocess
import time
from pathlib import Path

from benchmarks.deployments import TIERWORK
from benchmarks.rig import Rig, spread

PACKAGES = ["core", *(f"leaf{number}" for number in range(7))]
CHECK = "python3 -m unittest"
TEST = "import time, unittest\n\nclass Test(unittest.TestCase):\n    def test(self):\n        time.sleep(5)\n"
CHANGE = {"id": "A", "run": "echo 'RATE = 1' > leaf0/rates.py", "outputs": ["leaf0/rates.py"], "review": "never"}


def _write(clone: Path) -> None:
    """Each package's tests take five seconds, and every leaf needs `core`."""
    settings = ""
    for name in PACKAGES:
        (clone / name).mkdir(parents=True)
        (clone / name / "test_it.py").write_text(TEST)
        settings += f'[[job.packages]]\npath = "{name}"\nchecks = ["{CHECK}"]\nneeds = ["core"]\n'
    (clone / "tierwork.toml").write_text(settings)
    clone.with_name("plan.json").write_text(json.dumps({"subtasks": [CHANGE]}))


def _seconds(command: list[str], folder: Path) -> float:
    started = time.monotonic()
    subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, check=True)
    return time.monotonic() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    ratios = []
    for _ in range(parser.parse_args().repeats):
        with Rig() as rig:
            _write(clone := rig.folder / "shop")
            by_hand = sum(_seconds(CHECK.split(), clone / name) for name in PACKAGES)
            ratios.append(_seconds([TIERWORK, "run", "--plan", "../plan.json", "--yes"], clone) / by_hand)
    print(f"A change to one of {len(PACKAGES)} packages takes {spread(ratios, 2)} of the whole suite's time.")


if __name__ == "__main__":
    main()
