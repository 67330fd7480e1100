"""The files that a job begins with: a snapshot of the workspace, or the result of an earlier job."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tierwork.config.errors import TierworkError
from tierwork.config.files import home, operator_file
from tierwork.config.settings import JobSettings
from tierwork.orchestrator.briefs import instructions
from tierwork.orchestrator.delivery import branches
from tierwork.orchestrator.git import snapshot
from tierwork.orchestrator.git.branch_snapshot import has_files
from tierwork.orchestrator.git.clone import Clone, around
from tierwork.orchestrator.git.history import recent_subjects
from tierwork.orchestrator.git.packs import Pack
from tierwork.orchestrator.git.repository import Repository
from tierwork.orchestrator.git.snapshot import Source
from tierwork.orchestrator.intake import follow_up
from tierwork.orchestrator.store import job_commits
from tierwork.orchestrator.store.tables import Job
from tierwork.orchestrator.store.transactions import Store


@dataclass
class StartingFiles:
    source: Source
    base: str
    head: str
    paths: Sequence[str]
    packs: Sequence[Pack] = ()
    documents: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    commits: Sequence[Pack] = ()  # those from `base` to `head` that no earlier job has stored
    images: dict[str, bytes] = field(default_factory=dict)  # the issue's


def from_workspace(store: Store, workspace: Path, output_dir: Path, history: int) -> StartingFiles:
    database = [Path(f"{store.engine.url.database}{end}") for end in ("", "-wal", "-shm")] if store.is_sqlite else []
    taken = snapshot.take(workspace, exclude=[home(), operator_file(), output_dir, *database], history=history)
    commit, documents = taken.pack.commit, instructions.collect(workspace, taken.files)
    if history and taken.source.head and (clone := around(workspace)):
        documents["log"] = recent_subjects(clone, taken.source.head, history)
    return StartingFiles(taken.source, commit, commit, taken.files, [*taken.packs.values()], documents, taken.warnings)


def from_job(store: Store, earlier: Job, workspace: Path, settings: JobSettings) -> StartingFiles:
    if earlier.has_conflicts:
        way_out = f"Try again with `tierwork update {earlier.id} --onto REF`."
        raise TierworkError("wrong-state", f"Job {earlier.id} ended with conflicts that it had not resolved. {way_out}")
    documents = follow_up.documents(store, earlier)
    source, clone = branches.source_for_delivery(store, earlier), around(workspace)
    if clone and source.head and clone.prefix == source.prefix and clone.resolve(f"{source.head}^{{commit}}"):
        source = source.model_copy(update={"path": str(workspace)})  # it may be another clone of the project
    if source.history and "history" in settings.model_fields_set and settings.history < source.history.commits:
        source = source.model_copy(update={"history": None})  # a stored history cannot be shortened
    with job_commits.repository(store, earlier) as commits:
        warnings = _moved_on(earlier, source, commits)
        return StartingFiles(source, earlier.base, earlier.head, commits.files(earlier.head), (), documents, warnings)


def _moved_on(earlier: Job, source: Source, commits: Repository) -> list[str]:
    """Warnings about the commits that a follow-up will not see, since it starts from the earlier job's result."""
    clone = around(Path(source.path)) if source.is_repository and Path(source.path).is_dir() else None
    if not clone or not source.head or not clone.resolve(f"{source.head}^{{commit}}"):
        return []
    tip = clone.resolve(f"refs/heads/{earlier.branch}") if earlier.branch else None
    result, warnings = commits.entries(commits.as_committed(earlier.head)), []
    unseen = f"has moved on since job {earlier.id}, and this job will not see the new commits."
    if tip and not has_files(clone, tip, result):
        warnings.append(f'The branch {earlier.branch} {unseen} To build on them: tierwork update {earlier.id} "TEXT"')
    if head := clone.resolve("HEAD"):
        seen = [source.head, tip, source.merge and source.merge.onto]
        is_seen = any(clone.is_ancestor(head, one) for one in seen if one)
        if not is_seen and not has_files(clone, head, result):
            way_out = f' To merge them: tierwork update {earlier.id} "TEXT" --onto HEAD' if tip else ""
            warnings.append(f"HEAD {unseen}{way_out}")
    return warnings


def began_with_uncommitted_changes(store: Store, job: Job, clone: Clone) -> bool:
    if not (head := job.source.head) or not clone.resolve(f"{head}^{{commit}}"):
        return not head  # with a head that is not here, the delivery says so and pushes nothing
    with job_commits.repository(store, job) as commits:
        return commits.tree(commits.as_committed(job.base)) != clone.resolve(f"{head}:{job.source.prefix}")
