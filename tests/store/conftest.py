import pytest
from support.records import Records


@pytest.fixture
def records_with(database_url, monkeypatch, tmp_path):
    """Opens the store with other settings."""
    monkeypatch.chdir(tmp_path)  # its jobs' output folder is a relative path
    opened = []

    def open_records(**settings):
        opened.append(Records(database_url, monkeypatch, **settings))
        return opened[-1]

    yield open_records
    for records in opened:
        records.store.engine.dispose()


@pytest.fixture
def records(records_with):
    return records_with()
