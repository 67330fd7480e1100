"""A job of CI as plain commands, each with its folder and variables."""

import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice, takewhile

from tierwork.routing.project.project_commands import services, task_runners
from tierwork.routing.project.project_commands.folder import Folder
from tierwork.routing.project.project_commands.services import MAX_VALUE_CHARS, Container

MAX_LINES = 200
_COMMAND = re.compile(r"""(?:"[^"]*"|'[^']*'|\$\{\{[^{}]*\}\}|(?<!&)&(?!&)|[^&;])+""")
_SAME_IN_A_SANDBOX = {
    r"(?:`|\$\()which ([\w-]+)[`)]": r"\1",
    r"(?: 2>&1)? \| tee \S+$": "",
    r"^TOXENV=\$\(.*\) ": "",
    r"^sudo -i?u postgres (?:-\w )*(?=psql |create(?:db|user) )": "",
    r"^cat (\S+) \| ((?:\w+=\S* )*(?:psql|mysql)\b[^|]*)$": r"\2 < \1",
    r"""["']?\$\{?GITHUB_ENV\}?["']?$""": "$GITHUB_ENV",
}


@dataclass(frozen=True)
class Line:
    text: str
    folder: Folder
    env: Mapping[str, str]


@dataclass(frozen=True)
class Job:
    file: str
    on_changes: bool  # whether it runs for proposed changes, and not only for a release or on a schedule
    containers: list[Container] = field(default_factory=list)
    lines: list[Line] = field(default_factory=list)
    exported: dict[str, str] = field(default_factory=dict)  # by a step, for the later ones

    def add_script(self, script: str, folder: Folder, env: dict[str, str], *, follow: bool = True) -> None:
        """With `follow`, a task runner such as tox gives way to the commands that it would run."""
        for text in islice(_commands(script), max(0, MAX_LINES - len(self.lines))):
            if found := re.fullmatch(r"""cd ["']?([^"']+)["']?""", text):
                folder /= found[1]
            elif found := re.fullmatch(r"""export (\w+)=["']?([^"'`]*)["']?""", text):
                env = env | {found[1]: services.expand(found[2], env)}
            elif found := re.fullmatch(r"""echo ["']?(\w+)=([^"'`]*)["']? *>> *\$GITHUB_ENV""", text):
                self.exported[found[1]] = services.expand(found[2], env)
            elif follow and (behind := task_runners.script_behind(text, folder, env)):
                self.add_script(behind, folder, env, follow=False)
            else:
                self.containers.extend(services.started_by(text, folder, env))
                self.lines.append(Line(text, folder, env))


def _commands(script: str) -> Iterator[str]:
    """Leaves out what is inside a condition or a loop."""
    depth = 0
    for line in _lines(script):
        for text in map(str.strip, _COMMAND.findall(re.sub(r"""(?:^|\s)#[^"']*$|^\s*#.*""", "", line))):
            depth += bool(re.match(r"(?:if|for|while|until|case)\b", text))
            if text and not depth:
                yield _as_in_a_sandbox(text)
            depth = max(0, depth - bool(re.match(r"(?:fi|done|esac)\b", text)))


def _lines(script: str) -> Iterator[str]:
    """A here-document of plain text that is written to a file becomes one line, and any other is left out."""
    lines = iter(re.sub(r"\\\n\s*", "", script).splitlines())
    for line in (one for one in lines if len(one) <= MAX_VALUE_CHARS):
        if not (found := re.search(r"""(?<!<)<<-? ?(["']?)(\w+)\1""", line)):
            yield line
            continue
        body = _until(found[2], lines)
        target = re.fullmatch(r"\s*cat +(>>?) ?(\S+)\s*", line.replace(found[0], ""))
        if target and "'" not in body and (found[1] or "$" not in body) and len(body) <= MAX_VALUE_CHARS:
            yield f"printf '%s\\n' {shlex.join(body.splitlines())} {target[1]} {target[2]}"


def _until(ending: str, lines: Iterator[str]) -> str:
    return "\n".join(takewhile(lambda line: line.strip() != ending, lines))


def _as_in_a_sandbox(text: str) -> str:
    for pattern, replacement in _SAME_IN_A_SANDBOX.items():
        text = re.sub(pattern, replacement, text)
    return text
