"""YAML and JSON as plan files need them: scalars stay as typed, no key repeats, and size is bounded."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from tierwork.config.errors import TierworkError
from tierwork.config.schema import Place, plain_key

MAX_DEPTH = 50
MAX_VALUES = 1_000_000
MAX_CHARACTERS = 50_000_000  # an alias counts in full each time, here and in MAX_VALUES
_QUOTE_IT = "Indent with spaces, and put text in quotes if it has ': ' or starts with one of * & ! { [ @ ` %."


class Document(NamedTuple):
    data: Any
    lines: dict[Place, int]  # empty for JSON, whose parser keeps no positions

    def line(self, place: Place) -> int | None:
        """The line of this place, or of the nearest one above it."""
        return next((self.lines[place[:n]] for n in range(len(place), 0, -1) if place[:n] in self.lines), None)


def parse_document(text: str, path: Path) -> Document:
    """Numbers and dates come back as strings, so that the id 1.10 is not 1.1; the schema converts what it needs."""
    try:
        return Document(json.loads(text, parse_int=str, parse_float=str, object_pairs_hook=_json_object), {})
    except json.JSONDecodeError as error:
        if path.suffix.lower() == ".json":
            raise _error(path, error.lineno, f"this is not valid JSON: {error.msg} at column {error.colno}.") from error
    except RecursionError as error:
        raise TierworkError("invalid-plan", f"{path} is nested deeper than the limit of {MAX_DEPTH}.") from error
    except KeyError as error:
        raise TierworkError("invalid-plan", f"{path}: {error.args[0]}") from error
    try:
        return _YamlReader(text, path).document()
    except yaml.MarkedYAMLError as error:
        marks = [mark.line + 1 for mark in (error.problem_mark, error.context_mark) if mark]
        context = f" ({error.context} from line {marks[-1]})" if error.context else ""
        raise _error(path, marks[0], f"this is not valid YAML: {error.problem}{context}. {_QUOTE_IT}") from error
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise _error(path, line, f"{error.reason}. Save the plan as plain text.") from error


def _json_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    table: dict[str, Any] = {}
    for key, value in pairs:
        if key in table:
            owner = next((f" with the id {id!r:.80}" for name, id in pairs if name == "id"), "")
            raise KeyError(f"the key {key!r:.80} is there twice in one object{owner}. Remove one.")
        table[key] = value
    return table


def _error(path: Path, line: int, reason: str) -> TierworkError:
    return TierworkError("invalid-plan", f"{path}, line {line}: {reason}")


class _YamlReader:
    """Builds from the parser's events, so that a limit stops the reading at the moment it is passed."""

    def __init__(self, text: str, path: Path) -> None:
        self.events: Iterator[Any] = yaml.parse(text, Loader=yaml.CBaseLoader)
        self.path = path
        self.lines: dict[Place, int] = {}
        self.anchors: dict[str, tuple[Any, int, int]] = {}
        self.values = self.characters = 0

    def document(self) -> Document:
        data = None
        for event in self.events:
            if isinstance(event, yaml.NodeEvent) and (value := self.value(event, ())) is not None:
                if data is not None:
                    raise self.error_at(event, "a second document starts here. Remove the --- above it.")
                data = value
        return Document(data, self.lines)

    def value(self, event: Any, place: Place) -> Any:
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise self.error_at(
                    event, f"*{event.anchor} names no anchor above it. If it is text, put it in quotes."
                )
            value, values, characters = self.anchors[event.anchor]
            self.count(event, values, characters)
            return value
        if event.tag and event.tag != "tag:yaml.org,2002:str":  # else `run: ! grep x` would lose its `!` in silence
            raise self.error_at(event, f"YAML reads {event.tag} as a tag. Put text that starts with ! in quotes.")
        if len(place) > MAX_DEPTH:
            raise self.error_at(event, f"this is nested deeper than the limit of {MAX_DEPTH}.")
        values, characters = self.values, self.characters
        self.count(event, 1, len(getattr(event, "value", "")))
        if isinstance(event, yaml.ScalarEvent):
            value = None if not event.style and event.value in ("", "~", "null", "Null", "NULL") else event.value
        else:
            value = self.sequence(place) if isinstance(event, yaml.SequenceStartEvent) else self.mapping(place)
        if event.anchor:
            self.anchors[event.anchor] = value, self.values - values, self.characters - characters
        return value

    def sequence(self, place: Place) -> list[Any]:
        items: list[Any] = []
        while not isinstance(event := next(self.events), yaml.SequenceEndEvent):
            self.lines[*place, len(items)] = event.start_mark.line + 1
            items.append(self.value(event, (*place, len(items))))
        return items

    def mapping(self, place: Place) -> dict[str, Any]:
        table: dict[str, Any] = {}
        while not isinstance(event := next(self.events), yaml.MappingEndEvent):
            line = event.start_mark.line + 1
            if not isinstance(event, yaml.ScalarEvent):
                raise self.error_at(event, f"a key should be a word. {_QUOTE_IT}")
            if event.value in table:
                raise self.error_at(event, f"the key {event.value!r:.80} is there twice. Remove one.")
            self.lines[*place, plain_key(event.value)] = line
            table[event.value] = self.value(next(self.events), (*place, plain_key(event.value)))
        merged = table.pop("<<", [])
        for shared in merged if isinstance(merged, list) else [merged]:
            if not isinstance(shared, dict):
                raise self.error_at(event, "<< takes an alias of keys with their values, as in <<: *shared.")
            table |= {key: value for key, value in shared.items() if key not in table}
        return table

    def count(self, event: Any, values: int, characters: int) -> None:
        self.values += values
        self.characters += characters
        if self.values > MAX_VALUES or self.characters > MAX_CHARACTERS:
            limits = f"{MAX_VALUES:,} values or {MAX_CHARACTERS:,} characters"
            raise self.error_at(event, f"with its aliases written out, the plan passes the limit of {limits}.")

    def error_at(self, event: Any, reason: str) -> TierworkError:
        return _error(self.path, event.start_mark.line + 1, reason)
