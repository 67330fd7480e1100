"""A change runs the checks of the packages that it can affect, and tests that cannot run are found out early."""

from support.model import write
from support.user import subtask

PASSES = "import unittest\nclass Test(unittest.TestCase):\n    def test_it(self):\n        pass\n"
NO_DATABASE = PASSES.replace("pass", "raise OSError('no db')")


def test_a_package_is_checked_only_if_the_change_reaches_it(user, model):
    settings = "".join(f'[[job.packages]]\npath = "{name}"\nchecks = ["test -f {name}.txt"]\n' for name in "abc")
    user.commit({"tierwork.toml": f'{settings}needs = ["a"]\n', **{f"{name}/{name}.txt": "" for name in "abc"}})
    model.profile(category="simple")
    model.script("T-1", write("a/new.txt"))

    evidence = user("run", "Add a note", "--unattended")["evidence"]

    assert evidence["passed"] == ["cd a && test -f a.txt", "cd c && test -f c.txt"]
    assert evidence["not_run"] == [
        {
            "what": "cd b && test -f b.txt",
            "why": "It was left out, since the change touches neither b nor what that needs.",
        }
    ]


def test_no_planner_is_paid_where_the_tests_are_known_not_to_run(user, model):
    user.commit({"Makefile": "test:\n\tpython3 -B -m unittest\n", "test_it.py": NO_DATABASE})
    model.plan(subtask("A"))
    assert "no db" in user("run", "Add a note", "--unattended")["reason"]
    planned = len(model.of("@plan"))

    job = user("run", "Add another note", "--unattended")

    assert (job["state"], "no db" in job["reason"], len(model.of("@plan"))) == ("partial", True, planned)
