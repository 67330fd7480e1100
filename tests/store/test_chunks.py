"""Packs that jobs share in the database."""

import pytest
from sqlalchemy import select
from support.records import open_store

from tierwork.config.errors import TierworkError
from tierwork.orchestrator.git.packs import Pack
from tierwork.orchestrator.store import blobs, chunks
from tierwork.orchestrator.store.tables import Chunk


@pytest.fixture
def store(database_url):
    store = open_store(database_url)
    yield store
    store.engine.dispose()


def stored(store):
    return sorted(store.run(lambda tx: tx.all(select(Chunk.data)), write=False))


def test_a_chunk_is_stored_once_and_a_job_reads_only_its_own_packs(store):
    chunks.upload(store, "first", Pack("one", None, [b"a", b"shared", b"a"]))
    chunks.upload(store, "second", Pack("two", None, [b"shared", b"b"]))

    assert stored(store) == [b"a", b"b", b"shared"]
    assert list(blobs.load(store, "first", "one").chunks) == [b"a", b"shared", b"a"]
    with pytest.raises(TierworkError, match="no longer has commit one"):
        blobs.load(store, "second", "one")


def test_an_upload_without_a_job_is_kept_until_it_counts_as_abandoned(store, monkeypatch):
    chunks.upload(store, "coming", Pack("one", None, [b"a"]))
    chunks.delete_unused(store)
    assert stored(store) == [b"a"]

    monkeypatch.setattr(chunks, "ABANDONED_SECONDS", -1)
    chunks.delete_unused(store)
    assert stored(store) == []
