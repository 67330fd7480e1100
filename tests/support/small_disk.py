"""A real file system that is small enough to fill."""

import errno
import os
import shutil
import subprocess
from contextlib import contextmanager, suppress


class SmallDisk:
    def __init__(self, path):
        self.path, self._ballast = path, path / "ballast"

    def fill(self, what="space"):
        """Takes all of the `space` or the `inodes` that are free now."""
        try:
            self._ballast.mkdir(exist_ok=True)
            while True:
                with (self._ballast / os.urandom(8).hex()).open("wb", buffering=0) as file:
                    while what == "space":
                        file.write(bytes(2**20))
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise

    def clear(self):
        with suppress(FileNotFoundError):
            shutil.rmtree(self._ballast)

    def resize(self, options):
        subprocess.run(["mount", "-o", f"remount,{options}", self.path], check=True)


@contextmanager
def mounted(path, options):
    """A tmpfs at this new folder, or None if this user may not mount one."""
    path.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", options, "none", path], capture_output=True).returncode:
        yield None
        return
    try:
        yield SmallDisk(path)
    finally:
        subprocess.run(["umount", "--lazy", path], check=True)
