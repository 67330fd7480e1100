"""The merge that an update begins with, on real repositories."""

import pytest
from test_git_round_trip import git

from tierwork.config.errors import TierworkError
from tierwork.orchestrator.git import branch_snapshot, deliver_branch
from tierwork.orchestrator.git.branch_snapshot import Onto
from tierwork.orchestrator.git.clone import around
from tierwork.orchestrator.git.repository import Repository
from tierwork.routing.project.diff.scope import has_new_markers

LINES = "".join(f"line {number}\n" for number in range(20))


def commit(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).unlink() if content is None else (folder / name).write_text(content)
    git(folder, "add", "-A")
    git(folder, "commit", "--allow-empty", "-m", "Change")


@pytest.fixture
def diverged(tmp_path):
    def make(common, on_branch, on_main):
        (folder := tmp_path / "shop").mkdir(exist_ok=True)
        git(folder, "init", "-b", "main")
        commit(folder, common)
        git(folder, "switch", "-c", "feature")
        commit(folder, on_branch)
        git(folder, "switch", "main")
        commit(folder, on_main)
        return folder

    return make


class Update:
    def __init__(self, workspace):
        self.workspace, self.clone = workspace, around(workspace)
        self.tip = self.clone.resolve("feature")
        taken, commits = branch_snapshot.take(
            self.clone, self.tip, Onto("main", self.clone.resolve("main"), "Merge"), 5
        )
        self.source, self.merge, self.base = taken.source, taken.source.merge, taken.pack.commit
        self.load = (taken.packs | {pack.commit: pack for pack in commits}).__getitem__

    def deliver(self):
        head = self.merge.merged
        return deliver_branch.deliver(self.source, self.workspace, self.load, self.base, head, "feature", self.tip)


def test_every_kind_of_conflict_is_named_and_the_users_repository_is_untouched(diverged, tmp_path):
    folder = diverged(
        {"gone": "a\n", "old": LINES, "logo": "\0a", "log": "a\n", ".gitattributes": "log merge=union\n"},
        {"gone": "b\n", "old": None, "ours": LINES, "logo": "\0b", "log": "a\nb\n", "lib": "a file\n"},
        {"gone": None, "old": None, "theirs": LINES, "logo": "\0c", "log": "a\nc\n", "lib/a": "in a folder\n"},
    )
    before = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}

    update = Update(folder)

    assert update.merge.conflicts == ["gone", "lib~HEAD", "logo", "old", "ours", "theirs"]
    assert not update.merge.resolved
    assert all(kind in update.merge.report for kind in ("modify/delete", "rename/rename", "binary"))
    repository = Repository(tmp_path / "job", update.load, update.base, update.source)
    assert repository.text(update.merge.merged, "log") == "a\nb\nc\n"
    assert repository.read(update.merge.theirs, "logo") == b"\0c"
    assert before == {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_conflict_shows_what_both_sides_began_with_and_that_marker_must_go_too(diverged, tmp_path):
    update = Update(diverged({"a": "old\n"}, {"a": "ours\n"}, {"a": "theirs\n"}))

    text = Repository(tmp_path / "job", update.load, update.base, update.source).text(update.merge.merged, "a")

    _, _, marker, ancestor, *_ = text.splitlines()
    assert ancestor == "old"
    assert has_new_markers(f"ours\n{marker}\ntheirs\n", ["ours\n", "theirs\n"])


def test_a_conflict_outside_the_workspace_is_refused(diverged):
    folder = diverged({"app/a": "a\n", "docs": "a\n"}, {"docs": "b\n"}, {"docs": "c\n"})

    with pytest.raises(TierworkError, match="'docs', and agents see only the workspace"):
        Update(folder / "app")


def test_what_main_brought_is_delivered_as_stored_with_its_filtered_files_and_submodules(diverged, tmp_path):
    folder = diverged({".gitattributes": "*.secret filter=rot\n"}, {"a": "a\n"}, {})
    for direction in ("clean", "smudge"):
        git(folder, "config", f"filter.rot.{direction}", "tr a-z n-za-m")
    (folder / "lib").mkdir()
    git(folder / "lib", "init")
    commit(folder / "lib", {"code": "code\n"})
    commit(folder, {"key.secret": "plain\n"})
    update = Update(folder)

    assert update.deliver() == update.deliver() == "feature"
    assert Repository(tmp_path / "job", update.load, update.base).text(update.merge.merged, "lib/code") == "code\n"
    assert update.clone.git.text("diff", "--name-only", "main", "feature") == "a"


def test_a_branch_that_lost_commits_meanwhile_does_not_get_them_back(diverged):
    folder = diverged({"a": "a\n"}, {"b": "b\n"}, {"c": "c\n"})
    update = Update(folder)
    git(folder, "branch", "--force", "feature", "feature^")

    assert update.deliver() == "feature-2"
