"""GitHub and GitHub Enterprise Server."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile

from tierwork.orchestrator.forges.forge import CiRun, HostedIssue, LabelEvent, NewPullRequest, Post, PullRequest, Thread
from tierwork.orchestrator.forges.github_style import GitHubStyle, ci_state
from tierwork.orchestrator.forges.rest import Json, seconds
from tierwork.orchestrator.model.ticket import CiState

# A workflow that one of these starts, such as Tierwork's own, does not test the commit.
_CONVERSATION_EVENTS = ("issue_comment", "issues", "pull_request_review", "pull_request_review_comment")
_RESOLVED = """query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) { reviewThreads(first: 100, after: $after) {
    nodes { isResolved comments(first: 1) { nodes { fullDatabaseId } } } pageInfo { hasNextPage endCursor }
} } } }"""
_EDITED = """query($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) { issue(number: $number) { lastEditedAt } } }"""
_READY = "mutation($id: ID!) { markPullRequestReadyForReview(input: {pullRequestId: $id}) { clientMutationId } }"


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

    def changed_since(self, time: float) -> Iterator[HostedIssue]:
        """With `since` in it, the address would be new each time, and so each poll would count toward the limit."""
        listed = self._rest.pages(f"{self._root}/issues", state="all", sort="updated", direction="desc", per_page=10)
        return takewhile(lambda one: one.updated_at >= time, map(self._issue, listed))

    def label_event(self, number: int, label: str) -> LabelEvent | None:
        return self._last_event(self._events(number, "labeled"), label, "actor")

    def may_be_edited(self, issue: HostedIssue, since: float) -> bool:
        edited = self._graphql(_EDITED, **self._about(issue.number))["repository"]["issue"]["lastEditedAt"]
        renamed = (one["created_at"] for one in self._events(issue.number, "renamed"))
        return any(seconds(one) >= int(since) for one in (edited, *renamed))

    def _events(self, number: int, kind: str) -> list[Json]:
        return [one for one in self._list(f"/issues/{number}/events") if one["event"] == kind]

    def _graphql(self, query: str, **variables: object) -> Json:
        url = f"{self._rest.url.removesuffix('/v3')}/graphql"
        return self._rest.query(url, {"query": query, "variables": variables})

    def _about(self, number: int) -> Json:
        owner, name = self.repository.split("/")
        return {"owner": owner, "name": name, "number": number}

    def pull_requests_from(self, source: str, branch: str) -> Iterator[PullRequest]:
        return map(self._pull, self._list("/pulls", head=f"{source.partition('/')[0]}:{branch}", state="all"))

    def open_pull_request(self, new: NewPullRequest) -> PullRequest:
        return self._open(new, draft=new.draft)

    def mark_ready(self, number: int) -> None:
        if (pull := self._rest.get(f"{self._root}/pulls/{number}")).get("draft"):
            self._graphql(_READY, id=pull["node_id"])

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
        variables = self._about(number)
        while True:
            page = self._graphql(_RESOLVED, **variables)["repository"]["pullRequest"]["reviewThreads"]
            for thread in (one for one in page["nodes"] if one["isResolved"]):
                yield from (int(one["fullDatabaseId"]) for one in thread["comments"]["nodes"][:1])
            if not page["pageInfo"]["hasNextPage"]:
                return
            variables["after"] = page["pageInfo"]["endCursor"]

    def reply(self, number: int, thread: Thread, body: str) -> None:
        self._rest.post(f"{self._root}/pulls/{number}/comments/{thread.id}/replies", {"body": body})

    def ci(self, number: int | None, commit: str) -> list[CiRun]:
        """Each job of GitHub Actions is also a check run, with the same id. A token may see only one kind."""
        workflows = self._if_readable("/actions/runs", "workflow_runs", head_sha=commit)
        found: list[Json] = []
        testing = [one for one in workflows if one["event"] not in _CONVERSATION_EVENTS]
        for run in self._newest(testing, "workflow_id", "event"):
            is_green = ci_state(run.get("conclusion")) == CiState.GREEN
            found += ([] if is_green else self._if_readable(f"/actions/runs/{run['id']}/jobs", "jobs")) or [run]
        checks = self._if_readable(f"/commits/{commit}/check-runs", "check_runs")
        others = [one for one in checks if not (workflows and _is_job(one))]
        return [*map(_run, [*found, *self._newest(others, "name")]), *self._statuses(commit)]


def _is_job(check: Json) -> bool:
    """A job may make further checks, such as a report of its tests. Only those have a title."""
    return (check.get("app") or {}).get("slug") == "github-actions" and not (check.get("output") or {}).get("title")


def _run(run: Json) -> CiRun:
    summary = "\n".join(filter(None, map((run.get("output") or {}).get, ("title", "summary", "text"))))
    state, log = ci_state(run.get("conclusion")), f"/actions/jobs/{run['id']}/logs"
    rerun = f"/actions/runs/{run['run_id']}/rerun-failed-jobs" if "run_id" in run else None
    return CiRun(run["id"], run["name"] or "", state, summary, log, rerun)
