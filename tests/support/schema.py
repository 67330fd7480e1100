"""Alembic takes ten times as long as the SQL that it sends, and the tests make hundreds of databases."""

from alembic import command
from sqlalchemy import event, inspect

_upgrade = command.upgrade
_sent = {}  # by dialect


def replay_migrations():
    """From now on, an empty database gets the SQL that the first one got. Any other still goes through Alembic."""
    command.upgrade = _replay_or_upgrade


def _replay_or_upgrade(alembic, revision):
    connection = alembic.attributes["connection"]
    if revision != "head" or inspect(connection).get_table_names():
        _upgrade(alembic, revision)
    elif statements := _sent.get(connection.dialect.name):
        for statement in statements:
            connection.exec_driver_sql(*statement).close()
    else:
        _sent[connection.dialect.name] = _recorded_upgrade(alembic, connection)


def _recorded_upgrade(alembic, connection):
    statements = []

    @event.listens_for(connection, "before_cursor_execute")
    def record(connection, cursor, statement, parameters, context, executemany):
        statements.append((statement, parameters))

    _upgrade(alembic, "head")
    return statements.copy()
