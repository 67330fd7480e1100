"""The setup and the checks of a Python project."""

import re
import shlex
from collections.abc import Collection, Sequence

from tierwork.routing.project.project_commands.folder import Folder, table
from tierwork.routing.project.project_commands.toolchains import AUTOMATION, INSTRUCTIONS, Toolchain

_TEST_NAMES = ("test", "tests", "testing")
_REQUIREMENT = re.compile(r"[A-Za-z][\w.-]*(?:\[[\w,-]+\])?(?:[<>=~!][\w<>=~!.,*]+)?")


def toolchain(folder: Folder, workspace: Folder | None, ci: Sequence[str]) -> Toolchain:
    """`ci` has the commands of the job that tests it. A member of a workspace is installed with that."""
    manifests = [*_requirements(folder), *folder.matching("pyproject.toml", "setup.py", "setup.cfg")]
    if not manifests and "pytest.ini" not in folder:
        return Toolchain()
    declared = folder.text(*manifests)
    uses_pytest = (
        "pytest" in declared
        or bool(folder.matching("pytest.ini", "conftest.py", "test/conftest.py", "tests/conftest.py"))
        or "pytest" in folder.text(*INSTRUCTIONS, *AUTOMATION)
        or (bool(_test_files(folder)) and not unittest(folder) and "manage.py" not in folder)
    )
    setup = "" if workspace else _setup(folder, ci, ["pytest"] if uses_pytest else [])
    run = "uv run " if workspace or setup.startswith("uv ") else ".venv/bin/"
    locked = (workspace or folder).text("uv.lock", "poetry.lock")
    # Settings for ruff are not enough: a newer version than the project's own finds errors in untouched code.
    lints = 'name = "ruff"' in locked if locked else bool(re.search(r"""(?m)(?:^|["'])ruff\b(?![.-])""", declared))
    if lints and setup.startswith("python3"):
        setup += " ruff"
    # Run as a module, it can import from the project's top folder.
    pytest = "python -m pytest" if "-m pytest" in folder.text(*AUTOMATION) else "pytest"
    tests = [f"{run}{pytest} -q"] if uses_pytest else [f"{run}python manage.py test"] if "manage.py" in folder else []
    return Toolchain(setup, [f"{run}ruff check ."] if lints else [], tests)


def _setup(folder: Folder, ci: Sequence[str], tools: list[str]) -> str:
    project, requirements = folder.toml("pyproject.toml"), _requirements(folder)
    groups = _for_tests(table(project, "dependency-groups"))
    extras = _for_tests(table(project, "project", "optional-dependencies") or _older_extras(folder))
    is_workspace = bool(table(project, "tool", "uv", "workspace"))
    if "uv.lock" in folder or is_workspace or ("project" in project and _options(ci, "uv", "sync|run")):
        options = [*(f"--group {name}" for name in groups if name != "dev"), *(f"--extra {name}" for name in extras)]
        options = _options(ci, "uv", r"--all-(?:extras|groups)|--(?:extra|group)[ =][\w-]+") + options
        if "--all-extras" in options:  # uv refuses both
            options = [one for one in options if not one.startswith("--extra")]
        return " ".join(dict.fromkeys(["uv sync", *(["--all-packages"] if is_workspace else []), *options]))
    if "poetry.lock" in folder or table(project, "tool", "poetry"):
        groups = _for_tests(table(project, "tool", "poetry", "group"))
        options = _options(ci, "poetry install", r"--all-(?:extras|groups)|(?:--with|--extras|-E)[ =][\w,-]+")
        options = options or [*(f"--with {name}" for name in groups), *(f"--extras {name}" for name in extras)]
        return " ".join(["POETRY_VIRTUALENVS_IN_PROJECT=true poetry install", *options])
    wanted = [f"-r {name}" for name in requirements]
    # Beside a requirements.txt, a pyproject.toml that cannot be built only describes an application.
    if "setup.py" in folder or "build-system" in project or ("project" in project and not requirements):
        wanted.append(f"-e '.[{','.join(extras)}]'" if extras else "-e .")
    wanted += [*(f"--group {name}" for name in groups), *_also_installed(folder, ci), *tools]
    # Only a recent pip knows dependency groups.
    installs = [
        *(["--upgrade pip"] if any("--group " in one for one in wanted) else []),
        " ".join(dict.fromkeys(wanted)),
    ]
    steps = ["python3 -m venv .venv", *(f".venv/bin/pip install {what}" for what in installs)]
    return " && ".join(steps) if wanted else ""


def _options(ci: Sequence[str], program: str, pattern: str) -> list[str]:
    return [one for text in ci if text.startswith(f"{program} ") for one in re.findall(rf"(?<= )(?:{pattern})", text)]


def _also_installed(folder: Folder, ci: Sequence[str]) -> list[str]:
    """What CI or tox gives to pip: names, extras and the project's own lists, but no address or other option."""
    lines = [text.partition(" install ")[2] for text in ci if re.search(r"\bpip3? install ", text)]
    if any(re.search(r"\btox\b", text) for text in ci):
        section = folder.read("tox.ini").partition("[testenv]\n")[2].partition("\n[")[0]
        deps = "".join(re.findall(r"(?m)^deps *=(.*(?:\n[ \t].*)*)", section))
        lines += [re.sub(r" |\{toxinidir\}/", "", line) for line in deps.splitlines()]
    found = []
    for option, word in re.findall(
        r"(-r ?|--requirement |--group |--[\w-]+-(?:binary|url|strategy) )?(\S+)", " ".join(lines)
    ):
        word = word.strip("\"'")
        if option.startswith(("-r", "--requirement")) and word in folder:
            found.append(f"-r {shlex.quote(word)}")
        elif re.fullmatch(r"\.\[[\w,-]+\]", word):
            found.append(f"-e '{word}'")
        elif option in ("", "--group ") and _REQUIREMENT.fullmatch(word) and not re.match(r"(?:pip|uv)$|tox|nox", word):
            found.append(option + shlex.quote(word))
    return found


def _requirements(folder: Folder) -> list[str]:
    forms = ("requirements-{}.txt", "requirements_{}.txt", "{}-requirements.txt", "requirements/{}.txt")
    names = [form.format(name) for name in ("base", "dev", *_TEST_NAMES) for form in forms]
    return [name for name in ("requirements.txt", *names) if name in folder]


def _older_extras(folder: Folder) -> list[str]:
    text = folder.text("setup.py", "setup.cfg")
    return re.findall(r"""(?m)(?:^|["'])(\w+)(?:["']\s*:| *=)""", text.partition("extras_require")[2])


def _for_tests(names: Collection[str]) -> list[str]:
    """`dev` often holds much that tests do not need, so it serves only where nothing is named for them."""
    return [name for name in _TEST_NAMES if name in names] or [name for name in ("dev",) if name in names]


def _test_files(folder: Folder) -> list[str]:
    return folder.matching("tests/test*.py", "test/test*.py", "test*.py")


def unittest(folder: Folder) -> list[str]:
    path = next(
        (
            path
            for path in _test_files(folder)[:5]
            if all(word in folder.read(path) for word in ("unittest", "TestCase"))
        ),
        "",
    )
    if not path:
        return []
    parent = path.rpartition("/")[0]
    is_discovered = not parent or f"{parent}/__init__.py" in folder
    return ["python3 -m unittest" if is_discovered else f"python3 -m unittest discover -s {parent}"]
