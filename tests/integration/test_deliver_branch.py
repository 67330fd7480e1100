"""The branch and `apply` give the user a job's work, and never cost them their own."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from test_git_round_trip import EDITS, FILES, POEM, Job, commit, git, on_disk, project, write

from tierwork.config.errors import TierworkError
from tierwork.orchestrator.git.deliver_branch import check_branch


@pytest.fixture
def workspace(tmp_path):
    return project(tmp_path / "project", {"app/poem.txt": POEM, "app/a": "1\n"})


@pytest.fixture
def job(workspace, tmp_path):
    job = Job(workspace / "app", tmp_path)
    job.accept({"poem.txt": POEM + "end\n", "a": "2\n", "new/file": "3\n"}, "T-1: First\n\nWhy.")
    return job


def failure(action, *args):
    with pytest.raises(TierworkError) as caught:
        action(*args)
    return caught.value.code, str(caught.value)


def test_the_branch_has_the_users_head_their_uncommitted_work_and_a_commit_per_subtask(workspace, tmp_path):
    job = Job(write(workspace, {"draft": ""}), tmp_path)
    job.accept({"b": ""}, "T-1: é\n\nreset refs/heads/main")
    job.accept({"c": ""}, "T-2")
    log = git(workspace, "log", "--format=%an: %s|%b", job.deliver()).split("\n")
    assert [line for line in log if line] == [
        "Tierwork: T-2|",
        "Tierwork: T-1: é|reset refs/heads/main",
        "Tierwork: Uncommitted changes|",
        "User: The user's commit|",
    ]


def test_a_job_that_changed_nothing_delivers_the_users_head(workspace, tmp_path):
    assert git(workspace, "rev-parse", Job(workspace, tmp_path).deliver()) == git(workspace, "rev-parse", "main")


def test_a_later_delivery_extends_the_earlier_one(job, workspace):
    first = git(workspace, "rev-parse", job.deliver())
    job.accept({"b": ""})
    assert job.deliver() == "tierwork/job"
    assert git(workspace, "rev-parse", "tierwork/job~1") == first


def test_deliveries_at_the_same_moment_agree(job):
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(job.deliver, ["tierwork/job"] * 4)) == {"tierwork/job"}


def test_the_users_commits_on_the_branch_are_kept(job, workspace):
    git(workspace, "checkout", job.deliver())
    mine = commit(workspace, {"mine": ""})
    git(workspace, "checkout", "main")
    assert job.deliver() == "tierwork/job"
    for name in ("b", "c"):
        job.accept({name: ""})
        assert job.deliver() == "tierwork/job-2"
    assert git(workspace, "rev-parse", "tierwork/job") == mine


@pytest.mark.parametrize("rebasing", [False, True])
def test_a_branch_in_use_in_another_worktree_is_not_moved(rebasing, job, workspace, tmp_path):
    git(workspace, "worktree", "add", tmp_path / "look", job.deliver())
    if rebasing:
        git(tmp_path / "look", "rebase", "--exec", "false", "main", check=False)
    job.accept({"b": ""})
    assert job.deliver() == "tierwork/job-2"


@pytest.mark.parametrize("folder", ["", "app"])
def test_another_clone_gets_the_same_commits(folder, job, workspace, tmp_path):
    git(tmp_path, "clone", workspace, "other")
    there = job.deliver(workspace=tmp_path / "other" / folder)
    assert git(tmp_path / "other", "rev-parse", there) == git(workspace, "rev-parse", job.deliver())


def test_a_clone_without_the_starting_commit_is_told_what_to_fetch(job, tmp_path):
    other = project(tmp_path / "other", {"x": ""})
    assert f"git fetch REMOTE {job.source.head}" in failure(job.deliver, "x", other)[1]


def test_a_plain_folder_is_told_to_apply(tmp_path):
    assert "tierwork apply" in failure(Job(write(tmp_path / "plain", {"a": ""}), tmp_path).deliver)[1]


@pytest.mark.parametrize("name", ["", "a b", "a..b", "-x", "HEAD", "@{-1}", "a\0", "main", "tierwork/x", "team"])
def test_an_unusable_branch_name_is_refused(name, workspace):
    git(workspace, "branch", "tierwork")
    git(workspace, "branch", "team/x")
    check_branch(workspace, "team/y")
    assert failure(check_branch, workspace, name)[0] == "invalid-branch"


def test_a_branch_that_came_to_block_the_name_is_named(job, workspace):
    git(workspace, "branch", "tierwork")
    assert "beside the branch 'tierwork'" in failure(job.deliver)[1]


def test_apply_keeps_the_users_other_edits_and_their_index(job, workspace):
    write(workspace, {"app/poem.txt": "start\n" + POEM})
    job.apply()
    assert (workspace / "app/poem.txt").read_text() == f"start\n{POEM}end\n"
    assert git(workspace, "diff", "--cached") == ""


@pytest.mark.parametrize(
    ("mine", "named"),
    [("a", "app/a"), ("new/file", "app/new/file"), ("new", "app/new/file"), ("new/file/x", "app/new/file")],
)
def test_apply_changes_nothing_if_one_file_is_in_the_way(mine, named, job, workspace):
    before = on_disk(write(workspace, {f"app/{mine}": "mine\n"}))
    code, message = failure(job.apply)
    assert (code, on_disk(workspace)) == ("conflict", before)
    assert f"fits {named!r}." in message


@pytest.mark.parametrize(
    ("files", "edits"),
    [(FILES, EDITS), ({"a": "x\n" * 9}, {"a": "x\n" * 10}), ({"a": "x\n" * 10}, {"a": "x\n" * 9}), ({"a": ""}, {})],
    ids=["every kind", "a repeated line added", "a repeated line removed", "only a mode"],
)
def test_a_second_apply_says_that_the_change_is_there(files, edits, tmp_path):
    job = Job(write(tmp_path / "plain", files), tmp_path)
    if not edits:
        (job.path / "a").chmod(0o755)
    job.accept(edits)
    job.apply()
    assert failure(job.apply)[0] == "already-applied"
    assert on_disk(job.workspace) == on_disk(job.path)


def test_a_link_can_move_into_a_folder_that_takes_its_name(tmp_path):
    job = Job(write(tmp_path / "plain", {"current": Path("/opt/v1")}), tmp_path)
    job.accept({"current": None, "current/app": Path("/opt/v1")})
    job.apply()
    assert on_disk(job.workspace) == {"current/app": Path("/opt/v1")}
