"""What Tierwork asks of a code host, and the form of the answers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum, auto
from typing import Literal, Protocol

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


@dataclass(frozen=True)
class Ticket:
    number: int
    title: str
    body: str
    is_pull_request: bool = False
    uploads: Sequence[str] = ()  # the addresses of attached files, which its text need not name


@dataclass(frozen=True)
class PullRequest:
    number: int
    url: str
    state: PullState
    body: str
    head: str
    base: str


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


class CiState(StrEnum):
    PENDING = auto()
    GREEN = auto()
    RED = auto()


@dataclass(frozen=True)
class CiRun:
    id: int
    name: str
    state: CiState
    summary: str = ""
    log: str | None = None  # the path for `Forge.log`


class Forge(Protocol):
    """One repository. Every method may raise `ForgeError`."""

    name: str  # such as GitLab
    repository: str  # its path, such as acme/shop
    templates: Sequence[str]  # the places, in lower case, where a project keeps its template for pull requests

    def project(self, repository: str | None = None) -> Project:
        """This one, or another on the same host."""

    def has_branch(self, branch: str) -> bool: ...

    def can_write(self, login: str) -> bool: ...

    def own_login(self) -> str | None:
        """None for a token that belongs to no user."""

    def ticket(self, number: int) -> Ticket: ...

    def attachment(self, url: str, most_bytes: int) -> bytes | None:
        """None, and no request, unless the address is that of an upload to this forge."""

    def comments(self, number: int, *, on_pull_request: bool) -> list[Post]:
        """Those that belong to no thread, oldest first."""

    def comment(self, number: int, body: str, *, on_pull_request: bool) -> None: ...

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

    def reviews(self, number: int) -> list[Post]:
        """The summaries of the reviews that stand and are no approvals."""

    def threads(self, number: int) -> list[Thread]: ...

    def reply(self, number: int, thread: Thread, body: str) -> None: ...

    def ci(self, number: int, commit: str) -> list[CiRun]:
        """The newest run of each check on the pull request's last commit."""

    def log(self, path: str) -> str:
        """Empty if it has expired."""
