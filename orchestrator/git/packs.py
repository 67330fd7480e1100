"""Git packs that are never held in memory whole, cut into chunks that the packs of a project have in common."""

import os
import weakref
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

from tierwork.orchestrator.git.command import Git

_USUAL_CHUNK = 32 * 1024
_LARGEST_CHUNK = 256 * 1024
# Git searches packs one after the other, so the many small ones are unpacked.
_SMALLEST_KEPT_PACK = 50_000
# With one thread, git finds the same deltas every time. It streams a file above the threshold.
_SETTINGS = ("pack.threads=1", "pack.packSizeLimit=0", "pack.windowMemory=32m", "pack.deltaCacheSize=16m")
_OPTIONS = [word for setting in (*_SETTINGS, "core.bigFileThreshold=4m") for word in ("-c", setting)]


@dataclass(frozen=True)
class Pack:
    """`chunks` make up a git pack of the objects of `commit` that `parent` lacks.

    `replaces` names stored commits that nothing needs once this one is stored.
    """

    commit: str
    parent: str | None
    chunks: Iterable[bytes] = field(repr=False)
    replaces: tuple[str, ...] = ()


class PackFile:
    """The chunks of a new pack of these objects, on disk for as long as this object lives.

    Each of `objects` is an id, or a line of `rev-list --objects`. Deltas name their base by id and not by offset, so an
    object is the same bytes in every pack, and so is a chunk whose objects are the same.
    """

    def __init__(self, git: Git, objects: Iterable[str], *, find_deltas: bool) -> None:
        with TemporaryDirectory(dir=git.env["GIT_OBJECT_DIRECTORY"]) as folder:
            listed = os.fsencode("".join(f"{line}\n" for line in objects))
            window = "--window=10" if find_deltas else "--window=0"
            name = git.text(*_OPTIONS, "pack-objects", "-q", window, f"{folder}/new", stdin=listed)
            pack = Path(folder, f"new-{name}.pack")
            object_format = "--object-format=sha256" if len(name) == 64 else "--object-format=sha1"
            index = git.text("show-index", object_format, stdin=pack.with_suffix(".idx").read_bytes())
            self._descriptor = os.open(pack, os.O_RDONLY)
        weakref.finalize(self, os.close, self._descriptor)
        self.size = os.fstat(self._descriptor).st_size
        rows = map(str.split, index.splitlines())
        self._cuts = _cuts({int(row[0]): row[1] for row in rows}, self.size - len(name) // 2)

    def __iter__(self) -> Iterator[bytes]:
        for start, end in pairwise([*self._cuts, self.size]):
            for offset in range(start, end, _LARGEST_CHUNK):
                yield os.pread(self._descriptor, min(_LARGEST_CHUNK, end - offset), offset)


def _cuts(ids: Mapping[int, str], end: int) -> list[int]:
    """Where chunks start, given the objects by offset. Each decides for itself, so a change moves no other cut."""
    cuts = {0}
    for start, stop in pairwise([*sorted(ids), end]):
        if stop - start >= _USUAL_CHUNK:
            cuts.add(start)
        if int(ids[start][:8], 16) % _USUAL_CHUNK < stop - start:
            cuts.add(stop)
    return sorted(cuts)


def receive(git: Git, chunks: Iterable[bytes]) -> None:
    """Adds a pack's objects to the bare repository that `git` runs in."""
    with TemporaryDirectory(dir=git.folder) as folder:
        pack = Path(folder, "new.pack")
        with pack.open("wb") as file:
            file.writelines(chunks)
        if pack.stat().st_size < _SMALLEST_KEPT_PACK:
            git.run("unpack-objects", "-q", stdin=pack.read_bytes())
            return
        name = git.text(*_OPTIONS, "index-pack", str(pack))
        for suffix in (".pack", ".idx"):  # Git sees a pack once its index is there.
            pack.with_suffix(suffix).rename(git.folder / f"objects/pack/pack-{name}{suffix}")


def send(source: Git, target: Git, revisions: str) -> None:
    """Copies the objects of these revisions, one on each line, but for those that `source` only borrows."""
    with TemporaryDirectory(dir=source.folder) as folder:
        command = ("pack-objects", "-q", "--revs", "--local", "--window=0", f"{folder}/new")
        name = source.text(*_OPTIONS, *command, stdin=revisions.encode())
        with Path(folder, f"new-{name}.pack").open("rb") as pack:
            target.run("unpack-objects", "-q", stdin=pack)
