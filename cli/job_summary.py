"""The last lines about a job: its state, where its result is, and what to type next."""

import os
import shlex
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from textwrap import indent
from typing import NamedTuple

from tierwork.cli import terminal
from tierwork.config.errors import TierworkError
from tierwork.config.text import dollars, whole_sentences
from tierwork.orchestrator import Delivery, JobDetails, JobStatus, JobSummary
from tierwork.orchestrator.git import workspaces
from tierwork.orchestrator.model.states import JOB_ENDED, JobState, JobWait, SubtaskState
from tierwork.orchestrator.reports.claims import Claim, Label

_MOST_ALIKE, _MOST_POINTS = 3, 10
_STATE_WORDS: dict[str, str] = {
    JobWait.APPROVAL: "waits for approval",
    JobWait.ANSWER: "waits for an answer",
    JobWait.BUDGET: "waits for more budget",
    JobWait.ADMIN: "waits for you",
    JobState.PLANNING: "is being planned",
    JobState.RUNNING: "is running",
    JobState.PARTIAL: "is partly done",
    JobState.CANCELLED: "was cancelled",
}


class _Step(NamedTuple):
    command: str
    purpose: str


def exit_status(job: JobStatus) -> int:
    if job.state in JOB_ENDED:
        return 0 if job.state == JobState.SUCCEEDED else 1
    return 3 if job.state == JobState.WAITING else 4


def needs(job: JobSummary) -> Iterator[str]:
    """What a waiting job needs from a person."""
    yield f"Job {job.job} {_STATE_WORDS[job.waiting_for or JobWait.ADMIN]}: {terminal.one_line(job.task, 80)}"
    yield f"  In {job.workspace}" + (f", by {terminal.one_line(job.by)}" if job.by else "")
    yield indent(job.needs or job.reason or "", "  ")
    yield f"  Next: tierwork status {job.job}"


def overview(deliveries: Sequence[Delivery]) -> list[str]:
    """One row for each job that was waited for."""
    rows = []
    for delivery in deliveries:
        job = delivery.status
        result = "not delivered: see above" if delivery.error else job.pull_request or job.branch
        state = _STATE_WORDS[job.waiting_for] if job.waiting_for else job.state
        rows.append((job.job, state, cost(job), result, job.task))
    return terminal.table(("Job", "State", "Cost", "Result", "Task"), rows)


def closing(details: JobDetails, workspace: Path | None = None, failure: TierworkError | None = None) -> Iterator[str]:
    """`workspace` is where this command has delivered to, and `failure` is why the result could not be delivered."""
    job = details.status
    if job.result:
        yield from (job.result, "")
    yield _headline(job, only_checks=details.only_merges and not job.subtasks)
    if job.state in JOB_ENDED:
        yield from filter(None, [job.evidence.needs_a_look])
    if details.changed_nothing:
        yield "No file was changed."
    if job.reason and job.waiting_for != JobWait.ANSWER:  # that reason repeats the questions
        yield job.reason
    if job.state in JOB_ENDED or details.needs_retry_or_skip:
        yield from evidence_lines(details.claims)
    for question in details.open_questions:
        yield f"{question.id} is open: {question.question}"
        if question.context not in question.question:
            yield indent(question.context, "  ")
    yield from (f"{one.id} {one.question} {one.answer}" for one in job.questions if one.assumed)
    yield from _about_update(details)
    yield from _result_and_steps(details, workspace, failure)


def _result_and_steps(details: JobDetails, workspace: Path | None, failure: TierworkError | None) -> Iterator[str]:
    job = details.status
    if job.branch:
        yield f"Branch:  {job.branch}" + (f", at {job.pull_request}" if job.pull_request else "")
    if job.state in (*JOB_ENDED, JobState.WAITING) and os.path.isdir(job.output_dir):
        yield f"Details: {job.output_dir}"
    if failure:
        yield f"Not delivered: {failure}"
        if job.state in JOB_ENDED:
            return
    if steps := list(_steps_after_end(details, workspace) if job.state in JOB_ENDED else _steps_to_go_on(details)):
        width = max(len(step.command) for step in steps)
        yield "Next:"
        yield from (f"  {step.command:{width}}  # {step.purpose}" for step in steps)


def evidence_lines(claims: Sequence[Claim]) -> Iterator[str]:
    """The reviewer's open points come first. What else is open comes last and in capitals, where the eye lands."""
    ordered = sorted(claims, key=lambda claim: (claim.label != Label.OPEN_POINT, claim.is_open))
    for label, group in groupby(ordered, lambda claim: claim.label):
        alike, most = list(group), _MOST_POINTS if label == Label.OPEN_POINT else _MOST_ALIKE
        lines = [_in_one_line(claim) for claim in alike[:most]]
        if more := alike[most:]:
            lines.append(f"and {len(more):,} more, in VERIFY.md")
        heading = f"{label.upper() if alike[0].is_open else label}:"
        for line in lines:
            yield f"  {heading:15}{line}"
            heading = ""


def _in_one_line(claim: Claim) -> str:
    text = claim.text
    if claim.label == Label.NOT_MET and claim.detail:
        text = f"{text} ({claim.detail})"
    text = " ".join(whole_sentences(text, 600, "VERIFY.md").split())
    return f"`{terminal.one_line(claim.command, 100)}` {text}" if claim.command else text


def warn_if_taken_as_no(details: JobDetails, answered: Iterable[str]) -> None:
    job = details.status
    for id in sorted(set(answered).intersection(details.taken_as_no)):
        warning = f'Warning: the answer to {id} was taken as no. Only a plain yes, such as "yes", counts as one.'
        if job.state not in JOB_ENDED:
            warning += f" If you meant yes: tierwork answer {job.job} {id} yes --revise"
        terminal.warn(warning)


def _headline(job: JobStatus, *, only_checks: bool) -> str:
    done = sum(subtask.state == SubtaskState.DONE for subtask in job.subtasks)
    state = _STATE_WORDS.get(job.waiting_for or job.state, job.state)
    if job.state == JobState.PARTIAL and not done:
        state = "stopped early"
    elif job.state == JobState.SUCCEEDED and job.evidence.needs_a_look:
        state = "succeeded, but needs a look"
    no_plan = "no plan was made" if job.state in JOB_ENDED else "no plan yet"
    progress = f"{done} of {len(job.subtasks)} subtasks done" if job.subtasks else no_plan
    if only_checks:
        progress = "no agent was needed" if job.state == JobState.SUCCEEDED else "no agent ran"
    return f"Job {job.job} {state}: {progress}, {cost(job)}."


def cost(job: JobStatus | JobSummary) -> str:
    """A call that was cut off counts at its worst case, which can be many times its bill."""
    estimated = f" + up to {dollars(job.estimated_usd)} estimated" if job.estimated_usd else ""
    return dollars(round(job.cost_usd - job.estimated_usd, 6)) + estimated


def _steps_to_go_on(details: JobDetails) -> Iterator[_Step]:
    id = details.status.job
    resume = _Step(f"tierwork resume {id}", "go on")
    afterwards = _Step(f"tierwork wait {id}", "watch it go on") if details.on_fleet else resume
    for question in details.open_questions[:5]:
        yield _Step(f'tierwork answer {id} {question.id} "…"', "answer it")
    match details.status.waiting_for:
        case None:
            yield _Step(f"tierwork wait {id}", "watch it, and get its branch")
        case JobWait.APPROVAL:
            yield _Step(f"tierwork plan show {id}", "read the plan")
            yield _Step(f"tierwork approve {id}", "accept it; or edit plan.yaml and add --plan FILE")
            yield afterwards
        case JobWait.ANSWER:
            yield afterwards
        case JobWait.BUDGET if not details.waits_for_daily_budget:
            yield _Step(f"tierwork resume {id} --budget USD", "go on with a higher total")
        case _ if details.needs_retry_or_skip:
            subtask = shlex.quote(details.needs_retry_or_skip[0])
            yield _Step(f"tierwork log {id} {subtask}", "see what happened")
            yield _Step(f"tierwork resume {id} --retry {subtask}", "try it again")
            if details.needs_retry_or_skip[0] in details.cannot_skip:
                yield _Step(f"tierwork cancel {id}", "give up")
            else:
                purpose = "go on untested" if details.cannot_test else "go on without it and its dependents"
                yield _Step(f"tierwork resume {id} --skip {subtask}", purpose)
        case _:
            yield resume
            for waits in details.waits_for_disk[:1]:
                yield _Step(f"tierwork resume {id} --retry {shlex.quote(waits)}", "or start it afresh")


def _about_update(details: JobDetails) -> Iterator[str]:
    job, branch = details.status, details.updates
    if not branch or job.state not in JOB_ENDED:
        return
    if job.state != JobState.SUCCEEDED:
        yield f"{branch} was not moved." + (f" The work so far is on {job.branch}." if job.branch else "")
    elif job.branch not in (None, branch):
        yield f"{branch} is checked out or has moved meanwhile, so the result is on {job.branch}."
    elif not details.has_changes:
        yield f"{branch} is as it was."


def _steps_after_update(details: JobDetails, branch: str, target: Path) -> Iterator[_Step]:
    job = details.status
    if job.state != JobState.SUCCEEDED:
        yield _Step(f"tierwork log {job.job}", "see what happened")
        if job.branch:
            yield _Step(f'tierwork run --from {job.job} "…"', "go on from that work")
    elif not job.branch:
        yield _Step(f"tierwork wait {job.job}", f"move {branch} forward")
    elif job.branch != branch:
        worktree = workspaces.worktree_on(target, branch)
        place = worktree or (Path() if workspaces.is_same_repository(Path(), target) else target)
        git = "git" if place.resolve() == Path.cwd() else f"git -C {shlex.quote(str(place))}"
        switch = "" if worktree else f"{git} switch {shlex.quote(branch)} && "
        yield _Step(f"{switch}{git} merge {shlex.quote(job.branch)}", "bring the result into the branch")
    else:
        if job.subtasks:
            yield _Step(f"tierwork diff {job.job}", "read what the agents changed")
        if not job.pull_request:
            yield from _take_commits(details, target)


def _take_commits(details: JobDetails, target: Path) -> Iterator[_Step]:
    """The job's branch may be in another repository than the one that the user is in, or in none yet."""
    job, start = details.status, details.source.head
    if job.branch and workspaces.has_branch(target, job.branch):
        elsewhere = "" if workspaces.is_same_repository(Path(), target) else f"-C {shlex.quote(str(target))} "
        yield _Step(f"git {elsewhere}merge {shlex.quote(job.branch)}", "take it as commits")
    elif not (start and workspaces.has_lost(target, start)):
        yield _Step(f"tierwork wait {job.job}", "get its branch")


def _steps_after_end(details: JobDetails, workspace: Path | None) -> Iterator[_Step]:
    job = details.status
    default = workspaces.in_other_clone(details.source, Path()) or Path(details.workspace)
    target = workspace.resolve() if workspace else default
    if details.updates and not job.repo:
        yield from _steps_after_update(details, details.updates, target)
    elif job.state != JobState.SUCCEEDED:
        yield from _steps_after_failure(details)
    elif details.has_changes:
        yield _Step(f"tierwork diff {job.job}", "read the change")
        if job.repo:  # the fleet delivers it, and looks after its pull request
            return
        if job.pull_request:
            yield _Step(f"tierwork update {job.job}", "work in its review comments and failed CI runs")
            return
        if details.is_repository:
            yield from _take_commits(details, target)
        named = "" if target == default else f" --workspace {shlex.quote(str(target))}"
        yield _Step(f"tierwork apply {job.job}{named}", "write it into your files")


def _steps_after_failure(details: JobDetails) -> Iterator[_Step]:
    """Its change is unfinished, so none of these takes it."""
    job = details.status
    if job.state != JobState.CANCELLED:
        yield _Step(f"tierwork log {job.job}", "see what went wrong")
    if details.has_changes:
        yield _Step(f"tierwork diff {job.job}", "read what is done so far")
    if job.repo:
        yield _Step(
            f'tierwork submit --repo {shlex.quote(job.repo)} --pr "…"', "start again, and say what to do better"
        )
    elif job.pull_request:
        yield _Step(f'tierwork update {job.job} "…"', "go on in its pull request, and say what to do better")
    elif details.has_changes or job.state != JobState.CANCELLED:
        yield _Step(f'tierwork run --from {job.job} "…"', "go on from there, and say what to do better")
