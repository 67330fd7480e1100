"""Gitea, and Forgejo, which has the same API."""

import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import count, islice

from tierwork.orchestrator.forges.forge import CiRun, HostedIssue, LabelEvent, NewPullRequest, Post, PullRequest, Thread
from tierwork.orchestrator.forges.github_style import WRITING, GitHubStyle
from tierwork.orchestrator.forges.rest import ForgeError, Json, stamp

log = logging.getLogger(__name__)
_MOST_SEARCHED = 200  # of the newest pull requests, since no filter finds one by its branch


class Gitea(GitHubStyle):
    name = "Gitea"
    page_size = {"limit": 50}  # noqa: RUF012
    templates: Sequence[str] = tuple(
        f"{folder}pull_request_template.md" for folder in ("", ".forgejo/", ".gitea/", ".github/")
    )

    def _is_writer(self, login: str, permission: str | None) -> bool:
        """`permission` leaves out what a team grants unit by unit, and a team's readers can be assigned too."""
        if permission in WRITING or login not in self._assignable:
            return permission in WRITING
        writing = [one for one in self._teams if (one.get("units_map") or {}).get("repo.code") in WRITING]
        if len(writing) == len(self._teams) or any(login in self._members(one["id"]) for one in writing):
            return True
        log.info("%s is in no team of writers that the token can see, and so counts as a reader.", login)
        return False

    @cached_property
    def _teams(self) -> list[Json]:
        return self._unless_refused(f"{self._root}/teams", 405)  # that is the answer for a user's repository

    def _members(self, team: int) -> list[str]:
        """Only they and the organization's owners see them."""
        return [one["login"] for one in self._unless_refused(f"/teams/{team}/members", 403, 404)]

    def _unless_refused(self, path: str, *statuses: int) -> list[Json]:
        try:
            return list(self._rest.pages(path, None, **self.page_size))
        except ForgeError as error:
            if error.status not in statuses:
                raise
            return []

    def attachment(self, url: str, most_bytes: int) -> bytes | None:
        web, repository = re.escape(self._web), re.escape(self.repository)
        found = re.fullmatch(rf"(?:(?:{web})?(?:/{repository})?/)?attachments/([0-9a-f-]{{36}})", url)
        return self._rest.download(f"{self._web}/attachments/{found[1]}", most_bytes) if found else None

    def changed_since(self, time: float) -> Iterator[HostedIssue]:
        return map(self._issue, self._list("/issues", state="all", since=stamp(time)))

    def label_event(self, number: int, label: str) -> LabelEvent | None:
        """The event of a label that is taken off has an empty body."""
        added = list[Json]()
        for page in count(1):  # this list does not say whether it goes on
            listed = list(self._list(f"/issues/{number}/timeline", page=str(page)))
            added += [one for one in listed if one["type"] == "label" and one["body"]]
            if not listed:
                break
        return self._last_event(added, label, "user")

    def may_be_edited(self, issue: HostedIssue, since: float) -> bool:
        """Gitea's API tells no edit from any other activity, so all of it counts."""
        return issue.updated_at > since

    def pull_requests_from(self, source: str, branch: str) -> Iterator[PullRequest]:
        for pull in islice(self._list("/pulls", state="all"), _MOST_SEARCHED):
            head = pull["head"]
            if head["label"] == branch and (head.get("repo") or {}).get("full_name", "").lower() == source.lower():
                yield self._pull(pull)

    @staticmethod
    def _pull(pull: Json) -> PullRequest:
        """Its `ref` is another as soon as the API does not know the branch."""
        return replace(GitHubStyle._pull(pull), head=pull["head"]["label"])

    def open_pull_request(self, new: NewPullRequest) -> PullRequest:
        return self._open(new, title=f"WIP: {new.title}" if new.draft else new.title)

    def mark_ready(self, number: int) -> None:
        if (title := self._rest.get(path := f"{self._root}/pulls/{number}")["title"]).startswith("WIP: "):
            self._rest.write("PATCH", path, {"title": title.removeprefix("WIP: ")})

    def reviews(self, number: int) -> list[Post]:
        return [self._post(one) for one in self._standing(number) if one["state"] != "APPROVED"]

    def _standing(self, number: int) -> list[Json]:
        """Gitea itself marks a review as dismissed when its author approves or asks for changes again."""
        listed = self._list(f"/pulls/{number}/reviews")
        return [one for one in listed if one["state"] != "PENDING" and not one.get("dismissed")]

    def threads(self, number: int) -> list[Thread]:
        """A thread is all comments on one line, whichever review they came with, until it is resolved and outdated."""
        reviews = (one for one in self._list(f"/pulls/{number}/reviews") if one["state"] != "PENDING")
        paths = [f"/pulls/{number}/reviews/{one['id']}/comments" for one in reviews if one["comments_count"]]
        grouped: list[list[Json]] = []
        latest: dict[tuple[str, int, int], list[Json]] = {}
        for one in sorted((one for path in paths for one in self._list(path)), key=lambda one: one["id"]):
            posts = latest.get(place := (one["path"], one["position"], one["original_position"]))
            # A comment's commit is the one that last changed its line.
            if not posts or (posts[0].get("resolver") and posts[0]["commit_id"] != one["commit_id"]):
                latest[place] = posts = []
                grouped.append(posts)
            posts.append(one)
        return list(map(self._thread, grouped))

    def _thread(self, posts: Sequence[Json]) -> Thread:
        first = posts[0]
        return Thread(
            str(first["id"]),
            list(map(self._post, posts)),
            resolved=bool(first.get("resolver")),
            path=first["path"],
            line=first["position"] or first["original_position"],
            on_old_side=not first["position"],
            hunk=first["diff_hunk"],
        )

    def reply(self, number: int, thread: Thread, body: str) -> None:
        """The API has no replies. A new comment on the same line stands apart in the timeline, so it gets a link."""
        first = f"{self._web}/{self.repository}/pulls/{number}#issuecomment-{thread.id}"
        comment = {"path": thread.path, "old_position" if thread.on_old_side else "new_position": thread.line}
        comment["body"] = f"{body}\n\nIn reply to [this comment]({first})."
        self._rest.post(f"{self._root}/pulls/{number}/reviews", {"event": "COMMENT", "comments": [comment]})

    def ci(self, number: int | None, commit: str) -> list[CiRun]:
        return list(self._statuses(commit))
