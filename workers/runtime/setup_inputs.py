"""Finds out which tracked files a `setup` depended on, by their access times, and whether they have changed since."""

import hashlib
import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import BaseModel

from tierwork.config.files import home
from tierwork.orchestrator.git.index import SUBMODULE
from tierwork.routing.project.paths import is_a

Entries = Mapping[str, str]  # a commit's files: by path, the mode, kind and id

_BRANCH = ".git/refs/heads/work"  # git reads it on the way to any file's content, which leaves no other trace
# Build tools look for `version.py`, `_version.py` and `__about__.py` by name, so those are not ordinary modules.
_MODULE = re.compile(r"/(?!__|_?version)\w+\.py$")


class Inputs(BaseModel, frozen=True, defer_build=True):
    files: dict[str, str]  # those that it read or rewrote, with their entries
    # By folder, a hash of the names in it. A look for a file that is absent leaves no trace, so beside the folders
    # that it listed, these are the top one and those that it read from or wrote to.
    folders: dict[str, str]
    listed: list[str]
    # Folders in which it only read `__init__.py`, as an editable install does for the version. Python lists a folder
    # before it imports from it, so no other module there can have mattered.
    packages: list[str] = []
    whole_tree: str | None = None  # set if what it read cannot be told, so that any change counts

    def difference(self, entries: Entries, tree: str) -> str | None:
        """What in this commit calls for a new run."""
        if self.whole_tree:
            return None if tree == self.whole_tree else "it may read any file, and some have changed"
        return self._difference(entries, self.folders)

    def outdated_by(self, entries: Entries) -> bool:
        """For a checkout that an agent is working in. Only what it surely read counts; the checks are stricter."""
        return not self.whole_tree and bool(self._difference(entries, self.listed))

    def _difference(self, entries: Entries, folders: Collection[str]) -> str | None:
        if path := next((path for path, entry in self.files.items() if entries.get(path) != entry), None):
            return f"it reads {path}, which has changed"
        names = _names_in(folders, entries, self.packages)
        changed = (folder for folder in folders if names[folder] != self.folders[folder])
        return next((f"files were added to or removed from {folder or '.'}/" for folder in changed), None)


def manifests(entries: Entries) -> dict[str, str]:
    return {path: entry for path, entry in entries.items() if is_manifest(path)}


@lru_cache(maxsize=200_000)
def is_manifest(path: str) -> bool:
    return is_a("manifests", path) or is_a("locks", path)


def keeps_access_times() -> bool:
    """Whether the disk of the checkouts does so, for files and for folders. A `noatime` mount does not."""
    home().mkdir(mode=0o700, parents=True, exist_ok=True)
    with TemporaryDirectory(dir=home()) as name:
        (file := Path(name, "probe")).write_text("probe")
        for path in (file, name):
            os.utime(path, (0, 0))
        file.read_bytes()
        os.listdir(name)
        return all(os.stat(path).st_atime_ns for path in (file, name))


class Watch:
    """Made just before the setup runs in a fresh checkout. Call `stop` before anything else reads its files."""

    def __init__(self, root: Path, entries: Entries, tree: str) -> None:
        self._root, self._entries, self._tree = root, entries, tree
        self._folders = {"", *(folder for path in entries for folder in _parents(path))}
        self._read: set[str] = set()
        self._forget([*entries, *self._folders, _BRANCH])

    def stop(self) -> None:
        self._read = set(filter(self._was_read, [*self._entries, *self._folders, _BRANCH]))

    def inputs(self, written: Collection[str]) -> Inputs:
        entries = self._entries
        if not keeps_access_times() or _BRANCH in self._read:
            return Inputs(files={}, folders={}, listed=[], whole_tree=self._tree)
        submodules = (path for path, entry in entries.items() if entry.startswith(SUBMODULE))  # they are not watched
        files = {path: entries[path] for path in (*self._read, *written, *submodules) if path in entries}
        listed = self._read & self._folders
        folders = {"", *listed, *map(posixpath.dirname, [*files, *written])}
        others = (path for path in (*files, *written) if path in written or not path.endswith("/__init__.py"))
        packages = sorted(folders - {"", *listed, *map(posixpath.dirname, others)})
        names = _names_in(folders, entries, packages)
        return Inputs(files=files, folders=names, listed=sorted(listed), packages=packages)

    def _forget(self, paths: Iterable[str]) -> None:
        for path in paths:
            with suppress(FileNotFoundError):
                file = f"{self._root}/{path}"
                os.utime(file, ns=(0, os.lstat(file).st_mtime_ns), follow_symlinks=False)

    def _was_read(self, path: str) -> bool:
        try:
            return os.lstat(f"{self._root}/{path}").st_atime_ns != 0
        except OSError:  # it was removed or replaced, and may have been read first
            return True


def _parents(path: str) -> Iterable[str]:
    while path := path.rpartition("/")[0]:
        yield path


def _names_in(folders: Collection[str], entries: Entries, packages: Collection[str]) -> dict[str, str]:
    names: dict[str, set[str]] = defaultdict(set)
    for path in entries:
        if packages and _MODULE.search(path) and posixpath.dirname(path) in packages:
            continue
        suffix = ""  # a folder's name gets a slash, so that a link cannot pass for one
        while path:
            path, _, name = path.rpartition("/")
            if name + suffix in names[path]:
                break
            names[path].add(name + suffix)
            suffix = "/"
    return {folder: hashlib.sha256(ascii(sorted(names[folder])).encode()).hexdigest()[:16] for folder in folders}
