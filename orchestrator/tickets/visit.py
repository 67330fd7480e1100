"""One visit to a ticket: what the forge shows of it now, and what the fleet says there."""

import hashlib
from dataclasses import dataclass, field
from typing import Any

from tierwork.config.errors import TierworkError
from tierwork.config.rendering import render
from tierwork.orchestrator.engine import tickets
from tierwork.orchestrator.engine.forge_queue import Hold
from tierwork.orchestrator.forges import text
from tierwork.orchestrator.forges.connection import Named
from tierwork.orchestrator.forges.feedback import own_markers
from tierwork.orchestrator.forges.forge import HostedIssue, Post, PullRequest
from tierwork.orchestrator.forges.remotes import TransferFailed
from tierwork.orchestrator.forges.rest import ForgeError
from tierwork.orchestrator.forges.text import Marker
from tierwork.orchestrator.git.command import GitError
from tierwork.orchestrator.model.ticket import TicketState
from tierwork.orchestrator.reports import templates
from tierwork.orchestrator.store import queries
from tierwork.orchestrator.store.queries import JobView
from tierwork.orchestrator.store.tables import Ticket


def fingerprint(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:12]


def is_outage(error: TierworkError) -> bool:
    """Whether the fault lies with the forge, the credentials or this machine, so that the ticket has only to wait."""
    if isinstance(error, ForgeError):
        return error.is_temporary or error.status in (401, 403, 408)
    return isinstance(error, TransferFailed | GitError) or error.code in ("database", "output-folder")


@dataclass
class Visit:
    hold: Hold[Ticket]
    named: Named
    issue: HostedIssue | None = None
    pull: PullRequest | None = None  # only one that is open
    on_issue: list[Post] = field(default_factory=list)
    on_pull: list[Post] = field(default_factory=list)
    again_in: float | None = None  # seconds

    def __post_init__(self) -> None:
        self.store, self.forge, self.settings = self.hold.store, self.named.forge, self.named.settings

    @property
    def ticket(self) -> Ticket:
        return self.hold.row

    def job(self) -> JobView | None:
        return queries.job_view(self.store, self.ticket.round.job) if self.ticket.round else None

    def move(self, state: TicketState, reason: str | None = None, **changes: Any) -> None:
        tickets.move(self.hold, state, reason, **changes)

    def remember(self, **changes: Any) -> None:
        self.hold.save(conversation=self.ticket.conversation.but(**changes))

    def come_back(self, seconds: float) -> None:
        self.again_in = seconds if self.again_in is None else min(self.again_in, seconds)

    def said(self, *about: object) -> Post | None:
        """The forge itself is the record of what was said, so a step that repeats doubles nothing."""
        marker = Marker(self.ticket.id, [fingerprint(*about)])
        marked = (post for post in (*self.on_issue, *self.on_pull) if Marker.of(post.body) == marker)
        return next((post for post in marked if any(own_markers(self.forge, [post]))), None)

    def follows(self, post: Post, *about: object) -> bool:
        """Whether this comment was written after the one that it is taken to answer."""
        earlier = self.said(*about)
        return bool(earlier and earlier.id < post.id)

    def say(self, about: tuple[object, ...], words: str, quoted: str = "") -> None:
        """Once for each `about`: on the pull request while that is open, or else on the issue."""
        if self.said(*about) or not (place := self.pull or self.issue):
            return
        body = self._body(about, "\n\n".join([templates.paragraphs(words), templates.block(quoted) if quoted else ""]))
        self.hold.save()
        post = self.forge.comment(place.number, body, on_pull_request=bool(self.pull))
        (self.on_pull if self.pull else self.on_issue).append(post)

    def show_status(self) -> None:
        """One comment on the issue, edited in place."""
        if not self.issue:
            return
        self.hold.save()
        values = {"ticket": self.ticket, "console": self.store.settings.serve.public_url}
        body = self._body(("status",), render(templates.markdown_environment(), "ticket-status.md", **values))
        if not (shown := self.said("status")):
            self.forge.comment(self.issue.number, body, on_pull_request=False)
        elif shown.body.strip() != body:
            self.forge.edit_comment(self.issue.number, shown.id, body)

    def _body(self, about: tuple[object, ...], markdown: str) -> str:
        return text.body(Marker(self.ticket.id, [fingerprint(*about)]), "", markdown).strip()
