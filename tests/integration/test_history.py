"""What git shows inside a checkout: the user's commits, tags and submodules, and nothing else."""

import random

import pytest
from test_git_round_trip import Job, commit, git, project, write

from tierwork.orchestrator.git import history, snapshot


def objects(folder):
    return set(git(folder, "cat-file", "--batch-all-objects", "--batch-check=%(objectname)").split())


def versions(folder, count, *init):
    project(folder, {}, *init)
    return [commit(folder, {"version": f"{number}\n"}) for number in range(count)][::-1]


@pytest.mark.parametrize("object_format", ["sha1", "sha256"])
def test_log_blame_and_describe_say_what_they_say_at_home(object_format, tmp_path):
    versions(home := tmp_path / "project", 3, f"--object-format={object_format}")
    git(home, "tag", "-am", "Release", "v1.0", "HEAD~")
    git(home, "tag", "light", "HEAD~2")
    job = Job(home, tmp_path, history=10)
    for question in ("log --patch", "blame version", "describe --dirty", "tag", "status --short"):
        assert git(job.path, *question.split()) == git(home, *question.split())
    assert job.snapshot.warnings == []


def test_uncommitted_changes_and_accepted_work_follow_the_users_commits(tmp_path):
    [head] = versions(home := tmp_path / "project", 1)
    job = Job(write(home, {"draft": "1"}), tmp_path, history=10)
    job.checkout.reset(job.accept({"version": "new"}))
    assert git(job.path, "log", "--format=%s").splitlines() == [
        "Do the work",
        "Uncommitted changes",
        "The user's commit",
    ]
    assert git(job.path, "rev-parse", "HEAD~2") == head
    assert git(job.path, "rev-parse", "HEAD") != job.head
    assert git(home, "show", f"{job.deliver()}:version") == "new"


def test_no_other_branch_stash_or_older_commit_is_readable(tmp_path):
    commits = versions(home := tmp_path / "project", 4)
    git(home, "tag", "-am", "Old", "old", "HEAD~3")
    git(home, "checkout", "-b", "private")
    commit(home, {"plans": "secret"})
    git(home, "tag", "-am", "Private", "unreleased")
    git(home, "checkout", "main")
    git(write(home, {"version": "stashed"}), "stash")
    git(home, "gc")
    job = Job(home, tmp_path, history=2)
    allowed = git(home, "rev-list", "--objects", "--no-object-names", "--no-walk", *commits[:2]).split()
    assert objects(job.path) == {*allowed, job.base, job.source.history.id}
    assert git(job.path, "log", "--format=%H").split() == commits[:2]
    assert git(job.path, "tag") == ""


@pytest.mark.parametrize("most", range(1, 7))
def test_a_history_with_merges_is_whole_wherever_it_is_cut(most, tmp_path):
    versions(home := tmp_path / "project", 3)
    git(home, "checkout", "-b", "side", "HEAD~2")
    commit(home, {"side": ""})
    git(home, "checkout", "main")
    git(home, "merge", "side")
    job = Job(home, tmp_path, history=most)
    git(job.path, "log", "--patch")
    assert int(git(job.path, "rev-list", "--count", "HEAD")) == job.source.history.commits <= most


@pytest.mark.parametrize(("option", "count"), [("--depth=2", 2), ("--filter=blob:none", 1)])
def test_a_shallow_or_partial_clone_gives_what_it_has_and_fetches_nothing(option, count, tmp_path):
    commits = versions(origin := tmp_path / "origin", 4)
    git(origin, "config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", option, origin.as_uri(), home := tmp_path / "clone")
    before = objects(home)
    job = Job(home, tmp_path, history=10)
    assert git(job.path, "log", "--format=%H").split() == commits[:count]
    assert objects(home) == before


def test_a_history_past_its_size_is_shortened_with_a_warning(tmp_path, monkeypatch):
    monkeypatch.setattr(history, "MAX_BYTES", 25_000)
    for seed in range(8):
        commit(home := project(tmp_path / "project", {}), {"photo": random.Random(seed).randbytes(10_000)})
    job = Job(home, tmp_path, history=100)
    assert git(job.path, "rev-list", "--count", "HEAD") == "2"
    assert "only the newest 2 of your commits" in job.snapshot.warnings[0]


def test_a_subfolder_and_a_setting_of_zero_have_none(tmp_path):
    home = project(tmp_path / "project", {"app/a": "1"})
    for job in (Job(home / "app", tmp_path, history=10), Job(home, tmp_path, history=0)):
        assert job.source.history is None
        assert git(home, "rev-parse", "HEAD") not in objects(job.path)


def test_a_new_tag_changes_what_a_setup_may_have_read(tmp_path):
    def fingerprint():
        job = Job(home, tmp_path, history=10)
        return job.checkout.repository.fingerprint(job.base)

    versions(home := tmp_path / "project", 1)
    before = fingerprint()
    assert fingerprint() == before
    git(home, "tag", "v2")
    assert fingerprint() != before


@pytest.fixture
def with_submodules(tmp_path):
    library = project(tmp_path / "library", {"b": "2"})
    git(library, "submodule", "add", project(tmp_path / "core", {"c": "3"}), "core")
    commit(library, {})
    home = project(tmp_path / "project", {"app/a": "1"})
    git(home, "submodule", "add", library, "app/my library")
    git(home, "submodule", "update", "--init", "--recursive")
    commit(home, {})
    return home


@pytest.mark.parametrize("folder", ["", "app"])
def test_submodules_files_are_there_and_the_branch_keeps_the_gitlink(folder, with_submodules, tmp_path):
    job = Job(with_submodules / folder, tmp_path, history=10)
    app = job.path if folder else job.path / "app"
    assert [(app / "my library" / name).read_text() for name in ("b", "core/c")] == ["2", "3"]
    assert (job.snapshot.warnings, git(job.path, "status", "--short")) == ([], "")
    assert job.checkout.repository.files(job.base) == job.snapshot.files
    job.accept({app / "a": "2"})
    assert git(with_submodules, "log", "--name-only", "--format=", f"main..{job.deliver()}") == "app/a"
    job.apply()
    assert git(with_submodules, "status", "--short") == " M app/a"


def test_a_build_that_updates_its_submodules_finds_nothing_to_do(with_submodules, tmp_path):
    job = Job(with_submodules, tmp_path, history=10)
    git(job.path, "submodule", "update", "--init", "--recursive")
    assert job.checkout.changed() == []


def test_a_changed_submodule_is_taken_from_the_disk_without_its_secrets(with_submodules, tmp_path):
    write(with_submodules / "app/my library", {"b": "edited", ".env": "KEY=1"})
    job = Job(with_submodules, tmp_path)
    assert (job.path / "app/my library/b").read_text() == "edited"
    assert not (job.path / "app/my library/.env").exists()
    secret, changed = job.snapshot.warnings
    assert secret.endswith("'app/my library/.env'.")
    assert changed.endswith("keeps their recorded commit: 'app/my library'.")


def test_a_submodule_that_does_not_fit_is_left_empty(with_submodules, tmp_path, monkeypatch):
    monkeypatch.setattr(snapshot, "MAX_FILES", 3)
    job = Job(with_submodules, tmp_path)
    assert list((job.path / "app/my library").iterdir()) == []
    assert "too large" in job.snapshot.warnings[0]
