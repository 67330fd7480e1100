"""The action and its example workflow, as far as they can be tried without GitHub."""

import shutil
import subprocess
from pathlib import Path

import pytest
import yaml
from support.processes import program

from tierwork.config.settings import JobSettings
from tierwork.orchestrator.forges.action import within_token
from tierwork.routing.project.paths import matches

ROOT = Path(__file__).resolve().parents[2]


def test_actionlint_accepts_the_workflow_and_its_use_of_the_action(tmp_path):
    """It reads an action's inputs only if the action is in the same repository."""
    workflow = (ROOT / "examples/github-workflow.yml").read_text().replace("OWNER/tierwork@main", "./")
    (tmp_path / ".git").mkdir()
    (tmp_path / ".github/workflows").mkdir(parents=True)
    (tmp_path / ".github/workflows/tierwork.yml").write_text(workflow)
    shutil.copy(ROOT / "action.yml", tmp_path)

    linted = subprocess.run([program("actionlint")], cwd=tmp_path, capture_output=True, text=True)

    assert linted.returncode == 0, linted.stdout + linted.stderr


def run_step(name, user, tierwork, **variables):
    """With a script in the place of the installed command."""
    steps = yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"]
    step = next(one for one in steps if one["name"] == name)
    (command := user.folder / "tierwork/bin/tierwork").parent.mkdir(parents=True, exist_ok=True)
    command.write_text(f"#!/bin/sh\n{tierwork}\n")
    command.chmod(0o755)
    runner = {"RUNNER_TEMP": str(user.folder), "GITHUB_SERVER_URL": "https://git.example.com"}
    env = user.env | dict.fromkeys(step["env"], "") | runner | variables
    return subprocess.check_output([program("bash"), "-ec", step["run"]], cwd=user.workspace, env=env, text=True)


@pytest.mark.parametrize(
    ("event", "command"),
    [({"ISSUE": "7"}, ["run", "--issue", "7", "--pr"]), ({"PULL_REQUEST": "URL"}, ["update", "URL"])],
)
def test_the_script_passes_each_input_as_one_argument(user, event, command):
    check = 'make "a b" * $(date)'

    printed = run_step("Run the job", user, "printf '%s\\n' \"$@\"", **event, CHECK=check, DEADLINE="3000")

    flags = ["--unattended", "--output-dir", f"{user.folder}/tierwork-job", "--set", "deadline=3000", "--check", check]
    assert printed.splitlines() == [*command, *flags]


def test_git_gets_the_token_for_the_workflows_own_server(user):
    ask = "echo url=https://git.example.com/acme/shop | git credential fill"

    assert "password=made-up\n" in run_step("Run the job", user, ask, GH_TOKEN="made-up")


def test_the_branch_is_bundled_even_if_its_delivery_fails(user):
    work = user.git("commit-tree", "-p", "HEAD", "-m", "Work", "HEAD:").strip()
    run_step("Bundle the work", user, "exit 0")
    assert not (bundle := user.folder / "tierwork-job/work.bundle").exists()

    run_step("Bundle the work", user, f"git branch tierwork/1 {work}; exit 2")

    assert "refs/heads/tierwork/1" in user.git("bundle", "list-heads", str(bundle))


def test_with_the_default_token_no_agent_is_paid_to_change_a_workflow(monkeypatch):
    monkeypatch.setenv("ACTION_HAS_DEFAULT_TOKEN", "true")

    settings = within_token(JobSettings(protected=["docs"]), warnings := [])

    assert all(matches(path, settings.protected) for path in ("docs/a.md", ".github/workflows/ci.yml"))
    assert "cannot push workflow files" in warnings[0]
