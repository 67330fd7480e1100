"""A model's verdict: from reviewers that are new each time, read-only, and never hear from the author."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from pydantic import Field

from tierwork.config.schema import Tier
from tierwork.orchestrator.briefs import briefs
from tierwork.orchestrator.briefs.briefs import system_prompt
from tierwork.orchestrator.briefs.fitting import Brief, listing
from tierwork.orchestrator.domain.attempt_result import Ending
from tierwork.orchestrator.store import queries, steps
from tierwork.orchestrator.store.outcomes import Shortfall
from tierwork.orchestrator.store.tables import FINAL, Job, Subtask
from tierwork.routing.roles import Role, catalogue, find_role, specialists
from tierwork.workers.agent.loop import Agent, Limits
from tierwork.workers.agent.model_calls import Caller
from tierwork.workers.agent.tool_runner import Gateway
from tierwork.workers.runtime.context import Assignment
from tierwork.workers.runtime.workdir import Bench
from tierwork.workers.tools.files import ReadFile
from tierwork.workers.tools.shell import Glob, Grep
from tierwork.workers.tools.tool import Desk, Finished, Tool

MAX_TURNS = 15


class SubmitVerdict(Tool):
    """Hands in your verdict."""

    name, hands_in = "submit_verdict", True
    passed: bool
    findings: list[str] = Field(default=[], description="Each as `kind: place, what goes wrong, what would mend it`.")

    def run(self, desk: Desk) -> str:
        raise Finished(self)


class NoVerdict(Exception):
    """No verdict is never a pass."""


@dataclass(frozen=True)
class Case:
    subtask: Subtask
    commit: str
    work: str  # the diff, or the report
    tier: Tier
    passed: Sequence[str] = ()
    doubts: Sequence[str] = ()


def judge(assignment: Assignment, case: Case) -> Shortfall | None:
    """All of the subtask's reviewers must pass it. A finding of a new kind brings in its specialist."""
    job = assignment.job
    facts = queries.brief_inputs(assignment.services.store, job.id)
    # An assumption is its author's own words, which nobody has confirmed.
    heard = [fact for fact in facts.settled if not (fact.assumed and fact.subtask_id == case.subtask.id)]
    risks = [*_origin(assignment, case.subtask), *case.doubts]
    brief = briefs.for_reviewer(replace(facts, settled=heard), case.subtask, case.work, case.passed, risks)
    named = [*facts.job.route.strategy.reviewers, *case.subtask.spec.reviewers]
    reviewers = list(dict.fromkeys(_role(job, name).name for name in named))
    for reviewer in reviewers:  # the list grows on the way
        verdict = _ask(assignment, case, reviewer, brief, facts.job.revision)
        if called_for := [name for name in specialists(verdict.findings) if name not in reviewers]:
            steps.add_reviewers(assignment.lease, case.subtask.id, called_for)
            reviewers += called_for
        if not verdict.passed:
            first = f": {verdict.findings[0][:200]}" if verdict.findings else "."
            return Shortfall(f"The {reviewer} failed it{first}", listing("All findings:", verdict.findings))
    return None


def _origin(assignment: Assignment, subtask: Subtask) -> list[str]:
    """An agent wrote the brief of a part, so its reviewer is also told what the plan asked for."""
    if subtask.spec.run:
        return [f"The change was made by the command `{subtask.spec.run}`"]
    if subtask.parent in (None, FINAL):
        return []
    whole = queries.origin(assignment.services.store, subtask.job_id, subtask).spec
    asked = "\n".join([whole.brief, *whole.steps, whole.acceptance]).strip()
    return [f"An agent split this off a larger subtask, which it must serve: {asked}"]


def _role(job: Job, name: str) -> Role:
    """A model's plan may add reviewers of its own, but none that stands in for a known one."""
    known = [] if job.order.own_plan else catalogue().values()
    taken = {alias: role for role in known for alias in (role.name, *role.aliases)}
    role = taken.get(name) or find_role(name, job.charter.roles)
    return role.model_copy(update={"family": "reviewer"})


def _ask(assignment: Assignment, case: Case, reviewer: str, brief: Brief, revision: int) -> SubmitVerdict:
    lease, job = assignment.lease, assignment.job
    backup = " backup" if lease.on_backup else ""
    with Bench(assignment, "check", case.commit) as bench:
        agent = Agent(
            name=f"{reviewer} on {case.subtask.id}, attempt {lease.subtask.attempt}, {case.tier}{backup}",
            caller=Caller(assignment, reviewer, case.tier, lease.model(case.tier), case.subtask.id),
            gateway=Gateway(Desk(assignment, bench, case.tier), [ReadFile, Grep, Glob, SubmitVerdict]),
            system=system_prompt(_role(job, reviewer)),
            brief=brief,
            revision=revision,
            limits=Limits(MAX_TURNS, last_call=True),
        )
        verdict: SubmitVerdict | Ending = agent.run().value
    if isinstance(verdict, Ending):
        raise NoVerdict(f"the {reviewer} gave no verdict: {verdict.text}")
    text = f"{reviewer} on {case.tier} {'passed' if verdict.passed else 'failed'} {case.subtask.id}"
    steps.record_evidence(
        assignment.lease, "verdict", text, of=case.subtask.id, reviewer=reviewer, commit=case.commit, **dict(verdict)
    )
    return verdict
