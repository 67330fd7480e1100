"""Signs a job's commits with the user's key, where the user signs their own."""

import os
from collections.abc import Sequence

from tierwork.config.errors import TierworkError
from tierwork.orchestrator.git.clone import Clone
from tierwork.orchestrator.git.command import EMAIL, NAME, Git, GitError

_FORMAT = "--format=%H%n%P%n%T%n%an%n%ae%n%at +0000%n%B"


class SigningFailed(TierworkError):
    """The key may be locked, or missing."""


def signed(clone: Clone, tip: str, parents: Sequence[str]) -> str:
    """The commits from `parents` to `tip`, made again with signatures. Returns the last.

    Two signatures of one commit differ, so one that an earlier delivery signed is used again. A forge checks a
    signature against the committer's address, so that is the user's, while the name still marks the job's work.
    """
    git = clone.git
    if git.text("config", "--type=bool", "commit.gpgSign", ok=(0, 1)) != "true":
        return tip
    email, key, kind = (git.text("config", name, ok=(0, 1)) for name in ("user.email", "user.signingKey", "gpg.format"))

    def commits(*revisions: str) -> list[list[str]]:
        options = ("--no-show-signature", "--topo-order", _FORMAT, *revisions, "--not", *parents, "--")
        return [record.split("\n", 6) for record in git.records("log", *options)]

    earlier = commits("--branches", "--fixed-strings", f"--committer={NAME} <{email}>")
    known, renamed = {tuple(rest): id for id, *rest in earlier}, dict[str, str]()
    for id, before, tree, name, address, date, message in commits("--reverse", tip):
        now = [renamed.get(one, one) for one in before.split()]
        if not (new := known.get((" ".join(now), tree, name, address, date, message))):
            author = {"GIT_AUTHOR_NAME": name, "GIT_AUTHOR_EMAIL": address, "GIT_AUTHOR_DATE": date}
            committer = Git(git.folder, {**git.env, **author, "GIT_COMMITTER_EMAIL": email or EMAIL})
            options = [
                f"--gpg-sign={key or email}" if key or kind != "ssh" else "--gpg-sign",
                *(f"-p{one}" for one in now),
            ]
            try:
                new = committer.text("commit-tree", *options, tree, stdin=os.fsencode(message))
            except GitError as error:
                raise SigningFailed("git", f"You sign your commits, but signing failed: {error.stderr}") from None
        renamed[id] = new
    return renamed.get(tip, tip)
