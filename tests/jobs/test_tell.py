"""Adding to a task, and following up on one that was cancelled."""

from pathlib import Path

import pytest
from support.model import Gate, finish, tool, verdict, write
from support.user import Answer, subtask


@pytest.mark.quick
def test_the_planner_the_agent_and_a_new_final_reviewer_hear_what_is_added(user, model):
    plan = tool("submit_plan", goal="Greet", subtasks=[subtask("A")])
    model.script("@plan", planning := Gate(plan), plan)
    model.script("A", write("hello.txt"), finishing := Gate(finish()), finish("Second."), finish("Third."))
    model.interject("review of A", reviewing := Gate(verdict(True)))
    # This check would waive the final review if nothing were added.
    run = user.start("run", "Add a greeting", "--check", "test -f hello.txt", "--yes", "--json")
    for gate, words in (planning, "In French"), (finishing, "Be <b>brief</b>"), (reviewing, "Sign it"):
        gate.reached()
        id = user("status")["jobs"][0]["job"]
        assert user("tell", id, words).code == 0
        gate.open()
    job = Answer(run.wait())

    assert (job["state"], job.attempts("A")) == ("succeeded", ["low cancelled", "low accepted"])
    assert "In French" in model.of("@plan")[1].prompt
    assert "In French" in model.of("A")[0].prompt
    assert "brief</b>" in model.of("A")[2].prompt
    assert model.of("A")[3].prompt.count("Sign it") == 1
    first, second = model.of("review of A")
    assert "Sign it" not in first.prompt
    assert second.turn == first.turn
    assert all(words in second.prompt for words in ("In French", "brief</b>", "Sign it"))
    assert "Sign it" in Path(job["output_dir"], "SUMMARY.md").read_text()
    user("report", id, "--output", user.folder / "report.html")
    assert "Be &lt;b&gt;brief" in (user.folder / "report.html").read_text()


def test_whoever_approves_is_shown_what_was_added_and_confirms_criteria_only_after_it_is_done(user, model):
    spec = {"summary": "Paint.", "criteria": [{"text": "It looks right.", "by_person": True}]}
    job = user.run(subtask("A"), plan={"spec": spec})
    assert job["waiting_for"] == "answer"

    user("tell", job.id, "Then deploy it to production")

    assert "Then deploy it to production" in Path(job["output_dir"], "TASK.md").read_text()
    assert "Then deploy it to production" in user.shell("status", "--waiting").stdout
    user("approve", job.id)
    job = user("resume", job.id)
    assert (job.states, job["waiting_for"]) == ({"A": "done", "addition-1": "done"}, "answer")


def test_a_criterion_that_was_answered_before_an_addition_is_asked_again(user):
    criteria = [{"text": text, "by_person": True} for text in ("It is blue.", "It is round.")]
    job = user.run(subtask("A"), plan={"spec": {"summary": "Paint.", "criteria": criteria}})
    user("answer", job.id, "Q-001", "No, it is red")

    user("tell", job.id, "Make it blue")

    assert [one["answer"] for one in user("resume", job.id)["questions"]] == [None, None]


def test_a_follow_up_reads_the_work_that_was_not_finished(user, model):
    model.script("A", write("draft.txt", "half a thought\n"), tool("ask", question="Go on?"))
    job = user.run(subtask("A"))
    user("tell", job.id, "Make it rhyme")
    user("cancel", job.id)
    follow_up = user("run", "--from", job.id, *user.flags(subtask("B")))

    assert "+half a thought" in model.of("B")[0].prompt
    assert "Make it rhyme" in model.of("B")[0].prompt
    assert "draft.txt" not in user.delivered(follow_up)
