"""Checks run on the files that are delivered, and what they find reaches the agent that must fix it."""

import pytest
from support.model import bash, finish, tool, write
from support.user import subtask

MANY_TESTS = """\
import os, unittest
class T(unittest.TestCase):
    def test_bulk(self):
        self.assertTrue(os.path.exists("fixed"), "no discount " + "given")
for number in range(1500):
    setattr(T, f"test_fine_{number}", lambda self: None)
"""
PASSES = "python -S -m unittest -v -k fine"
IN_THE_MIDDLE = f"{PASSES}; python -S -m unittest -k bulk; status=$?; {PASSES}; exit $status"


def rewrite(path, content):
    return tool("read_file", path=path) + write(path, content)


def test_a_check_cannot_pass_on_a_file_that_the_setup_rewrote(user, model):
    user.commit({"schema.txt": "v1\n", "generated.txt": "v1\n"})
    model.script("A", rewrite("schema.txt", "v2\n"), bash("cat schema.txt generated.txt"))
    only = subtask("A", outputs=["schema.txt"], checks=["cmp schema.txt generated.txt"])

    job = user.run(only, plan={"setup": "cp schema.txt generated.txt"}, fault_tolerance_policy="skip", max_fix_rounds=0)

    assert job["state"] != "succeeded"
    assert model.of("A")[2].results[2]["content"] == "v2\nv1\n"
    assert ["'generated.txt'" in event["text"] for event in user.events(job.id, "warning")] == [True]


@pytest.mark.parametrize(
    "setup",
    [
        "echo theirs > lib/a.txt; chmod +x lib/b.txt",
        "rm -r lib",
        "rm lib/a.txt; mkdir -p lib/a.txt/deep",
        "rm lib/a.txt; ln -s ../aside/a.txt lib/a.txt",
        "rm lib/a.txt; ln aside/a.txt lib/a.txt",
        "rm -r lib; ln -s aside lib",
    ],
)
def test_tracked_files_and_the_agents_edits_outlast_the_setup(user, model, setup):
    user.commit({"lib/a.txt": "old\n", "lib/b.txt": "b\n"})
    look = "test ! -L lib -a ! -L lib/a.txt -a ! -x lib/b.txt && cat lib/* aside/*"
    model.script("A", rewrite("lib/a.txt", "mine\n"), bash(look))

    job = user.run(
        subtask("A", outputs=["lib/a.txt"], checks=[look]),
        plan={"setup": f"mkdir aside; echo aside > aside/a.txt; {setup}"},
    )

    assert model.of("A")[2].results[2]["content"] == "mine\nb\naside\n"
    assert user.delivered(job) == {"README.md": "# Shop\n", "lib/a.txt": "mine\n", "lib/b.txt": "b\n"}


def test_a_failure_among_thousands_of_passes_reaches_a_repair_once(user, model):
    user.commit({"test_many.py": MANY_TESTS})
    model.script("repair-1", bash(IN_THE_MIDDLE), write("fixed"), finish())

    job = user.run(subtask("A"), plan={"checks": [IN_THE_MIDDLE, "python -S -m unittest"]})

    first, second = model.of("repair-1")[:2]
    assert job["state"] == "succeeded"
    for shown in (first.prompt, second.results[0]["content"]):
        assert (shown.count("no discount given"), "test_bulk" in shown, "test_fine" in shown) == (1, True, False)
