"""How much of GitHub's hourly limit an idle fleet uses. The polls and visits are real; GitHub and the clock are not."""

import argparse
import json
import random
import re
import tempfile
import time
import zlib
from collections import Counter
from collections.abc import Sequence
from typing import Any
from unittest.mock import patch
from urllib.parse import parse_qsl, urlsplit

from support.records import open_store

from tierwork.orchestrator.engine import forge_queue
from tierwork.orchestrator.forges.connection import reach
from tierwork.orchestrator.forges.rest import stamp
from tierwork.orchestrator.model.ticket import CiState, IssueText, Order, OwnedPull, TicketState
from tierwork.orchestrator.store.tables import Ticket, Watch
from tierwork.orchestrator.store.transactions import Store, Tx
from tierwork.orchestrator.tickets import polling, tending, upkeep
from tierwork.workers.providers.replay_server import Request, Response, Server

HOURLY_LIMIT, HOUR, DAY = 5000, 3600, 86_400
PULLS_FROM = 100_000  # a ticket's pull request has its issue's number plus this


class GitHub:
    """Nothing changes on it. Like the real one, it does not count a 304, and a new token makes every ETag stale."""

    def __init__(self, issues: int) -> None:
        self.answers, self._issues, self.token_number = Counter[int](), issues, 0
        self._long_ago, self._statuses = stamp(time.time() - HOUR), dict[str, str]()

    def respond(self, request: Request) -> Response:
        url = urlsplit(request.path)
        text = json.dumps(self._document(request, url.path.split("/", 6)[-1], dict(parse_qsl(url.query))))
        etag = f'"{zlib.crc32(text.encode())}-{self.token_number}"'
        status = 304 if request.headers.get("if-none-match") == etag else 200
        self.answers[status] += 1
        more = {"link": f'<{request.path}&page=2>; rel="next"'} if "sort=updated" in url.query else {}
        return Response("" if status == 304 else text, status, {"etag": etag, **more})

    def _document(self, request: Request, path: str, query: dict[str, str]) -> Any:
        number = int(found[0]) if (found := re.search(r"\d+", path)) else 0
        if request.method != "GET":  # a status comment
            self._statuses[request.path] = request.body["body"]
            return self._comment(request.path)
        listed = range(1, min(int(query.get("per_page", 0)), self._issues) + 1)
        sides = {"head": {"ref": "topic"}, "base": {"ref": "main"}}
        documents = {
            "issues": [self._issue(one) for one in listed],
            r"issues/\d+": self._issue(number),
            r"issues/\d+/comments": [self._comment(at)]
            if (at := urlsplit(request.path).path) in self._statuses
            else [],
            r"pulls/\d+": {"number": number, "html_url": "", "state": "open", **sides},
            "branches/.*": {"name": path.removeprefix("branches/"), "commit": {"sha": "tip"}},
            "collaborators/.*": {"permission": "write"},
            "actions/runs": {
                "workflow_runs": [{"id": 1, "workflow_id": 1, "name": "ci", "event": "push", "conclusion": "success"}]
            },
            ".*/check-runs": {"check_runs": []},
        }
        return next((one for pattern, one in documents.items() if re.fullmatch(pattern, path)), [])

    def _issue(self, number: int) -> dict[str, Any]:
        return {"number": number, "title": "Round the totals", "state": "open", "updated_at": self._long_ago}

    def _comment(self, path: str) -> dict[str, Any]:
        return {"id": 1, "user": {"login": "bot"}, "body": self._statuses[path]}


class Fleet:
    """One forge worker, on a clock that jumps."""

    def __init__(self, folder: str, url: str, repositories: int) -> None:
        named = {f"r{n}": {"url": f"{url}/acme/r{n}", "forge": "github", "token": "x"} for n in range(repositories)}
        self.store: Store = open_store(f"sqlite:///{folder}/fleet.db", repositories=named)
        self.repositories, self.now, self._dice = self.store.settings.repositories, time.time(), random.Random(1)

    def add(self, tx: Tx, state: TicketState, issues: Sequence[int]) -> None:
        """Each repository gets these. An open one has been green for between ten minutes and two weeks."""
        text = IssueText(title="Round the totals", body="")
        order = Order(by="wen", at=0, pinned=text, text_approved=True)
        for repo, settings in self.repositories.items():
            green = upkeep.ci_fingerprint(reach(settings).forge.ci(None, "tip"))
            for issue in issues:
                age = self._dice.uniform(600, 14 * DAY)
                commits = {"started_from": "tip", "pushed": ["tip"], "tip": "tip"}
                owned = OwnedPull(url="", branch="topic", base="main", job="", draft=False, confident=True, **commits)
                owned = owned.but(ci_seen=green, ci_changed_at=self.now - age)
                ticket = Ticket(id=f"{repo}n{issue}", repo=repo, issue=issue, order=order, created_at=0, queued_at=0)
                ticket.change(
                    state=state, pull=owned, pull_number=PULLS_FROM + issue, ci=CiState.GREEN, base_seen="tip"
                )
                if state == TicketState.OPEN:
                    pause = upkeep.ci_pause(age, ticket.ci, settings.poll_seconds)
                    ticket.ci_due_at = self.now + self._dice.uniform(0, pause)
                    ticket.due_at = self.now + self._dice.uniform(0, tending.LONGEST_PAUSE)
                tx.add(ticket)
            tx.merge(
                Watch(repo=repo, source=f"{settings.url} {settings.label}", cursor=time.time(), seen_at=0, due_at=0)
            )

    def run(self, seconds: float) -> None:
        end = self.now + seconds
        with patch.object(Tx, "now", property(lambda _: self.now)):
            while self.now < end:
                for due in forge_queue.mark_sent(self.store, self.repositories, resend=False):
                    named = reach(self.repositories[due.repo])
                    if due.ticket and (ticket := forge_queue.claim(self.store, Ticket, due.ticket, "token")):
                        forge_queue.release(ticket, tending.tend(ticket, named))
                    elif watch := forge_queue.claim(self.store, Watch, due.repo, "token"):
                        forge_queue.release(watch, polling.poll(watch, named))
                self.now += 10


def an_hour(repositories: int, pulls: int) -> str:
    github, each = GitHub(issues=pulls), pulls // repositories
    with tempfile.TemporaryDirectory() as folder, Server(github.respond) as server:
        fleet = Fleet(folder, server.url, repositories)
        fleet.store.run(lambda tx: fleet.add(tx, TicketState.OPEN, range(1, each + 1)), write=True)
        github.answers.clear()
        github.token_number += 1
        fleet.run(HOUR)
    counted = github.answers[200]
    return (
        f"{repositories} repositories with {each * repositories:,} open pull requests, in an hour that starts with no "
        f"ETag: {github.answers.total():,} requests, of which {counted:,} count, "
        f"or {counted / HOURLY_LIMIT:.0%} of the limit"
    )


def one_poll(finished: int) -> tuple[float, float]:
    """The requests and the CPU seconds of one, for a repository with so many merged tickets."""
    github, polls = GitHub(issues=finished), 300
    with tempfile.TemporaryDirectory() as folder, Server(github.respond) as server:
        fleet = Fleet(folder, server.url, 1)
        fleet.store.run(lambda tx: fleet.add(tx, TicketState.MERGED, range(1, finished + 1)), write=True)
        github.answers.clear()
        started = time.thread_time()
        fleet.run(30 * polls)
        return github.answers.total() / polls, (time.thread_time() - started) / polls


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repositories", type=int, default=200)
    parser.add_argument("--pull-requests", type=int, default=1000)
    arguments = parser.parse_args()
    few, many = one_poll(50), one_poll(10_000)
    print(
        f"A poll with 10,000 finished tickets against 50: {many[0]:g} requests against {few[0]:g}, "
        f"and {many[1] / few[1]:.2f} times the CPU"
    )
    print(an_hour(arguments.repositories, arguments.pull_requests))


if __name__ == "__main__":
    main()
