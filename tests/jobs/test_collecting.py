"""The morning after: several jobs are collected, by their submitter or by a teammate."""

from pathlib import Path

from support.model import bash, tool, write
from support.processes import until
from support.user import subtask


def test_wait_all_delivers_what_it_can_and_status_says_what_needs_a_person(fleet, model):
    model.script("A", write("a.txt"))
    model.script("lost", write("lost.txt"))
    model.script("asks", tool("ask", question="Which currency?"))
    fleet.git("config", "user.name", "Night shift")
    lost = fleet.submit(subtask("lost"))
    fleet.git("commit", "--amend", "-m", "Start again")
    fleet.git("reflog", "expire", "--expire=now", "--all")
    fleet.git("gc", "--prune=now")
    good, asks = fleet.submit(subtask("A")), fleet.submit(subtask("asks"))
    fleet.worker()

    collected = fleet("wait", "--all")

    jobs = {job["job"]: job for job in collected["jobs"]}
    assert (collected.code, list(jobs)) == (3, [lost, good, asks])
    assert fleet.delivered(jobs[good])["a.txt"] == "x\n"
    advice = jobs[lost]["error"]["message"]
    assert (f"tierwork apply {lost}" in advice, "git fetch" in advice) == (True, False)
    (row,) = fleet("status", "--waiting")["jobs"]
    assert (row["job"], row["by"], row["reason"]) == (asks, "Night shift", "Q-001 is open: Which currency?")
    fleet("apply", lost)
    assert [job["job"] for job in fleet("wait", "--all")["jobs"]] == [asks]


def test_a_teammate_follows_a_job_and_gets_its_branch_in_their_own_clone(fleet, model):
    model.script("A", write("a.txt"))
    own, clone = fleet.workspace, fleet.folder / "clone"
    fleet.git("clone", ".", clone)
    job = fleet.submit(subtask("A"))
    fleet.workspace = clone
    log = fleet.start("log", job, "--follow")
    until(lambda: "submitted" in log.stdout)
    fleet.worker()

    assert (log.wait().code, log.stdout.count("submitted"), "job succeeded" in log.stdout) == (0, 1, True)
    assert Path(fleet("status", job)["output_dir"], "SUMMARY.md").is_file()
    assert f"git merge tierwork/{job}" in fleet.shell("wait", job).stdout
    assert fleet.git("show", f"tierwork/{job}:a.txt") == "x\n"
    fleet.workspace = own
    assert fleet.git("branch", "--list", "tierwork/*") == ""
    assert "git merge" not in fleet.shell("status", job).stdout
    assert [one["branch"] for one in fleet("wait", "--all")["jobs"]] == [f"tierwork/{job}"]


def test_progress_shows_a_tool_call_while_the_next_of_its_batch_still_runs(user, model):
    model.script("A", bash("echo first") + bash("sleep 600"))

    run = user.start("run", *user.flags(subtask("A")), "--check", "true")

    until(lambda: "tool: bash echo first" in run.stdout)
    assert "started on review" not in run.stdout
