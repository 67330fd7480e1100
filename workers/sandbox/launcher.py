"""The script between a worker and one command: it confines the command, and leaves none of its processes alive.

Standard input brings the arguments of `main`, and is then the lifeline: when it closes, for whatever reason,
the command dies. Standard output and the exit code are the command's; standard error is the launcher's alone.
It starts once per command, without `site`, so it imports little and nothing of Tierwork's.
"""

import ctypes
import marshal
import os
import select
import struct
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
else:
    import _signal as signal  # `signal` only adds enums, for a quarter of this script's time

KILLED = 128 + signal.SIGKILL

# From the Linux headers. These system calls have the same numbers on every architecture that py-landlock supports.
SYS_MOUNT_SETATTR, SYS_LANDLOCK_ADD_RULE, SYS_LANDLOCK_RESTRICT_SELF = 442, 445, 446
NEWNS, NEWIPC, NEWUSER, NEWPID, NEWNET = 0x20000, 0x8000000, 0x10000000, 0x20000000, 0x40000000
MS_NOSUID_NOEXEC, MS_BIND, MS_REC, MS_PRIVATE = 0xA, 0x1000, 0x4000, 0x40000
AT_FDCWD, AT_RECURSIVE, MOUNT_ATTR_RDONLY = -100, 0x8000, 1
PR_SET_CHILD_SUBREAPER, PR_SET_NO_NEW_PRIVS = 36, 38
AF_INET, SOCK_DGRAM, SIOCSIFFLAGS, IFF_UP = 2, 2, 0x8914, 1
CAPABILITY_VERSION_3, RULE_PATH_BENEATH = 0x20080522, 1

LIBC = ctypes.CDLL(None, use_errno=True)


def call(name: str, *arguments: int | bytes | None) -> int:
    result: int = getattr(LIBC, name)(*(ctypes.c_long(a) if isinstance(a, int) else a for a in arguments))
    if result < 0:
        raise OSError(ctypes.get_errno(), f"{name}{arguments[:2]}: {os.strerror(ctypes.get_errno())}")
    return result


def enter_namespaces(network: bool) -> None:
    """Returns in a child that is process 1 of the new namespaces: when it exits, the kernel kills all the rest."""
    user, group = os.geteuid(), os.getegid()
    call("unshare", NEWUSER | NEWPID | NEWNS | NEWIPC | (0 if network else NEWNET))
    for name, text in ("setgroups", "deny"), ("uid_map", f"{user} {user} 1"), ("gid_map", f"{group} {group} 1"):
        with open(f"/proc/self/{name}", "wb") as file:
            file.write(text.encode())
    if not network:
        socket = call("socket", AF_INET, SOCK_DGRAM, 0)
        call("ioctl", socket, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
        os.close(socket)
    if child := os.fork():
        status = os.waitpid(child, 0)[1]
        if os.WIFSIGNALED(status):
            sys.exit("the namespace's first process was killed")
        os._exit(os.WEXITSTATUS(status))


def mount_overlay(lower: str, upper: str, work: str) -> None:
    """Shows `lower` through `upper`, which takes all writes. Descriptors spare the options any quoting."""
    names = "lowerdir", "upperdir", "workdir"
    folders = [f"{name}={by_descriptor(path)}" for name, path in zip(names, (lower, upper, work), strict=True)]
    # Without `volatile`, the end of each command would sync the whole disk.
    call("mount", b"overlay", os.fsencode(upper), b"overlay", 0, ",".join([*folders, "userxattr,volatile"]).encode())


def by_descriptor(path: str) -> str:
    """A name for the file that still holds once something is mounted over its path."""
    return f"/proc/self/fd/{os.open(path, os.O_PATH)}"


def bind(source: str, target: str, writable: bool) -> None:
    if os.path.realpath(target) != target:  # through a link, it would give its rights to some other folder
        raise OSError(f"a link is in the way of {target}")
    if not os.path.lexists(target):
        os.makedirs(target if os.path.isdir(source) else os.path.dirname(target), exist_ok=True)
        if not os.path.isdir(source):
            os.close(os.open(target, os.O_CREAT))
    call("mount", source.encode(), os.fsencode(target), None, MS_BIND | MS_REC, None)
    if writable:
        read_write = struct.pack("4Q", 0, MOUNT_ATTR_RDONLY, 0, 0)
        call("syscall", SYS_MOUNT_SETATTR, AT_FDCWD, os.fsencode(target), 0, read_write, len(read_write))


def mount_private_view(
    overlays: list[tuple[str, str, str]], mounts: list[tuple[str, str, bool]], links: list[tuple[str, str]]
) -> None:
    """Landlock has no say over modes and times, so everything that is not writable is also mounted read-only."""
    for overlay in overlays:
        mount_overlay(*overlay)
    opened = [(by_descriptor(path), target, writable) for path, target, writable in mounts if os.path.exists(path)]
    read_only = struct.pack("4Q", MOUNT_ATTR_RDONLY, 0, MS_PRIVATE, 0)
    call("syscall", SYS_MOUNT_SETATTR, AT_FDCWD, b"/", AT_RECURSIVE, read_only, len(read_only))
    for source, target, writable in opened:
        try:
            bind(source, target, writable)
        except OSError:  # an earlier command has put something in the way, in its own folders
            if writable:
                raise
    for link, text in links:
        try:
            os.makedirs(os.path.dirname(link), exist_ok=True)
            os.symlink(text, link)
        except OSError:  # it is there already
            pass
    call("mount", b"proc", b"/proc", b"proc", MS_NOSUID_NOEXEC, None)
    call("mount", b"tmpfs", b"/dev/shm", b"tmpfs", MS_NOSUID_NOEXEC, None)
    call("mount", b"devpts", b"/dev/pts", b"devpts", MS_NOSUID_NOEXEC, b"newinstance,ptmxmode=0666")


def restrict(ruleset: int, mounts: dict[str, int]) -> None:
    """Puts the worker's Landlock rules in force, with those for `mounts`, which the worker could not open."""
    for path, rights in mounts.items():
        rule = struct.pack("=Qi", rights, os.open(path, os.O_PATH))
        call("syscall", SYS_LANDLOCK_ADD_RULE, ruleset, RULE_PATH_BENEATH, rule, 0)
    call("prctl", PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)  # also keeps root from regaining its capabilities at exec
    call("syscall", SYS_LANDLOCK_RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)
    call("capset", struct.pack("Ii", CAPABILITY_VERSION_3, 0), bytes(24))


def become(argv: list[str]) -> None:
    os.setpgid(0, 0)
    for number in signal.SIGPIPE, signal.SIGXFSZ:  # Python ignores these, and exec would pass that on
        signal.signal(number, signal.SIG_DFL)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    sys.stderr = os.fdopen(os.dup(2), "w")  # closed by exec, so it carries only a failure to start
    os.dup2(1, 2)
    os.execvp(argv[0], argv)


def watch_signals() -> int:
    """A descriptor that is readable after a child has ended. Polite signals no longer end the launcher."""
    alarm, bell = os.pipe()
    os.set_blocking(bell, False)
    signal.set_wakeup_fd(bell, warn_on_full_buffer=False)
    for number in signal.SIGCHLD, signal.SIGHUP, signal.SIGINT, signal.SIGTERM:
        signal.signal(number, lambda *_: None)
    return alarm


def wait(command: int, alarm: int) -> int:
    """The command's exit code as a shell would give it, or KILLED as soon as the lifeline closes."""
    while True:
        pid, status = os.waitpid(-1, os.WNOHANG)
        if pid == command:
            code = os.waitstatus_to_exitcode(status)
            return code if code >= 0 else 128 - code
        if not pid:
            if 0 in select.select([0, alarm], [], [])[0]:
                return KILLED
            os.read(alarm, 4096)


def has_children() -> bool:
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True


def kill(pid: int) -> None:
    try:  # noqa: SIM105 - contextlib is slow to import
        os.kill(pid, signal.SIGKILL)
    except (ProcessLookupError, PermissionError):
        pass


def kill_descendants(group: int) -> None:
    """The tree goes before the group: where orphans are not adopted, a dead parent hides its children."""
    while has_children():
        import psutil

        for process in psutil.Process().children(recursive=True):
            kill(process.pid)
        kill(-group)
        time.sleep(0.005)
    kill(-group)


def main(
    argv: list[str],
    cwd: str,
    psutil_folder: str,
    landlock: tuple[int, dict[str, int]] | None = None,
    namespaces: tuple[bool, list[tuple[str, str, str]], list[tuple[str, str, bool]], list[tuple[str, str]]]
    | None = None,
) -> None:
    sys.path.append(psutil_folder)
    alarm = watch_signals()
    if namespaces:
        network, overlays, mounts, links = namespaces
        enter_namespaces(network)
        mount_private_view(overlays, mounts, links)
    elif sys.platform == "linux":
        call("prctl", PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    command = os.fork()
    if not command:
        os.chdir(cwd)
        if landlock:
            restrict(*landlock)
        become(argv)
    code = wait(command, alarm)
    if not namespaces:
        kill_descendants(command)
    os._exit(code)


if __name__ == "__main__":
    main(**marshal.load(sys.stdin.buffer))
