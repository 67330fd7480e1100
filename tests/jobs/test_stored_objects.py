"""What a project's files cost in the database, and what agents are told about their checkout."""

import random
import sqlite3
from contextlib import closing

import pytest
from support.model import bash, write
from support.user import subtask

pytestmark = pytest.mark.slow

MEGABYTE = 1_000_000


def stored(user):
    """Megabytes of git objects."""
    [file] = user.home.glob("*.db")
    with closing(sqlite3.connect(file)) as database:
        sizes = [
            database.execute(f"SELECT total(length(data)) FROM {name}").fetchone() for name in ("chunk", "packpart")
        ]
    return round(sum(size for (size,) in sizes) / MEGABYTE)


def test_files_are_stored_once_and_freed_with_the_last_job_that_needs_them(user, model):
    for number in range(3):
        (user.workspace / f"photo-{number}").write_bytes(random.Random(number).randbytes(MEGABYTE))
    user.commit({})
    model.script("A", write("a.txt"))
    first = user.run(subtask("A"))
    assert stored(user) == 3

    user.commit({"README.md": "# A better shop\n"})
    waiting = user("run", "--plan", user.plan(subtask("B")))
    assert stored(user) == 3

    user("gc", "--days", "0")
    assert user("status", first.id).code == 2
    model.script("B", write("b.txt"))
    user("approve", waiting.id)
    assert user("resume", waiting.id)["state"] == "succeeded"

    user("gc", "--days", "0")
    assert stored(user) == 0


def test_a_file_that_every_turn_rebuilds_is_not_kept_for_every_turn(user, model):
    model.script("A", *(bash(f"head -c {MEGABYTE + turn} /dev/urandom > bundle.bin") for turn in range(5)))
    job = user.run(subtask("A", review="never"))
    assert user.git("cat-file", "-s", f"{job['branch']}:bundle.bin") == f"{MEGABYTE + 4}\n"
    assert stored(user) == 2  # as the agent's work, and as the accepted change


def test_agents_are_told_when_there_is_no_history_and_cannot_change_a_submodule(user, model):
    user.git("clone", ".", user.folder / "library")
    user.git("-c", "protocol.file.allow=always", "submodule", "add", "../library", "vendor")
    user.commit({})
    model.script("A", write("vendor/new.txt"), write("a.txt"))
    job = user.run(subtask("A", checks=["grep Shop vendor/README.md"]), history=0)
    last = model.of("A")[-1]
    assert "none of the project's git history" in last.prompt
    assert "read-only:\n- vendor" in last.prompt
    assert "is in a submodule" in str(model.of("A")[1].results)
    assert user.git("diff", "--name-only", "main", job["branch"]) == "a.txt\n"
