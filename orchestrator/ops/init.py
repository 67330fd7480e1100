"""The commented settings files that `init` writes."""

import json
import os
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

from jinja2 import Template

from tierwork.config.environment import Environment
from tierwork.config.files import PACKAGED, data, home, operator_file
from tierwork.config.loading import load_settings
from tierwork.orchestrator.git import snapshot
from tierwork.routing.project.missing import runs_tests
from tierwork.routing.project.project_commands import Proposal, propose
from tierwork.routing.project.tools import needed_tools

OWN_FILE = "tierwork.toml"


def write(workspace: Path, *, to_be_tried: bool) -> tuple[Proposal, dict[Path, bool]]:
    """What a job here would run, and for each settings file whether it is new. Nothing of the user's is overwritten.

    Commands that are `to_be_tried` start as comments, so that an interruption leaves none binding.
    """
    proposal, own = propose_for(workspace), workspace / OWN_FILE
    operator_file().parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    text = _own_text(proposal, _all_commands(proposal) if to_be_tried else ())
    is_new = _create(own, text, 0o666) or (to_be_tried and _is_untouched(own, proposal, text))
    # The operator's file may come to hold passwords. It may also be the very file that was just written.
    files = {
        operator_file(): _create(operator_file(), _render("operator", **data("defaults.toml")), 0o600),
        own: is_new,
    }
    return proposal if is_new else _under_settings(proposal, workspace), files


def comment_out(workspace: Path, proposal: Proposal, passed: Collection[str]) -> list[str]:
    """Rewrites the new file so that only what passed is binding, and returns the other commands.

    Without its tests, no check stays: a job that is given any check looks for no other.
    """
    failed = [check for check in proposal.all_checks if check not in passed]
    off = proposal.all_checks if any(map(runs_tests, failed)) else failed
    if proposal.setup_command and proposal.setup_command not in passed:
        off = _all_commands(proposal)
    (workspace / OWN_FILE).write_text(_own_text(proposal, off), encoding="utf-8")
    return off


def _all_commands(proposal: Proposal) -> list[str]:
    return [*filter(None, [proposal.setup_command]), *proposal.all_checks]


def propose_for(workspace: Path) -> Proposal:
    """From the files that a job would get, so that nothing private is copied from an ignored `.env` or a link."""
    files = snapshot.take(workspace, [home(), operator_file()]).files

    def read(name: str) -> str:
        path = workspace / name
        return "" if path.is_symlink() or not path.is_file() else path.read_text("utf-8-sig", errors="replace")

    found = propose(files, read)
    tools = needed_tools(files, read, [found.setup_command or "", *found.all_checks])
    return replace(found, environment=Environment(tools=tools).under(found.environment))


def _is_untouched(own: Path, proposal: Proposal, untried: str) -> bool:
    """Whether it is what an earlier `init` left, having seen none of these commands work."""
    return bool(_all_commands(proposal)) and not own.is_symlink() and own.read_bytes() == untried.encode()


def _under_settings(found: Proposal, workspace: Path) -> Proposal:
    job = load_settings(workspace).job
    own = Proposal([job.setup] if job.setup else [], job.checks, Environment().under(job), job.packages)
    setup = own.setup_command or found.setup_command
    if own.all_checks:
        environment, checks = Environment(tools=found.environment.tools), own.all_checks
    else:
        environment, checks = found.environment, found.all_checks
    return Proposal([setup] if setup else [], checks, environment.under(job))


def _own_text(proposal: Proposal, off: Collection[str]) -> str:
    """`off` has the commands to write as comments. With no binding check, jobs find the environment too."""
    has_checks = not off or any(check not in off for check in proposal.all_checks)
    marks = {"setup_mark": "# " if proposal.setup_command in off else "", "mark": "" if has_checks else "# "}
    return _render("workspace", **vars(proposal), **marks, off=off, toml=_toml)


def _toml(value: object) -> str:
    """For text, a number or a list, JSON is TOML too, but for one control character."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")


def _render(template: str, **values: Any) -> str:
    source = (PACKAGED / "templates" / f"{template}.toml.jinja").read_text()
    return str(Template(source, trim_blocks=True, keep_trailing_newline=True).render(values))


def _create(path: Path, text: str, mode: int) -> bool:
    try:
        with open(path, "x", encoding="utf-8", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(text)
    except FileExistsError:
        return False
    return True
