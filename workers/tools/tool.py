"""What a tool is. Its docstring and its fields' descriptions are what the model reads."""

import inspect
import json
from dataclasses import dataclass, field
from functools import cache
from typing import Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict

from tierwork.config.schema import Tier
from tierwork.orchestrator.domain.attempt_result import AttemptResult
from tierwork.workers.runtime.context import TaskContext
from tierwork.workers.runtime.workdir import Workdir

Kind = Literal["not found", "stale read", "denied", "bad input", "timeout", "network", "failed"]


@dataclass
class ToolError(Exception):
    """`text` says what happened and what to do next."""

    kind: Kind
    text: str


@dataclass
class Finished(Exception):
    """Ends the agent's work with this result."""

    value: Any


def limit_reached(tier: Tier, why: str) -> AttemptResult:
    """How an attempt ends at a limit of its tier."""
    return AttemptResult(kind="stuck" if tier == "high" else "promote", text=why)


@dataclass
class ToolContext:
    """What tools work on."""

    context: TaskContext
    workdir: Workdir
    tier: Tier
    keeps_changes: bool = False
    max_files: int | None = None
    command_timeout: float | None = None
    seen: dict[str, str] = field(default_factory=dict)  # path: a hash of the content that the agent last saw
    read: set[str] = field(default_factory=set)


class Tool(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, defer_build=True)
    name: ClassVar[str]
    submits_result: ClassVar[bool] = False  # its input is the agent's result

    def run(self, tool_context: ToolContext) -> str | list[dict[str, Any]]:
        raise NotImplementedError

    @classmethod
    def input_schema(cls) -> dict[str, Any]:
        return cls.model_json_schema()


@cache
def definition(tool: type[Tool]) -> dict[str, Any]:
    schema = _untitled({key: value for key, value in tool.input_schema().items() if key != "description"})
    return {
        "name": tool.name,
        "description": " ".join(inspect.cleandoc(tool.__doc__ or "").split()),
        "input_schema": schema,
    }


def _untitled(schema: Any) -> Any:
    """Titles only repeat the names, and every call would pay for them."""
    if isinstance(schema, dict):
        return {key: _untitled(value) for key, value in schema.items() if key != "title" or isinstance(value, dict)}
    return [_untitled(item) for item in schema] if isinstance(schema, list) else schema


def summarize(call: dict[str, Any]) -> str:
    """A tool call in one short line."""
    given = call["input"] if isinstance(call["input"], dict) else {}
    subject = next((given[key] for key in ("command", "pattern", "path", "question") if key in given), "")
    return " ".join(f"{call['name']} {subject if isinstance(subject, str) else json.dumps(subject)}"[:400].split())[
        :160
    ]
