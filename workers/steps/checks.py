"""Runs checks, each in a fresh checkout of one commit, and keeps the evidence."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from tierwork.orchestrator.store import steps
from tierwork.orchestrator.store.outcomes import Shortfall
from tierwork.workers.runtime.context import Assignment
from tierwork.workers.runtime.workdir import Bench, describe
from tierwork.workers.sandbox.sandbox import Result

AT_ONCE = 4


@dataclass(frozen=True)
class Failure:
    command: str
    result: Result
    in_setup: bool = False

    def __str__(self) -> str:
        return f"$ {self.command}\n{'The setup before it failed: ' * self.in_setup}{describe(self.result)}"


def run_checks(assignment: Assignment, commit: str, commands: Iterable[str]) -> list[Failure]:
    """Each distinct command runs once. No check sees what another, or an agent, left behind."""

    def check(command: str) -> Failure | None:
        assignment.pause()
        with Bench(assignment, "check", commit) as bench:
            if failed := set_up(bench):
                return Failure(command, failed, in_setup=True)
            result = bench.run(command)
            record(bench, "check", command, result)
        return Failure(command, result) if result.exit_code else None

    with ThreadPoolExecutor(AT_ONCE) as pool:
        return [failure for failure in pool.map(check, dict.fromkeys(commands)) if failure]


def set_up(bench: Bench) -> Result | None:
    """The result of the plan's `setup`, if it failed."""
    result = bench.set_up()
    if not result or not result.exit_code:
        return None
    record(bench, "setup", str(bench.assignment.job.charter.setup), result)
    return result


def record(bench: Bench, kind: str, command: str, result: Result) -> None:
    how = "timed out" if result.timed_out else f"failed with {result.exit_code}" if result.exit_code else "passed"
    steps.record_evidence(
        bench.assignment.lease,
        kind,
        f"`{command}` {how} in {result.seconds:.1f} s",
        command=command,
        exit_code=result.exit_code,
        seconds=round(result.seconds, 3),
        output=result.output,
        commit=bench.commit,
        tree=bench.checkout.repository.tree(bench.commit),  # delivery gives the commit a new id, but keeps its tree
    )


def shortfall(failures: Sequence[Failure], kind: str = "check") -> Shortfall:
    named = ", ".join(f"`{failure.command}`" for failure in failures[:3])
    more = f" and {len(failures) - 3} more" * (len(failures) > 3)
    headline = f"The {kind}{'s' * (len(failures) > 1)} {named}{more} failed."
    return Shortfall(headline, "\n\n".join(map(str, failures[:4])))
