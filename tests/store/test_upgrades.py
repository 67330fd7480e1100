"""Databases that a release left in the middle of a job. Each dump in data/ was made by that release's own code."""

import hashlib
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic import command, config
from support.records import open_store

from tierwork.orchestrator.store.db import MIGRATIONS, connect
from tierwork.orchestrator.store.tables import Attempt

# The `digest` of each request that the release had under way when it was killed.
INTERRUPTED_CALLS = {
    "A": "5ff3b7e9db00e181521ac03c45eb3fe4b8f23a65d9a371327ee8e289358f4d88",
    "review of B": "e2116adc67ce5e68a8bc0d51b006dc976245d1e3a7a6c49a0f66f654aa69b7e5",
}


def restore(user, name):
    """Returns the id of the dump's job."""
    dump = (Path(__file__).with_name("data") / name).read_text(encoding="utf-8")
    with closing(sqlite3.connect(user.folder / "old.db")) as database:
        database.executescript(dump.replace("{folder}", str(user.folder)))
        database.executescript("UPDATE worker SET seen_at = 0")  # long silent, whatever this machine's clock says
    user.env["TIERWORK_DATABASE_URL"] = f"sqlite:///{user.folder}/old.db"
    (id,) = (job["job"] for job in user("status")["jobs"])
    return id


def digest(call):
    sent = [call.body[key] for key in ("system", "tools", "messages")]
    return hashlib.sha256(json.dumps(sent, sort_keys=True).encode()).hexdigest()


@pytest.mark.parametrize("dump", ["0001.sql", "0002.sql"])
def test_a_waiting_job_of_an_earlier_release_goes_on_from_its_last_reply(user, model, dump):
    id = restore(user, dump)

    user("answer", id, "Q-001", "Euros")
    job = user("resume", id)

    assert (job["state"], job.states) == ("succeeded", {"A": "done", "B": "done"})
    assert len(model.calls) == 1
    assert user("apply", id)["paths"] == ["a.txt", "b.txt"]
    assert user("doctor", "--deep").code == 0


def test_a_job_of_an_earlier_release_is_delivered_with_the_commit_id_that_it_had(user):
    id = restore(user, "0001.sql")
    with closing(sqlite3.connect(user.folder / "old.db")) as database:  # as if it began in a repository with no commit
        database.executescript("UPDATE job SET source = json_set(source, '$.is_repository', json('true'))")

    assert user.git("rev-parse", user("wait", id)["branch"]) == "2c231f6828206d67e1d2fad151fc604c46c42996\n"


def test_the_branch_of_an_earlier_releases_job_can_be_updated(user):
    id, head = restore(user, "0001.sql"), user.git("rev-parse", "HEAD").strip()
    with closing(sqlite3.connect(user.folder / "old.db")) as database:
        changed = f"json_set(source, '$.is_repository', json('true'), '$.head', '{head}')"
        database.executescript(f"UPDATE job SET source = {changed}")
    user("answer", id, "Q-001", "Euros")
    job = user("resume", id)
    user.commit({"new.txt": "On main\n"})

    updated = user("update", id, "--onto", "main")

    assert (updated["state"], updated["branch"]) == ("succeeded", job["branch"])
    assert updated["evidence"]["passed"] == job["evidence"]["passed"] != []
    assert {"a.txt", "b.txt", "new.txt"} <= user.delivered(updated).keys()


def test_a_killed_job_of_an_earlier_release_repeats_only_its_interrupted_calls_word_for_word(user, model):
    id = restore(user, "0001-killed.sql")

    job = user("resume", id)

    assert (job["state"], job.states) == ("succeeded", {"A": "done", "B": "done"})
    *repeated, final_review = model.calls
    assert sorted((call.speaker, digest(call)) for call in repeated) == sorted(INTERRUPTED_CALLS.items())
    assert final_review.speaker == "review of @final"
    assert (job.attempts("A"), job.attempts("B")) == (["low rejected", "low lost", "low accepted"], ["low accepted"])
    assert user("apply", id)["paths"] == ["a.txt", "b.txt", "draft.txt"]
    assert (user.workspace / "a.txt").read_text() == "once\n"


def test_old_attempts_that_say_nothing_about_their_tier_are_marked_inconclusive(database_url):
    attempts = [
        ("rejected", "the reviewer gave no verdict: it ran out of turns.", True),
        ("rejected", "the API refused the request to a-model: bad request.", True),
        ("rejected", "its reply could not be parsed.", True),
        ("rejected", "`pytest` failed: its reply could not be parsed.", False),
        ("promoted", "the linter gave no verdict: this is too hard.", False),
        ("accepted", None, False),
        (None, None, False),
    ]
    engine = connect(database_url)
    with engine.begin() as connection:
        alembic = config.Config(attributes={"connection": connection})
        alembic.set_main_option("script_location", str(MIGRATIONS))
        command.upgrade(alembic, "0001")
        empty = dict.fromkeys(("order", "charter", "settings", "route"), "{}")
        insert(connection, "job", id="job", source=json.dumps({"path": "shop", "is_repository": False}), **empty)
        insert(connection, "subtask", job_id="job", id="A", spec="{}")
        for number, (outcome, reason, _) in enumerate(attempts):
            insert(connection, "attempt", job_id="job", subtask_id="A", number=number, outcome=outcome, reason=reason)
    engine.dispose()

    store = open_store(database_url)

    marked = sa.select(Attempt.outcome, Attempt.reason, Attempt.inconclusive).order_by(Attempt.number)
    assert store.run(lambda tx: tx.execute(marked).all(), write=False) == attempts
    store.engine.dispose()


def insert(connection, name, **values):
    """Adds a row to the table as the database has it now. The other required columns get empty values."""
    table = sa.Table(name, sa.MetaData(), autoload_with=connection)
    required = {column.name: column.type.python_type() for column in table.columns if not column.nullable}
    connection.execute(table.insert().values(required | values))
