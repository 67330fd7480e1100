"""A local GitLab for the project acme/web/shop. tests/integration/test_gitlab_client.py holds it to python-gitlab."""

import json
import re
from collections import defaultdict
from datetime import UTC, datetime
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit

from support.forge import GIF, Fake, Pull, now
from tierwork.workers.providers.replay_server import Response, Server

TOKEN = "glpat-0123456789TESTONLY"
PROJECT, FORK = 7, 8
LEVELS = {"maria": 50, "wen": 30, "bot": 30, "rita": 20, "wendy": 10}
REQUIRED = ("source_branch", "target_branch", "title")


class FakeGitLab(Fake):
    """Lists come one item to a page. Paths are kept as from the project, such as /issues/1."""

    def __init__(self, user):
        self.server = Server(self._respond)
        super().__init__(user, "acme/web/shop", f"{self.server.url}/acme/web/shop.git")
        self.documents, self.lists, self.requests = {}, defaultdict(list), []
        self.name_in_settings("gitlab", TOKEN)

    def issue(self, title, body="", *, image=False, by="rita"):
        number, upload = next(self._ids), f"/uploads/{'5e' * 16}/shot.gif"
        self.documents[upload] = GIF
        body += f"\n\n![shot]({upload}){{width=1 height=1}}" if image else ""
        self.documents[f"/issues/{number}"] = {"iid": number, "title": title, "description": body or None}
        self._touch(number, author={"username": by}, state="opened", labels=[])
        self.lists["/issues"].insert(0, self.documents[f"/issues/{number}"])
        self.lists[f"/issues/{number}/notes"].append(self._note("wen", "assigned to @wen", system=True))
        return number

    def label(self, number, *, on=True, by="wen"):
        event = {"id": next(self._ids), "action": "add" if on else "remove", "user": {"username": by}}
        event |= {"label": {"name": "tierwork"}, "created_at": datetime.now(UTC).isoformat()}
        self.lists[f"/issues/{number}/resource_label_events"].append(event)
        self._touch(number, labels=["tierwork"] if on else [])

    def edit(self, number, body):
        self.comment(number, "rita", "changed the description", system=True)
        self._touch(number, description=body)

    def close(self, number, *, on_pull_request=False):
        self._touch(number, state="closed")

    def merge(self, pull):
        self._touch(pull.number, state="merged", sha=self.tip(pull))

    def _touch(self, number, **changes):
        """The numbers of issues start above those of merge requests."""
        found = self.documents.get(f"/issues/{number}") or self.documents[f"/merge_requests/{number}"]
        found.update(changes, updated_at=now())

    def push(self, branch, files, start=None):
        commit = super().push(branch, files, start)
        for request in [one for one in self.lists["/merge_requests"] if one["source_branch"] == branch]:
            self._touch(request["iid"])
        return commit

    def open_pull(self, source=PROJECT, **fields):
        number = len(self.lists["/merge_requests"]) + 1
        request = {"iid": number, "state": "opened", "source_project_id": source, "target_project_id": source, **fields}
        request["web_url"] = f"{self.url.removesuffix('.git')}/-/merge_requests/{number}"
        self.lists["/merge_requests"].insert(0, request)
        self.documents[f"/merge_requests/{number}"] = request
        self._discuss(number, [self._note("wen", "added 1 commit", system=True)], alone=True)
        return request

    def pull_requests(self):
        return [
            Pull(
                one["iid"],
                one["title"].removeprefix("Draft: "),
                one["description"],
                one["title"].startswith("Draft: "),
                self._projects()[one["source_project_id"]]["path_with_namespace"],
                one["target_branch"],
                one["source_branch"],
            )
            for one in self.lists["/merge_requests"][::-1]
            if one["target_project_id"] == PROJECT
        ]

    def comment(self, number, login, body, *, on_pull_request=False, **fields):
        note = self._note(login, body, **fields)
        if on_pull_request:
            self._discuss(number, [note], alone=True)
        else:
            self.lists[f"/issues/{number}/notes"].append(note)
            self._touch(number)
        return note

    def posts(self, number, *, on_pull_request=False):
        alone = [one["notes"][0] for one in self._discussions(number) if one["individual_note"]]
        return _ours(alone if on_pull_request else self.lists[f"/issues/{number}/notes"])

    def thread(self, number, path, line, *posts, resolved=False, **place):
        position = {"old_path": path, "new_path": path, "old_line": None, "new_line": line, **place}
        notes = [self._note(*post, position=position, resolvable=True, resolved=resolved) for post in posts]
        self._discuss(number, notes, alone=False)

    def replies(self, number):
        threads = (one["notes"] for one in self._discussions(number) if not one["individual_note"])
        return [(notes[0]["position"]["new_line"], body) for notes in threads for body in _ours(notes)]

    def status(self, commit, name, state, description=""):
        status = {"id": next(self._ids), "name": name, "status": state.replace("failure", "failed")}
        self.lists[f"/repository/commits/{commit}/statuses"].append(status | {"description": description})

    def _note(self, login, body, **fields):
        note = {"id": next(self._ids), "author": {"username": login}, "body": body, "system": False}
        return note | {"created_at": datetime.now(UTC).isoformat(), **fields}

    def _discussions(self, number):
        return self.lists[f"/merge_requests/{number}/discussions"]

    def _discuss(self, number, notes, *, alone):
        self._discussions(number).append({"id": f"{next(self._ids):040x}", "individual_note": alone, "notes": notes})
        self._touch(number)

    def _projects(self):
        shop = {"id": PROJECT, "path_with_namespace": self.repository, "default_branch": "main"}
        fork = shop | {"id": FORK, "path_with_namespace": self.fork_name, "forked_from_project": shop}
        return {PROJECT: shop, FORK: fork} if self.fork_name else {PROJECT: shop}

    def _respond(self, request):
        url, method = urlsplit(request.path), request.method
        query = dict(parse_qsl(url.query))
        if self.refusal:
            return self.refusal
        try:
            assert request.headers["authorization"] == f"Bearer {TOKEN}"
            if url.path == "/api/v4/user":
                return _json({"id": 1, "username": "bot"})
            name, path = re.fullmatch(r"/api/v4/projects/([^/]+)(.*)", url.path).groups()
            (project,) = (
                one for id, one in self._projects().items() if unquote(name) in (str(id), one["path_with_namespace"])
            )
            self.requests.append((method, path, {*query, *request.body}))
            if method == "POST":
                return self._create(project["id"], path, request.body)
            if method == "PUT":
                return self._update(path, request.body)
            return self._read(url.path, path, query) if path else _json(project)
        except Exception as error:
            self.objections.append(f"{method} {request.path}: {error!r:.500}")
            return Response("{}", 400)

    def _create(self, project, path, body):
        assert not re.search(r"(?m)^/\w", body.get("body") or body.get("description") or ""), "a quick action"
        if job := re.fullmatch(r"/jobs/(\d+)/retry", path):
            self.reruns.append(int(job[1]))
            return _json({"id": next(self._ids)}, 201)
        if path == "/merge_requests":
            if missing := [f"{name} is missing" for name in REQUIRED if name not in body]:
                return _json({"error": ", ".join(missing)}, 400)
            if project == PROJECT and not self.can_push:
                return _json({"message": "403 Forbidden"}, 403)
            return _json(self.open_pull(project, **body), 201)
        kind, number, thread = re.fullmatch(r"/(\w+)/(\d+)(?:/discussions/(\w+))?/notes", path).groups()
        assert f"/{kind}/{number}" in self.documents
        if not thread:
            return _json(self.comment(number, "bot", body["body"], on_pull_request=kind == "merge_requests"), 201)
        (notes,) = (one["notes"] for one in self._discussions(number) if one["id"] == thread)
        notes.append(self._note("bot", body["body"], resolvable=True, resolved=False))
        return _json(notes[-1], 201)

    def _update(self, path, body):
        assert not re.search(r"(?m)^/\w", body.get("body", "")), "a quick action"
        within, _, id = path.rpartition("/")
        (found,) = (one for one in self.lists[within] if one.get("iid", one.get("id")) == int(id))
        found.update(body)
        return _json(found)

    def _read(self, whole_path, path, query):
        if not re.search(
            r"/(issues|merge_requests|resource_label_events|notes|discussions|statuses|jobs|bridges|members/all)$", path
        ):
            branches = {
                f"/repository/branches/{quote(name, safe='')}": {"name": name, "commit": {"id": id}}
                for name, id in (self.tips() if "/branches/" in path else {}).items()
            }
            if not (found := (self.documents | branches).get(path)):
                return _json({"message": "404 Not found"}, 404)
            return Response(found) if isinstance(found, str) else _json(found)
        items, page = self._items(path, query), int(query.get("page", 1))
        following = f"{self.server.url}{whole_path}?{urlencode(query | {'page': page + 1})}"
        return _json(items[page - 1 : page], 200, {"link": f'<{following}>; rel="next"'} if items[page:] else {})

    def _items(self, path, query):
        if path == "/members/all":
            levels = LEVELS if self.can_push else LEVELS | {"bot": 20}
            found = [name for name in levels if query.get("query", "") in name]
            return [{"id": 1, "username": name, "access_level": levels[name]} for name in found]
        if path.endswith("/notes"):
            return self.lists[path][:: 1 if query.get("sort") == "asc" else -1]
        wanted = {name: query[name] for name in ("state", "source_branch") if query.get(name, "all") != "all"}
        since = query.get("updated_after", "")[:19]
        return [one for one in self.lists[path] if wanted.items() <= one.items() and one.get("updated_at", "") >= since]


def _ours(notes):
    return [one["body"] for one in notes if one["author"]["username"] == "bot"]


def _json(document, *status_and_headers):
    return Response(json.dumps(document), *status_and_headers)
