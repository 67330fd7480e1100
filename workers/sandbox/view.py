"""The file system as a command sees it in namespaces.

Only what it may use is there. /tmp and the home folder are private, at their real paths, since some toolchains
ignore TMPDIR and HOME. Every checkout has the same path, so that what `setup` built in one, absolute paths and all,
works in the others.
"""

import os
import pwd
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from tierwork.config.files import home
from tierwork.workers.sandbox.toolchains import real

TMP = Path("/tmp")
STARTER_FOLDER = Path("/.services")  # not in /tmp, which a command may empty
DEVICES = [Path("/dev", name) for name in ("null", "zero", "full", "random", "urandom", "tty")]
STANDARD_LINKS = (
    (Path("/dev/ptmx"), "pts/ptmx"),
    (Path("/dev/fd"), "/proc/self/fd"),
    *((Path("/dev", name), f"/proc/self/fd/{number}") for number, name in enumerate(("stdin", "stdout", "stderr"))),
)


@dataclass(frozen=True)
class View:
    """Where a command finds its own folders."""

    checkout: Path
    temp: Path
    home: Path
    mounts: tuple[tuple[Path, Path, bool], ...] = ()  # source, target and whether it is writable, parents first
    links: tuple[tuple[Path, str], ...] = ()  # those that no mount brings along
    starter: Path | None = None


def checkout_path(workspace: Path) -> Path:
    """It has the workspace's own name, which some projects depend on."""
    return real(home()) / "workspace" / (workspace.name or "root")


def plain_view(checkout: Path, temp: Path, starter: Path | None) -> View:
    """Without namespaces, everything is where it really is."""
    return View(checkout, temp, temp / "home", starter=starter)


def private_view(
    checkout: Path, temp: Path, workspace: Path, reads: set[Path], writes: Collection[Path], links: set[Path]
) -> View:
    """What is readable below /tmp or the home folder is mounted inside the private one."""
    homes = [path for path in dict.fromkeys(_homes()) if _can_hide(path, reads)]
    private = dict.fromkeys(homes, temp / "home")
    if _can_hide(real(TMP), reads):
        private.setdefault(real(TMP), temp / "tmp")
    kept = reads - _below(reads, reads)
    (place := checkout_path(workspace)).mkdir(parents=True, exist_ok=True)
    mounts = [
        *((source, target, True) for target, source in private.items()),
        *((path, path, False) for path in (*kept.difference(writes), *DEVICES)),
        # Never `temp` itself, in which a command could put a link in place of the next one's home.
        *((path, path, True) for path in (temp / "home", temp / "tmp") if path not in private.values()),
        *((path, path, True) for path in writes),
        (checkout, place, True),
    ]
    return View(
        checkout=place,
        temp=TMP if real(TMP) in private else temp / "tmp",
        home=homes[0] if homes else temp / "home",
        mounts=tuple(sorted(mounts, key=lambda mount: mount[1])),
        links=(*STANDARD_LINKS, *((link, os.readlink(link)) for link in links - _below(links, kept))),
    )


def with_starter(view: View, script: Path) -> View:
    mounts = (*view.mounts, (real(script.parent), STARTER_FOLDER, True))
    return replace(view, mounts=mounts, starter=STARTER_FOLDER / script.name)


def _homes() -> list[Path]:
    """The JVM takes the home folder from the password file."""
    homes = [real("~")]
    with suppress(KeyError):  # a container may run as a user who has no entry
        homes.append(real(pwd.getpwuid(os.geteuid()).pw_dir))
    return homes


def _can_hide(folder: Path, reads: Collection[Path]) -> bool:
    """A service's home may be / or a system folder, and the operator may have made one readable."""
    return folder.is_dir() and folder != folder.parent and folder not in reads and not _below([folder], reads)


def _below(paths: Iterable[Path], folders: Iterable[Path]) -> set[Path]:
    """It compares text, because every command waits for this on some thousand paths."""
    prefixes = tuple(os.path.join(folder, "") for folder in folders)
    return {path for path in paths if str(path).startswith(prefixes)}
