"""Statements that every subtask needs. SQLAlchemy writes their SQL once, and from then on the driver runs it."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

from sqlalchemy import ClauseElement, Connection, Dialect


class Prepared:
    """Its values and results are the driver's own: no column's type converts them, and no value may be a list."""

    def __init__(self, statement: ClauseElement) -> None:
        @cache
        def compiled(dialect: Dialect) -> tuple[str, Mapping[str, Any]]:
            sql: Any = statement.compile(dialect=dialect)
            expanded = sql.construct_expanded_state({name: bind.value for bind, name in sql.bind_names.items()})
            return expanded.statement, expanded.parameters

        self._compiled = compiled

    def fetch(self, connection: Connection, values: Mapping[str, Any]) -> list[Any]:
        sql, constants = self._compiled(connection.dialect)
        cursor = connection.connection.cursor()
        cursor.execute(sql, {**constants, **values})
        return list(cursor.fetchall())

    def write(self, connection: Connection, each: Iterable[Mapping[str, Any]]) -> None:
        sql, constants = self._compiled(connection.dialect)
        connection.connection.cursor().executemany(sql, [{**constants, **values} for values in each])
