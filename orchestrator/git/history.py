"""Packs the commits and tags that agents may read: the newest ancestors of the user's HEAD, and nothing else."""

import os
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass

from pydantic import BaseModel

from tierwork.config.secrets import redact
from tierwork.config.text import plain
from tierwork.orchestrator.git.clone import Clone
from tierwork.orchestrator.git.command import Git, GitError
from tierwork.orchestrator.git.index import MEGABYTE
from tierwork.orchestrator.git.packs import Pack, PackFile

MAX_BYTES = 50 * MEGABYTE
_SUBJECTS = 10
_TOO_MUCH = f"more would take over {MAX_BYTES // MEGABYTE} MB, or objects that this clone has not fetched."


class History(BaseModel, frozen=True):
    """`id` names the history's pack, and a blob in it that holds its `Refs`. `commits` says how many it has."""

    id: str
    commits: int


class Refs(BaseModel, frozen=True):
    """`shallow` has the commits whose parents were left out, and `tags` has object ids by the ref's full name."""

    head: str
    shallow: list[str]
    tags: dict[str, str]


@dataclass(frozen=True)
class PackedHistory:
    history: History
    pack: Pack


def recent_subjects(clone: Clone, head: str, most: int) -> str:
    """A line for each of the newest commits that people made in the workspace, to show the style of its log."""
    only = ["--no-merges", "--invert-grep", "--grep=^Tierwork-", f"--max-count={min(most, _SUBJECTS)}"]
    paths = [f":(top,literal){clone.prefix}"] if clone.prefix else []
    log = clone.git.run("rev-list", *only, "--no-commit-header", "--format=%s", head, "--", *paths, ok=(0, 128))
    return "\n".join(line[:120] for line in redact(plain(log.stdout.decode(errors="replace"))).splitlines())


def pack_history(
    git: Git, clone: Clone, head: str, most: int, packed: Container[str], warnings: list[str]
) -> PackedHistory | None:
    """Up to `most` commits, without the objects that are `packed` already. Adds a warning if fewer have to do."""
    try:
        return _pack(git, clone, head, most, packed, warnings)
    except GitError as error:
        warnings.append(f"Agents will see no git history, since it cannot be read: {error}")
        return None


def _pack(
    git: Git, clone: Clone, head: str, most: int, packed: Container[str], warnings: list[str]
) -> PackedHistory | None:
    walk = [line.split() for line in git.text("rev-list", "--parents", f"--max-count={most}", head, "--").splitlines()]
    file = clone.file("shallow")
    cut_off = set(file.read_text().split()) if file.exists() else set()
    tags, limit = _tags(git), most
    while limit:
        commits, whole = _newest(walk, limit)
        refs = Refs(
            head=head,
            shallow=[commit for commit in commits if commit in cut_off or commit not in whole],
            tags={name: ids[0] for name, ids in tags.items() if ids[-1] in commits},
        )
        objects = [line for line in _objects(git, [*commits, *refs.tags.values()]) if line[: len(head)] not in packed]
        if _may_fit(git, objects):
            id = git.text("hash-object", "-w", "--stdin", stdin=refs.model_dump_json().encode())
            chunks = PackFile(git, [*objects, id], find_deltas=True)
            if chunks.size <= MAX_BYTES:
                if limit < most:
                    warnings.append(f"Agents will see only the newest {len(commits):,} of your commits: {_TOO_MUCH}")
                return PackedHistory(History(id=id, commits=len(commits)), Pack(id, None, chunks))
        limit = len(commits) // 2
    warnings.append(f"Agents will see no git history: {_TOO_MUCH}")
    return None


def _newest(walk: Sequence[Sequence[str]], limit: int) -> tuple[dict[str, None], set[str]]:
    """The commits to keep, in order, and those of them that keep their parents.

    Git hides all of a commit's parents or none, so a merge of an old branch brings that branch's tip along.
    """
    commits, whole = {walk[0][0]: None}, set()
    for commit, *parents in walk:
        if commit in commits and len(commits) + sum(parent not in commits for parent in parents) <= limit:
            commits |= dict.fromkeys(parents)
            whole.add(commit)
    return commits, whole


def _tags(git: Git) -> Mapping[str, Sequence[str]]:
    """For each tag its own id and then, if it is annotated, that of the object that it leads to."""
    tags: dict[str, list[str]] = {}
    for line in git.run("show-ref", "--tags", "--dereference", ok=(0, 1, 128)).stdout.splitlines():
        id, _, name = line.decode(errors="replace").partition(" ")
        tags.setdefault(name.removesuffix("^{}"), []).append(id)
    return tags


def _objects(git: Git, tips: Sequence[str]) -> list[str]:
    """An object that a partial clone lacks is not fetched. Its line starts with a question mark."""
    listed = "".join(f"{tip}\n" for tip in tips).encode()
    return git.text("rev-list", "--objects", "--no-walk", "--missing=print", "--stdin", stdin=listed).split("\n")


def _may_fit(git: Git, objects: Sequence[str]) -> bool:
    """A quick estimate. Loose objects shrink a lot when they are packed."""
    if any(line.startswith("?") for line in objects):
        return False
    ids = os.fsencode("".join(f"{line.partition(' ')[0]}\n" for line in objects))
    sizes = git.text("cat-file", "--buffer", "--batch-check=%(objectsize:disk)", stdin=ids)
    return sum(map(int, sizes.split())) <= 2 * MAX_BYTES
