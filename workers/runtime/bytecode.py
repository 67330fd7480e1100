"""Keeps the bytecode of installed packages that a check of the user's own files compiled, so that no later one has to.

It lies beside what `setup` built, and becomes one more layer of the overlay. That of the project's own files is never
kept: it would hide the warnings of the compiler, which a change may have turned into errors.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from tierwork.orchestrator.git import cleaning
from tierwork.orchestrator.model.states import PREFLIGHT
from tierwork.workers.runtime.context import TaskContext
from tierwork.workers.runtime.setup_cache import Entry, digest, is_users_own

MOST_LAYERS = 100  # the options of a mount must fit in one page


def checks_to_keep(context: TaskContext, commit: str) -> list[str]:
    """Those whose bytecode is as trustworthy as the setup's result. No agent's code or command has a part in it."""
    if context.subtask.id != PREFLIGHT or not context.worker.sandbox.backend.overlays:
        return []
    commands = context.commands
    return [*commands.user_checks, *commands.proposed_checks] if is_users_own(context, commit) else []


def keep(entry: Entry, check: str, checkout: Path) -> None:
    """Call it right after the check. Only its first run with this entry counts."""
    if (folder := entry.bytecode / digest(check)).exists():
        return
    draft = checkout.with_name(f"{checkout.name}.bytecode")
    with suppress(OSError):  # it compiled nothing, another job was first, or the disk is full
        for path in _compiled(checkout):
            if (entry.mounted / path.parent.with_name(f"{path.name.partition('.')[0]}.py")).is_file():
                (draft / path.parent).mkdir(parents=True, exist_ok=True)
                (checkout / path).rename(draft / path)
        entry.bytecode.mkdir(exist_ok=True)
        draft.rename(folder)
    cleaning.remove(draft)


def layers(entry: Entry) -> list[Path]:
    return sorted(entry.bytecode.glob("*"))[:MOST_LAYERS]


def _compiled(checkout: Path) -> Iterator[Path]:
    """Relative to the checkout. It follows no link."""
    for folder, _, names in os.walk(checkout):
        for file in (Path(folder, name) for name in names if folder.endswith("/__pycache__")):
            if file.suffix == ".pyc" and not file.is_symlink() and file.is_file():
                yield file.relative_to(checkout)
