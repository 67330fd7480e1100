"""Finds the user's repository around a workspace, and the ignore rules that the workspace inherits from it."""

from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from tierwork.config.errors import TierworkError
from tierwork.orchestrator.git.command import Git, GitError, init_git_dir


@dataclass(frozen=True)
class Clone:
    """`git` runs at the top of the user's work tree, under their config; `prefix` leads from there to the workspace."""

    git: Git
    prefix: str
    is_plain: bool = False  # a temporary repository around a plain folder

    def file(self, name: str) -> Path:
        """Where a file of the git folder lives, in a linked worktree too."""
        return self.git.folder / self.git.text("rev-parse", "--git-path", name)

    def resolve(self, revision: str) -> str | None:
        return self.git.text("rev-parse", "--quiet", "--verify", revision, ok=(0, 1)) or None

    def is_ancestor(self, older: str, newer: str) -> bool:
        """A commit is its own ancestor. False if the clone lacks either."""
        return self.git.run("merge-base", "--is-ancestor", older, newer, ok=(0, 1, 128)).returncode == 0


def around(workspace: Path) -> Clone | None:
    """None for a plain folder, and for one that the repository around it ignores."""
    if not workspace.is_dir():
        raise TierworkError("invalid-workspace", f"{workspace} is not a folder. Name one with --workspace.")
    git = Git(workspace)
    try:
        inside, _, prefix = git.text("rev-parse", "--is-inside-work-tree", "--show-prefix").partition("\n")
    except GitError as error:
        if "not a git repository (or any" in error.stderr:
            return None
        raise
    if inside != "true":
        raise TierworkError("invalid-workspace", f"{workspace} is git's own storage. Use a checkout of it instead.")
    clone = Clone(Git(Path(git.text("rev-parse", "--show-toplevel"))), prefix.removesuffix("/"))
    return None if prefix and clone.git.holds("check-ignore", "--quiet", f"./{clone.prefix}") else clone


def temporary_clone(workspace: Path, scratch: Path) -> Clone:
    """An empty repository in `scratch` whose work tree is a plain folder, read and written byte for byte."""
    init_git_dir(scratch)
    return Clone(Git(workspace, {"GIT_DIR": str(scratch), "GIT_WORK_TREE": str(workspace)}), "", is_plain=True)


def inherited_ignores(clone: Clone) -> list[str]:
    """The patterns of info/exclude and of each .gitignore above the workspace, weakest first."""
    steps = PurePosixPath(clone.prefix).parts
    files = [(clone.file("info/exclude"), steps)]
    files += [(clone.git.folder.joinpath(*steps[:depth], ".gitignore"), steps[depth:]) for depth in range(len(steps))]
    return [
        pattern
        for file, way_down in files
        if file.is_file()
        for line in file.read_text("utf-8-sig", errors="replace").splitlines()
        if line.strip() and not line.startswith("#")
        for pattern in rebased(line, way_down)
    ]


def rebased(line: str, steps: tuple[str, ...]) -> list[str]:
    """Rewrites an ignore or attribute pattern so that it means the same in the folder that `steps` lead down to."""
    pattern = line.removeprefix("!").rstrip(" /")
    if "/" not in pattern:
        return [line]
    start = "!/" if line.startswith("!") else "/"
    end = line.removeprefix("!").removeprefix(pattern)
    return [start + "/".join(rest) + end for rest in _remainders(pattern.removeprefix("/").split("/"), steps)]


def _remainders(parts: list[str], steps: tuple[str, ...]) -> list[list[str]]:
    """What can be left of a pattern once it has matched the folders on the way down."""
    if not parts:
        return []
    if not steps:
        return [parts]
    if parts[0] == "**":
        return _remainders(parts, steps[1:]) + _remainders(parts[1:], steps)
    return _remainders(parts[1:], steps[1:]) if fnmatchcase(steps[0], parts[0]) else []
