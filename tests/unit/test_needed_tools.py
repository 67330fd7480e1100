import json

import pytest

from tierwork.routing.project.tools import needed_tools

VENV = "python3 -m venv .venv && .venv/bin/pip install -e ."
DOCS = "runs-on: ubuntu-latest\nnode-version: 16"
PNPM = "- uses: pnpm/action-setup@v4\n  with:\n    version: 9.1.0\n- run: pnpm test"


def tools(command, files=None):
    files = files or {}
    return needed_tools(list(files), files.__getitem__, [command])


def package(**fields):
    return {"package.json": json.dumps(fields)}


def ci(*settings):
    steps = "".join(f"      - uses: actions/setup@v5\n        with:\n          {one}\n" for one in settings)
    return {".github/workflows/ci.yml": f"jobs:\n  test:\n    steps:\n{steps}"}


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("CI=1 npm ci && npx jest", ["nodejs"]),
        ("pnpm test", ["pnpm", "nodejs"]),
        ("(cd api && uv run python -m pytest) && (cd web && bun test)", ["uv", "bun"]),
        ("./gradlew test", ["openjdk"]),
        ("mvn -B test", ["maven", "openjdk"]),
        ("env RUST_LOG=1 cargo test | tee log", ["rust"]),
        ("bundle exec rspec; psql -c 'select 1; go on'", ["ruby", "postgresql"]),
        (".venv/bin/pytest -k 'go or node' # not make", []),
        ("pip install poetry==1.8 && poetry install", ["python"]),
        ("npm install -g pnpm && pnpm install", ["nodejs"]),
        ("if command -v bun; then bun test; fi", []),
        ("echo 'never closed ) (", []),
        ("", []),
    ],
)
def test_the_programs_that_commands_run(command, expected):
    assert tools(command) == expected


@pytest.mark.parametrize(
    ("command", "files", "expected"),
    [
        ("npm test", package(scripts={"test": "npm run a", "a": "bun test", "ship": "deno run x"}), ["nodejs", "bun"]),
        ("npm test", package(scripts={"pretest": "go build", "test": "npm test"}), ["nodejs", "go"]),
        (
            "make test",
            {"Makefile": "test: a\r\n\t@go test\r\na:\r\n\tnpm ci\r\nship:\r\n\tpsql"},
            ["make", "go", "nodejs"],
        ),
        ("bash scripts/test.sh", {"scripts/test.sh": "#!/bin/sh\n# npm\nuv run pytest"}, ["uv"]),
        ("npm test", {"package.json": "[1"}, ["nodejs"]),
        ("npm test", package(scripts=["test"], packageManager=3), ["nodejs"]),
    ],
)
def test_the_programs_behind_scripts_and_recipes(command, files, expected):
    assert sorted(tools(command, files)) == sorted(expected)


@pytest.mark.parametrize(
    ("command", "files", "expected"),
    [
        ("npm test", {".nvmrc": "\ufeff# ours\r\n v20.1.0 \r\n"}, "nodejs=20"),
        ("npm test", {".node-version": "22"}, "nodejs=22"),
        ("npm test", {".nvmrc": "lts/*"}, "nodejs=24"),
        ("npm test", {".nvmrc": "lts/iron"}, "nodejs"),
        ("pnpm test", package(packageManager="pnpm@11.3.0"), "nodejs=24"),
        ("npm test", {".nvmrc": "other::nodejs=1"}, "nodejs"),
        ("npm test", {".tool-versions": "ruby 3.3.0\r\nnodejs 18.2.0 # pinned\r\n"}, "nodejs=18"),
        ("cd 'web' && npm test", {".nvmrc": "18", "web/.nvmrc": "20"}, "nodejs=20"),
        ("(cd api && true) && (cd web && npm test)", {".nvmrc": "18", "api/.nvmrc": "20"}, "nodejs=18"),
        ("pnpm test", package(packageManager="pnpm@9.1.0+sha512.abc"), "pnpm=9"),
        ("yarn test", {"yarn.lock": "# yarn lockfile v1\n"}, "yarn=1"),
        (VENV, {".python-version": "3.12.4\n3.11\n"}, "python=3.12"),
        (VENV, {".python-version": "pypy3.10-7.3"}, "python"),
        (VENV, {".python-version": "my-env"}, "python"),
        ("uv sync", {".python-version": "3.13"}, "python=3.13"),
        ("python3 -m pytest", {".python-version": "3.13"}, "python"),
        ("go test ./...", {"go.mod": "module x\n\ngo 1.22.3\n"}, "go=1.22"),
        ("./mvnw test", {".tool-versions": "java temurin-17.0.2+8"}, "openjdk=17"),
        ("./mvnw test", ci("java-version: 1.8"), "openjdk=8"),
        (VENV, ci("python-version: 3.10"), "python=3.10"),
        (VENV, ci('python-version: ["3.41", "3.40"]', "python-version: ${{ matrix.python }}"), "python=3.40"),
        (VENV, ci("python-version: 3.40", "python-version: ${{ matrix.py }}", "py: ['3.40', '3.9']"), "python"),
        (VENV, ci("python-version: ${{ matrix.py }}", "py:\n  - '3.41'\n  - '3.40'"), "python=3.40"),
        (VENV, ci('python-version: ["3.9", "3.40"]'), "python"),
        (VENV, ci('python-version: ["3.8", "3.9"]'), "python=3.9"),
        (VENV, {"pyproject.toml": 'requires-python = ">=3.40"'}, "python=3.40"),
        (VENV, {"pyproject.toml": 'requires-python = ">=3.9"'}, "python"),
        ("npm test", ci("node-version: '20.x' # LTS", "node-version: 20"), "nodejs=20"),
        ("npm test", ci("node-version: 20") | {".nvmrc": "22"}, "nodejs=22"),
        ("npm test", ci("node-version: 20", "node-version: ${{ matrix.node }}"), "nodejs"),
        ("npm test", ci("node-version: [18, 20]"), "nodejs"),
        ("npm test", ci("node-version: '>=18'"), "nodejs"),
        ("npm test", ci("node-version: [24.x, 22.12]"), "nodejs=22"),
        ("npm test", {".github/actions/setup/action.yml": "node-version: 18"}, "nodejs=18"),
        ("npm test", ci("node-version: 18") | {".github/workflows/docs.yml": DOCS}, "nodejs=18"),
        ("pnpm test", {".github/workflows/test.yml": PNPM}, "pnpm=9"),
        ("npm test", package(engines={"node": ">=22.18.0"}) | {".nvmrc": "20"}, "nodejs=22"),
        ("npm test", package(engines={"node": ">=22"}) | {".nvmrc": "24"}, "nodejs=24"),
        ("npm test", package(engines={"node": ">=18"}), "nodejs"),
        ("npm test", ci("# node-version: 16"), "nodejs"),
    ],
)
def test_the_version_that_a_project_states(command, files, expected):
    assert expected in tools(command, files)


def test_a_version_alone_asks_for_no_tool():
    assert tools("make", {".nvmrc": "20", ".tool-versions": "golang 1.22"}) == ["make"]


@pytest.mark.parametrize(
    ("command", "files", "expected"),
    [
        (".venv/bin/pip install -r dev.txt", {"dev.txt": "django\nmysqlclient==2.2.8"}, ["mariadb-connector-c"]),
        ("cd api && uv sync", {"api/pyproject.toml": 'dependencies = ["psycopg2>=2.9"]'}, ["uv", "libpq"]),
        (".venv/bin/pip install -r r/dev.txt", {"r/dev.txt": "-r base.txt", "r/base.txt": "psycopg2"}, ["libpq"]),
        (".venv/bin/pip install -r dev.txt", {"dev.txt": "psycopg2-binary\n# mysqlclient"}, []),
    ],
)
def test_a_driver_without_wheels_needs_its_c_library(command, files, expected):
    assert tools(command, files) == expected
