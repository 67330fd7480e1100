"""A job's output folder: where it goes, and how it is written without harm to what else is there."""

import logging
import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

from tierwork.config.errors import TierworkError
from tierwork.config.files import home
from tierwork.config.settings import JobSettings
from tierwork.orchestrator.engine import jobs
from tierwork.orchestrator.plans.files import dump_plan, read_plan
from tierwork.orchestrator.reports import pages
from tierwork.orchestrator.store import queries
from tierwork.orchestrator.store.tables import Job
from tierwork.orchestrator.store.transactions import Store

log = logging.getLogger(__name__)
PLAN = "plan.yaml"
LARGE_PLAN = 1000  # subtasks; their YAML takes as long as all other files together, and nobody edits it at the end
_PLAN_AS_WRITTEN = ".tierwork-plan"  # to tell a person's edits from a change of the stored plan
_OWN_FILES = ".tierwork-files"


def writable(folder: str, settings: JobSettings, warnings: list[str]) -> str:
    """That folder; or, if it cannot be written, what `output_error_policy` makes of that."""
    nearest = next(path for path in (Path(folder), *Path(folder).parents) if os.path.lexists(path))
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        problem = f"Cannot write the output folder {folder}: {error.strerror}."
        if settings.output_error_policy == "abort":
            raise TierworkError("output-folder", f"{problem} Name another with --output-dir.") from error
        folder = tempfile.mkdtemp(prefix="tierwork-output-")
        warnings.append(f"{problem} Using {folder} instead.")
    return folder


def render(store: Store, job_id: str) -> None:
    """Writes the folder anew from the database. If it has to go elsewhere, the job records where, and why."""
    view = queries.job_view(store, job_id)
    job, files = view.job, pages.contents(store, view)
    plan = None if job.ended_at and len(view.subtasks) > LARGE_PLAN else view.plan
    plan_text = dump_plan(plan).encode() if plan else None
    folder, why = Path(job.request.destination.output_dir), None
    try:
        if foreign := _foreign(folder):
            folder, why = folder / f"tierwork-{job.id}", f"{folder / foreign[0]} is not Tierwork's to replace."
        _write(folder, files, plan_text)
    except OSError as error:
        why = f"Cannot write the output folder {folder}: {error.strerror}."
        _write(folder := _fallback(store, job, why), files, plan_text)
    if why:
        log.warning("%s", warning := f"{why} Using {folder} instead.")
        jobs.move_output(store, job.id, str(folder), warning)


def edited_plan(folder: str) -> Path | None:
    """The folder's plan.yaml, if a person has changed more than its comments and layout."""
    file, written = Path(folder, PLAN), Path(folder, _PLAN_AS_WRITTEN)
    if not (os.path.isfile(file) and os.path.isfile(written)):
        return None
    with suppress(TierworkError, OSError):
        if file.read_bytes() == written.read_bytes() or read_plan(file).model_dump() == read_plan(written).model_dump():
            return None
    return file


def _fallback(store: Store, job: Job, problem: str) -> Path:
    folder, own = Path(job.request.destination.output_dir), home() / "jobs" / job.id
    if folder != own and folder.parts[-2:] == own.parts[-2:]:  # the default folder of another machine
        return own
    if "use-temp" in (job.settings.output_error_policy, store.settings.job.output_error_policy):
        return Path(tempfile.mkdtemp(prefix="tierwork-output-"))
    stands = f"Job {job.id} is unharmed ({job.state})" + (f", and its branch is {job.branch}" if job.branch else "")
    way_out = f"Fix the folder, or set TIERWORK_JOB__OUTPUT_ERROR_POLICY=use-temp; then: tierwork wait {job.id}"
    raise TierworkError("output-folder", f"{problem} {stands}. {way_out}")


def _foreign(folder: Path) -> list[str]:
    """Files that have one of our names, but that no job wrote."""
    present = [name for name in (PLAN, *pages.NAMES) if os.path.lexists(folder / name)]
    own = _own(folder)  # read second, because another process writes it first
    return [name for name in present if name not in own]


def _own(folder: Path) -> list[str]:
    return _read(folder / _OWN_FILES).decode(errors="replace").split()


def _write(folder: Path, files: dict[str, bytes], plan: bytes | None) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    own = _own(folder)
    for stale in set(pages.NAMES).intersection(own).difference(files):  # an earlier job's
        (folder / stale).unlink(missing_ok=True)
    names = [*files, PLAN] if plan or PLAN in own else list(files)
    _replace(folder / _OWN_FILES, "\n".join(names).encode())
    for name, content in files.items():
        _replace(folder / name, content)
    if plan:
        _write_plan(folder, plan)


def _write_plan(folder: Path, plan: bytes) -> None:
    """A person's edits stay until the stored plan changes, and then they are put aside."""
    found, written = _read(folder / PLAN), _read(folder / _PLAN_AS_WRITTEN)
    if found and plan == written:
        return
    if found not in (b"", written, plan):
        _replace(folder / f"plan.edited-{secrets.token_hex(3)}.yaml", found)
    _replace(folder / PLAN, plan)
    _replace(folder / _PLAN_AS_WRITTEN, plan)


def _read(file: Path) -> bytes:
    return file.read_bytes() if file.exists() else b""


def _replace(file: Path, content: bytes) -> None:
    """No reader ever sees half a file."""
    draft = file.with_name(f".tierwork-{secrets.token_hex(8)}")
    try:
        draft.write_bytes(content)
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)
