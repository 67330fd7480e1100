"""GitLab, where a pull request is called a merge request."""

import re
import time
from collections.abc import Iterator, Sequence
from urllib.parse import quote, unquote

from tierwork.orchestrator.forges.forge import (
    CiRun,
    HostedIssue,
    LabelEvent,
    NewPullRequest,
    Post,
    Project,
    PullRequest,
    PullState,
    Thread,
)
from tierwork.orchestrator.forges.rest import Json, Rest, seconds, stamp
from tierwork.orchestrator.forges.text import Marker
from tierwork.orchestrator.model.ticket import CiState, IssueText

_DEVELOPER = 30  # the lowest access level that may push
_EDIT = re.compile("changed (the description|title)")
_STATES = {"success": CiState.GREEN, "skipped": CiState.GREEN, "failed": CiState.RED}


class GitLab:
    name = "GitLab"
    templates: Sequence[str] = (".gitlab/merge_request_templates/default.md",)
    lag_seconds: float = 65  # a comment moves `updated_at` only if that is over a minute old

    def __init__(self, rest: Rest, web: str, repository: str) -> None:
        self._rest, self._web, self.repository = rest, web, repository
        self._root = _project(repository)
        self._writers: dict[str, bool] = {"": False}

    def project(self, repository: str | None = None) -> Project:
        """Its `permissions` leave out rights that come through a shared group, so they cannot rule out a push."""
        found = self._rest.get(_project(repository or self.repository))
        return Project(
            found["default_branch"],
            takes_pull_requests=not found.get("archived") and found.get("merge_requests_access_level") != "disabled",
            parent=(found.get("forked_from_project") or {}).get("path_with_namespace"),
        )

    def tip(self, branch: str) -> str | None:
        found = self._rest.find(f"{self._root}/repository/branches/{quote(branch, safe='')}")
        return found["commit"]["id"] if found else None

    def can_write(self, login: str) -> bool:
        if login not in self._writers:
            members = self._list("/members/all", query=login)
            self._writers[login] = any(
                one["username"] == login and one["access_level"] >= _DEVELOPER for one in members
            )
        return self._writers[login]

    def own_login(self) -> str | None:
        return self._rest.login("username")

    def issue(self, number: int) -> HostedIssue:
        return _issue(self._rest.get(f"{self._root}/issues/{number}"))

    def labelled(self, label: str) -> Iterator[HostedIssue]:
        return map(_issue, self._list("/issues", state="opened", labels=label))

    def changed_since(self, time: float) -> Iterator[HostedIssue]:
        for path in ("/issues", "/merge_requests"):
            yield from map(_issue, self._list(path, updated_after=stamp(time)))

    def first_answered_at(self) -> float:
        return self._rest.first_answered_at or time.time()

    def label_event(self, number: int, label: str) -> LabelEvent | None:
        added = (one for one in self._list(f"/issues/{number}/resource_label_events") if one["action"] == "add")
        ours = (one for one in added if (one.get("label") or {}).get("name", "").casefold() == label.casefold())
        if not (last := max(ours, key=lambda one: one["id"], default=None)):
            return None
        return LabelEvent(last["id"], (last.get("user") or {}).get("username") or "", seconds(last["created_at"]))

    def may_be_edited(self, issue: HostedIssue, since: float) -> bool:
        notes = (one for one in self._list(f"/issues/{issue.number}/notes") if one["system"])
        return any(_EDIT.search(one["body"]) and seconds(one["created_at"]) >= since for one in notes)

    def attachment(self, url: str, most_bytes: int) -> bytes | None:
        """Its pages take no token, so the file comes from the API."""
        prefix = rf"(?:(?:{re.escape(self._web)})?/(?:{re.escape(self.repository)}|-/project/\d+))?"
        if not (found := re.fullmatch(rf"{prefix}/uploads/([0-9a-f]{{32}})/(\w[^/?#]*)", url)):
            return None
        path = f"{self._root}/uploads/{found[1]}/{quote(unquote(found[2]), safe='')}"
        return self._rest.download(self._rest.url + path, most_bytes)

    def comments(self, number: int, *, on_pull_request: bool) -> list[Post]:
        if not on_pull_request:
            return _posts(list(self._list(f"/issues/{number}/notes", sort="asc")))
        listed = self._list(f"/merge_requests/{number}/discussions")
        return [post for one in listed if not _is_thread(one) for post in _posts(one["notes"])]

    def comment(self, number: int, body: str, *, on_pull_request: bool) -> Post:
        kind = "merge_requests" if on_pull_request else "issues"
        return _post(self._rest.post(f"{self._root}/{kind}/{number}/notes", {"body": body}))

    def edit_comment(self, issue: int, id: int, body: str) -> None:
        self._rest.write("PUT", f"{self._root}/issues/{issue}/notes/{id}", {"body": body})

    def pull_request(self, number: int) -> PullRequest:
        return _pull(self._rest.get(f"{self._root}/merge_requests/{number}"))

    def source_of(self, number: int) -> str | None:
        return self._source(self._rest.get(f"{self._root}/merge_requests/{number}"))

    def _source(self, request: Json) -> str | None:
        if (id := request["source_project_id"]) == request["target_project_id"]:
            return self.repository
        return (self._rest.find(f"/projects/{id}") or {}).get("path_with_namespace") if id else None

    def open_pull_requests(self) -> Iterator[PullRequest]:
        return map(_pull, self._list("/merge_requests", state="opened"))

    def pull_requests_from(self, source: str, branch: str) -> Iterator[PullRequest]:
        listed = self._list("/merge_requests", source_branch=branch, state="all")
        return (_pull(one) for one in listed if (self._source(one) or "").lower() == source.lower())

    def check_can_open(self, source: str) -> None:
        self._rest.check_may_post(f"{_project(source)}/merge_requests")

    def open_pull_request(self, new: NewPullRequest) -> PullRequest:
        request: Json = {
            "title": f"Draft: {new.title}" if new.draft else new.title,
            "description": new.body,
            "source_branch": new.head,
            "target_branch": new.base,
        }
        if new.source != self.repository:
            request["target_project_id"] = self._rest.get(self._root)["id"]
        return _pull(self._rest.post(f"{_project(new.source)}/merge_requests", request))

    def mark_ready(self, number: int) -> None:
        if (title := self._rest.get(path := f"{self._root}/merge_requests/{number}")["title"]).startswith("Draft: "):
            self._rest.write("PUT", path, {"title": title.removeprefix("Draft: ")})

    def reviews(self, number: int) -> list[Post]:
        return []  # a review's summary is an ordinary comment

    def threads(self, number: int) -> list[Thread]:
        listed = self._list(f"/merge_requests/{number}/discussions")
        return [_thread(one) for one in listed if _is_thread(one)]

    def reply(self, number: int, thread: Thread, body: str) -> None:
        self._rest.post(f"{self._root}/merge_requests/{number}/discussions/{thread.id}/notes", {"body": body})

    def ci(self, number: int | None, commit: str) -> list[CiRun]:
        """A pipeline may have run on the merged result, so it is found by the merge request, and not by the commit."""
        pipeline = self._rest.get(f"{self._root}/merge_requests/{number}").get("head_pipeline") if number else None
        is_current = pipeline and (pipeline["sha"] == commit or pipeline["ref"].endswith(("/merge", "/train")))
        runs = list(self._jobs(pipeline)) if pipeline and is_current else []
        statuses = sorted(self._list(f"/repository/commits/{commit}/statuses"), key=lambda one: one["id"])
        return list({run.name: run for run in (*map(_run, statuses), *runs)}.values())

    def _jobs(self, pipeline: Json, within: str = "") -> Iterator[CiRun]:
        """With those of its child pipelines. A job that was retried is not listed."""
        project = f"/projects/{pipeline['project_id']}"
        path = f"{project}/pipelines/{pipeline['id']}"
        for job in self._rest.pages(f"{path}/jobs", per_page=100):
            yield _run(job, within, f"{project}/jobs/{job['id']}")
        for bridge in self._rest.pages(f"{path}/bridges", per_page=100):
            child = bridge.get("downstream_pipeline")
            if child and child["project_id"] == pipeline["project_id"] and not bridge.get("allow_failure"):
                yield from self._jobs(child, f"{within}{bridge['name']}: ")
            else:
                yield _run(bridge, within)

    def rerun(self, path: str) -> None:
        self._rest.write("POST", path, {})

    def log(self, path: str) -> str:
        return self._rest.log(path)

    def _list(self, path: str, **query: str) -> Iterator[Json]:
        return self._rest.pages(self._root + path, None, per_page=100, **query)


def _project(repository: str) -> str:
    return f"/projects/{quote(repository, safe='')}"


def _posts(notes: Sequence[Json]) -> list[Post]:
    """An internal note is not for all who can read the result."""
    return [_post(one) for one in notes if not one["system"] and not one.get("internal")]


def _post(note: Json) -> Post:
    return Post(note["id"], note["author"]["username"], note["body"], seconds(note.get("created_at")))


def _issue(issue: Json) -> HostedIssue:
    return HostedIssue(
        issue["iid"],
        IssueText(title=issue["title"], body=issue.get("description") or ""),
        url=issue.get("web_url") or "",
        author=(issue.get("author") or {}).get("username") or "",
        is_open=issue.get("state") == "opened",
        labels=issue.get("labels") or [],
        updated_at=seconds(issue.get("updated_at")),
        is_pull_request="source_branch" in issue,
    )


def _pull(request: Json) -> PullRequest:
    state: PullState = request["state"] if request["state"] in ("closed", "merged") else "open"
    branches = request["source_branch"], request["target_branch"], request.get("sha") or ""
    return PullRequest(request["iid"], request["web_url"], state, request.get("description") or "", *branches)


def _is_thread(discussion: Json) -> bool:
    """A reply makes a thread of any comment. One of Tierwork's must still be found, with what was said to it."""
    return not discussion["individual_note"] and not Marker.of(discussion["notes"][0]["body"])


def _thread(discussion: Json) -> Thread:
    notes, place = discussion["notes"], discussion["notes"][0].get("position") or {}
    side = "old" if place.get("old_line") and not place.get("new_line") else "new"
    resolvable = [one.get("resolved") for one in notes if one.get("resolvable")]
    return Thread(
        discussion["id"],
        _posts(notes),
        resolved=bool(resolvable) and all(resolvable),
        path=place.get(f"{side}_path") or "",
        first_line=((place.get("line_range") or {}).get("start") or {}).get(f"{side}_line"),
        line=place.get(f"{side}_line"),
        on_old_side=side == "old",
    )


def _run(job: Json, within: str = "", path: str | None = None) -> CiRun:
    state = CiState.GREEN if job.get("allow_failure") else _STATES.get(job["status"], CiState.PENDING)
    summary = "\n".join(filter(None, [job.get("description"), job.get("target_url")]))
    return CiRun(job["id"], within + job["name"], state, summary, path and f"{path}/trace", path and f"{path}/retry")
