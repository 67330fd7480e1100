"""What the commands print, and what they refuse."""

import json
import shutil
import subprocess
import sys

import pytest
from support.model import bash, finish, write
from support.processes import free_port
from support.user import subtask
from typer.main import get_command
from typer.testing import CliRunner

from tierwork.cli.main import app


@pytest.mark.quick
def test_piped_output_is_a_line_per_event_and_ends_with_what_to_type(user, model):
    model.script("A", write("a.txt"), finish("Wrote \x1b[2Jit.\nAnd more."))

    command = user.shell("run", *user.flags(subtask("A"), subtask("B")))

    events, _, closing = command.stdout.partition("\n\n")
    id = model.calls[0].job
    assert all(line[2] == ":" for line in events.splitlines())
    assert "A done: Wrote \\x1b[2Jit. And more." in events
    assert "B done: No file was changed." in events
    assert "No file was changed" not in closing
    assert f"git merge tierwork/{id}" in closing
    assert f"tierwork diff {id}" in closing


@pytest.mark.quick
def test_a_finished_job_can_be_looked_at_by_any_prefix_of_its_id(user, model):
    model.script("A", bash("echo café > a.txt; printf '\\0\\1' > b.bin"), finish("Two files."))
    id = user.run(subtask("A", name="Add files")).id

    (row,) = user("status")["jobs"]
    assert (row["job"], row["state"], row["goal"], row["task"]) == (id, "succeeded", "Tidy the shop", "Tidy the shop")
    assert (row["workspace"], row["branch"]) == (str(user.workspace), f"tierwork/{id}")
    assert "low:accepted  Add files" in user.shell("status", id[:3].upper()).stdout
    assert "→ bash" in user.shell("log", id, "A").stdout
    assert "+café" in user("diff", id, "A")["diff"]
    assert "no subtask 'B'" in user("diff", id, "B").error
    (user.folder / "job.patch").write_text(user.shell("diff", id).stdout)
    user.git("apply", user.folder / "job.patch")
    assert (user.workspace / "b.bin").read_bytes() == b"\0\1"


def test_a_plain_folder_changes_only_on_apply_and_then_whole_or_not_at_all(user, model):
    shutil.rmtree(user.workspace / ".git")
    model.script("A", bash("echo Open >> README.md; echo x > new.txt"))
    job = user.run(subtask("A"))
    assert (job["branch"], (user.workspace / "README.md").read_text()) == (None, "# Shop\n")

    user.write({"README.md": "# Store\n"})
    assert "README.md" in user("apply", job.id).error
    assert not (user.workspace / "new.txt").exists()

    user.write({"README.md": "# Shop\n"})
    assert user("apply", job.id)["paths"] == ["README.md", "new.txt"]
    assert (user.workspace / "README.md").read_text() == "# Shop\nOpen\n"


def test_odd_files_survive_a_job_in_a_subfolder_under_hostile_git_settings(user, model):
    user.commit({"app/old name.txt": "kept\n" * 20, "app/gone.txt": "", "other/outside.txt": "outside\n"})
    (user.folder / "hooks").mkdir()
    for hook in ("pre-commit", "reference-transaction", "post-index-change"):
        (user.folder / "hooks" / hook).write_text(f"#!/bin/sh\ntouch {user.folder}/hooked; exit 1\n")
        (user.folder / "hooks" / hook).chmod(0o755)
    (user.folder / ".gitconfig").write_text(f"[core]\nhooksPath={user.folder}/hooks\n[commit]\ngpgsign=true\n")
    odd = "touch -- -rf \"$(printf 'caf\\351')\"; ln -s new.txt link; echo true > run.sh; chmod +x run.sh"
    model.script("A", bash(f"mv 'old name.txt' new.txt; rm gone.txt; {odd}; ls"))

    job = user("run", *user.flags(subtask("A", checks=["./run.sh && test -L link"])), "--workspace", "app")

    assert job["state"] == "succeeded"
    assert not (user.folder / "hooked").exists()
    listed = user.git("ls-tree", "-r", "--format=%(objectmode) %(path)", job["branch"]).splitlines()
    assert listed == [
        "100644 README.md",
        "100644 app/-rf",
        '100644 "app/caf\\351"',
        "120000 app/link",
        "100644 app/new.txt",
        "100755 app/run.sh",
        "100644 other/outside.txt",
    ]


def test_wait_delivers_to_another_clone(fleet, model):
    model.script("A", write("a.txt"))
    fleet.git("clone", ".", fleet.folder / "clone")
    fleet.worker()

    job = fleet("wait", fleet.submit(subtask("A")), "--workspace", fleet.folder / "clone")

    assert fleet.git("-C", fleet.folder / "clone", "show", f"{job['branch']}:a.txt") == "x\n"
    assert fleet.git("branch", "--list", "tierwork/*") == ""


@pytest.mark.quick
def test_plan_check_prints_layers_and_shows_where_to_cut_a_cycle(user):
    assert user("plan", "check", user.plan(subtask("A"), subtask("B", deps="A")))["layers"] == [["A"], ["B"]]

    cycle = user("plan", "check", user.plan(subtask("A", deps="B"), subtask("B", deps="A")))
    assert cycle["error"]["code"] == "invalid-dependencies"
    assert "A -> B" in cycle.error.replace("→", "->")


@pytest.mark.parametrize(
    ("arguments", "environment", "named"),
    [
        (["run"], {}, "--plan"),
        (["run", "Tidy", "--frobnicate"], {}, "--frobnicate"),
        (["run", "Tidy", "--tier", "huge"], {}, "--tier"),
        (["run", "Tidy", "--budget", "-1"], {}, "budget_usd"),
        (["run", "Tidy", "--set", "batchsize=2"], {}, "batch_size"),
        (["run", "Tidy", "--workspace", "nowhere"], {}, "nowhere"),
        (["run", "Tidy", "--branch", "main"], {}, "main"),
        (["run", "--plan", "missing.yaml"], {}, "missing.yaml"),
        (["run", "Tidy"], {"ANTHROPIC_API_KEY": ""}, "ANTHROPIC_API_KEY"),
        (["run", "Tidy"], {"PATH": "/nowhere"}, "git"),
        (["run", "Tidy"], {"TIERWORK_TIERS__LOW__MODEL": "unpriced"}, "unpriced has no price"),
        (["run", "Tidy"], {"TIERWORK_BROKER_URL": "redis://:hunter2-secret@127.0.0.1:{port}"}, "broker"),
        (["run", "Tidy"], {"TIERWORK_DATABASE_URL": "postgresql://me:hunter2-secret@127.0.0.1:{port}/db"}, "database"),
        (["submit", "Tidy"], {}, "tierwork up"),
        (["worker"], {}, "broker"),
        (["worker", "--queue", "hihg"], {}, "'high'"),
        (["status", "abc"], {}, "no job"),
    ],
)
def test_bad_input_gets_one_message_and_spends_nothing(user, model, arguments, environment, named):
    user.env |= {name: value.format(port=free_port()) for name, value in environment.items()}

    answer = user(*arguments)

    assert named in answer.error
    assert answer.stderr == f"Error: {answer.error}\n"
    assert "hunter2" not in answer.error
    assert not model.calls


def test_the_demo_needs_no_key_and_leaves_the_users_state_alone(user, model):
    del user.env["ANTHROPIC_API_KEY"]
    user.env["TMPDIR"] = str(user.folder)

    job = user("demo")

    assert (job.code, job["layers"][-1]) == (0, ["repair-1"])
    assert job.attempts("discount") == ["low rejected", "low rejected", "high accepted"]
    assert "scripted" in job.stderr
    assert not model.calls
    assert not user.home.exists()


def test_commands_that_call_no_model_do_not_load_the_sdk(fleet):
    script = (
        "import json, sys; from tierwork.cli.main import app\n"
        "for line in json.loads(sys.argv[1]): app(line, standalone_mode=False)\n"
        "sys.exit('anthropic' in sys.modules)"
    )
    lines = json.dumps([["--version"], ["--help"], ["submit", "Tidy the shop"], ["status"]])

    ran = subprocess.run(
        [sys.executable, "-c", script, lines], cwd=fleet.workspace, env=fleet.env, text=True, capture_output=True
    )

    assert (ran.returncode, ran.stderr) == (0, "")
    assert ran.stdout.startswith("tierwork 0.")
    assert "planning" in ran.stdout
    assert ("--help" in ran.stdout, "<bool>" in ran.stdout) == (True, False)


def test_a_worker_that_starts_with_a_setup_loads_the_sdk_only_during_preflight(user):
    script = (
        "import sys; from tierwork.cli.main import app; from tierwork.workers.steps import preflight\n"
        "def seen(step): return lambda it: print('anthropic' in sys.modules, file=log, flush=True) or step(it)\n"
        "log = open(sys.argv[1], 'w')\n"
        "preflight.preflight, preflight._conclude = seen(preflight.preflight), seen(preflight._conclude)\n"
        "sys.exit(app(['run', '-y', '--plan', sys.argv[2], '--setup', 'true'], standalone_mode=False))"
    )
    log = user.workspace.with_name("loaded")
    command = [sys.executable, "-c", script, log, user.plan(subtask("A"))]

    ran = subprocess.run(command, cwd=user.workspace, env=user.env, text=True, capture_output=True)

    assert ran.returncode == 0, ran.stderr
    assert log.read_text().split() == ["False", "True"]


def test_status_loads_no_slow_library(user):
    job = user("run", "--plan", user.plan(subtask("A"))).id
    script = (
        "import sys; from tierwork.cli.main import app\n"
        "for line in (['status'], ['status', sys.argv[1]]): app(line, standalone_mode=False)\n"
        "print(*{'anthropic', 'celery', 'prometheus_client'} & set(sys.modules), file=sys.stderr, end='')"
    )

    ran = subprocess.run([sys.executable, "-c", script, job], env=user.env, text=True, capture_output=True)

    assert (ran.returncode, ran.stderr) == (0, "")


def test_no_help_page_shows_a_value_after_a_flag():
    def pages(command, line):
        yield CliRunner().invoke(app, [*line, "--help"]).stdout
        for name, subcommand in getattr(command, "commands", {}).items():
            yield from pages(subcommand, [*line, name])

    for page in pages(get_command(app), []):
        assert ("--help" in page, "<bool>" in page) == (True, False), page
