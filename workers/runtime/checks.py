"""Runs checks, each in a fresh checkout of one commit, and keeps the evidence."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from tierwork.orchestrator.engine import check_runs
from tierwork.orchestrator.engine.outcomes import Rejection
from tierwork.orchestrator.model.evidence import CheckResult
from tierwork.orchestrator.model.states import EventKind
from tierwork.orchestrator.store.tables import CheckRun
from tierwork.routing.project.check_output import doubt_about_pass, summaries, without_repeats
from tierwork.workers.runtime.context import TaskContext
from tierwork.workers.runtime.workdir import Workdir, describe, event_data, event_text, needs_slot
from tierwork.workers.sandbox.launch import shorten
from tierwork.workers.sandbox.sandbox import CommandResult

AT_ONCE = 4
MOST_DESCRIBED = 4
TAIL_OF_A_PASS = 2_000  # characters


@dataclass(frozen=True)
class Failure:
    command: str
    result: CommandResult
    in_setup: bool = False

    def __str__(self) -> str:
        preface = "The setup before it failed:\n" if self.in_setup else ""
        return f"$ {self.command}\n{preface}{describe(self.result)}"


def run_checks(
    context: TaskContext,
    commit: str,
    commands: Iterable[str],
    *,
    kind: EventKind = EventKind.CHECK,
    repeat_failures: bool = True,
    final: bool = False,
) -> list[Failure]:
    """Each distinct command runs once, unless it has passed on the same files before.

    No check sees what another, or an agent, left behind. With `final`, none counts on a build that may be stale.
    """
    setup = context.commands.setup

    def check(command: str) -> Failure | None:
        context.pause()
        tree = context.cache.repository.tree(commit)
        earlier = check_runs.latest(context.lease.store, context.job, tree, setup, command, final=final)
        if earlier and not (earlier.exit_code and repeat_failures):
            result, key, reused = _as_result(earlier), earlier.key, True
        else:
            with Workdir(context, "check", commit) as workdir:
                if failed := set_up(workdir, final=final):
                    return Failure(command, failed, in_setup=True)
                result, reused = workdir.run(command), False
                key = check_runs.key(context.job, setup, command, final=workdir.suits_final_checks)
        run = CheckRun(
            job_id=context.job.id,
            tree=tree,
            key=key,
            exit_code=result.exit_code,
            seconds=result.seconds,
            timed_out=result.timed_out,
            output=result.full_output if reused else _to_store(result),
        )
        data = event_data(command, result, commit, tree) | {"reused": reused}
        check_runs.save(context.lease, run, kind, event_text(command, result, reused=reused), data)
        return Failure(command, result) if result.exit_code else None

    # Where each checkout needs a `setup` of its own, checks take turns, so that they can share one.
    with ThreadPoolExecutor(1 if needs_slot(context) else AT_ONCE) as pool:
        return [failure for failure in pool.map(check, dict.fromkeys(commands)) if failure]


def results(commands: Iterable[str], failures: Sequence[Failure]) -> dict[str, CheckResult]:
    """What `run_checks` came to, as evidence. A check that the setup kept from running has shown nothing."""
    codes = dict.fromkeys(commands, 0) | {failure.command: failure.result.exit_code for failure in failures}
    unrun = [failure.command for failure in failures if failure.in_setup]
    return {command: CheckResult(exit_code=code) for command, code in codes.items() if command not in unrun}


def earlier_result(context: TaskContext, commit: str, command: str) -> CommandResult | None:
    """What the check came to when it last ran on these files."""
    tree = context.cache.repository.tree(commit)
    run = check_runs.latest(context.lease.store, context.job, tree, context.commands.setup, command)
    return _as_result(run) if run else None


def _as_result(run: CheckRun) -> CommandResult:
    output = shorten(run.output, len(run.output.encode()))
    return CommandResult(run.exit_code, output, run.seconds, run.timed_out, run.output)


def doubtful_passes(context: TaskContext, commit: str, commands: Iterable[str]) -> list[str]:
    """A red flag for each of these checks that passed on `commit` without showing that its tests did."""
    flags = []
    for command in dict.fromkeys(commands):
        now, before = (earlier_result(context, one, command) for one in (commit, context.job.start))
        if now and (doubt := doubt_about_pass(command, now.full_output, before.full_output if before else "")):
            flags.append(doubt)
    return flags


def _to_store(result: CommandResult) -> str:
    """Of a pass, only the end is kept, and the test runners' totals wherever they were."""
    if result.exit_code:
        return result.full_output
    tail = result.full_output[-TAIL_OF_A_PASS:]
    in_tail = summaries(tail)
    return "\n".join([*(total for total in summaries(result.full_output) if total not in in_tail), tail])


def set_up(workdir: Workdir, *, final: bool = False) -> CommandResult | None:
    """The result of the plan's `setup`, if it failed."""
    result = workdir.set_up(final=final)
    return result if result and result.exit_code else None


def rejection(failures: Sequence[Failure], kind: str = "check") -> Rejection:
    named = ", ".join(f"`{failure.command}`" for failure in failures[:3])
    more = f" and {len(failures) - 3} more" if len(failures) > 3 else ""
    headline = f"The {kind}{'s' if len(failures) > 1 else ''} {named}{more} failed."
    return Rejection(headline, describe_failures(failures))


def describe_failures(failures: Sequence[Failure]) -> str:
    """For a brief: each command with its failing tests and their causes. What two of them share is shown once."""
    text = ""
    for failure in failures[:MOST_DESCRIBED]:
        text += f"{without_repeats(str(failure), text)}\n\n"
    if others := failures[MOST_DESCRIBED:]:
        text += f"These failed too: {', '.join(f'`{failure.command}`' for failure in others)}"
    return text.rstrip()
