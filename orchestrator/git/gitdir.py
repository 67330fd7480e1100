"""Lays out small git folders by hand, which needs no process and takes nothing from the user's templates."""

import os
from collections.abc import Sequence
from pathlib import Path

from tierwork.orchestrator.git.command import EMAIL, NAME, quoted

# This file outranks every .gitattributes, so files stay byte for byte and none can hide its diff or pick a merge.
_ATTRIBUTES = "* -text -ident !eol !filter !working-tree-encoding !diff !merge !conflict-marker-size\n"
_CONFIG = f"""\
[core]
repositoryFormatVersion = 1
fileMode = true
symlinks = true
[extensions]
objectFormat = {{object_format}}
[user]
name = {NAME}
email = {EMAIL}
[gc]
auto = 0
"""


def lay_out(path: Path, *, like: str = "", ignore: Sequence[str] = ()) -> None:
    """Makes `path` a git folder on the unborn branch `work`, for object ids as long as `like`."""
    for folder in ("info", "objects/info", "objects/pack", "refs/heads"):
        (path / folder).mkdir(parents=True, exist_ok=True)
    (path / "config").write_text(_CONFIG.format(object_format="sha256" if len(like) == 64 else "sha1"))
    (path / "info/attributes").write_text(_ATTRIBUTES)
    (path / "info/exclude").write_bytes(os.fsencode("\n".join(ignore)))
    (path / "HEAD").write_text("ref: refs/heads/work\n")


def borrow(objects: Path, lender: Path) -> None:
    """Lets one object folder read those of another."""
    (objects / "info/alternates").write_bytes(os.fsencode(quoted(lender) + "\n"))
