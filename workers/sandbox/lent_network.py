"""The part of launcher.py that gives a command the host's network without the host's abstract Unix sockets.

Those belong to a network namespace, and Landlock guards them only from ABI 6. So the command gets a namespace of its
own, and a process that stays in the host's answers each of its calls for an Internet socket.
"""

import ctypes
import os
import struct
from _socket import AF_INET, AF_INET6, AF_NETLINK, CMSG_SPACE, SCM_RIGHTS, SOCK_CLOEXEC, SOL_SOCKET, socketpair

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierwork.workers.sandbox.syscalls import call
else:
    from syscalls import call

# From the Linux headers. For each machine: its name to seccomp, and the numbers of `socket` and `seccomp`.
MACHINES = {"x86_64": (0xC000003E, 41, 317), "aarch64": (0xC00000B7, 198, 277)}
LOAD, JUMP_IF_EQUAL, RETURN = 0x20, 0x15, 0x06
NUMBER, MACHINE, FIRST_ARGUMENT = 0, 4, 16
ALLOW, NOTIFY = 0x7FFF0000, 0x7FC00000
SET_MODE_FILTER, NEW_LISTENER, SPEC_ALLOW = 1, 8, 4
RECEIVE, SEND, ADD_DESCRIPTOR = 0xC0502100, 0xC0182101, 0x40182103


def start_lender() -> int:
    """From now on, this process and its children get their Internet sockets from the network that it is in now.

    Returns the lender's process id.
    """
    ours, theirs = socketpair()
    if not (lender := os.fork()):
        ours.close()
        for _, _, descriptor in theirs.recvmsg(1, CMSG_SPACE(4))[1]:
            while True:
                answer(*struct.unpack("i", descriptor))
        os._exit(0)
    ours.sendmsg([b"."], [(SOL_SOCKET, SCM_RIGHTS, struct.pack("i", listener := intercept_sockets()))])
    os.close(listener)
    return lender


def intercept_sockets() -> int:
    machine, socket, seccomp = MACHINES[os.uname().machine]
    steps = [  # a jump skips the first number of steps if the values are equal, and otherwise the second
        (LOAD, 0, 0, MACHINE),
        (JUMP_IF_EQUAL, 0, 6, machine),
        (LOAD, 0, 0, NUMBER),
        (JUMP_IF_EQUAL, 0, 4, socket),
        (LOAD, 0, 0, FIRST_ARGUMENT),
        (JUMP_IF_EQUAL, 3, 0, AF_INET),
        (JUMP_IF_EQUAL, 2, 0, AF_INET6),
        (JUMP_IF_EQUAL, 1, 0, AF_NETLINK),  # resolvers ask it which addresses the machine has
        (RETURN, 0, 0, ALLOW),
        (RETURN, 0, 0, NOTIFY),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    return call("syscall", seccomp, SET_MODE_FILTER, NEW_LISTENER | SPEC_ALLOW, program)


def answer(listener: int) -> None:
    request = ctypes.create_string_buffer(80)
    try:
        call("ioctl", listener, RECEIVE, request)
        id, family, kind, protocol = struct.unpack_from("Q24xi4xi4xi", request.raw)
        try:
            result, error = lend(listener, id, family, kind, protocol), 0
        except OSError as failure:
            result, error = 0, failure.errno or 0
        call("ioctl", listener, SEND, struct.pack("QqiI", id, result, -error, 0))
    except OSError:  # the caller was interrupted, or has died
        pass


def lend(listener: int, id: int, family: int, kind: int, protocol: int) -> int:
    """The number that the new socket has in the caller."""
    socket = call("socket", family, kind, protocol)
    try:
        return call("ioctl", listener, ADD_DESCRIPTOR, struct.pack("Q4I", id, 0, socket, 0, kind & SOCK_CLOEXEC))
    finally:
        os.close(socket)
