"""A change travels from a workspace through a worker's checkout and back. The other tree tests build on this."""

import os
import shutil
import subprocess
from pathlib import Path
from tempfile import mkdtemp

import pytest

from tierwork.orchestrator.git.checkout import Checkout
from tierwork.orchestrator.git.deliver_branch import deliver
from tierwork.orchestrator.git.patches import apply_commits
from tierwork.orchestrator.git.repository import Repository
from tierwork.orchestrator.git.snapshot import Source, take

ODD_NAMES = [
    "a b",
    "line\nbreak",
    "tab\tbed",
    "'single' \"double\"",
    "-rf",
    "*[x]?",
    ":(top)x",
    "back\\slash",
    "é",
    os.fsdecode(b"\xff\xfe"),
]
POEM = "".join(f"line {number}\n" for number in range(30))


def git(folder, *args, check=True):
    """The user's own git, before any hostile settings."""
    env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    identity = ["-c", "user.name=User", "-c", "user.email=user@example.com", "-c", "protocol.file.allow=always"]
    done = subprocess.run(["git", "-C", folder, *identity, *args], env=env, capture_output=True)
    assert not (check and done.returncode), done.stderr
    return os.fsdecode(done.stdout).removesuffix("\n")


def write(folder, files):
    """Text or bytes make a file, a Path makes a link, and None removes what is there."""
    for name, content in files.items():
        path = folder / name
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        elif path.is_symlink() or not isinstance(content, str | bytes):
            path.unlink(missing_ok=True)
        if content is not None:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.symlink_to(content) if isinstance(content, Path) else path.write_bytes(os.fsencode(content))
    return folder


def commit(folder, files):
    git(write(folder, files), "add", "-A")
    git(folder, "commit", "-m", "The user's commit")
    return git(folder, "rev-parse", "HEAD")


def project(folder, files, *init):
    folder.mkdir(parents=True, exist_ok=True)
    git(folder, "init", "-b", "main", *init)
    if files:
        commit(folder, files)
    return folder


def on_disk(folder, with_git=False):
    """Each file's content and executable bit, and each link's target."""
    return {
        str(path.relative_to(folder)): (
            path.readlink() if path.is_symlink() else (path.read_bytes(), bool(path.stat().st_mode & 0o100))
        )
        for path in folder.rglob("*")
        if (path.is_symlink() or path.is_file()) and (with_git or ".git" not in path.relative_to(folder).parts)
    }


def trap(folder):
    """A program that nobody may run, and the file that it leaves if somebody does."""
    program, sprung = folder / "trap.sh", folder / "sprung"
    program.write_text(f"#!/bin/sh\ntouch '{sprung}'\nexit 1\n")
    program.chmod(0o755)
    return program, sprung


class Job:
    """A job with a dict for its database."""

    def __init__(self, workspace, scratch, history=0):
        self.workspace, self.scratch = workspace, scratch
        self.snapshot = take(workspace, history=history)
        self.source = Source.model_validate_json(self.snapshot.source.model_dump_json())
        self.base = self.head = self.snapshot.pack.commit
        self.packs = dict(self.snapshot.packs)
        self.checkout = Checkout(self.empty_cache(), Path(mkdtemp(dir=scratch), "work"))
        self.checkout.reset(self.base)
        self.path = self.checkout.path

    def empty_cache(self):
        return Repository(Path(mkdtemp(dir=self.scratch)), self.packs.__getitem__, self.base, self.source)

    def store(self, tree, parent, message="Do the work"):
        pack = self.checkout.repository.commit(tree, parent, message)
        self.packs[pack.commit] = pack
        return pack.commit

    def accept(self, files, message="Do the work"):
        write(self.path, files)
        self.head = self.store(self.checkout.capture(self.checkout.changed()), self.head, message)
        return self.head

    def deliver(self, branch="tierwork/job", workspace=None):
        return deliver(self.source, workspace or self.workspace, self.packs.__getitem__, self.base, self.head, branch)

    def apply(self):
        apply_commits(self.workspace, self.empty_cache(), self.base, self.head)


FILES = {
    "poem.txt": POEM,
    "old-name.txt": POEM.upper(),
    "doomed.txt": "bye\n",
    "image.bin": bytes(range(256)),
    "run.sh": "echo hi\n",
    "windows.txt": "one\r\ntwo\r\n",
    "link": Path("poem.txt"),
    "becomes-link": "file\n",
    "becomes-folder": "a file\n",
    "becomes-file/inner": "inner\n",
    **{f"odd/{name}": f"was {name!a}\n" for name in ODD_NAMES},
}
EDITS = {
    "poem.txt": POEM + "trailing space \n",
    "old-name.txt": None,
    "new/name.txt": POEM.upper(),
    "doomed.txt": None,
    "image.bin": bytes(range(255, -1, -1)),
    "windows.txt": "one\r\nthree\r\n",
    "link": Path("nowhere"),
    "becomes-link": Path("new"),
    "becomes-folder": None,
    "becomes-folder/inner": "now inside\n",
    "becomes-file": "now a file\n",
    "empty": "",
    **{f"odd/{name}": f"is {name!a}\n" for name in ODD_NAMES},
    **dict.fromkeys(ODD_NAMES, "new\n"),
}


def clean(root):
    return project(root, FILES)


def dirty(root):
    project(root, FILES | {"poem.txt": "old\n", "staged": "old\n", "removed": "old\n"})
    git(write(root, {"staged": "new\n"}), "add", "staged")
    return write(root, {"poem.txt": POEM, "removed": None, "untracked": "new\n"})


def no_commit(root):
    return write(project(root, {}), FILES)


def shallow(root):
    origin = project(root.with_name("origin"), {"first": "1"})
    commit(origin, FILES)
    git(origin, "clone", "--depth=1", origin.as_uri(), root)
    return root


def detached(root):
    git(clean(root), "checkout", "--detach")
    return root


def linked_worktree(root):
    git(clean(root.with_name("main")), "worktree", "add", root)
    return root


def subfolder(root):
    prefix = 'packages/my "app": *\né'
    return project(root, {"beside": "1"} | {f"{prefix}/{name}": content for name, content in FILES.items()}) / prefix


def new_subfolder(root):
    return write(project(root, {"beside": "1"}) / "new", FILES)


def odd_folder_name(root):
    return clean(root / 'a:b "c"\nd')


def split_index(root):
    git(clean(root), "config", "core.splitIndex", "true")
    git(root, "update-index", "--split-index")
    return write(root, {"untracked": "new\n"})


def sha256(root):
    return project(root, FILES, "--object-format=sha256")


def work(job):
    (job.path / "run.sh").chmod(0o755)
    job.accept(EDITS)
    return on_disk(job.path)


def assert_round_trip(workspace, scratch):
    """The agent sees the user's files, and both the branch and `apply` give the user the agent's."""
    top = Path(git(workspace, "rev-parse", "--show-toplevel"))
    repository = top / git(top, "rev-parse", "--git-common-dir")
    before = on_disk(top), on_disk(repository, with_git=True)
    job = Job(workspace, scratch)
    assert (on_disk(top), on_disk(repository, with_git=True)) == before
    assert on_disk(job.path) == on_disk(workspace)
    result = work(job)

    branch = job.deliver()
    assert on_disk(top) == before[0]
    assert before[1].items() <= on_disk(repository, with_git=True).items()
    git(top, "fsck", "--strict")
    job.apply()
    assert on_disk(workspace) == result
    git(top, "worktree", "add", "--detach", scratch / "delivered", branch)
    assert on_disk(scratch / "delivered") == on_disk(top)


@pytest.mark.parametrize(
    "make",
    [
        clean,
        dirty,
        no_commit,
        shallow,
        detached,
        linked_worktree,
        subfolder,
        new_subfolder,
        odd_folder_name,
        split_index,
        sha256,
    ],
)
def test_every_kind_of_change_survives_the_trip(make, tmp_path):
    assert_round_trip(make(tmp_path / "project"), tmp_path)


@pytest.mark.parametrize("enclosed", [False, True], ids=["alone", "ignored by a repository"])
def test_a_plain_folder_gets_the_change_and_no_git_folder(enclosed, tmp_path):
    if enclosed:
        project(tmp_path / "home", {".gitignore": "plain/\n"})
    folder = write(tmp_path / "home/plain", FILES | {".gitattributes": "* text eol=crlf\n"})
    job = Job(folder, tmp_path)
    assert not job.source.is_repository
    assert on_disk(job.path) == on_disk(folder)
    result = work(job)
    job.apply()
    assert on_disk(folder, with_git=True) == result


def test_the_users_settings_hooks_and_variables_do_not_affect_a_job(tmp_path, monkeypatch):
    workspace = dirty(tmp_path / "project")
    program, sprung = trap(tmp_path)
    hooks = ("post-index-change", "reference-transaction", "post-checkout", "pre-commit", "post-merge")
    write(tmp_path / "hooks", dict.fromkeys(hooks, program))
    settings = f"""
        [core]
        hooksPath = {tmp_path}/hooks
        fsmonitor = {program}
        pager = {program}
        safecrlf = true
        splitIndex = true
        [user]
        useConfigOnly = true
        [commit]
        gpgsign = true
        [gpg]
        program = {program}
        [diff]
        noprefix = true
        external = {program}
        [color]
        ui = always
        [apply]
        whitespace = error
        [i18n]
        commitEncoding = ISO-8859-1
        [init]
        templateDir = {tmp_path}
    """
    write(tmp_path / "home", {".gitconfig": settings, ".config/git/attributes": "* -diff\n"})
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    for name in ("GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE", "GIT_AUTHOR_DATE", "GIT_EXTERNAL_DIFF"):
        monkeypatch.setenv(name, str(program))
    assert_round_trip(workspace, tmp_path)
    assert not sprung.exists()


def test_a_crlf_checkout_is_lf_for_agents_and_stays_crlf_for_the_user(tmp_path, monkeypatch):
    workspace = project(tmp_path / "project", {"a.txt": "one\ntwo\n"})
    write(workspace, {"a.txt": "one\r\ntwo\r\n"})
    monkeypatch.setenv("HOME", str(write(tmp_path / "home", {".gitconfig": "[core]\nautocrlf = true\n"})))
    job = Job(workspace, tmp_path)
    assert (job.path / "a.txt").read_bytes() == b"one\ntwo\n"
    job.accept({"a.txt": "one\nthree\n"})
    assert git(workspace, "rev-list", "--count", f"main..{job.deliver()}") == "1"
    job.apply()
    assert (workspace / "a.txt").read_bytes() == b"one\r\nthree\r\n"


@pytest.mark.parametrize("options", [[], ["--sparse-index"]])
def test_files_outside_a_sparse_checkout_are_seen_and_kept(options, tmp_path):
    workspace = project(tmp_path / "project", {"in/a": "1", "out/b": "2"})
    git(workspace, "sparse-checkout", "init", "--cone", *options)
    git(workspace, "sparse-checkout", "set", "in")
    job = Job(write(workspace, {"in/a": "dirty"}), tmp_path)
    assert job.snapshot.files == ["in/a", "out/b"]
    job.accept({"in/c": "3"})
    assert git(workspace, "diff", "--name-status", "main", job.deliver()) == "M\tin/a\nA\tin/c"


def test_a_submodule_that_is_not_initialised_is_named_and_keeps_its_place(tmp_path):
    workspace = project(tmp_path / "project", {"a": "1"})
    git(workspace, "submodule", "add", project(tmp_path / "library", {"b": "2"}), "vendor/library")
    commit(workspace, {})
    git(workspace, "submodule", "deinit", "--all")
    job = Job(workspace, tmp_path)
    [warning] = job.snapshot.warnings
    assert warning.endswith("each submodule that is not initialised: 'vendor/library'.")
    assert list((job.path / "vendor/library").iterdir()) == []
    job.accept({"a": "2"})
    assert git(workspace, "diff", "--name-only", "main", job.deliver()) == "a"


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="git-lfs is not installed")
def test_lfs_files_are_named_and_travel_as_pointers(tmp_path):
    workspace = project(tmp_path / "project", {})
    git(workspace, "lfs", "install", "--local")
    commit(workspace, {".gitattributes": "*.psd filter=lfs -text\n", "logo.psd": "pixels"})
    before = on_disk(write(workspace, {"new.psd": "more pixels"}), with_git=True)
    job = Job(workspace, tmp_path)
    assert on_disk(workspace, with_git=True) == before
    assert job.snapshot.warnings[1:] == [
        "Agents will see Git LFS pointers in place of the content of: 'logo.psd', 'new.psd'."
    ]
    assert (job.path / "new.psd").read_text().startswith("version ")
    job.accept({"a": "1"})
    assert git(workspace, "diff", "--name-only", "main", job.deliver()) == "a\nnew.psd"
