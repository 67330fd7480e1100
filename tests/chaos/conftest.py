import pytest
from support.small_disk import mounted


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="at least 200 faults over at least 100 jobs")
    parser.addoption("--chaos-faults", type=int, help="at least this many faults instead")
    parser.addoption("--chaos-seed", type=int, default=1, help="chooses the faults, their order and their lengths")


@pytest.fixture
def disk(tmp_path):
    """A small one at `disk`. If this user may not mount it, that is a plain folder, and this is None."""
    with mounted(tmp_path / "disk", "size=256m,nr_inodes=15000") as disk:
        yield disk


@pytest.fixture(params=["SQLite", "PostgreSQL"])
def database_url(request, tmp_path, disk):
    if request.param == "SQLite":
        return f"sqlite:///{tmp_path}/disk/fleet.db"
    return request.getfixturevalue("postgres").new_database()
