"""Reads a plan from any file that may hold one, and writes it for a person to edit."""

from collections.abc import Callable, Sequence
from pathlib import Path
from textwrap import indent
from typing import Any

import yaml
from pydantic import ValidationError

from tierwork.config.errors import TierworkError
from tierwork.config.files import read_text
from tierwork.config.schema import Place, dotted, explain, listed, plain_key
from tierwork.orchestrator.plans.schema import MAX_SUBTASKS, Plan
from tierwork.orchestrator.plans.spec_kit import from_spec_kit
from tierwork.orchestrator.plans.syntax import Document, parse_document
from tierwork.orchestrator.plans.task_master import from_task_master, task_lists


def read_plan(path: Path, tag: str | None = None) -> Plan:
    """The plan in a YAML, JSON, Task Master or spec-kit file. Its graph is left to `expand` and `layers`.

    Any error is a `TierworkError` that names the file and the place.
    """
    document = _read(path, tag)

    def where(place: Place) -> str:
        line = document.line(place)
        return f"{path}, line {line}" if line else str(path)

    return _validated(document.data, where)


def parse_plan(data: object) -> Plan:
    """The plan that a model submitted. An error is a `TierworkError` that names the subtask by its id."""
    return _validated(data, lambda _: "")


def _read(path: Path, tag: str | None) -> Document:
    text = read_text(path, "invalid-plan")
    if not text.strip():
        raise TierworkError("invalid-plan", f"{path} is empty. A plan needs at least one subtask.")
    is_markdown = path.suffix.lower() in (".md", ".markdown")
    document = Document(from_spec_kit(text, path), {}) if is_markdown else parse_document(text, path)
    if lists := task_lists(document.data):
        return Document(from_task_master(lists, tag, path), {})
    if tag is not None:
        raise TierworkError("invalid-plan", f"{path} is not a Task Master file, so it has no tags. Leave --tag out.")
    return document


def _validated(data: object, where: Callable[[Place], str]) -> Plan:
    subtasks = listed(_field(data, "subtasks") or [])

    def name(place: Place) -> str:
        words = [where(place), dotted(place)]
        if len(place) > 1 and place[0] == "subtasks" and isinstance(index := place[1], int):
            id = _field(subtasks[index], "id")
            label = dotted((str(id)[:80],)) if isinstance(id, str | int) else f"number {index + 1}"
            words[1:] = [f"subtask {label}", dotted(tuple(key for key in place[2:] if isinstance(key, str)))]
        return ", ".join(filter(None, words))

    if not isinstance(data, dict):
        raise TierworkError(
            "invalid-plan", f"{name(()) or 'This'} is not a plan: it needs a key `subtasks` with a list."
        )
    if len(subtasks) > MAX_SUBTASKS:
        raise TierworkError(
            "invalid-plan", f"{name(('subtasks',))}: {len(subtasks):,} is past the limit of {MAX_SUBTASKS:,}."
        )
    try:
        return Plan.model_validate(data)
    except ValidationError as error:
        raise TierworkError("invalid-plan", explain(error, name)) from error


def _field(table: object, name: str) -> Any:
    return next((v for key, v in table.items() if plain_key(key) == name), None) if isinstance(table, dict) else None


def dump_plan(plan: Plan, additions: Sequence[str] = ()) -> str:
    """YAML that leaves the defaults out and reads back as an equal plan. Additions to the task are a comment."""
    fields = plan.model_dump(mode="json", exclude_defaults=True)
    fields = {name: fields[name] for name in ("goal", "setup", "checks") if name in fields} | fields
    added = _dump({"Added to the task": list(additions)}) if additions else ""
    return indent(added, "# ") + _dump(fields)


def _dump(fields: dict[str, Any]) -> str:
    return yaml.dump(fields, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=2**30)


class _Dumper(yaml.CSafeDumper):
    def text(self, value: str) -> yaml.Node:
        value = value.encode(errors="replace").decode()  # JSON can hold half a surrogate pair, and YAML cannot
        needs_escapes = not value.replace("\n", "").isprintable()
        style = "|" if "\n" in value else ""
        return self.represent_scalar("tag:yaml.org,2002:str", value, '"' if needs_escapes else style)

    def sequence(self, items: list[Any]) -> yaml.Node:
        words = all(isinstance(item, str) and len(item.split()) == 1 for item in items)
        return self.represent_sequence("tag:yaml.org,2002:seq", items, flow_style=words and len(str(items)) < 100)


_Dumper.add_representer(str, _Dumper.text)
_Dumper.add_representer(list, _Dumper.sequence)
