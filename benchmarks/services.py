"""What services cost: the time that each adds to a command, and a job on a Django application with PostgreSQL."""

import argparse
import os
import subprocess
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from support.checks import workdir_at
from support.processes import Postgres

from benchmarks import projects
from benchmarks.rig import spread
from benchmarks.toolchains import DJANGO
from tierwork.workers.runtime.machine_tools import on_machine
from tierwork.workers.runtime.servers import KINDS
from tierwork.workers.runtime.workdir import Workdir

APPLICATION = {
    ".gitignore": ".venv\nuv.lock\n__pycache__\n",
    "pyproject.toml": """\
[project]
name = "shop"
version = "1"
requires-python = ">=3.11"
dependencies = ["django==5.2.*", "dj-database-url", "psycopg[binary]"]
""",
    "tierwork.toml": """\
[job.services.db]
kind = "postgres"

[job.env]
DATABASE_URL = "postgresql://postgres@127.0.0.1/postgres"
""",
    "settings.py": """\
import dj_database_url

DATABASES = {"default": dj_database_url.config()}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
INSTALLED_APPS = ["shop"]
""",
    "shop/__init__.py": "",
    "shop/models.py": """\
from django.db import models


class Order(models.Model):
    total = models.IntegerField()
""",
    "shop/test_orders.py": """\
from django.test import TestCase

from shop.models import Order


def story(self):
    for total in range(20):
        Order.objects.create(total=total)
        self.assertEqual(Order.objects.filter(total__lte=total).count(), total + 1)


Orders = type("Orders", (TestCase,), {f"test_{number}": story for number in range(TESTS)})
""",
}


def time_added(kind: str, checkout: Path, repeats: int) -> str:
    def seconds(workdir: Workdir) -> float:
        started = time.monotonic()
        if (result := workdir.run("true")).exit_code:
            raise RuntimeError(result.output)
        return time.monotonic() - started

    with workdir_at(checkout) as plain, workdir_at(checkout, services={"db": {"kind": kind}}) as served:
        seconds(plain)
        first = seconds(served)
        added = [seconds(served) - seconds(plain) for _ in range(repeats)]
    return f"{kind} adds {spread(added, 2)} s to a command. A machine's first such command takes {first:.1f} s."


def job_against_by_hand(clone: Path, tests: int, repeats: int) -> str:
    """By hand, the server is running already and does not sync to disk. Each job is the first on its machine."""
    for name, text in APPLICATION.items():
        (clone / name).parent.mkdir(parents=True, exist_ok=True)
        (clone / name).write_text(text.replace("TESTS", str(tests)))
    git = ["git", "-C", str(clone), "-c", "user.name=User", "-c", "user.email=user@example.com"]
    for step in ("init", "--quiet"), ("add", "."), ("commit", "--quiet", "-m", "Open the shop"):
        subprocess.run([*git, *step], check=True)
    server = Postgres()
    try:
        os.environ["DATABASE_URL"] = server.new_database()
        rounds = [projects._round(clone, DJANGO, hand_first=n % 2 == 0, events=False) for n in range(repeats)]
    finally:
        server.remove()
    by_hand = [one.setup_seconds + one.check_seconds for one in rounds]
    ratios = [one.first.seconds / seconds for one, seconds in zip(rounds, by_hand, strict=True)]
    return f"With {tests:,} tests, a job takes {spread(ratios, 2)} times the {median(by_hand):.1f} s by hand."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3, help="rounds of the job; 0 leaves it out")
    parser.add_argument("--tests", type=int, default=500, help="the size of the application's suite")
    arguments = parser.parse_args()
    for name in ("PYTHONDONTWRITEBYTECODE", "VIRTUAL_ENV"):  # as in a user's shell
        os.environ.pop(name, None)
    with TemporaryDirectory() as folder:
        os.environ["TIERWORK_HOME"] = f"{folder}/home"
        (checkout := Path(folder, "checkout")).mkdir()
        for kind in (name for name, kind in KINDS.items() if on_machine(kind.package)):
            print(time_added(kind, checkout, 9), flush=True)
        if arguments.repeats:
            print(job_against_by_hand(Path(folder, "shop"), arguments.tests, arguments.repeats))


if __name__ == "__main__":
    main()
