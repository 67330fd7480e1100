"""A real Gitea on loopback, and a private repository on it for each test."""

import os
import subprocess

import httpx2

from support.forge import GIF, Hosted, Pull
from support.processes import free_port, is_listening, program, until

PASSWORD = "only-for-these-tests"


class GiteaServer:
    def __init__(self, folder, public_url=None):
        """With a `public_url`, Tierwork reaches it through a proxy, and the test's people do not."""
        self.folder, port = folder, free_port()
        self.url = f"http://127.0.0.1:{port}"
        self.public_url = public_url or self.url
        sections = {
            "server": {"HTTP_ADDR": "127.0.0.1", "HTTP_PORT": port, "ROOT_URL": self.public_url, "DISABLE_SSH": True},
            "database": {"DB_TYPE": "sqlite3", "SQLITE_JOURNAL_MODE": "WAL", "SQLITE_TIMEOUT": 30_000},
            "repository": {"ROOT": folder / "repositories"},
            "security": {"INSTALL_LOCK": True, "PASSWORD_HASH_ALGO": "pbkdf2_v1"},
            "picture": {"DISABLE_GRAVATAR": True},
            "cron.update_checker": {"ENABLED": False},
        }
        lines = ["I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true"]
        for name, values in sections.items():
            lines += [f"[{name}]", *(f"{key} = {value}" for key, value in values.items())]
        (folder / "app.ini").write_text("\n".join(lines))
        command = [program("gitea"), "--work-path", folder, "--config", folder / "app.ini"]
        env = {"PATH": os.environ["PATH"], "HOME": str(folder)}
        with (folder / "log").open("w") as log:
            subprocess.run([*command, "migrate"], env=env, stdout=log, check=True)
            admin = ["--admin", "--username=admin", f"--password={PASSWORD}", "--email=admin@example.com"]
            subprocess.run([*command, "admin", "user", "create", *admin], env=env, stdout=log, check=True)
        self._command, self._env, self.port = [*command, "web"], env, port
        self.http = httpx2.Client(base_url=self.url, timeout=60, trust_env=False)
        try:
            self.start()
            for login in ("maria", "wen", "bot", "rita"):
                account = {"username": login, "email": f"{login}@example.com", "password": PASSWORD}
                self.call("admin", "POST", "/admin/users", json=account | {"must_change_password": False})
            rights = {"name": "tierwork", "scopes": ["write:repository", "write:issue", "read:user"]}
            self.token = self.call("bot", "POST", "/users/bot/tokens", json=rights)["sha1"]
        except BaseException:
            self.stop()
            raise

    def start(self):
        with (self.folder / "log").open("a") as log:
            self._process = subprocess.Popen(self._command, env=self._env, stdout=log, stderr=log)
        until(lambda: is_listening(self.port))

    def kill(self):
        self._process.kill()
        self._process.wait()

    def call(self, login, method, path, **content):
        response = self.http.request(method, f"/api/v1{path}", auth=(login, PASSWORD), **content)
        assert response.is_success, f"{method} {path}: {response.status_code} {response.text}"
        return response.json() if response.content else None

    def stop(self):
        self.http.close()
        self.kill()


class GiteaRepository(Hosted):
    def __init__(self, server, user):
        self.server, name = server, f"maria/shop-{os.urandom(3).hex()}"
        super().__init__(user, name, f"{server.public_url}/{name}.git", server.folder / f"repositories/{name}.git")
        server.call("maria", "POST", "/user/repos", json={"name": name.partition("/")[2], "private": True})
        for login, permission in {"wen": "write", "bot": "write", "rita": "read"}.items():
            self.call("maria", "PUT", f"/collaborators/{login}", json={"permission": permission})
        self._label = self.call("wen", "POST", "/labels", json={"name": "tierwork", "color": "#336699"})["id"]
        self.push_url = f"{server.url}/{name}.git".replace("//", f"//wen:{PASSWORD}@")
        self.name_in_settings("gitea", server.token)
        self.publish({})

    def call(self, login, method, path, **content):
        return self.server.call(login, method, f"/repos/{self.repository}{path}", **content)

    def publish(self, files, branch="main"):
        """Git has no credentials but here, so Tierwork must bring its own."""
        if files:
            self.user.commit(files)
        self.user.git("push", self.push_url, f"HEAD:refs/heads/{branch}")
        self.user.git("update-ref", f"refs/remotes/origin/{branch}", "HEAD")
        until(lambda: not self.call("wen", "GET", "")["empty"])

    def issue(self, title, body="", *, image=False, by="rita"):
        number = self.call(by, "POST", "/issues", json={"title": title, "body": body})["number"]
        if image:
            files = {"attachment": ("shot.gif", GIF.encode())}
            id = self.call("rita", "POST", f"/issues/{number}/assets", files=files)["uuid"]
            self.call("rita", "PATCH", f"/issues/{number}", json={"body": f"{body}\n\n![shot](/attachments/{id})"})
        return number

    def pull_requests(self):
        return [
            Pull(
                one["number"],
                one["title"].removeprefix("WIP: "),
                one["body"],
                one["draft"],
                one["head"]["repo"]["full_name"],
                one["base"]["ref"],
                one["head"]["label"],
            )
            for page in range(1, 4)
            for one in self.call("wen", "GET", f"/pulls?state=all&limit=50&page={page}")
        ][::-1]

    def label(self, number, *, on=True, by="wen"):
        if on:
            self.call(by, "POST", f"/issues/{number}/labels", json={"labels": [self._label]})
        else:
            self.call(by, "DELETE", f"/issues/{number}/labels/{self._label}")

    def edit(self, number, body):
        self.call("rita", "PATCH", f"/issues/{number}", json={"body": body})

    def close(self, number, *, on_pull_request=False):
        self.call("wen", "PATCH", f"/issues/{number}", json={"state": "closed"})

    def merge(self, pull):
        until(lambda: self.try_to_merge(pull))

    def try_to_merge(self, pull):
        """It refuses while it still checks the last push for conflicts."""
        path = f"/api/v1/repos/{self.repository}/pulls/{pull.number}/merge"
        return self.server.http.post(path, json={"Do": "merge"}, auth=("wen", PASSWORD)).is_success

    def comment(self, number, login, body, *, on_pull_request=False):
        self.call(login, "POST", f"/issues/{number}/comments", json={"body": body})

    def posts(self, number, *, on_pull_request=False):
        return [one["body"] for one in self.call("wen", "GET", f"/issues/{number}/comments") if _is_ours(one)]

    def thread(self, number, path, line, *posts, resolved=False):
        for login, body in posts:
            review = {"event": "COMMENT", "comments": [{"path": path, "new_position": line, "body": body}]}
            id = self.call(login, "POST", f"/pulls/{number}/reviews", json=review)["id"]
        if resolved:
            (comment,) = self.call("wen", "GET", f"/pulls/{number}/reviews/{id}/comments")
            self._resolve(comment["id"])

    def _resolve(self, comment):
        """Only its pages can do that."""
        with httpx2.Client(base_url=self.server.url, timeout=60, trust_env=False) as browser:
            browser.post("/user/login", data={"user_name": "wen", "password": PASSWORD}, follow_redirects=True)
            form = {"origin": "timeline", "action": "Resolve", "comment_id": comment}
            form["_csrf"] = browser.cookies.get("_csrf", "")
            browser.post(f"/{self.repository}/issues/resolve_conversation", data=form).raise_for_status()

    def replies(self, number):
        ours = filter(_is_ours, self.call("wen", "GET", f"/pulls/{number}/reviews"))
        paths = [f"/pulls/{number}/reviews/{one['id']}/comments" for one in ours]
        return [(one["position"], one["body"]) for path in paths for one in self.call("wen", "GET", path)]

    def status(self, commit, name, state, description=""):
        status = {"context": name, "state": state, "description": description}
        self.call("wen", "POST", f"/statuses/{commit}", json=status)

    def delete_branch(self, branch):
        self.call("wen", "DELETE", f"/branches/{branch}")

    def revoke_write_access(self):
        self.call("maria", "PUT", "/collaborators/bot", json={"permission": "read"})

    def fork(self):
        fork = self.call("bot", "POST", "/forks", json={})
        self.work_on_fork(fork["clone_url"])
        return fork["full_name"]


def _is_ours(post):
    return post["user"]["login"] == "bot"
