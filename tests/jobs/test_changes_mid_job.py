"""A person changes their mind about a job that is under way."""

from support.model import Reply, tool, write
from support.user import subtask


def test_skipping_a_subtask_takes_its_question_and_its_parts_along(user, model):
    model.script("asks", tool("ask", question="Which currency?"))
    model.script("whole", tool("split", subtasks=[subtask("p1", checks=["false"]), subtask("p2", deps=["p1"])]))
    id = user.run(subtask("asks"), subtask("whole"), subtask("fine"), max_fix_rounds=0).id

    job = user("resume", id, "--skip", "asks", "--skip", "whole")

    assert job["state"] == "partial"
    assert job.states == {"fine": "done"} | dict.fromkeys(["asks", "whole", "p1", "p2"], "skipped")


def test_a_budget_that_equals_the_default_still_lifts_a_strategys_lower_one(user, model):
    model.profile(category="simple")
    dear = Reply(tool("todo", items=[]).content, usage={"input_tokens": 5_000_000})
    model.script("T-1", dear, write("title.txt"))
    job = user("run", "Fix the title", "--yes")
    assert job["waiting_for"] == "budget"

    assert user("resume", job.id, "--budget", 10)["state"] == "succeeded"


def test_a_setup_and_a_check_given_at_resume_are_used(user):
    id = user.run(subtask("A", checks=["test -f ready"]), max_fix_rounds=0).id

    job = user("resume", id, "--retry", "A", "--set", "setup=touch ready", "--set", "checks=false")

    assert (job.states, job["waiting_for"]) == ({"A": "done"}, "admin")
    assert "`false` failed" in job["reason"]


def test_the_original_plan_file_can_be_extended_after_a_subtask_was_widened(user, model):
    first = subtask("A", outputs=["a.txt"])
    model.plan(first, subtask("B", deps=["A"]))
    model.script("A", tool("widen", paths=["b.txt"], reason="It needs both."), write("a.txt") + write("b.txt"))
    model.script("B", tool("ask", question="Which currency?"))
    id = user("run", "Tidy the shop", "--yes").id

    job = user("approve", id, "--plan", user.plan(first, subtask("B", deps=["A"]), subtask("C")))

    assert list(job.states) == ["A", "B", "C"]


def test_a_split_does_not_escape_the_interim_checks(user, model):
    model.script("A", tool("split", subtasks=[subtask("p1"), subtask("p2")]))

    job = user.run(subtask("A", checks=[], interim_checks=["false"]), max_fix_rounds=0)

    assert job.states == {"A": "pending", "p1": "done", "p2": "waiting"}


def test_a_follow_up_is_delivered_to_the_clone_that_it_is_run_in(user, model):
    model.script("*", lambda call: write(f"{call.speaker}.txt"))
    clone = user.folder / "clone"
    user.git("clone", ".", clone)
    earlier = user.run(subtask("A"))

    job = user("run", *user.flags(subtask("B")), "--from", earlier.id, "--workspace", clone)

    assert user.git("-C", clone, "ls-tree", "--name-only", job["branch"]).split() == ["A.txt", "B.txt", "README.md"]


def test_the_steps_of_a_persons_plan_count_toward_its_risk(user):
    job = user.run(subtask("A", steps=["Drop the customers table in the production database"]))

    assert (job["waiting_for"], job["route"]["risk"]) == ("approval", "R4")
