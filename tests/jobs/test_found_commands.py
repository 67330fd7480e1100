"""A job finds the project's setup and checks, corrects them, and remembers what worked."""

import signal
from pathlib import Path

import pytest
import yaml
from support.model import bash, finish, tool, write
from support.processes import until
from support.user import subtask

from tierwork.config.loading import load_settings

pytestmark = pytest.mark.slow

TASK = "Add a note."
INSTALL = "mkdir -p .venv && touch .venv/helper.py"
NEEDS_HELPER = {"Makefile": "test:\n\tPYTHONPATH=.venv python3 -B -c 'import helper'\n", "Gemfile": "helper\n"}


def simple(model, **profile):
    model.profile(category="simple", **profile)
    model.script("T-1", write("note.txt"))


def texts(user, job, kind):
    return "\n".join(event["text"] for event in user.events(job.id, kind))


def test_a_setup_that_misses_a_dependency_is_corrected_and_remembered_until_a_manifest_changes(user, model):
    user.commit(NEEDS_HELPER)
    simple(model, setup="true")
    model.script("@preflight", tool("try_setup", setup=INSTALL, checks=["make test"]), finish(setup=INSTALL))

    job = user("run", TASK, "--yes")

    assert job["state"] == "succeeded"
    assert "Proposed checks:\n- make test" in model.of("@profile")[0].prompt
    assert "No module named 'helper'" in model.of("@preflight")[0].prompt
    assert "exit status 0" in model.of("@preflight")[1].results[0]["content"]
    assert INSTALL in texts(user, job, "warning")
    assert "failed" not in texts(user, job, "warning")

    again = user("run", TASK, "--yes")
    assert "`make test` passed" in texts(user, again, "check")
    assert len(model.of("@preflight")) == 2

    user.commit({"Gemfile": "helper 2\n"})
    user("run", TASK, "--yes")
    assert len(model.of("@preflight")) == 4

    user("gc", "--days", "0")
    user("run", TASK, "--yes")
    assert len(model.of("@preflight")) == 6


def test_the_plan_to_approve_says_which_commands_were_found(user, model):
    user.commit(NEEDS_HELPER)
    simple(model, setup=INSTALL)

    task = Path(user("run", TASK)["output_dir"], "TASK.md").read_text()

    assert f"$ {INSTALL}  # found by Tierwork\n" in task
    assert "$ make test  # found by Tierwork\n" in task


def test_a_planners_setup_that_cannot_be_corrected_is_dropped_with_the_checks_that_need_it(user, model):
    user.commit({"Makefile": "test:\n\ttrue\n"})
    model.plan(subtask("A", checks=[".venv/bin/pytest"]), setup="exit 3", checks=["no-such-linter"])
    model.script("A", write("note.txt"))
    model.script("@preflight", bash("echo x > scribble.txt"), finish("It works now.", setup="exit 4"))

    job = user("run", TASK, "--yes")

    assert (job["state"], sorted(user.delivered(job))) == ("succeeded", ["Makefile", "README.md", "note.txt"])
    assert "Do not repeat them:\n- make test" in model.of("@plan")[0].prompt
    for command in ("exit 3", "no-such-linter", ".venv/bin/pytest"):
        assert f"`{command}`" in texts(user, job, "warning")
        assert f"`{command}` " in model.of("review of A")[0].prompt.partition("<look_closely>")[2]


def test_the_planner_is_told_what_its_checks_will_have_around_them(user, model):
    user.commit({"tierwork.toml": '[job.services.api]\nstart = "sleep 99"\nready = "true"\n'})
    model.plan(subtask("A"))
    model.script("A", write("note.txt"))

    user("run", TASK, "--yes")

    assert "with fresh data:\n- api: `sleep 99`" in model.of("@plan")[0].prompt


def test_the_users_own_setup_is_never_corrected(user, model):
    simple(model, setup="true")

    job = user("run", TASK, "--yes", "--setup", "exit 3")

    assert (job["state"], model.of("@preflight"), model.of("T-1")) == ("failed", [], [])


def test_a_correction_that_deploys_waits_for_a_person(user, model):
    simple(model, setup="exit 3")
    model.script("@preflight", finish(setup="echo deploy to production"))

    job = user("run", TASK, "--yes")

    assert (job["state"], job["waiting_for"], model.of("T-1")) == ("waiting", "approval", [])
    user("approve", job.id)
    assert user("resume", job.id)["state"] == "succeeded"
    assert len(model.of("@preflight")) == 1


def test_a_found_check_that_deploys_waits_for_a_person(user, model):
    simple(model, checks=["echo deploy to production"])

    job = user("run", TASK, "--yes")

    assert (job["state"], job["waiting_for"], user.events(job.id, "check")) == ("waiting", "approval", [])


def test_a_job_with_nothing_to_run_says_so(user, model):
    simple(model)

    assert "no tests or other checks" in texts(user, user("run", TASK, "--yes"), "warning")


def test_a_follow_up_does_not_make_a_found_check_binding(user, model):
    user.commit({"Makefile": "test:\n\tfalse\n"})
    simple(model)
    first = user("run", TASK, "--yes")
    model.script("T-1", write("other.txt"))

    second = user("run", "Add another note.", "--yes", "--from", first.id)

    assert (second["state"], list(second.states)) == ("succeeded", ["T-1"])
    assert "`make test` failed" in texts(user, second, "warning")


def test_init_tries_its_proposal_on_a_snapshot(user):
    user.commit({"Makefile": "lint:\n\ttouch litter\ntest:\n\t@echo no printer; false\n"})

    answer = user("init")

    lint, test = answer["tried"]["commands"]
    assert (answer.code, lint["passed"], test["passed"]) == (0, True, False)
    assert "no printer" in test["output"]
    assert not (user.workspace / "litter").exists()
    assert load_settings(user.workspace).job.checks == []


def test_init_keeps_the_tests_binding_when_only_a_linter_fails(user):
    user.commit({"Makefile": "lint:\n\tfalse\ntest:\n\ttrue\n"})

    user("init")

    assert load_settings(user.workspace).job.checks == ["make test"]


def test_init_writes_no_command_as_binding_after_a_setup_that_fails(user):
    user.commit({"web/package.json": '{"scripts": {"test": "true"}}', "web/package-lock.json": "broken"})

    answer = user("init")

    job = load_settings(user.workspace).job
    assert [one["passed"] for one in answer["tried"]["commands"]] == [False]
    assert not job.packages


def test_an_interrupted_init_leaves_no_command_binding_and_the_next_one_finishes(user):
    user.commit({"Makefile": "test:\n\ttest -e go || sleep 600\n"})
    running = user.start("init")
    until(lambda: "Checks:" in running.stdout + running.stderr)
    running.signal(signal.SIGINT)
    running.wait()
    assert load_settings(user.workspace).job.checks == []

    user.write({"go": ""})
    user("init")

    assert load_settings(user.workspace).job.checks == ["make test"]


def test_init_writes_no_version_that_it_had_to_do_without(user):
    user.env["TIERWORK_SANDBOX__INSTALL_TOOLS"] = "false"
    user.commit({"Makefile": "test:\n\tpython3 -m venv --help\n", ".python-version": "3.99"})

    user("init")

    assert load_settings(user.workspace).job.tools == ["make", "python"]


def test_init_writes_the_whole_environment_whatever_its_text(user):
    value = "a \"b\" \\ 'c'\n\x7f é 😀"
    job = {"services": {"My DB": {"image": "postgres:16"}}, "env": {"Odd": value}}
    job["steps"] = [{"run": 'make test NAME="a b"', "working-directory": "api"}]
    user.commit(
        {".github/workflows/ci.yml": yaml.dump({"jobs": {"a": job}}), "api/go.mod": "", "api/Makefile": "test:"}
    )

    user("init", "--no-try")

    written = load_settings(user.workspace).job
    assert written.env == {"Odd": value}
    assert written.services["my_db"].version == "16"
    assert written.packages[0].checks == ["go vet ./...", 'make test NAME="a b"']


def test_init_copies_nothing_from_an_ignored_env_file(user):
    compose = "services: {db: {image: postgres, environment: [POSTGRES_PASSWORD=$PASSWORD]}}"
    user.commit({".gitignore": ".env", "compose.yml": compose, "requirements.txt": "psycopg"})
    user.write({".env": "PASSWORD=private"})

    user("init", "--no-try")

    assert load_settings(user.workspace).job.services["db"].password is None


def test_the_first_job_reuses_what_init_installed(user, model):
    user.commit({"tierwork.toml": '[job]\nsetup = "touch built"\nchecks = ["test -f built"]', ".gitignore": "built"})
    model.script("A", write("note.txt"))

    tried = user("init")["tried"]["commands"]
    job = user.run(subtask("A"))

    assert [one["command"] for one in tried if one["passed"]] == ["touch built", "test -f built"]
    assert job["state"] == "succeeded"
    assert "@preflight" not in [event["subtask"] for event in user.events(job.id, "setup")]
