import pytest

from tierwork.orchestrator.plans.validation import rate_commands
from tierwork.routing.project.missing import Need, Project, credentials_advice, missing_dependency, missing_program

PROJECT = Project(["src/shop/__init__.py"], ["slug.py"], "tests = ['simplejson', 'left-pad']", "Add a coupons module.")


@pytest.mark.parametrize(
    ("output", "need"),
    [
        ("E   ModuleNotFoundError: No module named 'simplejson'", Need.DEPENDENCY),
        ("No module named 'shop'", Need.DEPENDENCY),
        ("/usr/bin/python3: No module named pytest", Need.DEPENDENCY),
        ("Error: Cannot find module 'left-pad'", Need.DEPENDENCY),
        ("No module named 'slug'\nNo module named 'simplejson'", Need.DEPENDENCY),
        ("No module named 'yaml'", Need.UNCLEAR),
        ("No module named 'shop.discount'", None),
        ("No module named 'slug'", None),
        ("No module named 'coupons'", None),
        ("Error: Cannot find module './discount'", None),
        ("AssertionError: 9 != 10", None),
    ],
)
def test_a_missing_dependency_is_told_from_a_module_that_the_task_will_write(output, need):
    missing = missing_dependency(output, PROJECT)
    assert (missing and missing.need) == need


@pytest.mark.parametrize(
    ("exit_code", "output", "program"),
    [
        (127, "sh: 1: jest: not found", "jest"),
        (2, "make: pytest: No such file or directory\nmake: *** [Makefile:2: test] Error 127", "pytest"),
        (2, "error: Failed to spawn: `ruff`", "ruff"),
        (1, "cat: price.txt: No such file or directory", None),
    ],
)
def test_a_missing_program_is_named(exit_code, output, program):
    assert missing_program(exit_code, output) == program


@pytest.mark.parametrize(
    ("command", "level"),
    [
        ("echo deploy to production", "R4"),
        ("make test && ./deploy.sh production", "R4"),
        ("make deploy-production", "R4"),
        ("npm ci && npm publish", "R4"),
        ("rm -rf node_modules && npm ci --production", "R0"),
        ("NODE_ENV=production npm run build", "R0"),
        ("python3 -m venv .venv && .venv/bin/pip install -e '.[tests]'", "R0"),
        ("pytest tests/test_auth.py tests/test_deploy.py", "R0"),
    ],
)
def test_only_a_command_that_acts_outside_the_workspace_is_a_risk(command, level):
    assert rate_commands([command]).level == level


@pytest.mark.parametrize(
    "output",
    [
        "npm error code E401",
        "error: GET https://npm.example.com/acme - 403",
        "ERR_PNPM_FETCH_403 GET https://npm.example.com/acme: Forbidden - 403",
        "User for pypi.example.com: ERROR: Exception:",
        "could not be queried due to a lack of valid authentication credentials (401 Unauthorized)",
    ],
)
def test_a_registrys_refusal_names_the_setting_for_credentials(output):
    assert "`sandbox.pass_env`" in credentials_advice(output)


@pytest.mark.parametrize("output", ["npm error code E404", "added 401 packages", "app.py:403: SyntaxError"])
def test_another_failure_says_nothing_of_credentials(output):
    assert not credentials_advice(output)
