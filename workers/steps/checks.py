"""Runs checks, each in a fresh checkout of one commit, and keeps the evidence."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from tierwork.orchestrator.domain.states import EventKind
from tierwork.orchestrator.store import steps
from tierwork.orchestrator.store.outcomes import Rejection
from tierwork.workers.runtime.context import TaskContext
from tierwork.workers.runtime.workdir import Workdir, describe
from tierwork.workers.sandbox.sandbox import CommandResult

AT_ONCE = 4


@dataclass(frozen=True)
class Failure:
    command: str
    result: CommandResult
    in_setup: bool = False

    def __str__(self) -> str:
        return f"$ {self.command}\n{'The setup before it failed: ' if self.in_setup else ''}{describe(self.result)}"


def run_checks(context: TaskContext, commit: str, commands: Iterable[str]) -> list[Failure]:
    """Each distinct command runs once. No check sees what another, or an agent, left behind."""

    def check(command: str) -> Failure | None:
        context.pause()
        with Workdir(context, "check", commit) as workdir:
            if failed := set_up(workdir):
                return Failure(command, failed, in_setup=True)
            result = workdir.run(command)
            record(workdir, EventKind.CHECK, command, result)
        return Failure(command, result) if result.exit_code else None

    with ThreadPoolExecutor(AT_ONCE) as pool:
        return [failure for failure in pool.map(check, dict.fromkeys(commands)) if failure]


def set_up(workdir: Workdir) -> CommandResult | None:
    """The result of the plan's `setup`, if it failed."""
    result = workdir.set_up()
    if not result or not result.exit_code:
        return None
    record(workdir, EventKind.SETUP, str(workdir.context.job.plan_settings.setup), result)
    return result


def record(workdir: Workdir, kind: EventKind, command: str, result: CommandResult) -> None:
    how = "timed out" if result.timed_out else f"failed with {result.exit_code}" if result.exit_code else "passed"
    steps.record_evidence(
        workdir.context.lease,
        kind,
        f"`{command}` {how} in {result.seconds:.1f} s",
        command=command,
        exit_code=result.exit_code,
        seconds=round(result.seconds, 3),
        output=result.output,
        commit=workdir.commit,
        tree=workdir.checkout.repository.tree(workdir.commit),  # delivery gives the commit a new id, but keeps its tree
    )


def rejection(failures: Sequence[Failure], kind: str = "check") -> Rejection:
    named = ", ".join(f"`{failure.command}`" for failure in failures[:3])
    more = f" and {len(failures) - 3} more" if len(failures) > 3 else ""
    headline = f"The {kind}{'s' if len(failures) > 1 else ''} {named}{more} failed."
    return Rejection(headline, "\n\n".join(map(str, failures[:4])))
