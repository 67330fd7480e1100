"""Reads settings from files, variables and flags into entries that remember where they came from."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NamedTuple

from tierwork.config.errors import TierworkError
from tierwork.config.files import read_toml
from tierwork.config.schema import Place, StrictModel, dotted, listed, plain_key
from tierwork.config.settings import JobSettings, NotifySettings, SandboxSettings, Settings, TierSettings

PREFIX = "TIERWORK_"
MAX_DEPTH = 3  # as in tiers.low.model

_TABLES: dict[str, type[StrictModel]] = {
    "tiers.low": TierSettings,
    "sandbox": SandboxSettings,
    "notify": NotifySettings,
    "job": JobSettings,
}
_NAMED_BY_USER = (("prices",), ("repositories",), ("serve", "tokens"), ("job", "env"))
_FULL_NAMES = {key: f"{table}.{key}" for table, form in _TABLES.items() for key in form.model_fields}
del _FULL_NAMES["provider"]  # it is a top-level key too


class Entry(NamedTuple):
    place: Place
    value: Any
    source: str
    folder: Path = Path()  # where a relative path starts


def from_file(path: Path) -> list[Entry]:
    return [entry._replace(folder=path.parent) for entry in from_table(read_toml(path), str(path))]


def from_table(table: dict[str, Any], source: str) -> list[Entry]:
    """An entry per value, with the keys as the schema spells them."""
    entries: dict[Place, Entry] = {}
    for place, value in _leaves(table, ()):
        if place in entries:
            raise TierworkError("invalid-settings", f"{source}: {dotted(place)} is there twice. Remove one.")
        if len(place) == 1 and place[0] in _FULL_NAMES:
            heading = _FULL_NAMES[str(place[0])].rpartition(".")[0]
            raise TierworkError("invalid-settings", f"{source}: {place[0]} belongs below the line [{heading}].")
        entries[place] = Entry(place, value, source)
    return list(entries.values())


def _leaves(table: dict[str, Any], above: Place) -> Iterator[tuple[Place, Any]]:
    for key, value in table.items():
        place = (*above, key if above in _NAMED_BY_USER else plain_key(key))
        if isinstance(value, dict) and len(place) < MAX_DEPTH:
            yield from _leaves(value, place)
        else:
            yield place, value


def from_environment(models: Sequence[str]) -> list[Entry]:
    """The TIERWORK_* variables. A variable's name cannot spell most models, so it is matched against `models`."""
    spelled = {plain_key(model).replace(".", "_"): model for model in models}
    entries = []
    for name, text in sorted(os.environ.items()):
        if not name.startswith(PREFIX) or not text.strip():
            continue
        keys = name.removeprefix(PREFIX).split("__")
        if len(keys) == 1 and plain_key(keys[0]) not in Settings.model_fields:
            _refuse_near_miss(name)
            continue
        if plain_key(keys[0]) == "prices" and keys[1:]:
            keys[1] = spelled.get(plain_key(keys[1]), keys[1])
        elif plain_key(keys[0]) in ("serve", "repositories"):
            keys = [key.lower() for key in keys]
        entries += from_table(nested(keys, _table_or_text(text.strip())), name)
    return entries


def _table_or_text(text: str) -> Any:
    with suppress(ValueError, RecursionError):
        if text.startswith("{"):
            return json.loads(text)
    return text


def _refuse_near_miss(variable: str) -> None:
    """Other programs set TIERWORK_* too (Kubernetes does for each service), so only a near miss is an error."""
    meant = {key: key for key in Settings.model_fields if key != "serve"}  # TIERWORK_SERVER is no typo
    meant |= {"database": "database_url", "broker": "broker_url"}
    meant |= _FULL_NAMES | {name.replace(".", "_"): name for name in _FULL_NAMES.values()}
    for near in get_close_matches(plain_key(variable.removeprefix(PREFIX)), meant, n=1, cutoff=0.85):
        right = PREFIX + meant[near].replace(".", "__").upper()
        raise TierworkError("invalid-settings", f"{variable} is not a setting. Did you mean {right}?")


def from_flags(overrides: Sequence[str]) -> list[Entry]:
    """`KEY=VALUE` strings for [job]. An empty value restores the default, and a repeated list key adds."""
    values: dict[str, Any] = {}
    for override in overrides:
        typed, equals, text = override.partition("=")
        key, text = plain_key(typed).removeprefix("job."), text.strip()
        if not equals or not key.replace(".", "_").isidentifier():
            raise TierworkError("invalid-settings", "--set takes KEY=VALUE, as in --set batch_size=8.")
        if key.partition(".")[0] in Settings.model_fields:
            message = f"--set {key}: only [job] settings go here. Use the operator's file or a {PREFIX}* variable."
            raise TierworkError("invalid-settings", message)
        is_list = key in JobSettings.model_fields and isinstance(JobSettings.model_fields[key].default, list)
        values[key] = [*(values.get(key) or []), *listed(text)] if is_list and text else text or None
    return [Entry(("job", key), value, "--set") for key, value in values.items()]


def nested(keys: Sequence[str | int], value: Any) -> dict[str, Any]:
    """A table that holds the value at that place."""
    for key in reversed(keys):
        value = {key: value}
    return dict(value)
