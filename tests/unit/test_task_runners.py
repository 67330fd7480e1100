"""tox, nox and Hatch give way to the commands that they would run."""

import random
import sys

import pytest
from support.projects import CI, UV, found, workflow

from tierwork.routing.project.installs import is_install

OWN = sys.version_info.minor
PACKAGE = {"pyproject.toml": "[build-system]\n[project]\nname = 'shop'", "site/manage.py": "", "ci.txt": ""}
ACTIVE = ". .venv/bin/activate && "
TOX = f"""
[tox]
envlist = lint, py3{OWN - 2}-dj32, py3{{{OWN}-{OWN + 1}}}-dj{{main,32,52}}-{{sqlite,pg}}

[base]
deps = coverage

[testenv]
changedir = {{toxinidir}}/site
extras = images
set_env =
    PYTHONPATH = {{toxinidir}}
    pg: DB = postgres
    !pg: DB = {{env:DB:sqlite}}
deps =
    {{[base]deps}}
    -r{{toxinidir}}/ci.txt
    dj32: django < 4
    dj52,djmain: django >= 5.2  # the oldest
    pywin32; os_name == "nt"
commands =
    coverage run --source shop \\
        manage.py test {{posargs:shop}}

[testenv:lint]
commands = flake8
"""


@pytest.mark.parametrize("command", ["tox", "python -m tox run -e py", "uvx --with tox-uv tox -f py$(echo 3)"])
def test_tox_gives_the_environment_for_this_machines_python(command):
    proposal = found(PACKAGE | {"tox.ini": TOX, CI: workflow("pip install tox tox-gh-actions", command)})

    assert proposal.setup_command.endswith("pip install coverage -r ci.txt 'django>=5.2' -e '.[images]'")
    assert is_install(proposal.setup_command)
    assert proposal.checks == [f"{ACTIVE}(cd site && coverage run --source shop manage.py test shop)"]
    assert proposal.environment.env == {"PYTHONPATH": "..", "DB": "sqlite"}


@pytest.mark.parametrize("step", ["tox -e pg", {"run": "tox", "env": {"TOXENV": "py-dj52-pg"}}])
def test_ci_may_name_the_factors(step):
    assert found(PACKAGE | {"tox.ini": TOX, CI: workflow(step)}).environment.env["DB"] == "postgres"


def test_an_environment_that_lints_gives_no_tests():
    assert found(PACKAGE | {"tox.ini": TOX, CI: workflow("tox -e lint")}).checks == []


@pytest.mark.parametrize(
    "files",
    [
        {"setup.cfg": "[tox:tox]\n[testenv]\ndeps = pytest-xdist\ncommands = pytest -n2 {posargs}"},
        {"tox.toml": "[env_run_base]\ndeps = ['pytest-xdist']\ncommands = [['pytest', '-n2', {replace = 'posargs'}]]"},
        {"pyproject.toml": '[tool.tox]\nlegacy_tox_ini = "[testenv]\\ndeps = pytest-xdist\\ncommands = pytest -n2"'},
    ],
)
def test_tox_is_read_wherever_its_settings_are(files):
    proposal = found(PACKAGE | files | {CI: workflow("tox")})

    assert "pytest-xdist" in proposal.setup_command
    assert proposal.checks == [f"{ACTIVE}pytest -n2"]


def test_toxs_temporary_folder_is_one_that_may_be_emptied():
    files = {"tox.ini": "[testenv]\ncommands = pytest --basetemp={env_tmp_dir}", CI: workflow("tox")}

    assert found(PACKAGE | files).checks == [f"{ACTIVE}pytest --basetemp=$TMPDIR/envtmpdir"]


def test_under_uv_the_groups_come_from_the_lock_file():
    files = {"tox.ini": "[testenv]\ndependency_groups = ci\ndeps = freezegun\ncommands = pytest", CI: workflow("tox")}

    assert found(UV | files).setup_command == "uv sync --group ci && uv pip install freezegun"


def test_a_script_of_hatch_is_followed_into_the_one_that_it_calls():
    hatch = "[envs.test]\ndependencies = ['pytest-cov']\nscripts = {run = 'pytest {args:tests}', cov = 'run --cov'}"

    proposal = found(PACKAGE | {"hatch.toml": hatch, CI: workflow("SLOW=1 hatch run test:cov")})

    assert "pytest-cov" in proposal.setup_command
    assert proposal.checks == [f"{ACTIVE}pytest --cov"]
    assert proposal.environment.env == {"SLOW": "1"}


def test_a_session_of_nox_is_read_and_never_run():
    nox = "raise SystemExit\ndef unit(s):\n  s.install('.[test]')\n  s.run('pytest', '-x', *s.posargs)"

    proposal = found(PACKAGE | {"noxfile.py": nox, CI: workflow("nox -s unit-3.12")})

    assert "pip install -e '.[test]'" in proposal.setup_command
    assert proposal.checks == [f"{ACTIVE}pytest -x"]


def test_what_uv_run_would_download_is_installed_first():
    proposal = found(UV | {CI: workflow("uv run --python 3.9 --with django==5.2 --frozen pytest -p no:cacheprovider")})

    assert proposal.setup_command == "uv sync && uv pip install django==5.2"
    assert proposal.checks == ["uv run --frozen pytest -p no:cacheprovider"]


def test_of_several_targets_of_make_only_the_tests_are_taken():
    files = {"Makefile": "style:\n\tblack .\ntest:\n\t./run", CI: workflow("make style test")}

    assert found(files).checks == ["make test"]


def test_damaged_settings_never_raise():
    chance = random.Random(1)
    for _ in range(100):
        text = list(TOX)
        for _ in range(8):
            text[chance.randrange(len(text))] = chance.choice(
                ["{", "}", "[", ":", "\n", "\0", "'", "\\", "/", "..", ""]
            )
        files = dict.fromkeys(("tox.ini", "noxfile.py", "hatch.toml"), "".join(text))

        setup = found(PACKAGE | files | {CI: workflow("tox", "nox", "hatch run test")}).setup_command

        assert setup.startswith("python3 -m venv")


@pytest.mark.parametrize(
    ("setting", "install"), [("", "-r ci.txt -e . pytest"), ("skip_install = True", "-r ci.txt pytest")]
)
def test_the_project_is_installed_only_if_tox_installs_it(setting, install):
    files = {"tox.ini": f"[testenv]\ndeps = -r ci.txt\ncommands = pytest\n{setting}", CI: workflow("tox")}

    assert found(PACKAGE | files).setup_command.endswith(f"pip install {install}")


@pytest.mark.parametrize(
    ("commands", "check"),
    [
        ("pytest -x [] {tty:--color=yes}", f"{ACTIVE}pytest -x"),
        ("pytest --cov={envsitepackagesdir}/shop", ".venv/bin/pytest -q"),
        ("- pytest flaky\n  ! pytest wrong\n  pytest -x", f"{ACTIVE}pytest -x"),
    ],
)
def test_only_commands_of_tox_that_are_known_and_must_pass_are_taken(commands, check):
    assert found(PACKAGE | {"tox.ini": f"[testenv]\ncommands = {commands}", CI: workflow("tox")}).checks == [check]


def test_a_dependency_whose_marker_holds_here_is_installed():
    tox = "[testenv]\ndeps = pytest-cov; platform_python_implementation == 'CPython'\ncommands = pytest --cov"

    assert "pytest-cov" in found(PACKAGE | {"tox.ini": tox, CI: workflow("tox")}).setup_command


def test_nothing_is_installed_for_an_environment_that_runs_no_test():
    tox = "[testenv]\ncommands = pytest\n[testenv:docs]\ndeps = sphinx\ncommands = sphinx-build docs out"

    assert "sphinx" not in found(PACKAGE | {"tox.ini": tox, CI: workflow("tox", "tox -e docs")}).setup_command


def test_a_call_in_nox_with_a_computed_argument_gives_way_to_the_manifests():
    nox = "def tests(s):\n  s.run('pytest', '--cov-config', CONFIG, 'tests')"

    assert found(PACKAGE | {"noxfile.py": nox, CI: workflow("nox")}).checks == [".venv/bin/pytest -q"]
