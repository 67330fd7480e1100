"""A worker's cache and its checkouts, with agents that leave anything behind."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from test_git_round_trip import POEM, Job, commit, git, on_disk, project, trap, write

from tierwork.config.errors import TierworkError
from tierwork.orchestrator.git.checkout import Checkout
from tierwork.orchestrator.git.repository import Change, Repository

FILES = {"poem.txt": POEM, "src/a.py": "a = 1\n", "src/b.py": "b = 1\n", ".gitignore": "build/\n"}


@pytest.fixture
def job(tmp_path):
    return Job(write(tmp_path / "project", FILES), tmp_path)


def merge(job, ours, theirs):
    """Merges two changes to the snapshot, and returns the conflicts and the files of the merged tree."""
    sides = []
    for files in (ours, theirs):
        job.checkout.reset(job.base)
        job.head = job.base
        sides.append(job.accept(files))
    merged = job.checkout.merge(job.base, *sides)
    left = on_disk(job.path)
    job.checkout.reset(job.store(merged.tree, sides[0]))
    assert on_disk(job.path) == left
    return merged.conflicts, left


def test_workers_that_share_an_empty_cache_fetch_a_history_together(job, tmp_path):
    for number in range(5):
        job.accept({"count": str(number)})

    def read(_):
        return Repository(tmp_path / "shared", job.packs.__getitem__, job.base).read(job.head, "count")

    with ThreadPoolExecutor(6) as pool:
        assert set(pool.map(read, range(6))) == {b"4"}
    assert Repository(tmp_path / "shared", {}.__getitem__, job.base).read(job.base, "src/a.py") == b"a = 1\n"


def test_only_a_regular_file_can_be_read(job):
    job.accept({"link": Path("poem.txt")})
    cache = job.empty_cache()
    assert cache.read(job.head, "poem.txt") == POEM.encode()
    assert {cache.read(job.head, path) for path in ("link", "src", "src/", "", "../x", "*", "a\0")} == {None}


def test_changes_list_both_ends_of_a_rename_and_the_diff_joins_them(job):
    (job.path / "src/a.py").chmod(0o755)
    job.accept({"poem.txt": None, "verse.txt": POEM, "src/b.py": Path("a.py")})
    cache = job.empty_cache()
    assert cache.changes(job.base, job.head) == [
        Change("poem.txt", "deleted"),
        Change("src/a.py", "modified"),
        Change("src/b.py", "modified"),
        Change("verse.txt", "added"),
    ]
    assert b"rename to verse.txt" in cache.diff(job.base, job.head)
    assert cache.diff(job.base, job.head, paths=["*.py"]) == b""


def test_an_attribute_cannot_hide_text_from_the_diff(job):
    job.accept({".gitattributes": "* -diff\n", "src/a.py": "cheat\n"})
    assert b"+cheat" in job.empty_cache().diff(job.base, job.head, paths=["src"])


def test_any_text_can_be_a_commit_message(job):
    job.checkout.reset(job.accept({"a": ""}, "--amend \0 \udcff\n\n# kept"))
    assert (
        git(job.path, "log", "-1", "--format=%an <%ae> %B") == "Tierwork <tierwork@localhost> --amend � ?\n\n# kept\n"
    )


def test_reset_removes_all_that_an_agent_left(job):
    write(job.path, {"build/out": "", "locked/in/file": "", "src/new.py": "", "poem.txt": None, ".git/hooks/x": ""})
    project(job.path / "nested", {"a": ""})
    project(job.path / "src", {})
    os.mkfifo(job.path / ".gitattributes")  # git would wait for ever to read it
    subprocess.run(["mkdir", "-p", "deep/" * 1100], cwd=job.path, check=True)
    for path, mode in {"locked/in": 0, "locked": 0o500, "src/a.py": 0o444, "src": 0o500, "": 0o500}.items():
        (job.path / path).chmod(mode)
    job.checkout.reset(job.base)
    assert on_disk(job.path) == on_disk(job.workspace)
    assert sorted(os.listdir(job.path)) == [".git", ".gitignore", "poem.txt", "src"]
    assert sorted(os.listdir(job.path / "src")) == ["a.py", "b.py"]
    assert all((job.path / path).stat().st_mode & 0o200 for path in ("src", "src/a.py"))
    assert not (job.path / ".git/hooks").exists()


def test_reset_undoes_an_edit_that_kept_the_size_and_the_time(job):
    file = job.path / "src/a.py"
    file.write_text("a = 2\n")
    os.utime(file, (1, 1))
    job.accept({})
    file.write_text("a = 3\n")
    os.utime(file, (1, 1))
    job.checkout.reset(job.head)
    assert file.read_text() == "a = 2\n"


def test_reset_undoes_a_folder_that_was_moved_onto_another(job):
    job.checkout.reset(job.accept({"live/app.ini": "real", "example/app.ini": "made up"}))
    job.checkout.reset(job.head)  # by now the files count as old
    subprocess.run("rm -r live && mv example live", shell=True, cwd=job.path, check=True)
    job.checkout.reset(job.head)
    assert [(job.path / folder / "app.ini").read_text() for folder in ("live", "example")] == ["real", "made up"]


def test_a_worker_that_starts_again_takes_over_its_old_checkout(job):
    write(job.path, {"src/a.py": "half done", "stray": "", "../work.git/index.lock": ""})
    Checkout(job.empty_cache(), job.path).reset(job.base)
    assert on_disk(job.path) == on_disk(job.workspace)


def test_an_agents_git_shows_unfinished_work_and_can_stash_and_commit(job):
    job.checkout.reset(job.accept({"src/a.py": "a = 2\n", "new": ""}), head=job.base)
    assert git(job.path, "status", "--porcelain") == " M src/a.py\n?? new"
    script = "git stash && git stash pop && echo more > poem.txt && git commit -am Mine"
    subprocess.run(script, shell=True, cwd=job.path, env={"PATH": os.environ["PATH"]}, check=True)
    assert job.checkout.changed() == ["poem.txt"]


def test_caches_ignored_files_and_what_git_refuses_are_no_change(job):
    write(job.path, dict.fromkeys(["build/out", "src/__pycache__/a.pyc", ".GIT/x", "src/git~1", "src/.git./x"], ""))
    write(job.path, {".gitmodules": Path("poem.txt")})
    os.mkfifo(job.path / "src/.gitignore")
    assert job.checkout.changed() == []
    assert job.checkout.capture([]) == job.checkout.capture(["../outside"]) == job.checkout.repository.tree(job.base)


def test_only_the_named_paths_are_captured(job):
    write(job.path, {"src/a.py": "2", "src/b.py": "2"})
    (job.path / "src/a.py").chmod(0)
    job.checkout.capture(["src/a.py"])
    assert job.checkout.changed() == ["src/b.py"]


@pytest.mark.parametrize("place", ["new", "src", "poem.txt"])
def test_no_git_setting_of_an_agent_is_ever_run(place, job, tmp_path):
    program, sprung = trap(tmp_path)
    project(write(job.path, {"poem.txt": None}) / place, {"inner.py": "1"})
    for folder in (job.path, job.path / place):
        write(folder, {".gitattributes": "* filter=x diff=x merge=x\n", ".git/hooks/post-index-change": program})
        for key in ("core.fsmonitor", "filter.x.clean", "filter.x.smudge", "diff.x.textconv", "merge.x.driver"):
            git(folder, "config", key, program)
    job.checkout.reset(job.accept({f"{place}/inner.py": "2"}))
    assert (job.path / place / "inner.py").read_text() == "2"
    assert not sprung.exists()


def test_links_to_the_outside_are_never_followed(job, tmp_path):
    outside = project(tmp_path / "outside", {"a.py": "a = 1\n", "b.py": "private"})
    before = on_disk(outside, with_git=True)
    write(job.path, {"src": outside, ".git": outside / ".git"})
    assert job.checkout.changed() == ["src", "src/a.py", "src/b.py"]
    assert job.empty_cache().files(job.accept({})) == [".gitignore", "poem.txt", "src"]
    job.checkout.reset(job.base)
    assert on_disk(job.path) == on_disk(job.workspace)
    assert on_disk(outside, with_git=True) == before


def test_a_merge_writes_nothing_through_a_link_in_a_renamed_folder(job, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    moved = {"src": None, "lib/a.py": FILES["src/a.py"], "lib/b.py": FILES["src/b.py"], "lib/out": outside}
    merge(job, moved, {"src/out/planted": "1"})
    assert os.listdir(outside) == []


def test_a_huge_change_is_refused_with_its_largest_file(job):
    os.truncate(write(job.path, {"core": ""}) / "core", 101_000_000)
    with pytest.raises(TierworkError, match=r"'core' \(101.0 MB\)") as caught:
        job.accept({})
    assert caught.value.code == "too-large"


def test_an_edit_follows_its_file_through_a_rename(job):
    conflicts, files = merge(job, {"poem.txt": None, "verse.txt": POEM}, {"poem.txt": POEM + "end\n"})
    assert (conflicts, files["verse.txt"][0], "poem.txt" in files) == ([], f"{POEM}end\n".encode(), False)


def test_a_conflict_leaves_markers_and_the_rest_of_both_sides(job):
    conflicts, files = merge(job, {"src/a.py": "a = 2\n", "x": ""}, {"src/a.py": "a = 3\n", "y": ""})
    assert conflicts == ["src/a.py"]
    assert files["src/a.py"][0] == b"<<<<<<< ours\na = 2\n=======\na = 3\n>>>>>>> theirs\n"
    assert {"x", "y"} <= files.keys()


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [({"poem.txt": None}, {"poem.txt": "kept"}), ({"x": "kept"}, {"x/y": ""}), ({"x/y": ""}, {"x": "kept"})],
)
def test_a_conflict_without_markers_loses_no_work(ours, theirs, job):
    conflicts, files = merge(job, ours, theirs)
    assert (b"kept", False) in [files.get(path) for path in conflicts]


def test_a_tangle_of_renames_links_and_folders_is_a_conflict(tmp_path):
    link = Path("target")
    job = Job(write(tmp_path / "project", {"a/a": link, "a/b": POEM, "b/a": "kept", "b/b": link}), tmp_path)
    conflicts, _ = merge(job, {"a": link, "b": link}, {"a": POEM, "b/b": None, "b/b/a": "new"})
    assert "a" in conflicts


def test_a_change_onto_an_unmoved_head_is_taken_as_it_is(job):
    merged = job.checkout.merge(job.base, job.base, job.accept({"new": ""}))
    assert (merged.tree, merged.conflicts) == (job.checkout.repository.tree(job.head), [])


@pytest.mark.parametrize("folder", ["", "shop"])
def test_line_ends_follow_the_attributes_there_and_back(folder, tmp_path):
    top = project(tmp_path / "project", {".gitattributes": "**/bin/*.bat text eol=crlf\n*.sh text\n", "shop/a": ""})
    commit(top / folder, {"bin/old.bat": "one\r\n"})
    job = Job(top / folder, tmp_path)
    assert (job.path / "bin/old.bat").read_bytes() == b"one\r\n"
    assert job.checkout.changed() == []
    os.utime(job.path / "bin/old.bat", (1, 1))
    assert git(job.path, "status", "--porcelain") == ""

    job.accept({"bin/old.bat": "two\r\n", "bin/new.bat": "new\n", "run.sh": "hi\r\n", "raw.txt": "raw\r\n"})
    branch = job.deliver()
    stored = [git(top / folder, "show", f"{branch}:./{path}") for path in ("bin/old.bat", "run.sh", "raw.txt")]
    assert stored == ["two", "hi", "raw\r"]
    job.checkout.reset(job.head)
    job.apply()
    assert (job.path / "bin/new.bat").read_bytes() == (top / folder / "bin/new.bat").read_bytes() == b"new\r\n"


def test_a_reused_checkout_follows_a_change_of_line_ends(tmp_path):
    job = Job(project(tmp_path / "project", {"a.bat": "one\n"}), tmp_path)
    job.checkout.reset(job.accept({".gitattributes": "*.bat eol=crlf\n"}))
    assert (job.path / "a.bat").read_bytes() == b"one\r\n"
    job.checkout.reset(job.base)
    assert (job.path / "a.bat").read_bytes() == b"one\n"


def test_a_file_committed_with_crlf_in_spite_of_its_attributes_is_not_taken_for_changed(tmp_path):
    workspace = project(tmp_path / "project", {"[old] é.txt": "one\r\n"})
    os.utime(workspace / "[old] é.txt", (1, 1))
    git(workspace, "add", "-A")
    job = Job(write(workspace, {".gitattributes": "* text\n"}), tmp_path)
    os.utime(job.path / "[old] é.txt", (2, 2))
    assert (job.path / "[old] é.txt").read_bytes() == b"one\r\n"
    assert job.checkout.changed() == []
