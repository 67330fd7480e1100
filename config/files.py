"""Finds and reads files: those that users supply, and the data files that they may override."""

import json
import os
import re
import tomllib
from collections.abc import Collection
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from platformdirs import user_data_path
from pydantic import TypeAdapter, ValidationError

from tierwork.config.errors import TierworkError, suggestion
from tierwork.config.schema import explain

PACKAGED = Path(__file__).parent
MAX_FILE_MB = 20

T = TypeVar("T")


def home() -> Path:
    """The folder of all local state."""
    return Path(os.environ.get("TIERWORK_HOME") or user_data_path("tierwork")).expanduser().absolute()


def operator_file() -> Path:
    return Path(os.environ.get("TIERWORK_CONFIG") or home() / "tierwork.toml").expanduser().absolute()


def data_folders() -> tuple[Path, Path]:
    """Where data files are looked for, the operator's overrides last."""
    return PACKAGED, operator_file().parent / "tierwork.d"


def read_bytes(path: Path, code: str) -> bytes:
    """The file's content, up to the size limit. Any failure is a `TierworkError` with this code."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_MB * 2**20 + 1)
    except OSError as error:
        raise TierworkError(code, f"Cannot read {path}: {error.strerror}.") from error
    if len(content) > MAX_FILE_MB * 2**20:
        raise TierworkError(code, f"{path} is larger than the limit of {MAX_FILE_MB} MB.")
    return content


def decode(content: bytes, name: str, code: str) -> str:
    """UTF-8, UTF-16 or UTF-32 as text with Unix line ends."""
    try:
        return content.decode(json.detect_encoding(content)).replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise TierworkError(code, f"{name}, line {line}: this is not UTF-8 text. Save the file as UTF-8.") from error


def read_text(path: Path, code: str) -> str:
    return decode(read_bytes(path, code), str(path), code)


def read_toml(path: Path) -> dict[str, Any]:
    text = read_text(path, "invalid-settings")
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise TierworkError(
            "invalid-settings", f"{path} is not valid TOML: {_pasted(text, error) or error}."
        ) from error


def _pasted(text: str, error: Exception) -> str | None:
    """Names the character at fault if it only looks like TOML's own, as those from a web page or a chat do."""
    lines, place = text.split("\n"), re.search(r"line (\d+), column (\d+)", str(error))
    number, column = map(int, place.groups()) if place else (len(lines), len(lines[-1]))
    outside_strings = re.sub(r""""[^"]*"|'[^']*'""", "", lines[number - 1][:column])
    for character in reversed(outside_strings):
        if character in "\u2018\u2019\u201a\u201c\u201d\u201e":
            return f"line {number} has a curly quote ({character}). Type a straight one in its place"
        if character in "\u00a0\u2007\u202f":
            return f"line {number} has a no-break space. Type a plain space in its place"
        if character in "\u200b\u2060\ufeff":
            return f"line {number} has an invisible character (U+{ord(character):04X}). Type the line again"
    return None


def overlay(*layers: dict[str, Any]) -> dict[str, Any]:
    """Nested tables merged key by key; a later value wins."""
    merged: dict[str, Any] = {}
    for layer in layers:
        for key, value in layer.items():
            both_tables = isinstance(value, dict) and isinstance(merged.get(key), dict)
            merged[key] = overlay(merged[key], value) if both_tables else value
    return merged


@cache
def data(name: str) -> dict[str, Any]:
    """A packaged TOML file, with the operator's file of the same name laid over it."""
    return overlay(*(read_toml(folder / name) for folder in data_folders() if (folder / name).exists()))


def entries(name: str, keys: Collection[str], form: type[T]) -> dict[str, T]:
    """A data file that may have only these keys at its top, each with a value of this form."""
    for key in data(name):
        if key not in keys:
            hint = suggestion(key, keys) or f" The keys are: {', '.join(keys)}."
            raise bad_override(name, f"unknown key {key!r:.80}.{hint}")
    try:
        return TypeAdapter(dict[str, form]).validate_python(data(name))  # type: ignore[valid-type]
    except ValidationError as error:
        raise bad_override(name, explain(error)) from error


def bad_override(name: str, problem: str) -> TierworkError:
    """The packaged files are tested, so an error in a data file must be in the operator's override."""
    return TierworkError("invalid-settings", f"{data_folders()[-1] / name}: {problem}")


@cache
def prompt(name: str) -> str:
    paths = [folder / "prompts" / f"{name}.md" for folder in data_folders()]
    return read_text([path for path in paths if path.exists()][-1], "invalid-settings").strip()
