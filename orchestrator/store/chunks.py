"""Snapshots and histories in the database. A chunk is stored once, under its hash, however many jobs have it.

A job reads only the chunks that its own manifests list. An upload writes its manifest before any chunk, and `gc`
deletes a chunk only while no manifest lists it. Both hold the fleet's lock, for one short transaction at a time.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from hashlib import sha256
from itertools import islice
from typing import TypeVar

from sqlalchemy import delete, insert, select

from tierwork.config.errors import TierworkError
from tierwork.orchestrator.git.packs import Pack
from tierwork.orchestrator.store.db import lock_fleet
from tierwork.orchestrator.store.tables import Chunk, Job, Manifest
from tierwork.orchestrator.store.transactions import Store, Tx, fleet_query, fleet_transition

T = TypeVar("T")

ABANDONED_SECONDS = 24 * 3600  # after which an upload without a job counts as killed
_BATCH = 32  # chunks in one transaction, which is 8 MB at most
_DIGEST_BYTES = sha256().digest_size


def upload(store: Store, job_id: str, pack: Pack) -> None:
    """Stores a pack for a job that is about to be created."""
    digests = [sha256(chunk).digest() for chunk in pack.chunks]
    _claim(store, job_id, pack.commit, b"".join(digests))
    for batch in _batches(zip(digests, pack.chunks, strict=True)):
        if absent := fleet_query(_absent)(store, dict(batch)):
            _add(store, absent)


@fleet_transition
def _claim(tx: Tx, job_id: str, commit: str, digests: bytes) -> None:
    lock_fleet(tx.connection())
    tx.merge(Manifest(job_id=job_id, commit=commit, digests=digests, at=tx.now))


def _absent(tx: Tx, chunks: Mapping[bytes, bytes]) -> dict[bytes, bytes]:
    stored = set(tx.all(select(Chunk.digest).where(Chunk.digest.in_(chunks))))
    return {digest: data for digest, data in chunks.items() if digest not in stored}


@fleet_transition
def _add(tx: Tx, chunks: Mapping[bytes, bytes]) -> None:
    lock_fleet(tx.connection())
    if rows := [{"digest": digest, "data": data} for digest, data in _absent(tx, chunks).items()]:
        tx.execute(insert(Chunk), rows)


def download(store: Store, manifest: Manifest) -> Iterator[bytes]:
    for batch in _batches(_listed(manifest)):
        found = _read(store, batch)
        if found.keys() != set(batch):
            raise gone(manifest.job_id, manifest.commit)
        yield from (found[digest] for digest in batch)


@fleet_query
def _read(tx: Tx, digests: Collection[bytes]) -> dict[bytes, bytes]:
    return {chunk.digest: chunk.data for chunk in tx.all(select(Chunk).where(Chunk.digest.in_(digests)))}


def gone(job_id: str, commit: str) -> TierworkError:
    return TierworkError("unknown-job", f"The database no longer has commit {commit[:12]} of job {job_id}.")


def is_whole(tx: Tx, manifest: Manifest) -> bool:
    return not any(_absent(tx, dict.fromkeys(batch, b"")) for batch in _batches(_listed(manifest)))


def delete_unused(store: Store) -> None:
    """Deletes the chunks that no manifest lists."""
    _delete_abandoned(store)
    unused = store.run(lambda tx: set(tx.all(select(Chunk.digest))), write=False)
    seen = store.run(lambda tx: _spare(tx, unused, set()), write=False)
    for batch in _batches(iter(sorted(unused))):
        seen = _delete(store, batch, unused, seen)


@fleet_transition
def _delete_abandoned(tx: Tx) -> None:
    tx.execute(delete(Manifest).where(Manifest.at < tx.now - ABANDONED_SECONDS, Manifest.job_id.not_in(select(Job.id))))


def _spare(tx: Tx, unused: set[bytes], seen: set[tuple[str, str]]) -> set[tuple[str, str]]:
    """Takes out of `unused` what the manifests list that were not `seen` before, and returns the keys of all."""
    keys = {(job_id, commit) for job_id, commit in tx.execute(select(Manifest.job_id, Manifest.commit))}
    for job_id, commit in keys - seen:
        for manifest in tx.rows(Manifest, job_id, commit):
            unused.difference_update(_listed(manifest))
    return keys


@fleet_transition
def _delete(tx: Tx, batch: Sequence[bytes], unused: set[bytes], seen: set[tuple[str, str]]) -> set[tuple[str, str]]:
    lock_fleet(tx.connection())
    seen = _spare(tx, unused, seen)
    tx.execute(delete(Chunk).where(Chunk.digest.in_(unused.intersection(batch))))
    return seen


def _listed(manifest: Manifest) -> Iterator[bytes]:
    digests = manifest.digests
    return (digests[start : start + _DIGEST_BYTES] for start in range(0, len(digests), _DIGEST_BYTES))


def _batches(items: Iterator[T]) -> Iterator[list[T]]:
    while batch := list(islice(items, _BATCH)):
        yield batch
