"""The database commits, but the connection breaks before it can say so, and the transaction is run again."""

import sqlite3

import psycopg
import pytest

from tierwork.orchestrator.engine.budget import Reserved
from tierwork.orchestrator.store.tables import Call, Event, Message


@pytest.fixture
def lose_next_answer(records, monkeypatch):
    dialect, pending = records.store.engine.dialect, []
    commit = dialect.do_commit

    def commit_and_fail(connection):
        commit(connection)
        if pending:
            raise pending.pop()

    def arm():
        error = psycopg.OperationalError("server closed the connection unexpectedly")
        if records.store.is_sqlite:
            error = sqlite3.OperationalError("disk I/O error")
            error.sqlite_errorcode = sqlite3.SQLITE_IOERR
        pending.append(error)

    records.store.retry_seconds = 60
    monkeypatch.setattr(dialect, "do_commit", commit_and_fail)
    yield arm
    assert not pending


def test_a_job_is_submitted_once(records, lose_next_answer):
    lose_next_answer()
    records.submit("A")

    assert [event.kind for event in records.rows(Event)].count("submitted") == 1


def test_a_claim_keeps_its_lease(records, lose_next_answer):
    records.submit("A")
    lose_next_answer()
    lease = records.claim("A")

    assert (records.view.subtask("A").lease, len(records.view.attempts["A"])) == (lease.token, 1)


def test_money_is_reserved_once(records, lose_next_answer):
    records.submit("A", budget_usd=0.15)
    lease = records.claim("A")
    lose_next_answer()

    assert records.reserve(lease)[1] == Reserved(9000)
    assert [call.cost_usd for call in records.rows(Call)] == [pytest.approx(0.1)]


def test_a_reply_is_stored_and_charged_once(records, lose_next_answer):
    records.submit("A")
    lease = records.claim("A")
    call, _ = records.reserve(lease)
    lose_next_answer()

    assert records.settle(lease, call)
    assert (len(records.rows(Message)), records.job.spent_usd) == (1, pytest.approx(0.01))
