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

    def to_text(self, value: str | None) -> str | None:
        return value and redact(value).replace("\0", "\ufffd").encode(errors="replace").decode()

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return self.to_text(value)


class Json(TypeDecorator[Any]):
    """Plain data, or a frozen pydantic model."""

    impl = Text
    cache_ok = True

    def __init__(self, model: type[BaseModel] | None = None) -> None:
        super().__init__()
        self.model = model

    def to_text(self, value: Any) -> str | None:
        if isinstance(value, BaseModel):
            value = value.model_dump(exclude_unset=True)
        return None if value is None else _compact(value)

    def from_text(self, text: str | None) -> Any:
        if text is None:
            return None
        return _parsed(self.model, text) if self.model else json.loads(text)

    def process_bind_param(self, value: Any, dialect: Dialect) -> str | None:
        return self.to_text(value)

    def process_result_value(self, value: str | None, dialect: Dialect) -> Any:
        return self.from_text(value)


@lru_cache(maxsize=512)  # every transition loads its job, whose documents rarely change
def _parsed(model: type[BaseModel], text: str) -> BaseModel:
    return model.model_validate(json.loads(text))
