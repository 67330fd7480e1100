"""What Tierwork asks of a code host, and the form of the answers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from tierwork.orchestrator.model.ticket import CiState, IssueText

PullState = Literal["open", "closed", "merged"]


@dataclass(frozen=True)
class Project:
    default_branch: str
    can_push: bool | None = None  # None if the forge does not say, as for an app's token
    takes_pull_requests: bool = True
    parent: str | None = None  # the repository that this one is a fork of


@dataclass(frozen=True)
class Post:
    """A comment, or the summary of a review."""

    id: int
    author: str  # empty for an account that was deleted
    body: str
    at: float = 0


@dataclass(frozen=True)
class HostedIssue:
    number: int
    text: IssueText
    url: str = ""
    author: str = ""
    is_open: bool = True
    labels: Sequence[str] = ()
    updated_at: float = 0
    is_pull_request: bool = False

    def has_label(self, label: str) -> bool:
        return label.casefold() in map(str.casefold, self.labels)


@dataclass(frozen=True)
class LabelEvent:
    id: int
    by: str
    at: float


@dataclass(frozen=True)
class PullRequest:
    number: int
    url: str
    state: PullState
    body: str
    head: str
    base: str
    tip: str = ""  # it may lag behind a push


@dataclass(frozen=True)
class NewPullRequest:
    title: str
    body: str
    source: str  # the repository that has `head`: this one, or a fork of it
    head: str
    base: str
    draft: bool


@dataclass(frozen=True)
class Thread:
    id: str
    posts: Sequence[Post]
    resolved: bool = False
    path: str = ""
    first_line: int | None = None  # if it is about several lines
    line: int | None = None
    on_old_side: bool = False  # the lines are those of the file before the change
    hunk: str = ""  # of the diff, up to `line`


@dataclass(frozen=True)
class CiRun:
    id: int | str  # no other run in the repository has it
    name: str
    state: CiState
    summary: str = ""
    log: str | None = None  # the path for `Forge.log`
    rerun: str | None = None  # the path for `Forge.rerun`, which several checks may share


class Forge(Protocol):
    """One repository. Every method may raise `ForgeError`. Times are on the forge's clock."""

    name: str  # such as GitLab
    repository: str  # its path, such as acme/shop
    templates: Sequence[str]  # the places, in lower case, where a project keeps its template for pull requests
    lag_seconds: float  # how much older than a change the `updated_at` of its issue may be

    def project(self, repository: str | None = None) -> Project:
        """This one, or another on the same host."""

    def tip(self, branch: str) -> str | None:
        """None if there is no such branch."""

    def can_write(self, login: str) -> bool: ...

    def own_login(self) -> str | None:
        """None for a token that belongs to no user."""

    def issue(self, number: int) -> HostedIssue: ...

    def labelled(self, label: str) -> Iterator[HostedIssue]:
        """The open issues with this label, and perhaps others."""

    def changed_since(self, time: float) -> Iterator[HostedIssue]:
        """The issues and pull requests, in any state. A comment, a label and a push count, but a CI run does not."""

    def first_answered_at(self) -> float:
        """When the forge gave this object its first answer."""

    def label_event(self, number: int, label: str) -> LabelEvent | None:
        """The last time that the issue was given this label."""

    def may_be_edited(self, issue: HostedIssue, since: float) -> bool:
        """Whether its title or its body may have changed since then."""

    def attachment(self, url: str, most_bytes: int) -> bytes | None:
        """None, and no request, unless the address is that of an upload to this forge."""

    def comments(self, number: int, *, on_pull_request: bool) -> list[Post]:
        """Those that belong to no thread, oldest first."""

    def comment(self, number: int, body: str, *, on_pull_request: bool) -> Post: ...

    def edit_comment(self, issue: int, id: int, body: str) -> None: ...

    def pull_request(self, number: int) -> PullRequest: ...

    def source_of(self, number: int) -> str | None:
        """The repository that has a pull request's branch. None once a fork has been deleted."""

    def open_pull_requests(self) -> Iterator[PullRequest]:
        """The newest first."""

    def pull_requests_from(self, source: str, branch: str) -> Iterator[PullRequest]:
        """In any state."""

    def check_can_open(self, source: str) -> None:
        """Raises if the token may not open a pull request from this repository. Nothing is made."""

    def open_pull_request(self, new: NewPullRequest) -> PullRequest: ...

    def mark_ready(self, number: int) -> None:
        """Does nothing unless it is a draft."""

    def reviews(self, number: int) -> list[Post]:
        """The summaries of the reviews that stand and are no approvals."""

    def threads(self, number: int) -> list[Thread]: ...

    def reply(self, number: int, thread: Thread, body: str) -> None: ...

    def ci(self, number: int | None, commit: str) -> list[CiRun]:
        """The newest run of each check on a commit: the last of this pull request, or with None any other."""

    def rerun(self, path: str) -> None: ...

    def log(self, path: str) -> str:
        """Empty if it has expired."""
