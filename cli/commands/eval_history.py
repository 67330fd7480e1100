"""The command that measures policies on a repository's own commits."""

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, get_args

from typer import Option

from tierwork.cli import terminal
from tierwork.cli.app import Command, Json, open_store
from tierwork.cli.commands.route import evaluate
from tierwork.cli.foreground import INTERRUPTED, interrupt_on_signals
from tierwork.config.errors import TierworkError
from tierwork.config.schema import QUEUES, TIERS
from tierwork.config.text import counted, dollars
from tierwork.orchestrator.client import connect
from tierwork.orchestrator.evaluation.history import Evaluation
from tierwork.orchestrator.evaluation.jobs import Commands
from tierwork.orchestrator.store import fleet
from tierwork.orchestrator.store.transactions import Store
from tierwork.routing import comparison
from tierwork.routing.comparison import Interval, Score
from tierwork.routing.ladder import Policy

POLICIES = (*get_args(Policy), *TIERS)


@evaluate.command(cls=Command)
def history(
    budget: Annotated[float, Option(metavar="USD", help="The most that the whole evaluation may cost.")],
    tasks: Annotated[int, Option(metavar="N", min=1, help="How many commits to make tasks of.")] = 20,
    policy: Annotated[
        list[str] | None,
        Option(metavar="P", help="balanced, thorough or a tier alone. Repeatable; by default balanced and high."),
    ] = None,
    setup: Annotated[str | None, Option(metavar="CMD", help="Installs dependencies in each checkout.")] = None,
    check: Annotated[list[str] | None, Option(metavar="CMD", help="Runs the tests. Repeatable.")] = None,
    workspace: Annotated[Path, Option(metavar="DIR", help="A git repository.")] = Path(),
    json: Json = False,
) -> int:
    """Redo recent commits as jobs, and judge each policy by those commits' tests."""
    policies = list(dict.fromkeys(name.strip().lower() for name in policy or ("balanced", "high")))
    if unknown := [name for name in policies if name not in POLICIES]:
        raise TierworkError("invalid-option", f"There is no policy {unknown[0]!r}. They are: {', '.join(POLICIES)}.")
    if not 0 < budget < math.inf:
        raise TierworkError("invalid-option", f"--budget must be an amount above 0, not {budget:g}.")
    if not all(command.strip() for command in check or ()):
        raise TierworkError("invalid-option", "A --check is empty. Give the command that runs the tests.")
    store = open_store()
    evaluation = Evaluation(store, workspace.expanduser().resolve(), Commands(setup, check or []), budget, _progress)
    if evaluation.settings.network:
        terminal.warn("Warning: `network` is on, so an agent could fetch later commits from wherever you publish them.")
    interrupt_on_signals()
    try:
        with _workers(store, evaluation.settings.batch_size):
            terminal.say(f"Looking for {counted(tasks, 'commit')} with tests that fail before and pass after (free).")
            evaluation.choose_tasks(tasks)
            found = counted(len(evaluation.tasks), "task")
            terminal.say(f"Running {found} with {', '.join(policies)}, for at most {dollars(budget)} in all.")
            evaluation.run(policies)
    except KeyboardInterrupt:
        on_fleet = " The fleet finishes the jobs that it has." if store.settings.broker_url else ""
        evaluation.stopped = f"Interrupted.{on_fleet} Run the same command to go on; nothing is paid twice."
        _report(evaluation, policies)
        return INTERRUPTED
    _report(evaluation, policies)
    return 1 if evaluation.stopped else 0


def _progress(line: str) -> None:
    terminal.say(f"  {terminal.one_line(line, 240)}")


def _workers(store: Store, slots: int) -> ExitStack:
    """The fleet if there is one, and else a worker in this process."""
    if store.settings.broker_url:
        connect(store).check()
        if unserved := set(QUEUES) - {queue for worker in fleet.workers(store) for queue in worker.queues}:
            terminal.warn(f"Warning: jobs may wait for a worker: tierwork worker --queue {','.join(sorted(unserved))}")
        return ExitStack()
    if store.settings.sandbox.mode == "none" and not store.settings.sandbox.wrapper:
        message = "Without a sandbox, agents could read the tests that judge them. Set sandbox.mode to auto."
        raise TierworkError("invalid-settings", message)
    from tierwork.workers.worker import Worker  # it loads Celery

    store.runner = fleet.this_run()
    return Worker(store, QUEUES, slots)


def _report(evaluation: Evaluation, policies: Sequence[str]) -> None:
    complete = [task for task in evaluation.tasks if len(task.results) == len(policies)]
    results = {name: [task.results[name] for task in complete] for name in policies}
    scores = [comparison.score(name, results[name]) for name in policies]
    too_small = comparison.is_too_small([[one.solved for one in row] for row in results.values()])
    document = {
        "policies": scores,
        "tasks": [
            {"commit": task.commit.id, "subject": task.commit.subject, "results": [*task.results.values()]}
            for task in evaluation.tasks
        ],
        "skipped": [
            {"commit": commit.id, "subject": commit.subject, "reason": reason}
            for commit, reason in evaluation.skipped.items()
        ],
        "too_small": too_small,
        "stopped": evaluation.stopped,
        "spent_usd": round(evaluation.jobs.spent_usd, 6),
    }
    rows = (
        [
            task.commit.id[:8],
            one.policy,
            one.outcome,
            _percent(one.confidence),
            dollars(one.cost_usd),
            one.job,
            task.commit.subject,
        ]
        for task in complete
        for one in map(task.results.__getitem__, policies)
    )
    lines = [""]
    if complete:
        lines += [*terminal.table(("Commit", "Policy", "Result", "Confidence", "Cost", "Job", "Task"), rows), ""]
        lines += _summary(scores, too_small)
    if evaluation.stopped:
        lines.append(f"Stopped after {len(complete)} of {counted(len(evaluation.tasks), 'task')}. {evaluation.stopped}")
    terminal.result(document, *lines, f"The evaluation has cost {dollars(evaluation.jobs.spent_usd)} in all.")


def _percent(share: float | None) -> str:
    return "" if share is None else f"{share:.0%}"


def _summary(scores: Sequence[Score], too_small: bool) -> Iterator[str]:
    yield from terminal.table(("Policy", "Solved", "Wrongly accepted", "Cost per task"), map(_row, scores))
    yield ""
    yield "In brackets are 95% intervals. A job is wrongly accepted if it succeeded but fails the commit's tests."
    if too_small:
        yield f"A sample of {counted(scores[0].tasks, 'task')} is too small to choose by. Raise --tasks to add to it."


def _row(score: Score) -> list[str]:
    def share(count: int, interval: Interval) -> str:
        return f"{count} of {score.tasks} ({interval[0]:.0%} to {interval[1]:.0%})"

    cost = dollars(score.cost_usd / score.tasks)
    if interval := score.cost_per_task_interval:
        cost += f" ({dollars(interval[0])} to {dollars(interval[1])})"
    wrong = share(score.false_accepts, score.false_accepts_interval)
    return [score.name, share(score.solved, score.solved_interval), wrong, cost]
