"""What goes into a snapshot, and which workspaces are refused."""

import os

import pytest
from test_git_round_trip import Job, commit, git, project, write

from tierwork.config.errors import TierworkError
from tierwork.orchestrator.git import snapshot
from tierwork.orchestrator.git.command import require_git
from tierwork.orchestrator.git.snapshot import take


def refusal(workspace):
    with pytest.raises(TierworkError) as caught:
        take(workspace)
    assert caught.value.code == "invalid-workspace"
    return str(caught.value)


def test_untracked_secrets_and_caches_stay_out_and_tracked_ones_go_in(tmp_path):
    project(tmp_path, {"fixture.pem": "1", "node_modules/patched.js": "1", ".gitignore": "*.log\n"})
    files = ["fixture.pem", "node_modules/patched.js", ".env", ".env.example", "src/__pycache__/a.pyc", "a.log"]
    job = Job(write(tmp_path, dict.fromkeys(files, "2")), tmp_path.parent)
    assert job.snapshot.files == [".env.example", ".gitignore", "fixture.pem", "node_modules/patched.js"]
    assert {(job.path / name).read_text() for name in files[:2]} == {"2"}
    left_out, taken = job.snapshot.warnings
    assert left_out.endswith("will not see them: '.env'.")
    assert taken.endswith("the branch will hold them: '.env.example'.")


def test_the_files_in_which_tools_keep_credentials_stay_out_and_source_files_go_in(tmp_path):
    credentials = [
        *("infra/terraform.tfvars", "prod.auto.tfvars", "terraform.tfstate", "config/secrets.yml", "kubeconfig"),
        *(
            ".kube/config",
            ".docker/config.json",
            ".pgpass",
            ".streamlit/secrets.toml",
            "example.com.key",
            "credentials",
            "deploy/secrets/db_password",
            "kubeconfig.prod",
            ".yarnrc.yml",
        ),
    ]
    sources = ["a/credentials/api.py", "secrets.py", "secrets.example.yml", "terraform.tfvars.example", "kubeconfig.go"]
    write(project(tmp_path, {"main.tf": ""}), dict.fromkeys([*credentials, *sources], "x"))
    write(tmp_path, {"deploy": "-----BEGIN OPENSSH PRIVATE KEY-----\n" + "b3Bl" * 17})

    assert set(take(tmp_path).files) == {"main.tf", *sources}


def test_ignored_secrets_are_named_but_not_those_of_dependencies(tmp_path):
    project(tmp_path, {".gitignore": ".env\n*.key\nvenv/\n", "api/a": ""})
    write(tmp_path, dict.fromkeys([".env", "api/.env", "config/master.key", "venv/a.pem", "node_modules/b.key"], ""))
    assert take(tmp_path).warnings[0].endswith("see them: '.env', 'api/.env', 'config/master.key'.")
    assert take(tmp_path / "api").warnings[0].endswith("see them: '.env'.")


def test_the_users_global_ignore_file_is_honoured(tmp_path, monkeypatch):
    write(tmp_path, {"home/.gitconfig": "[core]\nexcludesFile = ~/ignore\n", "home/ignore": "*.swp\n"})
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    assert take(write(tmp_path / "plain", {"a": "", "a.swp": ""})).files == ["a"]


def test_excluded_folders_stay_out(tmp_path):
    write(tmp_path, {"a": "", "state/jobs.db": "", "statement": ""})
    assert take(tmp_path, [tmp_path / "state", tmp_path.parent]).files == ["a", "statement"]


def test_a_nested_repository_is_named_and_left_out(tmp_path):
    project(project(tmp_path, {"a": ""}) / "inner", {"b": ""})
    taken = take(tmp_path)
    assert taken.files == ["a"]
    assert taken.warnings == ["Nested git repositories are left out, so agents will not see them: 'inner/'."]


def test_a_subfolder_carries_nothing_else_of_its_repository(tmp_path):
    project(tmp_path / "project", {"app/a": "1", "private": "2"})
    job = Job(tmp_path / "project/app", tmp_path)
    assert (job.source.prefix, job.snapshot.files, job.snapshot.pack.parent) == ("app", ["a"], None)
    assert len(git(job.path, "cat-file", "--batch-all-objects", "--batch-check").splitlines()) == 3


def test_rules_from_above_a_subfolder_ignore_the_same_files_in_a_checkout(tmp_path):
    rules = "*.log\n!keep.log\n/top\n/apps/web/dist/\napps/*/gen\n**/web/tmp\napps/**/deep\nother/x\n# note\n"
    root = project(tmp_path / "project", {".gitignore": rules, "apps/.gitignore": "/web/out\n", "apps/web/a": ""})
    write(root, {".git/info/exclude": "mine\n"})
    job = Job(root / "apps/web", tmp_path)
    names = ["a.log", "keep.log", "top", "dist/a", "s/dist/a", "gen", "tmp", "s/tmp", "s/t/deep", "x", "out", "mine"]
    write(job.path, dict.fromkeys(names, ""))
    write(job.workspace, dict.fromkeys(names, ""))
    expected = git(job.workspace, "ls-files", "--others", "--exclude-standard").splitlines()
    assert job.checkout.changed() == expected == ["keep.log", "s/dist/a", "s/tmp", "top", "x"]


@pytest.mark.parametrize("inside", [False, True], ids=["plain", "in a repository"])
def test_an_empty_folder_is_a_workspace(inside, tmp_path):
    if inside:
        project(tmp_path / "root", {"a": ""})
    (tmp_path / "root/empty").mkdir(parents=True)
    job = Job(tmp_path / "root/empty", tmp_path)
    assert job.snapshot.files == []
    job.accept({"first": "1"})
    job.apply()
    assert os.listdir(job.workspace) == ["first"]


def test_a_merge_with_conflicts_is_refused(tmp_path):
    git(project(tmp_path, {"a.txt": "base"}), "branch", "other")
    commit(tmp_path, {"a.txt": "ours"})
    git(tmp_path, "checkout", "other")
    commit(tmp_path, {"a.txt": "theirs"})
    git(tmp_path, "merge", "main", check=False)
    assert "conflicts in 'a.txt'" in refusal(tmp_path)


def test_what_is_no_work_tree_is_refused(tmp_path):
    assert "not a folder" in refusal(tmp_path / "missing")
    assert "storage" in refusal(project(tmp_path / "bare", {}, "--bare"))
    assert "UTF-8" in refusal(write(tmp_path / os.fsdecode(b"\xff"), {"a": ""}))


def test_too_many_bytes_are_refused_with_the_largest_file(tmp_path):
    os.truncate(write(tmp_path, {"dump.sql": "", "a": ""}) / "dump.sql", 501_000_000)
    assert "Largest: 'dump.sql' (501.0 MB)" in refusal(tmp_path)


def test_too_many_files_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(snapshot, "MAX_FILES", 2)
    assert "has 3 files" in refusal(write(tmp_path, dict.fromkeys("abc", "")))


@pytest.mark.parametrize(("version", "said"), [(None, "no working git"), ("2.33.8", "this is git 2.33.8")])
def test_a_missing_or_old_git_is_named(version, said, tmp_path, monkeypatch):
    assert git(tmp_path, "--version").startswith(f"git version {require_git()}")
    if version:
        (write(tmp_path, {"git": f"#!/bin/sh\necho git version {version}\n"}) / "git").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(TierworkError, match=said) as caught:
        take(tmp_path)
    assert caught.value.code == "no-git"
