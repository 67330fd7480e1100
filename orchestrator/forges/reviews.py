"""What `update` needs from a pull request before its job is stored."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from tierwork.config.errors import TierworkError
from tierwork.config.text import counted
from tierwork.orchestrator.forges import action, feedback
from tierwork.orchestrator.forges.connection import Connection
from tierwork.orchestrator.forges.feedback import Feedback, Standing
from tierwork.orchestrator.forges.forge import Forge, PullRequest
from tierwork.orchestrator.forges.remotes import Remote
from tierwork.orchestrator.git.command import ISOLATED, Git, borrow_objects, init_git_dir
from tierwork.orchestrator.git.deliver_branch import check_name
from tierwork.orchestrator.model.request import MAX_TASK_CHARS, PullRequestTarget
from tierwork.orchestrator.model.states import JobState
from tierwork.orchestrator.model.ticket import CiState
from tierwork.orchestrator.store import queries
from tierwork.orchestrator.store.tables import Job
from tierwork.orchestrator.store.transactions import Store

_OPENING = "Address this feedback on the work so far."


@dataclass(frozen=True)
class Review:
    """A pull request as it stands, with its branches fetched."""

    url: str
    target: PullRequestTarget
    branch: str
    tip: str  # the revision to start from
    onto: str | None
    text: str  # the user's words and the feedback; empty if there are neither
    earlier: Job | None  # the latest job here that opened or updated it, which has the checks of all before it
    trusted: bool  # a stored job opened it, so its files may name commands and settings
    warnings: list[str]


def read(
    store: Store, connection: Connection, url: str, earlier: Job | None, text: str | None, onto: str | None
) -> Review:
    """`onto` takes the place of the pull request's base."""
    forge, origin, upstream = connection.forge, connection.origin, connection.upstream
    is_stored = earlier and earlier.request.destination.pull_request  # then the forge itself wrote this URL
    number = int(url.rpartition("/")[2]) if is_stored else connection.number_in(url, "a pull request")
    action.check_review(forge)
    pull, warnings = forge.pull_request(number), list[str]()
    _refuse_unfit(connection, pull)
    for name in (pull.head, pull.base):
        check_name(origin.clone.git, name)
    origin.fetch(pull.head)
    upstream.fetch(pull.base)
    origin.check_can_push()
    standing = feedback.read(forge, number, str(origin.clone.resolve(origin.tracking(pull.head))))
    stored = queries.of_pull_request(store, pull.url)
    earlier = next(iter(stored), earlier)
    trusted = bool(earlier and earlier.request.destination.pull_request and earlier.request.trusts_files)
    unsent = [job for job in stored if job.awaits_forge and job.state == JobState.SUCCEEDED]
    local = _local_tip(origin, pull.head, unsent, trusted=trusted)
    tip, onto = _starting_point(origin, pull.head, local, onto or upstream.tracking(pull.base), warnings)
    handled = _handled_by(origin, unsent, tip)
    wanted = [one for one in standing.unhandled if not handled.issuperset(one.keys)]
    taken = fitting(wanted, text or "")
    if left := len(wanted) - len(taken):
        warnings.append(f"There is no room in one task for {counted(left, 'more comment')}. Update again afterwards.")
    if not wanted and not text:
        warnings.append(f"Pull request #{number} has no new feedback from CI or from people with write access.")
    warnings += _about_ci(standing)
    met = [one for one in standing.unhandled if one in taken or one not in wanted]
    onto = None if origin.clone.is_ancestor(onto, tip) else onto
    words = as_task(text or "", taken)
    return Review(pull.url, target(forge, pull, met), pull.head, tip, onto, words, earlier, trusted, warnings)


def as_task(text: str, taken: Sequence[Feedback]) -> str:
    return "\n\n".join(filter(None, [text, _OPENING if taken else "", *(one.text for one in taken)]))


def target(forge: Forge, pull: PullRequest, met: Sequence[Feedback]) -> PullRequestTarget:
    return PullRequestTarget(
        repository=forge.repository,
        base=pull.base,
        number=pull.number,
        head=pull.head,
        handled=[key for one in met for key in one.keys],
        threads={feedback.label(one.thread): one.thread for one in met if one.thread},
    )


def _about_ci(standing: Standing) -> list[str]:
    """CI that is not green must not pass for it."""
    red, pending = (", ".join(standing.checks(state)[:10]) for state in (CiState.RED, CiState.PENDING))
    return [*([f"CI is red: {red}."] if red else []), *([f"CI has yet to finish: {pending}."] if pending else [])]


def _refuse_unfit(connection: Connection, pull: PullRequest) -> None:
    forge, own, number = connection.forge, connection.origin.repository, pull.number
    if (forge.source_of(number) or "").lower() != own.lower():
        way_out = f"If you trust it, push its commits to a branch of {own} and open a pull request for that."
        source = "a fork" if own == forge.repository else "another repository than your fork"
        raise TierworkError("untrusted", f"Pull request #{number} comes from {source}. {way_out}")
    if pull.state != "open":
        message = f"Pull request #{number} is {pull.state}. Start a new job with `tierwork run`."
        raise TierworkError("wrong-state", message)
    if pull.head == forge.project(own).default_branch:
        message = f"Updating pull request #{number} would push straight to {pull.head}. Use a branch of its own."
        raise TierworkError("invalid-branch", message)


def _starting_point(origin: Remote, branch: str, local: str | None, onto: str, warnings: list[str]) -> tuple[str, str]:
    """The tip and what to merge into it, so that neither the local commits nor those on the forge are lost."""
    clone, remote = origin.clone, origin.tracking(branch)
    if not local or clone.is_ancestor(local, remote):
        return remote, onto
    # The reflog knows if the forge once had the local commits. Then somebody replaced them on purpose.
    if clone.git.text("merge-base", "--fork-point", remote, local, ok=(0, 1)) == local:
        warnings.append(f"{branch} was rewritten on origin. This starts from there, and leaves your own copy as it is.")
        return remote, onto
    if clone.is_ancestor(remote, local):
        return local, onto
    later = onto.removeprefix("refs/remotes/")
    warnings.append(f"{branch} has moved both here and on origin. This merges the two; update again to merge {later}.")
    return local, remote


def _is_same_branch(origin: Remote, branch: str) -> bool:
    """A local branch that only shares the name has work that must not be pushed."""
    local = f"refs/heads/{branch}"
    upstream = origin.clone.git.text("for-each-ref", "--format=%(upstream)", local)
    return upstream == origin.tracking(branch) or origin.clone.is_ancestor(origin.tracking(branch), local)


def _local_tip(origin: Remote, branch: str, unsent: Sequence[Job], *, trusted: bool) -> str | None:
    """An update's result is on another branch if this one was checked out."""
    tip = origin.clone.resolve(f"refs/heads/{branch}") if trusted or _is_same_branch(origin, branch) else None
    for job in reversed(unsent):
        result = origin.clone.resolve(f"refs/heads/{job.branch}")
        if result and (not tip or origin.clone.is_ancestor(tip, result)):
            tip = result
    return tip


def _handled_by(origin: Remote, unsent: Sequence[Job], tip: str) -> set[str]:
    """Nobody should pay twice for feedback that was met by a job whose push or reply then failed."""
    return {
        key
        for job in unsent
        if job.request.destination.pull_request and origin.clone.is_ancestor(f"refs/heads/{job.branch}", tip)
        for key in job.request.destination.pull_request.handled
    }


def fitting(wanted: Sequence[Feedback], text: str) -> list[Feedback]:
    """As much as one task has room for, beside this text."""
    taken, room = [], MAX_TASK_CHARS - len(text) - 1000
    for one in wanted:
        if (needed := len(one.text) + 2) <= room:
            taken.append(one)
            room -= needed
    return taken


@contextmanager
def base_checkout(upstream: Remote, review: Review) -> Iterator[Path]:
    """The workspace as the base branch has it. The user's own may have the pull request checked out."""
    commit = str(upstream.clone.resolve(upstream.tracking(str(review.target.base))))
    with TemporaryDirectory(prefix="tierwork-") as scratch:
        top = Path(scratch).resolve()
        init_git_dir(top / ".git", like=commit)
        borrow_objects(top / ".git/objects", upstream.clone.file("objects"))
        Git(top, ISOLATED).run("read-tree", "-u", "--reset", commit)
        (folder := top / upstream.clone.prefix).mkdir(parents=True, exist_ok=True)
        yield folder
