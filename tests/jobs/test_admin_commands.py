"""An operator sets Tierwork up, watches it and keeps it in order."""

import os
import re
import time
import urllib.request
from pathlib import Path

import pytest
import yaml
from prometheus_client import generate_latest
from prometheus_client.parser import text_string_to_metric_families
from sqlalchemy import text
from support.model import Gate, tool, write
from support.processes import free_port, until
from support.user import subtask

from tierwork.config.loading import load_settings
from tierwork.orchestrator.ops.monitoring import registry
from tierwork.orchestrator.store import fleet, maintenance, usage
from tierwork.orchestrator.store.columns import Base
from tierwork.orchestrator.store.transactions import Store

pytestmark = pytest.mark.slow

ALERTS = Path(__file__).parents[2] / "deploy" / "alerts.yaml"
DAYS_40 = 40 * 86_400
TAMPERING = {
    "by its events it ended succeeded": "UPDATE job SET state = 'failed'",
    "by its events it ended never": "DELETE FROM event WHERE kind = 'job_done'",
    "it is succeeded, but A is queued": "UPDATE subtask SET state = 'queued'",
    "A is done, but no event says so": "DELETE FROM event WHERE kind = 'done'",
    "A is running, but no worker holds it": "UPDATE subtask SET state = 'running'",
    "A waits for 7 subtasks": "UPDATE subtask SET state = 'pending', unmet = 7",
    "A is done, with 0 accepted": "UPDATE attempt SET outcome = 'lost'",
    "A is done, with 2 accepted": "UPDATE attempt SET subtask_id = 'A', number = 2 WHERE subtask_id = '@final'",
    "attempt 1 of A is accepted, but no event": "DELETE FROM event WHERE kind = 'accepted'",
    "but its calls cost": "UPDATE call SET cost_usd = 1",
    "but its attempts cost": "UPDATE attempt SET cost_usd = 1",
    "builds on, is not stored in full": "DELETE FROM chunk",
    "the history that its agents read": "DELETE FROM manifest",
    "builds on": "UPDATE packpart SET number = 1",
}


@pytest.fixture
def store(user, database_url):
    user.env["TIERWORK_DATABASE_URL"] = database_url
    store = Store(load_settings().model_copy(update={"database_url": database_url}))
    yield store
    store.engine.dispose()


def sql(store, statement):
    with store.engine.begin() as connection:
        result = connection.execute(text(statement))
        return result.scalars().all() if result.returns_rows else None


def faults(doctor):
    return {check["name"]: check["detail"] for check in doctor["checks"] if not check["ok"]}


def samples(exposition):
    families = text_string_to_metric_families(exposition)
    return {(one.name, *one.labels.values()): one.value for family in families for one in family.samples}


def test_the_deep_doctor_finds_each_kind_of_damage(user, model, store):
    model.script("A", write("a.txt"))
    job = user.run(subtask("A")).id
    tables = ("job", "subtask", "attempt", "event", "call", "packpart", "chunk", "manifest")
    for name in tables:
        sql(store, f"CREATE TABLE sound_{name} AS SELECT * FROM {name}")

    for complaint, statement in TAMPERING.items():
        assert maintenance.inconsistencies(store, job) == []
        sql(store, statement)
        assert complaint in "\n".join(maintenance.inconsistencies(store, job))
        for name in tables:
            sql(store, f"DELETE FROM {name}")
            sql(store, f"INSERT INTO {name} SELECT * FROM sound_{name}")

    sql(store, "UPDATE job SET spent_usd = 5")
    assert "its calls cost" in faults(user("doctor", "--deep"))[f"job {job}"]
    assert sql(store, "SELECT spent_usd FROM job") == [5]


def test_the_deep_doctor_passes_jobs_however_they_end(user, model):
    model.script("whole", tool("split", subtasks=[subtask("one"), subtask("two")]))
    broken = {"id": "broken", "run": "false"}
    jobs = [
        user.run(subtask("whole"), broken, subtask("after", deps=["broken"]), fault_tolerance_policy="skip"),
        user.run(broken, subtask("after", deps=["broken"]), fault_tolerance_policy="abort"),
        user.run(broken, subtask("after", deps=["broken"])),
        user("cancel", user("run", "--plan", user.plan(subtask("A"))).id),
    ]
    doctor = user("doctor", "--deep")

    assert [job["state"] for job in jobs] == ["partial", "failed", "waiting", "cancelled"]
    assert (doctor.code, doctor["checks"][-1]["detail"]) == (0, "4 of 4 agree with their events.")


def test_the_doctor_names_every_fault_at_once(user):
    user.write({"tierwork.toml": "[job]\nbatch_sise = 2\n"})
    user.env |= {
        "TIERWORK_DATABASE_URL": f"sqlite:///{user.workspace}/README.md",
        "TIERWORK_BROKER_URL": f"redis://:open-sesame@127.0.0.1:{free_port()}/0",
        "TIERWORK_SANDBOX__WRAPPER": "false",
        "TIERWORK_TIERS__HIGH__MODEL": "retired",
        "TIERWORK_PRICES": '{"retired": {"input": 1, "output": 0, "cache_read": 0, "cache_write": 0}}',
        "PATH": "",
    }
    doctor = user("doctor", "--deep")

    assert doctor.code == 1
    assert set(faults(doctor)) == {"git", "sandbox", "workspace", "database", "broker", "model retired", "prices"}
    assert "open-sesame" not in str(doctor)


@pytest.mark.parametrize(
    ("setting", "value", "cause"),
    [("INSTALL_TOOLS", "false", "sandbox.install_tools"), ("TOOLS_MIRROR", "http://127.0.0.1:{}", "does not answer")],
)
def test_the_doctor_says_why_a_tool_cannot_be_installed(user, setting, value, cause):
    user.write({"tierwork.toml": '[job]\ntools = ["shop-compiler"]\n'})
    user.env[f"TIERWORK_SANDBOX__{setting}"] = value.format(free_port())

    assert cause in faults(user("doctor"))["tools"]


def test_the_doctor_says_that_services_share_the_machines_ports_with_no_sandbox(user):
    user.env["TIERWORK_SANDBOX__MODE"] = "none"

    (services,) = (check for check in user("doctor")["checks"] if check["name"] == "services")

    assert "take turns" in services["detail"]


def test_the_doctor_goes_on_after_settings_that_do_not_load(user):
    user.config.write_text("[job")
    (own := user.config.with_name("tierwork.d")).mkdir()
    (own / "stratgies.toml").touch()
    del user.env["ANTHROPIC_API_KEY"]
    doctor = user("doctor")

    assert {check["name"]: check["ok"] for check in doctor["checks"]} == {
        "settings": False,
        "overrides": False,
        "git": True,
        "sandbox": True,
        "setup cache": True,
        "key": False,
    }


def test_metrics_health_and_doctor_follow_a_fleet(user, model, database_url):
    user.use_fleet(database_url)
    user.env["TIERWORK_DAILY_BUDGET_USD"] = "50"
    port, opener = free_port(), urllib.request.build_opener(urllib.request.ProxyHandler({}))
    exporter = user.start("metrics", "--port", port)
    model.script("B", gate := Gate(write("b.txt")))
    user.worker("planner,low,review", slots=3)
    user.submit(subtask("A"), subtask("B", deps=["A"]), subtask("C", tier="high"))
    gate.reached()
    until(lambda: exporter.stdout)

    with opener.open(f"http://127.0.0.1:{port}/metrics") as response:
        found = samples(response.read().decode())
    work = {key[1:]: count for key, count in found.items() if key[0] == "tierwork_work"}
    assert (len(work), {key for key in work if work[key]}) == (10, {("low", "running"), ("high", "queued")})
    assert (found["tierwork_slots", "low"], found["tierwork_workers", "high"]) == (3, 0)
    assert found["tierwork_jobs", "running"] == found["tierwork_attempts", "accepted", "low"] == 1
    assert found["tierwork_tokens", "output", "low"] == 40
    assert found["tierwork_cost_today_usd",] > found["tierwork_cost_usd", "low"] == pytest.approx(model.bill)
    rules = yaml.safe_load(ALERTS.read_text())["groups"][0]["rules"]
    used = {name for rule in rules for name in re.findall(r"tierwork_\w+", rule["expr"])}
    assert used - {key[0] for key in found} == {"tierwork_forge_up"}, "this fleet names no repository"
    assert user("health").code == 0
    assert set(faults(user("doctor", "--deep"))) == {"queue medium", "queue high"}
    gate.open()


def test_health_minds_only_this_host(user, store):
    fleet.record_heartbeat(store, "low-1@elsewhere", ["low"], 1, {})
    assert user("health").code == 1


def test_a_database_that_is_away_fails_no_probe(user):
    user.env["TIERWORK_DATABASE_URL"] = f"sqlite:///{user.workspace}/README.md"
    unknown = user("health")
    assert (unknown.code, unknown["workers"]) == (0, None)


def test_metrics_are_printed_once_without_a_port(user):
    assert samples(user.shell("metrics").stdout)["tierwork_work", "high", "queued"] == 0


def test_metrics_give_no_numbers_that_they_could_not_read(tmp_path):
    store = Store(load_settings().model_copy(update={"database_url": f"sqlite:///{tmp_path}/fleet.db"}))
    store.retry_seconds = 0
    sql(store, "DROP TABLE event")

    assert samples(generate_latest(registry(store)).decode()) == {("tierwork_database_up",): 0}


def test_gc_deletes_old_jobs_and_nothing_that_is_in_use(user, model, store):
    user.commit({"noise.txt": os.urandom(300_000).hex()})
    model.script("A", write("a.txt"))
    old = user.run(subtask("A"))
    mine = user("run", "--plan", user.plan(subtask("A")), "--output-dir", user.folder / "mine")
    user("cancel", mine.id)
    live = user("run", "--plan", user.plan(subtask("A")))
    (user.home / "cache/workers/tw-dead").mkdir()
    (user.home / "cache/workers/tw-dead/lock").touch()
    (user.home / "cache/packages/forgotten").mkdir(parents=True)
    for folder in (user.home / "cache/packages").iterdir():
        os.utime(folder, (time.time() - DAYS_40,) * 2)
    assert maintenance.by_age(store, 30)[0] == []
    sql(store, f"UPDATE job SET created_at = created_at - {DAYS_40}, ended_at = ended_at - {DAYS_40}")

    foreseen, done = user("gc", "--dry-run"), user("gc")

    assert foreseen["jobs"] == done["jobs"] == [old.id, mine.id]
    assert [Path(folder).name for folder in done["folders"]] == [old.id, "forgotten", "tw-dead"]
    assert not any(map(os.path.exists, done["folders"]))
    assert any((user.folder / "mine").iterdir())
    assert user.delivered(old)["a.txt"] == "x\n"
    assert maintenance.inconsistencies(store, live.id) == []
    if store.is_sqlite:
        assert os.path.getsize(store.engine.url.database) < 800_000  # three snapshots took a megabyte
    assert usage.tally(store).today_usd == pytest.approx(model.bill)

    sql(store, "UPDATE call SET started_at = started_at - 86400")
    maintenance.delete_orphan_calls(store)
    tables = [name for name, table in Base.metadata.tables.items() if "job_id" in table.c]
    assert {id for name in tables for id in sql(store, f"SELECT job_id FROM {name}")} == {live.id}


def test_init_writes_settings_that_load_and_overwrites_nothing(user, monkeypatch):
    user.write({"uv.lock": "", "pyproject.toml": "dev = ['pytest']"})
    user.env = {name: value for name, value in user.env.items() if not name.startswith("TIERWORK_TIERS")}
    monkeypatch.setenv("TIERWORK_CONFIG", str(user.config))
    user.config.unlink()
    files = [user.config, user.workspace / "tierwork.toml"]

    assert user("init", "--no-try")["written"] == list(map(str, files))
    job = load_settings(user.workspace).job
    assert (job.setup, job.checks) == ("uv sync", ["uv run pytest -q"])

    edited = [re.sub(r"(?m)^# (?=\w+ = |\[[\w.]+\]$)", "", file.read_text()) for file in files]
    for file, content in zip(files, edited, strict=True):
        file.write_text(content)
    assert load_settings(user.workspace).daily_budget_usd == 200
    assert user("init", "--no-try")["written"] == []
    assert [file.read_text() for file in files] == edited
