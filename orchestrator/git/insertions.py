"""Merges two versions of a file that only clash where both insert lines at the same place."""

import re
from pathlib import Path
from tempfile import TemporaryDirectory

from tierwork.orchestrator.git.command import ISOLATED, Git

_MARKER_SIZE = 101  # so that a file's own lines are not taken for markers
_CLASH = re.compile(
    rb"^<{%d} [^\n]*\n(?P<ours>.*?)^\|{%d} [^\n]*\n(?P<base>.*?)^={%d}\r?\n(?P<theirs>.*?)^>{%d} [^\n]*\n"
    % ((_MARKER_SIZE,) * 4),
    re.DOTALL | re.MULTILINE,
)
_BINARY = 255  # the exit status of `git merge-file`; lower ones count the clashes


def keep_both(base: bytes, ours: bytes, theirs: bytes) -> bytes | None:
    """Our lines come first. None if the versions clash in any other way."""
    versions = {"ours": ours, "base": base, "theirs": theirs}
    with TemporaryDirectory(prefix="tierwork-") as scratch:
        for name, content in versions.items():
            Path(scratch, name).write_bytes(content)
        # `--union` would also keep both versions of a line that both sides rewrote.
        options = ("--stdout", "--diff3", f"--marker-size={_MARKER_SIZE}")
        merged = Git(Path(scratch), ISOLATED).run("merge-file", *options, *versions, ok=range(_BINARY + 1))
    clashes = list(_CLASH.finditer(merged.stdout))
    if merged.returncode == _BINARY or any(clash["base"] for clash in clashes):
        return None
    return _CLASH.sub(rb"\g<ours>\g<theirs>", merged.stdout)
