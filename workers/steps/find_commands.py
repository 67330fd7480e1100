"""Finds the commands and the environment that the user did not give: remembered, from the profiler, or by rules."""

import hashlib
import json
import re
from collections.abc import Iterable
from functools import cached_property

from tierwork.config.environment import Environment
from tierwork.orchestrator.briefs.fitting import listing
from tierwork.orchestrator.engine import project_memory
from tierwork.orchestrator.model.commands import Commands
from tierwork.orchestrator.store.tables import WorkingCommands
from tierwork.routing.project import project_commands
from tierwork.routing.project.narrowing import left_out
from tierwork.routing.project.paths import is_a
from tierwork.routing.project.project_commands import Proposal
from tierwork.routing.project.tools import needed_tools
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
        given = job.commands.user_setup, Environment().under(job.settings)
        return hashlib.sha256(
            json.dumps([job.source.project, read, repr((given, self._by_rules))]).encode()
        ).hexdigest()

    def for_profiler(self) -> list[str]:
        """What it may correct, and the packages among which it is to choose."""
        commands, known, rules = self._job.commands, self.remembered, self._by_rules
        packages = listing("The packages:", (one.path for one in commands.packages or rules.packages))
        is_settled = (known and known.checks) or (commands.user_setup and commands.user_checks)
        if is_settled or not self._job.request.finds_commands:
            return [packages]
        return [
            f"The user's setup, which stays: {commands.user_setup}" if commands.user_setup else "",
            f"Proposed setup: {rules.setup_command}" if rules.setup_command and not commands.user_setup else "",
            listing("Proposed checks:", rules.all_checks),
            listing("Tierwork starts these services for each check:", rules.environment.services),
            packages,
            *project_commands.excerpts(self.files, self.read),
        ]

    def choose(self, profile: Profile) -> Commands:
        commands, known, rules = self._job.commands, self.remembered, self._by_rules
        if known and known.checks:
            setup, checks, environment = known.setup, list(known.checks), known.environment
        else:
            setup = (known and known.setup) or profile.setup or rules.setup_command
            checks, environment = list(filter(None, profile.checks)) or rules.all_checks, rules.environment
            for check, why in ({} if commands.user_checks else left_out(rules.all_checks, checks)).items():
                commands = commands.dropping(check, why)
        if not commands.user_checks:  # the user's own checks may start services of their own, on the same ports
            commands = commands.but(environment=environment.under(commands.environment), packages=rules.packages)
        words = re.findall(r"[\w.-]*\w", self._job.request.task.lower())
        named = [one.path for one in commands.packages if one.path.lower().rpartition("/")[2] in words]
        expected = [one.path for one in commands.packages if one.path in profile.packages] or named
        # A follow-up starts with the setup of the job that it follows.
        return commands.but(proposed_setup=commands.proposed_setup or setup, proposed_checks=checks, expected=expected)

    def with_tools(self, commands: Commands, other_checks: Iterable[str]) -> Commands:
        """With the tools that these commands need, whoever gave them."""
        if not self._job.request.trusts_files:
            return commands
        tools = needed_tools(self.files, self.read, [commands.setup or "", *commands.all_checks, *other_checks])
        return commands.but(environment=Environment(tools=tools).under(commands.environment))

    @cached_property
    def remembered(self) -> WorkingCommands | None:
        return project_memory.recall(self._store, self.fingerprint)

    @cached_property
    def _by_rules(self) -> Proposal:
        return project_commands.propose(self.files, self.read)
