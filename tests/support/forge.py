"""What the tests do on any forge. `maria` owns the repository, `wen` and `bot` may write to it, and `rita` may read it.

Tierwork has `bot`'s token. A test acts with `issue`, `comment`, `thread`, `status`, `delete_branch`, `fork` and
`revoke_write_access`; and for the fleet with `label`, `edit`, `close`, `push` and `merge`. It reads what Tierwork wrote
with `pull_requests`, `posts` and `replies`.
"""

import itertools
import subprocess
from datetime import UTC, datetime
from typing import NamedTuple

# One pixel, in bytes that are also text, since the fake servers send only that.
GIF = "GIF89a\1\0\1\0\0\0\0,\0\0\0\0\1\0\1\0\0\2\2D\1\0;"


def now():
    return datetime.now(UTC).isoformat(timespec="seconds")


class Pull(NamedTuple):
    number: int
    title: str
    body: str
    draft: bool
    source: str  # the repository that has its branch
    base: str
    head: str


class Hosted:
    """The user's repository on a forge, which keeps it in the folder `bare`."""

    def __init__(self, user, repository, url, bare):
        self.user, self.repository, self.url, self.bare = user, repository, url, bare
        self._ids = itertools.count(100)
        user.git("remote", "add", "origin", url)

    def git(self, *arguments):
        return subprocess.check_output(["git", "-C", self.bare, *arguments], text=True).strip()

    def name_in_settings(self, kind, token):
        self.user.env["SHOP_TOKEN"] = token
        with self.user.config.open("a") as file:
            file.write(f'[repositories.shop]\nurl = "{self.url}"\nforge = "{kind}"\ntoken = "${{SHOP_TOKEN}}"\n')

    def watch(self):
        """Makes sure that the settings name it."""

    def ticket(self, title="Round the totals", body=""):
        """A writer's issue, with the label."""
        self.label(number := self.issue(title, body, by="wen"))
        return number

    def tip(self, pull):
        return self.git("rev-parse", pull.head)

    def read(self, pull, path):
        return self.git("show", f"{pull.head}:{path}")

    def push(self, branch, files, start=None):
        """A teammate's commit."""
        clone = self.user.folder / f"teammate-{next(self._ids)}"
        self.user.git("clone", "--branch", start or branch, str(self.push_url), str(clone))
        for name, content in files.items():
            (clone / name).write_text(content)
        for command in (["add", "."], ["commit", "-m", "Help out"], ["push", "origin", f"HEAD:refs/heads/{branch}"]):
            self.user.git("-C", str(clone), *command)
        return self.git("rev-parse", branch)

    def work_on_fork(self, url):
        self.user.git("remote", "rename", "origin", "upstream")
        self.user.git("remote", "add", "origin", url)

    def publish(self, files, branch="main"):
        """A commit of the user's."""
        self.user.commit(files)
        self.user.git("push", "origin", branch)


class Fake(Hosted):
    """Git reaches its repositories as folders."""

    def __init__(self, user, repository, url):
        super().__init__(user, repository, url, user.folder / "origin.git")
        self.objections, self.can_push, self.fork_name, self.push_url = [], True, None, self.bare
        self.reruns, self.refusal = [], None  # with a refusal, that is the answer to every request
        self._serve(url, self.bare)
        user.git("push", "-u", "origin", "main")

    def _serve(self, url, bare):
        self.user.git("clone", "--bare", ".", str(bare))
        self.user.git("config", "--global", f"url.{bare}.insteadOf", url)

    def branches(self):
        return self.git("for-each-ref", "--format=%(refname:short)", "refs/heads").split()

    def revoke_write_access(self):
        self.can_push = False
        self.user.git("config", "--global", f"url.{self.user.folder}/forbidden.pushInsteadOf", self.url)

    def fork(self):
        self.fork_name, url = "bot/shop", self.url.replace(self.repository, "bot/shop")
        self._serve(url, self.user.folder / "fork.git")
        self.work_on_fork(url)
        return self.fork_name

    def delete_branch(self, branch):
        self.git("branch", "-D", branch)

    def tips(self):
        return dict(map(str.split, self.git("for-each-ref", "--format=%(refname:short) %(objectname)").splitlines()))
