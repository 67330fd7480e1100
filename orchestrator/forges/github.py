"""GitHub and GitHub Enterprise Server."""

import logging
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from urllib.parse import quote

from tierwork.orchestrator.forges.forge import (
    CiRun,
    CiState,
    NewPullRequest,
    Post,
    Project,
    PullRequest,
    PullState,
    Thread,
    Ticket,
)
from tierwork.orchestrator.forges.rest import ForgeError, Json, Rest

log = logging.getLogger(__name__)

# A workflow that one of these starts, such as Tierwork's own, does not test the commit.
_CONVERSATION_EVENTS = ("issue_comment", "issues", "pull_request_review", "pull_request_review_comment")
_STATES = dict.fromkeys(("success", "neutral", "skipped"), CiState.GREEN) | dict.fromkeys(
    ("failure", "error", "timed_out", "startup_failure"), CiState.RED
)
_RESOLVED = """query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) { reviewThreads(first: 100, after: $after) {
    nodes { isResolved comments(first: 1) { nodes { fullDatabaseId } } } pageInfo { hasNextPage endCursor }
} } } }"""


class GitHubStyle:
    """The part of GitHub's API that Gitea has copied."""

    name: str
    page_size: dict[str, int]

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

    def has_branch(self, branch: str) -> bool:
        return (self._rest.find(f"{self._root}/branches/{quote(branch, safe='')}") or {}).get("name") == branch

    def can_write(self, login: str) -> bool:
        """A comment's `author_association` would not do: a member or collaborator may have only read access."""
        if login not in self._writers:
            try:
                found = self._rest.find(f"{self._root}/collaborators/{quote(login, safe='')}/permission") or {}
                self._writers[login] = found.get("permission") in ("owner", "admin", "maintain", "write")
            except ForgeError as error:
                if error.status != 403:
                    raise
                self._writers[login] = login in self._assignable
        return self._writers[login]

    @cached_property
    def _assignable(self) -> set[str]:
        """The nearest thing to the writers that any token may see. It can include an organization's readers."""
        return {one["login"] for one in self._list("/assignees")}

    def own_login(self) -> str | None:
        return self._rest.login("login")

    def ticket(self, number: int) -> Ticket:
        issue = self._rest.get(f"{self._root}/issues/{number}")
        uploads = [one["browser_download_url"] for one in issue.get("assets") or []]
        return Ticket(number, issue["title"], issue.get("body") or "", bool(issue.get("pull_request")), uploads)

    def comments(self, number: int, *, on_pull_request: bool) -> list[Post]:
        return list(map(self._post, self._list(f"/issues/{number}/comments")))

    def comment(self, number: int, body: str, *, on_pull_request: bool) -> None:
        self._rest.post(f"{self._root}/issues/{number}/comments", {"body": body})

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
            yield CiRun(one["id"], one["context"], _state(one.get("state") or one.get("status")), summary)

    @staticmethod
    def _newest(runs: Sequence[Json], same: str) -> list[Json]:
        return list({run.get(same): run for run in sorted(runs, key=lambda run: run["id"])}.values())

    @staticmethod
    def _post(post: Json) -> Post:
        return Post(post["id"], (post.get("user") or {}).get("login") or "", post.get("body") or "")

    @staticmethod
    def _pull(pull: Json) -> PullRequest:
        state: PullState = "merged" if pull.get("merged_at") else pull["state"]
        branches = pull["head"]["ref"], pull["base"]["ref"]
        return PullRequest(pull["number"], pull["html_url"], state, pull.get("body") or "", *branches)


class GitHub(GitHubStyle):
    name = "GitHub"
    page_size = {"per_page": 100}  # noqa: RUF012
    templates: Sequence[str] = tuple(f"{folder}pull_request_template.md" for folder in (".github/", "", "docs/"))

    def attachment(self, url: str, most_bytes: int) -> bytes | None:
        own = rf"{re.escape(self._web)}/(user-attachments/assets|{re.escape(self.repository)}/assets/\d+)/[\w-]+"
        if re.fullmatch(own, url):
            return self._rest.download(url, most_bytes)
        if self._web == "https://github.com" and url.startswith("https://user-images.githubusercontent.com/"):
            return self._rest.download(url, most_bytes, with_token=False)
        return None

    def pull_requests_from(self, source: str, branch: str) -> Iterator[PullRequest]:
        return map(self._pull, self._list("/pulls", head=f"{source.partition('/')[0]}:{branch}", state="all"))

    def open_pull_request(self, new: NewPullRequest) -> PullRequest:
        return self._open(new, draft=new.draft)

    def reviews(self, number: int) -> list[Post]:
        listed = self._list(f"/pulls/{number}/reviews")
        return [self._post(one) for one in listed if one["state"] not in ("PENDING", "DISMISSED", "APPROVED")]

    def threads(self, number: int) -> list[Thread]:
        void = {one["id"] for one in self._list(f"/pulls/{number}/reviews") if one["state"] in ("PENDING", "DISMISSED")}
        grouped: dict[int, list[Json]] = {}
        for one in self._list(f"/pulls/{number}/comments"):
            grouped.setdefault(one.get("in_reply_to_id") or one["id"], []).append(one)
        resolved, threads = set(self._resolved(number)) if grouped else set(), []
        for id, posts in grouped.items():
            first = posts[0]
            age = "" if first.get("line") else "original_"  # an outdated comment has no place in today's file
            standing = [self._post(one) for one in posts if one.get("pull_request_review_id") not in void]
            place = first["path"], first.get(f"{age}start_line"), first.get(f"{age}line"), first.get("side") == "LEFT"
            threads.append(Thread(str(id), standing, id in resolved, *place, first.get("diff_hunk") or ""))
        return threads

    def _resolved(self, number: int) -> Iterator[int]:
        """The first comments of the resolved threads, which only GraphQL knows."""
        url, (owner, name) = f"{self._rest.url.removesuffix('/v3')}/graphql", self.repository.split("/")
        variables: Json = {"owner": owner, "name": name, "number": number}
        while True:
            answer = self._rest.query(url, {"query": _RESOLVED, "variables": variables})
            page = answer["repository"]["pullRequest"]["reviewThreads"]
            for thread in (one for one in page["nodes"] if one["isResolved"]):
                yield from (int(one["fullDatabaseId"]) for one in thread["comments"]["nodes"][:1])
            if not page["pageInfo"]["hasNextPage"]:
                return
            variables["after"] = page["pageInfo"]["endCursor"]

    def reply(self, number: int, thread: Thread, body: str) -> None:
        self._rest.post(f"{self._root}/pulls/{number}/comments/{thread.id}/replies", {"body": body})

    def ci(self, number: int, commit: str) -> list[CiRun]:
        """Each job of GitHub Actions is also a check run, with the same id. A token may see only one kind."""
        workflows = self._if_readable("/actions/runs", "workflow_runs", head_sha=commit)
        found: list[Json] = []
        for run in self._newest([one for one in workflows if one["event"] not in _CONVERSATION_EVENTS], "workflow_id"):
            is_green = _state(run.get("conclusion")) == CiState.GREEN
            found += ([] if is_green else self._if_readable(f"/actions/runs/{run['id']}/jobs", "jobs")) or [run]
        checks = self._if_readable(f"/commits/{commit}/check-runs", "check_runs")
        others = [one for one in checks if not workflows or (one.get("app") or {}).get("slug") != "github-actions"]
        return [*map(_run, [*found, *self._newest(others, "name")]), *self._statuses(commit)]


def _state(conclusion: str | None) -> CiState:
    """A run that was cancelled, or awaits approval, has yet to show anything."""
    return _STATES.get(conclusion or "", CiState.PENDING)


def _run(run: Json) -> CiRun:
    summary = "\n".join(filter(None, map((run.get("output") or {}).get, ("title", "summary", "text"))))
    return CiRun(
        run["id"], run["name"] or "", _state(run.get("conclusion")), summary, f"/actions/jobs/{run['id']}/logs"
    )
