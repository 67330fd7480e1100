"""The setup and the checks of a Python project."""

import re
import shlex
from collections.abc import Collection, Sequence

from tierwork.routing.project.project_commands.folder import Folder, table, texts
from tierwork.routing.project.project_commands.toolchains import AUTOMATION, INSTRUCTIONS, Toolchain

_TEST_NAMES = ("test", "tests", "testing")
_VENV = "python3 -m venv .venv"
_ARGUMENT = re.compile(
    r"(-r ?|--requirement[ =]|--group |(?:-[cfi]|--(?:constraint|python|[\w-]+-(?:binary|url|strategy))) )?(\S+)"
)
_INSTALLER = re.compile(r"(?:pip|uv|pipx|virtualenv)(?![\w-])|tox|nox|hatch|poetry|pdm|pipenv")
_REQUIREMENT = re.compile(r"[A-Za-z][\w.-]*(?:\[[\w,-]+\])?(?:[<>=~!][\w<>=~!.,*]+)?")
Installs = list[list[str]]  # the arguments of each call of pip


def toolchain(folder: Folder, workspace: Folder | None, ci: Sequence[str]) -> Toolchain:
    """`ci` has the commands of the job that tests it. A member of a workspace is installed with that."""
    manifests = [*_requirements(folder), *folder.matching("pyproject.toml", "setup.py", "setup.cfg", "Pipfile")]
    if not manifests and "pytest.ini" not in folder:
        return Toolchain()
    declared = folder.text(*manifests)
    uses_pytest = (
        "pytest" in declared
        or bool(folder.matching("pytest.ini", "conftest.py", "test/conftest.py", "tests/conftest.py"))
        or "pytest" in folder.text(*INSTRUCTIONS, *AUTOMATION)
        or (bool(_test_files(folder)) and not unittest(folder) and "manage.py" not in folder)
    )
    locked = (workspace or folder).text("uv.lock", "poetry.lock")
    # Settings for ruff are not enough: a newer version than the project's own finds errors in untouched code.
    lints = 'name = "ruff"' in locked if locked else bool(re.search(r"""(?m)(?:^|["'])ruff\b(?![.-])""", declared))
    tools = [name for name, is_used in (("pytest", uses_pytest), ("ruff", lints)) if is_used]
    setup = "" if workspace else _setup(folder, ci, tools)
    run = "uv run " if workspace or setup.startswith("uv ") else ".venv/bin/"
    # Run as a module, it can import from the project's top folder.
    pytest = "python -m pytest" if "-m pytest" in folder.text(*AUTOMATION) else "pytest"
    tests = [f"{run}{pytest} -q"] if uses_pytest else [f"{run}python manage.py test"] if "manage.py" in folder else []
    return Toolchain(setup, [f"{run}ruff check ."] if lints else [], tests)


def _setup(folder: Folder, ci: Sequence[str], tools: list[str]) -> str:
    project, installs = folder.toml("pyproject.toml"), _installs(folder, ci)
    groups = _for_tests(table(project, "dependency-groups"))
    extras = _for_tests(table(project, "project", "optional-dependencies") or _older_extras(folder))
    is_workspace = bool(table(project, "tool", "uv", "workspace"))
    if "uv.lock" in folder or is_workspace or ("project" in project and _options(ci, "uv", "sync|run")):
        return _with_uv(ci, installs, groups, extras, is_workspace=is_workspace)
    if "poetry.lock" in folder or table(project, "tool", "poetry"):
        groups = _for_tests(table(project, "tool", "poetry", "group"))
        options = _options(ci, "poetry install", r"--all-(?:extras|groups)|(?:--with|--extras|-E)[ =][\w,-]+")
        options = options or [*(f"--with {name}" for name in groups), *(f"--extras {name}" for name in extras)]
        options += ["--no-root"] if _has_no_package(folder) else []
        first = [" ".join(["POETRY_VIRTUALENVS_IN_PROJECT=true poetry install", *options])]
    elif "pdm.lock" in folder:
        first, installs = [" ".join(["pdm install", *_options(ci, "pdm", r"-d?G ?[\w:,-]+")])], []  # it has no pip
    elif "Pipfile" in folder and not _requirements(folder):
        first = [_VENV, ". .venv/bin/activate", "pip install pipenv", "pipenv install --dev"]
    else:
        guessed = _from_manifests(folder, groups, extras, installs)
        # What CI says comes later, and wins. The project alone comes last, when what it needs is there.
        installs = [*installs, guessed] if guessed == ["-e ."] else [guessed, *installs]
        installs[-1] += [name for name in tools if not any(name in words for words in installs)]
        first = [_VENV] if any(installs) else []
    if any(word.startswith("--group ") for words in installs for word in words):
        installs = [["--upgrade pip"], *installs]  # only a recent one knows dependency groups
    return " && ".join([*first, *(f".venv/bin/pip install {' '.join(words)}" for words in installs if words)])


def _has_no_package(folder: Folder) -> bool:
    """Of its own name, as with many an application. Then an installer may fail to find what to install."""
    project = folder.toml("pyproject.toml")
    given = table(project, "project") | table(project, "tool", "poetry")
    name = re.sub(r"[-.]", "_", "".join(texts(given.get("name"))).lower())
    places = (folder.path_of(f"{top}{name}/") for top in ("", "src/"))
    has_folder = any(f"{path}/".startswith(f"{place}/") for place in places for path in folder.folders())
    is_stated = {"packages", "package-mode"} & given.keys()
    return bool(name) and not (is_stated or has_folder or folder.matching(f"{name}.py", f"src/{name}.py"))


def _with_uv(ci: Sequence[str], installs: Installs, groups: list[str], extras: list[str], *, is_workspace: bool) -> str:
    """What the lock file has is installed from there."""
    words = [word for one in installs for word in one]
    extras = [*extras, *(name for word in words if word.startswith("-e") for name in re.findall(r"\w[\w-]*", word[2:]))]
    options = _options(ci, "uv", r"--all-(?:extras|groups)|--(?:extra|group)[ =][\w-]+")
    options += [*(f"--group {name}" for name in groups if name != "dev"), *(f"--extra {name}" for name in extras)]
    options += [word for word in words if word.startswith("--group ")]
    if "--all-extras" in options:  # uv refuses both
        options = [one for one in options if not one.startswith("--extra")]
    sync = " ".join(dict.fromkeys(["uv sync", *(["--all-packages"] if is_workspace else []), *options]))
    others = (" ".join(word for word in one if not word.startswith(("-e", "--group "))) for one in installs)
    return " && ".join([sync, *(f"uv pip install {what}" for what in others if what)])


def _from_manifests(folder: Folder, groups: list[str], extras: list[str], installs: Installs) -> list[str]:
    """The project and its lists. Where CI names the lists that tests need, none is guessed."""
    project, requirements = folder.toml("pyproject.toml"), _requirements(folder)
    stated = [word for words in installs for word in words if word.startswith("-")]
    # Beside a requirements.txt, a pyproject.toml that cannot be built only describes an application.
    is_package = "setup.py" in folder or "build-system" in project or ("project" in project and not requirements)
    if any(word != "-e ." for word in stated):
        names_a_list = any(word.startswith("-r") for word in stated)
        groups, extras, requirements = [], [], [] if is_package or names_a_list else requirements[:1]
        is_package &= not _has_no_package(folder)  # CI may install it in a way that is not known here
    wanted = [f"-r {name}" for name in requirements]
    if is_package and (extras or not any(word.startswith("-e") for word in stated)):
        wanted.append(f"-e '.[{','.join(extras)}]'" if extras else "-e .")
    return [*wanted, *(f"--group {name}" for name in groups)]


def _options(ci: Sequence[str], program: str, pattern: str) -> list[str]:
    return [one for text in ci if text.startswith(f"{program} ") for one in re.findall(rf"(?<= )(?:{pattern})", text)]


def _installs(folder: Folder, ci: Sequence[str]) -> Installs:
    """What each of CI's commands gives to pip: names, extras and the project's own lists, but no address or option.

    They stay apart, since a later one may replace a version that an earlier one pinned.
    """
    as_pip = (re.sub(r".*\bsetup\.py (?:install|develop)\b.*", "pip install .", text) for text in ci)
    lines = dict.fromkeys(text.partition(" install ")[2] for text in as_pip if re.search(r"\bpip3? install ", text))
    found = (filter(None, (_for_pip(folder, *one) for one in _ARGUMENT.findall(line))) for line in lines)
    return [words for one in found if (words := list(dict.fromkeys(one)))]


def _for_pip(folder: Folder, option: str, word: str) -> str | None:
    word = word.strip("\"'")
    if option.startswith(("-r", "--requirement")):
        return f"-r {shlex.quote(word.removeprefix('./'))}" if word in folder else None
    if re.fullmatch(r"\.(?:\[[\w,-]+\])?", word) and not option:  # as a link, so that checks see each change
        return f"-e {shlex.quote(word)}" if folder.matching("pyproject.toml", "setup.py") else None
    is_wanted = option in ("", "--group ") and _REQUIREMENT.fullmatch(word) and not _INSTALLER.match(word)
    return option + shlex.quote(word) if is_wanted else None


def _requirements(folder: Folder) -> list[str]:
    forms = ("requirements-{}.txt", "requirements_{}.txt", "{}-requirements.txt", "requirements/{}.txt")
    names = [form.format(name) for name in ("base", "dev", "development", "local", *_TEST_NAMES) for form in forms]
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
