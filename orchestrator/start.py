"""Where a job begins: at a snapshot of the workspace, or at the result of the job that it follows."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tierwork.config.files import home, operator_file
from tierwork.orchestrator.git import snapshot
from tierwork.orchestrator.git.clone import around
from tierwork.orchestrator.git.repository import Pack
from tierwork.orchestrator.git.snapshot import Source
from tierwork.orchestrator.outputs import changes
from tierwork.orchestrator.outputs.status import result_of
from tierwork.orchestrator.store import blobs, queries
from tierwork.orchestrator.store.tables import Job
from tierwork.orchestrator.store.transactions import Store


@dataclass
class Start:
    """The files that a job begins with, and what is known about them."""

    source: Source
    base: str
    head: str
    files: Sequence[str]
    pack: Pack | None = None
    documents: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


def from_workspace(store: Store, workspace: Path, output_dir: Path) -> Start:
    database = [Path(f"{store.engine.url.database}{end}") for end in ("", "-wal", "-shm")] * store.is_sqlite
    taken = snapshot.take(workspace, exclude=[home(), operator_file(), output_dir, *database])
    own = [workspace / name for name in ("AGENTS.md", "CLAUDE.md") if name in taken.files]
    texts = [path.read_text(encoding="utf-8-sig", errors="replace") for path in own if not path.is_symlink()]
    commit, documents = taken.pack.commit, {"instructions": "".join(texts[:1])}
    return Start(taken.source, commit, commit, taken.files, taken.pack, documents, taken.warnings)


def from_job(store: Store, earlier: Job, workspace: Path) -> Start:
    record = queries.record(store, earlier.id)
    done = [f"- {subtask.id}: {subtask.summary}" for subtask in record.subtasks if subtask.state == "done"]
    known = [f"- {fact.name}: {fact.value}" for fact in earlier.charter.spec.facts] if earlier.charter.spec else []
    opening = f"The job before this one ({earlier.state}): {earlier.charter.goal}"
    story = [opening, *known, result_of(record) or "", *done]
    theirs = blobs.load_documents(store, earlier.id)
    documents = {
        "instructions": theirs.get("instructions", ""),
        "earlier": "\n".join([*story, theirs.get("earlier", "")]),
    }
    source, clone = earlier.source, around(workspace)
    if clone and source.head and clone.prefix == source.prefix and clone.resolve(f"{source.head}^{{commit}}"):
        source = source.model_copy(update={"path": str(workspace)})  # it may be another clone of the project
    with changes.repository(store, earlier) as commits:
        return Start(source, earlier.base, earlier.head, commits.files(earlier.head), documents=documents)
