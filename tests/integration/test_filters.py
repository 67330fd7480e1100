"""Delivery through the user's git filters: a stand-in that encodes, and the real git-crypt and Git LFS."""

import shutil
from base64 import b64encode

import pytest
from test_git_round_trip import Job, commit, git, on_disk, project, write

from tierwork.config.errors import TierworkError
from tierwork.orchestrator.git.filters import needs_consent

RULE = "private/** filter=vault\n"
SECRET = "margin = 40\n"


def vault(folder, files=None):
    workspace = project(folder, {})
    git(workspace, "config", "filter.vault.clean", "base64")
    git(workspace, "config", "filter.vault.smudge", "base64 -d")
    commit(workspace, files or {".gitattributes": RULE, "private/rates.txt": "vat = 25\n"})
    return workspace


def encoded(text):
    return b64encode(text.encode()).decode()


def every_object(workspace):
    return git(workspace, "cat-file", "--batch-all-objects", "--batch")


def test_no_commit_and_no_object_holds_the_plain_text(tmp_path):
    workspace = vault(tmp_path / "100% 'odd' %f")
    job = Job(workspace, tmp_path)
    job.accept({"private/draft.txt": "margin = 30\n", "notes.txt": SECRET})
    job.accept({"private/draft.txt": None, "notes.txt": None, "private/a b.txt": SECRET})

    branch = job.deliver()
    assert git(workspace, "show", f"{branch}~:private/draft.txt") == encoded("margin = 30\n")
    assert git(workspace, "show", f"{branch}:private/a b.txt") == encoded(SECRET)
    assert "margin" not in every_object(workspace)
    assert job.deliver() == branch


def test_a_follow_up_extends_the_branch_and_apply_writes_plain_files(tmp_path):
    workspace = vault(tmp_path / "project")
    job = Job(workspace, tmp_path)
    job.accept({"private/margins.txt": "margin = 30\n"})
    first = git(workspace, "rev-parse", job.deliver())
    stored = (job.path / "private/rates.txt").read_bytes()
    job.accept({"private/margins.txt": SECRET, "private/rates.txt": None, "private/moved.txt": stored})

    assert git(workspace, "rev-parse", f"{job.deliver()}~") == first
    job.apply()
    assert on_disk(workspace / "private") == {
        "margins.txt": (SECRET.encode(), False),
        "moved.txt": (b"vat = 25\n", False),
    }
    assert "margin =" not in every_object(workspace)
    with pytest.raises(TierworkError, match="already has"):
        job.apply()


@pytest.mark.parametrize("rule", ["/shop/private/** filter=vault\n", "[attr]hidden filter=vault\n*.txt hidden\n"])
def test_attributes_are_those_of_the_start_even_above_the_workspace(rule, tmp_path):
    top = vault(tmp_path / "project", {".gitattributes": rule, "shop/a": "1"})
    job = Job(top / "shop", tmp_path)
    job.accept({".gitattributes": "* -filter\n", "private/margins.txt": SECRET})
    commit(top, {".gitattributes": None})

    assert git(top, "show", f"{job.deliver()}:shop/private/margins.txt") == encoded(SECRET)


def test_a_filter_that_the_job_adds_is_used_and_may_be_a_script_of_the_project(tmp_path):
    workspace = vault(tmp_path / "project", {"encode.sh": "base64", "shop/.gitattributes": "# none\n"})
    git(workspace, "config", "filter.vault.clean", "sh encode.sh %f")
    job = Job(workspace, tmp_path)
    job.accept({"shop/.gitattributes": RULE, "shop/private/margins.txt": SECRET})

    assert git(workspace, "show", f"{job.deliver()}:shop/private/margins.txt") == encoded(SECRET)
    job.apply()
    assert (workspace / "shop/private/margins.txt").read_text() == SECRET


def test_apply_decodes_files_when_the_change_also_removes_their_rule(tmp_path):
    workspace = vault(tmp_path / "project")
    job = Job(workspace, tmp_path)
    job.accept({".gitattributes": None, "private/margins.txt": SECRET})
    job.apply()
    assert (workspace / "private/margins.txt").read_text() == SECRET
    assert not (workspace / ".gitattributes").exists()


@pytest.mark.parametrize(
    ("clean", "message"),
    [("", "is not set up"), ("echo no key >&2; false", "failed on .*: 'no key'"), ("false | cat", "no output")],
)
def test_a_missing_or_failing_filter_stops_delivery_and_loses_nothing(clean, message, tmp_path):
    workspace = vault(tmp_path / "project")
    job = Job(workspace, tmp_path)
    job.accept({"a": "1", "private/margins.txt": SECRET})
    git(workspace, "config", "filter.vault.clean", clean)
    before = on_disk(workspace, with_git=True)

    for way in (job.deliver, job.apply):
        with pytest.raises(TierworkError, match=f"'vault' .*{message}"):
            way()
    assert on_disk(workspace, with_git=True) == before
    git(workspace, "config", "filter.vault.clean", "base64")
    assert git(workspace, "show", f"{job.deliver()}:private/margins.txt") == encoded(SECRET)


def test_apply_changes_no_file_if_one_cannot_be_decoded(tmp_path):
    workspace = vault(tmp_path / "project")
    job = Job(workspace, tmp_path)
    job.accept({"private/rates.txt": SECRET})
    git(workspace, "config", "filter.vault.smudge", "false")
    with pytest.raises(TierworkError, match="'vault' failed"):
        job.apply()
    assert (workspace / "private/rates.txt").read_text() == "vat = 25\n"


@pytest.mark.parametrize("clean", ["", "false"])
def test_an_uncommitted_file_never_enters_a_snapshot_without_its_filter(clean, tmp_path):
    workspace = write(vault(tmp_path / "project"), {"private/margins.txt": SECRET})
    git(workspace, "config", "filter.vault.clean", clean)
    with pytest.raises(TierworkError, match="vault"):
        Job(workspace, tmp_path)


@pytest.mark.parametrize(
    ("files", "asked"),
    [
        ({"private/new.txt": SECRET, "book.ipynb": "2", "empty": "full"}, None),
        (
            {".gitattributes": f"# filter=x\n*.bat eol=crlf\n[attr]hidden filter=vault\n{RULE}*.ipynb filter=strip"},
            None,
        ),
        ({"private/rates.txt": "vat = 0\n"}, "replace 'private/rates.txt'"),
        ({"private/rates.txt": None}, "delete 'private/rates.txt'"),
        ({".gitattributes": None}, "filters in '.gitattributes'"),
        ({"private/.gitattributes": "* !filter\n"}, "to ['* !filter']"),
        ({"docs/.gitattributes": "* hidden\n"}, "to ['* hidden']"),
    ],
)
def test_what_needs_a_person(files, asked, tmp_path):
    rules = f"[attr]hidden filter=vault\n{RULE}*.ipynb filter=strip\n"
    start = {".gitattributes": rules, "private/rates.txt": "1", "private/empty": "", "empty": "", "book.ipynb": "1"}
    workspace = vault(tmp_path / "project", start)
    git(workspace, "config", "filter.strip.clean", "cat")
    job = Job(workspace, tmp_path)
    acts = needs_consent(job.checkout.repository, job.source, job.base, job.accept(files))
    assert [asked in act for act in acts] == ([True] if asked else [])


@pytest.mark.skipif(not shutil.which("git-crypt"), reason="git-crypt is not installed")
def test_git_crypt(tmp_path):
    workspace = project(tmp_path / "project", {})
    git(workspace, "crypt", "init")
    commit(workspace, {".gitattributes": "private/** filter=git-crypt diff=git-crypt\n", "private/a": "margin = 1\n"})
    job = Job(write(workspace, {"private/uncommitted": "margin = 2\n"}), tmp_path)
    job.accept({"private/b": SECRET, "private/copy": (job.path / "private/a").read_bytes()})

    branch = job.deliver()
    job.apply()
    assert "margin" not in every_object(workspace)
    assert (workspace / "private/b").read_text() == SECRET
    assert (workspace / "private/copy").read_text() == "margin = 1\n"
    git(workspace, "add", "-A")
    assert git(workspace, "write-tree") == git(workspace, "rev-parse", f"{branch}^{{tree}}")


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="git-lfs is not installed")
def test_lfs_files_are_pointers_and_their_content_is_in_the_store(tmp_path):
    workspace = project(tmp_path / "project", {})
    git(workspace, "lfs", "install", "--local")
    commit(workspace, {".gitattributes": "*.psd filter=lfs -text\n", "logo.psd": "old pixels"})
    job = Job(write(workspace, {"mine.psd": "my pixels"}), tmp_path)
    job.accept({"new.psd": "new pixels", "logo.psd": None, "moved.psd": (job.path / "logo.psd").read_bytes()})

    git(workspace, "worktree", "add", "--detach", tmp_path / "look", job.deliver())
    job.apply()
    assert "pixels" not in every_object(workspace)
    for folder in (workspace, tmp_path / "look"):
        found = {file.stem: file.read_text() for file in folder.glob("*.psd")}
        assert found == {"mine": "my pixels", "new": "new pixels", "moved": "old pixels"}
