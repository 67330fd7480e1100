"""`succeeded` is earned test by test, and a job says what it could not show."""

from pathlib import Path

import pytest
from support.model import bash, finish, tool, verdict, write
from support.user import subtask

pytestmark = pytest.mark.slow

TASK = "Give orders of ten or more a lower total."
SHOP = {
    "Makefile": "test:\n\tpython -B -m pytest -q -p no:cacheprovider\n",
    "shop.py": "def total(n):\n    return 10 * n\n",
    "test_shop.py": "import shop\ndef test_one():\n    assert shop.total(1) == 10\n",
}
RED = {"test_printer.py": "def test_printer():\n    assert False\n"}
NO_DATABASE = {"conftest.py": "import pytest\n@pytest.fixture(autouse=True)\ndef db():\n    raise OSError('no db')\n"}
BULK = "import shop\ndef test_bulk():\n    assert shop.total(10) == 90\n"
FIX = bash("printf 'def total(n):\\n    return 9 * n if n > 9 else 10 * n\\n' > shop.py")


def run(user, model, files, *work, flags=("--unattended",)):
    user.commit(files)
    model.profile(category="simple")
    model.script("T-1", *work)
    return user("run", TASK, "--set", "max_fix_rounds=0", *flags)


def summary(job):
    return Path(job["output_dir"], "SUMMARY.md").read_text()


def test_the_fixed_test_is_named_on_a_red_baseline_and_an_unsure_pass_says_so_first(user, model):
    tried = [{"text": "Ten cost less", "met": True, "tried": True}]
    total = "python -B -c 'import shop; print(shop.total(10))'"
    passed = verdict(True, requirements=tried, confidence=0.7, open_points=["Nine is no bulk order."])
    model.script("review of T-1", bash(total) + tool("bash_before", command=total), passed)

    job = run(user, model, SHOP | RED, FIX + write("test_bulk.py", BULK))

    assert job["state"] == "succeeded"
    assert job["evidence"]["tests"] == {"passed": 2, "failed": 1, "skipped": 0}
    assert job["evidence"]["fixed"] == ["test_bulk.py::test_bulk"]
    assert [result["content"] for result in model.calls[-1].results] == ["90\n", "100\n"]
    assert "test_bulk.py::test_bulk" in model.calls[-1].prompt
    assert summary(job).startswith("**Needs a look.** The final reviewer is only 70% sure")
    assert summary(job).index("Nine is no bulk order") < summary(job).index("## Done")
    assert "Verified: Ten cost less" in summary(job)
    assert [event["reused"] for event in user.events(job.id, "check_without_change")].count(False) == 2


def test_a_newly_failing_test_goes_back_by_name_and_the_failed_job_shows_it(user, model):
    job = run(user, model, SHOP | RED, bash("echo 'def total(n): return 9 * n' > shop.py"))

    assert job["state"] == "partial"
    assert job["evidence"]["broken"] == ["test_shop.py::test_one"]
    assert not model.of("review of T-1")
    assert "final checks pass" not in summary(job)
    assert "0 <small>of 1" in Path(user("report", job.id)["path"]).read_text()


def test_a_users_failing_test_cannot_be_turned_into_a_skip(user, model):
    skips = "printf 'import pytest\\ndef total(n):\\n    return 10 if n == 1 else pytest.skip()\\n' > shop.py"

    job = run(user, model, SHOP | {"test_bulk.py": BULK}, bash(skips), flags=["--unattended", "--check", "make test"])

    assert job["evidence"]["broken"] == ["test_bulk.py::test_bulk"]


def test_a_test_that_cannot_be_imported_without_the_change_is_no_proof_and_reading_verifies_nothing(user, model):
    model.script("review of T-1", verdict(True, requirements=[{"text": "Ten cost less", "met": True, "tried": True}]))
    new = write("bulk.py", "TEN = 90\n") + write("test_bulk.py", "import bulk\ndef test_ten():\n    assert bulk.TEN\n")

    job = run(user, model, SHOP, new)

    assert job["state"] == "succeeded"
    assert job["evidence"]["proven_by"] == job["evidence"]["fixed"] == []
    assert "New test: `test_bulk.py::test_ten`" in summary(job)
    assert "Only read: Ten cost less" in summary(job)


def test_tests_that_cannot_run_wait_for_a_person_who_may_let_the_job_go_on_untested(user, model):
    job = run(user, model, SHOP | NO_DATABASE, FIX, flags=["--yes"])

    assert job["reason"] == "The project's tests cannot run: no test passes in `make test`. OSError: no db"
    assert "no db" in model.of("@preflight")[0].prompt
    assert not model.of("T-1")

    job = user("resume", job.id, "--skip", "@preflight")

    assert job["state"] == "succeeded"
    assert summary(job).startswith("**Needs a look.** The project's tests could not run")
    assert [one["what"] for one in job["evidence"]["not_run"]] == ["make test"]


@pytest.mark.parametrize(
    "fault",
    [
        NO_DATABASE,
        {"conftest.py": NO_DATABASE["conftest.py"].replace("raise OSError('no db')", "assert not 'a database'")},
        {"Makefile": "test:\n\tpython -B -m pytest --reuse-db\n"},
    ],
)
def test_unattended_such_a_job_ends_before_any_executor_is_paid(user, model, fault):
    job = run(user, model, SHOP | fault, FIX)

    assert job["state"] == "partial"
    assert not model.of("T-1")


def test_a_suite_that_was_written_first_and_still_has_no_pass_is_not_excused(user, model):
    job = run(user, model, SHOP | {"test_shop.py": BULK}, write("shop.py", "def total(n):\n    return 1 / 0\n"))

    assert model.of("T-1")
    assert job["state"] == "partial"


def test_one_chance_failure_proves_nothing_and_waives_no_review(user, model, counter):
    flags = ["--yes", "--check", f"test $({counter.command}) != 1", "--set", "network=true"]

    job = run(user, model, {"a": ""}, write("unrelated.txt"), flags=flags)

    assert job["evidence"]["proven_by"] == []
    assert job["evidence"]["reviewed"]


def test_no_change_is_no_success_and_the_reviewer_sees_why(user, model):
    job = run(user, model, {"a": ""}, finish("I cannot reproduce it."))

    assert (job["state"], job["result"]) == ("partial", "I cannot reproduce it.")
    assert "I cannot reproduce it." in model.of("review of T-1")[0].prompt


def test_a_vague_task_that_nobody_attends_ends_with_its_question_and_pays_no_planner(user, model):
    model.profile(category="needs_spec", question="Better in what way?")

    job = user("run", "Make it better", "--unattended")

    assert job["state"] == "partial"
    assert "Better in what way?" in job["reason"]
    assert len(model.calls) == 1


def test_a_final_pass_with_no_requirement_is_asked_for_again(user, model):
    model.interject("review of T-1", verdict(True, requirements=[]))

    job = run(user, model, {"a": ""}, write("b"))

    assert "must list the requirements" in model.calls[-1].results[0]["content"]
    assert job["evidence"]["requirements"]


def test_a_check_that_the_profiler_left_out_is_not_run_in_this_job_and_the_next(user, model):
    user.commit({"Makefile": "lint:\n\ttrue\ntest:\n\ttrue\n"})
    model.profile(category="simple", checks=["make test"])
    model.script("T-1", write("a.txt"))

    job = user("run", TASK, "--yes")
    update = user("update", job.id)

    assert (
        job["evidence"]["not_run"]
        == update["evidence"]["not_run"]
        == [{"what": "make lint", "why": "It was left out."}]
    )


@pytest.mark.parametrize("command", [("run", "Add more", "--from"), ("update",)])
def test_the_next_job_answers_for_the_work_that_failed_its_review(user, model, command):
    model.plan(subtask("A"), subtask("B"))
    model.script("*", lambda call: write(f"{call.speaker}.txt", f"work of {call.speaker}\n"))
    model.interject("review of @final", verdict(True, requirements=[{"text": "No gift cards", "met": False}]))
    earlier = user("run", TASK, "--unattended", "--set", "max_fix_rounds=0")
    model.profile(category="simple")

    job = user(*command, earlier.id, *["Add more"] * (command == ("update",)), "--unattended")

    assert "+work of A" in model.calls[-1].prompt
    assert "not met: No gift cards" in model.calls[-1].prompt
    assert f"with the earlier work of job {earlier.id}" in summary(job)


def test_a_repair_that_undoes_what_an_update_merged_is_pointed_out_to_a_reviewer(user, model):
    user.commit({"rate.txt": "rate = 1\n"})
    model.script("A", write("a.txt"))
    job = user.run(subtask("A", checks=["grep 1 rate.txt"]))
    user.commit({"rate.txt": "rate = 2\n"})
    model.script("repair-1", bash("echo 'rate = 1' > rate.txt"))

    user("update", job.id, "--onto", "main", "--yes")

    assert "drops lines that came from main:\n- rate = 2" in model.of("review of repair-1")[0].prompt


def test_among_two_thousand_changed_files_the_reviewer_is_shown_the_one_that_differs(user, model):
    many = 'mkdir gen; for n in $(seq 2000); do echo "value = $n" > gen/file_$n.py; done'

    run(user, model, {"a": ""}, bash(f"{many}; echo 'def real_change(): return 1' > zebra.py"))

    assert "+def real_change()" in model.of("review of T-1")[0].prompt
