"""A whole job with no key and no server: only the model's replies are scripted."""

import os
import shlex
import tempfile
from pathlib import Path
from typing import Any

import yaml

from tierwork.cli import terminal
from tierwork.cli.app import Command, Json, app
from tierwork.cli.foreground import run_here
from tierwork.cli.job_summary import evidence_lines, exit_status
from tierwork.cli.replay import Recording, played
from tierwork.config.errors import TierworkError
from tierwork.config.files import PACKAGED
from tierwork.config.loading import load_settings
from tierwork.config.settings import SandboxSettings, Settings
from tierwork.config.text import dollars
from tierwork.orchestrator.git.command import ISOLATED, Git, require_git
from tierwork.orchestrator.intake.options import Options


@app.command(cls=Command, rich_help_panel="Set up")
def demo(json: Json = False) -> int:
    """Run a whole job on a small project, with scripted replies in place of the model. Needs no key."""
    require_git()
    story = yaml.safe_load((PACKAGED / "demo.yaml").read_text(encoding="utf-8"))
    folder = Path(tempfile.mkdtemp(prefix="tierwork-demo-"))
    project = _make_project(folder / "shop", story["files"])
    terminal.say(
        "The model's replies are scripted: no API is called, and the costs are make-believe.",
        "The rest is real: the SDK, Celery, the database, the tools, the tests and git.",
        f"Task: {story['task']}",
        "",
    )
    replies = {speaker: list(map(_reply, calls)) for speaker, calls in story["replies"].items()}
    with played(Recording.model_validate({"replies": replies})) as model:
        client, job = run_here(_settings(folder / "state"), story["task"], Options(workspace=project, yes=True), model)
    command = f"TIERWORK_HOME={shlex.quote(str(folder / 'state'))} tierwork"
    terminal.result(
        job,
        "",
        f"The demo {job.state}, for a make-believe {dollars(job.cost_usd)}. {job.reason or ''}".rstrip(),
        *evidence_lines(client.details(job.job).claims),
        f"Branch:  {job.branch} in {project}",
        f"Details: {job.output_dir}",
        f"Report:  {client.report(job.job).as_uri()}",
        "Next:",
        f"  git -C {shlex.quote(str(project))} log --patch main..{job.branch}",
        f"  {command} log {job.job}",
    )
    return exit_status(job)


def _reply(calls: dict[str, Any]) -> dict[str, Any]:
    return {"content": [{"type": "tool_use", "name": name, "input": given} for name, given in calls.items()]}


def _make_project(project: Path, files: dict[str, str]) -> Path:
    for name, text in files.items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(text, encoding="utf-8")
    git = Git(project, ISOLATED)
    for command in (["init", "-b", "main"], ["add", "."], ["commit", "-m", "Open the shop"]):
        git.run(*command)
    return project


def _settings(home: Path) -> Settings:
    """None of the user's own: the demo must leave their jobs, their usage and their ladder alone."""
    from tierwork.workers.sandbox.sandbox import Sandbox

    for name in [name for name in os.environ if name.startswith("TIERWORK_")]:
        del os.environ[name]
    os.environ["TIERWORK_HOME"] = str(home)
    settings = load_settings()
    try:
        Sandbox(settings).describe()
    except TierworkError:  # the only commands are the demo's own
        return settings.model_copy(update={"sandbox": SandboxSettings(mode="none")})
    return settings
