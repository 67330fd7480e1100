import os

import pytest

from tierwork.workers.runtime.setup_inputs import Watch, keeps_access_times

ENTRIES = dict.fromkeys(["src/shop/__init__.py", "src/shop/cart.py"], "100644 blob one")


@pytest.mark.parametrize(
    ("also", "added", "runs_again"),
    [
        (None, "src/shop/export.py", False),
        (None, "src/shop/_compat.py", False),
        (None, "src/shop/_version.py", True),
        (None, "src/shop/__about__.py", True),
        (None, "src/shop/speedups.c", True),
        (None, "setup.py", True),
        (os.listdir, "src/shop/export.py", True),
        (lambda package: (package / "cart.py").read_text(), "src/shop/export.py", True),
    ],
)
def test_a_new_module_needs_no_setup_that_only_read_the_version(tmp_path, monkeypatch, also, added, runs_again):
    monkeypatch.setenv("TIERWORK_HOME", str(tmp_path / "home"))
    if not keeps_access_times():
        pytest.skip("this disk keeps no access times")
    (package := tmp_path / "src/shop").mkdir(parents=True)
    (tmp_path / ".git/refs/heads").mkdir(parents=True)
    for path in (*ENTRIES, ".git/refs/heads/work"):
        (tmp_path / path).write_text("x = 1\n")
    watch = Watch(tmp_path, ENTRIES, "tree")
    (package / "__init__.py").read_text()
    if also:
        also(package)
    watch.stop()

    difference = watch.inputs([".venv"]).difference(ENTRIES | {added: "100644 blob two"}, "other tree")

    assert bool(difference) == runs_again
