"""The one gateway: it decides on every tool call of a reply, runs it, and records it."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic import ValidationError

from tierwork.config.errors import TierworkError
from tierwork.config.schema import explain
from tierwork.config.secrets import redact
from tierwork.orchestrator.domain.attempt_result import AttemptResult
from tierwork.orchestrator.domain.messages import Block, Notes, ToolCall
from tierwork.orchestrator.git.repository import Pack
from tierwork.orchestrator.store.tables import Message
from tierwork.workers.agent.conversation import Conversation, text_block
from tierwork.workers.tools.tool import Finished, Tool, ToolContext, ToolError, definition, summarize

WARN_AT, STOP_AT = 3, 5  # repeats of one call with one result, with no new edit between them
_DURATION = re.compile(r"\d+(\.\d+)? ?(ms|s|sec|seconds)\b")
_CUT_OFF = "Your reply was cut off at its token limit, so nothing in it was run. Go on in smaller steps."


@dataclass
class Turn:
    """The answer to one reply. If `value` is set, the agent's work has ended."""

    content: list[Block] = field(default_factory=list)
    notes: Notes = field(default_factory=Notes)
    value: Any = None
    work: Pack | None = None


class ToolRunner:
    def __init__(self, tool_context: ToolContext, tools: Sequence[type[Tool]]) -> None:
        self.tool_context = tool_context
        self._tools = {tool.name: tool for tool in tools}

    def definitions(self) -> list[Block]:
        return [definition(tool) for tool in self._tools.values()]

    def answer(self, reply: Message, conversation: Conversation) -> Turn:
        calls = [block for block in reply.content if block["type"] == "tool_use"]
        if reply.notes.stop != "tool_use" or not calls:
            return self._correct(reply, calls)
        self.tool_context.seen = dict(conversation.seen)
        self.tool_context.read = {path for notes in conversation.round for path in notes.read}
        read_before = set(self.tool_context.read)
        turn = Turn(notes=Notes(calls=[]))
        for call in calls:
            self._run(call, turn)
        self._capture(turn)
        turn.notes.seen = dict(self.tool_context.seen.items() - conversation.seen.items())
        turn.notes.read = sorted(self.tool_context.read - read_before)
        self._watch_for_loops(calls, turn, conversation)
        return turn

    def _correct(self, reply: Message, calls: list[Block]) -> Turn:
        """Only a reply that stopped for its tool calls has them run."""
        stop = reply.notes.stop or ""
        ending = next(name for name, tool in self._tools.items() if tool.submits_result)
        advice = {"max_tokens": _CUT_OFF, "pause_turn": "Go on."}.get(
            stop, f"Nobody reads plain text. Go on with your tools, and call `{ending}` when you are done."
        )
        results = [_result(call, "Not run.", is_error=True) for call in calls]
        excused = stop == "pause_turn" or reply.notes.truncated_by_budget
        return Turn([*results, text_block(advice)], Notes(format_error=None if excused else "reply"))

    def _run(self, call: Block, turn: Turn) -> None:
        tool, error = self._tools.get(call["name"]), None
        output: str | list[Block]
        try:
            output = self._attempt(tool, call, turn)
        except Finished as finished:
            turn.value, output = finished.value, "Handed in."
        except ToolError as failure:
            error, output = (
                failure.kind,
                failure.text if failure.kind == "failed" else f"{failure.kind}: {failure.text}",
            )
            if error == "bad input" and tool and tool.submits_result:
                turn.notes.format_error = "result"
        if isinstance(output, str):
            output = redact(output).encode(errors="replace").decode() or "(no output)"
        turn.content.append(_result(call, output, is_error=bool(error)))
        said = str(output)[:600] if error else ""
        turn.notes.calls.append(ToolCall(tool=call["name"], text=summarize(call), error=error, error_text=said))

    def _attempt(self, tool: type[Tool] | None, call: Block, turn: Turn) -> str | list[Block]:
        if turn.value is not None:
            raise ToolError("denied", "Not run: your work had already ended.")
        if tool is None:
            raise ToolError("denied", f"You have no tool {call['name']}. Yours are: {', '.join(self._tools)}.")
        try:
            parsed = tool.model_validate(call["input"])
        except ValidationError as error:
            turn.notes.format_error = turn.notes.format_error or "reply"
            raise ToolError("bad input", f"{explain(error)}\nCall it again with that mended.") from error
        try:
            return parsed.run(self.tool_context)
        except TierworkError as error:
            if error.code not in ("invalid-plan", "invalid-dependencies", "too-large"):
                raise
            raise ToolError("bad input", f"{error}\nMend that and call it again.") from error

    def _capture(self, turn: Turn) -> None:
        try:
            turn.work = self.tool_context.workdir.capture() if self.tool_context.keeps_changes else None
        except TierworkError as error:
            if error.code != "too-large":
                raise
            turn.value = AttemptResult(kind="stuck", text=f"The last turn's changes were dropped. {error}")

    def _watch_for_loops(self, calls: list[Block], turn: Turn, conversation: Conversation) -> None:
        edits = {record.edit_hash for record in conversation.calls()} - {None}
        for call, result, record in zip(calls, turn.content, turn.notes.calls, strict=True):
            if self._may_have_edited(call, record, turn):
                record.edit_hash = _mark(call["input"])
                edits.add(record.edit_hash)
            record.fingerprint = _mark(
                call["name"], call["input"], _DURATION.sub("", str(result["content"])), len(edits)
            )
        before = Counter(record.fingerprint for record in conversation.calls())
        repeats, text = max((before[record.fingerprint] + 1, record.text) for record in turn.notes.calls)
        if repeats >= STOP_AT and turn.value is None:
            turn.value = AttemptResult(
                kind="stuck", text=f"It is in a loop: `{text}` gave the same result {repeats} times."
            )
        elif repeats >= WARN_AT:
            warning = f"Warning: `{text}` has given the same result {repeats} times. Do something else, or this ends."
            turn.content.append(text_block(warning))

    def _may_have_edited(self, call: Block, record: ToolCall, turn: Turn) -> bool:
        if call["name"] == "bash":  # what a tester changes is never captured, so any of its commands may have
            return bool(turn.work) or not self.tool_context.keeps_changes
        return call["name"] in ("write_file", "edit_file") and not record.error


def _mark(*what: object) -> str:
    return hashlib.sha256(json.dumps(what).encode()).hexdigest()[:12]


def _result(call: Block, content: str | list[Block], *, is_error: bool) -> Block:
    return {
        "type": "tool_result",
        "tool_use_id": call["id"],
        "content": content,
        **({"is_error": True} if is_error else {}),
    }
