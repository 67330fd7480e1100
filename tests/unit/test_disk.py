"""Which failures are put down to the disk, and which caches may go."""

import time
from contextlib import nullcontext
from pathlib import Path

import pytest

from tierwork.orchestrator.ops import cleanup, disk

AMPLE, SHORT, FULL = (disk.Room(Path("/"), free, 10**6) for free in (10**11, 10**8, 0))
NO_INODES = disk.Room(Path("/"), 10**11, 0)
WORDS = "OSError: [Errno 28] No space left on device"


@pytest.mark.parametrize(
    ("meanwhile", "exit_code", "output", "ran_out"),
    [
        (AMPLE, 1, WORDS, False),
        (SHORT, 1, "1 failed", False),
        (SHORT, 0, WORDS, False),
        (SHORT, 1, WORDS, True),
        (FULL, 1, "", True),
        (FULL, 0, WORDS, True),
        (FULL, 0, "", False),
        (NO_INODES, 1, "", True),
    ],
)
def test_a_command_is_judged_by_the_least_room_that_it_had(meanwhile, exit_code, output, ran_out, monkeypatch):
    samples = [AMPLE, meanwhile, AMPLE]
    monkeypatch.setattr(disk, "for_work", lambda: [samples.pop(0) if samples else AMPLE])
    with disk.Watch() as watch:
        while samples:
            time.sleep(0.01)
    with pytest.raises(OSError, match="No space") if ran_out else nullcontext():
        watch.raise_if_ran_out(exit_code, output)


def test_making_room_spares_the_caches_that_are_in_use(tmp_path, monkeypatch):
    monkeypatch.setenv("TIERWORK_HOME", str(tmp_path))
    busy, idle = cleanup.packages_of("busy"), cleanup.packages_of("idle")
    for folder in (busy, idle):
        folder.mkdir(parents=True)
    with cleanup.using_caches("busy"):
        assert cleanup.make_room() == [idle]
    assert (busy.exists(), idle.exists()) == (True, False)
