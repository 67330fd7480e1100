"""The action and its example workflow, as far as they can be tried without GitHub."""

import shutil
import subprocess
from pathlib import Path

import pytest
import yaml
from support.processes import program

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


@pytest.mark.parametrize(
    ("event", "command"),
    [({"ISSUE": "7"}, ["run", "--issue", "7", "--pr"]), ({"PULL_REQUEST": "URL"}, ["update", "URL"])],
)
def test_the_script_passes_each_input_as_one_argument(event, command):
    step = yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"][-1]
    variables = dict.fromkeys(step["env"], "") | event | {"CHECK": 'make "a b" * $(date)'}
    script = f"gh() {{ :; }}; tierwork() {{ printf '%s\\n' \"$@\"; }}\n{step['run']}"

    printed = subprocess.check_output([program("bash"), "-ec", script], env=variables, text=True)

    assert printed.splitlines() == [*command, "--unattended", "--check", variables["CHECK"]]
