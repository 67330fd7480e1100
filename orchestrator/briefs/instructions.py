"""The project's instructions for agents: AGENTS.md, CLAUDE.md, the rules under .claude/, and what they import.

They are read once, when a job is submitted, so that nothing an agent writes can instruct another agent.
"""

import os
import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path, PurePosixPath

import yaml
from pydantic import BaseModel, TypeAdapter

from tierwork.config.secrets import redact
from tierwork.orchestrator.briefs.conventions import conventions
from tierwork.orchestrator.briefs.fitting import listing
from tierwork.orchestrator.git.clone import around
from tierwork.orchestrator.store.queries import BriefInputs
from tierwork.routing.project.paths import alternatives, is_a, matches, overlap

# The names of a job's documents: the text that holds everywhere, and a JSON list of what holds only for some paths.
GENERAL, SCOPED = "instructions", "scoped_instructions"
MAX_DEPTH = 5  # of imports, and of links to folders of rules
MAX_FILE_BYTES = 200_000
MAX_TOTAL_CHARS = 2_000_000
_NAMES = ("AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md")
_OWNER = re.compile(r"(?:(.*?)/)??(?:AGENTS\.md|CLAUDE\.md|\.claude(?:/.*)?)")  # captures the folder that it is for
_FENCED = re.compile(r"^[ \t]*(`{3,}(?!.*`)|~{3,})(?s:.*?)(?:^[ \t]*\1|\Z)", re.MULTILINE)
_CODE_SPAN = re.compile(r"(?<!`)(`++)(?:(?!\n\n).)+?(?<!`)\1(?!`)|<!--.*?-->", re.DOTALL)
_IMPORT = re.compile(r"(?<![\w/\\])@((?:\\ |[^\s#])+)")
_FRONT_MATTER = re.compile(r"---\n(.*?)\n---\n", re.DOTALL)


class Instruction(BaseModel, frozen=True):
    path: str  # from the workspace, so it starts with ../ for a file above it
    text: str
    scope: tuple[str, ...] = ()  # globs from the top of the repository; none if it holds everywhere

    @property
    def section(self) -> str:
        scope = f", for {' and '.join(self.scope)}" if self.scope else ""
        return f"From {self.path}{scope}:\n{self.text}"


_LIST = TypeAdapter(list[Instruction])


def for_agent(inputs: BriefInputs, paths: Sequence[str]) -> list[str]:
    """The instructions for these paths or globs, and the names of the rest, since the work may lead anywhere."""
    scoped, touched = _scoped(inputs), _from_top(inputs, paths)
    workspace = _from_top(inputs, ["**"])
    # An agent cannot open a file above its workspace, so a name would be of no use.
    shown = [one for one in scoped if overlap(one.scope, workspace if one.path.startswith("../") else touched)]
    others = dict.fromkeys(f"{one.path}, for {' and '.join(one.scope)}" for one in scoped if one not in shown)
    named = listing("Read each of these before you work on a file that it is for:", others)
    return [inputs.documents.get(GENERAL, ""), *_sections(shown), named]


def for_reviewer(inputs: BriefInputs, changed: Sequence[str]) -> list[str]:
    files = _from_top(inputs, changed)
    shown = [one for one in _scoped(inputs) if any(matches(file, one.scope) for file in files)]
    return [inputs.documents.get(GENERAL, ""), *_sections(shown)]


def _scoped(inputs: BriefInputs) -> list[Instruction]:
    return _LIST.validate_json(inputs.documents.get(SCOPED) or "[]")


def _from_top(inputs: BriefInputs, paths: Iterable[str]) -> list[str]:
    return [posixpath.join(inputs.job.source.prefix, path) for path in paths]


def _sections(found: Iterable[Instruction]) -> list[str]:
    """A text is given once, with all the scopes that it has, however many files hold it."""
    by_text: dict[str, Instruction] = {}
    for one in found:
        first = by_text.get(one.text, one)
        by_text[one.text] = first.model_copy(update={"scope": tuple(dict.fromkeys(first.scope + one.scope))})
    return [one.section for one in by_text.values()]


def collect(workspace: Path, files: Sequence[str]) -> dict[str, str]:
    """A job's documents of instructions, the outermost first. `files` are those of the workspace's snapshot."""
    project = _Project(workspace, files)
    general: list[Instruction] = []
    scoped: list[Instruction] = []
    room = MAX_TOTAL_CHARS
    for one in project.instructions():
        if not any(one.text == other.text for other in general):
            room -= len(one.text)
            kept = one if room > 0 else one.model_copy(update={"text": f"There is no room here for {one.path}."})
            (scoped if one.scope else general).append(kept)
    return {
        GENERAL: "\n\n".join([*_sections(general), *project.conventions()]),
        SCOPED: _LIST.dump_json(scoped).decode(),
    }


class _Project:
    """The files that git would commit, by their paths from the top of the repository."""

    def __init__(self, workspace: Path, files: Sequence[str]) -> None:
        self._clone = clone = around(workspace)
        self._top = clone.git.folder.resolve() if clone else workspace
        self._prefix = clone.prefix if clone else ""
        self._files = {posixpath.join(self._prefix, file) for file in files}
        self._as_on_disk = self._files
        if clone:
            listed = ("--cached", "--others", "--exclude-standard")
            if clone.prefix:
                tagged = clone.git.records("ls-files", "-v", *listed, "--", f":(exclude,literal){clone.prefix}")
                self._files |= {one[2:] for one in tagged if one[0] != "?" or not is_a("secrets", one[2:])}
            # A filter may encrypt what is on disk, and git ignores the disk's copy of a file with another tag.
            unfiltered = clone.git.records("ls-files", "-v", *listed, "--", ":(attr:!filter)")
            self._as_on_disk = {one[2:] for one in unfiltered if one[0] in "H?"}

    def instructions(self) -> Iterator[Instruction]:
        workspace = PurePosixPath(self._prefix)
        folders = {PurePosixPath(found[1] or "") for found in map(_OWNER.fullmatch, self._files) if found}
        for folder in sorted(folders, key=lambda folder: folder.parts):
            if workspace.is_relative_to(folder):
                yield from self._of_folder(folder, ())
            elif folder.is_relative_to(workspace):
                yield from self._of_folder(folder, (f"{folder}/**",))

    def conventions(self) -> list[str]:
        return [redact(text) for text in conventions(sorted(self._files), self._read)]

    def _of_folder(self, folder: PurePosixPath, scope: tuple[str, ...]) -> Iterator[Instruction]:
        loaded: set[str] = set()
        for name in _NAMES:
            if {str(folder / name), str(folder / name.partition("/")[0])} & self._files:
                yield from self._load(str(folder / name), scope, loaded)
        for rule in self._rules(str(folder / ".claude/rules")):
            own_scope = _rule_scope(self._read(rule), folder)
            yield from self._load(rule, own_scope or scope, set(loaded) if own_scope else loaded)

    def _rules(self, folder: str, depth: int = 0) -> list[str]:
        real = self._resolve(folder)
        if real is None or depth > MAX_DEPTH or not os.path.isdir(self._top / real):
            return []
        rules: list[str] = []
        for path in sorted(file for file in self._files if file.startswith(f"{real}/")):
            if os.path.isdir(self._top / path):
                rules += [] if self._resolve(path) == real else self._rules(path, depth + 1)
            elif path.endswith(".md"):
                rules.append(path)
        return rules

    def _load(self, path: str, scope: tuple[str, ...], loaded: set[str], depth: int = 0) -> Iterator[Instruction]:
        """A file and, after it, what it imports."""
        real = self._resolve(path)
        if real is None or real in loaded or not (text := self._read(real)):
            return
        loaded.add(real)
        name = os.path.relpath(self._top / real, self._top / self._prefix)
        yield Instruction(path=_printable(name), text=redact(text), scope=tuple(map(_printable, scope)))
        if depth == MAX_DEPTH:
            return
        folders = dict.fromkeys(map(posixpath.dirname, (real, path)))  # they differ for a file behind a link
        for target in _IMPORT.findall(_CODE_SPAN.sub(" ", _FENCED.sub("", text))):
            names = dict.fromkeys([target.replace("\\ ", " "), target.replace("\\ ", " ").rstrip(".,;:!?)]*_\"'")])
            candidates = (posixpath.join(folder, name) for folder in folders for name in names)
            if found := next((one for one in candidates if self._resolve(one) in self._files), None):
                yield from self._load(found, scope, loaded, depth + 1)

    def _resolve(self, path: str) -> str | None:
        """The path without links, or None if it leaves the repository."""
        real = Path(os.path.realpath(self._top / path))
        return real.relative_to(self._top).as_posix() if real.is_relative_to(self._top) else None

    def _read(self, path: str) -> str:
        """Empty unless it leads to a file that git would commit."""
        real = self._resolve(path)
        if real is None or real not in self._files:
            return ""
        data = b""
        if self._clone and real not in self._as_on_disk:
            data = self._clone.git.run("cat-file", "blob", f":0:{real}", ok=(0, 128)).stdout
        elif os.path.isfile(self._top / real):
            with (self._top / real).open("rb") as file:
                data = file.read(MAX_FILE_BYTES + 1)
        text = data[:MAX_FILE_BYTES].decode("utf-8-sig", errors="replace").replace("\r\n", "\n").strip()
        if "\0" in text:
            return "[This file is binary or UTF-16, so it is left out.]"
        return f"{text}\n[The rest of this file is left out.]" if len(data) > MAX_FILE_BYTES else text


def _rule_scope(text: str, folder: PurePosixPath) -> tuple[str, ...]:
    """The `paths` of a rule's front matter. A rule whose front matter cannot be read holds for its whole folder."""
    if not (front_matter := _FRONT_MATTER.match(text)):
        return ()
    try:
        given = yaml.safe_load(front_matter[1])["paths"]
        globs = re.split(r",(?![^{]*\})", given) if isinstance(given, str) else given
        scope = tuple(str(folder / (one if "/" in one else f"**/{one}").lstrip("/")) for one in map(str.strip, globs))
        for pattern in scope:
            alternatives(pattern)  # refuses braces that give too many patterns
    except (yaml.YAMLError, KeyError, TypeError, ValueError, RecursionError):
        return ()
    return scope


def _printable(path: str) -> str:
    return path.encode(errors="replace").decode()
