"""The second link of a chord member: scope, merge, checks, a verdict if one is due, and then the job's head moves."""

from contextlib import nullcontext
from dataclasses import dataclass

from tierwork.config.schema import Tier
from tierwork.orchestrator.briefs import briefs
from tierwork.orchestrator.briefs.fitting import listing
from tierwork.orchestrator.domain.attempt_result import Ending
from tierwork.orchestrator.git.repository import Pack, Repository
from tierwork.orchestrator.plans.programs import scripts
from tierwork.orchestrator.store import outcomes, queries, routes
from tierwork.orchestrator.store.outcomes import Outcome, Shortfall
from tierwork.routing.diff import scope
from tierwork.routing.diff.citations import false_citations
from tierwork.routing.diff.red_flags import doubts
from tierwork.routing.paths import is_a, matches
from tierwork.routing.route import verdict_tier
from tierwork.workers.runtime.context import Assignment
from tierwork.workers.runtime.workdir import Bench
from tierwork.workers.steps import checks
from tierwork.workers.steps.verdict import Case, NoVerdict, judge


def review(assignment: Assignment) -> Outcome:
    lease, ending = assignment.lease, assignment.lease.attempt.ending
    assert ending
    match ending.kind:
        case "promote":
            return outcomes.promote(lease, ending.text)
        case "split":
            return outcomes.split(lease, ending.parts)
        case "stuck":
            return outcomes.reject(lease, Shortfall(ending.text))
        case "fault":
            return outcomes.fault(lease, ending.text)
    try:
        return _Review(assignment, ending).run()
    except NoVerdict as error:
        return outcomes.fault(lease, str(error))


@dataclass
class _Review:
    assignment: Assignment
    ending: Ending
    merged: Pack | None = None  # the change on top of the job's head; None if there is no change
    tier: Tier | None = None  # of the verdict

    def __post_init__(self) -> None:
        self.lease, self.job, self.subtask = self.assignment.lease, self.assignment.job, self.assignment.subtask
        self.base, self.work = self.subtask.base or self.job.head, self.subtask.work or self.job.head
        self.commands = [*self.subtask.spec.checks, *self.subtask.spec.interim_checks]
        changes = self.repository.changes(self.base, self.work) if self.subtask.changed else []
        self.changes: dict[str, str] = {change.path: change.status for change in changes}
        self.diff = self.repository.diff(self.base, self.work).decode(errors="replace") if changes else ""

    def run(self) -> Outcome:
        if faults := self._faults():
            faults = [fault.encode(errors="backslashreplace").decode() for fault in faults[:200]]  # names are bytes
            return outcomes.reject(self.lease, Shortfall(f"{'; '.join(faults[:5])}.", listing("Mend:", faults)))
        if self.changes:
            self.job.route = routes.rate_change(self.lease, list(self.changes))
            if conflict := self._merge(self.base, self.work, self.job.head):
                return conflict
        if shortfall := self._join_locks() or self._check() or self._judge():
            return outcomes.reject(self.lease, shortfall, self.merged)
        return self._land()

    @property
    def repository(self) -> Repository:
        return self.assignment.cache.repository

    @property
    def commit(self) -> str:
        return self.merged.commit if self.merged else self.job.head

    def _text(self, commit: str, path: str) -> str:
        return (self.repository.read(commit, path) or b"").decode(errors="replace")

    def _faults(self) -> list[str]:
        def files() -> list[str]:
            return self.repository.files(self.work)

        if not self.job.role(self.subtask.spec).writes:
            report = f"{self.ending.text}\n{self.ending.report or ''}"
            cited = false_citations(report, files, lambda path: len(self._text(self.work, path).splitlines()))
            return [*(f"{path} was changed by a read-only role" for path in self.changes), *cited]
        bounds = self.assignment.bounds
        violations = scope.violations(self.changes, bounds)
        return [*violations, *scope.missing(bounds.owed, self.changes, files), *scope.markers(self.diff)]

    def _merge(self, base: str, work: str, head: str) -> Outcome | None:
        conflicts: list[str] = []
        if base == head:
            tree = self.repository.tree(work)
        else:
            with self.assignment.cache.checkout("check") as checkout:
                merge = checkout.merge(base, head, work)
            tree, conflicts = merge.tree, merge.conflicts
        self._commit(tree, head)
        return outcomes.conflict(self.lease, conflicts, self.merged) if conflicts and self.merged else None

    def _commit(self, tree: str, head: str) -> None:
        body = "" if self.subtask.spec.run else self.ending.text
        trailer = f"Tierwork-Subtask: {self.job.id}/{self.subtask.id}"
        message = "\n\n".join(filter(None, [self.subtask.spec.title, body.strip()[:4000], trailer]))
        self.merged = self.repository.commit(tree, head, message)

    def _join_locks(self) -> Shortfall | None:
        """A lock file that `setup` rewrites for a changed manifest is part of the change."""
        due = any(is_a("manifests", path) or is_a("locks", path) for path in self.changes)
        if not due or not self.job.charter.setup:
            return None
        with Bench(self.assignment, "check", self.commit) as bench:
            if failed := checks.set_up(bench):
                return checks.shortfall([checks.Failure(self.job.charter.setup, failed)], "setup")
            left = [path for path in bench.left_by_setup if not matches(path, self.job.charter.protected)]
            if locks := [path for path in left if scope.is_lock_of(path, self.changes, "manifests", "locks")]:
                self._commit(bench.checkout.capture(locks), self.job.head)
        return None

    def _check(self) -> Shortfall | None:
        failures = checks.run_checks(self.assignment, self.commit, self.commands)
        return checks.shortfall(failures) if failures else None

    def _judge(self) -> Shortfall | None:
        spec = self.subtask.spec
        if spec.run and self.job.order.own_plan:
            return None
        doubted = self._doubts()
        if spec.run and not doubted and not (self.changes and routes.judges_commands(self.job)):
            return None
        unproven = [one for one in briefs.criteria(self.job, self.subtask) if not one.check and not one.by_person]
        self.tier = verdict_tier(
            self.job.route,
            spec.review,
            checked=bool(self.commands),
            changed=bool(self.changes),
            suspect=bool(doubted or spec.reviewers or unproven),
        )
        if not self.tier:
            return None
        work = self.ending.report or self.ending.text
        if self.job.role(spec).writes:  # as it would be delivered, with any lock file that joined it
            work = self.repository.diff(self.job.head, self.commit).decode(errors="replace") if self.merged else ""
        return judge(self.assignment, Case(self.subtask, self.commit, work, self.tier, self.commands, doubted))

    def _doubts(self) -> list[str]:
        def versions(path: str) -> tuple[str, str]:
            return self._text(self.base, path), self._text(self.work, path)

        declared = self.subtask.owed
        commands = [*self.commands, *self.job.charter.final_checks, self.job.charter.setup or ""]
        # A plan may have thousands of subtasks, so their checks are loaded only when they can matter.
        if any(status != "added" and not matches(path, declared) for path, status in self.changes.items()):
            commands += (check for one in queries.subtasks(self.lease.store, self.job.id) for check in one.spec.checks)
        return doubts(self.changes, self.diff, declared, scripts(set(commands)), versions)

    def _land(self) -> Outcome:
        """If the head has moved since the checks, a clean second merge is accepted as it is."""
        with self.assignment.cache.landing if self.merged else nullcontext():
            while True:
                if self.merged and self.repository.tree(self.commit) == self.repository.tree(str(self.merged.parent)):
                    self.merged = None  # others have made the same change
                landed = outcomes.accept(self.lease, self.merged, self.tier)
                if isinstance(landed, Outcome):
                    return landed
                assert self.merged
                if conflict := self._merge(str(self.merged.parent), self.commit, landed):
                    return conflict
