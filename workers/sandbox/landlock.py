"""Landlock rules. The worker builds them, which spares each launcher the import of py-landlock."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import py_landlock
from py_landlock import AccessFs
from py_landlock.abi import MIN_NET_ABI, MIN_SCOPE_ABI, get_supported_fs, get_supported_net, get_supported_scope

from tierwork.workers.sandbox.view import DEVICES

# The right to connect by path to a Unix socket that the command did not make. It is never granted.
# py-landlock does not know it yet.
RESOLVE_UNIX, MIN_UNIX_ABI = 1 << 16, 9
MIN_TRUNCATE_ABI = 3

READ = int(AccessFs.READ_FILE | AccessFs.READ_DIR | AccessFs.EXECUTE)
WRITE = ~(int(AccessFs.MAKE_CHAR | AccessFs.MAKE_BLOCK) | RESOLVE_UNIX)
FOR_FILES = int(AccessFs.READ_FILE | AccessFs.WRITE_FILE | AccessFs.EXECUTE | AccessFs.TRUNCATE | AccessFs.IOCTL_DEV)
MOUNTS = {"/proc": READ, "/dev/shm": WRITE, "/dev/pts": WRITE}


class Landlock:
    """What this kernel's Landlock can do. Raises OSError where it has none."""

    def __init__(self) -> None:
        try:
            self._abi = py_landlock.get_abi_version()
        except py_landlock.LandlockError as error:
            raise OSError(str(error)) from error
        self.guards_socket_files = self._abi >= MIN_UNIX_ABI
        self.guards_abstract_sockets = self._abi >= MIN_SCOPE_ABI
        self._known = int(get_supported_fs(self._abi)) | (RESOLVE_UNIX if self.guards_socket_files else 0)
        self.bans_tcp = self._abi >= MIN_NET_ABI
        self.mounts = {path: rights & self._known for path, rights in MOUNTS.items() if os.path.isdir(path)}

    def new_root(self, writable: Iterable[Path]) -> dict[str, int]:
        """The launcher's rules for a root that holds only what may be read."""
        return self.mounts | {"/": READ} | {str(path): WRITE & self._known for path in writable}

    def describe(self, namespaces: bool) -> str:
        """What is in force, and what a newer kernel would stop as well."""
        name = "Landlock + namespaces" if namespaces else "Landlock with a TCP ban" if self.bans_tcp else "Landlock"
        stopped = {
            "use the network": namespaces or self.bans_tcp,
            "truncate files elsewhere": namespaces or self._abi >= MIN_TRUNCATE_ABI,
            "signal other processes": namespaces or self._abi >= MIN_SCOPE_ABI,
            "reach Unix sockets": namespaces or self.guards_socket_files,
        }
        gaps = ", ".join(gap for gap, closed in stopped.items() if not closed)
        return f"{name}; on this kernel, commands can still {gaps}" if gaps else name

    @contextmanager
    def ruleset(self, readable: Iterable[Path], writable: Iterable[Path], ban_tcp: bool) -> Iterator[int]:
        """The descriptor of a ruleset that allows these paths and no others. Missing paths are passed over."""
        handled = py_landlock.RulesetAttr(
            handled_access_fs=self._known,
            handled_access_net=get_supported_net(self._abi) if ban_tcp else 0,
            scoped=get_supported_scope(self._abi),
        )
        ruleset = py_landlock.create_ruleset(handled)
        try:
            for paths, rights in (readable, READ), ([*writable, *DEVICES, Path("/dev/ptmx")], WRITE):
                for path in paths:
                    with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
                        _allow(ruleset, path, rights & self._known)
            yield ruleset
        finally:
            os.close(ruleset)


def _allow(ruleset: py_landlock.RulesetFd, path: Path, rights: int) -> None:
    descriptor = os.open(path, os.O_PATH)
    try:
        if not stat.S_ISDIR(os.fstat(descriptor).st_mode):
            rights &= FOR_FILES
        py_landlock.add_rule(ruleset, py_landlock.PathBeneathAttr(allowed_access=rights, parent_fd=descriptor))
    finally:
        os.close(descriptor)
