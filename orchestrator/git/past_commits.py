"""Finds the commits that changed both source and tests, and checks out the files from before them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from tierwork.orchestrator.git.clone import Clone
from tierwork.orchestrator.git.command import ISOLATED, Git, terminated
from tierwork.routing.project.check_files import is_test_code
from tierwork.routing.project.paths import is_a

MAX_COMMITS = 1000
_PROSE = (".md", ".rst", ".adoc")


@dataclass(frozen=True)
class PastCommit:
    id: str
    parent: str
    message: str

    @property
    def subject(self) -> str:
        return self.message.partition("\n")[0]


def with_source_and_tests(clone: Clone) -> Iterator[PastCommit]:
    """Newest first. Merges are left out, since their messages seldom say what to do."""
    git = Git(clone.git.folder / clone.prefix)
    options = ("--no-merges", "--min-parents=1", "--no-show-signature", "--encoding=UTF-8", f"-{MAX_COMMITS}")
    for record in git.records("log", *options, "--format=%H %P %B", "HEAD", "--"):
        id, parent, message = os.fsencode(record).decode(errors="replace").split(" ", 2)
        paths = git.records("diff-tree", "-r", "--name-only", "--relative", parent, id)
        has_source = any(not _judges(path) and not path.endswith(_PROSE) for path in paths)
        if has_source and any(map(is_test_code, paths)) and message.strip():
            yield PastCommit(id, parent, message.strip())


@contextmanager
def checked_out(clone: Clone, revision: str, *, patch: bytes = b"", tests_of: str | None = None) -> Iterator[Path]:
    """A temporary workspace at `revision`, with the patch applied and all tests replaced by those of `tests_of`.

    Its repository can read all of the user's objects, so only a snapshot of it may reach an agent.
    """
    with TemporaryDirectory(prefix="tierwork-") as folder:
        clone.git.run("clone", "--quiet", "--shared", "--no-checkout", "--template=", ".", folder)
        git = Git(Path(folder), ISOLATED)
        git.run("update-ref", "--no-deref", "HEAD", revision)
        git.run("read-tree", revision)
        if patch:
            git.run("apply", "--cached", f"--directory={clone.prefix}", stdin=patch)
        if tests_of:
            _replace_tests(git, tests_of, f"{clone.prefix}/")
        git.run("checkout-index", "--all", "--index")
        (workspace := git.folder / clone.prefix).mkdir(parents=True, exist_ok=True)
        yield workspace


def _replace_tests(git: Git, commit: str, prefix: str) -> None:
    absent = f"0 {'0' * len(commit)}"
    entries = [*(f"{absent}\t{path}" for path in git.records("ls-files")), *git.records("ls-tree", "-r", commit)]
    tests = [entry for entry in entries if _judges(entry.partition("\t")[2].removeprefix(prefix))]
    git.run("update-index", "-z", "--index-info", stdin=terminated(tests))


def _judges(path: str) -> bool:
    """A manifest may hold test settings too, but a solution must be free to change it."""
    return is_test_code(path) or (is_a("test_settings", path) and not is_a("manifests", path))
