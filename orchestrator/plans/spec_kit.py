"""Converts spec-kit's tasks.md into a plan."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any

from tierwork.config.errors import TierworkError
from tierwork.orchestrator.plans.schema import MAX_SUBTASKS

_ID = r"T-?\d{1,9}[a-z]?(?:\.\d{1,3})?\b"
_IDS = rf"{_ID}(?:(?:[\s,&+\u2013-]|and|through|to)+{_ID})*"
_PHASE = r"\W*phase\s+\d"
_TICKS = frozenset("xX\u2713\u2714\u2705\u2611")
# `~`, `/` and `>` mark work in progress. A label such as [P] is not a box.
_BOX = rf"\s*(?:[-*+]|\d+[.)])\s*\[ ?(?P<mark>[ ~/>{''.join(sorted(_TICKS))}]?)\ufe0f? ?\]\s*"
_TASK = re.compile(
    rf"{_BOX}(?P<early_labels>(?:\[(?!{_ID})\w+\]\s*)*)[*`\[]*(?P<id>{_ID})[*`\]:.]*\s*"
    r"(?P<labels>(?:\[\w+\]\s*)*)(?P<text>.*)",
    re.IGNORECASE,
)
# An id with only markup, labels or the word "Task" before it, and words after it. A range of ids is prose.
_LEADING_ID = re.compile(
    rf"(?:\[[^\[\]]{{0,12}}\]|\d+[.)]|task\b|\W){{0,40}}?(?P<id>{_ID})(?![\s\u2013-]*{_ID})\W+\w", re.IGNORECASE
)
_NEEDS = re.compile(
    rf"\b(?:depends(?: on)?|dependenc(?:y|ies)|requires|after|blocked by)[\s:*]+({_IDS})", re.IGNORECASE
)
# A list of ids with no verb matches too, or it would be tried again from each of its ids.
_RULE = re.compile(
    rf"\b({_IDS})(?:\)?\s+(blocks?|before|depends? on|requires?)\s[\w\s]{{0,40}}?\(?\b({_IDS}))?", re.IGNORECASE
)
_HIDDEN = re.compile(
    r"^(`{3,}|~{3,}).*?(?:(?P<fence_end>^ {0,3}\1)|\Z)|<!--.*?(?:(?P<comment_end>-->)|\Z)", re.DOTALL | re.MULTILINE
)


@dataclass
class _Task:
    id: str
    line: int
    finished: bool
    parallel: bool
    lines: list[str]


@dataclass
class _Phase:
    notes: list[str]  # its heading, then its prose
    tasks: list[_Task] = field(default_factory=list)
    unnumbered: list[int] = field(default_factory=list)  # lines of open boxes that have no id
    leading_ids: list[tuple[int, str]] = field(default_factory=list)  # other lines that start with an id


def from_spec_kit(text: str, path: Path) -> dict[str, Any]:
    """A plan's fields: a subtask per open task. Tasks run in order, but neighbours marked [P] run together."""
    phases = _phases(text, path)
    tasks = [task for phase in phases for task in phase.tasks]
    _refuse_unusable(phases, tasks, path)
    stated = _stated_dependencies(phases, tasks)
    met = {task.id for task in tasks} - {task.id for task in tasks if not task.finished}
    subtasks = []
    before: list[str] = []
    for phase in phases:
        for step in _steps(phase.tasks):
            for task in step:
                deps = [dep for dep in dict.fromkeys(before + stated.get(task.id, [])) if dep not in met]
                brief = "\n".join(
                    [*task.lines, "", "This task is part of:", *phase.notes] if phase.notes else task.lines
                )
                subtasks.append({"id": task.id, "name": task.lines[0], "deps": deps, "brief": brief})
            before = [task.id for task in step] or before
    introduction = [] if phases[0].tasks else phases[0].notes
    return {"goal": "\n".join(introduction) or f"Finish the open tasks of {path.name}", "subtasks": subtasks}


def _phases(text: str, path: Path) -> list[_Phase]:
    phases = [_Phase([])]
    task = None
    for number, line in enumerate(_visible(text, path).split("\n"), 1):
        phase, line = phases[-1], line.rstrip()
        if found := _TASK.match(line):
            parallel = "[P]" in (found["early_labels"] + found["labels"]).upper()
            task = _Task(found["id"].capitalize(), number, found["mark"] in _TICKS, parallel, [found["text"]])
            phase.tasks.append(task)
            continue
        if found := _LEADING_ID.match(line):
            phase.leading_ids.append((number, found["id"].capitalize()))
        if task and line[:1].isspace():
            task.lines.append(line)
        elif line.strip("-* "):
            task = None
            if re.match(rf"##\s|#+\s*{_PHASE}", line, re.IGNORECASE):
                phases.append(_Phase([line.lstrip("# ")]))
            elif box := re.match(_BOX, line):
                if box["mark"] not in _TICKS:
                    phase.unnumbered.append(number)
            else:
                phase.notes.append(line.lstrip("# "))
    return phases


def _visible(text: str, path: Path) -> str:
    """The text with its code blocks and comments blanked, so that line numbers stay."""

    def blank(hidden: re.Match[str]) -> str:
        is_closed = hidden["fence_end"] or hidden["comment_end"]
        if not is_closed and any(map(_TASK.match, hidden[0].split("\n"))):
            line = text.count("\n", 0, hidden.start()) + 1
            raise _error(path, line, "this code block or comment is never closed, so it hides the tasks after it.")
        return "\n" * hidden[0].count("\n")

    return _HIDDEN.sub(blank, text)


def _refuse_unusable(phases: list[_Phase], tasks: list[_Task], path: Path) -> None:
    example = "`- [ ] T001 [P] What to do`"
    first: dict[str, _Task] = {}
    for task in tasks:
        earlier = first.setdefault(task.id, task)
        if earlier is not task and not (earlier.finished and task.finished):
            state = "both ticked and open" if earlier.finished != task.finished else "open twice"
            raise _error(path, task.line, f"{task.id} is {state}, here and on line {earlier.line}. Keep one of them.")
    for phase in phases:
        for line, id in phase.leading_ids:
            if id not in first:
                advice = f"Write it as {example}, or have the file planned with --requirements."
                raise _error(path, line, f"{id} looks like a task, but has no box that is empty or ticked. {advice}")
        # Boxes in any other section are checklists about the plan itself.
        is_work = phase.tasks or (phase.notes and re.match(_PHASE, phase.notes[0], re.IGNORECASE))
        if is_work and phase.unnumbered:
            raise _error(path, phase.unnumbered[0], f"this task has no id. Write it as {example}.")
    if not tasks:
        message = f"{path} has no spec-kit task, such as {example}. To plan from a document, use --requirements."
        raise TierworkError("invalid-plan", message)
    if len(tasks) > MAX_SUBTASKS:
        raise TierworkError("invalid-plan", f"{path} has {len(tasks):,} tasks, past the limit of {MAX_SUBTASKS:,}.")
    if all(task.finished for task in tasks):
        raise TierworkError("invalid-plan", f"{path} has no unfinished task, so there is nothing to run.")


def _error(path: Path, line: int, message: str) -> TierworkError:
    return TierworkError("invalid-plan", f"{path}, line {line}: {message}")


def _steps(tasks: list[_Task]) -> Iterator[list[_Task]]:
    """The open tasks, in groups that may run together."""
    for parallel, neighbours in groupby(tasks, key=lambda task: task.parallel):
        left = [task for task in neighbours if not task.finished]
        yield from [left] if parallel else ([task] for task in left)


def _stated_dependencies(phases: list[_Phase], tasks: list[_Task]) -> dict[str, list[str]]:
    """From a task's own text ("depends on T003"), and from prose ("T003 blocks T005-T007")."""
    order = [task.id for task in tasks]
    stated = {task.id: _named(" ; ".join(_NEEDS.findall("\n".join(task.lines))), order) for task in tasks}
    for left, verb, right in (rule for phase in phases for note in phase.notes for rule in _RULE.findall(note)):
        first, then = (left, right) if verb.lower().startswith(("block", "before")) else (right, left)
        for id in _named(then, order):
            stated.setdefault(id, []).extend(dep for dep in _named(first, order) if dep != id)
    return stated


def _named(text: str, order: list[str]) -> list[str]:
    ids: list[str] = []
    for pair in re.findall(rf"({_ID})(?:\s*(?:[\u2013-]|through|to)\s*({_ID}))?", text, re.IGNORECASE):
        first, last = (id.capitalize() for id in pair)
        is_range = last and first in order and last in order
        ids += order[order.index(first) : order.index(last) + 1] if is_range else filter(None, (first, last))
    return ids
