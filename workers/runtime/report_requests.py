"""Asks test runners for their reports, in ways that do nothing where a runner cannot give one."""

import os
import re
import shutil
from pathlib import Path

_HOOKS = Path(__file__).with_name("hooks")
# What the runners print only because they were asked.
_ADDED = (
    rb"^plugins: tierwork-0\n|(?<=^plugins: )tierwork-0, |, tierwork-0(?=,|$)",
    rb"^(Test results written to:|JSON report written to) .*/\.reports-.*\n",
    rb"^(=== (RUN|PAUSE|CONT|NAME) .*| *--- (PASS|SKIP): \S+ \([\d.]+s\))\n|^PASS\n(?=ok  \t)",
)
_UNASKED = re.compile(b"|".join(_ADDED), re.MULTILINE)


def install(folder: Path) -> None:
    """pytest finds the plugin as an installed package. With `-p`, a check that sets its own PYTHONPATH would fail."""
    package = folder / "python" / "tierwork_pytest-0.dist-info"
    package.mkdir(parents=True)
    (package / "METADATA").write_text("Metadata-Version: 2.1\nName: pytest-tierwork\nVersion: 0\n")
    (package / "entry_points.txt").write_text("[pytest11]\ntierwork = tierwork_pytest\n")
    shutil.copy(_HOOKS / "tierwork_pytest.py", package.parent)
    shutil.copy(_HOOKS / "tierwork_node.cjs", folder)


def variables(folder: Path, present: dict[str, str]) -> dict[str, str]:
    """`folder` is the one given to `install`, as the check sees it. What is in `present` stays in force."""
    return {
        "TIERWORK_TEST_REPORTS": str(folder),
        "PYTHONPATH": os.pathsep.join(filter(None, (present.get("PYTHONPATH"), f"{folder}/python"))),
        "NODE_OPTIONS": f'{present.get("NODE_OPTIONS", "")} --require "{folder}/tierwork_node.cjs"'.lstrip(),
        # Unlike -json and -v, this flag means nothing to Go's other commands.
        "GOFLAGS": f"-test.v=true {present.get('GOFLAGS', '')}".rstrip(),
    }


def as_unasked(printed: bytes) -> bytes:
    return _UNASKED.sub(b"", printed)
