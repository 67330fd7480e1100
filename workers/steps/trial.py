"""Tries a setup and checks on the untouched workspace, and says what keeps them from running."""

import re
import shlex
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from posixpath import basename

from tierwork.config.errors import TierworkError
from tierwork.orchestrator.plans.programs import programs
from tierwork.orchestrator.plans.schema import SubtaskSpec
from tierwork.routing.project.check_files import has_tests
from tierwork.routing.project.missing import (
    NOT_FOUND,
    Missing,
    Need,
    Project,
    awaits_the_task,
    missing_dependency,
    missing_program,
)
from tierwork.routing.project.packages import package_of
from tierwork.routing.project.paths import is_a, matches
from tierwork.routing.project.project_commands import sources
from tierwork.workers.runtime import checks
from tierwork.workers.runtime.checks import Run
from tierwork.workers.runtime.context import TaskContext
from tierwork.workers.runtime.workdir import Workdir
from tierwork.workers.sandbox.sandbox import CommandResult
from tierwork.workers.steps.find_commands import CommandFinder


@dataclass(frozen=True)
class Trial:
    context: TaskContext  # it has the setup and the checks that were tried
    setup_failure: CommandResult | None = None
    awaited: str | None = None  # the file that the failed setup needs, and that the plan has yet to write
    fault: str | None = None  # a tool that could not be installed, or a service that does not start
    runs: list[Run] = field(default_factory=list)
    missing: dict[str, Missing] = field(default_factory=dict)  # by the check that cannot run without it
    awaiting_task: Collection[str] = ()  # the checks that fail for lack of the code that is to be written

    @property
    def failures(self) -> list[Run]:
        return [run for run in self.runs if run.failed]

    @property
    def why_no_test_passes(self) -> str | None:
        """Of a project that has tests, or of a package that the task is likely to change."""
        if self.fault:
            return self.fault
        commands, files = self.context.commands, self.context.cache.repository.files(self.context.job.baseline)
        groups = {"": self.runs}
        for package in (one for one in commands.packages if one.path in commands.expected):
            groups[f"{package.path}/"] = [run for run in self.runs if package_of([package], run.command)]
        for folder, runs in groups.items():
            cause = checks.no_test_passes(runs, [*commands.user_checks, *self.awaiting_task], self.missing)
            if cause and has_tests(path for path in files if path.startswith(folder)):
                return cause
        return None

    @property
    def obstacles(self) -> int:
        return sum(one.need != Need.UNCLEAR for one in self.missing.values())


def try_commands(context: TaskContext, specs: Sequence[SubtaskSpec], also_run: Sequence[str] = ()) -> Trial:
    """Of the subtasks' checks, only those in `also_run` are run. For the others, their programs are looked for."""
    own = {check: programs([check]) for spec in specs for check in spec.all_checks}
    context = context.trying(
        CommandFinder(context).with_tools(context.commands, [*own, *(one.run or "" for one in specs)])
    )
    job, commands = context.job, context.commands
    writers = [spec for spec in specs if job.role(spec).writes]
    try:
        with Workdir(context, "check", job.baseline) as workdir:
            if failed := checks.set_up(workdir):
                files = context.cache.repository.files(job.baseline)
                return Trial(context, failed, _awaited(writers, files, f"{commands.setup} {failed.output}"))
            absent = _absent(workdir, set().union(*own.values()))
    except TierworkError as error:
        if error.code not in ("no-tool", "no-service"):
            raise
        return Trial(context, fault=str(error))
    missing = {check: Missing(name, Need.PROGRAM) for check, names in own.items() for name in sorted(names & absent)}
    # The other packages are run on the baseline only if the change turns out to affect them.
    declared = [path for spec in writers for path in spec.outputs] if all(spec.outputs for spec in writers) else []
    later = commands.unaffected_by(declared or commands.expected)
    due = [check for check in (*commands.all_checks, *also_run) if check not in later]
    with context.worker.providers.loading():  # an install keeps every core busy, and most checks only one
        runs = checks.run_checks(context, job.baseline, due, repeat_failures=False)
    failures = [run for run in runs if run.failed]
    project = _project(context, writers) if failures and job.request.task else None
    for failure in failures:
        result = failure.result
        name = missing_program(result.exit_code, result.output)
        if name and (result.exit_code == NOT_FOUND or project):
            # Only the shell's own verdict ends a job: under make, a person's check may be red for the task to fix.
            is_sure = result.exit_code == NOT_FOUND or failure.command not in commands.user_checks
            missing[failure.command] = Missing(name, Need.PROGRAM if is_sure else Need.UNCLEAR)
        elif project and (dependency := missing_dependency(result.output, project)):
            missing[failure.command] = dependency
    # The plan may be about to add it to a manifest. But the project's own checks should run as the project is.
    installs = commands.setup and any(is_a("manifests", path) for spec in writers for path in spec.outputs)
    merged = set(context.cache.repository.files(job.start) if job.starting_merge and missing else ())
    lacking = {
        check: one
        for check, one in missing.items()
        if (check in commands.project_checks or not installs) and not _may_be_written(one, writers)
        if not ("/" in one.name and one.name.removeprefix("./") in merged)  # a script that an update's merge brings
    }
    red = (run for run in failures if run.command not in lacking)
    awaiting = [run.command for run in red if project and awaits_the_task(run.result.full_output, project)]
    return Trial(context, runs=runs, missing=lacking, awaiting_task=awaiting)


def _project(context: TaskContext, writers: Sequence[SubtaskSpec]) -> Project:
    job, repository = context.job, context.cache.repository
    files = repository.files(job.baseline, with_submodules=True)
    return Project(
        files,
        outputs=[path for spec in writers for path in spec.outputs],
        manifests="".join(repository.text(job.baseline, path) for path in sources(files) if is_a("manifests", path)),
        task="\n".join([job.request.task, *(spec.brief for spec in writers)]),
    )


def _awaited(writers: Sequence[SubtaskSpec], files: Sequence[str], failure: str) -> str | None:
    """The output for lack of which the setup may have failed: one that it names, or the project's first manifest."""
    words, bare = set(re.findall(r"[\w.-]*\w", failure)), not any(is_a("manifests", path) for path in files)
    new = sorted({path for spec in writers for path in spec.outputs} - set(files))
    named = (path for path in new if "." in path and basename(path) in words)
    return next(named, None) or next((path for path in new if bare and is_a("manifests", path)), None)


def _absent(workdir: Workdir, names: set[str]) -> set[str]:
    """The same command tries the services, since each start of them takes time."""
    if not names and not workdir.context.environment.services:
        return set()
    probe = f'for name in {shlex.join(sorted(names))}; do command -v "$name" >/dev/null || echo "$name"; done'
    return names.intersection(workdir.try_services(probe).split())


def _may_be_written(missing: Missing, writers: Sequence[SubtaskSpec]) -> bool:
    """Whether this is a script that the plan may yet create, rather than a program that would be found on PATH."""
    path = missing.name.removeprefix("./")
    if missing.need == Need.DEPENDENCY or path.startswith("/") or is_a("caches", path):
        return False
    if any(basename(output) == basename(path) for spec in writers for output in spec.outputs):
        return True
    if not re.search(r"/|\.[a-z]{1,3}$", missing.name):
        return False
    return any(not spec.outputs or matches(path, spec.outputs) for spec in writers)
