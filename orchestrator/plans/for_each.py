"""Turns each `for_each` subtask into one subtask per item."""

from collections.abc import Sequence
from typing import Any

from pydantic import ValidationError

from tierwork.config.errors import TierworkError
from tierwork.config.schema import explain
from tierwork.orchestrator.plans.graph import refuse_repeated_ids
from tierwork.orchestrator.plans.quoting import ITEM, fill_command
from tierwork.orchestrator.plans.schema import MAX_SUBTASKS, SubtaskSpec, inside
from tierwork.routing.paths import matches

MAX_DEPENDENCIES = 1_000_000
_COMMANDS = ("run", "checks", "interim_checks")
_TEXTS = ("name", "brief", "steps", "inputs", "outputs", "acceptance")


def expand(subtasks: Sequence[SubtaskSpec], files: Sequence[str]) -> list[SubtaskSpec]:
    """The subtasks with each `for_each` replaced, in place, by `ID.1`, `ID.2`… Its dependents wait for them all.

    Globs are matched against `files`, in sorted order. Any fault is a `TierworkError`.
    """
    refuse_repeated_ids(subtasks)
    parts: dict[str, list[SubtaskSpec]] = {}
    room = MAX_SUBTASKS - sum(subtask.for_each is None for subtask in subtasks)
    known = set(files)
    for subtask in subtasks:
        if subtask.for_each is not None:
            items = _items(subtask, files)
            room -= len(items)
            if room < 0:
                raise _fault(subtask, f"its {len(items):,} items take the plan past {MAX_SUBTASKS:,} subtasks.")
            parts[subtask.id] = [_part(subtask, n, item, item in known) for n, item in enumerate(items, 1)]
    expanded = [part for subtask in subtasks for part in parts.get(subtask.id, [subtask])]
    return _rewired(expanded, {id: [part.id for part in group] for id, group in parts.items()})


def _items(subtask: SubtaskSpec, files: Sequence[str]) -> list[str]:
    if not isinstance(subtask.for_each, str):
        if not subtask.for_each or not all(item.strip() for item in subtask.for_each):
            raise _fault(subtask, "the list, or an item of it, is empty. Fill it in, or remove the subtask.")
        return list(dict.fromkeys(subtask.for_each))
    try:
        pattern = inside(subtask.for_each)
    except ValueError as error:
        raise _fault(subtask, f"{error}.") from error
    if found := sorted(file for file in files if matches(file, [pattern])):
        return found
    raise _fault(
        subtask,
        f"{subtask.for_each!r} matches no file. A glob starts at the workspace's root (**/ reaches into folders) "
        "and sees neither ignored files nor those that subtasks will create; name such files in a list.",
    )


def _part(subtask: SubtaskSpec, number: int, item: str, is_file: bool) -> SubtaskSpec:
    def filled(key: str, value: Any) -> Any:
        if isinstance(value, list):
            return [filled(key, one) for one in value]
        return fill_command(value, item, is_file) if key in _COMMANDS else value.replace(ITEM, item)

    fields = subtask.model_dump(exclude_unset=True, exclude_none=True, exclude={"for_each", "deps"})
    try:
        fields |= {key: filled(key, fields[key]) for key in (*_COMMANDS, *_TEXTS) if key in fields}
        part = SubtaskSpec.model_validate(fields | {"id": f"{subtask.id}.{number}"})
    except ValueError as error:
        reason = explain(error) if isinstance(error, ValidationError) else error
        raise _fault(subtask, f"with the item {item!r}: {reason}") from error
    return part.model_copy(update={"deps": subtask.deps})


def _rewired(subtasks: list[SubtaskSpec], parts: dict[str, list[str]]) -> list[SubtaskSpec]:
    result = []
    room = MAX_DEPENDENCIES
    for subtask in subtasks:
        deps = [id for dep in dict.fromkeys(subtask.deps) for id in parts.get(dep, [dep])]
        room -= len(deps)
        if room < 0:
            raise TierworkError(
                "invalid-plan",
                f"At {subtask.id} the plan passes {MAX_DEPENDENCIES:,} dependencies. Where many subtasks wait for "
                'many others, put one between the two groups, such as {id: gate, run: "true"}.',
            )
        result.append(subtask if deps == subtask.deps else subtask.model_copy(update={"deps": deps}))
    return result


def _fault(subtask: SubtaskSpec, reason: str) -> TierworkError:
    return TierworkError("invalid-plan", f"Subtask {subtask.id}, for_each: {reason}")
