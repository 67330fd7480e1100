"""Finds the setup and the checks that the user did not give: those remembered, the profiler's, or the rules'."""

import hashlib
import json
from functools import cached_property

from tierwork.orchestrator.briefs.fitting import listing
from tierwork.orchestrator.engine import project_memory
from tierwork.orchestrator.model.commands import Commands
from tierwork.orchestrator.store.tables import WorkingCommands
from tierwork.routing.project import project_commands
from tierwork.routing.project.narrowing import left_out
from tierwork.routing.project.paths import is_a
from tierwork.routing.project.project_commands import Proposal
from tierwork.routing.route import Profile
from tierwork.workers.runtime.context import TaskContext


class CommandFinder:
    """Reads the project as it was when the job started."""

    def __init__(self, context: TaskContext) -> None:
        self._job, self._store, self._repository = context.job, context.lease.store, context.cache.repository
        self.files = self._repository.files(self._job.baseline)

    def read(self, path: str) -> str:
        return self._repository.text(self._job.baseline, path).removeprefix("\ufeff")

    @cached_property
    def fingerprint(self) -> str:
        """What worked once is used again for as long as this stays the same."""
        job, entries = self._job, self._repository.entries(self._job.baseline)
        manifests = [path for path in self.files if is_a("manifests", path) or is_a("locks", path)]
        read = {path: entries[path] for path in (*project_commands.sources(self.files), *manifests)}
        described = [job.source.project, job.commands.user_setup, read, vars(self._by_rules)]
        return hashlib.sha256(json.dumps(described).encode()).hexdigest()

    def for_profiler(self) -> list[str]:
        """Empty if the profiler's answer would not be used."""
        job, known, rules = self._job, self._remembered, self._by_rules
        if (
            not job.request.finds_commands
            or (known and known.checks)
            or (job.commands.user_setup and job.commands.user_checks)
        ):
            return []
        return [
            f"The user's setup, which stays: {job.commands.user_setup}" if job.commands.user_setup else "",
            f"Proposed setup: {rules.setup_command}" if rules.setup and not job.commands.user_setup else "",
            listing("Proposed checks:", rules.checks),
            *project_commands.excerpts(self.files, self.read),
        ]

    def choose(self, profile: Profile) -> Commands:
        job, known, rules = self._job, self._remembered, self._by_rules
        if known and known.checks:
            setup, checks = known.setup, list(known.checks)
        else:
            setup = (known and known.setup) or profile.setup or rules.setup_command
            checks = list(filter(None, profile.checks)) or rules.checks
        # A follow-up starts with the setup of the job that it follows.
        commands = job.commands
        if not (known and known.checks) and not commands.user_checks:
            for check, why in left_out(rules.checks, checks).items():
                commands = commands.dropping(check, why)
        return commands.but(proposed_setup=job.commands.proposed_setup or setup, proposed_checks=checks)

    @cached_property
    def _by_rules(self) -> Proposal:
        return project_commands.propose(self.files, self.read)

    @cached_property
    def _remembered(self) -> WorkingCommands | None:
        return project_memory.recall(self._store, self.fingerprint)
