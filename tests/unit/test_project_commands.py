import pytest

from tierwork.routing.project_commands import Proposal, propose

VENV = "python3 -m venv .venv && .venv/bin/pip install"
SCRIPTS = '{"scripts": {"test": "vitest run", "lint": "eslint .", "deploy": "ship"}}'


@pytest.mark.parametrize(
    ("files", "setup", "checks"),
    [
        ({"README.md": "pytest"}, [], []),
        (
            {"uv.lock": "", "pyproject.toml": "[tool.ruff]\n[tool.pytest]"},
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
            ["cargo test --offline", "go vet ./...", "go test ./..."],
        ),
    ],
)
def test_a_projects_files_suggest_its_setup_and_checks(files, setup, checks):
    assert propose(files, files.get) == Proposal(setup, checks)
