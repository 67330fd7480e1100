"""How much of a worker's disk the jobs' checkouts may keep."""

from types import SimpleNamespace

import pytest

from tierwork.workers.runtime.checkout_cache import Cache


@pytest.mark.parametrize(("cache_gb", "kept"), [(1, True), (0.0001, False)])
def test_past_cache_gb_idle_jobs_go_at_once_and_busy_ones_stay(cache_gb, kept, tmp_path):
    cache = Cache(SimpleNamespace(settings=SimpleNamespace(cache_gb=cache_gb)), tmp_path)
    with cache.of(SimpleNamespace(id="idle")) as idle:
        idle.folder.mkdir()
        (idle.folder / "file").write_bytes(b"x" * 200_000)
    with cache.of(SimpleNamespace(id="busy")) as busy:
        busy.folder.mkdir()
        cache.evict()
        assert (idle.folder.exists(), busy.folder.exists()) == (kept, True)
