"""What `update` needs from a pull request before its job is stored."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from tierwork.config.errors import TierworkError
from tierwork.config.text import counted
from tierwork.orchestrator.forges.github import action, feedback
from tierwork.orchestrator.forges.github.api import GitHub, Json, connect
from tierwork.orchestrator.forges.github.feedback import Feedback
from tierwork.orchestrator.forges.github.origin import Origin, tracking
from tierwork.orchestrator.git.command import ISOLATED, Git, borrow_objects, init_git_dir
from tierwork.orchestrator.git.deliver_branch import check_name
from tierwork.orchestrator.model.request import MAX_TASK_CHARS, PullRequestTarget
from tierwork.orchestrator.model.states import JobState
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


def read(store: Store, origin: Origin, url: str, earlier: Job | None, text: str | None, onto: str | None) -> Review:
    """`onto` takes the place of the pull request's base."""
    if (
        earlier and earlier.request.destination.pull_request
    ):  # GitHub wrote this URL, so only its repository needs checking
        origin.require(earlier.request.destination.pull_request.repository)
        number = int(url.rpartition("/")[2])
    else:
        number = origin.number_in(url, "pull")
    with connect(origin.repository) as github:
        action.check_review(github)
        pull = github.get(f"/pulls/{number}")
        _refuse_unfit(github, number, pull)
        branch, base, warnings = pull["head"]["ref"], pull["base"]["ref"], list[str]()
        for name in (branch, base):
            check_name(origin.clone.git, name)
        origin.fetch(branch, base)
        found = feedback.unhandled(github, number, str(origin.clone.resolve(tracking(branch))))
    stored = queries.of_pull_request(store, pull["html_url"])
    earlier = next(iter(stored), earlier)
    trusted = bool(earlier and earlier.request.destination.pull_request and earlier.request.trusts_files)
    unsent = [job for job in stored if job.awaits_github and job.state == JobState.SUCCEEDED]
    local = _local_tip(origin, branch, unsent, trusted=trusted)
    tip, onto = _starting_point(origin, branch, local, onto or tracking(base), warnings)
    handled = _handled_by(origin, unsent, tip)
    wanted = [one for one in found if one.key not in handled]
    taken = _fitting(wanted, MAX_TASK_CHARS - len(text or "") - 1000)
    if left := len(wanted) - len(taken):
        warnings.append(f"There is no room in one task for {counted(left, 'more comment')}. Update again afterwards.")
    if not wanted and not text:
        warnings.append(f"Pull request #{number} has no new feedback from CI or from people with write access.")
    target = PullRequestTarget(
        repository=origin.repository,
        base=base,
        number=number,
        head=branch,
        handled=[one.key for one in found if one.key in handled or one in taken],
    )
    onto = None if origin.clone.is_ancestor(onto, tip) else onto
    words = "\n\n".join(filter(None, [text, _OPENING if taken else "", *(one.text for one in taken)]))
    return Review(pull["html_url"], target, branch, tip, onto, words, earlier, trusted, warnings)


def _refuse_unfit(github: GitHub, number: int, pull: Json) -> None:
    head, own = pull["head"], pull["base"].get("repo") or {}
    # The head's repository is null once a fork has been deleted.
    if (head.get("repo") or {}).get("full_name", "").lower() != own.get("full_name", github.repository).lower():
        way_out = "If you trust it, push its commits to a branch of this repository and open a pull request for that."
        raise TierworkError("untrusted", f"Pull request #{number} comes from a fork. {way_out}")
    if pull.get("state") == "closed":
        state = "merged" if pull.get("merged") else "closed"
        raise TierworkError("wrong-state", f"Pull request #{number} is {state}. Start a new job with `tierwork run`.")
    if head["ref"] == own.get("default_branch"):
        message = f"Updating pull request #{number} would push straight to {head['ref']}. Use a branch of its own."
        raise TierworkError("invalid-branch", message)


def _starting_point(origin: Origin, branch: str, local: str | None, onto: str, warnings: list[str]) -> tuple[str, str]:
    """The tip and what to merge into it, so that neither the local commits nor those on GitHub are lost."""
    clone, remote = origin.clone, tracking(branch)
    if not local or clone.is_ancestor(local, remote):
        return remote, onto
    # The reflog knows if GitHub once had the local commits. Then somebody replaced them on purpose.
    if clone.git.text("merge-base", "--fork-point", remote, local, ok=(0, 1)) == local:
        warnings.append(f"{branch} was rewritten on GitHub. This starts from there, and leaves your own copy as it is.")
        return remote, onto
    if clone.is_ancestor(remote, local):
        return local, onto
    later = onto.removeprefix("refs/remotes/")
    warnings.append(f"{branch} has moved both here and on GitHub. This merges the two; update again to merge {later}.")
    return local, remote


def _is_same_branch(origin: Origin, branch: str) -> bool:
    """A local branch that only shares the name has work that must not be pushed."""
    local = f"refs/heads/{branch}"
    upstream = origin.clone.git.text("for-each-ref", "--format=%(upstream)", local)
    return upstream == tracking(branch) or origin.clone.is_ancestor(tracking(branch), local)


def _local_tip(origin: Origin, branch: str, unsent: Sequence[Job], *, trusted: bool) -> str | None:
    """An update's result is on another branch if this one was checked out."""
    tip = origin.clone.resolve(f"refs/heads/{branch}") if trusted or _is_same_branch(origin, branch) else None
    for job in reversed(unsent):
        result = origin.clone.resolve(f"refs/heads/{job.branch}")
        if result and (not tip or origin.clone.is_ancestor(tip, result)):
            tip = result
    return tip


def _handled_by(origin: Origin, unsent: Sequence[Job], tip: str) -> set[str]:
    """Nobody should pay twice for feedback that was met by a job whose push or reply then failed."""
    return {
        key
        for job in unsent
        if job.request.destination.pull_request and origin.clone.is_ancestor(f"refs/heads/{job.branch}", tip)
        for key in job.request.destination.pull_request.handled
    }


def _fitting(wanted: Sequence[Feedback], room: int) -> list[Feedback]:
    taken = []
    for one in wanted:
        if (needed := len(one.text) + 2) <= room:
            taken.append(one)
            room -= needed
    return taken


@contextmanager
def base_checkout(workspace: Path, review: Review) -> Iterator[Path]:
    """The workspace as the base branch has it. The user's own may have the pull request checked out."""
    origin = Origin.of(workspace)
    commit = str(origin.clone.resolve(tracking(str(review.target.base))))
    with TemporaryDirectory(prefix="tierwork-") as scratch:
        top = Path(scratch).resolve()
        init_git_dir(top / ".git", like=commit)
        borrow_objects(top / ".git/objects", origin.clone.file("objects"))
        Git(top, ISOLATED).run("read-tree", "-u", "--reset", commit)
        (folder := top / origin.clone.prefix).mkdir(parents=True, exist_ok=True)
        yield folder
