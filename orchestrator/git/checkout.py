"""A work tree for agents. They may write anything into it, so git's folder and index are kept beside it."""

import os
import stat
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from tierwork.config.errors import TierworkError
from tierwork.orchestrator.git import agent_git, cleaning, index, insertions
from tierwork.orchestrator.git.attributes import is_attributes_file
from tierwork.orchestrator.git.command import ISOLATED, Git, GitError, terminated
from tierwork.orchestrator.git.repository import Repository

MAX_BYTES = 100 * index.MEGABYTE


@dataclass
class Merge:
    """Where there are `conflicts`, `tree` holds those files with conflict markers."""

    tree: str
    conflicts: list[str]


class Checkout:
    """Owns `path` and its sibling `path.git`. Start with `reset`, and call it only while no command runs in `path`."""

    def __init__(self, repository: Repository, path: Path) -> None:
        self.repository = repository
        self.path = path.resolve()
        self._private = self.path.with_name(f"{self.path.name}.git")
        self._trash = self._private / "trash"
        self._last_reset = self._private / "last-reset"
        self._tree = ""
        self._entries: Mapping[str, str] = {}  # the tree's entries at the last reset
        self._inodes: dict[str, int] = {}  # by path, for the files that the next reset need not write again
        places = {"GIT_DIR": self._private, "GIT_WORK_TREE": self.path, "GIT_OBJECT_DIRECTORY": repository.objects}
        self._git = Git(self.path, ISOLATED | {name: str(place) for name, place in places.items()})
        # It runs before the work tree is cleared, where a named pipe called .gitattributes would make it hang.
        self._git_for_index = Git(self._private, {**self._git.env, "GIT_WORK_TREE": str(self._private)})
        self.path.mkdir(parents=True, exist_ok=True)
        agent_git.init_for_work_tree(repository, self._private)

    def reset(self, commit: str, head: str | None = None) -> None:
        """Makes the work tree exactly `commit`. To an agent's own git, it looks like uncommitted work on `head`."""
        self.repository.fetch(commit, head or commit)
        wanted = self.repository.entries(commit)
        inodes = {path: inode for path, inode in self._inodes.items() if wanted.get(path) == self._entries[path]}
        if any(is_attributes_file(path) for path, _ in wanted.items() ^ self._entries.items()):
            inodes = {}  # The same blobs may now have other line ends.
        self._inodes = {}  # if this fails halfway, the next reset trusts no file
        since_ns = self._last_reset.stat().st_ctime_ns if inodes else 0
        (self._private / "index.lock").unlink(missing_ok=True)  # A git that was killed may have left it.
        # `read-tree -u` would look at every file a second time, and miss an edit that kept the size and the time.
        with ThreadPoolExecutor(1) as beside:
            indexing = beside.submit(self._git_for_index.run, "read-tree", "--reset", commit)
            missing = sorted(wanted.keys() - cleaning.clear_all_but(self.path, inodes, since_ns, self._trash))
        indexing.result()
        if missing:
            self._git.run("checkout-index", "--index", "--force", "-z", "--stdin", stdin=terminated(missing))
        self._inodes = inodes | {path: os.lstat(f"{self.path}/{path}").st_ino for path in missing}
        self._last_reset.touch()
        self._tree, self._entries = self.repository.tree(commit), wanted
        same_index = self._private / "index" if head in (None, commit) else None
        agent_git.lay_out(self.repository, self.path / ".git", head or commit, same_index)

    def changed(self) -> list[str]:
        """What differs from the last reset or capture, without untracked caches and ignored files."""
        cleaning.unblock(self.path)
        while True:
            paths = index.differing(self._git)
            nested = [path for path in paths if os.path.lexists(self.path / path / ".git")]
            nested = [path for path in nested if index.is_real_folder(self.path, path)]
            if not nested:
                return paths
            cleaning.discard([self.path / path / ".git" for path in nested], self._trash)

    def tracked(self, paths: Collection[str]) -> set[str]:
        """Those of the paths that the last reset or capture holds."""
        return set(paths).intersection(self._git.records("ls-files")) if paths else set()

    def untracked(self) -> list[str]:
        """Ignored ones too. A folder with no tracked file in it stands for all that it holds."""
        cleaning.unblock(self.path)
        return [path.removesuffix("/") for path in self._git.records("ls-files", "--others", "--directory")]

    def discard_untracked(self, paths: Collection[str]) -> None:
        """Removes these files and folders, but for any that holds a tracked file. Nothing is reached through a link."""
        tracked = {str(above) for path in self._git.records("ls-files") for above in (path, *Path(path).parents)}
        found = {self.path / path for path in paths if path not in tracked and os.path.lexists(self.path / path)}
        cleaning.discard([path for path in found if os.path.realpath(path.parent) == str(path.parent)], self._trash)

    def restore(self, paths: Sequence[str]) -> None:
        """Puts tracked files back as of the last reset or capture. Git removes a link or folder in their way."""
        self._git.run("checkout-index", "--index", "--force", "-z", "--stdin", stdin=terminated(paths))

    def capture(self, paths: Sequence[str]) -> str:
        """Records these paths as they are on disk, and returns the tree."""
        if not paths:
            return self._tree
        sizes = index.sizes(self.path, paths)
        if sum(sizes.values()) > MAX_BYTES:
            message = f"The change holds more than {MAX_BYTES // index.MEGABYTE} MB. Largest: {index.largest(sizes)}."
            raise TierworkError("too-large", f"{message} Delete those files, or add them to .gitignore.")
        for file in (self.path / path for path in sizes):
            if not file.is_symlink() and not os.access(file, os.R_OK):
                file.chmod(file.stat().st_mode | stat.S_IRUSR)
        return self._record(paths, sizes)

    def merge(self, base: str, ours: str, theirs: str, is_shared: Callable[[str], bool] = lambda _: False) -> Merge:
        """Merges three commits. Afterwards the work tree holds the result, as uncommitted work on `ours`.

        In a shared file, lines that both sides insert at the same place are all kept.
        """
        if base == ours:
            self.reset(theirs, head=ours)
            return Merge(self._tree, [])
        self.repository.fetch(base, theirs)
        try:
            self._merge(base, ours, theirs)
        except GitError:  # Git gives up on some tangles of renames, links and folders.
            self._inodes = {}
            self._merge(base, ours, theirs, "--no-renames")
        conflicts = [path for path in index.unmerged(self._git) if not (is_shared(path) and self._keep_both(path))]
        if conflicts:
            # When a file and a folder want the same name, the file is set aside, untracked, under another.
            conflicts = sorted({*conflicts, *self._git.records("ls-files", "--others")})
        return Merge(self._record(conflicts, index.sizes(self.path, conflicts)), conflicts)

    def _keep_both(self, path: str) -> bool:
        """Resolves a file's conflict, if it is only between inserted lines."""
        entries = (entry.partition("\t") for entry in self._git.records("ls-files", "--unmerged", "--", path))
        stages = [about.split() for about, _, name in entries if name == path]
        modes, blobs = {mode for mode, _, _ in stages}, {stage: blob for _, blob, stage in stages}
        if modes not in ({"100644"}, {"100755"}) or not {"2", "3"} <= blobs.keys():
            return False
        content = {stage: self._git.run("cat-file", "blob", blob).stdout for stage, blob in blobs.items()}
        if (merged := insertions.keep_both(content.get("1", b""), content["2"], content["3"])) is None:
            return False
        blob = self._git.text("hash-object", "-w", "--stdin", stdin=merged)
        self._git.run("update-index", "--add", "--cacheinfo", modes.pop(), blob, path)
        self._inodes.pop(path, None)
        self.restore([path])
        return True

    def _record(self, paths: Sequence[str], present: Collection[str]) -> str:
        for path in paths:
            self._inodes.pop(path, None)  # the index may forget it, even if the file was not touched
        index.record(self._git, paths, present)
        self._tree = self._git.text("write-tree")
        return self._tree

    def _merge(self, base: str, ours: str, theirs: str, *options: str) -> None:
        self.reset(ours)
        git = Git(self.path, {**self._git.env, f"GITHEAD_{ours}": "ours", f"GITHEAD_{theirs}": "theirs"})
        # Moving a new file into a renamed folder, git would write through a link that it finds there.
        git.run("-c", "merge.directoryRenames=false", "merge-recursive", *options, base, "--", ours, theirs, ok=(0, 1))
