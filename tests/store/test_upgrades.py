"""Databases that a release left in the middle of a job. Each dump in data/ was made by that release's own code."""

import hashlib
import json
import lzma
import sqlite3
import subprocess
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic import command, config
from support.model import bash, finish, write
from support.records import open_store

from tierwork.orchestrator import Client
from tierwork.orchestrator.model.commands import Origin
from tierwork.orchestrator.store.db import MIGRATIONS, connect
from tierwork.orchestrator.store.tables import Attempt, Job, Message, Subtask

DATA = Path(__file__).with_name("data")

# The `digest` of each request that the release had under way when it was killed.
INTERRUPTED_CALLS = {
    "A": "5ff3b7e9db00e181521ac03c45eb3fe4b8f23a65d9a371327ee8e289358f4d88",
    "review of B": "e2116adc67ce5e68a8bc0d51b006dc976245d1e3a7a6c49a0f66f654aa69b7e5",
}
GIVE_WEB_FETCH = """
    UPDATE message
    SET notes = json_insert(notes, '$.tools[#]', json('{"type":"web_fetch_20260318","name":"web_fetch"}'))
    WHERE json_extract(notes, '$.opening')
"""


@pytest.fixture
def restore(user, database_url, tmp_path):
    """Loads a dump, changed by these SQLite statements, into a database that still has the dump's schema."""

    def load(name, *changes):
        content = (DATA / name).read_bytes()
        dump = (lzma.decompress(content) if name.endswith(".xz") else content).decode()
        with closing(sqlite3.connect(file := tmp_path / "dump.db")) as database:
            database.executescript(dump.replace("{folder}", str(user.folder)))
            for change in ("UPDATE worker SET seen_at = 0", *changes):  # long silent, whatever the clock says
                database.executescript(change)
            ids = [id for (id,) in database.execute("SELECT id FROM job")]
        if database_url.startswith("sqlite"):
            file.rename(sa.make_url(database_url).database)
        else:
            copy_rows(file, database_url)
        user.env["TIERWORK_DATABASE_URL"] = database_url
        return ids

    return load


@pytest.fixture
def varied_jobs(user, restore):
    """By name, what the release's `status --json` said of each job. The user's repository is as it was then."""
    restore("0002-varied.sql.xz")
    history = (DATA / "0002-varied.git-export").read_bytes()
    subprocess.run(["git", "fast-import", "--force", "--quiet"], input=history, cwd=user.workspace, check=True)
    user.git("reset", "--hard")
    return json.loads((DATA / "0002-varied.json").read_text(encoding="utf-8").replace("{folder}", str(user.folder)))


@contextmanager
def with_schema(database_url, revision):
    engine = connect(database_url)
    with engine.begin() as connection:
        alembic = config.Config(attributes={"connection": connection})
        alembic.set_main_option("script_location", str(MIGRATIONS))
        command.upgrade(alembic, revision)
        yield connection
    engine.dispose()


def copy_rows(file, postgres_url):
    with sa.create_engine(f"sqlite:///{file}", poolclass=sa.NullPool).connect() as source:
        tables = sa.MetaData()
        tables.reflect(source)
        with with_schema(postgres_url, source.scalar(sa.text("SELECT version_num FROM alembic_version"))) as target:
            for table in tables.sorted_tables:
                if table.name != "alembic_version" and (rows := source.execute(table.select()).mappings().all()):
                    target.execute(table.insert(), rows)
            target.execute(sa.text("SELECT setval(pg_get_serial_sequence('event', 'id'), max(id)) FROM event"))


def stored(database_url, query):
    """Opening the store migrates it."""
    store = open_store(database_url)
    rows = store.run(lambda tx: tx.all(query), write=False)
    store.engine.dispose()
    return rows


def released_part(now, then):
    """A later release may add fields to a document, at any depth."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: released_part(now[key], then[key]) for key in then if key in now}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(released_part, now, then))
    return now


def digest(call):
    sent = [call.body[key] for key in ("system", "tools", "messages")]
    return hashlib.sha256(json.dumps(sent, sort_keys=True).encode()).hexdigest()


@pytest.mark.slow
@pytest.mark.parametrize("dump", ["0001.sql", "0002.sql", "0005.sql"])
def test_a_waiting_job_of_an_earlier_release_goes_on_from_its_last_reply(user, model, restore, dump):
    (id,) = restore(dump)

    user("answer", id, "Q-001", "Euros")
    job = user("resume", id)

    assert (job["state"], job.states) == ("succeeded", {"A": "done", "B": "done"})
    assert len(model.calls) == 1
    assert user("apply", id)["paths"] == ["a.txt", "b.txt"]
    assert user("doctor", "--deep").code == 0


@pytest.mark.slow
def test_a_job_of_an_earlier_release_is_delivered_with_the_commit_id_that_it_had(user, restore):
    # As if it began in a repository with no commit.
    (id,) = restore("0001.sql", "UPDATE job SET source = json_set(source, '$.is_repository', json('true'))")

    assert user.git("rev-parse", user("wait", id)["branch"]) == "2c231f6828206d67e1d2fad151fc604c46c42996\n"


@pytest.mark.slow
def test_the_branch_of_an_earlier_releases_job_can_be_updated(user, restore):
    head = user.git("rev-parse", "HEAD").strip()
    changed = f"json_set(source, '$.is_repository', json('true'), '$.head', '{head}')"
    (id,) = restore("0001.sql", f"UPDATE job SET source = {changed}")
    user("answer", id, "Q-001", "Euros")
    job = user("resume", id)
    user.commit({"new.txt": "On main\n"})

    updated = user("update", id, "--onto", "main")

    assert (updated["state"], updated["branch"]) == ("succeeded", job["branch"])
    assert updated["evidence"]["passed"] == job["evidence"]["passed"] != []
    assert {"a.txt", "b.txt", "new.txt"} <= user.delivered(updated).keys()


@pytest.mark.slow
def test_a_killed_job_of_an_earlier_release_repeats_only_its_interrupted_calls_word_for_word(user, model, restore):
    (id,) = restore("0001-killed.sql")

    job = user("resume", id)

    assert (job["state"], job.states) == ("succeeded", {"A": "done", "B": "done"})
    *repeated, final_review = model.calls
    assert sorted((call.speaker, digest(call)) for call in repeated) == sorted(INTERRUPTED_CALLS.items())
    assert final_review.speaker == "review of @final"
    assert (job.attempts("A"), job.attempts("B")) == (["low rejected", "low lost", "low accepted"], ["low accepted"])
    assert user("apply", id)["paths"] == ["a.txt", "b.txt", "draft.txt"]
    assert (user.workspace / "a.txt").read_text() == "once\n"


@pytest.mark.slow
def test_each_job_of_the_last_release_has_the_status_that_it_had_and_opens_whole(user, varied_jobs):
    for name, then in varied_jobs.items():
        id = then["job"]
        assert released_part(user("status", id), then) == then, name
        for arguments in (["report", id], ["log", id], ["plan", "show", id], ["diff", id]):
            assert user.shell(*arguments).code == 0, (name, arguments)
    assert user("doctor", "--deep").code == 0


@pytest.mark.slow
def test_a_task_that_waited_for_approval_runs_with_its_commands(user, model, varied_jobs):
    id = varied_jobs["approval"]["job"]
    model.script("*", lambda call: write(f"{call.speaker}.txt"))

    user("approve", id)
    job = user("resume", id)

    assert job["state"] == "succeeded"
    assert job["evidence"]["passed"] == ["echo planned", "make test", "true"]
    assert job["evidence"]["already_failing"] == ["make lint"]
    assert {event["command"] for event in user.events(id, "setup")} == {"echo given"}


@pytest.mark.slow
def test_a_task_with_an_edited_plan_goes_on_with_the_users_check(user, model, varied_jobs):
    id = varied_jobs["edited plan"]["job"]
    model.interject("B", write("B.txt"))

    user("answer", id, "Q-001", "Euros")
    job = user("resume", id)

    assert job["state"] == "succeeded"
    assert "test -f B.txt" in job["evidence"]["proven_by"]


@pytest.mark.slow
def test_a_task_that_was_killed_mid_turn_goes_on_from_that_turn(user, model, varied_jobs):
    job = user("resume", varied_jobs["killed"]["job"])

    assert job["state"] == "succeeded"
    assert [call.turn for call in model.of("T-1")] == [3]
    assert user.delivered(job)["T-1.txt"] == "once\n"


@pytest.mark.slow
def test_an_update_that_waited_in_its_resolver_ends_in_a_merge_commit(user, model, varied_jobs):
    id, branch = varied_jobs["update"]["job"], varied_jobs["own plan"]["branch"]
    parents = user.git("rev-parse", branch, "main").split()
    model.interject("resolve-conflicts", bash("echo 9 > price.txt"), finish())

    user("answer", id, "Q-001", "Nine")
    job = user("resume", id)

    assert (job["state"], job["branch"]) == ("succeeded", branch)
    assert user.git("log", "-1", "--format=%P", branch).split() == parents


def test_old_jobs_are_found_by_their_words_and_their_person(database_url, varied_jobs):
    client = Client(_store=open_store(database_url))

    for job in client.jobs(100):
        assert job in client.jobs(100, words=job.task.upper(), by=job.by)
    assert not client.jobs(words="sesame")


def test_each_subtask_gets_its_kind(database_url, varied_jobs):
    subtasks = stored(database_url, sa.select(Subtask))

    def kinds(name):
        return {one.id: one.kind for one in subtasks if one.job_id == varied_jobs[name]["job"] and not one.is_step}

    assert kinds("split") == {"A": "agent", "B": "command", "p": "part", "q": "part"}
    assert kinds("repair")["repair-1"] == "repair"
    assert kinds("update") == {"resolve-conflicts": "resolver"}


def test_each_check_gets_its_origin(database_url, varied_jobs):
    jobs = {job.id: job for job in stored(database_url, sa.select(Job))}

    def origin(name, command):
        return {one.command: one.origin for one in jobs[varied_jobs[name]["job"]].commands.checks}[command]

    assert origin("found commands", "make test") == Origin.PROJECT
    assert origin("found commands", "test -f A.txt") == Origin.PLANNER
    assert origin("follow-up", "test -f A.txt") == Origin.EARLIER_JOB
    assert origin("repair", "test -f B.txt") == Origin.OPTION
    assert origin("own plan", "grep -qx 9 price.txt") == Origin.USER_PLAN
    assert origin("edited plan", "test -f B.txt") == Origin.USER_PLAN
    assert origin("edited plan", "make lint") == Origin.PROJECT


def test_a_dropped_check_that_the_user_put_back_in_the_plan_stays_binding(database_url, restore):
    dropped = """UPDATE job SET found = '{"dropped": ["lint"]}'"""
    restore("0002.sql", dropped, "UPDATE job SET charter = json_insert(charter, '$.checks[#]', 'lint')")

    (job,) = stored(database_url, sa.select(Job))

    assert job.commands.binding(["lint"]) == ["lint"]


@pytest.mark.parametrize(("stage", "excuses"), [("plan", True), ("approval", True), ("work", False)])
def test_a_task_of_schema_0001_excuses_red_checks_only_if_it_may_yet_be_planned(database_url, restore, stage, excuses):
    as_task = """json_set("order", '$.task', 'Add a note.', '$.own_plan', json('false'))"""
    restore("0001.sql", f"""UPDATE job SET stage = '{stage}', "order" = {as_task}""")

    (job,) = stored(database_url, sa.select(Job))

    assert job.commands.excuses_failures == excuses


def test_the_notes_of_messages_keep_their_values_under_their_new_names(database_url, restore):
    call = {"tool": "bash", "text": "ls", "said": "No such file", "edit": "hash", "mark": "print"}
    notes = {"round": True, "excused": True, "dropped": True, "slip": "reply", "calls": [call]}
    restore("0002.sql", f"UPDATE message SET notes = '{json.dumps(notes)}'")

    now = stored(database_url, sa.select(Message))[-1].notes

    expected = {"starts_round": True, "truncated_by_budget": True, "hidden_from_model": True, "format_error": "reply"}
    expected["calls"] = [{"error_text": "No such file", "edit_hash": "hash", "fingerprint": "print"}]
    assert released_part(now.model_dump(), expected) == expected


@pytest.mark.parametrize(("confidence", "profiled"), [("0.9", True), ("NULL", False)])
def test_a_route_of_schema_0001_was_profiled_if_it_has_a_confidence(database_url, restore, confidence, profiled):
    restore("0001.sql", f"UPDATE job SET route = json_set(route, '$.confidence', {confidence})")

    (job,) = stored(database_url, sa.select(Job))

    assert job.route.profiled == profiled


def test_only_an_unfinished_conversation_with_the_apis_own_web_fetch_is_restarted(database_url, restore):
    restore("0001.sql", GIVE_WEB_FETCH)

    subtasks = stored(database_url, sa.select(Subtask).where(~Subtask.is_step))

    assert {one.id: one.conversation for one in subtasks} == {"A": 1, "B": 2}


@pytest.mark.slow
def test_an_agent_that_had_the_apis_own_web_fetch_starts_anew_with_its_files_and_its_answer(user, model, restore):
    (id,) = restore("0001.sql", GIVE_WEB_FETCH)

    user("answer", id, "Q-001", "Euros")
    job = user("resume", id)

    (call,) = model.of("B")
    assert call.turn == 0
    assert "web_fetch" not in call.tools
    assert "Euros" in call.prompt
    assert job["state"] == "succeeded"
    assert user("apply", id)["paths"] == ["a.txt", "b.txt"]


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
    with with_schema(database_url, "0001") as connection:
        empty = dict.fromkeys(("order", "charter", "settings", "route"), "{}")
        insert(connection, "job", id="job", source=json.dumps({"path": "shop", "is_repository": False}), **empty)
        insert(connection, "subtask", job_id="job", id="A", spec="{}")
        for number, (outcome, reason, _) in enumerate(attempts):
            insert(connection, "attempt", job_id="job", subtask_id="A", number=number, outcome=outcome, reason=reason)

    store = open_store(database_url)

    marked = sa.select(Attempt.outcome, Attempt.reason, Attempt.inconclusive).order_by(Attempt.number)
    assert store.run(lambda tx: tx.execute(marked).all(), write=False) == attempts
    store.engine.dispose()


def insert(connection, name, **values):
    """Adds a row to the table as the database has it now. The other required columns get empty values."""
    table = sa.Table(name, sa.MetaData(), autoload_with=connection)
    required = {column.name: column.type.python_type() for column in table.columns if not column.nullable}
    connection.execute(table.insert().values(required | values))
