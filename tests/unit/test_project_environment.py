import json

import pytest

from tierwork.config.environment import Package, Service
from tierwork.routing.project.installs import is_install
from tierwork.routing.project.project_commands import Proposal, excerpts, propose

CI = ".github/workflows/ci.yml"
UV = {"pyproject.toml": "[project]\nname = 'shop'\ndependencies = ['pytest']", "uv.lock": ""}
COMPOSE = """
services:
  db:
    image: postgres:17-alpine
    environment: ["POSTGRES_PASSWORD=${PASSWORD:?unset}", "POSTGRES_DB=${NAME:-shop}"]
  cache: {image: redis}
"""


def found(files):
    return propose(files, files.get)


def workflow(*steps, on="pull_request", **job):
    steps = [{"run": step} if isinstance(step, str) else step for step in steps]
    return json.dumps({"on": on, "jobs": {"one": {"runs-on": "ubuntu-latest", "steps": steps, **job}}})


def manifest(name="shop", needs=(), main="index.js", **scripts):
    return json.dumps({"name": name, "main": main, "scripts": scripts, "dependencies": dict.fromkeys(needs, "*")})


def test_the_workflow_is_chosen_by_what_it_runs():
    files = UV | {
        ".github/workflows/a-release.yml": workflow("uv run pytest -m smoke", "uv publish", on="release"),
        ".github/workflows/test.yml": workflow("echo test"),
        ".github/workflows/z.yml": workflow("uv run pytest tests"),
    }

    assert found(files).checks == ["uv run pytest tests"]
    assert excerpts(files, files.get)[0] == "From .github/workflows/z.yml:\nuv run pytest tests"


@pytest.mark.parametrize(
    ("container", "service"),
    [
        ({"image": "postgis/postgis:16-3.4"}, Service(kind="postgres", version="16", extensions=["postgis"])),
        (
            {"image": "pgvector/pgvector:0.8.0-pg17", "ports": ["5433:5432"]},
            Service(kind="postgres", version="17", port=5433, extensions=["pgvector"]),
        ),
        ({"image": "postgres", "env": {"POSTGRES_USER": "ann"}}, Service(kind="postgres", user="ann", database="ann")),
        ({"image": "postgres", "env": {"POSTGRES_PASSWORD": "${{ secrets.DB }}"}}, Service(kind="postgres")),
        ({"image": "mysql:5.7"}, Service(kind="mysql")),
        ({"image": "redis", "ports": ["127.0.0.1:6379:6379"]}, Service(kind="redis")),
        ({"image": "redis", "ports": ["0.0.0.0:6380:6379/tcp"]}, Service(kind="redis", port=6380)),
        ({"image": "valkey/valkey:8"}, Service(kind="redis")),
        ({"image": "mariadb:11", "env": {"MARIADB_ROOT_PASSWORD": "pw"}}, Service(kind="mysql", password="pw")),
        (
            {"image": "mysql:8.4", "env": {"MYSQL_DATABASE": "shop"}},
            Service(kind="mysql", version="8", database="shop"),
        ),
        ({"image": "postgres", "env": {"POSTGRES_DB": "a'; drop"}}, None),
        ({"image": "oliver/redis_exporter"}, None),
    ],
)
def test_an_image_becomes_a_service(container, service):
    services = found(UV | {CI: workflow("pytest", services={"db": container})}).environment.services

    assert services.get("db") == service


@pytest.mark.parametrize(
    "step",
    [
        "docker run -d --name cache -p 6379:6379 redis",
        "sudo systemctl start redis",
        "docker compose -f ci/stack.yml up -d cache",
        {"uses": "someone/redis-github-action@v1"},
    ],
)
def test_a_step_may_start_the_service(step):
    services = found(UV | {"ci/stack.yml": COMPOSE, CI: workflow(step, "pytest")}).environment.services

    assert list(services.values()) == [Service(kind="redis")]


def test_an_extension_that_ci_installs_beside_the_server_is_found():
    steps = "sudo apt-get install postgresql-16-pgvector", "sudo systemctl start postgresql", "pytest"

    services = found(UV | {CI: workflow(*steps)}).environment.services

    assert services == {"postgres": Service(kind="postgres", extensions=["pgvector"])}


def test_clients_are_led_to_a_postgres_that_ci_reaches_by_its_socket_file():
    steps = "sudo systemctl start postgresql", "sudo -u postgres createuser -s shop", "uv run pytest"

    proposal = found(UV | {CI: workflow(*steps, env={"PGUSER": "postgres"})})

    assert proposal.checks == ["createuser -s shop && uv run pytest"]
    assert proposal.environment.env == {"PGHOST": "127.0.0.1", "PGUSER": "postgres"}


def test_a_script_that_prepares_the_tests_comes_before_them():
    scripts = manifest(**{"prepack": "tsc", "test:setupdb": "createdb shop", "test:only": "jest"})

    proposal = found({"package.json": scripts, CI: workflow("yarn prepack", "yarn test:setupdb", "yarn test:only")})

    assert proposal.checks == ["yarn prepack && yarn test:setupdb && yarn test:only"]


def test_what_ci_tests_again_after_another_install_is_left_out():
    files = {"package.json": manifest(test="jest"), CI: workflow("npm ci", "npm test", "bun install", "bun run test")}

    assert found(files).checks == ["npm test"]


def test_a_test_script_that_asks_whether_it_is_on_github_is_told_so():
    files = {"scripts/test": "[ -n $GITHUB_ACTIONS ] || scripts/lint\npytest", CI: workflow("scripts/test")}

    assert found(UV | files).environment.env == {"GITHUB_ACTIONS": "true"}


def test_compose_takes_its_values_from_the_env_file():
    files = UV | {
        "compose.yml": COMPOSE,
        ".env": "PASSWORD='pw'\r\n",
        CI: workflow("docker compose up -d db", "pytest"),
    }

    assert found(files).environment.services == {
        "db": Service(kind="postgres", version="17", password="pw", database="shop")
    }


def test_only_plain_variables_are_taken_with_the_first_linux_entry_of_a_matrix():
    env = {
        "DB": "${{ matrix.db }}",
        "PORT": "${{ job.services.db.ports[5432] }}",
        "KEY": "${{ secrets.KEY }}",
        "COPY": "$HOME",
        "PIP_INDEX_URL": "https://example.com",
        "LD_PRELOAD": "x.so",
        "not a name": "x",
    }
    matrix = {"include": [{"os": "windows-latest", "db": "a"}, {"os": "ubuntu-latest", "db": "b"}]}
    services = {"db": {"image": "postgres", "ports": ["5432/tcp"]}}

    proposal = found(UV | {CI: workflow("pytest", env=env, services=services, strategy={"matrix": matrix})})

    assert proposal.environment.env == {"DB": "b", "PORT": "5432"}


def test_gitlabs_host_names_become_localhost():
    pipeline = """
.base: &base
  services: [{name: "postgres:16", alias: db}, "redis:7"]
.python:
  variables: {POSTGRES_DB: shop, DB_HOST: db, ENGINE: db, URL: "postgres://db@db:5432/$POSTGRES_DB", QUEUE: "redis://redis/0"}
  before_script: [!reference [.other, script], uv run alembic upgrade head]
unit: {<<: *base, extends: .python, script: [uv run pytest]}
"""

    proposal = found(UV | {".gitlab-ci.yml": pipeline})

    assert proposal.checks == ["uv run alembic upgrade head && uv run pytest"]
    assert proposal.environment.services["db"] == Service(kind="postgres", version="16", database="shop")
    assert proposal.environment.env == {
        "POSTGRES_DB": "shop",
        "DB_HOST": "127.0.0.1",
        "ENGINE": "db",
        "URL": "postgres://db@127.0.0.1:5432/shop",
        "QUEUE": "redis://127.0.0.1/0",
    }


@pytest.mark.parametrize(
    "step",
    [
        "docker compose run web pytest",
        "pytest --token ${{ secrets.TOKEN }}",
        "pytest $(cat list)",
        "pytest --splits 4 --group 1",
        "if [ -f x ]; then\n  pytest -x\nfi",
        "cat > run <<END\npytest -x\nEND",
        "make test",
        "uv run tox",
        {"run": "pytest -x", "if": "runner.os == 'Windows'"},
        {"run": "pytest -x", "working-directory": "../elsewhere"},
    ],
)
def test_a_command_that_cannot_run_in_a_sandbox_gives_way_to_the_manifests(step):
    files = UV | {"Makefile": "test: up\n\tpytest\nup:\n\tdocker compose up -d", CI: workflow(step)}

    assert found(files).checks == ["uv run pytest -q"]


def test_a_build_comes_first_and_a_deployment_never():
    scripts = manifest(build="tsc", test="vitest", migrate="node migrate.js && npm publish")
    steps = ("npm ci", "npm run migrate", "npm run build", "npm test", "npm run deploy")

    assert found({"package.json": scripts, CI: workflow(*steps)}).checks == ["npm run build && npm test"]


def test_of_a_script_that_needs_the_network_the_other_tests_stay():
    scripts = manifest(test="bun test && npm run test:node", **{"test:node": "npm install x && node x"})

    assert found({"package.json": scripts, "bun.lock": ""}) == Proposal(["bun install --frozen-lockfile"], ["bun test"])


def test_what_ci_installs_is_installed_but_from_no_other_index():
    install = "pip install --index-url https://example.com -r ci.txt 'django>=5' git+https://example.com/x mypy"
    files = {"requirements.txt": "", "ci.txt": "", CI: workflow(install, "mypy shop", "python manage.py test")}

    proposal = found(files)

    assert proposal.setup_command.endswith("pip install -r requirements.txt -r ci.txt 'django>=5' mypy")
    assert proposal.checks == [". .venv/bin/activate && mypy shop", ". .venv/bin/activate && python manage.py test"]


def test_with_no_ci_a_django_project_gets_its_runner_its_database_and_its_example_file():
    example = "PASSWORD=pw\nDATABASE_URL=postgres://postgres:pw@db/shop\n"
    files = {
        "requirements.txt": "psycopg\ndjango-environ",
        "manage.py": "",
        "compose.yml": COMPOSE,
        ".env.example": example,
    }

    proposal = found(files)

    assert proposal.checks == [".venv/bin/python manage.py test"]
    assert list(proposal.environment.services) == ["db"]
    assert proposal.environment.env == {"DATABASE_URL": "postgres://postgres:pw@127.0.0.1/shop"}
    assert proposal.setup[-1] == "cp .env.example .env"
    assert is_install(proposal.setup_command)


def test_compose_is_not_used_where_ci_tests_without_it():
    files = {"requirements.txt": "psycopg", "compose.yml": COMPOSE, CI: workflow("pytest")}

    assert not found(files).environment.services


def test_the_members_of_a_workspace_build_what_they_need_first():
    files = {
        "package.json": manifest(test="pnpm -r test", lint="eslint ."),
        "pnpm-workspace.yaml": "packages: ['packages/*', 'examples/*', '!packages/old']",
        "packages/core/package.json": manifest("core", main="dist/index.js", build="tsc", test="vitest"),
        "packages/api/package.json": manifest("api", ["core"], test="vitest"),
        "packages/old/package.json": manifest("old", test="vitest"),
        "examples/one/package.json": manifest("one", test="vitest"),
    }

    proposal = found(files)

    assert proposal.checks == ["pnpm run lint"]
    assert proposal.packages == [
        Package(
            path="packages/api", checks=["(cd ../core && pnpm run build) && pnpm run test"], needs=["packages/core"]
        ),
        Package(path="packages/core", checks=["pnpm run test"]),
    ]


def test_a_uv_workspace_is_installed_once():
    files = {
        "pyproject.toml": "[tool.uv.workspace]\nmembers = ['libs/*']\n[tool.pytest]",
        "libs/a/pyproject.toml": "[project]\nname = 'shop_core'\n[tool.pytest]",
        "libs/b/pyproject.toml": "[project]\nname = 'b'\ndependencies = ['Shop-Core>=1', 'pytest']",
    }

    proposal = found(files)

    assert proposal.setup_command == "uv sync --all-packages"
    assert proposal.all_checks == ["cd libs/a && uv run pytest -q", "cd libs/b && uv run pytest -q"]
    assert proposal.packages[1].needs == ["libs/a"]


def test_a_back_end_and_a_front_end_each_have_their_own_commands():
    files = {f"backend/{name}": text for name, text in UV.items()} | {
        "frontend/package.json": manifest(build="tsc && vite build", test="playwright test"),
        "frontend/package-lock.json": "",
        CI: workflow("cd backend\nuv run alembic upgrade head\nuv run pytest"),
    }

    assert found(files).packages == [
        Package(path="backend", setup="uv sync", checks=["uv run alembic upgrade head && uv run pytest"]),
        Package(path="frontend", setup="npm ci", checks=["npm run build"]),
    ]


def test_a_librarys_other_folders_are_no_packages():
    assert not found(UV | {"website/package.json": manifest(test="jest")}).packages


@pytest.mark.parametrize(
    "text",
    [
        "test: [",
        "- test",
        "test: " + "[" * 5000,
        "test: &a [*a]",
        "test: \0",
        "test: !!python/object/apply:os.getcwd []",
        "jobs: {test: {steps: [3, [], {run: {a: b}}], services: [a], strategy: {matrix: x}, env: 4}}",
        "test: &a0 {a: b}\n" + "".join(f"k{n}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(60)),
        workflow("pytest") + " " * 200_000,
    ],
    ids=lambda text: repr(text[:20]),
)
def test_bad_or_huge_yaml_yields_nothing(text):
    assert found(dict.fromkeys([CI, ".gitlab-ci.yml", "compose.yml", "pnpm-workspace.yaml"], text)) == Proposal()


def test_a_migration_before_a_whole_workspaces_tests_comes_before_each_members():
    files = {
        "package.json": json.dumps({"workspaces": ["api"], "scripts": {"test": "turbo test", "migrate": "knex up"}}),
        "api/package.json": manifest(test="vitest"),
        CI: workflow("npm run migrate", "npm test"),
    }

    assert found(files).all_checks == ["cd api && (cd .. && npm run migrate) && npm run test"]


def test_the_plain_suite_goes_before_its_variants():
    files = {"package.json": manifest(), CI: workflow("npm run test:minified", "mkdir data", "npm test")}

    assert found(files).checks == ["mkdir data && npm test"]


def test_pytest_runs_as_a_module_where_tox_runs_it_so():
    assert found(UV | {"tox.ini": "commands = python -m pytest {posargs}"}).checks == ["uv run python -m pytest -q"]


def test_a_local_reusable_workflow_gets_its_callers_inputs():
    inputs = {"postgres": {"required": "true"}, "suite": {"default": "tests"}, "options": {}}
    called = workflow(
        "uv run pytest ${{ inputs.suite }} ${{ inputs.options }}",
        on={"workflow_call": {"inputs": inputs}},
        services={"db": {"image": "postgres:${{ inputs.postgres }}"}},
    )
    call = {"uses": "./.github/workflows/called.yml", "with": {"postgres": "${{ matrix.pg }}"}}
    caller = workflow(on="push", strategy={"matrix": {"pg": ["16", "17"]}}, **call)

    proposal = found(UV | {".github/workflows/called.yml": called, CI: caller})

    assert proposal.checks == ["uv run pytest tests"]
    assert proposal.environment.services == {"db": Service(kind="postgres", version="16")}


def test_the_steps_of_a_local_composite_action_count_as_the_jobs():
    steps = [
        {"run": "sudo systemctl start redis"},
        {"run": "uv run alembic upgrade head", "if": "${{ inputs.migrate }}"},
        {"run": "uv run pytest ${{ inputs.suite }}"},
    ]
    action = json.dumps({"inputs": {"suite": {}, "migrate": {"default": "false"}}, "runs": {"steps": steps}})
    step = {"uses": "./.github/actions/run/", "with": {"suite": "unit"}, "env": {"MODE": "strict"}}

    proposal = found(UV | {".github/actions/run/action.yaml": action, CI: workflow(step)})

    assert proposal.checks == ["uv run pytest unit"]
    assert proposal.environment.env == {"MODE": "strict"}
    assert list(proposal.environment.services.values()) == [Service(kind="redis")]


@pytest.mark.parametrize(
    "include", ["/ci/jobs/unit.yml", "[{local: ci/jobs/unit.yml}, {template: Auto.yml}]", "'ci/**.yml'"]
)
def test_gitlabs_local_includes_are_merged_below_the_pipeline(include):
    files = {
        ".gitlab-ci.yml": f"include: {include}\nunit: {{variables: {{MODE: strict}}}}",
        "ci/jobs/unit.yml": "unit: {script: uv run pytest unit, variables: {MODE: lax, SEED: '1'}}",
    }

    proposal = found(UV | files)

    assert proposal.checks == ["uv run pytest unit"]
    assert proposal.environment.env == {"MODE": "strict", "SEED": "1"}


@pytest.mark.parametrize(
    "files",
    [
        {CI: json.dumps({"on": "push", "jobs": {name: {"uses": f"./{CI}"} for name in "abc"}})},
        {CI: workflow({"uses": "./"}), "action.yml": json.dumps({"runs": {"steps": [{"uses": "./"}] * 3}})},
        {CI: workflow({"uses": "./../.."}, {"uses": "./missing"})},
        {".gitlab-ci.yml": "include: [a.yml, a.yml]", "a.yml": "include: ['*.yml', '*.yml']"},
    ],
)
def test_files_that_include_themselves_or_nothing_yield_nothing(files):
    assert found(files) == Proposal()
