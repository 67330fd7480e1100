"""The script between a worker and one command: it confines the command, and leaves none of its processes alive.

Standard input brings the arguments of `main`, and is then the lifeline: when it closes, for whatever reason,
the command dies. Standard output and the exit code are the command's; standard error is the launcher's alone.
It starts once per command, without `site`, so it imports little, and of Tierwork's only its own parts.
"""

import marshal
import os
import select
import struct
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal

    from tierwork.workers.sandbox import mounts
    from tierwork.workers.sandbox.syscalls import call
else:
    sys.path.append(os.path.dirname(__file__))
    import _signal as signal  # `signal` only adds enums, for a quarter of this script's time

    import mounts
    from syscalls import call

KILLED = 128 + signal.SIGKILL

# From the Linux headers. These system calls have the same numbers on every architecture that py-landlock supports.
SYS_LANDLOCK_ADD_RULE, SYS_LANDLOCK_RESTRICT_SELF = 445, 446
NEWNS, NEWIPC, NEWUSER, NEWPID, NEWNET = 0x20000, 0x8000000, 0x10000000, 0x20000000, 0x40000000
PR_SET_CHILD_SUBREAPER, PR_SET_NO_NEW_PRIVS = 36, 38
AF_UNIX, SOCK_DGRAM, SIOCSIFFLAGS, IFF_UP = 1, 2, 0x8914, 1
CAPABILITY_VERSION_3, RULE_PATH_BENEATH = 0x20080522, 1


def enter_namespaces() -> None:
    """Returns in a child that is process 1 of the new namespaces: when it exits, the kernel kills all the rest."""
    user, group = os.geteuid(), os.getegid()
    call("unshare", NEWUSER | NEWPID | NEWNS | NEWIPC)
    for name, text in ("setgroups", "deny"), ("uid_map", f"{user} {user} 1"), ("gid_map", f"{group} {group} 1"):
        with open(f"/proc/self/{name}", "wb") as file:
            file.write(text.encode())
    if child := os.fork():
        status = os.waitpid(child, 0)[1]
        if os.WIFSIGNALED(status):
            sys.exit("the namespace's first process was killed")
        os._exit(os.WEXITSTATUS(status))


def leave_network(lend: bool) -> int | None:
    """Leaves only a private loopback, or with `lend`, all of the host's network but its abstract Unix sockets.

    Returns the id of the process that lends it.
    """
    lender = None
    if lend:
        if TYPE_CHECKING:
            from tierwork.workers.sandbox.lent_network import start_lender
        else:
            from lent_network import start_lender
        lender = start_lender()
    call("unshare", NEWNET)
    socket = call("socket", AF_UNIX, SOCK_DGRAM, 0)
    call("ioctl", socket, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    os.close(socket)
    return lender


def restrict(ruleset: int, rules: dict[str, int]) -> None:
    """Puts the worker's Landlock rules in force, with `rules` for the mounts, which the worker could not open."""
    for path, rights in rules.items():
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


def survivors(lender: int | None) -> list[str]:
    """The names of the orphans that this process has adopted, and that do not end within half a second."""
    for _attempt in range(10):
        names = []
        for pid in os.listdir("/proc") if has_children() else ():
            try:
                with open(f"/proc/{pid}/stat", errors="replace") as file:
                    name, _, rest = file.read().partition("(")[2].rpartition(")")
            except OSError:  # it is no process, or has ended
                continue
            if rest.split()[1:2] == [str(os.getpid())] and pid != str(lender):
                names.append(name)
        if not names:
            break
        time.sleep(0.05)
    return names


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
    new_root: tuple[str, list[tuple[list[str], str, str]], list[tuple[str, str, bool]], list[tuple[str, str]], bool]
    | None = None,
    network: str = "shared",  # in namespaces also "lent" or "none"
    name_survivors: bool = False,
) -> None:
    sys.path.append(psutil_folder)
    alarm, lender = watch_signals(), None
    if new_root:
        enter_namespaces()
        if network != "shared":
            lender = leave_network(lend=network == "lent")
        mounts.enter_new_root(*new_root)
    elif sys.platform == "linux":
        call("prctl", PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    command = os.fork()
    if not command:
        os.chdir(cwd)
        if landlock:
            restrict(*landlock)
        become(argv)
    code = wait(command, alarm)
    if name_survivors and not code and sys.platform == "linux":
        for name in survivors(lender):
            print(f"left running: {name}", file=sys.stderr, flush=True)
    if not new_root:
        kill_descendants(command)
    os._exit(code)


if __name__ == "__main__":
    main(**marshal.load(sys.stdin.buffer))
