"""The Python API. The job commands are built on it."""

import copy
import sys
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from tierwork.config.errors import TierworkError
from tierwork.config.loading import load_settings
from tierwork.config.schema import TeamRole
from tierwork.orchestrator.console import Console
from tierwork.orchestrator.delivery import branches, waiting
from tierwork.orchestrator.delivery.waiting import Delivery
from tierwork.orchestrator.engine import conversations, decisions, notifications, tickets, versions
from tierwork.orchestrator.engine.tell import tell
from tierwork.orchestrator.engine.versions import Seen
from tierwork.orchestrator.git import workspaces
from tierwork.orchestrator.intake import approvals, named_repository, updates
from tierwork.orchestrator.intake.options import Options
from tierwork.orchestrator.intake.submission import Submission, prepare
from tierwork.orchestrator.model.states import JOB_ENDED, JOB_MOVING, JobState, JobWait
from tierwork.orchestrator.model.ticket import TicketState
from tierwork.orchestrator.plans.files import dump_plan
from tierwork.orchestrator.reports import output_folder, report
from tierwork.orchestrator.reports.details import (
    FleetStatus,
    JobDetails,
    JobEvent,
    JobPage,
    JobSummary,
    ModelCall,
    TranscriptMessage,
    WorkerStatus,
    details_of,
)
from tierwork.orchestrator.reports.status import JobStatus, status_of
from tierwork.orchestrator.reports.tickets import TicketStatus
from tierwork.orchestrator.store import fleet, job_commits, job_list, queries, ticket_list, usage
from tierwork.orchestrator.store.queries import JobView
from tierwork.orchestrator.store.tables import FLEET, Job
from tierwork.orchestrator.store.ticket_list import Outcome, RepositoryStatus
from tierwork.orchestrator.store.transactions import Store

if TYPE_CHECKING:
    from tierwork.orchestrator.engine.canvas import Canvas

POLL_SECONDS = 0.1
OUTAGE_SECONDS = 600
OnEvents = Callable[[Sequence[JobEvent]], None]


class Client:
    """Reads its settings as the `tierwork` command does. A `job` is an id or any unique prefix of one.

    Bad input or set-up raises `TierworkError`. A decision takes as `seen` the values of a status's `versions`, and is
    then refused if what it is about has changed since.
    """

    def __init__(self, *, _store: Store | None = None) -> None:
        self._store = _store or Store(load_settings())
        if self._store.settings.broker_url and not self._store.publish:
            self._store.publish = lambda dispatches: connect(self._store).publish(dispatches)

    def acting_as(self, name: str, *, remote: bool = False, role: TeamRole | None = None) -> "Client":
        """A client on the same connections, whose jobs and decisions are recorded under this name.

        A `remote` person's decisions name no file, URL or command, and write no output folder on this machine.
        With a `role` below `admin`, what is reserved for an admin raises `forbidden`.
        """
        return Client(_store=self._store.acting_as(_name(name), remote=remote, role=role))

    def as_agent(self, name: str) -> "Client":
        """A client for a program that acts for the user. What is reserved for a person raises `needs-person`."""
        return Client(_store=self._store.as_agent(_name(name)))

    # Run a job

    def submit(self, task: str | None = None, **options: Unpack[Options]) -> JobStatus:
        """Hands a task, or a `plan` file, to the fleet. `Options` lists the keywords."""
        if not self._store.settings.broker_url:
            raise _no_broker("run")
        if options.get("repo") is not None:
            connect(self._store).check()
            return self.status(named_repository.submit(self._store, task, options))
        return self._hand_over(prepare(self._store, task, options))

    def update(
        self, job: str, text: str | None = None, *, onto: str | None = None, **options: Unpack[Options]
    ) -> JobStatus:
        """Hands the fleet a new job that moves this job's branch forward. It merges `onto`, and works in `text`.

        `wait` moves the branch, if the new job has succeeded.
        """
        if not self._store.settings.broker_url:
            raise _no_broker(f"update {job}")
        return self._hand_over(updates.prepare(self._store, job, text, onto, **options))

    def _hand_over(self, submission: Submission) -> JobStatus:
        connect(self._store).check()
        if queries.load(self._store, id := submission.store(self._store)).state == JobState.WAITING:
            output_folder.render(self._store, id)
        return self.status(id)

    def wait(
        self,
        job: str,
        timeout: float | None = None,
        workspace: str | Path | None = None,
        *,
        on_events: OnEvents = lambda events: None,
    ) -> JobStatus:
        """Waits until the job ends or needs a person, then writes its branch and its output folder.

        If `timeout` seconds pass first, it returns the job as it stands: `planning` or `running`.
        `on_events` gets the new events after each poll, even if there are none.
        """
        until = None if timeout is None else time.monotonic() + timeout
        store = self._store.retrying_for(OUTAGE_SECONDS if timeout is None else timeout)
        id, seen = queries.find(store, job).id, 0
        while True:
            now, events = queries.events_after(store, id, seen)
            seen = max((event.id for event in events), default=seen)
            on_events([JobEvent.from_row(event) for event in events])
            has_stopped = now.state not in JOB_MOVING and not ticket_list.is_being_published(store, now)
            if has_stopped or (now.runner != store.runner and fleet.has_left(store, now.runner)):
                if workspace or not now.repo:
                    branches.deliver(store, now, _path(workspace))
                output_folder.render(store, id)
                _publish(store, now, _path(workspace))
                branches.mark_collected(store, now, _path(workspace))
                status = status_of(queries.job_view(store, id))
                if status.state not in JOB_MOVING:  # someone may have answered meanwhile
                    return status
            if until is not None and time.monotonic() >= until:
                return status_of(queries.job_view(store, id))
            time.sleep(POLL_SECONDS)

    def wait_all(
        self,
        jobs: Sequence[str],
        timeout: float | None = None,
        workspace: str | Path | None = None,
        *,
        here: str | Path | None = None,
        on_events: Callable[[str, Sequence[JobEvent]], None] = lambda job, events: None,
        on_delivery: Callable[[Delivery], None] = lambda delivery: None,
    ) -> list[Delivery]:
        """As `wait`, for several jobs. Each is delivered as it ends, and one that cannot be does not stop the others.

        With no `workspace`, a job goes to the clone around `here`, if that is another clone of its project.
        """
        patient = Client(_store=self._store.retrying_for(OUTAGE_SECONDS if timeout is None else timeout))
        ids = list(dict.fromkeys(patient._find(job).id for job in jobs))

        def deliver(id: str) -> JobStatus:
            return patient.wait(id, 0, workspace or (patient.other_clone(id, here) if here else None))

        return waiting.wait_all(patient._store, ids, timeout, deliver, on_events, on_delivery)

    def resume(
        self,
        job: str,
        *,
        retry: Sequence[str] = (),
        skip: Sequence[str] = (),
        budget_usd: float | None = None,
        settings: Sequence[str] = (),
        seen: Seen = None,
    ) -> JobStatus:
        """Lets a job that waits or was stopped go on. The fleet takes over a job that no process runs."""
        store, found = self._store, self._find(job)
        if store.remote:
            approvals.check_remote_settings(settings)
        overrides = approvals.with_budget(settings, budget_usd)
        if found.state in JOB_ENDED and not (retry or skip or overrides):
            return self.status(found.id)
        abandoned = approvals.is_abandoned(store, found)
        if store.settings.broker_url:
            connect(store).check()
        elif store.remote:
            abandoned = False  # the decision is recorded, and the job's `reason` says how to go on
        elif abandoned and store.runner == FLEET:
            raise _no_broker(f"resume {found.id}")
        gone = found.runner if abandoned else None
        decisions.resume(store, found.id, overrides, retry=retry, skip=skip, gone=gone, seen=seen)
        approvals.read_requirements_again(store, found)
        return self._after_decision(found.id)

    # Decide

    def approve(
        self,
        job: str,
        plan: str | Path | None = None,
        category: str | None = None,
        *,
        plan_version: str | None = None,
        seen: Seen = None,
    ) -> JobStatus:
        """Accepts the job's plan, or an edited `plan` file in its place.

        With the `plan_version` of a `page`, it refuses if the plan is no longer what that page showed.
        For a job whose change to CI's own files the fleet holds back, it lets that be pushed.
        """
        id = (found := self._find(job)).id
        if (
            found.ended_at
            and (ticket := ticket_list.of_job(self._store, found))
            and ticket.state == TicketState.WAITING
        ):
            versions.require(seen, versions.of_wait(found, []), "Nothing was approved: the job has ended. Look again.")
            tickets.approve_push(self._store, id)
            return self.status(id)
        seen = seen if plan_version is None else [plan_version]
        approvals.approve(self._store, id, Path(plan).expanduser() if plan else None, category, seen)
        return self._after_decision(id)

    def check_plan(self, job: str, plan: str | Path) -> list[str]:
        """Validates an edited `plan` file without approving it. Returns the ids of its subtasks."""
        checked = approvals.validated(self._store, self._view(job), Path(plan).expanduser())
        return [spec.id for spec in checked.subtasks]

    def reject(self, job: str, comment: str, *, seen: Seen = None) -> JobStatus:
        """Sends the plan back to the planner, with a comment that the next plan must meet."""
        view = self._view(job)
        if not comment.strip():
            raise TierworkError("invalid-option", "The comment is empty. Say what should change in the plan.")
        if view.plan is None or not view.job.request.model_plans:
            raise TierworkError("wrong-state", f"Job {view.job.id} has no planner's plan that waits for approval.")
        decisions.reject_plan(self._store, view.job.id, dump_plan(view.plan), comment.strip(), seen)
        return self.status(view.job.id)

    def answer(self, job: str, answers: Mapping[str, str], *, revise: bool = False, seen: Seen = None) -> list[str]:
        """Records answers by question id. Returns the finished subtasks that relied on an answer that was revised."""
        id = self._find(job).id
        relied = approvals.answer(self._store, id, answers, revise=revise, seen=seen)
        self._after_decision(id)
        return relied

    def tell(self, job: str, text: str, subtask: str | None = None) -> JobStatus:
        """Adds to the task of a job that has not ended; with `subtask`, only to that subtask's."""
        id = self._find(job).id
        tell(self._store, id, text, subtask)
        return self._after_decision(id)

    def cancel(self, job: str, *, comment: str = "", seen: Seen = None) -> JobStatus:
        """Stops the job for good. `wait` still delivers what was accepted."""
        id = self._find(job).id
        decisions.cancel(self._store, id, seen, comment)
        return self._after_decision(id)

    # Look

    def jobs(
        self,
        limit: int = 20,
        *,
        states: Collection[str] = tuple(JobState),
        workspace: str | Path | None = None,
        before: str | None = None,
        after: str | None = None,
        needs_person: bool = False,
        words: str = "",
        by: str | None = None,
        repo: str | None = None,
    ) -> list[JobSummary]:
        """The latest jobs in these states, newest first. For the next page, pass the last one's id as `before`.

        `needs_person` keeps those that wait, and those that go on while a subtask has a question or a fault.
        `words` keeps those whose task holds each of them, in any letter case. `after` pages back toward newer jobs.
        """
        if limit < 1:
            raise TierworkError("invalid-option", f"The limit must be at least 1, not {limit}.")
        if unknown := sorted(set(states) - set(JobState)):
            raise TierworkError("invalid-option", f"There is no state {unknown[0]!r}. They are: {', '.join(JobState)}.")
        folders = _workspaces(workspace) if workspace else []
        wanted = job_list.Filter(set(map(JobState, states)), needs_person, folders, words, by, repo)
        older_than, newer_than = (self._find(id) if id else None for id in (before, after))
        rows = job_list.page(self._store, wanted, min(limit, sys.maxsize), older_than, newer_than)
        return list(map(JobSummary.from_row, rows))

    def uncollected(self, workspace: str | Path = ".") -> list[str]:
        """The ids of the workspace's jobs that are unfinished or not yet delivered, oldest first."""
        folders = _workspaces(workspace)
        below = workspaces.inside(Path(folders[0]), job_list.uncollected_workspaces(self._store))
        return list(job_list.uncollected(self._store, [*folders, *below]))

    def other_clone(self, job: str, folder: str | Path) -> Path | None:
        """The job's workspace in the clone around `folder`, if that is another clone of the job's project."""
        return workspaces.in_other_clone(self._find(job).source, Path(folder).expanduser().resolve())

    def repositories(self) -> list[RepositoryStatus]:
        """Those that a job can be submitted on."""
        return ticket_list.repositories(self._store)

    def tickets(
        self, limit: int = 50, *, states: Collection[str] = tuple(TicketState), repo: str | None = None
    ) -> list[TicketStatus]:
        """The latest tickets in these states, newest first."""
        _check_page(0, limit)
        if unknown := sorted(set(states) - set(TicketState)):
            message = f"There is no state {unknown[0]!r}. They are: {', '.join(TicketState)}."
            raise TierworkError("invalid-option", message)
        rows = ticket_list.newest(self._store, set(map(TicketState, states)), repo, min(limit, sys.maxsize))
        estimates = usage.estimates(self._store, [job for row in rows for job in row.jobs])
        return [TicketStatus.from_row(row, sum(estimates.get(job, 0) for job in row.jobs)) for row in rows]

    def ticket_outcomes(self, repo: str | None = None) -> list[Outcome]:
        """How each ticket ended, oldest first. `MergeRecord.of` sums up any part of them."""
        return ticket_list.outcomes(self._store, repo)

    def fleet(self) -> FleetStatus:
        workers = [WorkerStatus(one.name, one.queues, one.slots) for one in fleet.workers(self._store)]
        return FleetStatus(bool(self._store.settings.broker_url), fleet.queues(self._store), workers)

    def spent_today(self) -> float:
        """In dollars, by all jobs since midnight UTC."""
        return usage.spent_today(self._store)

    def status(self, job: str) -> JobStatus:
        return status_of(self._view(job))

    def details(self, job: str) -> JobDetails:
        return details_of(self._view(job))

    def page(self, job: str) -> JobPage:
        return report.page(self._store, self._find(job).id)

    def version(self, job: str) -> str:
        """A word that changes when the job does. It costs the same for a job of any size."""
        return queries.version(self._store, self._find(job).id)

    def plan(self, job: str) -> str:
        """The job's plan, as YAML. What `tell` added stands above it, as a comment."""
        view = self._view(job)
        if view.plan is None:
            raise TierworkError("wrong-state", f"Job {view.job.id} has no plan: it is {view.job.state}.")
        return dump_plan(view.plan, [one.labelled for one in view.job.request.additions])

    def events(
        self, job: str, subtask: str | None = None, *, after: int = 0, offset: int = 0, limit: int | None = None
    ) -> list[JobEvent]:
        """The job's events after the one with this id; or only a subtask's, with the verdicts on it."""
        _check_page(offset, limit)
        rows = queries.events_after(self._store, self._find_with(job, subtask), after, subtask, offset, limit)[1]
        return list(map(JobEvent.from_row, rows))

    def follow_events(self, job: str, subtask: str | None = None, *, after: int = 0) -> Iterator[JobEvent]:
        """As `events`, and then each new one until the job ends. It delivers nothing."""
        store, id = self._store.retrying_for(OUTAGE_SECONDS), self._find_with(job, subtask)
        while True:
            now, rows = queries.events_after(store, id, after, subtask)
            after = max((row.id for row in rows), default=after)
            yield from map(JobEvent.from_row, rows)
            if now.state in JOB_ENDED:
                return
            time.sleep(POLL_SECONDS)

    def calls(
        self, job: str, subtask: str | None = None, *, offset: int = 0, limit: int | None = None
    ) -> list[ModelCall]:
        """The job's model calls, or one subtask's, oldest first."""
        _check_page(offset, limit)
        return [
            ModelCall(call.subtask_id, call.attempt, call.role, call.model, call.cost_usd, call.request_id)
            for call in usage.calls(self._store, self._find_with(job, subtask), subtask, offset, limit)
        ]

    def transcript(
        self, job: str, subtask: str, *, offset: int = 0, limit: int | None = None
    ) -> list[TranscriptMessage]:
        """The messages of a subtask's agents and reviewers, oldest first."""
        _check_page(offset, limit)
        messages = conversations.transcript(self._store, self._find_with(job, subtask), subtask, offset, limit)
        return [TranscriptMessage(one.conversation, one.role, one.content) for one in messages]

    def diff(self, job: str, subtask: str | None = None) -> bytes:
        """The job's change as a git patch; or one subtask's, even if that was rejected."""
        view = self._view(job)
        return job_commits.patch(self._store, view.job, view.subtask(subtask) if subtask else None)

    # Write files

    def apply(self, job: str, workspace: str | Path | None = None) -> list[str]:
        """Writes the job's change into the workspace: all of it, or on a conflict none. Returns the paths."""
        found = self._find(job)
        paths = branches.apply(self._store, found, _path(workspace))
        branches.mark_collected(self._store, found, _path(workspace))
        return paths

    def report(self, job: str, output: str | Path | None = None) -> Path:
        """Writes the HTML report, by default into the job's output folder. Returns its path."""
        return report.write(self._store, self._find(job).id, Path(output).expanduser().absolute() if output else None)

    def write_documents(self, job: str) -> None:
        """Writes the job's output folder on this machine, without waiting."""
        output_folder.render(self._store, self._find(job).id)

    @property
    def console(self) -> Console:
        return Console(self._store)

    def _find(self, prefix: str) -> Job:
        return queries.find(self._store, prefix)

    def _find_with(self, prefix: str, subtask: str | None) -> str:
        """The job's id. The whole job is read only to name the nearest id to that of an unknown subtask."""
        id = self._find(prefix).id
        if subtask and not queries.has_subtask(self._store, id, subtask):
            self._view(id).subtask(subtask)
        return id

    def _view(self, prefix: str) -> JobView:
        return queries.job_view(self._store, self._find(prefix).id)

    def _after_decision(self, job_id: str) -> JobStatus:
        """No process may be following the job, so its last notifications and its folder are handled here."""
        job = queries.load(self._store, job_id)
        if job.state in JOB_ENDED and fleet.has_left(self._store, job.runner):
            in_its_place = copy.copy(self._store)  # this client's later jobs must not get that runner
            in_its_place.runner = job.runner
            notifications.flush(in_its_place)
        if not self._store.remote and (job.state in JOB_ENDED or job.waiting_for == JobWait.APPROVAL):
            with suppress(TierworkError):  # the decision is recorded all the same, and `wait` reports the error
                output_folder.render(self._store, job_id)
        return self.status(job_id)


def _publish(store: Store, job: Job, workspace: Path | None) -> None:
    # Delivery may have given it a branch, so it is loaded again.
    if job.request.destination.pull_request and not job.repo and queries.load(store, job.id).awaits_forge:
        from tierwork.orchestrator.delivery.pull_request import publish  # httpx is slow to import

        publish(store, job.id, workspace)


def connect(store: Store) -> "Canvas":
    """From here on, the store's transitions wake the fleet."""
    canvas = _canvas(store.settings.broker_url)
    store.publish = canvas.publish
    return canvas


@cache
def _canvas(broker_url: str | None) -> "Canvas":
    from tierwork.orchestrator.engine.canvas import Canvas  # Celery is slow to import, and `status` needs none of it

    return Canvas(broker_url)


def _name(name: str) -> str:
    if not name.strip() or not name.isprintable():
        raise TierworkError("invalid-option", f"{name!r} cannot be recorded as a name. Give one line of text.")
    return name.strip()


def _no_broker(command: str) -> TierworkError:
    way_out = f"Start one with `tierwork up`, or use `tierwork {command}`."
    return TierworkError("no-broker", f"No broker is set, so no fleet would take the job. {way_out}")


def _check_page(offset: int, limit: int | None) -> None:
    if offset < 0 or (limit or 0) < 0:
        raise TierworkError("invalid-option", "The offset and the limit cannot be negative.")


def _workspaces(folder: str | Path) -> list[str]:
    if not (path := Path(folder).expanduser().resolve()).is_dir():
        raise TierworkError("invalid-workspace", f"{path} is not a folder. Name one with --workspace.")
    return workspaces.containing(path)


def _path(folder: str | Path | None) -> Path | None:
    return Path(folder).expanduser().resolve() if folder else None
