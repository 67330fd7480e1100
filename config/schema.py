"""Field types for what people type, and validation errors in their words."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Annotated, Any, Literal, Protocol, Self, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, model_validator
from pydantic_core import ErrorDetails

from tierwork.config.errors import suggestion

Place = tuple[str | int, ...]


def _lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def listed(value: Any) -> Any:
    """One value where a list is due counts as a list of one."""
    if isinstance(value, str) and value.startswith("["):  # a flag or a variable has no other way to hold a list
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value if isinstance(value, list | tuple) else [value]


AnyCase = BeforeValidator(_lower)
OneOrMany = BeforeValidator(listed)
Strings = Annotated[list[str], OneOrMany]

Tier = Literal["low", "medium", "high"]
TIERS: tuple[Tier, ...] = get_args(Tier)
QUEUES = ("planner", *TIERS, "review")  # those that every fleet needs
FORGE = "forge"  # the queue that talks to the repositories in the settings
Family = Literal["explorer", "analyst", "librarian", "executor", "tester", "reviewer"]
TeamRole = Literal["viewer", "member", "admin"]
Mode = Literal["quick", "normal"]
Risk = Literal["R0", "R1", "R2", "R3", "R4"]  # as strings, they compare in order


def plain_key(key: object) -> str:
    """A key as the schema spells it, whatever its case and dashes."""
    return str(key).strip().lower().replace("-", "_")


class _BadKey(ValueError):
    def __init__(self, key: str, message: str) -> None:
        super().__init__(message)
        self.key = key


class Value(BaseModel):
    """Something that Tierwork itself records."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    def but(self, **changes: Any) -> Self:
        """A copy with these fields changed."""
        if unknown := changes.keys() - type(self).model_fields.keys():
            raise TypeError(f"{type(self).__name__} has no field {', '.join(sorted(unknown))}")
        return self.model_copy(update=changes)


class StrictModel(BaseModel):
    """Something a person or a model fills in: an unknown key is an error, and an empty value is no value."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _tidy_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        tidy = {}
        for key, value in data.items():
            name = plain_key(key)
            if name not in cls.model_fields:
                raise _BadKey(name, f"unknown key {key!r:.80}.{suggestion(name, cls.model_fields)}")
            if name in tidy:
                raise _BadKey(name, f"the key {key!r} is there twice")
            tidy[name] = value
        return {name: value for name, value in tidy.items() if value is not None}


def dotted(place: Place) -> str:
    return ".".join(part if str(part).isprintable() else repr(part) for part in map(str, place))


class _Invalid(Protocol):
    """A validation error, of pydantic's or of FastAPI's."""

    def errors(self) -> Sequence[Any]: ...


def explain(error: _Invalid, name: Callable[[Place], str] = dotted) -> str:
    """The first few errors, a line each, with the place of each as `name` spells it. No URL is repeated."""
    lines = []
    for details in error.errors()[:5]:
        cause = details.get("ctx", {}).get("error")
        place = (*details["loc"], cause.key) if isinstance(cause, _BadKey) else details["loc"]
        lines.append(": ".join(filter(None, [name(place), _message(details)])))
    return "\n".join(lines)


def _message(details: ErrorDetails) -> str:
    kind, given = details["type"], details["input"]
    if kind in ("model_type", "dict_type"):
        return "this should hold keys with their values"
    if kind == "string_type" and isinstance(given, dict | list):
        return "this should be one text; put it in quotes if it has a colon, braces or brackets"
    message = details["msg"].removeprefix("Value error, ")
    if kind in ("value_error", "missing") or not isinstance(given, str | int | float) or "://" in str(given):
        return message
    return f"{message}, not {given!r:.80}"
