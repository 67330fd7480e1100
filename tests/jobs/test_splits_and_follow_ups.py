"""A change of course: splits, giving up, follow-ups, jobs that nobody attends, and replays."""

from pathlib import Path

import pytest
from support.model import bash, finish, tool, verdict, write
from support.user import subtask


def split(*parts):
    return tool("split", subtasks=list(parts))


def test_a_split_is_bounded_in_count_scope_and_depth_and_dependents_wait_for_all_parts(user, model):
    too_many, outside = split(*map(subtask, "abcdefghijklm")), split(subtask("x", outputs=["b.txt"]), subtask("y"))
    model.script("A", too_many, outside, split(subtask("p"), subtask("q", deps=["p"])))
    model.script("q", split(subtask("r"), subtask("s", deps=["r"])))
    model.script("s", split(subtask("t"), subtask("u")), bash("echo s >> a.txt"))
    model.script("B", bash("cp a.txt b.txt"))
    model.script("*", lambda call: bash(f"echo {call.speaker} >> a.txt"))

    job = user.run(subtask("A", outputs=["a.txt"]), subtask("B", deps=["A"]))

    assert [result["is_error"] for result in model.of("A")[2].results + model.of("s")[1].results] == [True] * 3
    assert job.states == dict.fromkeys("ABpqrs", "done")
    assert user.delivered(job)["b.txt"] == "p\nr\ns\n"


def test_a_planner_that_cannot_plan_says_what_it_lacks(user, model):
    model.script("@plan", tool("give_up", lacking="the name of the page"))

    job = user("run", "Add that page", "--yes")

    assert (job.code, "It lacks: the name of the page" in job["reason"]) == (3, True)
    assert "the name of the page" in Path(job["output_dir"], "SUMMARY.md").read_text()


@pytest.mark.quick
def test_a_follow_up_builds_what_research_proposed_with_its_facts_and_checks(user, model):
    model.script("look", tool("ask", question="Which currency?"), finish(report="Put prices in prices.txt."))
    research = user.run(subtask("look", role="analyst"), plan={"checks": ["test -f README.md"]})
    assert "still waiting" in user("run", "--from", research.id, "Now build it").error
    user("answer", research.id, "Q-001", "kroner")
    user("resume", research.id)
    model.plan(subtask("A"))
    model.script("A", write("prices.txt"))

    job = user("run", "--from", research.id, "Now build it", "--yes")

    assert "prices.txt" in user.delivered(job)
    for call in (model.of("@plan")[0], model.of("A")[0]):
        assert all(words in call.prompt for words in ("Put prices in prices.txt.", "kroner", "test -f README.md"))


def test_a_nightly_job_assumes_keeps_what_passed_and_leaves_a_pull_requests_text(user, model):
    model.script("A", tool("ask", question="Which currency?", assumption="euros"), write("a.txt"))
    flags = user.flags(subtask("A"), subtask("B", checks=["false"]), max_fix_rounds=0)

    job = user("run", *flags, "--unattended", "--branch", "nightly/1", "--output-dir", "out")

    assert (job.code, job["state"], job["branch"]) == (1, "partial", "nightly/1")
    assert set(user.delivered(job)) == {"README.md", "a.txt"}
    assert "Which currency? Assumed: euros" in (user.workspace / "out/SUMMARY.md").read_text()


def test_an_unattended_job_fails_rather_than_guess_a_required_fact(user, model):
    model.plan(subtask("A"), spec={"criteria": [{"text": "It pays.", "subtask": "A"}]})

    job = user("run", "Integrate with the Stripe API", "--unattended")

    assert (job.code, job["state"], model.of("A")) == (1, "failed", [])
    assert "How does it authenticate" in job["reason"]


def test_a_run_is_played_again_with_no_key(user, model):
    model.plan(subtask("A", review="always"))
    model.script("A", write("a.txt", "first\n"), finish(), write("a.txt", "second\n"))
    model.interject("review of A", verdict(False, "It says first."))
    first = user("run", "Add a greeting page", "--yes")
    recording = user.folder / "replay.json"
    recording.write_text(user.shell("log", first.id, "--replay").stdout)
    del user.env["ANTHROPIC_API_KEY"]
    model.calls.clear()

    again = user("run", "Add a greeting page", "--yes", "--replay", recording)

    assert again.attempts("A") == first.attempts("A") == ["low rejected", "low accepted"]
    assert (user.delivered(again)["a.txt"], again["cost_usd"], model.calls) == ("second\n", 0, [])
    assert [row["key"] for row in user("usage", "--by", "job")["rows"]] == [first.id]
    assert "log JOB --replay" in user("run", "Greet", "--replay", user.plan(subtask("A"))).error
