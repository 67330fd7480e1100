"""What a tool is: a name, a description and an input schema for the model, and a handler that runs a call."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from tierwork.config.schema import Tier, explain, plain_key
from tierwork.orchestrator.engine.fencing import Lease
from tierwork.orchestrator.model.attempt_result import AttemptResult
from tierwork.orchestrator.model.messages import Block
from tierwork.workers.runtime.workdir import Workdir

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)
Input = TypeVar("Input", bound=BaseModel)
Output = str | list[Block]  # the content of a tool result
_UNSHOWN = ("title", "$defs", "additionalProperties", "minLength", "pattern")
Kind = Literal["not found", "stale read", "denied", "bad input", "timeout", "network", "failed"]


@dataclass
class ToolError(Exception):
    """`text` says what happened and what to do next."""

    kind: Kind
    text: str


class MalformedInput(ToolError):
    """The call does not fit the tool's schema, which counts as a format error."""


@dataclass
class Finished(Exception):
    """Ends the agent's attempt. Any tool may raise it."""

    result: AttemptResult


@dataclass(frozen=True)
class Submitted(Generic[T_co]):
    """A handler returns this to end the agent's work with what its step asked for, such as a plan or a verdict."""

    value: T_co


def limit_reached(tier: Tier, why: str) -> AttemptResult:
    """How an attempt ends at a limit of its tier."""
    return AttemptResult(kind="stuck" if tier == "high" else "promote", text=why)


@dataclass
class ToolContext:
    """What tools work on."""

    lease: Lease
    workdir: Workdir
    tier: Tier
    keeps_changes: bool = False
    max_files: int | None = None
    command_timeout: float | None = None
    seen: dict[str, str] = field(default_factory=dict)  # by path, what the agent last saw, as files.py records it
    read: set[str] = field(default_factory=set)  # the files that count toward `max_files`


@dataclass(frozen=True)
class Tool(Generic[T_co]):
    """Generic in what it submits. Most tools submit nothing, and are a `Tool[Never]`."""

    name: str
    description: str
    input_schema: dict[str, Any]
    handler: Callable[[Any, ToolContext], Output | Submitted[T_co]]  # takes the call's input as the model sent it
    submits_result: bool = False  # the agent is told to end with this tool
    repeatable: bool = True  # whether a call may run again when its turn does, as after a crash

    @property
    def definition(self) -> Block:
        return {"name": self.name, "description": self.description, "input_schema": self.input_schema}


class ToolInput(BaseModel):
    """The fields of a tool. The model reads their descriptions."""

    model_config = ConfigDict(coerce_numbers_to_str=True)


def tool(
    fields: type[Input], *, submits_result: bool = False, schema_of: type[BaseModel] | None = None
) -> Callable[[Callable[[Input, ToolContext], Output | Submitted[T]]], Tool[T]]:
    """Makes a tool of a function, whose name and docstring the model reads. Its input is validated as `fields`."""

    def decorate(function: Callable[[Input, ToolContext], Output | Submitted[T]]) -> Tool[T]:
        def handler(given: object, context: ToolContext) -> Output | Submitted[T]:
            try:
                args = fields.model_validate(decode_json_strings(given, shown))
            except ValidationError as error:
                raise MalformedInput("bad input", f"{explain(error)}\nCall it again with that fixed.") from error
            return function(args, context)

        schema = (schema_of or fields).model_json_schema()
        shown = _compact({**schema, "description": ""}, schema.get("$defs", {}))
        return Tool(function.__name__, " ".join((function.__doc__ or "").split()), shown, handler, submits_result)

    return decorate


def decode_json_strings(value: Any, schema: dict[str, Any]) -> Any:
    """Models often send a list or an object as a string of JSON. It is decoded only where the schema takes one."""
    options = schema.get("anyOf", [schema])
    array, mapping = (next((one for one in options if one.get("type") == kind), None) for kind in ("array", "object"))
    if isinstance(value, str) and (array or mapping):
        with suppress(ValueError, RecursionError):
            decoded = json.loads(value, strict=False)  # models leave line breaks in such strings unescaped
            if isinstance(decoded, list | dict):
                value = decoded
    if isinstance(value, list) and array:
        return [decode_json_strings(item, array.get("items", {})) for item in value]
    if isinstance(value, dict) and mapping:
        fields = mapping.get("properties", {})
        return {key: decode_json_strings(item, fields.get(plain_key(key), {})) for key, item in value.items()}
    return value


def _compact(schema: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any]:
    """Without what tells a model nothing, since every call pays for it. The input is still validated in full."""
    schema = dict(schema)
    options = [option for option in schema.pop("anyOf", []) if option != {"type": "null"}]
    if options:
        schema |= options[0] if len(options) == 1 else {"anyOf": [_compact(one, definitions) for one in options]}
    if reference := schema.pop("$ref", None):
        schema = definitions[reference.rpartition("/")[2]] | schema
    if "items" in schema:
        schema["items"] = _compact(schema["items"], definitions)
    if "properties" in schema:
        schema["properties"] = {name: _compact(one, definitions) for name, one in schema["properties"].items()}
    return {key: value for key, value in schema.items() if key not in _UNSHOWN and value not in (None, "", [])}


def summarize(call: dict[str, Any]) -> str:
    """A tool call in one short line."""
    given = call["input"] if isinstance(call["input"], dict) else {}
    subject = next((given[key] for key in ("command", "pattern", "path", "url", "question") if key in given), "")
    line = f"{call['name']} {subject if isinstance(subject, str) else json.dumps(subject)}"
    return " ".join(line[:400].split())[:160]
