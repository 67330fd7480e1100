"""The commented settings files that `init` writes."""

import os
from pathlib import Path
from typing import Any

from jinja2 import Template

from tierwork.config.files import PACKAGED, data, operator_file
from tierwork.routing.project.project_commands import LOOKED_AT, Proposal, propose


def write(workspace: Path) -> tuple[Proposal, dict[Path, bool]]:
    """What the project's files suggest, and for each settings file whether it is new. None is overwritten."""
    proposal = propose_for(workspace)
    operator_file().parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    own = workspace / "tierwork.toml"
    written = {own: _create(own, "workspace", 0o666, **vars(proposal))}
    # The operator's file may come to hold passwords. It may also be the very file that was just written.
    return proposal, {operator_file(): _create(operator_file(), "operator", 0o600, **data("defaults.toml")), **written}


def propose_for(workspace: Path) -> Proposal:
    files = {str(path.relative_to(workspace)) for glob in LOOKED_AT for path in workspace.glob(glob) if path.is_file()}
    return propose(files, lambda name: (workspace / name).read_text("utf-8-sig", errors="replace"))


def _create(path: Path, template: str, mode: int, **values: Any) -> bool:
    source = (PACKAGED / "templates" / f"{template}.toml.jinja").read_text()
    text = Template(source, trim_blocks=True, keep_trailing_newline=True).render(values)
    try:
        with open(path, "x", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(text)
    except FileExistsError:
        return False
    return True
