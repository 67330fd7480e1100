"""The migration, and a database that cannot be used."""

import math

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import TypeDecorator
from support.processes import free_port
from support.records import open_store

from tierwork.config.errors import TierworkError
from tierwork.orchestrator.store.columns import Base


def test_the_migrations_make_the_schema_that_the_code_expects(records):
    def differs(context, found_column, column, found, expected):
        plain = expected.impl_instance if isinstance(expected, TypeDecorator) else expected
        return None if plain is expected else found.compile(context.dialect) != plain.compile(context.dialect)

    with records.store.engine.connect() as connection:
        context = MigrationContext.configure(connection, opts={"compare_type": differs})
        assert compare_metadata(context, Base.metadata) == []


def test_commands_that_start_together_on_a_new_database_all_work(user, database_url):
    commands = [user.start("status", TIERWORK_DATABASE_URL=database_url) for _ in range(5)]

    assert [(command.wait().code, command.stderr) for command in commands] == [(0, "")] * 5


def test_a_schema_from_a_later_release_is_refused(records, database_url):
    with records.store.engine.begin() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")

    with pytest.raises(TierworkError, match="Upgrade Tierwork"):
        open_store(database_url)


def test_a_database_that_is_away_is_named_without_its_password():
    with pytest.raises(TierworkError, match=r"Cannot use the database at .*tierwork:\*\*\*@127"):
        open_store(f"postgresql://tierwork:secret@127.0.0.1:{free_port()}/jobs")


def test_a_missing_column_is_named_at_once_and_not_retried_as_an_outage(records):
    records.submit("A")
    records.store.retry_seconds = math.inf  # as in a worker
    with records.store.engine.begin() as connection:
        connection.exec_driver_sql("ALTER TABLE job DROP COLUMN branch")

    with pytest.raises(TierworkError, match="branch"):
        _ = records.job
