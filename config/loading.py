"""Builds the settings from their layers, and limits what a repository's own file may set."""

import fcntl
import json
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

from pydantic import Field, ValidationError

from tierwork.config.errors import TierworkError
from tierwork.config.files import data, home, operator_file, overlay
from tierwork.config.prices import Price
from tierwork.config.providers import Model, price_factor
from tierwork.config.schema import Place, StrictModel, dotted, explain
from tierwork.config.secrets import MIN_SECRET_LENGTH, withhold
from tierwork.config.settings import JobSettings, Settings
from tierwork.config.sources import Entry, from_environment, from_file, from_flags, from_table, nested
from tierwork.config.urls import checked_url, sqlite_url

UP_FILE = "up.json"
# What the guides of local servers put in place of a key.
_NO_KEY = re.compile(r"(?i)|not[-_ ]needed|(sk-)?no-key(-required)?|lm-?studio|ollama|none|dummy|empty")

F = TypeVar("F", bound=StrictModel)


class _JobOnly(StrictModel):
    job: JobSettings = Field(default_factory=JobSettings)


def load_settings(workspace: Path | None = None, overrides: Sequence[str] = ()) -> Settings:
    """The settings in force, with `overrides` as given to `--set`. Nothing is created on disk.

    `job.model_fields_set` names what someone set. Any error is a `TierworkError` that names its source.
    """
    built_in = {"database_url": sqlite_url(home() / "tierwork.db"), "broker_url": _broker_of_up()}
    below = [*from_table(overlay(built_in, data("defaults.toml")), "defaults.toml"), *_operator_entries()]
    above = [*from_environment(_priced(below)), *from_flags(overrides)]
    entries = [checked_url(entry) for entry in (*below, *_workspace_entries(workspace, below, above), *above)]
    settings = _validate(Settings, entries)
    tokens = [one.token.get_secret_value() for one in settings.serve.tokens.values()]
    tokens += [os.path.expandvars(secret) for one in settings.repositories.values() for secret in one.credentials]
    for secret in map(str.strip, tokens):
        if len(secret) >= MIN_SECRET_LENGTH and not secret.startswith("${"):
            withhold(secret)
    for provider in settings.providers.values():  # however short: LiteLLM's examples have `sk-1234`
        for secret in (provider.key, *(os.environ.get(name, "").strip() for name in provider.key_variables)):
            if not _NO_KEY.fullmatch(secret):
                withhold(secret)
    prices = {model.id: _price(settings, model, entries) for model in settings.models()}
    return settings.model_copy(update={"prices": settings.prices | prices})


def override(job: JobSettings, overrides: Sequence[str]) -> JobSettings:
    """A job's settings with `--set` values laid over them."""
    stored = from_table({"job": job.model_dump(exclude_unset=True)}, "the job")
    return _job([*stored, *from_flags(overrides)])


def _price(settings: Settings, model: Model, entries: list[Entry]) -> Price:
    """What the operator wrote is used as it is. The built-in prices are Anthropic's, which a cloud may exceed."""
    key, factor = settings.price_key(model), price_factor(settings.endpoint(model.provider).kind)
    price, sources = settings.prices[key], {entry.place: entry.source for entry in entries}
    rates = ("input", "output", "cache_read", "cache_write")
    built_in = [rate for rate in rates if sources.get(("prices", key, rate)) == "defaults.toml"]
    return price.model_copy(update={rate: getattr(price, rate) * factor for rate in built_in})


def _broker_of_up() -> str | None:
    """A running `up` holds a lock on its file; one that can be locked was left by a dead `up`."""
    try:
        with (home() / UP_FILE).open() as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return str(json.load(file)["broker_url"])
    except (OSError, ValueError):  # no `up`, or one that has yet to write the file
        pass
    return None


def _operator_entries() -> list[Entry]:
    path = operator_file()
    if os.path.exists(path):
        return from_file(path)
    if os.environ.get("TIERWORK_CONFIG"):
        raise TierworkError(
            "invalid-settings", f"TIERWORK_CONFIG names {path}, which is missing. Create it, or unset it."
        )
    return []


def _workspace_entries(workspace: Path | None, below: list[Entry], above: list[Entry]) -> list[Entry]:
    if workspace is None:
        return []
    path = workspace / "tierwork.toml"
    if not os.path.isfile(path) or os.path.realpath(path) == os.path.realpath(operator_file()):
        return []
    entries = from_file(path)
    for entry in entries:
        if entry.place[0] != "job" or entry.place == ("job", "auto_execute"):
            raise _untrusted(path, f"set {dotted(entry.place)}: it holds only [job], without auto_execute")
    for name in ("budget_usd", "history"):
        ceiling = max(getattr(_job(below), name), getattr(_job(below + above), name))
        if getattr(_job(below + entries), name) > ceiling:
            raise _untrusted(path, f"raise {name} above {ceiling:g}")
    return entries


def _untrusted(path: Path, act: str) -> TierworkError:
    message = f"{path}: a workspace's file may not {act}. Move that to your own settings in {operator_file()}."
    return TierworkError("invalid-settings", message)


def _priced(entries: list[Entry]) -> list[str]:
    return [str(entry.place[1]) for entry in entries if entry.place[0] == "prices" and entry.place[1:]]


def _job(entries: list[Entry]) -> JobSettings:
    return _validate(_JobOnly, [entry for entry in entries if entry.place[0] == "job"]).job


def _validate(model: type[F], entries: list[Entry]) -> F:
    try:
        return model.model_validate(overlay(*(nested(entry.place, entry.value) for entry in entries)))
    except ValidationError as error:
        # The cause is dropped because pydantic's own text repeats the input, passwords included.
        raise TierworkError("invalid-settings", explain(error, lambda place: _origin(place, entries))) from None


def _origin(place: Place, entries: list[Entry]) -> str:
    """The setting's name, prefixed with the source that set it most specifically, or of several the last."""
    if not place:  # the one rule over all the settings: each tier's model has a price
        models = {entry.place: entry for entry in entries if entry.place[-1] in ("model", "backup_model")}
        priced = [None, "", *_priced(entries), *(key.partition("/")[2] for key in _priced(entries))]
        unpriced = (entry.source for entry in models.values() if entry.value not in priced)
        return next(unpriced, "")
    near = (entry for n in range(len(place), -1, -1) for entry in reversed(entries) if entry.place[:n] == place[:n])
    return f"{next(near).source}: {dotted(place)}"
