"""Turns each `for_each` subtask into one subtask per item or chunk, and quotes items safely in shell commands."""

import re
import shlex
from collections.abc import Container, Sequence
from typing import Any

from pydantic import ValidationError

from tierwork.config.errors import TierworkError
from tierwork.config.schema import explain
from tierwork.config.secrets import redact
from tierwork.orchestrator.plans.graph import refuse_repeated_ids
from tierwork.orchestrator.plans.schema import MAX_SUBTASKS, SubtaskSpec, inside
from tierwork.routing.project.paths import matches

MAX_DEPENDENCIES = 1_000_000
_COMMANDS = ("run", "checks", "interim_checks")
_TEXTS = ("name", "brief", "steps", "inputs", "outputs", "acceptance")
ITEM = "{item}"
EACH_ITEM = "<item>"  # stands for the items of a chunk in its prose

# These patterns are for `fill_command`, which follows just enough shell syntax to know how to quote.
_PLAIN = re.compile(r"[\w@%+=:,./-]+")
_WORD_START = re.compile(r"""(^|[\s;&|(<>`])["']*\Z""")
_TOKEN = re.compile(
    r"""
      (?P<item> \{item\} )
    | (?P<program> \b (?:(?:ba|da|k|z)?sh|python[\d.]*|node|perl|ruby) (?:\s+-\w+)* \s+-\w*[ce] \s+ )
    | (?P<inert> \$\{\w+\} | \$\(\( [\w\s$+*/%-]* \)\) )
    | (?P<unsupported> ` | << | \$?\(\( | \$\[ | \$\{ | \$(?=') | \b(?:case|eval)\s )
    | (?P<comment> (?<![^\s;&|(])\# )
    | \$\( | .
    """,
    re.VERBOSE | re.DOTALL,
)


def expand(subtasks: Sequence[SubtaskSpec], files: Sequence[str]) -> list[SubtaskSpec]:
    """The subtasks with each `for_each` replaced, in place, by `ID.1`, `ID.2`… Its dependents wait for them all.

    Globs are matched against `files`, in sorted order. Any error is a `TierworkError`.
    """
    refuse_repeated_ids(subtasks)
    parts: dict[str, list[SubtaskSpec]] = {}
    room = MAX_SUBTASKS - sum(subtask.for_each is None for subtask in subtasks)
    known = set(files)
    for subtask in subtasks:
        if subtask.for_each is not None:
            items, size = _items(subtask, files), subtask.chunk or 1
            chunks = [items[start : start + size] for start in range(0, len(items), size)]
            room -= len(chunks)
            if room < 0:
                raise _error(subtask, f"its {len(items):,} items take the plan past {MAX_SUBTASKS:,} subtasks.")
            parts[subtask.id] = [_chunk(subtask, n, chunk, known) for n, chunk in enumerate(chunks, 1)]
    expanded = [part for subtask in subtasks for part in parts.get(subtask.id, [subtask])]
    return _with_expanded_deps(expanded, {id: [part.id for part in group] for id, group in parts.items()})


def _items(subtask: SubtaskSpec, files: Sequence[str]) -> list[str]:
    if not isinstance(subtask.for_each, str):
        if not subtask.for_each or not all(item.strip() for item in subtask.for_each):
            raise _error(subtask, "the list, or an item of it, is empty. Fill it in, or remove the subtask.")
        return list(dict.fromkeys(subtask.for_each))
    try:
        pattern = inside(subtask.for_each)
    except ValueError as error:
        raise _error(subtask, f"{error}.") from error
    if found := sorted(file for file in files if matches(file, [pattern])):
        return found
    raise _error(
        subtask,
        f"{subtask.for_each!r} matches no file. A glob starts at the workspace's root (**/ reaches into folders) "
        "and sees neither ignored files nor those that subtasks will create; name such files in a list.",
    )


def _chunk(subtask: SubtaskSpec, number: int, items: Sequence[str], files: Container[str]) -> SubtaskSpec:
    """One subtask with the paths and the commands of all these items. Its prose is given once, with a list of them."""
    parts = [_part(subtask, number, item, item in files) for item in items]
    if len(parts) == 1:
        return parts[0]
    fields: dict[str, Any] = {
        key: list(dict.fromkeys(one for part in parts for one in getattr(part, key)))
        for key in ("inputs", "outputs", "checks", "interim_checks")
        if getattr(subtask, key)
    }
    if subtask.run:  # each has a shell of its own, as it would with no chunk
        fields["run"] = " && ".join(f"({run}\n)" for run in dict.fromkeys(part.run for part in parts))
    else:
        listed = "".join(f"\n- {item}" for item in items)
        fields["brief"] = redact(f"{subtask.brief.replace(ITEM, EACH_ITEM)}\n\nDo this for each {EACH_ITEM}:{listed}")
    if subtask.steps:
        fields["steps"] = [step.replace(ITEM, EACH_ITEM) for step in subtask.steps]
    if subtask.acceptance:
        fields["acceptance"] = subtask.acceptance.replace(ITEM, EACH_ITEM)
    if subtask.name:
        fields["name"] = subtask.name.replace(ITEM, f"{items[0]} and {len(items) - 1} more")
    return parts[0].model_copy(update=fields)


def _part(subtask: SubtaskSpec, number: int, item: str, is_file: bool) -> SubtaskSpec:
    def filled(key: str, value: Any) -> Any:
        if isinstance(value, list):
            return [filled(key, one) for one in value]
        return fill_command(value, item, is_file) if key in _COMMANDS else value.replace(ITEM, item)

    fields = subtask.model_dump(exclude_unset=True, exclude_none=True, exclude={"for_each", "chunk", "deps"})
    try:
        fields |= {key: filled(key, fields[key]) for key in (*_COMMANDS, *_TEXTS) if key in fields}
        part = SubtaskSpec.model_validate(fields | {"id": f"{subtask.id}.{number}"})
    except ValueError as error:
        reason = explain(error) if isinstance(error, ValidationError) else error
        raise _error(subtask, f"with the item {item!r}: {reason}") from error
    return part.model_copy(update={"deps": subtask.deps})


def _with_expanded_deps(subtasks: list[SubtaskSpec], parts: dict[str, list[str]]) -> list[SubtaskSpec]:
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


def _error(subtask: SubtaskSpec, reason: str) -> TierworkError:
    return TierworkError("invalid-plan", f"Subtask {subtask.id}, for_each: {reason}")


def fill_command(command: str, item: str, is_file: bool) -> str:
    """The command with each {item} as literal text within one word, whatever quotes are around it.

    Raises `ValueError` if the item needs quoting at a place where no quoting is sure to hold.
    """
    shell = _ShellState()
    filled = ""
    for token in _TOKEN.finditer(command):
        if token.lastgroup == "item" and not shell.escaped:
            like_option = is_file and item.startswith("-") and _WORD_START.search(filled)
            filled += shell.quote(f"./{item}" if like_option else item)
        else:
            shell.read(token)
            filled += token[0]
    return filled


class _ShellState:
    """Follows a command's quotes and substitutions as the shell will."""

    def __init__(self) -> None:
        self.open = [""]  # quotes, parentheses and a comment, the innermost last
        self.escaped = False
        self.program_depth: int | None = None  # inside a word that another interpreter reads again
        self.unsupported = False  # set after syntax that has quoting rules of its own

    def read(self, token: re.Match[str]) -> None:
        text, inner = token[0], self.open[-1]
        if self.escaped:
            self.escaped = False
        elif inner in ("'", "#"):
            if text == inner == "'" or (inner == "#" and "\n" in text):
                self.open.pop()
        elif text == "\\":
            self.escaped = True
        elif inner != '"':
            self._read_unquoted(text, token.lastgroup)
        elif text == '"':
            self.open.pop()
        elif text == "$(":
            self.open.append(text)
        else:
            self.unsupported |= token.lastgroup == "unsupported" and text.startswith(("`", "$(", "$[", "${"))

    def _read_unquoted(self, text: str, kind: str | None) -> None:
        if kind == "program":
            self.program_depth = self.program_depth or len(self.open)
        elif kind == "unsupported":
            self.unsupported = True
        elif kind == "comment" or text in ("'", '"', "(", "$("):
            self.open.append(text)
        elif text == ")" and self.open[-1]:
            self.open.pop()
        elif text in (";", "&", "|", " ", "\n") and len(self.open) == self.program_depth:
            self.program_depth = None

    def quote(self, item: str) -> str:
        if _PLAIN.fullmatch(item):
            return item
        if self.unsupported or self.program_depth or "#" in self.open:
            raise ValueError(
                "it needs quoting, which is not safe at this place in the command. "
                'Start the command with `item={item};` and use "$item", or pass {item} as an argument.'
            )
        around = self.open[-1] if self.open[-1] in ("'", '"') else ""
        return around + shlex.quote(item) + around
