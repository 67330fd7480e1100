"""A subtask's finished work on its way to the job's head."""

from dataclasses import dataclass
from functools import cached_property

from tierwork.config.schema import Tier
from tierwork.orchestrator.briefs import briefs
from tierwork.orchestrator.briefs.fitting import listing
from tierwork.orchestrator.git.packs import Pack
from tierwork.orchestrator.model.attempt_result import AttemptResult
from tierwork.orchestrator.model.commit_messages import compose, first_sentence, named_files, with_trailers
from tierwork.orchestrator.model.evidence import Evidence, Verdict
from tierwork.orchestrator.model.states import REWORK, SubtaskKind, SubtaskState
from tierwork.orchestrator.plans.for_each import EACH_ITEM
from tierwork.orchestrator.plans.programs import scripts
from tierwork.orchestrator.store import queries
from tierwork.orchestrator.store.tables import Subtask
from tierwork.routing.project.diff.merges import lost_lines
from tierwork.routing.project.diff.red_flags import red_flags
from tierwork.routing.project.paths import matches
from tierwork.routing.review_policy import Work, verdict_due
from tierwork.routing.tier_choice import highest
from tierwork.workers.runtime import checks
from tierwork.workers.runtime.context import TaskContext

MOST_COMPARED = 200  # files


@dataclass(frozen=True)
class Conflict:
    paths: list[str]
    merged: Pack  # with conflict markers


class Candidate:
    """The gates read it, and note on it what they find out."""

    def __init__(self, context: TaskContext, result: AttemptResult) -> None:
        self.context, self.result, self.repository = context, result, context.cache.repository
        self.lease, self.job, self.subtask = context.lease, context.job, context.subtask
        self.base, self.work = self.subtask.base or self.job.head, self.subtask.work or self.job.head
        self.commands = context.commands.binding(self.subtask.spec.all_checks)
        self.changes: dict[str, str] = {one.path: one.status for one in self.repository.changes(self.base, self.work)}
        self.merged: Pack | None = None  # the change on top of the job's head; None if there is no change
        self.evidence = Evidence()
        self.final_review: Verdict | None = None

    @property
    def commit(self) -> str:
        return self.merged.commit if self.merged else self.job.head

    @cached_property
    def diff(self) -> str:
        """As its agent made it."""
        return self.repository.diff(self.base, self.work).decode(errors="replace") if self.changes else ""

    @cached_property
    def delivered_diff(self) -> str:
        """Once it is merged, with any lock file that joined it."""
        return self.repository.diff(self.job.head, self.commit).decode(errors="replace") if self.merged else ""

    @property
    def writes(self) -> bool:
        return self.job.role(self.subtask.spec).writes

    @property
    def report(self) -> str:
        """An agent's own words reach a reviewer only where they are its whole result."""
        return (
            ""
            if self.changes or not self.subtask.has_agent or (self.writes and not self.job.request.task)
            else self.result.report or self.result.text
        )

    def files(self) -> list[str]:
        return self.repository.files(self.work, with_submodules=True)

    @cached_property
    def origin(self) -> Subtask:
        """The subtask that it was split off, or else its own."""
        return queries.origin(self.lease.store, self.job.id, self.subtask) if self.subtask.parent else self.subtask

    @cached_property
    def all_subtasks(self) -> list[Subtask]:
        """A plan may have thousands, so ask only when they can matter."""
        return list(queries.subtasks(self.lease.store, self.job.id))

    @cached_property
    def reworked(self) -> list[Subtask]:
        """If this is a repair, or a part of one, the finished subtasks whose files it changes."""
        if not self.changes or self.origin.kind not in REWORK:
            return []
        return [
            other
            for other in self.all_subtasks
            if other.state == SubtaskState.DONE
            if any(path in other.changed_paths or matches(path, other.spec.outputs) for path in self.changes)
        ]

    @property
    def reviewed_before(self) -> list[Subtask]:
        """A repair inherits the strictest review of the work that it touches."""
        return [one for one in self.reworked if one.verdict_tier or one.spec.review == "always"]

    @property
    def specialists(self) -> list[str]:
        return [name for one in (self.subtask, *self.reworked) for name in one.spec.reviewers]

    @cached_property
    def verdict_tier(self) -> Tier | None:
        """The tier of the verdict that it is due, once its risk is rated and its checks have run."""
        job, subtask = self.job, self.subtask
        unchecked = [one for one in briefs.criteria(job, subtask) if not one.check and not one.by_person]
        facts = Work(
            review="always" if self.reviewed_before else subtask.spec.review,
            changed=bool(self.changes),
            checked=bool(self.commands),
            by_command=not subtask.has_agent,
            model_planned=job.request.model_plans,
            needs_reviewer=bool(self.specialists or unchecked),
            final_review_follows=bool(job.request.task),
            red_flags=lambda: self.red_flags,
        )
        tier = verdict_due(job.route, facts)
        return highest(tier, *(one.verdict_tier for one in self.reviewed_before)) if tier else None

    @cached_property
    def red_flags(self) -> list[str]:
        def versions(path: str) -> tuple[str, str]:
            return self.repository.text(self.base, path), self.repository.text(self.work, path)

        declared = self.subtask.required_outputs
        commands = [*self.commands, *self.job.final_checks(), self.context.commands.setup or ""]
        if any(status != "added" and not matches(path, declared) for path, status in self.changes.items()):
            commands += (check for one in self.all_subtasks for check in one.spec.checks)
        flags = red_flags(self.changes, self.diff, declared, scripts(set(commands)), versions)
        return flags + checks.doubtful_passes(self.context, self.commit, self.commands if self.changes else [])

    @property
    def lost_in_merge(self) -> list[str]:
        """In an update, where it drops what the branch or the merged commit had changed."""
        if not (merge := self.job.starting_merge):
            return []
        found, conflicts = [], merge.conflicts if self.subtask.kind == SubtaskKind.RESOLVER else []
        for path in list(dict.fromkeys([*conflicts, *self.changes]))[:MOST_COMPARED]:
            merged, result, ours, theirs = (
                self.repository.text(commit, path) for commit in (self.base, self.work, self.job.base, merge.theirs)
            )
            for name, side, other in (("the branch", ours, theirs), (merge.name, theirs, ours)):
                if lines := lost_lines(merged, result, side, other):
                    found.append(listing(f"In {path}, this drops lines that came from {name}:", lines))
        return found

    def merge(self, base: str, work: str, head: str) -> Conflict | None:
        """Puts the change from `base` to `work` on top of `head`."""
        conflicts: list[str] = []
        if base == head:
            tree = self.repository.tree(work)
        else:
            with self.context.cache.checkout("check") as checkout:
                merge = checkout.merge(base, head, work, lambda path: matches(path, self.job.plan_settings.shared))
            tree, conflicts = merge.tree, merge.conflicts
        merged = self.commit_tree(tree, head)
        return Conflict(conflicts, merged) if conflicts else None

    def commit_tree(self, tree: str, head: str) -> Pack:
        job, subtask = self.job, self.subtask
        message = compose(self.result.commit_message, self._fallback_subjects(), name=subtask.fixed_subject(job))
        message = with_trailers(message, "Tierwork-Subtask", f"{job.id}/{subtask.id}", job.settings.signer)
        self.merged = self.repository.commit(tree, head, message, job.author)
        return self.merged

    def _fallback_subjects(self) -> list[str]:
        """For a commit with no message from its agent. A summary is for other agents, so it is never used."""
        spec, files = self.subtask.spec, named_files(list(self.changes))
        if self.subtask.kind in REWORK:  # its name and brief are about the job, and not about the change
            return [f"Fix {files}"]
        command = f"Run {spec.run}" if spec.run and "\n" not in spec.run else ""
        brief = first_sentence(spec.brief).replace(EACH_ITEM, files)
        return [" ".join(spec.name.split()), command, brief, f"Update {files}"]
