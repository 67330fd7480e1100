"""A database as each released schema left it, in the middle of a job."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest


@pytest.mark.parametrize("dump", sorted(Path(__file__).with_name("data").glob("*.sql")), ids=lambda dump: dump.stem)
def test_a_job_of_an_earlier_release_goes_on_from_its_last_reply(user, model, dump):
    with closing(sqlite3.connect(user.folder / "old.db")) as database:
        database.executescript(dump.read_text().replace("{folder}", str(user.folder)))
    user.env["TIERWORK_DATABASE_URL"] = f"sqlite:///{user.folder}/old.db"
    (id,) = (job["job"] for job in user("status")["jobs"])

    user("answer", id, "Q-001", "Euros")
    job = user("resume", id)

    assert (job["state"], job.states) == ("succeeded", {"A": "done", "B": "done"})
    assert len(model.calls) == 1
    assert user("apply", id)["paths"] == ["a.txt", "b.txt"]
    assert user("doctor", "--deep").code == 0
