"""Reads in a failed check's output which program or dependency it lacked, if that is why it failed."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from enum import Enum, auto

NOT_FOUND = 127
_PROGRAM = re.compile(r"([^\s:'\u2018\u2019]+)['\u2019]?: (?:command not found|not found|No such file or directory)")
_UNDER_MAKE = re.compile(r"^make.*(?:Error 127|: Command not found)$", re.MULTILINE)
_UNDER_UV = re.compile(r"Failed to spawn: `([^`]+)`")
_MODULE = re.compile(r"No module named '([\w.]+)'|Cannot find (?:module|package) '([@\w][^':]*)'")
# What `python -m` and the offline modes of Maven, Gradle, Cargo and Go say.
_NOT_INSTALLED = re.compile(
    r"python[\d.]*: No module named (pytest|mypy|ruff|flake8|tox|nox|coverage|black)$"
    r"|artifact (\S+) has not been downloaded|No cached version of (\S+) available"
    r"|no matching package named `([^`]+)`|missing go.sum entry for module providing package (\S+)",
    re.MULTILINE,
)
_NAME = re.compile(r"cannot import name '\w+' from '([\w.]+)'")
_UNWRITTEN = re.compile(
    r"\b(?:Assertion|NotImplemented)Error\b|^E +assert |Cannot find module '\.|: undefined: |error\[E04(?:25|32|33)\]",
    re.MULTILINE,
)
_NO_SERVICE = re.compile(r"connection refused|ECONNREFUSED|(could not|couldn't|can't|cannot) connect", re.IGNORECASE)
_REFUSED = re.compile(
    r"code E40[13]\b|ERR_PNPM_FETCH_40[13]|\b40[13]:? \(?(Unauthorized|Forbidden|Client Error)|\bENEEDAUTH\b"
    r"|(HTTP error|status code:?|got|GET \S+ -) 40[13]\b|^User for \S+:"
    r"|Invalid authentication|could not read Username for",
    re.MULTILINE,
)
_NAMES_TESTS = re.compile(r"test|jest|mocha|rspec|phpunit|\b[tn]ox\b")
# These are given the folder of the tests as they are given any other.
_RUNS_NONE = re.compile(
    r"^\s*(?:test|\[|cd|ls|cat|diff|grep)\s|(?<![\w-])(?:ruff|mypy|pyright|pylint|flake8|black|isort|bandit|compileall"
    r"|py_compile|eslint|prettier|biome|tsc|shellcheck|gofmt|vet|clippy|fmt|rubocop)(?:\s|$)"
)
_RUNNER = re.compile(r"\b(?:pytest|unittest|jest|vitest|mocha|(?:manage\.py|django|go|cargo|bun) test|node --test)\b")
_UNSET = re.compile(r"parameter (?:null or )?not set|unbound variable")
_IN_FIXTURE = re.compile(r"ERROR at setup of |, in setUp\w*$", re.MULTILINE)
_ERROR = re.compile(r"^(?:E +| *)((?:[\w.]+(?:Error|Exception)|Error|error|panic)\b[^:\n]{0,20}: .+)", re.MULTILINE)


class Need(Enum):
    PROGRAM = auto()
    DEPENDENCY = auto()
    UNCLEAR = auto()  # a module that is either a dependency or one that the task will write


@dataclass(frozen=True)
class Missing:
    name: str
    need: Need


@dataclass(frozen=True)
class Project:
    files: Collection[str]
    outputs: Collection[str]  # that the plan declares
    manifests: str  # their text
    task: str  # with the plan's briefs


def runs_tests(command: str) -> bool:
    """Whether a check is named as one that runs tests, for when its output does not tell."""
    return any(
        _NAMES_TESTS.search(part) and not _RUNS_NONE.search(part) for part in re.split(r"&&|\|\||[;|\n]", command)
    )


def stopped_before_tests(command: str, output: str) -> bool:
    """Whether a failed check whose results cannot be read never got as far as its tests.

    Make and npm print the commands that they run, so a runner whose results would have been read is named somewhere.
    """
    return lacks_a_service(output) or bool(_RUNNER.search(f"{command}\n{output}") or _UNSET.search(output))


def lacks_a_service(output: str) -> bool:
    return bool(_NO_SERVICE.search(output))


def credentials_advice(output: str) -> str:
    """For a setup that a registry refused: a sentence, with a space before it. Otherwise empty."""
    if not _REFUSED.search(output):
        return ""
    return " A registry refused access. If it needs credentials, name their variables in `sandbox.pass_env`."


def common_cause(output: str) -> str:
    """The error that a failed run names most often, or else its last line."""
    errors = Counter(error.strip() for error in _ERROR.findall(output))
    return (errors.most_common(1)[0][0] if errors else output.strip().rpartition("\n")[2].strip())[:300]


def missing_program(exit_code: int, output: str) -> str | None:
    if exit_code == NOT_FOUND or _UNDER_MAKE.search(output):
        return next(reversed(_PROGRAM.findall(output)), None)
    return next(iter(_UNDER_UV.findall(output)), None)


def missing_dependency(output: str, project: Project) -> Missing | None:
    """A module that the task is about to write is not one."""
    if found := _NOT_INSTALLED.search(output):
        return Missing("".join(found.groups("")), Need.DEPENDENCY)
    names = list(dict.fromkeys(map("".join, _MODULE.findall(output))))[:20]
    missing = [Missing(name, need) for name in names if (need := _need(name, project))]
    return min(missing, key=lambda one: one.need.value, default=None)


def awaits_the_task(output: str, project: Project) -> bool:
    """Whether tests fail for lack of the project's own code, as they do when they were written first."""
    modules = {re.split(r"[./]", "".join(names))[0] for names in (*_MODULE.findall(output), *_NAME.findall(output))}
    if not modules:
        is_fixtures = _IN_FIXTURE.search(output) and "NotImplementedError" not in output
        return bool(_UNWRITTEN.search(output)) and not lacks_a_service(output) and not is_fixtures
    return all(_has([*project.files, *project.outputs], one) or _mentions(project.task, one) for one in modules)


def _need(module: str, project: Project) -> Need | None:
    top = re.split(r"[./]", module)[0]
    if _has(project.files, module.replace(".", "/")):
        return Need.DEPENDENCY  # the project itself is not installed
    if _has([*project.files, *project.outputs], top):
        return None
    is_declared, is_asked_for = _mentions(project.manifests, top), _mentions(project.task, top)
    if is_declared:
        return Need.UNCLEAR if is_asked_for else Need.DEPENDENCY
    return Need.UNCLEAR if project.manifests and not is_asked_for else None


def _has(paths: Collection[str], module: str) -> bool:
    return any(re.match(rf"(?:src/|lib/)?{re.escape(module)}(?:/|\.\w+$)", path) for path in paths)


def _mentions(text: str, name: str) -> bool:
    text, name = (one.lower().replace("-", "_") for one in (text, name))
    return bool(re.search(rf"(?<![a-z]){re.escape(name)}(?![a-z])", text))
