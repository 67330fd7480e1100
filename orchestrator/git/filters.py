"""Passes the files that agents wrote through the user's own git filters, such as Git LFS and git-crypt.

Workers have neither those programs nor their keys, so a job's commits hold such files as they were written.
"""

import shlex
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

from tierwork.config.errors import TierworkError
from tierwork.orchestrator.git import attributes, index
from tierwork.orchestrator.git.attributes import LFS, Filter, filter_lines, filter_names, is_attributes_file
from tierwork.orchestrator.git.clone import Clone
from tierwork.orchestrator.git.command import Git, GitError, init_git_dir, terminated
from tierwork.orchestrator.git.repository import Repository
from tierwork.orchestrator.git.snapshot import Source

_NOTHING_LOST = "Nothing was delivered, and the job keeps its work."


def needs_consent(repository: Repository, source: Source, old: str, new: str) -> list[str]:
    """What the change from `old` to `new` does that only a person may allow, each as the rest of "May it ..."."""
    if not source.is_repository:
        return []
    encrypted = set(source.attributes.encrypted if source.attributes else ())
    above = source.attributes.above.values() if source.attributes else ()
    found = []
    for change in repository.changes(old, new):
        path = change.path
        if encrypted and change.status != "added" and _id(repository.entries(old)[path]) in encrypted:
            verb = "delete" if change.status == "deleted" else "replace"
            found.append(f"{verb} {path!r}, which it saw only encrypted")
        if is_attributes_file(path):
            macros = [*above, *(repository.text(commit, attributes.FILE_NAME) for commit in (old, new))]
            before, after = (filter_lines(repository.text(commit, path), macros) for commit in (old, new))
            if before != after:
                found.append(f"change the git filters in {path!r} from {before} to {after}")
    return found


def for_branch(clone: Clone, repository: Repository, source: Source, base: str, head: str) -> dict[str, str]:
    """By commit from the snapshot `base` to `head`, the tree to deliver in place of its own. Most jobs have none.

    A path has the filter that it had in the snapshot, or else one that the job gave it with a person's consent.
    `repository` must borrow the objects of `clone`.
    """
    log = repository.touched(base, head)
    _store_uncommitted(clone, repository, source, base)
    if not names_of(log, clone, repository, source, base, head):
        return {}
    names = names_of({*log, *repository.files(base)}, clone, repository, source, base, head)
    cleaner = _Cleaner(clone, repository, base, names)
    edits = {commit: cleaner.edits(commit) for commit in repository.git.text("rev-list", f"{base}..{head}").split()}
    # A file that one commit moves under an encrypting filter must not be readable in the commit before it.
    delivered = {**repository.entries(head), **edits[head]}
    secret = cleaner.encrypted.difference(map(_id, delivered.values()), map(_id, repository.entries(base).values()))
    for commit, edited in edits.items():
        entries = {**repository.entries(commit), **edited}
        edited |= {path: f"0 {'0' * len(base)}" for path, entry in entries.items() if _id(entry) in secret}
    return {commit: _tree_with(repository, commit, edited) for commit, edited in edits.items() if edited}


def names_of(
    paths: Collection[str], clone: Clone, repository: Repository, source: Source, base: str, head: str
) -> dict[str, str]:
    """The filter of each of these paths that has one in `base` or in `head`. None of them is run."""
    return _names_at(clone, repository, source, head, paths) | _names_at(clone, repository, source, base, paths)


def for_apply(clone: Clone, repository: Repository, old: str, new: str) -> tuple[str, str] | None:
    """These commits in the form that `git apply` expects, given the filters that the user's files have now.

    None if no changed file has a filter.
    """
    changes = repository.changes(old, new)
    if not _names(clone.git, clone.prefix, (change.path for change in changes)):
        return None
    names = _names(clone.git, clone.prefix, {*repository.files(repository.base), *(one.path for one in changes)})
    cleaner = _Cleaner(clone, repository, repository.base, names)
    trees = (_tree_with(repository, commit, cleaner.edits(commit)) for commit in (old, new))
    old, new = (repository.commit(tree, repository.base, "Filtered").commit for tree in trees)
    # Git removes files before it writes them, so a filter that failed only then would lose them.
    files = _regular_files(repository, new)
    for path in (change.path for change in changes if change.path in names and change.path in files):
        cleaner.smudged(path, _id(files[path]))
    return old, new


class _Cleaner:
    """Runs filters by the `names` that it is given, whatever the attributes in the user's work tree say by now."""

    def __init__(self, clone: Clone, repository: Repository, base: str, names: Mapping[str, str]) -> None:
        self.encrypted: set[str] = set()  # the plain blobs that have passed an encrypting filter
        self._clone, self._repository, self._names = clone, repository, names
        self._filters = {name: Filter.configured(clone.git, name) for name in set(names.values())}
        self._base = _regular_files(repository, base)
        self._origins = {(names[path], _id(entry)): path for path, entry in self._base.items() if path in names}
        self._cleaned: dict[tuple[str, str], str] = {}
        folder = Path(mkdtemp(dir=repository.git.folder))
        init_git_dir(folder, like=base)
        (folder / "info/attributes").write_text("* -text -ident !eol !working-tree-encoding filter=users\n")
        places = {"GIT_DIR": folder, "GIT_WORK_TREE": folder, "GIT_OBJECT_DIRECTORY": repository.objects}
        self._git = Git(folder, {name: str(place) for name, place in places.items()})

    def edits(self, commit: str) -> dict[str, str]:
        """Index entries for those of the commit's files that agents wrote and that have a filter."""
        return {
            path: f"{entry.split()[0]} {self._clean(path, _id(entry))}"
            for path, entry in _regular_files(self._repository, commit).items()
            if path in self._names and _id(entry) != _id(self._base.get(path, ""))
        }

    def smudged(self, path: str, blob: str) -> bytes:
        return self._run(path, "cat-file", "--filters", blob)

    def _clean(self, path: str, blob: str) -> str:
        if (path, blob) not in self._cleaned:
            name = self._names[path]
            # A moved file is in its stored form already. Git LFS knows its own pointers, and passes them on.
            origin = self._origins.get((name, blob)) if name != LFS else None
            content = self.smudged(origin, blob) if origin else self._git.run("cat-file", "blob", blob).stdout
            cleaned = self._run(path, "hash-object", "-w", "--stdin", stdin=content).decode().strip()
            if self._filters[name].may_encrypt and content:
                if self._git.text("cat-file", "-s", cleaned) == "0":  # A pipeline hides the failure of its first part.
                    raise self._failure(path, "it gave no output")
                self.encrypted.add(blob)
            self._cleaned[path, blob] = cleaned
        return self._cleaned[path, blob]

    def _run(self, path: str, *args: str, stdin: bytes = b"") -> bytes:
        """Git speaks to the filter, which runs in the user's repository, since its keys and its store are there."""
        one, prefix = self._filters[self._names[path]], self._clone.prefix
        one.require([path], _NOTHING_LOST)
        at_home = f"cd {shlex.quote(str(self._clone.git.folder))} || exit; unset {' '.join(self._git.env)}; "
        settings = {
            "required": "true",
            # In these two, git replaces %f with the file's path.
            "clean": at_home.replace("%", "%%") + one.clean,
            "smudge": at_home.replace("%", "%%") + (one.smudge or "cat"),
        }
        if one.process:
            settings["process"] = at_home + one.process
        options = [word for key, value in settings.items() for word in ("-c", f"filter.users.{key}={value}")]
        try:
            return self._git.run(*options, *args, f"--path={_from_top(prefix, path)}", stdin=stdin).stdout
        except GitError as error:
            # Git's own lines would show the commands above, which are not the ones that the user wrote.
            said = [line for line in error.stderr.splitlines() if "'users'" not in line and at_home not in line]
            said = [line for line in said if not line.endswith("filter users failed")]
            raise self._failure(path, repr(" ".join(said)[-500:]) if said else "it gave no reason") from error

    def _failure(self, path: str, why: str) -> TierworkError:
        message = f"The git filter {self._names[path]!r} failed on {path!r}: {why}."
        return TierworkError("git", f"{message} {_NOTHING_LOST} Repair the filter and try again.")


def _store_uncommitted(clone: Clone, repository: Repository, source: Source, base: str) -> None:
    """The snapshot wrote nothing to the user's LFS store, so the pointers of uncommitted files still lead nowhere."""
    committed = source.head and clone.resolve(f"{source.head}:{source.prefix}")
    before = committed or repository.git.text("mktree")
    paths = repository.git.records("diff-tree", "-r", "--name-only", "--diff-filter=AM", before, base, "--")
    for path, name in _names_at(clone, repository, source, base, paths).items():
        file = clone.git.folder / source.prefix / path
        if name == LFS and file.is_file():
            clone.git.run("hash-object", "--", str(file))


def _names_at(
    clone: Clone, repository: Repository, source: Source, commit: str, paths: Collection[str]
) -> dict[str, str]:
    """The filters of these paths by the attributes files of a job's commit, and by the user's own git settings."""
    if not paths:
        return {}
    files = _regular_files(repository, commit)
    blobs = {_from_top(source.prefix, path): _id(entry) for path, entry in files.items() if is_attributes_file(path)}
    for folder in attributes.folders_above(source.prefix):
        path = str(folder / attributes.FILE_NAME)
        if source.attributes:
            text = source.attributes.above.get(str(folder), "")
            blobs[path] = repository.git.text("hash-object", "-w", "--stdin", stdin=text.encode())
        elif blob := source.head and clone.resolve(f"{source.head}:{path}"):  # none were recorded
            blobs[path] = blob
    with TemporaryDirectory(prefix="tierwork-") as scratch:
        places = {"GIT_INDEX_FILE": f"{scratch}/index", "GIT_OBJECT_DIRECTORY": str(repository.objects)}
        git = Git(clone.git.folder, places)
        entries = terminated(f"100644 {blob}\t{path}" for path, blob in blobs.items())
        git.run("update-index", "-z", "--index-info", stdin=entries)
        return _names(git, source.prefix, paths, "--cached")


def _names(git: Git, prefix: str, paths: Iterable[str], *options: str) -> dict[str, str]:
    """`git` runs at the top of the user's work tree, and `paths` start at the workspace."""
    inside = {_from_top(prefix, path): path for path in paths}
    return {inside[path]: name for path, name in filter_names(git, inside, *options).items()}


def _tree_with(repository: Repository, commit: str, entries: Mapping[str, str]) -> str:
    return index.edited(repository.git, commit, [f"{entry}\t{path}" for path, entry in entries.items()])


def _regular_files(repository: Repository, commit: str) -> dict[str, str]:
    return {path: entry for path, entry in repository.entries(commit).items() if entry.startswith("100")}


def _from_top(prefix: str, path: str) -> str:
    return f"{prefix}/{path}" if prefix else path


def _id(entry: str) -> str:
    return entry.rpartition(" ")[2]
