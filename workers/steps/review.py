"""The second link of a chord member: scope, merge, checks, a verdict if one is due, and then the job's head moves."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cache, cached_property

from tierwork.config.schema import Tier
from tierwork.orchestrator.briefs import briefs
from tierwork.orchestrator.briefs.fitting import listing
from tierwork.orchestrator.briefs.review_briefs import UnderReview
from tierwork.orchestrator.domain.attempt_result import AttemptResult
from tierwork.orchestrator.domain.commit_messages import compose, first_sentence, named_files, with_trailers
from tierwork.orchestrator.domain.states import FINAL, SubtaskState
from tierwork.orchestrator.git import filters
from tierwork.orchestrator.git.packs import Pack
from tierwork.orchestrator.git.repository import Repository
from tierwork.orchestrator.plans.for_each import EACH_ITEM
from tierwork.orchestrator.plans.programs import scripts
from tierwork.orchestrator.store import agent_requests, outcomes, queries, routes
from tierwork.orchestrator.store.outcomes import Rejection, StepResult
from tierwork.orchestrator.store.tables import Event, Subtask
from tierwork.routing.diff import leaks, scope
from tierwork.routing.diff.citations import false_citations
from tierwork.routing.diff.red_flags import red_flags
from tierwork.routing.paths import is_a, matches
from tierwork.routing.review_policy import Work, verdict_due
from tierwork.routing.tier_choice import highest
from tierwork.workers.runtime.context import TaskContext
from tierwork.workers.runtime.workdir import Workdir
from tierwork.workers.steps import checks
from tierwork.workers.steps.agents import keep_cache_for_fix
from tierwork.workers.steps.proof import FINAL_REVIEWER, Proof
from tierwork.workers.steps.verdict import NoVerdict, ReviewRequest, bring_in_specialists, judge, origin


def review(context: TaskContext) -> StepResult:
    lease, result = context.lease, context.lease.attempt.result
    assert result
    match result.kind:
        case "promote" if not context.job.request.stays_on_tier:
            return outcomes.promote(lease, result.text)
        case "split" if context.job.has_conflicts:
            return outcomes.reject(
                lease, Rejection("The conflicts go into one merge commit, so resolve them all yourself.")
            )
        case "split":
            return outcomes.split(lease, result.parts)
        case "stuck" | "promote":
            return outcomes.reject(lease, Rejection(result.text))
        case "refused":
            return outcomes.refused(lease, result.text)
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
        self.commands = self.job.binding([*self.subtask.spec.checks, *self.subtask.spec.interim_checks])
        changes = self.repository.changes(self.base, self.work) if self.subtask.changed else []
        self.changes: dict[str, str] = {change.path: change.status for change in changes}

    @cached_property
    def diff(self) -> str:
        return self.repository.diff(self.base, self.work).decode(errors="replace") if self.changes else ""

    def run(self) -> StepResult:
        if violations := self._violations():
            violations = [one.encode(errors="backslashreplace").decode() for one in violations[:200]]  # names are bytes
            return outcomes.reject(self.lease, Rejection(f"{'; '.join(violations[:5])}.", listing("Fix:", violations)))
        if self.changes:
            if stopped := self._ask_about_filters():
                return stopped
            self.job.route = routes.rate_change(self.lease, list(self.changes))
            if conflict := self._merge(self.base, self.work, self.job.head):
                return conflict
        with keep_cache_for_fix(self.context):
            rejection = self._join_locks() or self._secrets() or self._check() or self._judge()
        if rejection:
            return outcomes.reject(self.lease, rejection, self.merged)
        return self._land()

    @property
    def repository(self) -> Repository:
        return self.context.cache.repository

    @property
    def commit(self) -> str:
        return self.merged.commit if self.merged else self.job.head

    def _violations(self) -> list[str]:
        def files() -> list[str]:
            return self.repository.files(self.work, with_submodules=True)

        if not self.job.role(self.subtask.spec).writes:
            report = f"{self.result.text}\n{self.result.report or ''}"
            cited = false_citations(report, files, lambda path: len(self.repository.text(self.work, path).splitlines()))
            return [*(f"{path} was changed by a read-only role" for path in self.changes), *cited]
        bounds = self.context.bounds
        violations = scope.violations(self.changes, bounds)
        missing = scope.missing(bounds.required_outputs, self.changes, files)
        return self._large_files() or [*violations, *missing, *self._removed_outputs(), *self._markers()]

    def _large_files(self) -> list[str]:
        growth = self.repository.growth(self.base, self.work) if self.changes else {}
        if not leaks.stray_large_files(growth, []):  # a plan may have thousands of subtasks to load
            return []
        planned = queries.subtasks(self.lease.store, self.job.id)
        return leaks.stray_large_files(growth, [path for one in planned for path in one.required_outputs])

    def _secrets(self) -> Rejection | None:
        """It reads the work as it would be delivered, since a lock file may hold the address of a private index."""
        diff = self.repository.diff(self.job.head, self.commit).decode(errors="replace") if self.merged else ""
        if not (places := leaks.added_secrets(diff, self.job.settings.allow_secrets)):
            return None
        return Rejection(
            f"The change adds what looks like a key or a password, at {', '.join(places[:10])}. "
            "If that is a test fixture, the user can name its file in the setting allow_secrets.",
            "Remove it. Read a real one from the environment, and in a test or an example use a short placeholder.",
        )

    def _markers(self) -> list[str]:
        """An update's conflicts are in the files that the subtask began with, so its diff need not show them."""
        merge, text = self.job.own_merge, self.repository.text
        if not merge or merge.resolved:
            return scope.markers(self.diff)
        sides = [text(side, path) for path in merge.conflicts for side in (self.job.base, merge.theirs)]
        own = {
            path: [text(self.job.base, path), text(merge.theirs, path)] for path in {*merge.conflicts, *self.changes}
        }
        return [
            f"{path} has a leftover conflict marker"
            for path in sorted(own)
            if scope.has_new_markers(text(self.work, path), own[path] if any(own[path]) else sides)
        ]

    def _ask_about_filters(self) -> StepResult | None:
        """None if the change may go on. After a person's answer, the review starts again."""
        if not (acts := filters.needs_consent(self.repository, self.job.source, self.base, self.work)):
            return None
        match agent_requests.allow_filter_change(self.lease, acts):
            case agent_requests.AwaitsAnswer():
                return StepResult(None, self.lease.attempt.cost_usd, waiting=True, again=None)
            case agent_requests.Denied(reason):
                return outcomes.reject(self.lease, Rejection(reason, "Undo that, and do the work without it."))
        return None

    def _removed_outputs(self) -> list[str]:
        """A repair may change any file that is not protected, but the plan's outputs must stay."""
        deleted = [path for path, status in self.changes.items() if status == "deleted"]
        return [
            f"{output} is an output of {owner.id}, so a repair may not remove it"
            for owner in (self._repaired if deleted else [])
            for output in owner.required_outputs
            if any(matches(path, [output]) for path in deleted)
            and not any(matches(path, [output]) for path in self.repository.files(self.work))
        ]

    @cached_property
    def _repaired(self) -> list[Subtask]:
        """If this is a repair, or a part of one, the finished subtasks whose files it changes."""
        store, subtask = self.lease.store, self.subtask
        if not self.changes or not subtask.parent or queries.origin(store, self.job.id, subtask).parent != FINAL:
            return []
        return [
            other
            for other in queries.subtasks(store, self.job.id)
            if other.state == SubtaskState.DONE
            if any(path in other.changed_paths or matches(path, other.spec.outputs) for path in self.changes)
        ]

    def _merge(self, base: str, work: str, head: str) -> StepResult | None:
        conflicts: list[str] = []
        if base == head:
            tree = self.repository.tree(work)
        else:
            with self.context.cache.checkout("check") as checkout:
                merge = checkout.merge(base, head, work, lambda path: matches(path, self.job.plan_settings.shared))
            tree, conflicts = merge.tree, merge.conflicts
        self._commit(tree, head)
        return outcomes.conflict(self.lease, conflicts, self.merged) if conflicts and self.merged else None

    def _commit(self, tree: str, head: str) -> None:
        job, subtask = self.job, self.subtask
        message = compose(self.result.commit_message, self._fallback_subjects(), name=subtask.fixed_subject(job))
        message = with_trailers(message, "Tierwork-Subtask", f"{job.id}/{subtask.id}", job.signed_off_by)
        self.merged = self.repository.commit(tree, head, message, job.author)

    def _fallback_subjects(self) -> list[str]:
        """For a commit with no message from its agent. A summary is for other agents, so it is never used."""
        spec, files = self.subtask.spec, named_files(list(self.changes))
        if self.subtask.parent == FINAL:  # a repair's name and brief are about the job, and not about the change
            return [f"Fix {files}"]
        command = f"Run {spec.run}" if spec.run and "\n" not in spec.run else ""
        brief = first_sentence(spec.brief).replace(EACH_ITEM, files)
        return [" ".join(spec.name.split()), command, brief, f"Update {files}"]

    def _join_locks(self) -> Rejection | None:
        """A lock file that `setup` rewrites for a changed manifest is part of the change."""
        due = any(is_a("manifests", path) or is_a("locks", path) for path in self.changes)
        if not due or not self.job.plan_settings.setup:
            return None
        with Workdir(self.context, "check", self.commit, self.job.head) as workdir:
            if failed := checks.set_up(workdir):
                return checks.rejection([checks.Failure(self.job.plan_settings.setup, failed)], "setup")
            if locks := sorted(workdir.joining_locks(workdir.left_by_setup)):
                self._commit(workdir.checkout.capture(locks), self.job.head)
        return None

    def _check(self) -> Rejection | None:
        failures = checks.run_checks(self.context, self.commit, self.commands)
        return checks.rejection(failures) if failures else None

    def _judge(self) -> Rejection | None:
        spec, job = self.subtask.spec, self.job
        # A repair inherits the strictest review of the work that it touches.
        reviewed = [one for one in self._repaired if one.verdict_tier or one.spec.review == "always"]
        specialists = [name for one in (self.subtask, *self._repaired) for name in one.spec.reviewers]
        unchecked = [one for one in briefs.criteria(job, self.subtask) if not one.check and not one.by_person]
        red_flags = cache(self._red_flags)
        facts = Work(
            review="always" if reviewed else spec.review,
            changed=bool(self.changes),
            checked=bool(self.commands),
            by_command=bool(spec.run),
            own_plan=job.request.own_plan,
            needs_reviewer=bool(specialists or unchecked),
            final_review_follows=job.request.needs_proof,
            red_flags=red_flags,
        )
        if tier := verdict_due(job.route, facts):
            tier = self.tier = highest(tier, *(one.verdict_tier for one in reviewed))
        reviewers = [*job.route.strategy.reviewers, *specialists]
        # A command cannot fix anything, so unless it is due a verdict it is left to the last step, which can repair.
        if job.request.needs_proof and (tier or not spec.run) and queries.only_subtask(self.lease.store, job.id):
            if rejection := self._prove([*origin(self.context, self.subtask), *red_flags()], reviewers):
                return rejection
            reviewers = [name for name in reviewers if name != "code-reviewer"]  # the final reviewer stood in for it
        if not tier or not reviewers:
            return None
        # The diff is of the work as it would be delivered, with any lock file that joined it.
        work = UnderReview(
            diff=self.repository.diff(job.head, self.commit).decode(errors="replace") if self.merged else "",
            report=self._report,
            passed=self.commands,
            concerns=[*red_flags(), *map(_must_still_hold, reviewed)],
            earlier_verdicts=self._verdicts_on_repaired(),
        )
        return judge(self.context, ReviewRequest(self.subtask, self.commit, tier, work, reviewers))

    def _prove(self, concerns: Sequence[str], reviewers: Sequence[str]) -> Rejection | None:
        """In a job of one subtask, its review is the final one, so that its own agent fixes what that finds."""
        proof = Proof(self.context, self.commit, [self.subtask])
        if failures := proof.check():
            return checks.rejection(failures)
        if (final := proof.review(self._report, verdict_due=bool(self.tier), concerns=concerns)) is None:
            return None
        if not final.verdict.passed:
            bring_in_specialists(self.context, self.subtask.id, final.verdict, reviewers)
            return final.verdict.rejection(FINAL_REVIEWER)
        self.tier = final.tier
        return None

    @property
    def _report(self) -> str:
        return "" if self.job.role(self.subtask.spec).writes else self.result.report or self.result.text

    def _verdicts_on_repaired(self) -> Sequence[Event]:
        ids = [one.id for one in self._repaired]
        return queries.verdicts(self.lease.store, self.job.id, FINAL, *ids) if ids else []

    def _red_flags(self) -> list[str]:
        def versions(path: str) -> tuple[str, str]:
            return self.repository.text(self.base, path), self.repository.text(self.work, path)

        declared = self.subtask.required_outputs
        commands = [*self.commands, *self.job.plan_settings.final_checks, self.job.plan_settings.setup or ""]
        # A plan may have thousands of subtasks, so their checks are loaded only when they can matter.
        if any(status != "added" and not matches(path, declared) for path, status in self.changes.items()):
            commands += (check for one in queries.subtasks(self.lease.store, self.job.id) for check in one.spec.checks)
        flags = red_flags(self.changes, self.diff, declared, scripts(set(commands)), versions)
        return flags + checks.doubtful_passes(self.context, self.commit, self.commands if self.changes else [])

    def _land(self) -> StepResult:
        """If the head has moved since the checks, a clean second merge is accepted as it is."""
        with self.context.cache.landing if self.merged else nullcontext():
            while True:
                if self.merged and self.repository.tree(self.commit) == self.repository.tree(str(self.merged.parent)):
                    self.merged = None  # others have made the same change
                landed = outcomes.accept(self.lease, self.merged, self.tier, list(self.changes))
                if isinstance(landed, StepResult):
                    return landed
                assert self.merged
                if conflict := self._merge(str(self.merged.parent), self.commit, landed.head):
                    return conflict


def _must_still_hold(reviewed: Subtask) -> str:
    asked = "\n".join([reviewed.spec.brief, reviewed.spec.acceptance]).strip()
    return f"This repair changes the reviewed work of {reviewed.id}, which must still do this: {asked}"
