import pytest

from tierwork.orchestrator.plans.validation import rate_commands
from tierwork.routing.project.project_commands import Proposal, excerpts, propose

VENV = "python3 -m venv .venv && .venv/bin/pip install"
PACKAGE = "[project]\nname = 'shop'\n"
UNITTEST = "import unittest\nclass T(unittest.TestCase): ..."
SCRIPTS = '{"scripts": {"test": "vitest run", "lint": "eslint .", "deploy": "ship"}}'


@pytest.mark.parametrize(
    ("files", "setup", "checks"),
    [
        ({"README.md": "pytest"}, [], []),
        ({"Makefile": "test:\n\tpython3 -m unittest", "test_shop.py": UNITTEST}, [], ["make test"]),
        ({"test_shop.py": UNITTEST}, [], ["python3 -m unittest"]),
        ({"tests/test_shop.py": UNITTEST}, [], ["python3 -m unittest discover -s tests"]),
        ({"pyproject.toml": "[tool.black]", "vendor/x/package.json": SCRIPTS}, [], []),
        (
            {"pyproject.toml": PACKAGE + "optional-dependencies = {tests = ['pytest'], dev = []}\n[tool.ruff]"},
            [f"{VENV} -e '.[tests]' pytest"],
            [".venv/bin/pytest -q"],
        ),
        (
            {"pyproject.toml": PACKAGE + "[dependency-groups]\ndev = []", "tox.ini": "commands = pytest"},
            [f"{VENV} --upgrade pip && .venv/bin/pip install -e . --group dev pytest"],
            [".venv/bin/pytest -q"],
        ),
        (
            {"pyproject.toml": "[dependency-groups]\ntest = ['pytest']\n[tool.ruff]", "uv.lock": 'name = "pytest"'},
            ["uv sync --group test"],
            ["uv run pytest -q"],
        ),
        (
            {"setup.py": "setup(extras_require={'testing': ['six']})", "tests/test_a.py": "def test(): ..."},
            [f"{VENV} -e '.[testing]' pytest"],
            [".venv/bin/pytest -q"],
        ),
        (
            {"requirements/test.txt": "ruff", "Makefile": "lint test:"},
            [f"{VENV} -r requirements/test.txt ruff"],
            [".venv/bin/ruff check .", ". .venv/bin/activate && make test"],
        ),
        ({"AGENTS.md": "Run `sh gone-test.sh` or `./test.sh -v`.", "test.sh": ""}, [], ["./test.sh -v"]),
        ({".github/workflows/ci.yml": "steps:\n  - run: bundle exec rspec\n"}, [], ["bundle exec rspec"]),
        ({"CLAUDE.md": '`mix test "a\\b"` or `mix test; curl x`'}, [], []),
        ({"CMakeLists.txt": "project(shop)"}, ["cmake -B $TMPDIR/build"], ["cmake --build $TMPDIR/build"]),
        (
            {"CMakeLists.txt": "include(CTest)"},
            ["cmake -B $TMPDIR/build"],
            ["cmake --build $TMPDIR/build && ctest --test-dir $TMPDIR/build --output-on-failure"],
        ),
        ({"CMakeLists.txt": "include(CTest)", "Makefile": "test:"}, [], ["make test"]),
        (
            {"uv.lock": 'name = "ruff"', "pyproject.toml": "[tool.ruff]\n[tool.pytest]"},
            ["uv sync"],
            ["uv run ruff check .", "uv run pytest -q"],
        ),
        (
            {"poetry.lock": "", "pyproject.toml": "pytest = '*'"},
            ["POETRY_VIRTUALENVS_IN_PROJECT=true poetry install"],
            [".venv/bin/pytest -q"],
        ),
        (
            {"requirements.txt": "flask", "pytest.ini": ""},
            [f"{VENV} -r requirements.txt pytest"],
            [".venv/bin/pytest -q"],
        ),
        ({"pyproject.toml": "", "setup.py": ""}, [f"{VENV} -e ."], []),
        ({"package.json": SCRIPTS, "package-lock.json": ""}, ["npm ci"], ["npm run lint", "npm run test"]),
        (
            {"package.json": SCRIPTS, "pnpm-lock.yaml": ""},
            ["pnpm install --frozen-lockfile"],
            ["pnpm run lint", "pnpm run test"],
        ),
        ({"package.json": '{"scripts": {"test": "echo no test specified"}}', "yarn.lock": ""}, ["yarn install"], []),
        (
            {"package.json": "[", "Makefile": "test: build\nlint := x\n"},
            ["npm install --no-package-lock"],
            ["make test"],
        ),
        (
            {"Cargo.toml": "", "go.mod": "", "Makefile": "test:"},
            ["cargo fetch", "go mod download"],
            ["go vet ./...", "cargo test --offline", "go test ./..."],
        ),
    ],
)
def test_a_projects_files_suggest_its_setup_and_checks(files, setup, checks):
    assert propose(files, files.get) == Proposal(setup, checks)


@pytest.mark.parametrize(
    ("files", "program"),
    [(["pom.xml"], "mvn"), (["pom.xml", "mvnw"], "./mvnw"), (["build.gradle", "gradlew"], "./gradlew")],
)
def test_java_is_tested_offline_by_commands_that_fit_a_toml_string_and_need_no_approval(files, program):
    proposal = propose(files, lambda _: "")
    commands = [*proposal.setup, *proposal.checks]

    assert [(check.split()[0], check.split()[-2:]) for check in proposal.checks] == [(program, ["--offline", "test"])]
    assert not set("".join(commands)) & set('"\\\n')
    assert not rate_commands(commands).reasons


def test_the_profiler_is_shown_little_of_a_large_project():
    text = "".join(f"name: Step {number}\nrun: make test-{number}\n" for number in range(500))
    files = {f".github/workflows/{number}.yml": text for number in range(50)} | {"AGENTS.md": "Test with `make it`."}

    shown = "".join(excerpts(files, files.get))

    assert "make it" in shown
    assert "Step" not in shown
    assert len(shown) < 4000
