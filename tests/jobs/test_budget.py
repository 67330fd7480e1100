"""The budget is a ceiling, and the deadline a stop."""

import pytest
from support.model import Gate, Reply, bash, finish, tool, write
from support.user import subtask


def wordy(turns):
    """Each turn writes as many tokens as it is allowed, up to 2,000."""
    return [Reply(tool("grep", pattern=f"word {turn}").content, tokens=2000) for turn in range(turns)]


def test_parallel_agents_use_most_of_the_budget_and_a_new_one_repeats_nothing(user, model):
    model.script("*", *wordy(6))

    paused = user.run(*map(subtask, "ABCD"), budget_usd=0.15)

    assert (paused.code, paused["waiting_for"]) == (3, "budget")
    assert 0.75 * 0.15 <= model.bill <= 0.15
    job = user("resume", paused.id, "--budget", 5)
    assert job["state"] == "succeeded"
    assert [[call.turn for call in model.of(id)] for id in "ABCD"] == [list(range(7))] * 4


def test_the_planner_is_held_to_the_fleets_daily_budget(user, model):
    user.env["TIERWORK_DAILY_BUDGET_USD"] = "0.1"
    model.script("@plan", *wordy(20))

    job = user("run", "Tidy the shop", "--yes")

    assert (job["waiting_for"], model.bill <= 0.1) == ("budget", True)
    assert "daily_budget_usd" in job["reason"]


@pytest.mark.quick
def test_an_unattended_job_delivers_what_it_has_when_a_reviewer_runs_out_of_money(user, model):
    model.script("A", write("a.txt"))
    model.script("B", bash("echo unjudged > b.txt"))
    model.script("review of B", *wordy(15))
    flags = user.flags(subtask("A"), subtask("B", deps=["A"], checks=[]), budget_usd=0.08)

    job = user("run", *flags, "--unattended")

    assert (job.code, job["state"], model.bill <= 0.08) == (1, "partial", True)
    assert set(user.delivered(job)) == {"README.md", "a.txt"}
    assert "+unjudged" in user.shell("diff", job.id, "B").stdout


def test_the_deadline_cuts_a_call_short_and_resume_goes_on(user, model):
    model.script("A", Gate(finish()))

    late = user.run(subtask("A"), deadline=2)

    assert (late.code, late["reason"]) == (3, "The deadline of 2 s has passed.")
    assert user("resume", late.id, "--set", "deadline=600").attempts("A") == ["low accepted"]
