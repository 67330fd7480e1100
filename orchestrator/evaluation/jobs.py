"""Starts the jobs of an evaluation, and finds them again.

A job's id is a hash of what the job is for, so the database alone tells what an earlier run has already paid for.
"""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count, takewhile
from pathlib import Path
from tempfile import NamedTemporaryFile

from tierwork.config.schema import TIERS
from tierwork.config.settings import JobSettings
from tierwork.orchestrator.briefs import instructions
from tierwork.orchestrator.engine import decisions
from tierwork.orchestrator.git import past_commits, snapshot
from tierwork.orchestrator.git.clone import Clone
from tierwork.orchestrator.git.past_commits import PastCommit
from tierwork.orchestrator.intake import approvals
from tierwork.orchestrator.intake.options import Options
from tierwork.orchestrator.intake.starting_files import StartingFiles
from tierwork.orchestrator.intake.submission import Submission, prepare
from tierwork.orchestrator.model.states import JOB_ENDED
from tierwork.orchestrator.store import queries
from tierwork.orchestrator.store.tables import Job
from tierwork.orchestrator.store.transactions import Store

_BUDGET_FOR_NO_CALL = 1e-9


@dataclass(frozen=True)
class Commands:
    setup: str | None
    checks: Sequence[str]


class Jobs:
    """One evaluation is all the jobs with the same workspace, commands, job settings and tiers."""

    def __init__(self, store: Store, clone: Clone, settings: JobSettings, given: Commands) -> None:
        self._store, self._clone, self._settings = store, clone, settings
        self._workspace = clone.git.folder / clone.prefix
        tiers = {name: tier.model_dump() for name, tier in store.settings.tiers.items()}
        self._prefix = _digest(str(self._workspace), vars(given), settings.model_dump(), tiers)
        self.refresh()

    def refresh(self) -> None:
        found = queries.jobs_with_prefix(self._store, self._prefix)
        self._jobs = {job.id: job for job in found if len(job.id) == len(self._id("", 0))}

    def take_over(self) -> None:
        """Goes on with the jobs that a stopped process left."""
        for job in self._jobs.values():
            if job.runner != self._store.runner and approvals.is_abandoned(self._store, job):
                decisions.resume(self._store, job.id, gone=job.runner)

    def latest(self, name: str) -> Job | None:
        tries = self._tries(name)
        return self._jobs[tries[-1]] if tries else None

    @property
    def spent_usd(self) -> float:
        return sum(job.spent_usd for job in self._jobs.values())

    @property
    def reserved_usd(self) -> float:
        """What the unfinished jobs of agents may still spend."""
        paid = (job for job in self._jobs.values() if job.state not in JOB_ENDED and job.request.task)
        return sum(max(0, job.budget_usd - job.spent_usd) for job in paid)

    def start_agents(self, name: str, commit: PastCommit, commands: Commands, policy: str, budget_usd: float) -> None:
        """The job has caches of its own, since any other job's may hold later code, tests or a solution."""
        tier = policy if policy in TIERS else None
        options = Options(setup=commands.setup, checks=commands.checks, budget_usd=budget_usd, tier=tier)
        # Once these are set, a planner cannot turn them on and look the commit up.
        settings = ["web=false", f"network={self._settings.network}", *([] if tier else [f"ladder={policy}"])]
        with past_commits.checked_out(self._clone, commit.parent) as folder:
            self._submit(self._prepare(name, commit.message, options, settings, folder, cache_scope=name))

    def start_tests(self, name: str, commit: PastCommit, commands: Commands, revision: str, patch: bytes = b"") -> None:
        """A job with no agent, which succeeds if the commit's tests pass on `revision` with the patch."""
        # They run as checks, since the files that a `run` command leaves behind could call for a verdict.
        subtask = {"id": "tests", "run": "true", "interim_checks": commands.checks, "review": "never"}
        plan = {"goal": f"Run the tests of {commit.id[:8]}", "subtasks": [subtask]}
        with (
            past_commits.checked_out(self._clone, revision, patch=patch, tests_of=commit.id) as folder,
            NamedTemporaryFile("w", suffix=".json") as file,
        ):
            Path(file.name).write_text(json.dumps(plan))
            options = Options(plan=file.name, setup=commands.setup, budget_usd=_BUDGET_FOR_NO_CALL)
            settings = ["checks=[]", "fault_tolerance_policy=abort"]
            self._submit(self._prepare(name, None, options, settings, folder, cache_scope="hidden tests"))

    def _prepare(
        self, name: str, task: str | None, options: Options, settings: list[str], folder: Path, cache_scope: str
    ) -> Submission:
        taken = snapshot.take(folder, history=self._settings.history)
        # The sandbox hides the source's path from agents, and a source that is no repository never gets a branch.
        changes = {"path": str(self._workspace), "is_repository": False, "cache_scope": cache_scope}
        source, base = taken.source.model_copy(update=changes), taken.pack.commit
        documents = instructions.collect(folder, taken.files)
        files = StartingFiles(source, base, base, taken.files, [*taken.packs.values()], documents, taken.warnings)
        options |= Options(workspace=self._workspace, unattended=True, settings=[*settings, "status_channel=console"])
        id = self._id(name, len(self._tries(name)))
        return prepare(self._store, task, options, id=id, files=files, stays_on_tier=bool(options.get("tier")))

    def _submit(self, submission: Submission) -> None:
        submission.job.collected = True  # nobody waits for its result
        id = submission.store(self._store)
        self._jobs[id] = queries.load(self._store, id)

    def _tries(self, name: str) -> list[str]:
        return list(takewhile(self._jobs.__contains__, (self._id(name, number) for number in count())))

    def _id(self, name: str, number: int) -> str:
        return self._prefix + _digest(name, number)


def _digest(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:8]
