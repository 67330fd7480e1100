"""Clears away what agents leave in a work tree. Nothing here follows a link."""

import os
import stat
import subprocess
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath

from tierwork.routing.project.paths import is_a


def clear_all_but(root: Path, inodes: Mapping[str, int], since_ns: int, trash: Path) -> set[str]:
    """Keeps these files and their folders, unless a file was touched since that moment. Returns those it kept."""
    wanted = {path.rpartition("/")[0] for path in inodes}
    wanted |= {str(above) for folder in wanted for above in PurePosixPath(folder).parents}
    spared, strays = set(), []
    for prefix, folders, others in _walk(root, enter=wanted.__contains__):
        strays += [root / folder for folder in folders if folder not in wanted]
        for entry in others:
            path, status = prefix + entry.name, entry.stat(follow_symlinks=False)
            # A program can set a file's mtime back, but not its ctime. Moving a folder changes neither.
            if status.st_ino == inodes.get(path) and status.st_ctime_ns < since_ns:
                spared.add(path)
            else:
                os.unlink(root / path)
    discard(strays, trash)
    return spared


def unblock(root: Path) -> None:
    """Opens locked folders and removes named pipes: git would wait for ever on one that is called .gitignore."""
    for prefix, _, others in _walk(root, enter=lambda path: path != ".git" and not is_a("caches", f"{path}/")):
        for entry in others:
            if not entry.is_file(follow_symlinks=False):
                with suppress(OSError):
                    if stat.S_ISFIFO(entry.stat(follow_symlinks=False).st_mode):
                        os.unlink(root / prefix / entry.name)


def discard(paths: Sequence[Path], trash: Path) -> None:
    """Removes files and folders, however deep or read-only, by way of a folder on the same file system."""
    if not paths:
        return
    remove(trash)
    trash.mkdir()
    for number, path in enumerate(paths):
        move(path, trash / str(number))
    remove(trash)


def move(path: Path, target: Path) -> None:
    """On one file system. A read-only folder could not be moved as it is."""
    _unlock(path)
    path.rename(target)


def empty(folder: Path) -> None:
    remove(folder)
    folder.mkdir(mode=0o700)


def remove_later(*folders: Path) -> None:
    """Leaves it to a process that outlives this one, so that nobody waits for it."""
    script = 'rm -rf "$@" || { chmod -R u+rwX "$@"; rm -rf "$@"; }'
    quiet = subprocess.DEVNULL
    command = ["sh", "-c", f"({script}) &", "sh", *map(str, folders)]
    subprocess.run(command, stdin=quiet, stdout=quiet, stderr=quiet, cwd="/", start_new_session=True, check=False)


def remove(folder: Path) -> None:
    # shutil.rmtree gives up on folders that are nested a thousand deep.
    if folder.exists() and subprocess.run(["rm", "-rf", folder], capture_output=True).returncode:
        subprocess.run(["chmod", "-R", "u+rwX", folder], capture_output=True)
        subprocess.run(["rm", "-rf", folder], capture_output=True, check=True)


def _unlock(path: str | Path) -> None:
    mode = os.lstat(path).st_mode
    if stat.S_ISDIR(mode) and ~mode & stat.S_IRWXU:
        os.chmod(path, mode | stat.S_IRWXU)


def _walk(root: Path, enter: Callable[[str], bool]) -> Iterator[tuple[str, list[str], list[os.DirEntry[str]]]]:
    """For each folder: its path as a prefix, the paths of the folders in it, and its other entries."""
    waiting = [""]
    while waiting:
        prefix = waiting.pop()
        try:
            _unlock(path := f"{root}/{prefix}".removesuffix("/"))
            opened = os.open(path, os.O_DIRECTORY)  # so that no `stat` has the whole path to look up
        except OSError:  # Its path is too long for the system, and so for git.
            continue
        try:
            folders, others = [], []
            for entry in os.scandir(opened):
                if entry.is_dir(follow_symlinks=False):
                    folders.append(prefix + entry.name)
                else:
                    others.append(entry)
            waiting += (f"{folder}/" for folder in folders if enter(folder))
            yield prefix, folders, others
        finally:
            os.close(opened)
