"""A forge worker's copy of a repository. No hook, filter or command of the repository runs in it."""

import fcntl
import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from tierwork.config.errors import TierworkError
from tierwork.config.files import home, operator_file
from tierwork.orchestrator.forges.connection import Connection, Named
from tierwork.orchestrator.forges.remotes import TransferFailed
from tierwork.orchestrator.git import merging
from tierwork.orchestrator.git.clone import Clone
from tierwork.orchestrator.git.command import ISOLATED, Git, borrow_objects
from tierwork.orchestrator.git.deliver_branch import check_name
from tierwork.orchestrator.ops.cleanup import locked

# These outrank the machine's own settings, so that no helper stands in for a token that is refused.
_CONFIG = f"[core]\nhooksPath = {os.devnull}\n[credential]\nhelper =\n[gc]\nautoDetach = false\n"


@contextmanager
def clone(named: Named, base: str, *others: str) -> Iterator[Connection]:
    """A temporary clone with these branches fetched, and no file checked out. It borrows the mirror's objects."""
    mirror = home() / "cache/mirrors" / hashlib.sha256(named.settings.url.encode()).hexdigest()[:16]
    mirror.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix="tierwork-") as scratch:
        connection = _init(Path(scratch).resolve(), named)
        git, origin = connection.clone.git, connection.origin
        for name in (base, *others):
            check_name(git, name)
        with locked(mirror / "lock", fcntl.LOCK_EX, create=True):
            for stale in (*mirror.glob(".git/*.lock"), *mirror.glob(".git/refs/**/*.lock")):  # a killed git's
                stale.unlink()
            (kept := _init(mirror, named)).origin.fetch(base)
            tip = str(kept.clone.resolve(origin.tracking(base)))
        borrow_objects(git.folder / ".git/objects", mirror / ".git/objects")
        git.run("update-ref", origin.tracking(base), tip)
        git.run("update-ref", "--no-deref", "HEAD", tip)
        if others:
            origin.fetch(*others)
        try:
            yield connection
        except TierworkError as error:  # its words go on the ticket, where this machine's paths mean nothing
            error.args = (
                str(error).replace(f"{git.folder}/", "").replace(str(operator_file()), "the operator's file"),
            )
            raise


def _init(folder: Path, named: Named) -> Connection:
    git = Git(folder, ISOLATED)
    git.run("init", "--quiet", "--template=")
    (folder / ".git/config").write_text(_CONFIG)
    git.run("config", "remote.origin.url", named.settings.url)
    return named.through(Clone(git, ""))


def check_out(connection: Connection) -> Path:
    """Writes the base's files, for their settings and instructions. A link that leads out of them is left out."""
    git = connection.clone.git
    git.run("read-tree", "-u", "--reset", "HEAD")
    for entry in git.records("ls-files", "--stage"):
        link = git.folder / entry.partition("\t")[2]
        if entry.startswith("120000") and not Path(os.path.realpath(link)).is_relative_to(git.folder):
            link.unlink()
    return git.folder


def tip(named: Named, base: str, branch: str) -> str | None:
    """None if it is gone. A Gitea that was stopped during a push has the branch, but its API does not know that."""
    if found := named.forge.tip(branch):
        return found
    try:
        with clone(named, base, branch) as connection:
            return connection.clone.resolve(connection.origin.tracking(branch))
    except TransferFailed:
        raise
    except TierworkError:
        return None


def conflicts(named: Named, base: str, branch: str) -> bool:
    with clone(named, base, branch) as connection:
        ours, theirs = (str(connection.clone.resolve(connection.origin.tracking(one))) for one in (branch, base))
        if connection.clone.is_ancestor(theirs, ours):
            return False
        try:
            return bool(merging.merge(connection.clone, connection.clone.file("objects"), ours, theirs).conflicts)
        except TierworkError:  # the update says why they cannot be merged
            return True
