"""The part of launcher.py that builds a command's file system: a new root with what it may use, and nothing else."""

import os
import stat
import struct

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierwork.workers.sandbox.syscalls import call
else:
    from syscalls import call

# From the Linux headers.
SYS_MOUNT_SETATTR = 442
MS_NOSUID_NOEXEC, MS_BIND, MS_REC, MS_PRIVATE, MNT_DETACH = 0xA, 0x1000, 0x4000, 0x40000, 2
AT_FDCWD, AT_RECURSIVE, MOUNT_ATTR_RDONLY = -100, 0x8000, 1


def enter_new_root(
    root: str,
    overlays: list[tuple[list[str], str, str]],
    mounts: list[tuple[str, str, bool]],
    links: list[tuple[str, str]],
    cut_sockets: bool,
) -> None:
    """`root` is an empty folder to build on. Landlock has no say over modes and times, so mounts are read-only too."""
    for lower, upper, work in overlays:
        # Without `volatile`, the end of each command would sync the whole disk.
        overlay(upper, "userxattr,volatile", lowerdir=lower, upperdir=[upper], workdir=[work])
    set_attributes("/", AT_RECURSIVE, add=MOUNT_ATTR_RDONLY, propagation=MS_PRIVATE)
    host_mounts = mount_points() if cut_sockets else []
    call("mount", b"tmpfs", os.fsencode(root), b"tmpfs", 0, b"mode=755")
    os.mkdir(empty := f"{root}/.empty")
    for source, path, writable in mounts:
        if not os.path.exists(source):
            continue
        try:
            make_mount_point(source, target := root + path)
        except OSError:  # an earlier command has put something in the way, in its own folders
            if writable:
                raise
            continue
        if writable:
            bind(source, target)
            set_attributes(target, 0, remove=MOUNT_ATTR_RDONLY)
        elif cut_sockets and source not in ("/proc", "/sys"):  # these are the kernel's own, and hold none
            bind_without_sockets(source, target, empty, host_mounts)
        else:
            bind(source, target)
    for kind, path, options in (
        (b"proc", "/proc", None),
        (b"tmpfs", "/dev/shm", None),
        (b"devpts", "/dev/pts", b"newinstance,ptmxmode=0666"),
    ):
        os.makedirs(root + path, exist_ok=True)
        call("mount", kind, os.fsencode(root + path), kind, MS_NOSUID_NOEXEC, options)
    os.chdir(root)
    call("pivot_root", b".", b".")
    call("umount2", b".", MNT_DETACH)
    make_links(links)
    set_attributes("/", 0, add=MOUNT_ATTR_RDONLY)


def make_links(links: list[tuple[str, str]]) -> None:
    for link, text in links:
        try:
            os.makedirs(os.path.dirname(link), exist_ok=True)
            os.symlink(text, link)
        except OSError:  # it is there already
            pass


def bind_without_sockets(source: str, target: str, empty: str, host_mounts: list[str]) -> None:
    """A socket that is seen through an overlay refuses every connection, even if it is made later."""
    if not os.path.isdir(source):
        if os.path.exists(source) and not stat.S_ISSOCK(os.stat(source).st_mode):
            bind(source, target)
    elif below := [point for point in host_mounts if point.startswith(source + "/")]:
        # The kernel allows no overlay of a folder with mounts in it, so each entry gets its own.
        call("mount", b"tmpfs", os.fsencode(target), b"tmpfs", 0, b"mode=755")
        for entry in os.scandir(source) if os.access(source, os.R_OK | os.X_OK) else ():
            if entry.is_symlink():
                os.symlink(os.readlink(entry), f"{target}/{entry.name}")
            else:
                make_mount_point(entry.path, f"{target}/{entry.name}")
                bind_without_sockets(entry.path, f"{target}/{entry.name}", empty, below)
        set_attributes(target, 0, add=MOUNT_ATTR_RDONLY)
    else:
        try:
            overlay(target, "userxattr", lowerdir=[source, empty])  # with no upper folder, it takes two
        except OSError:  # not every file system can be under one
            bind(source, target)
            cover_sockets(target)


def cover_sockets(folder: str) -> None:
    for entry in os.scandir(folder) if os.access(folder, os.R_OK | os.X_OK) else ():
        if entry.is_dir(follow_symlinks=False):
            cover_sockets(entry.path)
        elif not entry.is_symlink() and not entry.is_file():
            bind(os.devnull, entry.path)


def mount_points() -> list[str]:
    with open("/proc/self/mountinfo", "rb") as file:
        escaped = [line.split(b" ")[4].split(b"\\") for line in file]
    return [os.fsdecode(head + b"".join(bytes([int(p[:3], 8)]) + p[3:] for p in rest)) for head, *rest in escaped]


def make_mount_point(source: str, target: str) -> None:
    if os.path.realpath(target) != target:  # through a link, it would give its rights to some other folder
        raise OSError(f"a link is in the way of {target}")
    if not os.path.lexists(target):
        os.makedirs(target if os.path.isdir(source) else os.path.dirname(target), exist_ok=True)
        if not os.path.isdir(source):
            os.close(os.open(target, os.O_CREAT))
    elif os.path.isdir(source) != os.path.isdir(target):
        raise OSError(f"something is in the way of {target}")


def bind(source: str, target: str) -> None:
    try:  # noqa: SIM105 - contextlib is slow to import
        call("mount", os.fsencode(source), os.fsencode(target), None, MS_BIND | MS_REC, None)
    except FileNotFoundError:  # it has just been deleted
        pass


def overlay(target: str, options: str, **layers: list[str]) -> None:
    """Descriptors spare the options any quoting."""
    opened = {name: [os.open(path, os.O_PATH) for path in paths] for name, paths in layers.items()}
    for name, descriptors in opened.items():
        options += f",{name}=" + ":".join(f"/proc/self/fd/{descriptor}" for descriptor in descriptors)
    try:
        call("mount", b"overlay", os.fsencode(target), b"overlay", 0, options.encode())
    finally:
        for descriptors in opened.values():
            for descriptor in descriptors:
                os.close(descriptor)


def set_attributes(path: str, flags: int, add: int = 0, remove: int = 0, propagation: int = 0) -> None:
    attributes = struct.pack("4Q", add, remove, propagation, 0)
    call("syscall", SYS_MOUNT_SETATTR, AT_FDCWD, os.fsencode(path), flags, attributes, len(attributes))
