"""The .git folder of a checkout, so that git works in the sandbox as it does in the user's repository."""

import os
import shutil
from pathlib import Path

from tierwork.orchestrator.git.attributes import honour_line_ends
from tierwork.orchestrator.git.command import Git, borrow_objects, init_git_dir
from tierwork.orchestrator.git.repository import Repository


def init_for_work_tree(repository: Repository, folder: Path) -> None:
    """Makes `folder` a git folder with the ignore rules and the line ends of the user's workspace."""
    init_git_dir(folder, like=repository.base, ignore=repository.ignore)
    if (source := repository.source) and source.attributes:
        honour_line_ends(folder, source.attributes, source.prefix, source.submodules)


def lay_out(repository: Repository, folder: Path, head: str, index: Path | None) -> None:
    """Makes `folder` a git folder at the job's commit `head`. It is never read back.

    `index` is an index of exactly that commit, if there is one. Its file times spare git from reading every file.
    """
    init_for_work_tree(repository, folder)
    borrow_objects(folder / "objects", repository.objects)
    refs = repository.refs()
    shown = repository.as_committed(head, onto=refs.head if refs else None)
    (folder / "refs/heads/work").write_text(f"{shown}\n")
    if refs and refs.tags:
        (folder / "packed-refs").write_bytes(os.fsencode("".join(f"{id} {name}\n" for name, id in refs.tags.items())))
    if refs and refs.shallow:
        (folder / "shallow").write_text("".join(f"{commit}\n" for commit in refs.shallow))
    if index and not repository.submodules:
        shutil.copy2(index, folder / "index")
    else:
        git = Git(repository.git.folder, {**repository.git.env, "GIT_INDEX_FILE": str(folder / "index")})
        git.run("read-tree", shown)
    if repository.submodules:
        _skip_submodule_updates(repository, folder / "config", shown)


def _skip_submodule_updates(repository: Repository, config: Path, commit: str) -> None:
    """A build's `git submodule update --init` would fail to clone into a folder that has its files already."""
    query = ("config", "-z", "--blob", f"{commit}:.gitmodules", "--get-regexp", r"^submodule\..*\.path$")
    for record in repository.git.text(*query, ok=(0, 1, 128)).split("\0"):
        key, _, path = record.partition("\n")
        if path in repository.submodules:
            repository.git.run("config", "--file", str(config), f"{key.removesuffix('.path')}.update", "none")
