"""The files that say how a project is set up and tested, and what the profiler is shown of them."""

import re
from collections.abc import Collection

from tierwork.routing.project.project_commands import ci
from tierwork.routing.project.project_commands.folder import Folder, Read
from tierwork.routing.project.project_commands.scripts import MAKEFILES
from tierwork.routing.project.project_commands.services import COMPOSE_FILES
from tierwork.routing.project.project_commands.toolchains import AUTOMATION, INSTRUCTIONS, MANIFESTS
from tierwork.routing.project.project_commands.workflows import read_jobs

_RELEVANT_LINE = re.compile(r"test|lint|check|install|\bsync\b|\bci\b|extras|dependenc|\bdev\b", re.IGNORECASE)
EXCERPT_CHARS, MAX_EXCERPTS = 600, 6


def sources(files: Collection[str]) -> list[str]:
    """The most telling first."""
    return Folder.root(files, str).matching(*INSTRUCTIONS, *MANIFESTS, *MAKEFILES, *AUTOMATION, *COMPOSE_FILES)


def excerpts(files: Collection[str], read: Read) -> list[str]:
    """The commands of CI's test jobs, then the other files' lines about installing and testing. Short enough for a
    cheap call.
    """
    root, found = Folder.root(files, read), []
    jobs = ci.testing_jobs(read_jobs(root))[:2]
    for job in jobs:
        commands = [one.text if one.folder.path == "." else f"in {one.folder.path}: {one.text}" for one in job.lines]
        found.append(_excerpt(job.file, commands))
    for name in sources(files):
        if len(found) == MAX_EXCERPTS:
            break
        if jobs and name.startswith(".git"):
            continue
        if lines := [line for line in root.read(name).splitlines() if _RELEVANT_LINE.search(line)]:
            found.append(_excerpt(name, lines))
    return found


def _excerpt(name: str, lines: list[str]) -> str:
    """Where not all lines fit, those about tests come first."""
    lines = list(dict.fromkeys(line.strip()[:160] for line in lines))
    if len("\n".join([name, *lines])) > EXCERPT_CHARS:
        lines.sort(key=lambda line: "test" not in line)
    return "\n".join([f"From {name}:", *lines])[:EXCERPT_CHARS]
