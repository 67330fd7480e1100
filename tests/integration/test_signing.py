"""A job's commits are signed where the user's own are."""

import subprocess

import pytest
from support.model import write
from support.processes import program
from support.user import subtask

pytestmark = pytest.mark.slow


@pytest.fixture
def key(user):
    key, signers = user.folder / "key", user.folder / "signers"
    subprocess.run([program("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    signers.write_text(f"user@example.com {key.with_suffix('.pub').read_text()}")
    settings = {"commit.gpgSign": "true", "gpg.format": "ssh", "gpg.ssh.allowedSignersFile": signers}
    for name, value in (settings | {"user.signingKey": key, "user.email": "user@example.com"}).items():
        user.git("config", "--global", name, str(value))
    return key


def test_commits_are_signed_once_and_still_count_as_the_jobs(user, model, github, key):
    model.script("A", write("a.txt"))
    model.script("B", write("b.txt"))

    job = user("run", *user.flags(subtask("A"), subtask("B", deps=["A"])), "--pr")

    assert job.code == 0, job
    first, last = github.git("rev-list", "--reverse", f"main..{job['branch']}").split()
    user.git("verify-commit", first, last)
    assert user.git("log", "-1", "--format=%ce", last) == "user@example.com\n"

    key.unlink()
    assert user("wait", job.id)["branch"] == job["branch"]
    assert user.git("rev-parse", job["branch"]).strip() == last


def test_a_key_that_does_not_sign_stops_the_push_and_loses_no_work(user, model, github, key):
    model.script("A", write("a.txt"))
    key.rename(away := user.folder / "away")

    refused = user("run", *user.flags(subtask("A")), "--pr").error

    assert "signing failed" in refused
    assert github.branches() == ["main"]
    away.rename(key)
    job = user("wait", refused.split()[-1])
    user.git("verify-commit", github.git("rev-parse", job["branch"]))
