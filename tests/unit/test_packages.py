"""Which packages of a monorepo a change affects, and what agents hear of a project's conventions."""

import pytest

from tierwork.config.environment import Package
from tierwork.orchestrator.briefs.conventions import MAX_GUIDE_CHARS, conventions
from tierwork.routing.project.packages import affected

NEEDS = {"core": [], "api": ["core", "schema"], "admin": ["api"], "site": [], "schema": []}
PACKAGES = [Package(path=path, needs=needs) for path, needs in NEEDS.items()]


@pytest.mark.parametrize(
    ("paths", "expected"),
    [
        (["admin/a.py"], {"admin"}),
        (["core/a.py"], {"core", "api", "admin"}),
        (["site/a.js"], {"site"}),
        (["schema/a.json", "site/a.js"], {"schema", "site", "api", "admin"}),
        (["admin/a.py", "README.md"], set(NEEDS)),
        (["core-utils/a.py"], set(NEEDS)),
    ],
)
def test_a_change_affects_what_it_touches_and_what_needs_that(paths, expected):
    assert {package.path for package in affected(PACKAGES, paths)} == expected


def test_a_long_guide_keeps_what_bears_on_a_change_and_a_folder_of_notes_is_named():
    guide = f"# Reporting bugs\n{'Be kind. ' * MAX_GUIDE_CHARS}\n# Tests\nEach fix needs one.\n"
    files = {".changeset/calm-fox.md": "", "docs/CONTRIBUTING.md": guide}

    notes, told = conventions(list(files), files.get)

    assert "a new file in .changeset/" in notes
    assert ("Each fix needs one." in told, "Be kind" in told) == (True, False)
