"""Chooses the tasks among a repository's commits, and has each policy work on each of them within one budget.

Each piece of work is a generator that yields while it waits for a job, so one thread keeps several jobs going.
"""

import time
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import TypeVar

from tierwork.config.errors import TierworkError
from tierwork.config.loading import load_settings
from tierwork.config.text import counted, dollars
from tierwork.orchestrator.evaluation.jobs import Commands, Jobs
from tierwork.orchestrator.git import past_commits
from tierwork.orchestrator.git.clone import around
from tierwork.orchestrator.git.command import Git
from tierwork.orchestrator.git.past_commits import PastCommit
from tierwork.orchestrator.model.states import JOB_ENDED, PREFLIGHT, EventKind, JobState, SubtaskWait
from tierwork.orchestrator.store import job_commits, queries
from tierwork.orchestrator.store.tables import Job
from tierwork.orchestrator.store.transactions import Store
from tierwork.routing.comparison import Result
from tierwork.routing.project import project_commands

POLL_SECONDS = 0.3
CANDIDATES_PER_TASK, MIN_CANDIDATES = 5, 20
T = TypeVar("T")
Waiting = Generator[None, None, T]


@dataclass
class Task:
    commit: PastCommit
    commands: Commands
    results: dict[str, Result] = field(default_factory=dict)  # by policy


class Evaluation:
    """`stopped` says why no more jobs were started, if that was before the end."""

    def __init__(
        self, store: Store, workspace: Path, given: Commands, budget_usd: float, say: Callable[[str], None]
    ) -> None:
        clone = around(workspace)
        if clone is None or not clone.resolve("HEAD"):
            raise TierworkError("invalid-workspace", f"{workspace} has no git history. Name a clone with --workspace.")
        self._store, self._clone, self._budget_usd, self._say = store, clone, budget_usd, say
        self.settings = load_settings(workspace).job
        self._given = Commands(given.setup or self.settings.setup, [*self.settings.checks, *given.checks])
        self.jobs = Jobs(store, clone, self.settings, self._given)
        self.tasks: list[Task] = []
        self.skipped: dict[PastCommit, str] = {}
        self.stopped: str | None = None
        if self.jobs.reserved_usd and self._free_usd < 0:
            needed = dollars(budget_usd - self._free_usd)
            message = f"With its unfinished jobs, this evaluation may cost {needed}. Raise --budget, or cancel them."
            raise TierworkError("invalid-option", message)

    def choose_tasks(self, wanted: int) -> None:
        """Keeps the newest commits whose tests fail before them and pass after. No model is called."""
        most = max(MIN_CANDIDATES, wanted * CANDIDATES_PER_TASK)
        candidates = islice(past_commits.with_source_and_tests(self._clone), most)
        while batch := list(islice(candidates, wanted - len(self.tasks))):
            tasks = [Task(commit, self._commands(commit)) for commit in batch]
            self._drive(map(self._try_out, tasks))
            self.tasks += [task for task in tasks if task.commit not in self.skipped]
        if not self.tasks and not self.skipped:
            raise TierworkError("invalid-input", "No recent commit changed both source and tests, so none is a task.")
        if not self.tasks:
            tried, reason = counted(len(self.skipped), "commit"), next(iter(self.skipped.values()))
            message = (
                f"Of {tried} tried, none has tests that fail before it and pass after. One was skipped because {reason}"
            )
            raise TierworkError("invalid-input", f"{message}\nGive a --setup and a --check that work on these commits.")

    def run(self, policies: Sequence[str]) -> None:
        """Goes task by task, so that a short budget still leaves the same tasks done by every policy."""
        self._drive(self._measure(task, policy, len(policies)) for task in self.tasks for policy in policies)

    def _drive(self, work: Iterator[Waiting[None]]) -> None:
        active: list[Waiting[None]] = []
        while active := [*active, *islice(work, self.settings.batch_size - len(active))]:
            self.jobs.refresh()
            self.jobs.take_over()
            if active := [one for one in active if next(one, True) is None]:
                time.sleep(POLL_SECONDS)

    def _commands(self, commit: PastCommit) -> Commands:
        """What the user did not give is found in the parent's files, since the commit's may give it away."""
        git = Git(self._clone.git.folder / self._clone.prefix)
        files = git.records("ls-tree", "-r", "--name-only", commit.parent)

        def read(path: str) -> str:
            return git.run("cat-file", "blob", f"{commit.parent}:./{path}", ok=(0, 128)).stdout.decode(errors="replace")

        found = project_commands.propose(files, read)
        return Commands(self._given.setup or found.setup_command, self._given.checks or found.all_checks)

    def _try_out(self, task: Task) -> Waiting[None]:
        commit = task.commit
        if reason := (yield from self._flaw(task)):
            self.skipped[commit] = reason
        self._say(f"{commit.id[:8]} {f'skipped: {reason}' if reason else f'kept: {commit.subject}'}")

    def _flaw(self, task: Task) -> Waiting[str | None]:
        if not task.commands.checks:
            return "no test command was found."
        after = yield from self._test(task, "after", task.commit.id)
        if after.state != JobState.SUCCEEDED:
            return f"its tests do not pass after it (job {after.id}): {after.reason}"
        before = yield from self._test(task, "before", task.commit.parent)
        if _was_prevented(before):
            return f"its tests cannot be run before it (job {before.id}): {before.reason}"
        return "its tests pass without it." if before.state == JobState.SUCCEEDED else None

    def _test(self, task: Task, what: str, revision: str, patch: bytes = b"") -> Waiting[Job]:
        name = f"{task.commit.id} tests {what}"
        earlier = self.jobs.latest(name)
        if not earlier or _was_prevented(earlier):  # the cause may have passed, and another try is free
            self.jobs.start_tests(name, task.commit, task.commands, revision, patch)
        return (yield from self._ended(name))

    def _ended(self, name: str) -> Waiting[Job]:
        while not (job := self.jobs.latest(name)) or job.state not in JOB_ENDED:
            yield
        return job

    def _measure(self, task: Task, policy: str, policies: int) -> Waiting[None]:
        label = f"{task.commit.id[:8]} {policy}"
        if not (job := (yield from self._work(task, policy, label))):
            return
        solved = False
        if patch := job_commits.patch(self._store, job):
            solved = (yield from self._test(task, job.id, task.commit.parent, patch)).state == JobState.SUCCEEDED
        review = job.evidence.review_of(job.head)
        confidence = review.confidence if review and review.passed else None
        result = Result(policy, job.id, str(job.state), solved, round(job.spent_usd, 6), confidence)
        task.results[policy] = result
        done = sum(len(one.results) for one in self.tasks)
        self._say(f"{label}: {result.outcome}, {dollars(job.spent_usd)} [{done}/{len(self.tasks) * policies}]")

    def _work(self, task: Task, policy: str, label: str) -> Waiting[Job | None]:
        """The policy's ended job, or None if it has not had a fair try."""
        name = f"{task.commit.id} {policy}"
        earlier = self.jobs.latest(name)
        if not earlier or self._cut_short(earlier):
            while self._free_usd < self.settings.budget_usd and self.jobs.reserved_usd:
                yield
            budget_usd = min(self.settings.budget_usd, self._free_usd)
            is_no_more = earlier and self._cut_short(earlier) == self._used_up and budget_usd <= earlier.budget_usd
            if budget_usd <= 0 or is_no_more:
                self.stopped = self.stopped or self._used_up
            if self.stopped:
                return None
            self.jobs.start_agents(name, task.commit, task.commands, policy, budget_usd)
            self._say(f"{label}: started")
        job = yield from self._ended(name)
        if cause := self._cut_short(job):
            self.stopped = self.stopped or cause
            return None
        return job

    @property
    def _free_usd(self) -> float:
        return round(self._budget_usd - self.jobs.spent_usd - self.jobs.reserved_usd, 6)

    @property
    def _used_up(self) -> str:
        return f"What is left of the budget of {dollars(self._budget_usd)} is too little. Raise --budget to go on."

    def _cut_short(self, job: Job) -> str | None:
        """Why the job ended, if that says nothing about its policy."""
        if _was_prevented(job):
            return f"Job {job.id} did not get to do its work: {job.reason}"
        if job.state not in (JobState.FAILED, JobState.PARTIAL):
            return None
        events = queries.events_after(self._store, job.id)[1]
        holds = {one.subtask_id: one for one in events if one.kind in (EventKind.HELD, EventKind.WOKEN)}
        for hold in holds.values():
            cause = hold.data.get("waiting_for")
            if cause in (SubtaskWait.ACCOUNT, SubtaskWait.DISK):
                return hold.text
            if cause == SubtaskWait.BUDGET and hold.data.get("until"):  # only the daily budget comes back
                return hold.text
            if cause == SubtaskWait.BUDGET and job.budget_usd < self.settings.budget_usd:
                return self._used_up
        return None


def _was_prevented(job: Job) -> bool:
    """Whether it was cancelled, its setup failed, or its checks lacked a program."""
    return job.state == JobState.CANCELLED or (job.reason or "").startswith(f"{PREFLIGHT} failed")
