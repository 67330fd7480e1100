"""A local GitHub for the repository acme/shop: its API, its storage for logs and uploads, and a bare repository."""

import json
import re
import zlib
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

import jwt

from support.forge import GIF, Fake, Pull, now
from support.openapi import Operation, description
from tierwork.workers.providers.replay_server import Response, Server

TOKEN = "ghp_0123456789abcdefTESTONLY"
WEB = "https://github.com/acme/shop"
ROOT = "/repos/acme/shop"
PERMISSIONS = {"maria": "admin", "wen": "write", "bot": "write", "rita": "read"}


class FakeGitHub(Fake):
    """Lists come one item to a page, so that every test follows pagination."""

    def __init__(self, user):
        description()
        super().__init__(user, "acme/shop", f"{WEB}.git")
        self.issues, self.pulls, self.lists, self.stored = {}, {}, defaultdict(list), {}
        self.failures = {}  # by method and path, the answer to the next such request
        self.storage_requests, self.resolved, self.edited, self.app_key = [], set(), {}, None
        self.server, self.storage = Server(self._respond), Server(self._serve_stored)
        user.env |= {"GITHUB_API_URL": self.server.url, "GH_TOKEN": TOKEN}

    def issue(self, title, body="", *, image=False, number=None, by="stranger"):
        number = number or len(self.issues) + 1
        body += f'\n\n<img width="1" alt="Image" src="{self.upload(GIF)}" />' if image else ""
        self.issues[number] = {"number": number, "title": title, "body": body, "user": {"login": by}}
        self.issues[number] |= {"state": "open", "labels": [], "updated_at": now()}
        return number

    def watch(self):
        """The settings cannot name github.com without its real API, so this stands as an Enterprise Server."""
        self.url = f"{self.server.url}/acme/shop.git"
        self.user.git("config", "--global", "--add", f"url.{self.bare}.insteadOf", self.url)
        self.name_in_settings("github", TOKEN)

    def label(self, number, *, on=True, by="wen"):
        event = {"id": next(self._ids), "event": "labeled" if on else "unlabeled", "actor": {"login": by}}
        self.lists[f"/issues/{number}/events"].append(event | {"label": {"name": "tierwork"}, "created_at": now()})
        self._touch(number, labels=[{"name": "tierwork"}] if on else [])

    def edit(self, number, body):
        self.edited[number] = now()
        self._touch(number, body=body)

    def close(self, number, *, on_pull_request=False):
        self._touch(number, state="closed")

    def merge(self, pull):
        self._touch(pull.number, state="closed", merged_at=now())

    def push(self, branch, files, start=None):
        commit = super().push(branch, files, start)
        for number in [number for number, one in self.pulls.items() if one["head"]["ref"] == branch]:
            self._touch(number)
        return commit

    def _touch(self, number, **changes):
        (self.issues | self.pulls).get(int(number), {}).update(changes, updated_at=now())

    def upload(self, content):
        self.stored[path := f"/user-attachments/assets/{next(self._ids)}"] = content
        return self.server.url + path

    def pull_requests(self):
        return [
            Pull(number, one["title"], one["body"], one["draft"], head["repo"]["full_name"], base["ref"], head["ref"])
            for number, one in [*self.pulls.items()]
            for head, base in [(one["head"], one["base"])]
        ]

    def comment(self, number, login, body, *, on_pull_request=False):
        self.add(f"/issues/{number}/comments", login, body)

    def posts(self, number, *, on_pull_request=False):
        return [one["body"] for one in self.lists[f"/issues/{number}/comments"] if _is_ours(one)]

    def thread(self, number, path, line, *posts, resolved=False, **place):
        comments, place = f"/pulls/{number}/comments", {"path": path, **({"line": line} if line else {}), **place}
        first = self.add(comments, *posts[0], **place)
        for post in posts[1:]:
            self.add(comments, *post, in_reply_to_id=first["id"], **place)
        self.resolved |= {first["id"]} if resolved else set()

    def replies(self, number):
        return [(one["line"], one["body"]) for one in self.lists[f"/pulls/{number}/comments"] if _is_ours(one)]

    def status(self, commit, name, state, description=""):
        status = {"id": next(self._ids), "context": name, "state": state, "description": description}
        self.lists[f"/commits/{commit}/statuses"].insert(0, status)

    def add(self, path, login, body, /, **fields):
        """A comment or a review."""
        dated = {} if path.endswith("/reviews") else {"created_at": now()}
        self.lists[path].append(
            post := {"id": next(self._ids), "user": {"login": login}, "body": body, **dated, **fields}
        )
        self._touch(path.split("/")[2])
        return post

    def open_pull(self, head, base="main", *, repository="acme/shop", **fields):
        number = 20 + len(self.pulls)
        self.pulls[number] = {
            "number": number,
            "node_id": f"PR_{number}",
            "state": "open",
            "updated_at": now(),
            "html_url": f"{WEB}/pull/{number}",
            "head": {"ref": head, "repo": {"full_name": repository}},
            "base": {"ref": base, "repo": {"full_name": "acme/shop", "default_branch": "main"}},
            **fields,
        }
        return self.pulls[number]

    def fail_ci(self, branch, name, log, event="pull_request"):
        run, job, sha = next(self._ids), next(self._ids), self.git("rev-parse", branch)
        started = {"id": run, "workflow_id": zlib.crc32(name.encode()), "head_sha": sha, "event": event}
        self.lists["/actions/runs"].append(started | {"conclusion": "failure"})
        self.lists[f"/actions/runs/{run}/jobs"].append(
            {"id": job, "run_id": run, "name": name, "conclusion": "failure"}
        )
        check = {"id": job, "name": name, "conclusion": "failure", "app": {"slug": "github-actions"}}
        self.lists[f"/commits/{sha}/check-runs"].append(check)
        self.stored[f"/{job}"] = log

    def _serve_stored(self, request):
        self.storage_requests.append(request)
        return Response(self.stored[request.path])

    def _respond(self, request):
        url, method = urlsplit(re.sub(r"^/api(/v3)?", "", request.path)), request.method
        path, query = url.path.removeprefix(ROOT), dict(parse_qsl(url.query))
        try:
            if self.refusal or "installation" in path:
                return self.refusal or self._answer_app(request, Operation(method, url.path, query, None))
            assert request.headers["authorization"] == f"Bearer {TOKEN}"
            if path in self.stored:
                return Response("", 302, {"location": self.storage.url + path})
            if path == "/graphql":
                return self._graphql(**request.body)
            operation = Operation(method, url.path, query, request.body or None)
            if failure := self.failures.pop((method, path), None):
                return failure(request) if callable(failure) else failure
            if method == "GET":
                return self._read(operation, unquote(path), query)
            if rerun := re.fullmatch(r"/actions/runs/(\d+)/rerun-failed-jobs", path):
                self.reruns.append(int(rerun[1]))
                return Response("{}", 201)
            if method == "PATCH":
                posts = (one for listed in [*self.lists.values()] for one in listed)
                (post,) = (one for one in posts if path == f"/issues/comments/{one['id']}")
                post.update(request.body)
                return Response(json.dumps(operation.reply(200, post)))
            if not request.body:
                return Response(json.dumps(operation.reply(422, {"message": "Invalid request."})), 422)
            return Response(json.dumps(operation.reply(201, self.create(path, request.body))), 201)
        except Exception as error:
            self.objections.append(f"{method} {request.path}: {error!r:.500}")
            return Response("{}", 400)

    def create(self, path, body):
        if path == "/pulls":
            owner, _, head = body["head"].rpartition(":")
            return self.open_pull(**body | {"head": head}, repository=f"{owner or 'acme'}/shop")
        if reply := re.fullmatch(r"(.*)/(\d+)/replies", path):
            (first,) = (one for one in self.lists[reply[1]] if one["id"] == int(reply[2]))
            assert "in_reply_to_id" not in first
            return self.add(reply[1], "bot", body["body"], in_reply_to_id=first["id"], line=first["line"])
        return self.add(path, "bot", body["body"])

    def _answer_app(self, request, operation):
        claims = jwt.decode(request.headers["authorization"].removeprefix("Bearer "), self.app_key, ["RS256"])
        assert claims["iss"] == "4711"
        assert claims["exp"] - claims["iat"] <= 600
        if request.method == "GET":
            return Response('{"id": 9}')
        assert operation.path == "/app/installations/{installation_id}/access_tokens"
        expiry = (datetime.now(UTC) + timedelta(hours=1)).isoformat()
        return Response(json.dumps(operation.reply(201, {"token": TOKEN, "expires_at": expiry})), 201)

    def _graphql(self, query, variables):
        if "markPullRequestReadyForReview" in query:
            self._touch(variables["id"].removeprefix("PR_"), draft=False)
            return Response('{"data": {}}')
        if "lastEditedAt" in query:
            issue = {"lastEditedAt": self.edited.get(variables["number"])}
            return Response(json.dumps({"data": {"repository": {"issue": issue}}}))
        return self._review_threads(**variables)

    def _review_threads(self, owner, name, number, after="0"):
        assert f"{owner}/{name}" == self.repository
        ids = [one["id"] for one in self.lists[f"/pulls/{number}/comments"] if "in_reply_to_id" not in one]
        id, *later = ids[int(after) :]
        node = {"isResolved": id in self.resolved, "comments": {"nodes": [{"fullDatabaseId": str(id)}]}}
        page = {"nodes": [node], "pageInfo": {"hasNextPage": bool(later), "endCursor": str(int(after) + 1)}}
        return Response(json.dumps({"data": {"repository": {"pullRequest": {"reviewThreads": page}}}}))

    def _read(self, operation, path, query):
        if log := re.fullmatch(r"/actions/jobs(/\d+)/logs", path):
            return Response(operation.reply(302, ""), 302, {"location": self.storage.url + log[1]})
        if path == "/user":
            return Response('{"login": "bot"}')
        if path.endswith("/permission") and not self.can_push:  # the description omits this answer
            return Response('{"message": "Must have push access to view collaborator permission."}', 403)
        if "per_page" not in query:
            found = self._documents().get(path)
            status = 200 if found else 404
            return Response(json.dumps(operation.reply(status, found or {"message": "Not Found"})), status)
        items, page = self._items(path, query), int(query.get("page", 1))
        following = f"{self.server.url}{ROOT}{path}?{urlencode(query | {'page': page + 1})}"
        key = {"runs": "workflow_runs", "jobs": "jobs", "check-runs": "check_runs"}.get(path.rpartition("/")[2])
        document = {key: items[page - 1 : page]} if key else items[page - 1 : page]
        headers = {"link": f'<{following}>; rel="next"'} if items[page:] else {}
        return Response(json.dumps(operation.reply(200, document)), 200, headers)

    def _items(self, path, query):
        if path == "/assignees":
            return [{"login": login} for login, one in PERMISSIONS.items() if one != "read"]
        if path == "/issues":
            as_issues = [
                {"pull_request": {}, "title": ""} | _only(one, "number", "state", "updated_at")
                for one in [*self.pulls.values()]
            ]
            listed = [one for one in (*self.issues.values(), *as_issues) if query["state"] in ("all", one["state"])]
            return sorted(listed, key=lambda one: one["updated_at"], reverse=True)
        if path == "/pulls":
            listed = [one for one in self.pulls.values() if query["state"] in ("all", one["state"])]
            return [one for one in listed if query.get("head") in (None, _label(one["head"]))]
        return [one for one in self.lists[path] if one.get("head_sha") == query.get("head_sha")]

    def _documents(self):
        own = {"default_branch": "main", "permissions": {"admin": False, "pull": True, "push": True}}
        commit, tips = {"author": {"login": "wen"}, "committer": {"login": "wen"}}, self.tips()
        for pull in [one for one in self.pulls.values() if one["head"]["ref"] in tips]:
            pull["head"]["sha"] = tips[pull["head"]["ref"]]
        return {
            "": own | {"permissions": own["permissions"] | {"push": self.can_push}},
            f"/repos/{self.fork_name}": own | {"parent": {"full_name": self.repository}},
            **{f"/branches/{name}": {"name": name, "commit": commit | {"sha": sha}} for name, sha in tips.items()},
            **{f"/issues/{number}": issue for number, issue in self.issues.items()},
            **{f"/pulls/{number}": pull for number, pull in self.pulls.items()},
            **{f"/collaborators/{login}/permission": {"permission": one} for login, one in PERMISSIONS.items()},
        }


def _is_ours(post):
    return post["user"]["login"] == "bot"


def _only(document, *names):
    return {name: document[name] for name in names}


def _label(head):
    return f"{head['repo']['full_name'].partition('/')[0]}:{head['ref']}"
