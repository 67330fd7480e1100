"""Reads the one environment of tox's settings that suits this machine, and that CI's command runs."""

import configparser
import posixpath
import re
import shlex
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import islice, product
from typing import Any

from tierwork.routing.project.project_commands.folder import Folder, table, texts

MAX_NAMES, MAX_CHARS = 500, 20_000
_PYTHON = re.compile(r"py(?:thon)?(?:3\.?(\d{1,2}))?|py3|3\.(\d{1,2})")
_NOT_FIRST_CHOICE = re.compile(r"main|master|dev\b|pypy|min\b|lint|flake|mypy|ruff|isort|black|docs|typ|format|clean")
_CONDITION = re.compile(r"([\w!{},.-]+(?:, [\w!{},.-]+)*) ?:(?: +|$)(.*)")
Sections = dict[str, dict[str, str]]


@dataclass(frozen=True)
class Task:
    """What a task runner installs, sets and runs."""

    commands: list[str]
    requirements: list[str] = field(default_factory=list)  # each as a line of a requirements file
    groups: list[str] = field(default_factory=list)
    extras: list[str] = field(default_factory=list)
    env: Mapping[str, str] = field(default_factory=dict)
    folder: str = "."
    installs_project: bool = True

    @property
    def script(self) -> str:
        """Without the commands that have a placeholder whose value is not known."""
        wanted = [re.sub(r"^(-[re]|) *(.*)", _for_pip, one) for one in self.requirements]
        wanted += [f"--group {name}" for name in self.groups]
        wanted += [f"-e '.[{','.join(self.extras)}]'"] if self.extras else ["-e ."] if self.installs_project else []
        commands = (one for one in self.commands if not re.search(r"(?<!\$)\{", one))
        exports = (f"export {name}={shlex.quote(value)}" for name, value in self.env.items())
        return "\n".join([f"pip install {' '.join(wanted)}", *exports, f"cd {self.folder}", *commands])


def _for_pip(requirement: re.Match[str]) -> str:
    """A marker that speaks of Windows, PyPy or an upper limit on Python is taken to be false, and any other true."""
    name, _, marker = requirement[2].replace(" ", "").partition(";")
    is_for_others = re.search(r"""==["'](?i:nt|win|darwin|pypy)|python_(?:full_)?version<""", marker)
    return "" if is_for_others else f"{requirement[1]} {shlex.quote(name)}".lstrip()


def task(arguments: list[str], folder: Folder, env: Mapping[str, str]) -> Task | None:
    if not (sections := _sections(folder)) or {"--version", "--notest", "--help", "list"} & set(arguments):
        return None
    options, _, passed = f" {' '.join(arguments)}".partition(" -- ")
    named = re.search(r""" -[ef][ =]?["']?([^\s"']+)""", options)
    name = _choose(sections, named[1] if named else env.get("TOXENV", ""))
    own = [section for title, section in sections.items() if f"testenv:{name}" in _expanded(title)]
    settings = sections.get("testenv", {}) | next(iter(own), {})

    def lines(key: str, root: str = ".") -> list[str]:
        text = settings.get(key, "")
        for _ in range(3):  # a section may refer to another, which refers to a third
            text = "\n".join(_lines_for(text, name))[:MAX_CHARS]
            text = re.sub(r"\{\[([^\]]*)\](\w+)\}", lambda found: _referred(sections, found), text)
        return [one for line in text.splitlines() if (one := _substituted(line, root, passed, env).strip())]

    place = posixpath.normpath("".join(lines("changedir")[:1]) or ".")
    root = posixpath.relpath("/", f"/{place}")
    assignments = (re.fullmatch(r"(\w+) *= *(.*)", line) for line in lines("setenv", root))
    skips = "".join([*lines("skipinstall"), sections.get("tox", {}).get("skipsdist", "")])
    commands = [*lines("commandspre", root), *lines("commands", root)]
    return Task(
        commands=[line for line in commands if line[0] not in "-!"],  # those may fail, or must
        requirements=lines("deps"),
        groups=re.findall(r"[\w.-]+", " ".join(lines("dependencygroups"))),
        extras=re.findall(r"[\w.-]+", " ".join(lines("extras"))),
        env={found[1]: found[2].strip('"') for found in assignments if found and "{" not in found[2]},
        folder=place,
        installs_project="true" not in skips.lower() or "true" in settings.get("usedevelop", "").lower(),
    )


def _sections(folder: Folder) -> Sections:
    """As in an INI file, with no `_` in a key: tox takes both `set_env` and `setenv`."""
    native = table(folder.toml("pyproject.toml"), "tool", "tox") or folder.toml("tox.toml")
    ini = folder.read("tox.ini") or "".join(texts(native.get("legacy_tox_ini"))) or folder.read("setup.cfg")
    parser = configparser.ConfigParser(interpolation=None, strict=False, inline_comment_prefixes="#")
    try:
        parser.read_string(ini)
    except configparser.Error:
        return {}
    found: dict[str, Mapping[str, Any]] = {title.replace("tox:tox", "tox"): parser[title] for title in parser}
    if not any(title.startswith("testenv") for title in found):
        named = {f"testenv:{name}": table(one) for name, one in table(native, "env").items()}
        found = {"tox": native, "testenv": table(native, "env_run_base"), **named} if native else {}
    return {title: {key.replace("_", ""): _as_ini(one[key]) for key in one} for title, one in found.items()}


def _as_ini(value: Any) -> str:
    if isinstance(value, dict):
        return "\n".join(f"{name}={one}" for name, one in value.items() if isinstance(one, str))
    return "\n".join(map(_as_command, value)) if isinstance(value, list) else str(value)


def _as_command(item: Any) -> str:
    if not isinstance(item, list):
        return item if isinstance(item, str) else ""
    defaults = (f"{{posargs:{' '.join(texts(one.get('default')))}}}" if isinstance(one, dict) else one for one in item)
    return " ".join(word if "{" in word else shlex.quote(word) for word in map(str, defaults))


def _choose(sections: Sections, asked: str) -> str:
    """Where CI names no more than a Python, the newest of the list for the Python that is nearest to this machine's."""
    first = asked.partition(",")[0]
    wanted = set() if "$" in first else {one for one in first.split("-") if one and not _PYTHON.fullmatch(one)}
    if wanted and any(f"testenv:{first}" in _expanded(title) for title in sections):
        return first
    stated = re.split(r"[,\n](?![^{]*\})", sections.get("tox", {}).get("envlist", "")[:MAX_CHARS])
    listed = [name for one in stated[:50] for name in _expanded(one) if name and wanted <= set(name.split("-"))]
    tests = [name for name in listed if wanted or not _NOT_FIRST_CHOICE.search(name)]
    return min(
        tests,
        key=lambda name: [_distance(name), *(-int(one) for one in re.findall(r"\d{2,4}", name))],
        default=first if wanted else "py",
    )


def _distance(name: str) -> int:
    versions = (found[1] or found[2] for found in map(_PYTHON.fullmatch, name.split("-")) if found)
    return min((abs(int(minor) - sys.version_info.minor) if minor else 0 for minor in versions), default=100)


def _expanded(name: str) -> list[str]:
    """`py{310,311}` and `py{310-311}` each stand for two names."""
    parts = enumerate(re.split(r"\{([^{}]*)\}", "".join(name.split())[:300]))
    choices = [
        re.sub(r"\b(\d{1,3})-(\d{1,3})\b", _range, part).split(",") if number % 2 else [part] for number, part in parts
    ]
    return list(map("".join, islice(product(*choices), MAX_NAMES)))


def _range(found: re.Match[str]) -> str:
    return ",".join(map(str, range(int(found[1]), int(found[2]) + 1)))


def _lines_for(text: str, name: str) -> list[str]:
    """Without those whose condition, such as `django52,!mysql:`, does not hold for this environment."""
    factors, kept = set(name.split("-")), []
    for line in map(str.strip, re.sub(r"\\\n\s*", "", text).splitlines()):
        if not (found := _CONDITION.fullmatch(line)):
            kept.append(line)
            continue
        alternatives = (one.split("-") for part in _expanded(found[1]) for one in part.split(","))
        if any(all((one.lstrip("!") in factors) != one.startswith("!") for one in all_of) for all_of in alternatives):
            kept.append(found[2])
    return kept


def _referred(sections: Sections, reference: re.Match[str]) -> str:
    return sections.get(reference[1], {}).get(reference[2].replace("_", ""), "")[:2000]


def _substituted(line: str, root: str, passed: str, env: Mapping[str, str]) -> str:
    """`root` leads to the project's folder. What is not known stays."""
    known = {"toxinidir": root, "toxroot": root, "envpython": "python", "envname": "py", "/": "/", ":": ":"}
    known |= {name: f"$TMPDIR/{name}" for name in ("envtmpdir", "toxworkdir", "workdir", "envdir", "envlogdir")}

    def value(found: re.Match[str]) -> str:
        match found[1].split(":", 2):
            case ["posargs", *default]:
                return passed or ":".join(default)
            case ["tty", _, *otherwise]:
                return "".join(otherwise)
            case ["env", name, *default]:
                return env.get(name, "".join(default))
        return known.get(found[1].replace("_", ""), found[0])

    line = re.sub(r"\{env_?bin_?dir\}/", "", line).replace(" []", " {posargs}")
    for _ in range(2):  # a default may hold another
        line = re.sub(r"\{([^{}]*)\}", value, line)[:MAX_CHARS]
    return line
