"""Spells out what tox, nox and Hatch would install and run.

They make their environments while they test, which takes the network, and would test a stale copy of the project.
"""

import ast
import re
import shlex
from collections.abc import Mapping

from tierwork.routing.project.project_commands import tox
from tierwork.routing.project.project_commands.folder import Folder, table, texts, variables
from tierwork.routing.project.project_commands.tox import Task

_RUNNER = re.compile(
    r"(?P<variables>(?:\w+=\S* )*)(?:(?:uvx|(?:uv tool|uv|pipx|poetry|pdm) run) (?:-\S+ (?:[^-\s]\S* )?)*?)?"
    r"(?:python[\d.]* (?:-I ?)?-?m )?(?P<name>tox|nox|hatch)(?P<arguments>(?: .*)?)"
)
# With these, `uv run` would make another environment.
_UV_OPTION = re.compile(r" (?:--with[ =](\S+)|(?:--python|-p|--resolution)[ =]\S+|--isolated|--exact)(?= )")
_UV_RUN = re.compile(r"((?:\w+=\S* )*uv run)((?: (?:(?:--(?:with|python|resolution|extra|group)|-p) \S+|-\S+))+ )(.*)")


def script_behind(command: str, folder: Folder, env: Mapping[str, str]) -> str | None:
    """Shell commands that do the same in the project's own environment, unless it is such a command already."""
    if found := _RUNNER.fullmatch(command):
        read = {"tox": tox.task, "nox": _nox, "hatch": _hatch}[found["name"]]
        task = read(found["arguments"].split(), folder, {**env, **variables(found["variables"].split())})
        # An environment for the docs or a release would put its packages in place of the tests'.
        if task and any(re.search(r"test|mypy|pyright|pip install", one) for one in task.commands):
            return "\n".join([*(f"export {one}" for one in found["variables"].split()), task.script])
        return None
    if (found := _UV_RUN.fullmatch(command)) and _UV_OPTION.search(found[2]):
        added = " ".join(_UV_OPTION.findall(found[2]))
        return f"uv pip install {added}\n{found[1]}{_UV_OPTION.sub('', found[2])}{found[3]}"
    if re.fullmatch(r"make(?: \w[\w-]*){2,}", command):
        return "\n".join(f"make {target}" for target in command.split()[1:])
    return None


def _hatch(arguments: list[str], folder: Folder, _env: Mapping[str, str]) -> Task | None:
    match [word for word in arguments if not word.startswith("+")]:
        case ["test", *_]:
            name, words, tools = "hatch-test", ["pytest"], ["pytest", "pytest-mock", "pytest-xdist"]
        case ["run", first, *rest]:
            name, _, script = first.rpartition(":")
            words, tools = [script, *rest], []
        case _:
            return None
    envs = table(folder.toml("pyproject.toml"), "tool", "hatch", "envs") | table(folder.toml("hatch.toml"), "envs")
    default, own = {} if tools else table(envs, "default"), table(envs, name.partition(".")[0])
    given, scripts = default | own, table(default, "scripts") | table(own, "scripts")

    def commands(line: str, depth: int) -> list[str]:
        first, _, rest = line.partition(" ")
        if first not in scripts or not depth:
            return [line]
        own = (
            re.sub(r"\{args(?::([^{}]*))?\}", lambda found: rest or found[1] or "", one)
            for one in texts(scripts[first])
        )
        return [command for one in list(own)[:9] for command in commands(one.strip(), depth - 1)]

    return Task(
        requirements=[*tools, *texts([given.get("dependencies"), given.get("extra-dependencies")])],
        groups=texts(given.get("dependency-groups")),
        extras=texts(given.get("features")),
        env=variables(given.get("env-vars")),
        commands=[one.replace("{root}", ".") for one in commands(" ".join(words), 3)],
        installs_project=not (given.get("skip-install") or given.get("detached")),
    )


def _nox(arguments: list[str], folder: Folder, _env: Mapping[str, str]) -> Task | None:
    """Only the calls that the session always makes, and whose arguments are plain text."""
    named = re.search(r"""(?:^| )(?:-s|-e|--sessions?)[ =]["']?([a-z_]\w*)""", " ".join(arguments))
    names = [named[1]] if named else ["tests", "test"]
    try:
        module = ast.parse(folder.read("noxfile.py"))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    installs, commands = list[str](), list[str]()
    for session in (one for one in module.body if isinstance(one, ast.FunctionDef) and one.name in names):
        for statement in session.body:
            match statement:
                case ast.Expr(ast.Call(ast.Attribute(ast.Name(), "install" | "run" as method), given)):
                    words = shlex.join(str(one.value) for one in given if isinstance(one, ast.Constant))
                    if all(isinstance(one, ast.Constant | ast.Starred) for one in given):  # as in `*session.posargs`
                        (installs if method == "install" else commands).append(words)
    script = [*(f"pip install {words}" for words in installs), *commands]
    return Task(script, installs_project=False) if "test" in " ".join(commands) else None
