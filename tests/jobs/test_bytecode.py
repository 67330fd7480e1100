"""The installed packages that Python compiled on the untouched workspace serve later checks."""

import pytest
from support.model import write
from support.user import subtask

pytestmark = pytest.mark.slow

PYTHON = "env -u PYTHONDONTWRITEBYTECODE PYTHONPATH=deps:src python3"
PLAN = {
    "setup": "mkdir deps && touch deps/library.py deps/extra.py $(seq -f deps/%g 300)",
    "checks": [f"{PYTHON} -c 'import library, price'"],
}


def compiled_by(user, model, imports):
    """The modules that a subtask's check has to compile."""
    model.script("A", write("src/a.txt"))
    check = f"{PYTHON} -v -c 'import {imports}' 2>&1 | grep -E '^# created .*(deps|src)/'"
    job = user.run(subtask("A", checks=[check]), plan=PLAN, fault_tolerance_policy="abort", max_fix_rounds=0)
    output = next(event["output"] for event in user.events(job.id, "check") if event["subtask"] == "A")
    return [line.rpartition("/")[2].partition(".")[0] for line in output.splitlines()]


def test_a_later_check_compiles_the_projects_own_files_and_no_package(user, model):
    user.commit({".gitignore": "deps/\n", "src/price.py": ""})

    assert compiled_by(user, model, "library, price") == ["price"]


def test_nothing_is_kept_from_a_check_that_ran_on_an_agents_files(user, model):
    user.commit({".gitignore": "deps/\n", "src/price.py": ""})
    compiled_by(user, model, "extra")

    assert compiled_by(user, model, "extra") == ["extra"]
