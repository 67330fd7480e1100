"""Merges two of the user's commits, away from their files, index and refs."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import BaseModel

from tierwork.config.errors import TierworkError
from tierwork.orchestrator.git import index
from tierwork.orchestrator.git.attributes import is_attributes_file
from tierwork.orchestrator.git.clone import Clone
from tierwork.orchestrator.git.command import IDENTITY, ISOLATED, Git, GitError, init_git_dir, terminated

# Files stay byte for byte, but a project's `merge=union` and `binary` hold as they do in its own merges.
_ATTRIBUTES = "* -text -ident !eol !filter !working-tree-encoding !conflict-marker-size\n"
_MOST_COMMITS = 20


class BranchMerge(BaseModel, frozen=True):
    """The merge that an update begins with. `theirs`, `merged` and `resolved` are commits of the job."""

    onto: str  # the user's commit that is merged into the branch
    name: str  # what the user called it
    theirs: str  # its files, as a commit on the snapshot
    merged: str  # what git made of both, with any conflict markers, as a commit on `theirs`
    conflicts: list[str]
    report: str  # git's words on the conflicts
    resolved: str | None  # has the files of the merge commit; None while there are conflicts left
    commits: list[str] = []  # the subjects of those that changed the files in conflict, each after `<` or `>`
    author: str = IDENTITY  # of the merge commit
    signed_off_by: str | None = None


@dataclass(frozen=True)
class MergedTree:
    """Paths start at the top of the repository. A file with a conflict is in `tree` as git leaves it on disk."""

    tree: str
    conflicts: list[str]
    report: str
    commits: Sequence[str] = ()


def merge(clone: Clone, objects: Path, ours: str, theirs: str) -> MergedTree:
    """Writes only to `objects`, which must borrow those of the clone."""
    with TemporaryDirectory(prefix="tierwork-") as scratch:
        folder, files = Path(scratch, "git").resolve(), Path(scratch, "files").resolve()
        files.mkdir()
        init_git_dir(folder, like=ours)
        (folder / "info/attributes").write_text(_ATTRIBUTES)
        if (shallow := clone.file("shallow")).exists():
            shutil.copy(shallow, folder)
        places = {"GIT_DIR": folder, "GIT_WORK_TREE": files, "GIT_OBJECT_DIRECTORY": objects}
        git = Git(files, ISOLATED | {name: str(place) for name, place in places.items()})
        git.run("update-ref", "HEAD", ours)
        git.run("update-ref", "refs/heads/onto", theirs)
        # `merge-tree` would need git 2.38. This merge needs no file on disk but those that hold attributes.
        git.run("read-tree", ours)
        attributes = filter(is_attributes_file, git.records("ls-files"))
        git.run("checkout-index", "--index", "-z", "--stdin", stdin=terminated(attributes))
        done = git.run("-c", "merge.conflictStyle=diff3", "merge", "--no-commit", "--no-ff", "onto", ok=(0, 1))
        conflicts = index.unmerged(git)
        if done.returncode and not conflicts:
            raise GitError(done.stdout + done.stderr)
        entries = (entry.partition("\t") for entry in git.records("ls-files", "--unmerged"))
        if submodules := sorted({path for about, _, path in entries if about.startswith(index.SUBMODULE)}):
            raise beyond_agents(submodules, "only you can choose a submodule's commit")
        log = ("log", "--merge", "--no-merges", f"--max-count={_MOST_COMMITS}", "--format=%m %s")
        # A partial clone may lack the trees that this reads, and the merge can do without it.
        commits = git.run(*log, ok=(0, 128)).stdout.decode(errors="replace").splitlines() if conflicts else []
        index.record(git, conflicts, index.sizes(files, conflicts))
        lines = (done.stderr + done.stdout).decode(errors="replace").splitlines()
        report = "\n".join(line for line in lines if line.startswith(("CONFLICT", "warning: Cannot merge")))
        return MergedTree(git.text("write-tree"), conflicts, report, commits)


def beyond_agents(paths: list[str], why: str) -> TierworkError:
    message = f"The merge has conflicts in {index.named(paths)}, and {why}."
    return TierworkError("conflict", f"{message} Merge with git yourself, and then update the branch without --onto.")
