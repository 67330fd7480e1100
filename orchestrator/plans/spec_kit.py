"""Converts spec-kit's tasks.md into a plan."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any

from tierwork.config.errors import TierworkError
from tierwork.orchestrator.plans.schema import MAX_SUBTASKS

_ID = r"T-?\d{1,9}[a-z]?\b"
_IDS = rf"{_ID}(?:(?:[\s,&+\u2013-]|and|through|to)+{_ID})*"
_BOX = r"\s*(?:[-*+]|\d+[.)])\s*\[(?P<mark>[^\]]?)\]\s*"
_TASK = re.compile(rf"{_BOX}[*`\[]*(?P<id>{_ID})[*`\]:.]*\s*(?P<labels>(?:\[\w+\]\s*)*)(?P<text>.*)", re.IGNORECASE)
_NEEDS = re.compile(
    rf"\b(?:depends(?: on)?|dependenc(?:y|ies)|requires|after|blocked by)[\s:*]+({_IDS})", re.IGNORECASE
)
# A list of ids with no verb matches too, or it would be tried again from each of its ids.
_RULE = re.compile(
    rf"\b({_IDS})(?:\)?\s+(blocks?|before|depends? on|requires?)\s[\w\s]{{0,40}}?\(?\b({_IDS}))?", re.IGNORECASE
)
_HIDDEN = re.compile(r"^(```|~~~).*?(?:^\1|\Z)|<!--.*?(?:-->|\Z)", re.DOTALL | re.MULTILINE)


@dataclass
class _Task:
    id: str
    finished: bool
    parallel: bool
    lines: list[str]


@dataclass
class _Phase:
    notes: list[str]  # its heading, then its prose
    tasks: list[_Task] = field(default_factory=list)
    unnumbered: list[int] = field(default_factory=list)  # lines of open boxes that have no id


def from_spec_kit(text: str, path: Path) -> dict[str, Any]:
    """A plan's fields: a subtask per open task. Tasks run in order, but neighbours marked [P] run together."""
    phases = _phases(text)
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


def _phases(text: str) -> list[_Phase]:
    phases = [_Phase([])]
    task = None
    for number, line in enumerate(_HIDDEN.sub(lambda hidden: "\n" * hidden[0].count("\n"), text).split("\n"), 1):
        phase, line = phases[-1], line.rstrip()
        if found := _TASK.match(line):
            finished, parallel = found["mark"].lower() == "x", "[P]" in found["labels"].upper()
            task = _Task(found["id"].capitalize(), finished, parallel, [found["text"]])
            phase.tasks.append(task)
        elif task and line[:1].isspace():
            task.lines.append(line)
        elif line.strip("-* "):
            task = None
            if re.match(r"##\s|#+\s*\W*phase\s+\d", line, re.IGNORECASE):
                phases.append(_Phase([line.lstrip("# ")]))
            elif box := re.match(_BOX, line):
                if box["mark"].lower() != "x":
                    phase.unnumbered.append(number)
            else:
                phase.notes.append(line.lstrip("# "))
    return phases


def _refuse_unusable(phases: list[_Phase], tasks: list[_Task], path: Path) -> None:
    example = "`- [ ] T001 [P] What to do`"
    for phase in phases:
        if phase.tasks and phase.unnumbered:  # elsewhere, boxes are checklists about the plan itself
            message = f"{path}, line {phase.unnumbered[0]}: this task has no id. Write it as {example}."
            raise TierworkError("invalid-plan", message)
    if not tasks:
        message = f"{path} has no spec-kit task, such as {example}. To plan from a document, use --requirements."
        raise TierworkError("invalid-plan", message)
    if len(tasks) > MAX_SUBTASKS:
        raise TierworkError("invalid-plan", f"{path} has {len(tasks):,} tasks, past the limit of {MAX_SUBTASKS:,}.")
    if all(task.finished for task in tasks):
        raise TierworkError("invalid-plan", f"{path} has no unfinished task, so there is nothing to run.")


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
