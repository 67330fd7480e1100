"""Statements that every subtask needs. SQLAlchemy writes their SQL once, and from then on the driver runs it."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from sqlalchemy import ClauseElement, Dialect


class Prepared:
    """Its values and results are the driver's own: no column's type converts them, and no value may be a list."""

    def __init__(self, statement: ClauseElement) -> None:
        self._statement = statement
        self.sql = cache(self._sql)

    def _sql(self, dialect: Dialect) -> tuple[str, Mapping[str, Any]]:
        """Its text, and the values that the statement itself gives."""
        compiled: Any = self._statement.compile(dialect=dialect)
        expanded = compiled.construct_expanded_state({name: bind.value for bind, name in compiled.bind_names.items()})
        return expanded.statement, expanded.parameters
