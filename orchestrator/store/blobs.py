"""Git packs, long texts and images in the database, which is how workers share a job's files without a disk."""

from collections.abc import Iterator

from sqlalchemy import delete, insert, literal, select

from tierwork.orchestrator.git.packs import Pack
from tierwork.orchestrator.store import chunks
from tierwork.orchestrator.store.db import lock_fleet
from tierwork.orchestrator.store.tables import Document, Image, Manifest, PackPart
from tierwork.orchestrator.store.transactions import Store, Tx, fleet_query, query

PART_BYTES = 8 * 2**20


def save(tx: Tx, pack: Pack) -> None:
    """Stores a commit that the job made. Its snapshot and history are for `chunks.upload`."""
    if pack.replaces:
        tx.execute(delete(PackPart).where(PackPart.job_id == tx.job.id, PackPart.commit.in_(pack.replaces)))
    if tx.row(PackPart, tx.job.id, pack.commit, 0):
        return
    whole = b"".join(pack.chunks)
    for number, start in enumerate(range(0, len(whole), PART_BYTES)):
        data = whole[start : start + PART_BYTES]
        part = {"job_id": tx.job.id, "commit": pack.commit, "number": number, "parent": pack.parent, "data": data}
        tx.execute(insert(PackPart), part)


def load(store: Store, job_id: str, commit: str) -> Pack:
    """Its chunks are read as they are needed, and can be gone through once."""
    parents = fleet_query(_parents)(store, job_id, commit)
    if parents:
        return Pack(commit, parents[0], _parts(store, job_id, commit, len(parents)))
    if manifest := store.run(lambda tx: tx.row(Manifest, job_id, commit), write=False):
        return Pack(commit, None, chunks.download(store, manifest))
    raise chunks.gone(job_id, commit)


def _parents(tx: Tx, job_id: str, commit: str) -> list[str | None]:
    """The commit's parent, once for each part of its pack."""
    return list(tx.all(select(PackPart.parent).filter_by(job_id=job_id, commit=commit)))


def _parts(store: Store, job_id: str, commit: str, count: int) -> Iterator[bytes]:
    for number in range(count):
        yield _part(store, job_id, commit, number)


@fleet_query
def _part(tx: Tx, job_id: str, commit: str, number: int) -> bytes:
    if data := tx.first(select(PackPart.data).filter_by(job_id=job_id, commit=commit, number=number)):
        return data
    raise chunks.gone(job_id, commit)


def inherit(tx: Tx, earlier: str, commit: str | None) -> None:
    """Gives the job this commit of an earlier job, and its ancestors."""
    lock_fleet(tx.connection())  # so that `gc` cannot delete the chunks meanwhile
    while commit and (parents := _parents(tx, earlier, commit)):
        columns = (PackPart.commit, PackPart.number, PackPart.parent, PackPart.data)
        parts = select(literal(tx.job.id), *columns).where(PackPart.job_id == earlier, PackPart.commit == commit)
        tx.execute(insert(PackPart).from_select([PackPart.job_id, *columns], parts))
        commit = parents[0]
    if commit:
        if not (manifest := tx.row(Manifest, earlier, commit)):
            raise chunks.gone(earlier, commit)
        tx.add(manifest.as_new(job_id=tx.job.id))


def write_document(tx: Tx, name: str, text: str) -> None:
    tx.merge(Document(job_id=tx.job.id, name=name, text=text))


def documents(tx: Tx) -> dict[str, str]:
    return {row.name: row.text for row in tx.rows(Document, tx.job.id)}


load_documents = query(documents)


@fleet_query
def images(tx: Tx, job_id: str) -> dict[str, bytes]:
    return {row.name: row.data for row in tx.rows(Image, job_id)}
