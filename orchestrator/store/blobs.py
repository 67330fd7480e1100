"""Git packs and long texts in the database, which is how workers share a job's files without a disk."""

from tierwork.config.errors import TierworkError
from tierwork.orchestrator.git.repository import Pack
from tierwork.orchestrator.store.tables import Document, PackPart
from tierwork.orchestrator.store.transactions import Tx, fleet_query, query

PART_BYTES = 8 * 2**20


def save(tx: Tx, pack: Pack) -> None:
    if tx.row(PackPart, tx.job.id, pack.commit, 0):
        return
    for number, start in enumerate(range(0, len(pack.data), PART_BYTES)):
        data = pack.data[start : start + PART_BYTES]
        tx.add(PackPart(job_id=tx.job.id, commit=pack.commit, number=number, parent=pack.parent, data=data))


def read(tx: Tx, job_id: str, commit: str) -> Pack:
    parts = tx.rows(PackPart, job_id, commit)
    if not parts:
        raise TierworkError("unknown-job", f"The database no longer has commit {commit[:12]} of job {job_id}.")
    return Pack(commit, parts[0].parent, b"".join(part.data for part in parts))


load = fleet_query(read)


def write_document(tx: Tx, name: str, text: str) -> None:
    tx.merge(Document(job_id=tx.job.id, name=name, text=text))


def documents(tx: Tx) -> dict[str, str]:
    return {row.name: row.text for row in tx.rows(Document, tx.job.id)}


load_documents = query(documents)
