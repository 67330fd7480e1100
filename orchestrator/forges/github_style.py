"""The part of GitHub's API that Gitea has copied."""

import logging
import time
from collections.abc import Iterator, Sequence
from functools import cached_property
from urllib.parse import quote

from tierwork.orchestrator.forges.forge import (
    CiRun,
    HostedIssue,
    LabelEvent,
    NewPullRequest,
    Post,
    Project,
    PullRequest,
    PullState,
)
from tierwork.orchestrator.forges.rest import ForgeError, Json, Rest, seconds
from tierwork.orchestrator.model.ticket import CiState, IssueText

log = logging.getLogger(__name__)
WRITING = ("owner", "admin", "maintain", "write")
_STATES = dict.fromkeys(("success", "neutral", "skipped"), CiState.GREEN) | dict.fromkeys(
    ("failure", "error", "timed_out", "startup_failure"), CiState.RED
)


class GitHubStyle:
    name: str
    page_size: dict[str, int]
    lag_seconds: float = 5

    def __init__(self, rest: Rest, web: str, repository: str) -> None:
        self._rest, self._web, self.repository = rest, web, repository
        self._root = f"/repos/{quote(repository)}"
        self._writers: dict[str, bool] = {"": False}

    def project(self, repository: str | None = None) -> Project:
        found = self._rest.get(f"/repos/{quote(repository or self.repository)}")
        rights = found.get("permissions") or {}  # all are false for an app's token
        return Project(
            found["default_branch"],
            can_push=rights["push"] if rights.get("pull") else None,
            takes_pull_requests=not found.get("archived") and found.get("has_pull_requests", True),
            parent=(found.get("parent") or {}).get("full_name"),
        )

    def tip(self, branch: str) -> str | None:
        found = self._rest.find(f"{self._root}/branches/{quote(branch, safe='')}") or {}
        # The old name of a branch that was renamed leads to the new one.
        return found["commit"].get("sha") or found["commit"]["id"] if found.get("name") == branch else None

    def can_write(self, login: str) -> bool:
        """A comment's `author_association` would not do: a member or collaborator may have only read access."""
        if login not in self._writers:
            self._writers[login] = self._is_writer(login, self._permission(login))
        return self._writers[login]

    def _permission(self, login: str) -> str | None:
        """None if the token may not ask."""
        try:
            found = self._rest.find(f"{self._root}/collaborators/{quote(login, safe='')}/permission") or {}
        except ForgeError as error:
            if error.status != 403:
                raise
            return None
        return found.get("permission") or "none"

    def _is_writer(self, login: str, permission: str | None) -> bool:
        return permission in WRITING if permission else login in self._assignable

    @cached_property
    def _assignable(self) -> set[str]:
        """The nearest thing to the writers that any token may see. It can include an organization's readers."""
        return {one["login"] for one in self._list("/assignees")}

    def own_login(self) -> str | None:
        return self._rest.login("login")

    def issue(self, number: int) -> HostedIssue:
        return self._issue(self._rest.get(f"{self._root}/issues/{number}"))

    def labelled(self, label: str) -> Iterator[HostedIssue]:
        return map(self._issue, self._list("/issues", state="open", labels=label))

    def first_answered_at(self) -> float:
        return self._rest.first_answered_at or time.time()

    def comments(self, number: int, *, on_pull_request: bool) -> list[Post]:
        return list(map(self._post, self._list(f"/issues/{number}/comments")))

    def comment(self, number: int, body: str, *, on_pull_request: bool) -> Post:
        return self._post(self._rest.post(f"{self._root}/issues/{number}/comments", {"body": body}))

    def edit_comment(self, issue: int, id: int, body: str) -> None:
        self._rest.write("PATCH", f"{self._root}/issues/comments/{id}", {"body": body})

    def pull_request(self, number: int) -> PullRequest:
        return self._pull(self._rest.get(f"{self._root}/pulls/{number}"))

    def source_of(self, number: int) -> str | None:
        pull = self._rest.get(f"{self._root}/pulls/{number}")
        source, target = ((pull[side].get("repo") or {}).get("full_name") for side in ("head", "base"))
        return self.repository if source and source == target else source  # which may have been renamed

    def open_pull_requests(self) -> Iterator[PullRequest]:
        return map(self._pull, self._list("/pulls", state="open"))

    def check_can_open(self, source: str) -> None:
        self._rest.check_may_post(f"{self._root}/pulls")

    def rerun(self, path: str) -> None:
        self._rest.write("POST", self._root + path, {})

    def log(self, path: str) -> str:
        return self._rest.log(self._root + path)

    def _open(self, new: NewPullRequest, **fields: str | bool) -> PullRequest:
        head = new.head if new.source == self.repository else f"{new.source.partition('/')[0]}:{new.head}"
        request = {"title": new.title, "head": head, "base": new.base, "body": new.body, **fields}
        return self._pull(self._rest.post(f"{self._root}/pulls", request))

    def _list(self, path: str, key: str | None = None, **query: str) -> Iterator[Json]:
        return self._rest.pages(self._root + path, key, **self.page_size, **query)

    def _if_readable(self, path: str, key: str | None = None, **query: str) -> list[Json]:
        try:
            return list(self._list(path, key, **query))
        except ForgeError as error:
            if error.status not in (403, 404):
                raise
            if error.status == 403:
                log.warning("The token may not read %s, so failed CI runs may be missed.", path)
            return []

    def _statuses(self, commit: str) -> Iterator[CiRun]:
        for one in self._newest(self._if_readable(f"/commits/{commit}/statuses"), "context"):
            summary = "\n".join(filter(None, [one.get("description"), one.get("target_url")]))
            id = f"{commit} {one['id']}"  # Gitea numbers each commit's from 1
            yield CiRun(id, one["context"], ci_state(one.get("state") or one.get("status")), summary)

    @staticmethod
    def _newest(runs: Sequence[Json], *same: str) -> list[Json]:
        return list({tuple(map(run.get, same)): run for run in sorted(runs, key=lambda run: run["id"])}.values())

    @staticmethod
    def _post(post: Json) -> Post:
        at = seconds(post.get("created_at") or post.get("submitted_at"))
        return Post(post["id"], _login(post.get("user")), post.get("body") or "", at)

    @staticmethod
    def _issue(issue: Json) -> HostedIssue:
        uploads = [one["browser_download_url"] for one in issue.get("assets") or []]
        return HostedIssue(
            issue["number"],
            IssueText(title=issue["title"], body=issue.get("body") or "", uploads=uploads),
            url=issue.get("html_url") or "",
            author=_login(issue.get("user")),
            is_open=issue.get("state") == "open",
            labels=[one["name"] for one in issue.get("labels") or []],
            updated_at=seconds(issue.get("updated_at")),
            is_pull_request=bool(issue.get("pull_request")),
        )

    @staticmethod
    def _last_event(added: Sequence[Json], label: str, person: str) -> LabelEvent | None:
        ours = (one for one in added if (one.get("label") or {}).get("name", "").casefold() == label.casefold())
        last = max(ours, key=lambda one: one["id"], default=None)
        return LabelEvent(last["id"], _login(last.get(person)), seconds(last["created_at"])) if last else None

    @staticmethod
    def _pull(pull: Json) -> PullRequest:
        state: PullState = "merged" if pull.get("merged_at") else pull["state"]
        branches = pull["head"]["ref"], pull["base"]["ref"], pull["head"].get("sha") or ""
        return PullRequest(pull["number"], pull["html_url"], state, pull.get("body") or "", *branches)


def _login(user: Json | None) -> str:
    return (user or {}).get("login") or ""


def ci_state(conclusion: str | None) -> CiState:
    """A run that was cancelled, or awaits approval, has yet to show anything."""
    return _STATES.get(conclusion or "", CiState.PENDING)
