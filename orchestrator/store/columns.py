"""What the tables are made of: their base class, and column types that work the same on both databases."""

import json
from enum import StrEnum
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Annotated, Any, NoReturn, Self, TypeVar

from pydantic import TypeAdapter
from sqlalchemy import Dialect, Enum, Text, TypeDecorator, inspect
from sqlalchemy.ext.hybrid import hybrid_property
from sqlalchemy.orm import registry
from sqlmodel import SQLModel

from tierwork.config.schema import Value
from tierwork.config.secrets import redact

# To mypy, `Job.id` is then a column and `job.id` a string. SQLModel needs to see the plain type.
if TYPE_CHECKING:
    from sqlalchemy.orm import Mapped as Mapped
else:
    Mapped = Annotated[TypeVar("T"), "column"]

_compact = json.JSONEncoder(separators=(",", ":")).encode


class Base(SQLModel, registry=registry()):
    """A registry of its own keeps these tables apart from those of a program that uses SQLModel too."""

    model_config = {"ignored_types": (hybrid_property,), "defer_build": True}

    __hash__ = object.__hash__

    def __init__(self, **values: Any) -> None:
        """SQLModel validates no table, and would drop a misspelt field in silence."""
        self._refuse_unknown(values)
        super().__init__(**values)

    def change(self, **values: Any) -> None:
        self._refuse_unknown(values)
        for name, value in values.items():
            setattr(self, name, value)

    @classmethod
    def _refuse_unknown(cls, values: dict[str, Any]) -> None:
        if unknown := values.keys() - cls.model_fields.keys():
            raise TypeError(f"{cls.__name__} has no field {', '.join(sorted(unknown))}")

    def __eq__(self, other: object) -> bool:
        return self is other

    def __repr__(self) -> str:
        return f"{type(self).__name__}{inspect(self, raiseerr=True).identity or '(new)'}"

    __str__ = __repr__

    def __copy__(self) -> NoReturn:
        raise TypeError("`model_copy` would share the row's state in its session. Use `as_new`.")

    def as_new(self, **changes: Any) -> Self:
        """A row with the same values but for these, which no session has seen."""
        return type(self)(**{name: getattr(self, name) for name in type(self).model_fields} | changes)


def by_value(enum: type[StrEnum]) -> Enum:
    """As plain text. SQLModel would store the member's name, in a type of PostgreSQL's own."""
    return Enum(enum, native_enum=False, length=None, values_callable=lambda members: [one.value for one in members])


class AnyText(TypeDecorator[str]):
    """Text from users, models and commands. PostgreSQL refuses NUL, and both databases refuse lone surrogates."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and redact(value).replace("\0", "\ufffd").encode(errors="replace").decode()


class Json(TypeDecorator[Any]):
    """Plain data, or frozen pydantic models of the type `shape`. Only assigning a new value counts as a change.

    Every transition loads its job, whose documents rarely change, so parsed models are `cached` by their text.
    """

    impl = Text
    cache_ok = True

    def __init__(self, shape: Any = None, cached: bool = True) -> None:
        super().__init__()
        self.shape, self.cached = shape, cached

    def process_bind_param(self, value: Any, dialect: Dialect) -> str | None:
        if value is not None and self.shape:  # of what a person fills in, it matters which fields they set
            value = _adapter(self.shape).dump_python(value, exclude_unset=not isinstance(value, Value))
        return None if value is None else _compact(value)

    def process_result_value(self, value: str | None, dialect: Dialect) -> Any:
        if value is None:
            return None
        if self.shape is None:
            return json.loads(value)
        return (_parse_cached if self.cached else _parse)(self.shape, value)

    def compare_values(self, x: Any, y: Any) -> bool:
        """Equal settings may still differ in which of them the user set, and that is stored too."""
        return x is y


_adapter = cache(TypeAdapter[Any])


def _parse(shape: Any, text: str) -> Any:
    return _adapter(shape).validate_python(json.loads(text))


_parse_cached = lru_cache(maxsize=512)(_parse)
