"""Runs a check, and reads the result of each test in it."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

from tierwork.config.secrets import redact
from tierwork.routing.project.check_output import plain_lines
from tierwork.routing.project.paths import matches
from tierwork.routing.project.runners import jest, junit, printed, pytest
from tierwork.routing.project.runners.tally import all_runs, one_run
from tierwork.routing.project.suite_results import SuiteResults
from tierwork.workers.runtime import report_requests
from tierwork.workers.runtime.report_files import read_all, written_since
from tierwork.workers.runtime.workdir import Workdir
from tierwork.workers.sandbox.sandbox import CommandResult, Listener

MOST_READ = 128 * 2**20  # bytes of output
_CHUNK = 2**20
_MAVEN_AND_GRADLE = (
    "**/surefire-reports/TEST-*.xml",
    "**/failsafe-reports/TEST-*.xml",
    "**/test-results/**/TEST-*.xml",
)


def run_check(workdir: Workdir, command: str) -> tuple[CommandResult, SuiteResults | None]:
    """As `workdir.run`. The results are None if no runner reported anything, and empty if one ran no test."""
    checkout, tmp = workdir.checkout.path.resolve(), workdir.temp.resolve() / "tmp"
    with suppress(FileExistsError):
        tmp.mkdir()
    if tmp.is_symlink() or not tmp.is_dir():  # an earlier command's doing
        return workdir.run(command), None
    with tempfile.TemporaryFile() as log:
        folder = Path(tempfile.mkdtemp(prefix=".reports-", dir=tmp))  # `rm -rf /tmp/*` spares it
        report_requests.install(folder)
        start = folder.stat().st_ctime_ns

        def keep(lines: bytes) -> bytes:
            if log.tell() < MOST_READ:
                log.write(lines)
            return report_requests.as_unasked(lines)

        listener = Listener(lambda seen, present: report_requests.variables(seen / folder.name, present), keep)
        result = workdir.run(command, listener=listener)
        runs = _asked_or_printed(list(written_since(folder, start)), log)
    globs = [*_MAVEN_AND_GRADLE, *workdir.context.job.settings.test_reports]
    reports = (path for path in written_since(checkout, start) if matches(str(path.relative_to(checkout)), globs))
    runs += read_all(reports, junit.from_report)
    return result, _portable(all_runs(runs), workdir.visible_path) if runs else None


def _asked_or_printed(files: Sequence[Path], log: IO[bytes]) -> list[SuiteResults]:
    def lines() -> Iterator[str]:
        log.seek(0)
        while chunk := log.read(_CHUNK):
            yield from plain_lines((chunk + log.readline(_CHUNK)).decode(errors="replace").removesuffix("\n"))

    of_pytest = read_all((path for path in files if path.suffix == ".pytest"), pytest.from_report)
    of_jest = read_all((path for path in files if path.suffix == ".json"), jest.from_report)
    return [*of_pytest, *of_jest, *printed.runs_in(lines, of_pytest, of_jest)]


def _portable(run: SuiteResults, checkout: Path) -> SuiteResults:
    """Its names without the checkout's place, secrets, or characters that a database refuses."""
    names = "\0".join(name.replace("\0", "?") for name in run.tests).replace(f"{checkout}/", "")
    clean = redact(names.encode(errors="replace").decode()).split("\0")
    return one_run(zip(clean, run.tests.values(), strict=False), run.unnamed_passed, run.unnamed_skipped)
