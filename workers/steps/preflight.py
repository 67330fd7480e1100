"""Before any writer is paid: does the plan's setup work, and can its checks run at all?"""

import re
import shlex
from collections.abc import Sequence
from posixpath import basename

from tierwork.orchestrator.plans.programs import programs
from tierwork.orchestrator.plans.schema import SubtaskSpec
from tierwork.orchestrator.store import queries, steps
from tierwork.orchestrator.store.outcomes import StepResult
from tierwork.routing.paths import is_a, matches
from tierwork.workers.runtime.context import TaskContext
from tierwork.workers.runtime.workdir import Workdir, describe
from tierwork.workers.steps import checks

NOT_FOUND = 127
_MISSING = re.compile(r"([^\s:'\u2018\u2019]+)['\u2019]?: (?:command not found|not found|No such file or directory)")


def preflight(context: TaskContext) -> StepResult:
    job, lease = context.job, context.lease
    specs = [subtask.spec for subtask in queries.subtasks(lease.store, job.id)]
    writers = [spec for spec in specs if job.role(spec).writes]
    installs = bool(job.plan_settings.setup) and any(
        is_a("manifests", path) for spec in writers for path in spec.outputs
    )
    with Workdir(context, "check", job.head) as workdir:
        if failed := checks.set_up(workdir):
            if awaited := _awaited(
                writers, context.cache.repository.files(job.head), f"{job.plan_settings.setup} {failed.output}"
            ):
                return steps.finish(lease, f"The setup needs {awaited}, which the plan has yet to write.")
            return steps.fail(
                lease,
                f"the setup `{job.plan_settings.setup}` fails on the untouched workspace:\n{describe(failed)[-1500:]}",
            )
        missing = _absent(workdir, programs(check for spec in specs for check in (*spec.checks, *spec.interim_checks)))
    failures = checks.run_checks(context, job.head, job.plan_settings.checks)
    for failure in failures:
        if failure.result.exit_code == NOT_FOUND:
            missing += _MISSING.findall(failure.result.output)[-1:]
    if lacking := [name for name in missing if not installs and not _may_be_written(name, writers)]:
        advice = "Install it where the workers run, or in the plan's `setup`."
        return steps.fail(lease, f"the checks need the program {', '.join(lacking)}, which is missing. {advice}")
    if not failures:
        return steps.finish(lease, "The setup and the checks work.")
    outputs = "\n\n".join(f"$ {failure.command}\n{describe(failure.result)[-1200:]}" for failure in failures[:3])
    summary = f"Before any change: {checks.rejection(failures).headline}"
    return steps.finish_with_failures(
        lease,
        summary,
        [failure.command for failure in failures],
        f"These failed before the job changed anything:\n{outputs}",
    )


def _awaited(writers: Sequence[SubtaskSpec], files: Sequence[str], failure: str) -> str | None:
    """The output for lack of which the setup may have failed: one that it names, or the project's first manifest."""
    words, bare = set(re.findall(r"[\w.-]*\w", failure)), not any(is_a("manifests", path) for path in files)
    new = sorted({path for spec in writers for path in spec.outputs} - set(files))
    named = (path for path in new if "." in path and basename(path) in words)
    return next(named, None) or next((path for path in new if bare and is_a("manifests", path)), None)


def _absent(workdir: Workdir, names: set[str]) -> list[str]:
    probe = f'for name in {shlex.join(sorted(names))}; do command -v "$name" >/dev/null || echo "$name"; done'
    return [name for name in workdir.run(probe).output.split() if name in names] if names else []


def _may_be_written(name: str, writers: Sequence[SubtaskSpec]) -> bool:
    """Whether this is a script that the plan may yet create, rather than a program that would be found on PATH."""
    path = name.removeprefix("./")
    if path.startswith("/") or is_a("caches", path):
        return False
    if any(basename(output) == basename(path) for spec in writers for output in spec.outputs):
        return True
    if not re.search(r"/|\.[a-z]{1,3}$", name):
        return False
    return any(not spec.outputs or matches(path, spec.outputs) for spec in writers)
