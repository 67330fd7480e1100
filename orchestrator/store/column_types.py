"""Column types that hold any text on both databases."""

import json
from functools import lru_cache
from typing import Any

from pydantic import BaseModel
from sqlalchemy import Dialect, Text, TypeDecorator

from tierwork.config.secrets import redact

_compact = json.JSONEncoder(separators=(",", ":")).encode


class AnyText(TypeDecorator[str]):
    """Text from users, models and commands. PostgreSQL refuses NUL, and both databases refuse lone surrogates."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and redact(value).replace("\0", "\ufffd").encode(errors="replace").decode()


class Json(TypeDecorator[Any]):
    """Plain data, or a frozen pydantic model. Only assigning a new value counts as a change.

    Every transition loads its job, whose documents rarely change, so parsed models are `cached` by their text.
    """

    impl = Text
    cache_ok = True

    def __init__(self, model: type[BaseModel] | None = None, cached: bool = True) -> None:
        super().__init__()
        self.model, self.cached = model, cached

    def process_bind_param(self, value: Any, dialect: Dialect) -> str | None:
        if isinstance(value, BaseModel):
            value = value.model_dump(exclude_unset=True, by_alias=True)
        return None if value is None else _compact(value)

    def process_result_value(self, value: str | None, dialect: Dialect) -> Any:
        if value is None:
            return None
        if self.model is None:
            return json.loads(value)
        return (_parse_cached if self.cached else _parse)(self.model, value)

    def compare_values(self, x: Any, y: Any) -> bool:
        """Equal settings may still differ in which of them the user set, and that is stored too."""
        return x is y


def _parse(model: type[BaseModel], text: str) -> BaseModel:
    return model.model_validate(json.loads(text))


_parse_cached = lru_cache(maxsize=512)(_parse)
