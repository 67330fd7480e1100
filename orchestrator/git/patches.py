"""Writes a job's change into the files of a workspace."""

import os
import re
from pathlib import Path
from tempfile import TemporaryDirectory

from tierwork.config.errors import TierworkError
from tierwork.orchestrator.git import filters, index
from tierwork.orchestrator.git.clone import Clone, around, temporary_clone
from tierwork.orchestrator.git.command import GitError, quoted
from tierwork.orchestrator.git.repository import Repository

_ATTRIBUTES_FILES = (".gitattributes", "*/.gitattributes")
_NEW_BLOB = re.compile(rb"^index [0-9a-f]+\.\.([0-9a-f]+)", re.MULTILINE)


def apply_commits(workspace: Path, repository: Repository, old: str, new: str) -> None:
    """Applies the change between two of a job's commits, through the user's filters."""
    clone = around(workspace.resolve())
    filtered = filters.for_apply(clone, repository, old, new) if clone else None
    apply(workspace, repository.diff(*filtered or (old, new), binary=True), attributes_last=bool(filtered))


def apply(workspace: Path, patch: bytes, *, attributes_last: bool = False) -> None:
    """Applies a binary diff whole or not at all, and leaves the index alone.

    With `attributes_last`, files are written under their old attributes, even if the patch changes those.
    """
    workspace = workspace.resolve()
    found = around(workspace)
    if not patch:
        return
    with TemporaryDirectory(prefix="tierwork-") as scratch:
        change = _Patch(found or temporary_clone(workspace, Path(scratch)), patch)
        misfits = change.misfits()
        if not change.misfits("--reverse") and (misfits or change.has_its_content()):
            raise _already_applied()
        if blocked := misfits or change.blocked():
            message = f"Nothing was applied: the change no longer fits {index.named(blocked)}."
            raise TierworkError("conflict", f"{message} Undo your own changes there, or take it from `tierwork diff`.")
        before = change.file_states()
        if attributes_last:
            change.run(*(f"--exclude={pattern}" for pattern in _ATTRIBUTES_FILES))
            change.run(*(f"--include={pattern}" for pattern in _ATTRIBUTES_FILES))
        else:
            change.run()
        workspace.mkdir(parents=True, exist_ok=True)  # Git removes a folder with its last file.
        if change.file_states() == before:
            raise _already_applied()


def _already_applied() -> TierworkError:
    return TierworkError("already-applied", "The workspace already has this change, so there is nothing to apply.")


class _Patch:
    """A patch and the work tree that it is meant for. Paths start at the top of that work tree."""

    def __init__(self, clone: Clone, data: bytes) -> None:
        self._clone = clone
        self._root = clone.git.folder
        self._data = data
        # Of a rename, git lists only the name that it ends with.
        listing = self.run("--numstat", "-z") + self.run("--numstat", "-z", "--reverse")
        self._paths = {record.split("\t", 2)[2] for record in listing.split("\0")[:-1]}

    def run(self, *options: str) -> str:
        exact = ("--whitespace=nowarn", "--no-ignore-whitespace", f"--directory={self._clone.prefix}")
        return self._clone.git.text("apply", *exact, *options, stdin=self._data)

    def misfits(self, *options: str) -> list[str]:
        try:
            self.run("--check", *options)
        except GitError as error:
            named = {path for path in self._paths if f" {path}:" in error.stderr or f"'{path}'" in error.stderr}
            return sorted(named or self._paths)
        return []

    def has_its_content(self) -> bool:
        """Among repeated lines a patch can fit both forwards and backwards; the ids of its results tell which is so."""
        wanted = {blob.decode() for blob in _NEW_BLOB.findall(self._data) if blob.strip(b"0")}
        files = [path for path in index.sizes(self._root, self._paths) if not (self._root / path).is_symlink()]
        lines = os.fsencode("".join(f"{quoted(path)}\n" for path in files))
        return bool(wanted) and wanted <= set(self._clone.git.text("hash-object", "--stdin-paths", stdin=lines).split())

    def blocked(self) -> list[str]:
        """Paths that pass git's check, but at which it would fail halfway through writing."""
        return sorted(path for path in self._paths if self._is_blocked(self._root / path))

    def _is_blocked(self, file: Path) -> bool:
        if file.is_dir() and not file.is_symlink():
            return any(not self._touches(inner) for inner in file.rglob("*") if not inner.is_dir())
        above = next(parent for parent in file.parents if os.path.lexists(parent))
        return not (self._touches(above) or (above.is_dir() and os.access(above, os.W_OK)))

    def _touches(self, file: Path) -> bool:
        return str(file.relative_to(self._root)) in self._paths

    def file_states(self) -> dict[str, tuple[int, bytes]]:
        """Git is content to set a mode that is already set, so only the files tell whether anything happened."""
        files = {path: self._root / path for path in index.sizes(self._root, self._paths)}
        return {
            path: (file.lstat().st_mode, bytes(file.readlink()) if file.is_symlink() else file.read_bytes())
            for path, file in files.items()
        }
