"""A local GitHub for the repository acme/shop: its REST API, its log storage and a bare repository."""

import itertools
import json
import re
import subprocess
from collections import defaultdict
from urllib.parse import parse_qsl, urlencode, urlsplit

from support.openapi import Operation, description
from tierwork.workers.providers.replay_server import Response, Server

TOKEN = "ghp_0123456789abcdefTESTONLY"
WEB = "https://github.com/acme/shop"
ROOT = "/repos/acme/shop"
PERMISSIONS = {"maria": "admin", "wen": "write", "rita": "read"}


class FakeGitHub:
    """Lists come one item to a page, so that every test follows pagination."""

    def __init__(self, user):
        description()
        self.user, self.bare = user, user.folder / "origin.git"
        self.issues, self.pulls, self.lists, self.logs = {}, {}, defaultdict(list), {}
        self.failures = {}  # by method and path, the answer to the next such request
        self.objections, self.storage_requests, self._ids = [], [], itertools.count(100)
        self.server, self.storage = Server(self._respond), Server(self._serve_log)
        user.env |= {"GITHUB_API_URL": self.server.url, "GH_TOKEN": TOKEN}
        user.git("init", "--bare", "-b", "main", str(self.bare))
        user.git("config", "--global", f"url.{self.bare}.insteadOf", f"{WEB}.git")
        user.git("remote", "add", "origin", f"{WEB}.git")
        user.git("push", "-u", "origin", "main")

    def issue(self, number, title, body):
        self.issues[number] = {"number": number, "title": title, "body": body, "user": {"login": "stranger"}}

    def add(self, path, login, body, /, **fields):
        """A comment or a review."""
        self.lists[path].append(post := {"id": next(self._ids), "user": {"login": login}, "body": body, **fields})
        return post

    def open_pull(self, head, base="main", *, repository="acme/shop", **fields):
        number = 20 + len(self.pulls)
        self.pulls[number] = {
            "number": number,
            "state": "open",
            "html_url": f"{WEB}/pull/{number}",
            "head": {"ref": head, "sha": self.git("rev-parse", head), "repo": {"full_name": repository}},
            "base": {"ref": base, "repo": {"full_name": "acme/shop", "default_branch": "main"}},
            **fields,
        }
        return self.pulls[number]

    def fail_ci(self, branch, name, log, event="pull_request"):
        run, job, sha = next(self._ids), next(self._ids), self.git("rev-parse", branch)
        self.lists["/actions/runs"].append({"id": run, "head_sha": sha, "event": event, "conclusion": "failure"})
        self.lists[f"/actions/runs/{run}/jobs"].append({"id": job, "name": name, "conclusion": "failure"})
        self.lists[f"/commits/{sha}/check-runs"].append({"id": job, "name": name, "conclusion": "failure"})
        self.logs[f"/{job}"] = log

    def push(self, branch, files, start=None):
        """A teammate's commit."""
        clone = self.user.folder / f"teammate-{next(self._ids)}"
        self.user.git("clone", "--branch", start or branch, str(self.bare), str(clone))
        for name, content in files.items():
            (clone / name).write_text(content)
        for command in (["add", "."], ["commit", "-m", "Help out"], ["push", "origin", f"HEAD:refs/heads/{branch}"]):
            self.user.git("-C", str(clone), *command)
        return self.git("rev-parse", branch)

    def git(self, *arguments):
        return subprocess.check_output(["git", "-C", self.bare, *arguments], text=True).strip()

    def _serve_log(self, request):
        self.storage_requests.append(request)
        return Response(self.logs[request.path])

    def _respond(self, request):
        url, method = urlsplit(request.path), "POST" if request.body else "GET"
        path, query = url.path.removeprefix(ROOT), dict(parse_qsl(url.query))
        try:
            assert request.headers["authorization"] == f"Bearer {TOKEN}"
            operation = Operation(method, url.path, query, request.body or None)
            if failure := self.failures.pop((method, path), None):
                return failure(request) if callable(failure) else failure
            if request.body:
                return Response(json.dumps(operation.reply(201, self.create(path, request.body))), 201)
            return self._read(operation, path, query)
        except Exception as error:
            self.objections.append(f"{method} {request.path}: {error!r:.500}")
            return Response("{}", 400)

    def create(self, path, body):
        if path == "/pulls":
            return self.open_pull(**body)
        return self.add(path, "maria", body["body"])

    def _read(self, operation, path, query):
        if log := re.fullmatch(r"/actions/jobs(/\d+)/logs", path):
            return Response(operation.reply(302, ""), 302, {"location": self.storage.url + log[1]})
        if "per_page" not in query:
            found = self._documents().get(path)
            status = 200 if found else 404
            return Response(json.dumps(operation.reply(status, found or {"message": "Not Found"})), status)
        items = self.lists[path]
        if path == "/pulls":
            items = [pull for pull in self.pulls.values() if f"acme:{pull['head']['ref']}" == query["head"]]
        if "head_sha" in query:
            items = [run for run in items if run["head_sha"] == query["head_sha"]]
        page = int(query.get("page", 1))
        following = f"{self.server.url}{ROOT}{path}?{urlencode(query | {'page': page + 1})}"
        key = {"runs": "workflow_runs", "jobs": "jobs", "check-runs": "check_runs"}.get(path.rpartition("/")[2])
        document = {key: items[page - 1 : page]} if key else items[page - 1 : page]
        headers = {"link": f'<{following}>; rel="next"'} if items[page:] else {}
        return Response(json.dumps(operation.reply(200, document)), 200, headers)

    def _documents(self):
        for pull in self.pulls.values():
            pull["head"]["sha"] = self.git("rev-parse", pull["head"]["ref"])
        return {
            "": {"default_branch": "main"},
            **{f"/issues/{number}": issue for number, issue in self.issues.items()},
            **{f"/pulls/{number}": pull for number, pull in self.pulls.items()},
            **{f"/collaborators/{login}/permission": {"permission": one} for login, one in PERMISSIONS.items()},
        }
