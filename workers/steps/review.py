"""The second link of a chord member: scope, merge, checks, a verdict if one is due, and then the job's head moves."""

from contextlib import nullcontext
from dataclasses import dataclass
from functools import cache

from tierwork.config.schema import Tier
from tierwork.orchestrator.briefs import briefs
from tierwork.orchestrator.briefs.fitting import listing
from tierwork.orchestrator.domain.attempt_result import AttemptResult
from tierwork.orchestrator.git.repository import Pack, Repository
from tierwork.orchestrator.plans.programs import scripts
from tierwork.orchestrator.store import outcomes, queries, routes
from tierwork.orchestrator.store.outcomes import Rejection, StepResult
from tierwork.routing.diff import scope
from tierwork.routing.diff.citations import false_citations
from tierwork.routing.diff.red_flags import red_flags
from tierwork.routing.paths import is_a, matches
from tierwork.routing.review_policy import Work, verdict_due
from tierwork.workers.runtime.context import TaskContext
from tierwork.workers.runtime.workdir import Workdir
from tierwork.workers.steps import checks
from tierwork.workers.steps.verdict import NoVerdict, ReviewRequest, judge


def review(context: TaskContext) -> StepResult:
    lease, result = context.lease, context.lease.attempt.result
    assert result
    match result.kind:
        case "promote":
            return outcomes.promote(lease, result.text)
        case "split":
            return outcomes.split(lease, result.parts)
        case "stuck":
            return outcomes.reject(lease, Rejection(result.text))
        case "fault" | "error":
            return outcomes.give_up(lease, result.text, inconclusive=result.kind == "error")
    try:
        return _Review(context, result).run()
    except NoVerdict as error:
        return outcomes.give_up(lease, str(error), inconclusive=True)


@dataclass
class _Review:
    context: TaskContext
    result: AttemptResult
    merged: Pack | None = None  # the change on top of the job's head; None if there is no change
    tier: Tier | None = None  # of the verdict

    def __post_init__(self) -> None:
        self.lease, self.job, self.subtask = self.context.lease, self.context.job, self.context.subtask
        self.base, self.work = self.subtask.base or self.job.head, self.subtask.work or self.job.head
        self.commands = [*self.subtask.spec.checks, *self.subtask.spec.interim_checks]
        changes = self.repository.changes(self.base, self.work) if self.subtask.changed else []
        self.changes: dict[str, str] = {change.path: change.status for change in changes}
        self.diff = self.repository.diff(self.base, self.work).decode(errors="replace") if changes else ""

    def run(self) -> StepResult:
        if violations := self._violations():
            violations = [one.encode(errors="backslashreplace").decode() for one in violations[:200]]  # names are bytes
            return outcomes.reject(self.lease, Rejection(f"{'; '.join(violations[:5])}.", listing("Fix:", violations)))
        if self.changes:
            self.job.route = routes.rate_change(self.lease, list(self.changes))
            if conflict := self._merge(self.base, self.work, self.job.head):
                return conflict
        if rejection := self._join_locks() or self._check() or self._judge():
            return outcomes.reject(self.lease, rejection, self.merged)
        return self._land()

    @property
    def repository(self) -> Repository:
        return self.context.cache.repository

    @property
    def commit(self) -> str:
        return self.merged.commit if self.merged else self.job.head

    def _text(self, commit: str, path: str) -> str:
        return (self.repository.read(commit, path) or b"").decode(errors="replace")

    def _violations(self) -> list[str]:
        def files() -> list[str]:
            return self.repository.files(self.work)

        if not self.job.role(self.subtask.spec).writes:
            report = f"{self.result.text}\n{self.result.report or ''}"
            cited = false_citations(report, files, lambda path: len(self._text(self.work, path).splitlines()))
            return [*(f"{path} was changed by a read-only role" for path in self.changes), *cited]
        bounds = self.context.bounds
        violations = scope.violations(self.changes, bounds)
        return [*violations, *scope.missing(bounds.required_outputs, self.changes, files), *scope.markers(self.diff)]

    def _merge(self, base: str, work: str, head: str) -> StepResult | None:
        conflicts: list[str] = []
        if base == head:
            tree = self.repository.tree(work)
        else:
            with self.context.cache.checkout("check") as checkout:
                merge = checkout.merge(base, head, work)
            tree, conflicts = merge.tree, merge.conflicts
        self._commit(tree, head)
        return outcomes.conflict(self.lease, conflicts, self.merged) if conflicts and self.merged else None

    def _commit(self, tree: str, head: str) -> None:
        body = "" if self.subtask.spec.run else self.result.text
        trailer = f"Tierwork-Subtask: {self.job.id}/{self.subtask.id}"
        message = "\n\n".join(filter(None, [self.subtask.spec.title, body.strip()[:4000], trailer]))
        self.merged = self.repository.commit(tree, head, message)

    def _join_locks(self) -> Rejection | None:
        """A lock file that `setup` rewrites for a changed manifest is part of the change."""
        due = any(is_a("manifests", path) or is_a("locks", path) for path in self.changes)
        if not due or not self.job.plan_settings.setup:
            return None
        with Workdir(self.context, "check", self.commit) as workdir:
            if failed := checks.set_up(workdir):
                return checks.rejection([checks.Failure(self.job.plan_settings.setup, failed)], "setup")
            left = [path for path in workdir.left_by_setup if not matches(path, self.job.plan_settings.protected)]
            if locks := [path for path in left if scope.is_lock_of(path, self.changes, "manifests", "locks")]:
                self._commit(workdir.checkout.capture(locks), self.job.head)
        return None

    def _check(self) -> Rejection | None:
        failures = checks.run_checks(self.context, self.commit, self.commands)
        return checks.rejection(failures) if failures else None

    def _judge(self) -> Rejection | None:
        spec = self.subtask.spec
        criteria = briefs.criteria(self.job, self.subtask)
        red_flags = cache(self._red_flags)
        facts = Work(
            review=spec.review,
            changed=bool(self.changes),
            checked=bool(self.commands),
            by_command=bool(spec.run),
            own_plan=self.job.request.own_plan,
            needs_reviewer=bool(spec.reviewers) or any(not one.check and not one.by_person for one in criteria),
            red_flags=red_flags,
        )
        self.tier = verdict_due(self.job.route, facts)
        if not self.tier:
            return None
        work = self.result.report or self.result.text
        if self.job.role(spec).writes:  # as it would be delivered, with any lock file that joined it
            work = self.repository.diff(self.job.head, self.commit).decode(errors="replace") if self.merged else ""
        return judge(
            self.context, ReviewRequest(self.subtask, self.commit, work, self.tier, self.commands, red_flags())
        )

    def _red_flags(self) -> list[str]:
        def versions(path: str) -> tuple[str, str]:
            return self._text(self.base, path), self._text(self.work, path)

        declared = self.subtask.required_outputs
        commands = [*self.commands, *self.job.plan_settings.final_checks, self.job.plan_settings.setup or ""]
        # A plan may have thousands of subtasks, so their checks are loaded only when they can matter.
        if any(status != "added" and not matches(path, declared) for path, status in self.changes.items()):
            commands += (check for one in queries.subtasks(self.lease.store, self.job.id) for check in one.spec.checks)
        return red_flags(self.changes, self.diff, declared, scripts(set(commands)), versions)

    def _land(self) -> StepResult:
        """If the head has moved since the checks, a clean second merge is accepted as it is."""
        with self.context.cache.landing if self.merged else nullcontext():
            while True:
                if self.merged and self.repository.tree(self.commit) == self.repository.tree(str(self.merged.parent)):
                    self.merged = None  # others have made the same change
                landed = outcomes.accept(self.lease, self.merged, self.tier)
                if isinstance(landed, StepResult):
                    return landed
                assert self.merged
                if conflict := self._merge(str(self.merged.parent), self.commit, landed.head):
                    return conflict
