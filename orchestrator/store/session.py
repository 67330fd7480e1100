"""The rows of one transaction: each is loaded once, and its changes are written before any query and at the end.

The ORM's own session does the same at five times the cost, which was most of what a subtask cost.
"""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, TypeVar

from sqlalchemy import Connection, CursorResult, Executable
from sqlmodel.sql.expression import SelectOfScalar

from tierwork.orchestrator.store.prepared import Prepared
from tierwork.orchestrator.store.rows import Changes, Row, T, layout

V = TypeVar("V")


class Session:
    """The rows that it returns stay readable after it has ended."""

    def __init__(self, connection: Connection) -> None:
        self.connection, self.cursor = connection, connection.connection.cursor()
        self._known: dict[tuple[Any, ...], Any] = {}
        self._added: dict[type[Row], list[Row]] = defaultdict(list)
        self._changes: Changes = {}

    def row(self, table: type[T], *key: str | int | None, lock: bool = False) -> T | None:
        if (table, *key) not in self._known:
            self._load(table, layout(table).select(len(key), lock), _named(key))
        return self._known.get((table, *key))

    def existing(self, table: type[T], *key: str | int) -> T:
        row = self.row(table, *key)
        assert row, f"{table.__name__} {key} is gone"
        return row

    def rows(self, table: type[T], *key: str | int) -> list[T]:
        """Those whose primary key starts with these values, in its order."""
        return self.fetch_rows(table, layout(table).select(len(key), False), **_named(key))

    def fetch_rows(self, table: type[T], statement: Prepared, **values: Any) -> list[T]:
        self.flush()
        return self._load(table, statement, values)

    def fetch(self, statement: Prepared, **values: Any) -> list[Any]:
        self.flush()
        return self._fetch(statement, values)

    def write(self, statement: Prepared, *each: Mapping[str, Any]) -> None:
        """Runs it once for each of these sets of values. Rows that are already loaded do not learn of it."""
        sql, constants = statement.sql(self.connection.dialect)
        if len(each) == 1:  # psycopg makes a pipeline for `executemany`, which only pays for several
            self.cursor.execute(sql, {**constants, **each[0]})
        elif each:
            self.cursor.executemany(sql, [{**constants, **values} for values in each])

    def all(self, statement: SelectOfScalar[V]) -> list[V]:
        """The rows of a table, or the values of one column."""
        found, table = self.execute(statement), statement.column_descriptions[0]["expr"]
        if isinstance(table, type):
            return [self._the(layout(table).read(columns, from_driver=False)) for columns in found]
        return list(found.scalars())

    def first(self, statement: SelectOfScalar[V]) -> V | None:
        return next(iter(self.all(statement.limit(1))), None)

    def execute(self, statement: Executable) -> "CursorResult[*tuple[Any, ...]]":
        """Rows that are already loaded do not learn what it changes."""
        self.flush()
        return self.connection.execute(statement)

    def add(self, row: T) -> T:
        self._added[type(row)].append(row)
        self._known[type(row), *layout(type(row)).key(row)] = row
        return row

    def put(self, row: Row) -> None:
        """Adds it, in place of any with its key."""
        self.delete(row)
        self.add(row)

    def delete(self, row: Row) -> None:
        self.flush()
        table = layout(type(row))
        self.write(table.delete, _named(table.key(row)))
        self._known.pop((type(row), *table.key(row)), None)

    def flush(self) -> None:
        for kind, rows in self._added.items():
            table = layout(kind)
            self.write(table.insert, *(table.written(row, table.given) for row in rows))
            for row in rows:
                row.note_changes_in(self._changes)
        for row, names in self._changes.values():
            table = layout(type(row))
            self.write(table.update(frozenset(names)), table.written(row, names) | _named(table.key(row)))
        self._added.clear()
        self._changes.clear()

    def _fetch(self, statement: Prepared, values: dict[str, Any]) -> list[Any]:
        sql, constants = statement.sql(self.connection.dialect)
        self.cursor.execute(sql, {**constants, **values})
        return list(self.cursor.fetchall())

    def _load(self, table: type[T], statement: Prepared, values: dict[str, Any]) -> list[T]:
        read = layout(table).read
        return [self._the(read(columns, from_driver=True)) for columns in self._fetch(statement, values)]

    def _the(self, row: T) -> T:
        """The one object that stands for this row."""
        row.note_changes_in(self._changes)
        known: T = self._known.setdefault((type(row), *layout(type(row)).key(row)), row)
        return known


def _named(key: tuple[Any, ...]) -> dict[str, Any]:
    return {f"key{index}": value for index, value in enumerate(key)}
