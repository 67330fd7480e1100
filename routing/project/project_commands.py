"""Proposes a project's setup and checks from its files."""

import json
import re
import tomllib
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any

from tierwork.config.environment import Environment, Package, package_checks, whole_setup

Read = Callable[[str], str]

# The rules look at the files that match these, and at no others.
LOOKED_AT = ("*", "requirements/*", ".github/workflows/*", "tests/*", "test/*", "scripts/*", "script/*", "bin/*")
_INSTRUCTIONS = ("AGENTS.md", "CLAUDE.md")
_MANIFESTS = (
    *("pyproject.toml", "setup.py", "setup.cfg", "*requirements*.txt", "package.json", "Cargo.toml", "go.mod"),
    *("pom.xml", "build.gradle", "build.gradle.kts", "Gemfile", "composer.json", "mix.exs", "CMakeLists.txt"),
)
_MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
_AUTOMATION = ("tox.ini", "noxfile.py", "justfile", ".github/workflows/*.y*ml", ".gitlab-ci.yml")
_TEST_NAMES = ("test", "tests", "testing")
_NODE = (
    ("pnpm-lock.yaml", "pnpm install --frozen-lockfile", "pnpm run "),
    ("yarn.lock", "yarn install", "yarn run "),
    ("package-lock.json", "npm ci", "npm run "),
    ("package.json", "npm install --no-package-lock", "npm run "),
)
# Java does not look for its home in HOME. These are the usual places in it, so a plain `mvn` finds the downloads too.
_MAVEN_OPTIONS = "-B -Dmaven.repo.local=$HOME/.m2/repository"
_GRADLE_OPTIONS = "--no-daemon -g $HOME/.gradle"
# Maven downloads its test runner only once it runs a test. Broken code must not fail the setup, but a failed download
# must, or it would be cached.
_MAVEN_FETCH = "-q -Dmaven.test.failure.ignore -Dmaven.compiler.failOnError=false test"
# No task of Gradle's own downloads what tests need only at run time, such as JUnit's engine, without running them.
_GRADLE_FETCH = (
    "echo 'allprojects { task fetchJars { def jars = files { configurations.findByName(/testRuntimeClasspath/) ?: [] };"
    " doLast { jars.files } } }' > $TMPDIR/fetch.gradle"
)
# A test command as a document or a workflow spells it: a whole line or code span, with no quotes or shell operators.
_STATED = re.compile(
    r"(?:^[ \t]*(?:- )?(?:run: |commands = |\$ )?|`)"
    r"((?:python3? -m unittest|(?:python3? manage\.py|just|mix|dotnet|swift|deno|bun|rake) test|node --test"
    r"|bundle exec (?:rspec|rake test)|(?:(?:ba)?sh |python3? |\./)(?P<script>[\w./-]*(?:test|check)[\w./-]*))"
    r"(?: [\w./=:-]+)*)(?:[ \t\r]*$|`)",
    re.MULTILINE | re.ASCII,
)
_RELEVANT_LINE = re.compile(r"test|lint|check|install|\bsync\b|\bci\b|extras|dependenc|\bdev\b", re.IGNORECASE)
EXCERPT_CHARS, MAX_EXCERPTS = 600, 6


@dataclass(frozen=True)
class Proposal:
    setup: list[str] = field(default_factory=list)
    checks: list[str] = field(default_factory=list)
    environment: Environment = field(default_factory=Environment)
    packages: list[Package] = field(default_factory=list)  # of a monorepo, beside what holds for all of it

    @property
    def setup_command(self) -> str | None:
        return whole_setup(" && ".join(self.setup), self.packages)

    @property
    def all_checks(self) -> list[str]:
        return [*self.checks, *package_checks(self.packages)]


@dataclass(frozen=True)
class _Toolchain:
    setup: str = ""
    linters: list[str] = field(default_factory=list)
    tests: list[str] = field(default_factory=list)


def propose(files: Collection[str], read: Read) -> Proposal:
    """No command has a double quote, a backslash or a line break, so each can be written into a TOML string."""
    files = _matching(files, *LOOKED_AT)
    python = _python(files, read)
    toolchains = [python, _node(files, read), *_compiled(files)]
    checks = [check for one in toolchains for check in (*one.linters, *one.tests)]
    if not any(one.tests for one in toolchains):
        targets = _make(files, read, ("check", "test") if checks else ("lint", "check", "test"))
        tests = [] if {"make check", "make test"} & set(targets) else _stated(files, read) or _unittest(files, read)
        activate = ". .venv/bin/activate && " if python.setup else ""
        checks += [activate + command for command in (*targets, *tests)]
    setup = [one.setup for one in toolchains if one.setup]
    if "CMakeLists.txt" in files and not setup and not checks:  # beside another manifest, it builds an extension
        return _cmake(read("CMakeLists.txt"))
    return Proposal(setup, checks)


def sources(files: Collection[str]) -> list[str]:
    """The files that say how the project is set up and tested, the most telling first."""
    return _matching(_matching(files, *LOOKED_AT), *_INSTRUCTIONS, *_MANIFESTS, *_MAKEFILES, *_AUTOMATION)


def excerpts(files: Collection[str], read: Read) -> list[str]:
    """The lines about installing and testing, short enough for a cheap call."""
    found = []
    for name in sources(files):
        lines = dict.fromkeys(line.strip()[:160] for line in read(name).splitlines() if _RELEVANT_LINE.search(line))
        if lines:
            found.append("\n".join([f"From {name}:", *lines])[:EXCERPT_CHARS])
        if len(found) == MAX_EXCERPTS:
            break
    return found


def _matching(files: Collection[str], *patterns: str) -> list[str]:
    """In the order of the patterns, in which `*` does not match a slash."""
    shallow = sorted(path for path in files if path.count("/") <= 2)
    return list(
        dict.fromkeys(
            path
            for pattern in patterns
            for path in shallow
            if path.count("/") == pattern.count("/") and fnmatchcase(path, pattern)
        )
    )


def _python(files: Collection[str], read: Read) -> _Toolchain:
    requirements = _requirements(files)
    manifests = [*requirements, *_matching(files, "pyproject.toml", "setup.py", "setup.cfg")]
    if not manifests and "pytest.ini" not in files:
        return _Toolchain()
    declared = "\n".join(map(read, manifests))
    uses_pytest = (
        "pytest" in declared
        or bool(_matching(files, "pytest.ini", "conftest.py", "test*/conftest.py"))
        or any("pytest" in read(name) for name in _matching(files, *_INSTRUCTIONS, *_AUTOMATION))
        or (bool(_python_tests(files)) and not _unittest(files, read) and "manage.py" not in files)
    )
    tools = ["pytest"] if uses_pytest else []
    project = _toml(read("pyproject.toml")) if "pyproject.toml" in files else {}
    groups = _for_tests(_table(project, "dependency-groups"))
    extras = _for_tests(_table(project, "project", "optional-dependencies") or _older_extras(files, read))
    run = ".venv/bin/"
    if "uv.lock" in files:
        options = [*(f"--group {name}" for name in groups if name != "dev"), *(f"--extra {name}" for name in extras)]
        setup, run = " ".join(["uv sync", *options]), "uv run "
    elif "poetry.lock" in files or _table(project, "tool", "poetry"):
        groups = _for_tests(_table(project, "tool", "poetry", "group"))
        options = [*(f"--with {name}" for name in groups), *(f"--extras {name}" for name in extras)]
        setup = " ".join(["POETRY_VIRTUALENVS_IN_PROJECT=true poetry install", *options])
    else:
        wanted = [f"-r {name}" for name in requirements]
        # Beside a requirements.txt, a pyproject.toml that cannot be built only describes an application.
        if "setup.py" in files or "build-system" in project or ("project" in project and not requirements):
            wanted.append(f"-e '.[{','.join(extras)}]'" if extras else "-e .")
        setup = _pip([*wanted, *(f"--group {name}" for name in groups), *tools], upgrade=bool(groups))
    locked = "".join(map(read, _matching(files, "uv.lock", "poetry.lock")))
    # Settings for ruff are not enough: a newer version than the project's own finds errors in untouched code.
    lints = 'name = "ruff"' in locked if locked else bool(re.search(r"""(?m)(?:^|["'])ruff\b(?![.-])""", declared))
    if lints and setup.startswith("python3"):
        setup += " ruff"
    return _Toolchain(setup, [f"{run}ruff check ."] if lints else [], [f"{run}pytest -q"] if uses_pytest else [])


def _pip(arguments: list[str], *, upgrade: bool) -> str:
    """Only a recent pip knows dependency groups."""
    installs = ["--upgrade pip", " ".join(arguments)] if upgrade else [" ".join(arguments)]
    steps = ["python3 -m venv .venv", *(f".venv/bin/pip install {what}" for what in installs)]
    return " && ".join(steps) if arguments else ""


def _requirements(files: Collection[str]) -> list[str]:
    forms = ("requirements-{}.txt", "requirements_{}.txt", "{}-requirements.txt", "requirements/{}.txt")
    names = [form.format(name) for name in ("base", "dev", *_TEST_NAMES) for form in forms]
    return [name for name in ("requirements.txt", *names) if name in files]


def _older_extras(files: Collection[str], read: Read) -> list[str]:
    text = " ".join(map(read, _matching(files, "setup.py", "setup.cfg")))
    return re.findall(r"""(?m)(?:^|["'])(\w+)(?:["']\s*:| *=)""", text.partition("extras_require")[2])


def _for_tests(names: Collection[str]) -> list[str]:
    """`dev` often holds much that tests do not need, so it serves only where nothing is named for them."""
    return [name for name in _TEST_NAMES if name in names] or [name for name in ("dev",) if name in names]


def _toml(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError):
        return {}


def _table(table: dict[str, Any], *keys: str) -> dict[str, Any]:
    for key in keys:
        table = table[key] if isinstance(table.get(key), dict) else {}
    return table


def _node(files: Collection[str], read: Read) -> _Toolchain:
    if "package.json" not in files:
        return _Toolchain()
    setup, run = next((setup, run) for lock, setup, run in _NODE if lock in files)
    try:
        scripts = dict(json.loads(read("package.json"))["scripts"])
    except (ValueError, LookupError, TypeError, RecursionError):
        scripts = {}
    real = [name for name, script in scripts.items() if "no test specified" not in str(script)]  # npm's placeholder
    linters = [name for name in ("lint", "typecheck") if name in real] or [name for name in real if name == "check"]
    return _Toolchain(setup, [run + name for name in linters], [f"{run}test"] if "test" in real else [])


def _compiled(files: Collection[str]) -> list[_Toolchain]:
    found = []
    if "Cargo.toml" in files:
        found.append(_Toolchain("cargo fetch", tests=["cargo test --offline"]))
    if "go.mod" in files:
        found.append(_Toolchain("go mod download", ["go vet ./..."], ["go test ./..."]))
    if "pom.xml" in files:
        maven = f"{'./mvnw' if 'mvnw' in files else 'mvn'} {_MAVEN_OPTIONS}"
        found.append(_Toolchain(f"{maven} {_MAVEN_FETCH}", tests=[f"{maven} --offline test"]))
    elif _matching(files, "build.gradle", "build.gradle.kts"):
        gradle = f"{'./gradlew' if 'gradlew' in files else 'gradle'} {_GRADLE_OPTIONS}"
        setup = f"{_GRADLE_FETCH} && {gradle} -I $TMPDIR/fetch.gradle testClasses fetchJars"
        found.append(_Toolchain(setup, tests=[f"{gradle} --offline test"]))
    return found


def _cmake(text: str) -> Proposal:
    """The build folder is outside the checkout, since the project may not ignore it."""
    check = "cmake --build $TMPDIR/build"
    if re.search(r"enable_testing|include\s*\(\s*CTest", text, re.IGNORECASE):
        check += " && ctest --test-dir $TMPDIR/build --output-on-failure"
    return Proposal(["cmake -B $TMPDIR/build"], [check])


def _make(files: Collection[str], read: Read, wanted: Collection[str]) -> list[str]:
    text = "".join(map(read, _matching(files, *_MAKEFILES)[:1]))
    targets = " ".join(re.findall(r"^(\w[\w -]*):(?!:?=)", text, re.MULTILINE)).split()
    return [f"make {name}" for name in wanted if name in targets]


def _stated(files: Collection[str], read: Read) -> list[str]:
    """The first test command that the project's instructions or its automation give."""
    for name in _matching(files, *_INSTRUCTIONS, *_AUTOMATION):
        for found in _STATED.finditer(read(name)):
            if not found["script"] or found["script"].removeprefix("./") in files:
                return [re.sub(r"^python ", "python3 ", found[1])]
    return []


def _python_tests(files: Collection[str]) -> list[str]:
    return _matching(files, "tests/test*.py", "test/test*.py", "test*.py")


def _unittest(files: Collection[str], read: Read) -> list[str]:
    path = next(
        (path for path in _python_tests(files)[:5] if "unittest" in read(path) and "TestCase" in read(path)), ""
    )
    if not path:
        return []
    folder = path.rpartition("/")[0]
    is_discovered = not folder or f"{folder}/__init__.py" in files
    return ["python3 -m unittest" if is_discovered else f"python3 -m unittest discover -s {folder}"]
