"""The diff parser, on patches that git itself writes."""

import os
import subprocess

import pytest

from tierwork.routing.project.diff.parse import parse_diff
from tierwork.routing.project.diff.red_flags import red_flags
from tierwork.routing.project.diff.scope import markers

ODD_NAMES = ["a b/c b/d.py", 'say "hi".py', "tab\tü.py", "new\nline.py", "back\\slash.py", "ü.py", "a/a.py"]


@pytest.fixture
def stage(tmp_path):
    """Stages the folder, and gives the patch from the time before."""

    def git(*arguments):
        environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
        done = subprocess.run(["git", *arguments], cwd=tmp_path, env=environment, capture_output=True, check=True)
        return done.stdout.decode()

    def stage(*flags, quote=False):
        before = git("write-tree").strip()
        git("add", ".")
        return git("-c", f"core.quotePath={quote}", "diff", "--cached", "--find-renames", *flags, before)

    git("init")
    return stage


@pytest.mark.parametrize("quote", [False, True])
def test_odd_names_are_decoded_when_added_and_when_renamed(tmp_path, stage, quote):
    for name in ODD_NAMES:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(name)
    assert {file.path for file in parse_diff(stage(quote=quote))} == set(ODD_NAMES)

    for name in ODD_NAMES:
        (tmp_path / name).rename(tmp_path / f"{name}é")
    renames = {(file.status, file.old_path, file.path) for file in parse_diff(stage(quote=quote))}
    assert renames == {("renamed", name, f"{name}é") for name in ODD_NAMES}


@pytest.mark.parametrize("flags", [[], ["--binary"]])
def test_each_kind_of_change_is_told_apart(tmp_path, stage, flags):
    for name in ("edited", "gone", "script"):
        (tmp_path / name).write_text(f"-- {name}\n")
    stage()
    (tmp_path / "edited").write_bytes(b"++ b/other\r\ndiff --git a/x b/x\nform\ffeed")
    (tmp_path / "empty").touch()
    (tmp_path / "gone").unlink()
    (tmp_path / "image").write_bytes(b"\0\1")
    (tmp_path / "link").symlink_to("edited")
    (tmp_path / "script").chmod(0o755)

    files = parse_diff(patch := stage(*flags))

    assert [(one.path, one.status, one.mode, one.mode_changed, one.binary) for one in files] == [
        ("edited", "modified", "100644", False, False),
        ("empty", "added", "100644", False, False),
        ("gone", "deleted", "100644", False, False),
        ("image", "added", "100644", False, True),
        ("link", "added", "120000", False, False),
        ("script", "modified", "100755", True, False),
    ]
    assert (files[0].removed, files[0].added) == (["-- edited"], ["++ b/other", "diff --git a/x b/x", "form\ffeed"])
    assert "".join(file.patch for file in files) == patch
    assert parse_diff(stage()) == []


def test_a_quoted_name_hides_neither_a_link_nor_a_conflict_marker(tmp_path, stage):
    (tmp_path / 'a"link').symlink_to("../outside")
    (tmp_path / 'a"text').write_text("<<<<<<< ours\n")
    patch = stage()

    assert red_flags({}, patch, [], [], None) == ['a"link is a link that leads out of the workspace']
    assert markers(patch) == ['a"text has a leftover conflict marker']
