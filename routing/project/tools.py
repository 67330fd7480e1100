"""The programs that a project's commands need, in the versions that the project states."""

import json
import posixpath
import re
import sys
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cache
from pathlib import PurePosixPath
from typing import Any

Read = Callable[[str], str]

_PACKAGES = {
    **{name: (name,) for name in ("bun", "deno", "go", "php", "ruby", "make", "cmake", "just", "redis-server")},
    **{name: (name, "python") for name in ("uv", "poetry", "pdm")},
    **dict.fromkeys(("python", "python3", "pip", "pip3"), ("python",)),
    **dict.fromkeys(("node", "npm", "npx", "corepack"), ("nodejs",)),
    **dict.fromkeys(("java", "javac", "mvnw", "gradlew"), ("openjdk",)),
    **dict.fromkeys(("cargo", "rustc"), ("rust",)),
    **dict.fromkeys(("bundle", "gem", "rake"), ("ruby",)),
    **dict.fromkeys(("psql", "createdb", "createuser", "pg_isready"), ("postgresql",)),
    "bunx": ("bun",),
    "composer": ("php",),
    "gofmt": ("go",),
    "gradle": ("gradle", "openjdk"),
    "mvn": ("maven", "openjdk"),
    "mysql": ("mysql-client",),
    "pnpm": ("pnpm", "nodejs"),
    "redis-cli": ("redis-server",),
    "uvx": ("uv",),
    "yarn": ("yarn", "nodejs"),
}
# How many numbers of a version matter. Any version of a package that is not here will do.
_PRECISION = {
    **dict.fromkeys(("nodejs", "openjdk", "pnpm", "yarn", "bun", "deno", "poetry"), 1),
    **dict.fromkeys(("python", "go", "ruby", "php", "rust"), 2),
}
# These Python drivers have no wheels for Linux. CI's machines come with the C libraries that they are built against.
_BUILT_AGAINST = {"libpq": r"(?m)^[^#\n]*\bpsycopg2(?![\w-])", "mariadb-connector-c": r"(?m)^[^#\n]*\bmysqlclient\b"}
_OTHER_NAME = {"nodejs": "node", "openjdk": "java", "go": "golang"}
_QUOTED_OR_COMMENT = re.compile(r"""'[^'\n]*'|"[^"\n]*"|(?<!\S)#.*""")
_BEFORE_PROGRAM = re.compile(r"(?:[\s@+{!-]|\w+=\S*|(?:env|exec|time|cross-env|if|then|else|do)\s)*")
_OPTIONAL = re.compile(r"\b(command -v|which) ")
_INSTALLS = re.compile(r"\b(?:pip3?|pipx|tool) install\b(.*)|\bnpm i(?:nstall)? (?:-g|--global)\b(.*)")
_MAKES_AN_ENVIRONMENT = {"venv", "virtualenv", "uv", "poetry", "pdm"}
_MOST_SCRIPTS = 200
_LTS_NODE = "24"
_USUAL_NODE = 20  # the newest that Debian's releases come with


def needed_tools(files: Collection[str], read: Read, commands: Iterable[str]) -> list[str]:
    """As conda-forge packages: `name` or `name=version`."""
    paths = set(files)

    @cache
    def text(path: str) -> str:
        path = posixpath.normpath(path)
        return read(path).removeprefix("\ufeff").replace("\r\n", "\n") if path in paths else ""

    calls = list(_calls(commands, text))
    installs = (found for _, words in calls for found in _INSTALLS.findall(" ".join(words)))
    installed = {name for found in installs for name in re.findall(r"[\w-]+", "".join(found))}
    # Without an environment of their own, the commands count on the packages of the machine's Python.
    keeps_python = _MAKES_AN_ENVIRONMENT.isdisjoint(word for _, words in calls for word in words)
    workflows = [path for path in files if re.fullmatch(r"\.github/(?:workflows/[^/]+|.+/action)\.ya?ml", path)]
    versions: dict[str, str] = {}
    for folder, (program, *arguments) in calls:
        name = posixpath.basename(program) if program.endswith(("/mvnw", "/gradlew")) else program
        for package in _PACKAGES.get(name, ()):
            if package == name and name in installed - {"python"}:
                continue
            stated = "" if package == "python" and keeps_python else _version(package, folder, text, workflows)
            stated = _within_engines(stated, text(f"{folder}/package.json")) if package == "nodejs" else stated
            if stated or package != "python" or name != "uv":  # uv finds or fetches one
                versions[package] = versions.get(package) or stated
        if program.endswith(("pip", "pip3", "uv", "poetry", "pdm")) and {"install", "sync"} & set(arguments):
            lists = [f"{folder}/{name}" for name in ("pyproject.toml", *arguments) if name.endswith((".toml", ".txt"))]
            lists += [
                posixpath.join(posixpath.dirname(path), name)
                for path in lists
                for name in re.findall(r"(?m)^-r *(\S+)", text(path))
            ]
            declared = "\n".join([*map(text, lists), *arguments])
            versions |= {library: "" for library, needs in _BUILT_AGAINST.items() if re.search(needs, declared)}
    if int(versions.get("pnpm") or 0) >= 11 and not versions["nodejs"]:
        versions["nodejs"] = _LTS_NODE  # that pnpm needs 22 or later
    return [f"{package}={version}" if version else package for package, version in versions.items()]


def _calls(commands: Iterable[str], text: Read) -> Iterator[tuple[str, list[str]]]:
    """The folder and the words of each simple command, also of those in the scripts and recipes that they run."""
    left, seen = deque((".", command) for command in commands), set[tuple[str, str]]()
    while left and len(seen) < _MOST_SCRIPTS:
        folder, script = one = left.popleft()
        if one in seen or _OPTIONAL.search(script):
            continue
        seen.add(one)
        outer = []
        for part in re.split(r"([;&|()`\n])", _QUOTED_OR_COMMENT.sub(_one_word, script.replace("\\\n", " "))):
            words = _BEFORE_PROGRAM.sub("", part, count=1).split()
            if part == "(":
                outer.append(folder)
            elif part == ")" and outer:
                folder = outer.pop()
            elif words[:1] == ["cd"]:
                folder = posixpath.normpath(posixpath.join(folder, words[-1]))
            elif words:
                yield folder, words
                left += ((folder, inner) for inner in _behind(words, folder, text) if inner)


def _one_word(quoted: re.Match[str]) -> str:
    return "" if quoted[0].startswith("#") else re.sub(r"[^\w./-]", "_", quoted[0][1:-1])


def _behind(words: list[str], folder: str, text: Read) -> Iterator[str]:
    program, names = words[0], [word for word in words[1:] if not word.startswith("-") and word != "run"]
    if program in ("npm", "pnpm", "yarn", "bun") and names:
        scripts = _manifest(text(f"{folder}/package.json")).get("scripts")
        if isinstance(scripts, dict):
            yield from (str(scripts.get(when + names[0], "")) for when in ("pre", "", "post"))
    elif program == "make":
        makefile = text(f"{folder}/GNUmakefile") or text(f"{folder}/Makefile")
        for targets, needs, recipe in re.findall(r"(?m)^(\w[\w -]*):(?!:?=)([^#\n]*).*((?:\n\t.*)*)", makefile):
            if set(targets.split()) & set(names):
                yield from (f"make {needs}", recipe.replace("$(MAKE)", "make"))
    elif (script := names[0] if program in ("sh", "bash") and names else program).endswith(".sh"):
        yield text(f"{folder}/{script}")


def _manifest(text: str) -> dict[str, Any]:
    try:
        return dict(json.loads(text))
    except (ValueError, TypeError, RecursionError):
        return {}


def _version(package: str, folder: str, text: Read, workflows: Iterable[str]) -> str:
    """From the nearest file that states one. CI counts if it tests a single version, or none near this one."""
    if package not in _PRECISION:
        return ""
    name = _OTHER_NAME.get(package, package)
    for place in (PurePosixPath(folder), *PurePosixPath(folder).parents):
        if stated := next(filter(None, _statements(package, name, str(place), text)), None):
            return _loosened(package, stated)
    step = re.compile(rf"(?m)^[^#\n]*\b(?:{package}|{name})-version:[ \t]*(.*)")
    testing = [text(path) for path in workflows if "/action." in path or re.search("(?<!la)test", text(path))]
    given = [one for workflow in testing for value in step.findall(workflow) for one in _in_matrix(value, workflow)]
    if package == "pnpm":
        given += re.findall(r"pnpm/action-setup.*\s+with:\s+version:[ \t]*(.*)", "".join(testing))
    minors = [int(minor) for one in given if package == "python" for minor in re.findall(r"\b3\.(\d+)", one)]
    if package == "python" and not minors:
        required = re.findall(
            r"""(?m)^(?:requires-)?python *= *["'][>=^~ ]*3\.(\d+)""", text(f"{folder}/pyproject.toml")
        )
        minors = [int(minor) for minor in required if int(minor) > sys.version_info.minor]
    if minors and not min(minors) <= sys.version_info.minor <= max(minors):
        return f"3.{min(minors, key=lambda minor: abs(minor - sys.version_info.minor))}"
    majors = [int(major) for one in given if package == "nodejs" for major in re.findall(r"(?<![\d.])\d\d\b", one)]
    if majors and min(majors) > _USUAL_NODE:
        return str(min(majors))
    tested = {_loosened(package, one) for one in given}
    return tested.pop() if len(tested) == 1 else ""


def _within_engines(stated: str, manifest: str) -> str:
    """A version file may lag behind the oldest Node that the package accepts."""
    oldest = re.search(r'"engines":\s*\{[^{}]*"node":\s*">= ?(\d\d)[\d.]*"', manifest)
    return oldest[1] if oldest and int(oldest[1]) > int(stated or _USUAL_NODE) else stated


def _in_matrix(value: str, workflow: str) -> list[str]:
    """With the lines that may give a matrix's values, for a value that names one."""
    if not (key := re.search(r"matrix\.(?:[\w-]+\.)*([\w-]+)", value)):
        return [value]
    return [value, *re.findall(rf"\b{key[1]}:((?:\s*- .*)+|.*)", workflow)]


def _statements(package: str, name: str, folder: str, text: Read) -> Iterator[str]:
    for file in (*([".nvmrc"] if package == "nodejs" else []), f".{name}-version"):
        yield from re.findall(r"(?m)^[ \t]*([^#\s]+)", text(f"{folder}/{file}"))
    yield from re.findall(rf"(?m)^[ \t]*(?:{package}|{name})[ \t]+(\S+)", text(f"{folder}/.tool-versions"))
    yield from re.findall(rf"^{package}@(.+)", str(_manifest(text(f"{folder}/package.json")).get("packageManager")))
    if package == "go":
        yield from re.findall(r"(?m)^go[ \t]+(\S+)", text(f"{folder}/go.mod"))
    if package == "yarn" and "# yarn lockfile v1" in text(f"{folder}/yarn.lock"):
        yield "1"


def _loosened(package: str, stated: str) -> str:
    """Empty for another alias than lts/*, a range, a matrix or another implementation."""
    if package == "nodejs" and stated.strip("\"' ") == "lts/*":
        return _LTS_NODE
    found = re.match(r"""["']?(?:v|(?!pypy|jruby|truffle|graal)[a-z]+[-@])?(\d{1,4}(?:\.\d{1,4})*)""", stated, re.ASCII)
    if not found or "||" in stated:
        return ""
    numbers = (found[1].removeprefix("1.") if package == "openjdk" else found[1]).split(".")
    return ".".join(numbers[: _PRECISION[package]])
