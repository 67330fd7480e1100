"""Starts a ticket's jobs, from the mirror. Their settings come from the operator and from the base branch."""

from collections.abc import Sequence
from typing import cast

from tierwork.config.errors import TierworkError
from tierwork.orchestrator.briefs import instructions
from tierwork.orchestrator.engine import tickets
from tierwork.orchestrator.forges import issues, reviews
from tierwork.orchestrator.forges.connection import Connection
from tierwork.orchestrator.forges.feedback import Feedback
from tierwork.orchestrator.forges.forge import HostedIssue, PullRequest
from tierwork.orchestrator.forges.text import visible_text
from tierwork.orchestrator.git import branch_snapshot
from tierwork.orchestrator.git.history import recent_subjects
from tierwork.orchestrator.intake import options, pull_request_target, submission, updates
from tierwork.orchestrator.intake.options import Options
from tierwork.orchestrator.intake.starting_files import StartingFiles
from tierwork.orchestrator.intake.submission import Submission
from tierwork.orchestrator.model.commands import Commands
from tierwork.orchestrator.model.request import PullRequestTarget, Snapshot
from tierwork.orchestrator.model.states import JobState
from tierwork.orchestrator.model.ticket import Purpose, Round, TicketState
from tierwork.orchestrator.store import queries
from tierwork.orchestrator.tickets import lifecycle, mirror
from tierwork.orchestrator.tickets.visit import Visit, is_outage
from tierwork.routing.risk import rate_text
from tierwork.routing.route import by_rules

MAX_JOBS = 40  # of one ticket; its budget would not stop a loop of jobs whose models cost nothing
MAX_QUOTE_CHARS = 50_000


def pin_text(visit: Visit, issue: HostedIssue) -> None:
    """Until a writer has approved an outsider's text, the pinned one follows the issue."""
    order, forge = visit.ticket.order, visit.forge
    if not order.pinned:
        is_trusted = forge.can_write(issue.author) or not forge.may_be_edited(issue, order.at)
        visit.hold.save(order=order.but(pinned=issue.text, text_approved=is_trusted))
    elif not order.text_approved and order.pinned != issue.text:
        visit.hold.save(order=order.but(pinned=issue.text, pins=order.pins + 1))


def first_job(visit: Visit) -> None:
    order, round = visit.ticket.order, visit.ticket.round
    if order.pinned and not order.text_approved:
        reason = "The issue's author has no write access, and its text may have changed since the work was asked for."
        words = f"{reason} If the text below is what you want done, comment `/tierwork approve`."
        shown = f"{order.pinned.title}\n\n{visible_text(order.pinned.body)}"
        if len(shown) > MAX_QUOTE_CHARS:
            return _fail(visit, f"{reason} It is too long to quote here. Read it, and add the label again.")
        visit.say(("text", order.at, order.pins), words, shown)
        return visit.move(TicketState.WAITING, f"{reason} It waits for `/tierwork approve`.")
    try:
        if _has_turn(visit):
            base = visit.forge.project().default_branch
            with mirror.clone(visit.named, base) as connection:
                prepared = _prepare_first(visit, connection, base, round.job if round else submission.new_id())
                _store(visit, prepared, Round(job=prepared.job.id, purpose=Purpose.TASK))
    except TierworkError as error:
        if is_outage(error):
            raise
        _fail(visit, str(error))


def _fail(visit: Visit, why: str) -> None:
    visit.say(("start", visit.ticket.order.at), "Tierwork could not start on this.", why)
    if round := visit.ticket.round:
        tickets.end_job(visit.store, round.job, JobState.FAILED, why)
    lifecycle.end(visit, TicketState.FAILED, why)


def _prepare_first(visit: Visit, connection: Connection, base: str, id: str) -> Submission:
    order, forge, clone = visit.ticket.order, visit.forge, connection.clone
    given, folder, tip = (
        cast(Options, order.flags.model_dump()),
        mirror.check_out(connection),
        str(clone.resolve("HEAD")),
    )
    settings = options.with_author(options.read_settings(visit.store, given, folder), folder)
    read = (
        issues.as_task(forge, visit.issue.number, order.pinned, visit.on_issue)
        if visit.issue and order.pinned
        else None
    )
    work = options.read_task(f"{read.text if read else ''}\n\n{order.task}".strip())
    target = PullRequestTarget(repository=forge.repository, base=base) if order.flags.pr else None
    destination = options.read_destination(id, given).but(pull_request=target)
    request = options.read_request(given, Snapshot(), work, destination, order.by, read.issue if read else None)
    if target:
        pull_request_target.check_forge(connection, request, base)
    taken, _ = branch_snapshot.take(clone, tip, None, settings.history)
    documents = instructions.collect(folder, taken.files) | {"template": pull_request_target.template(connection, tip)}
    if settings.history:
        documents["log"] = recent_subjects(clone, tip, settings.history)
    commit, packs = taken.pack.commit, [*taken.packs.values()]
    files = StartingFiles(taken.source, commit, commit, taken.files, packs, documents, taken.warnings)
    if read:
        files.images, files.warnings = read.images, [*files.warnings, *read.warnings]
    commands = submission.given_commands(Commands(), settings, options.read_commands(given))
    route = by_rules(rate_text(request.task), request.category, request.mode)
    return submission.assemble(visit.store, id, request, settings, commands, route, files, None)


def update(
    visit: Visit, pull: PullRequest, purpose: Purpose, feedback: Sequence[Feedback], merge_key: str | None
) -> None:
    """With `merge_key`, it merges the base first."""
    talk = visit.ticket.conversation
    words = "\n\n".join(talk.requests)
    comments, taken = [Feedback((), one) for one in talk.requests], reviews.fitting(feedback, words)
    keys = [*(key for one in taken or feedback for key in one.keys), *filter(None, [merge_key])]
    try:
        if _has_turn(visit):
            with mirror.clone(visit.named, pull.base, pull.head) as connection:
                prepared = _prepare_update(visit, connection, pull, [*comments, *taken], bool(merge_key))
                _store(visit, prepared, Round(job=prepared.job.id, purpose=purpose, requests=talk.requests, keys=keys))
    except TierworkError as error:
        if is_outage(error):
            raise
        visit.say(("update", keys, words, len(talk.heard)), "Tierwork could not start on an update.", str(error))
        left = talk.but(requests=[], failed=[*talk.failed, *talk.requests], tried=[*talk.tried, *keys])
        visit.move(TicketState.OPEN, str(error), conversation=left)


def _prepare_update(
    visit: Visit, connection: Connection, pull: PullRequest, met: Sequence[Feedback], merges: bool
) -> Submission:
    order, owned, origin = visit.ticket.order, visit.ticket.pull, connection.origin
    kept = order.flags.model_dump(include={"setup", "checks", "budget_usd", "tier", "unattended", "settings"})
    given = cast(Options, kept | {"yes": True})
    folder, target = mirror.check_out(connection), reviews.target(visit.forge, pull, met)
    earlier = next(iter(queries.jobs_with_prefix(visit.store, owned.job) if owned else []), None)
    branch = updates.Branch(folder, pull.head, origin.tracking(pull.head), target)
    onto, store = origin.tracking(pull.base) if merges else None, visit.store.acting_as(order.by)
    prepared = updates.prepare_branch(store, branch, reviews.as_task("", met), onto, earlier, given, folder)
    prepared.job.pull_request = pull.url
    return prepared


def _has_turn(visit: Visit) -> bool:
    if len(visit.ticket.jobs) >= MAX_JOBS:
        raise TierworkError("wrong-state", f"A ticket may have {MAX_JOBS} jobs, and this one has had them.")
    if not (has_turn := tickets.has_turn(visit.store, visit.ticket, visit.settings.max_tickets)):
        _queue(visit)
    return has_turn


def _queue(visit: Visit) -> None:
    most = visit.settings.max_tickets
    visit.move(TicketState.QUEUED, f"It waits its turn, since this repository's max_tickets is {most}.")
    visit.come_back(10 * visit.settings.poll_seconds)


def _store(visit: Visit, prepared: Submission, round: Round) -> None:
    """The address stands for the workspace, so that a repository's jobs share their caches."""
    source = prepared.job.source.model_copy(update={"path": visit.settings.url.rstrip("/").removesuffix(".git")})
    prepared.job.change(source=source, repo=visit.ticket.repo, ticket=visit.ticket.id, collected=True)
    prepared.upload(visit.store)
    if tickets.start_round(visit.hold, round, prepared.add, visit.settings.max_tickets):
        visit.come_back(max(visit.settings.poll_seconds, 60))
    else:
        _queue(visit)
