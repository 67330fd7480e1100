"""Converts Task Master's tasks.json into a plan."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from tierwork.config.errors import TierworkError
from tierwork.config.schema import AnyCase, Strings, dotted, explain

_FINISHED = ("done", "completed", "cancelled", "canceled")


class _Item(BaseModel):
    """Task Master adds fields from one version to the next, so unknown ones are let through."""

    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True, defer_build=True)

    title: str = ""
    description: str = ""
    details: str = ""
    testStrategy: str = ""
    status: Annotated[str, AnyCase] = "pending"

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, data: Any) -> Any:
        return {key: value for key, value in data.items() if value is not None} if isinstance(data, dict) else data

    @property
    def finished(self) -> bool:
        return self.status in _FINISHED

    @property
    def text(self) -> str:
        return "\n\n".join(filter(None, [self.title, self.description, self.details]))


class _Task(_Item):
    id: str
    dependencies: Strings = []
    subtasks: list[_Item] = []


class _TaskList(BaseModel):
    model_config = ConfigDict(defer_build=True)

    tasks: list[_Task]
    metadata: dict[str, Any] | None = None


def task_lists(data: object) -> dict[str, dict[str, Any]]:
    """A Task Master file's lists by tag, with a flat file's as `master`. Empty for any other document."""
    if not isinstance(data, dict) or "subtasks" in data:
        return {}
    if isinstance(tasks := data.get("tasks"), list):
        is_misspelt_plan = any(isinstance(task, dict) and {"brief", "run"} & task.keys() for task in tasks)
        return {} if is_misspelt_plan else {"master": data}
    return {tag: value for tag, value in data.items() if isinstance(value, dict) and "tasks" in value}


def from_task_master(lists: dict[str, dict[str, Any]], tag: str | None, path: Path) -> dict[str, Any]:
    """A plan's fields: a subtask per unfinished task, with its unfinished children as steps."""
    tag = _chosen(lists, tag, path)
    try:
        chosen = _TaskList.model_validate(lists[tag])
    except ValidationError as error:
        raise TierworkError("invalid-plan", explain(error, lambda at: f"{path}, {dotted((tag, *at))}")) from error
    left = [task for task in chosen.tasks if not task.finished]
    if not left:
        message = f"{path} has no unfinished task under {tag!r}, so there is nothing to run."
        if others := _tags_with_work(lists):
            message += f" There is work under {others}: choose with --tag."
        raise TierworkError("invalid-plan", message)
    if both := sorted({task.id for task in left} & {task.id for task in chosen.tasks if task.finished}):
        message = f"{path}: under {tag!r}, task {both[0]} is there twice, both finished and open. Keep one of them."
        raise TierworkError("invalid-plan", message)
    ids = {task.id for task in chosen.tasks}
    met = ids - {task.id for task in left}
    project = (chosen.metadata or {}).get("projectName")
    return {
        "goal": f"Finish the open tasks of {project or path.name}",
        "subtasks": [_subtask(task, ids, met) for task in left],
    }


def _chosen(lists: dict[str, dict[str, Any]], tag: str | None, path: Path) -> str:
    filled = [name for name, value in lists.items() if value["tasks"]]
    if tag is None and len(filled) > 1 and "master" not in filled:
        message = f"{path} has tasks under the tags {filled}, and unfinished ones under {_tags_with_work(lists)}."
        raise TierworkError("invalid-plan", f"{message} Choose one with --tag.")
    if tag is None:
        return "master" if "master" in filled else next(iter(filled or lists))
    if tag not in lists:
        raise TierworkError("invalid-plan", f"{path} has no tag {tag!r}. Its tags are {list(lists)}.")
    return tag


def _tags_with_work(lists: dict[str, dict[str, Any]]) -> list[str]:
    tags = []
    for tag, tasks in lists.items():
        with suppress(ValidationError):  # it is reported if that tag is chosen
            if not all(task.finished for task in _TaskList.model_validate(tasks).tasks):
                tags.append(tag)
    return tags


def _subtask(task: _Task, ids: set[str], met: set[str]) -> dict[str, Any]:
    deps = [dep if dep in ids else dep.partition(".")[0] for dep in task.dependencies]  # "3.2" is a child of 3
    done = [f"- {child.title} ({child.status})" for child in task.subtasks if child.finished]
    return {
        "id": task.id,
        "name": task.title,
        "deps": [dep for dep in dict.fromkeys(deps) if dep not in met],
        "brief": "\n".join([task.text, "", "These parts need no more work:", *done]) if done else task.text,
        "steps": [
            f"{child.text}\n\nTo test it: {child.testStrategy}" if child.testStrategy else child.text
            for child in task.subtasks
            if not child.finished
        ],
        "acceptance": task.testStrategy,
    }
