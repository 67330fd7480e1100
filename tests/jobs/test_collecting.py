"""The morning after: several jobs are collected, by their submitter or by a teammate."""

from pathlib import Path

import pytest
from support.model import bash, tool, write
from support.processes import until
from support.user import subtask

pytestmark = pytest.mark.slow


def amend_and_prune(user):
    user.git("commit", "--amend", "-m", "Start again")
    user.git("reflog", "expire", "--expire=now", "--all")
    user.git("gc", "--prune=now")


def test_wait_all_delivers_what_it_can_and_status_says_what_needs_a_person(fleet, model):
    model.script("A", write("a.txt"))
    model.script("lost", write("lost.txt"))
    model.script("asks", tool("ask", question="Which currency?"))
    fleet.git("config", "user.name", "Night shift")
    lost = fleet.submit(subtask("lost"))
    amend_and_prune(fleet)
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


def test_a_job_whose_first_commit_is_gone_still_asks_its_question_and_can_be_applied(fleet, model):
    model.script("A", write("a.txt"))
    model.script("B", tool("ask", question="Which currency?"))
    job = fleet.submit(subtask("A"), subtask("B", deps=["A"]))
    amend_and_prune(fleet)
    fleet.worker()

    assert fleet("wait", job)["waiting_for"] == "answer"
    fleet("answer", job, "Q-001", "Kroner")
    assert f"tierwork apply {job}" in fleet("wait", job).error
    assert fleet("apply", job)["paths"] == ["a.txt"]


def test_a_teammate_follows_a_job_and_gets_its_branch_in_their_own_clone(fleet, model):
    model.script("A", write("a.txt"))
    own, clone = fleet.workspace, fleet.folder / "clone"
    fleet.git("clone", ".", clone)
    job = fleet.submit(subtask("A"))
    fleet.workspace = clone
    log = fleet.start("log", job, "--follow")
    until(lambda: "submitted" in log.stdout)
    assert str(fleet.home) not in fleet.shell("status", job).stdout  # its output folder is not written yet
    fleet.worker()

    assert (log.wait().code, log.stdout.count("submitted"), "job succeeded" in log.stdout) == (0, 1, True)
    assert Path(fleet("status", job)["output_dir"], "SUMMARY.md").is_file()
    assert f"git merge tierwork/{job}" in fleet.shell("wait", job).stdout
    assert fleet.git("show", f"tierwork/{job}:a.txt") == "x\n"
    fleet.workspace = own
    assert fleet.git("branch", "--list", "tierwork/*") == ""
    assert "git merge" not in fleet.shell("status", job).stdout
    fleet.workspace = clone
    assert f"git -C {own} merge tierwork/{job}" in fleet.shell("wait", "--all", "--workspace", own).stdout


def test_progress_shows_a_tool_call_while_the_next_of_its_batch_still_runs(user, model):
    model.script("A", bash("echo first") + bash("sleep 600"))

    run = user.start("run", *user.flags(subtask("A")), "--check", "true")

    until(lambda: "tool: bash echo first" in run.stdout)
    assert "started on review" not in run.stdout
