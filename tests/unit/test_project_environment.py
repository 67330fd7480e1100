import json

import pytest
from support.projects import CI, UV, found, manifest, workflow

from tierwork.config.environment import Package, Service
from tierwork.routing.project.installs import is_install
from tierwork.routing.project.project_commands import Proposal, excerpts

COMPOSE = """
services:
  db:
    image: postgres:17-alpine
    environment: ["POSTGRES_PASSWORD=${PASSWORD:?unset}", "POSTGRES_DB=${NAME:-shop}"]
  cache: {image: redis}
"""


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
        ({"image": "mysql:5.7"}, Service(kind="mysql", version="8")),
        ({"image": "redis", "ports": ["127.0.0.1:6379:6379"]}, Service(kind="redis")),
        ({"image": "redis", "ports": ["0.0.0.0:6380:6379/tcp"]}, Service(kind="redis", port=6380)),
        ({"image": "valkey/valkey:8"}, Service(kind="redis")),
        (
            {"image": "mariadb:11", "env": {"MARIADB_ROOT_PASSWORD": "pw"}},
            Service(kind="mysql", version="8", password="pw"),
        ),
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

    assert proposal.setup_command.endswith("pip install -r ci.txt 'django>=5' mypy")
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


def test_each_command_of_a_chain_counts():
    files = UV | {CI: workflow("uv run alembic upgrade head && uv run pytest unit")}

    assert found(files).checks == ["uv run alembic upgrade head && uv run pytest unit"]


@pytest.mark.parametrize(
    ("step", "taken"),
    [
        ("psql -h localhost < db/schema.sql", "psql -h localhost < db/schema.sql"),
        ("cat db/schema.sql | PGPASSWORD=pw psql shop", "PGPASSWORD=pw psql shop < db/schema.sql"),
        ("cp db/ci.yml db/database.yml", "cp db/ci.yml db/database.yml"),
        ("touch .env", "touch .env"),
        ('echo "DEBUG=1" >> .env', 'echo "DEBUG=1" >> .env'),
        ("cat > .env <<'END'\nDEBUG=1\nNAME=a shop\nEND", "printf '%s\\n' DEBUG=1 'NAME=a shop' > .env"),
    ],
)
def test_the_data_and_the_settings_that_ci_prepares_come_before_the_tests(step, taken):
    files = UV | {"db/schema.sql": "", "db/ci.yml": "", CI: workflow(step, "uv run pytest")}

    assert found(files).checks == [f"{taken} && uv run pytest"]


@pytest.mark.parametrize(
    "step",
    [
        "psql < /etc/passwd",
        "cp db/absent.yml db/database.yml",
        'echo "KEY=${{ secrets.KEY }}" >> .env',
        "echo a > ../settings.py",
        "echo a >> ~/.env",
        "cat > .env <<END\nHOME_FOLDER=$PWD\nEND",
        "make build",
    ],
)
def test_a_preparation_that_needs_cis_machine_is_left_out(step):
    files = UV | {"Makefile": "build:\n\tpython -m build", CI: workflow(step, "uv run pytest")}

    assert found(files).checks == ["uv run pytest"]


def test_a_variable_that_a_step_sets_holds_for_the_later_ones():
    files = UV | {CI: workflow('echo "MODE=strict" >> "$GITHUB_ENV"', "pytest")}

    assert found(files).environment.env == {"MODE": "strict"}


def test_a_secret_comes_from_the_example_file_and_only_the_applications_own_is_made_up():
    env = dict.fromkeys(("DATABASE_URL", "SECRET_KEY", "STRIPE_SECRET_KEY"), "${{ secrets.VALUE }}")
    files = UV | {".env.example": "DATABASE_URL=sqlite://\nOTHER=1", CI: workflow("pytest", env=env)}

    variables = found(files).environment.env

    assert variables.keys() == {"DATABASE_URL", "SECRET_KEY"}
    assert variables["DATABASE_URL"] == "sqlite://"


def test_tests_that_run_below_the_manifest_are_the_projects_own():
    files = UV | {"src/manage.py": "", CI: workflow({"run": "uv run manage.py test", "working-directory": "src"})}

    assert found(files).checks == ["(cd src && uv run manage.py test)"]


def test_a_script_that_does_more_than_test_still_tells_the_services_and_what_comes_first():
    scripts = manifest(ci="npm run lint && mocha && npm publish", test="mocha", migrate="knex migrate:latest")
    job = workflow("npm run migrate", "npm run ci", services={"cache": {"image": "redis"}})

    proposal = found({"package.json": scripts, CI: job})

    assert proposal.checks == ["npm run migrate && npm run test"]
    assert list(proposal.environment.services) == ["cache"]


def test_tests_that_ci_runs_in_a_container_get_the_services_of_compose():
    files = {
        "requirements.txt": "psycopg\npytest",
        "compose.yml": COMPOSE,
        CI: workflow("docker compose run web pytest"),
    }

    assert list(found(files).environment.services) == ["db"]


def test_a_suite_that_ci_runs_again_with_an_option_runs_once():
    files = {"package.json": manifest(test="jest"), CI: workflow("npm test --coverage", "npm test")}

    assert found(files).checks == ["npm test"]


def test_an_option_does_not_make_the_suite_a_benchmark():
    assert found(UV | {CI: workflow("uv run pytest --benchmark-skip")}).checks == ["uv run pytest --benchmark-skip"]


def test_mongodb_is_a_service_with_a_tool_and_no_login():
    job = workflow("pytest", services={"db": {"image": "mongo:7"}}, env={"URL": "mongodb://root:pw@db:27017/shop"})

    environment = found(UV | {CI: job}).environment

    assert environment.services["db"].start.startswith("mongod ")
    assert environment.tools == ["mongodb=7"]
    assert environment.env == {"URL": "mongodb://127.0.0.1:27017/shop"}


def test_an_image_that_no_service_stands_in_for_is_named():
    job = workflow("pytest", services={"queue": {"image": "rabbitmq:4"}, "cache": {"image": "redis"}})

    assert found(UV | {CI: job}).unknown_images == ["rabbitmq:4"]


def test_cis_installs_stay_apart_so_that_a_later_version_wins():
    job = workflow("pip install -r requirements.txt", "pip install django==5.2", "python manage.py test")

    setup = found({"requirements.txt": "django==4.2", CI: job}).setup_command

    assert setup.endswith("pip install -r requirements.txt && .venv/bin/pip install django==5.2")


@pytest.mark.parametrize(
    ("files", "install"),
    [({"Pipfile": "pytest = '*'"}, "pipenv install --dev"), ({"pyproject.toml": "", "pdm.lock": ""}, "pdm install")],
)
def test_pipenv_and_pdm_install_their_projects(files, install):
    setup = found(files).setup_command

    assert setup.endswith(install)
    assert is_install(setup)


def test_settings_that_choose_the_database_by_whether_they_are_on_github_are_told_so():
    files = {"config/django/base.py": "if os.environ.get('GITHUB_WORKFLOW'): ...", CI: workflow("pytest")}

    assert found(UV | files).environment.env == {"GITHUB_WORKFLOW": "true"}


@pytest.mark.parametrize(("module", "ending"), [("app/main.py", "--no-root"), ("src/my_shop/a/b.py", "poetry install")])
def test_poetry_is_not_asked_to_install_an_application_that_is_no_package(module, ending):
    files = {"pyproject.toml": "[tool.poetry]\nname = 'My-Shop'", module: ""}

    assert found(files).setup_command.endswith(ending)


def test_a_language_that_no_check_uses_is_not_set_up():
    files = UV | {"package.json": manifest(build="gulp sass")}

    assert found(files).setup == ["uv sync"]
    assert len(found(files | {CI: workflow("npm run build", "uv run pytest")}).setup) == 2


def test_the_whole_suite_goes_before_a_job_of_integration_tests():
    jobs = {".github/workflows/a.yml": workflow("uv run pytest -m integration"), CI: workflow("uv run pytest")}

    assert found(UV | jobs).checks == ["uv run pytest"]


def test_the_container_that_connects_to_the_database_gives_the_variables():
    app = "  app: {image: python, environment: ['URL=postgres://db/shop']}"
    admin = "  admin: {image: adminer, environment: ['SERVER=db']}"

    proposal = found({"requirements.txt": "psycopg", "compose.yml": f"{COMPOSE}{app}\n{admin}"})

    assert proposal.environment.env == {"URL": "postgres://127.0.0.1/shop"}


def test_a_file_in_the_folder_test_is_not_the_script_of_that_name():
    scripts = manifest(test="bun run test:unit && npm install x", **{"test:unit": "bun run test/all.ts"})

    assert found({"package.json": scripts, "bun.lock": ""}).checks == ["bun run test:unit"]


def test_a_here_string_does_not_hide_the_lines_after_it():
    assert found(UV | {CI: workflow('tr -d . <<< "3.12"\nuv run pytest unit')}).checks == ["uv run pytest unit"]


def test_a_job_whose_tests_are_not_recognised_still_tells_its_database():
    files = UV | {CI: workflow("./ci/everything", services={"db": {"image": "postgres"}})}

    assert list(found(files).environment.services) == ["db"]


def test_a_job_that_tests_the_files_as_they_are_goes_first():
    edited = workflow("sed -i s/src/dist/ jest.config.js", "yarn jest dist")
    files = {"package.json": manifest(), ".github/workflows/a-test.yml": edited, CI: workflow("yarn jest")}

    assert found(files).checks == ["yarn jest"]


def test_what_a_script_sets_for_its_runner_holds_for_every_command():
    script = "MODE=draft ./build\nAPP_ENV=test NODE_ENV=test coverage run -m pytest tests/"

    proposal = found(UV | {"scripts/test.sh": script, CI: workflow("uv run bash scripts/test.sh")})

    assert proposal.environment.env == {"APP_ENV": "test"}


@pytest.mark.parametrize(("module", "is_installed"), [("shop/__init__.py", True), ("api/main.py", False)])
def test_a_package_is_installed_even_if_cis_way_to_do_so_is_unknown(module, is_installed):
    files = {"pyproject.toml": "[build-system]\n[project]\nname = 'shop'", "dev.txt": "", module: ""}

    setup = found(files | {CI: workflow("pip install -r dev.txt", "make install", "pytest")}).setup_command

    assert ("-e ." in setup) == is_installed
