"""Rows as objects. SQLModel declares the tables; a row notes its own changes, for its session to write."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache, lru_cache
from typing import Any, Generic, TypeVar

from sqlalchemy import Boolean, bindparam, delete, insert, inspect, select, update
from sqlmodel import SQLModel

from tierwork.orchestrator.store.columns import AnyText, Json
from tierwork.orchestrator.store.prepared import Prepared

Changes = dict[int, tuple["Row", set[str]]]  # by the row's identity: the row, and its columns that were assigned to


class Row(SQLModel):
    """Only assigning to an attribute counts as a change. Nothing is validated."""

    def __init__(self, **values: Any) -> None:
        self.__dict__.update(layout(type(self)).defaults, **values)

    def __setattr__(self, name: str, value: Any) -> None:
        values = self.__dict__
        if "_changes" in values and values[name] is not value:
            values["_changes"].setdefault(id(self), (self, set()))[1].add(name)
        values[name] = value

    def note_changes_in(self, changes: Changes) -> None:
        self.__dict__["_changes"] = changes


T = TypeVar("T", bound=Row)


class Layout(Generic[T]):
    """How one table's rows are read and written. In its statements, the primary key is `key0`, `key1` and so on."""

    def __init__(self, model: type[T]) -> None:
        mapper = inspect(model, raiseerr=True)
        self._table, self._new = mapper.tables[0], mapper.class_manager.new_instance
        self._names = [column.key for column in mapper.column_attrs]
        self._key = [column.name for column in self._table.primary_key]
        self._matches = [column == bindparam(f"key{index}") for index, column in enumerate(self._table.primary_key)]
        types = {column.name: column.type for column in self._table.columns}
        self._writers = {name: kind.to_text for name, kind in types.items() if isinstance(kind, AnyText | Json)}
        self._readers: dict[str, Callable[[Any], Any]] = {
            name: kind.from_text if isinstance(kind, Json) else bool
            for name, kind in types.items()
            if isinstance(kind, Json | Boolean)
        }
        self.defaults = {name: field.default for name, field in model.model_fields.items() if not field.is_required()}
        serial = self.defaults.keys() & self._key  # the database gives it
        self.inserted = [name for name in self._names if name not in serial]
        self.insert = Prepared(insert(self._table).values({name: bindparam(name) for name in self.inserted}).inline())
        self.delete = Prepared(delete(self._table).where(*self._matches))
        self.select, self.update = cache(self._select), lru_cache(maxsize=256)(self._update)

    def _select(self, key_length: int, lock: bool) -> Prepared:
        found = select(self._table).where(*self._matches[:key_length]).order_by(*self._key[key_length:])
        return Prepared(found.with_for_update() if lock else found)  # SQLite leaves the clause out

    def _update(self, names: frozenset[str]) -> Prepared:
        return Prepared(update(self._table).where(*self._matches).values({name: bindparam(name) for name in names}))

    def key(self, row: Row) -> tuple[Any, ...]:
        return tuple(map(row.__dict__.get, self._key))

    def read(self, columns: Sequence[Any], *, from_driver: bool) -> T:
        row: T = self._new()
        values = row.__dict__
        values.update(zip(self._names, columns, strict=True))
        if from_driver:
            for name, read in self._readers.items():
                values[name] = read(values[name])
        return row

    def written(self, row: Row, names: Iterable[str]) -> dict[str, Any]:
        """These of its columns, for the driver."""
        values, writers = row.__dict__, self._writers
        return {name: writers[name](values[name]) if name in writers else values[name] for name in names}


layout: Callable[[type[T]], Layout[T]] = cache(Layout)
