"""What Python compiled on the untouched workspace serves later checks, and never stands in for a changed file."""

import pytest
from support.model import bash
from support.user import subtask

pytestmark = pytest.mark.slow

ONCE = {"fault_tolerance_policy": "abort", "max_fix_rounds": 0}
PYTHON = "env -u PYTHONDONTWRITEBYTECODE PYTHONPATH=deps:src python3"
PLAN = {
    "setup": "mkdir deps && touch deps/library.py $(seq -f deps/%g 300)",
    "checks": [f"{PYTHON} -c 'import library, price, stock' && sleep 1.2"],  # by then the files count as old
}


@pytest.fixture
def project(user):
    user.commit({".gitignore": "deps/\n", "src/price.py": "PRICE = 1\n", "src/stock.py": "STOCK = 5\n"})
    return user


def compiled_in(user, job):
    """The modules that the subtask's check had to compile."""
    assert job["state"] == "succeeded", job
    output = next(event["output"] for event in user.events(job.id, "check") if event["subtask"] == "A")
    return [line.rpartition("/")[2].partition(".")[0] for line in output.splitlines()]


def check(code):
    return f"{PYTHON} -v -c '{code}' 2> $TMPDIR/log && grep -E '^# created .*(deps|src)/' $TMPDIR/log"


def test_a_later_check_compiles_only_what_changed_even_if_its_size_is_the_same(project, model):
    model.script("A", bash("echo 'PRICE = 2' > src/price.py"))
    work = subtask("A", checks=[check("import library, price, stock; assert price.PRICE == 2")])

    assert compiled_in(project, project.run(work, plan=PLAN, **ONCE)) == ["price"]


def test_nothing_is_kept_from_a_check_that_ran_on_an_agents_files(project, model):
    project.commit({"src/extra.py": ""})
    model.script("A", bash("echo 'import extra' >> src/price.py"))
    work = subtask("A", checks=[check("import extra")])

    jobs = [project.run(work, plan=PLAN, **ONCE) for _ in range(2)]

    assert compiled_in(project, jobs[1]) == ["extra"]


def test_bytecode_is_never_written_through_a_link_in_the_checkout(project, model, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    model.script("A", bash("echo 'PRICE = 2' > src/price.py"))
    project.run(subtask("A"), plan=PLAN, **ONCE)
    (project.workspace / "src/__pycache__").symlink_to(outside)
    project.git("add", "--force", "src/__pycache__")
    project.commit({})

    job = project.run(subtask("A", checks=["test -L src/__pycache__"]), plan=PLAN | {"checks": ["sleep 1.2"]}, **ONCE)

    assert job["state"] == "succeeded"
    assert not list(outside.iterdir())
