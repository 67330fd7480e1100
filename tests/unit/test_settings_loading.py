import fcntl
import json
import os

import pytest
from sqlalchemy import make_url

from tierwork.config.errors import TierworkError
from tierwork.config.loading import UP_FILE, load_settings, override

PRICE = "input = 1\noutput = 2\ncache_read = 0.1\ncache_write = 1.25\n"


@pytest.fixture(autouse=True)
def operator(tmp_path, monkeypatch):
    """The operator's file, not yet written, on a machine with no other settings."""
    for name in [name for name in os.environ if name.startswith("TIERWORK_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("TIERWORK_HOME", str(tmp_path / "state"))
    (tmp_path / "state").mkdir()
    return tmp_path / "state" / "tierwork.toml"


@pytest.fixture
def project(tmp_path):
    """The workspace's file, not yet written."""
    (tmp_path / "project").mkdir()
    return tmp_path / "project" / "tierwork.toml"


def refusal(*arguments):
    with pytest.raises(TierworkError) as caught:
        load_settings(*arguments)
    assert caught.value.code == "invalid-settings"
    return str(caught.value)


def test_with_no_settings_the_database_is_in_a_home_that_is_not_created(tmp_path, monkeypatch):
    home = tmp_path / "what? 100%41"
    monkeypatch.setenv("TIERWORK_HOME", str(home))
    settings = load_settings()

    assert make_url(settings.database_url).database == str(home / "tierwork.db")
    assert (settings.broker_url, settings.job.model_fields_set, home.exists()) == (None, set(), False)


def test_flags_beat_variables_beat_the_workspace_beats_the_operator(operator, project, monkeypatch):
    operator.write_text("[job]\nbatch_size = 1\nretry_count = 1\nmax_fix_rounds = 1\ndeadline = 1\n")
    project.write_text("[Job]\nBatch-Size = 2\nretry_count = 2\nmax_fix_rounds = 2\n")
    monkeypatch.setenv("TIERWORK_JOB__BATCH_SIZE", "3")
    monkeypatch.setenv("TIERWORK_JOB__RETRY_COUNT", "3")
    monkeypatch.setenv("TIERWORK_JOB__DEADLINE", "")
    job = load_settings(project.parent, ["job.batch-size=4"]).job

    assert job.model_dump(exclude_unset=True) == {"batch_size": 4, "retry_count": 3, "max_fix_rounds": 2, "deadline": 1}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_as_windows_saves_it_and_people_type_it(operator, encoding):
    operator.write_text('[job]\r\nschedule = "Layers"\r\nchecks = "make café"\r\n', encoding=encoding)
    job = load_settings().job

    assert (job.schedule, job.checks) == ("layers", ["make café"])


def test_repeating_a_list_key_adds():
    flags = ["checks=[ -f a ]", 'checks=["b", "c"]', "checks=X=1 make"]

    assert load_settings(None, flags).job.checks == ["[ -f a ]", "b", "c", "X=1 make"]


def test_a_resumed_job_keeps_what_is_not_set_again_and_an_empty_value_restores_the_default():
    job = load_settings(None, ["batch_size=8", "deadline=60"]).job

    assert override(job, ["deadline=", "web=yes"]).model_dump(exclude_unset=True) == {"batch_size": 8, "web": True}


def test_a_models_name_keeps_its_dots_and_capitals(operator, monkeypatch):
    operator.write_text(f'[tiers.LOW]\nmodel = "Acme.Mini-4.5"\n[prices."Acme.Mini-4.5"]\n{PRICE}')
    monkeypatch.setenv("TIERWORK_PRICES__ACME_MINI_4_5__OUTPUT", "7")
    settings = load_settings()
    price = settings.prices[settings.tiers["low"].model]

    assert (price.input, price.output) == (1, 7)


@pytest.mark.parametrize(("typed", "sent"), [(" High", "high"), ("", None)])
def test_effort_is_read_in_any_case(operator, typed, sent):
    operator.write_text(f'[tiers.low]\neffort = "{typed}"')

    assert load_settings().tiers["low"].effort == sent


def test_a_variable_may_hold_a_table_as_json(monkeypatch):
    monkeypatch.setenv("TIERWORK_SANDBOX", '{"mode": "none"}')

    assert load_settings().sandbox.mode == "none"


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("[job]\nbach_size = 2", "Did you mean 'batch_size'?"),
        ("[job]\nbatch_size = 0", "job.batch_size"),
        ("batch_size = 2", "below the line [job]"),
        ("[job]\nbatch_size = 2\nBatch-Size = 3", "twice"),
        ("[job]\nweb = yes", "line 2"),
        ('[tiers.low]\nmodel = "unheard-of"', "unheard-of has no price"),
        ('[tiers.lo]\nmodel = "x"', "'low'"),
        ('[tiers.low]\neffort = "extreme"', "'xhigh' or 'max'"),
        ("[prices.mine]\ninput = 1", "prices.mine.output"),
        ('database_url = "sqlite://"', "sqlite:///path"),
    ],
)
def test_a_fault_in_a_file_names_the_file(operator, monkeypatch, text, said):
    monkeypatch.setenv("TIERWORK_JOB__RETRY_COUNT", "1")
    monkeypatch.setenv("TIERWORK_TIERS__HIGH__MAX_TURNS", "9")
    operator.write_text(text)

    assert refusal().startswith(str(operator))
    assert said in refusal()


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("TIERWORK_DATABSE_URL", "TIERWORK_DATABASE_URL?"),
        ("TIERWORK_JOB_BATCH_SIZE", "TIERWORK_JOB__BATCH_SIZE?"),
        ("TIERWORK_BUDGET_USD", "TIERWORK_JOB__BUDGET_USD?"),
        ("TIERWORK_JOB__SHEDULE", "'schedule'?"),
        ("TIERWORK_JOB__BATCH_SIZE", "integer"),
        ("TIERWORK_CONFIG", "missing"),
    ],
)
def test_a_fault_in_a_variable_names_the_variable(monkeypatch, name, said):
    monkeypatch.setenv(name, "many")

    assert refusal().startswith(name)
    assert said in refusal()


def test_other_programs_variables_are_left_alone(monkeypatch):
    before = load_settings()
    for name in ("BIN", "BROKER_PORT", "DATABASE_SERVICE_HOST", "TEST_DATABASE_URL"):
        monkeypatch.setenv(f"TIERWORK_{name}", "x")

    assert load_settings() == before


@pytest.mark.parametrize(
    ("flag", "said"), [("batch_size", "KEY=VALUE"), ("budget=5", "'budget_usd'"), ("sandbox.mode=none", "only [job]")]
)
def test_a_fault_in_a_flag_names_the_flag(flag, said):
    assert refusal(None, [flag]).startswith("--set")
    assert said in refusal(None, [flag])


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("DATABASE_URL", "mysql://me:hunter2@db/x"),
        ("DATABASE_URL", "postgresql://me:hunter2/1@db/x"),
        ("BROKER_URL", "amqp://me:hunter2@mq"),
        ("BROKER_URL", "hunter2"),
        ("NOTIFY", "hunter2"),
        ("NOTIFY__WEBHOOK_URL", "hooks.example/hunter2"),
        ("NOTIFY__WEBHOOK_SECRT", "hunter2"),
        ("JOB__STATUS_CHANNEL", "https://hooks.example/hunter2"),
    ],
)
def test_no_error_repeats_a_secret(monkeypatch, name, value):
    monkeypatch.setenv(f"TIERWORK_{name}", value)

    assert "hunter2" not in refusal()


def test_a_sqlite_path_in_a_file_starts_at_that_file(operator):
    operator.write_text('database_url = "sqlite:///jobs.db"')

    assert load_settings().database_url == f"sqlite:///{operator.parent}/jobs.db"


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("sqlite:///~/jobs.db", "sqlite:////home/me/jobs.db"),
        ("sqlite:///jobs.db?timeout=5", "sqlite:////jobs.db?timeout=5"),
        ("postgres://me:pw@db/x", "postgresql://me:pw@db/x"),
    ],
)
def test_a_database_url_gets_one_spelling(monkeypatch, typed, meant):
    monkeypatch.chdir("/")
    monkeypatch.setenv("HOME", "/home/me")
    monkeypatch.setenv("TIERWORK_DATABASE_URL", typed)

    assert load_settings().database_url == meant


def test_the_broker_of_up_counts_only_while_up_lives(operator):
    path = operator.parent / UP_FILE
    path.write_text(json.dumps({"broker_url": "redis://127.0.0.1:7000/0", "pid": os.getpid()}))
    with path.open() as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        assert load_settings().broker_url == "redis://127.0.0.1:7000/0"

    assert load_settings().broker_url is None


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ('[Sandbox]\nmode = "none"', "sandbox"),
        ('database_url = "sqlite:///x.db"', "database_url"),
        ("[JOB]\nAuto-Execute = true", "auto_execute"),
        ('job = {" auto_execute" = "yes"}', "auto_execute"),
        ("job.budget_usd = 10.01", "budget_usd"),
        ("job.history = 1001", "history"),
        ('[job]\nBUDGET-USD = "1e3"', "budget_usd"),
        ("[job]\nbudget_usd = nan", "budget_usd"),
    ],
)
def test_a_repository_cannot_take_the_operators_decisions(project, text, named):
    project.write_text(text)

    assert refusal(project.parent).startswith(str(project))
    assert named in refusal(project.parent)


def test_a_repository_may_lower_the_budget(operator, project):
    operator.write_text("[job]\nbudget_usd = 50")
    project.write_text("[job]\nbudget_usd = 20")

    assert load_settings(project.parent).job.budget_usd == 20


def test_the_operator_may_trust_the_workspaces_file_by_naming_it(project, monkeypatch):
    project.write_text("[job]\nauto_execute = true")
    monkeypatch.setenv("TIERWORK_CONFIG", str(project))

    assert load_settings(project.parent).job.auto_execute


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("setup = \u201cnpm ci\u201d", "line 2 has a curly quote"),
        ('setup = "npm ci\u201d', "line 2 has a curly quote"),
        ('checks = [\r\n\u00a0 "npm test"]', "line 3 has a no-break space"),
        ('setup\u00a0= "npm ci"', "line 2 has a no-break space"),
        ('setup = \u200b"npm ci"', "line 2 has an invisible character"),
        ('setup = "echo \u201chi\u201d" and  # \u2019', "Expected newline"),
    ],
)
@pytest.mark.parametrize("end", ["", "\r\n"])
def test_a_pasted_character_is_named_with_its_line(project, line, named, end):
    project.write_bytes(f"[job]\r\n{line}{end}".encode())

    with pytest.raises(TierworkError, match=named):
        load_settings(project.parent)
