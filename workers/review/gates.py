"""The gates that finished work must pass, in order. The first that stops it sends it back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from tierwork.orchestrator.briefs.fitting import listing
from tierwork.orchestrator.briefs.review_briefs import UnderReview
from tierwork.orchestrator.engine import agent_requests, routes
from tierwork.orchestrator.engine.agent_requests import AwaitsAnswer, Denied
from tierwork.orchestrator.engine.outcomes import Rejection
from tierwork.orchestrator.git import filters
from tierwork.orchestrator.model.evidence import Evidence
from tierwork.orchestrator.model.states import FINAL, REWORK, SubtaskKind
from tierwork.orchestrator.store import queries
from tierwork.orchestrator.store.tables import Subtask
from tierwork.routing.project.diff import leaks
from tierwork.routing.project.paths import is_a
from tierwork.routing.project.suite_results import Outcome
from tierwork.workers.review import scope_rules as rules
from tierwork.workers.review.candidate import Candidate, Conflict
from tierwork.workers.review.comparison import MOST_NAMES
from tierwork.workers.review.proof import Proof
from tierwork.workers.review.verdict import ReviewRequest, bring_in_specialists, judge, origin, rejection_by
from tierwork.workers.runtime import checks
from tierwork.workers.runtime.workdir import Workdir

Stop = Rejection | Conflict | AwaitsAnswer
Gate = Callable[[Candidate], Stop | None]


def gates_for(kind: SubtaskKind, *, writes: bool, is_whole_task: bool) -> list[Gate]:
    """`kind` is that of the subtask that was split, for a part. `is_whole_task`: a task's job has no other subtask."""
    gates: list[Gate] = [InScope([rules.changes_nothing, rules.cites_real_lines])]
    if writes:
        markers = rules.resolves_conflicts if kind == SubtaskKind.RESOLVER else rules.adds_no_markers
        outputs = rules.keeps_planned_outputs if kind in REWORK else rules.has_its_outputs
        scope = InScope([rules.adds_no_large_file, rules.stays_in_bounds, outputs, markers])
        gates = [scope, filters_allowed, rate_risk, merges, join_locks, no_secrets]
    gates.append(checks_pass)
    if is_whole_task:
        gates.append(task_is_done_if_verdict_due if kind == SubtaskKind.COMMAND else task_is_done)
    return [*gates, reviewers_pass]


@dataclass(frozen=True)
class InScope:
    """All rules are applied at once, so that one fix round can mend all that they find."""

    rules: Sequence[rules.Rule]

    def __call__(self, candidate: Candidate) -> Stop | None:
        found = [violation for rule in self.rules for violation in rule(candidate)]
        found = [one.encode(errors="backslashreplace").decode() for one in found[:200]]  # names are bytes
        return Rejection(f"{'; '.join(found[:5])}.", listing("Fix:", found)) if found else None


def filters_allowed(candidate: Candidate) -> Stop | None:
    """After a person's answer, the review starts again."""
    source = candidate.job.source
    acts = candidate.changes and filters.needs_consent(candidate.repository, source, candidate.base, candidate.work)
    answer = agent_requests.allow_filter_change(candidate.lease, acts) if acts else None
    if isinstance(answer, Denied):
        return Rejection(answer.reason, "Undo that, and do the work without it.")
    return answer if isinstance(answer, AwaitsAnswer) else None


def rate_risk(candidate: Candidate) -> None:
    if candidate.changes:
        candidate.job.route = routes.rate_change(candidate.lease, list(candidate.changes))


def merges(candidate: Candidate) -> Stop | None:
    return candidate.merge(candidate.base, candidate.work, candidate.job.head) if candidate.changes else None


def join_locks(candidate: Candidate) -> Stop | None:
    """A lock file that `setup` rewrites for a changed manifest is part of the change."""
    setup, head = candidate.context.commands.setup, candidate.job.head
    if not setup or not any(is_a("manifests", path) or is_a("locks", path) for path in candidate.changes):
        return None
    with Workdir(candidate.context, "check", candidate.commit, head) as workdir:
        if failed := checks.set_up(workdir):
            return checks.rejection([checks.Run(setup, failed)], "setup")
        if locks := sorted(workdir.joining_locks(workdir.left_by_setup)):
            candidate.commit_tree(workdir.checkout.capture(locks), head)
    return None


def no_secrets(candidate: Candidate) -> Stop | None:
    """It comes after the lock files have joined, since one may hold the address of a private index."""
    if not (places := leaks.added_secrets(candidate.delivered_diff, candidate.job.settings.allow_secrets)):
        return None
    return Rejection(
        f"The change adds what looks like a key or a password, at {', '.join(places[:10])}. "
        "If that is a test fixture, the user can name its file in the setting allow_secrets.",
        "Remove it. Read a real one from the environment, and in a test or an example use a short placeholder.",
    )


def checks_pass(candidate: Candidate) -> Stop | None:
    runs = checks.run_checks(candidate.context, candidate.commit, candidate.commands)
    candidate.evidence = Evidence(checks=checks.results(runs))
    if not (failures := [run for run in runs if run.failed]):
        return None
    broken = (name for run in failures for name in _newly_failing(candidate, run))
    return replace(checks.rejection(failures), tests=list(dict.fromkeys(broken))[:MOST_NAMES])


def _newly_failing(candidate: Candidate, run: checks.Run) -> list[str]:
    before = checks.earlier_run(candidate.context, candidate.job.baseline, run.command)
    known = before.tests.tests if before and before.tests else {}
    failing = run.tests.named(Outcome.FAILED, Outcome.UNLOADABLE) if run.tests else []
    return [name for name in failing if known.get(name) not in (Outcome.FAILED, Outcome.UNLOADABLE)]


def task_is_done(candidate: Candidate) -> Stop | None:
    """In a job of one subtask, its review is the final one, so that its own agent fixes what that finds."""
    context, subtask = candidate.context, candidate.subtask
    proof = Proof(context, candidate.commit, [subtask])
    if rejection := proof.check():
        return rejection
    candidate.evidence = candidate.evidence.with_checks(proof.evidence)
    concerns = [*origin(context, subtask), *candidate.red_flags, *candidate.lost_in_merge]
    verdict = proof.review(candidate.report, verdict_due=bool(candidate.verdict_tier), concerns=concerns)
    candidate.final_review = verdict
    if verdict and not verdict.passed:
        bring_in_specialists(context, verdict, _reviewers(candidate))
        return rejection_by(verdict)
    return None


def task_is_done_if_verdict_due(candidate: Candidate) -> Stop | None:
    """A command cannot fix anything, so it is otherwise left to the last step, which can add a repair."""
    return task_is_done(candidate) if candidate.verdict_tier else None


def reviewers_pass(candidate: Candidate) -> Stop | None:
    reviewers = _reviewers(candidate)
    if candidate.final_review:  # it stood in for this one
        reviewers = [name for name in reviewers if name != "code-reviewer"]
    if not (tier := candidate.verdict_tier) or not reviewers:
        return None
    ids = [one.id for one in candidate.reworked]
    work = UnderReview(
        diff=candidate.delivered_diff,
        report=candidate.report,
        passed=candidate.commands,
        concerns=[*candidate.red_flags, *candidate.lost_in_merge, *map(_must_still_hold, candidate.reviewed_before)],
        earlier_verdicts=queries.verdicts(candidate.lease.store, candidate.job.id, *ids, FINAL) if ids else [],
    )
    return judge(candidate.context, ReviewRequest(candidate.subtask, candidate.commit, tier, work, reviewers))


def _reviewers(candidate: Candidate) -> list[str]:
    return [*candidate.job.route.strategy.reviewers, *candidate.specialists]


def _must_still_hold(reviewed: Subtask) -> str:
    asked = "\n".join([reviewed.spec.brief, reviewed.spec.acceptance]).strip()
    return f"This repair changes the reviewed work of {reviewed.id}, which must still do this: {asked}"
