"""Runs the tool calls of a reply, records each of them, and notices an agent that repeats itself."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from tierwork.config.errors import TierworkError
from tierwork.config.secrets import redact
from tierwork.orchestrator.git.packs import Pack
from tierwork.orchestrator.model.attempt_result import AttemptResult
from tierwork.orchestrator.model.messages import Block, Notes, ToolCall
from tierwork.orchestrator.store.tables import Message
from tierwork.workers.agent.conversation import Conversation, text_block
from tierwork.workers.agent.history import is_full_of_images
from tierwork.workers.tools.tool import (
    Finished,
    MalformedInput,
    Output,
    Submitted,
    Tool,
    ToolContext,
    ToolError,
    summarize,
)

T = TypeVar("T")
WARN_AT, STOP_AT = 3, 5  # repeats of one call with one result, with no new edit between them
_DURATION = re.compile(r"\d+(\.\d+)? ?(ms|s|sec|seconds)\b")
_NO_ROOM = "This conversation has no room for more images. Note what you saw, and read this one in the next."
_NOT_REPEATED = (
    "This call had started when your work was interrupted, and its result is lost. It was not run again, because it "
    "may have taken effect. If it changes anything, check that before you repeat it."
)
_CUT_OFF = "Your reply was cut off at its token limit, so nothing in it was run. Go on in smaller steps."


@dataclass
class Turn(Generic[T]):
    """The answer to one reply. If `value` is set, the agent's work has ended."""

    content: list[Block] = field(default_factory=list)
    notes: Notes = field(default_factory=Notes)
    value: T | AttemptResult | None = None
    work: Pack | None = None


class ToolRunner(Generic[T]):
    def __init__(
        self,
        tools: Sequence[Tool[T]],
        context: ToolContext,
        between_calls: Callable[[ToolCall, str], None] = lambda ended, following: None,
        start_once: Callable[[Message, int, str], bool] = lambda reply, index, text: True,
    ) -> None:
        self._context, self._between_calls, self._start_once = context, between_calls, start_once
        self._tools = {tool.name: tool for tool in tools}

    def definitions(self) -> list[Block]:
        return [tool.definition for tool in self._tools.values()]

    def answer(self, reply: Message, conversation: Conversation) -> Turn[T]:
        calls = [block for block in reply.content if block["type"] == "tool_use"]
        if reply.notes.stop != "tool_use" or not calls:
            return self._ask_for_tool_call(reply, calls)
        self._context.seen = dict(conversation.seen)
        self._context.read = {path for notes in conversation.round for path in notes.read}
        read_before = set(self._context.read)
        turn: Turn[T] = Turn()
        for call in calls:
            if turn.notes.calls:
                self._between_calls(turn.notes.calls[-1], summarize(call))
            self._run(call, reply, turn, conversation)
        self._capture(turn)
        turn.notes.seen = dict(self._context.seen.items() - conversation.seen.items())
        turn.notes.read = sorted(self._context.read - read_before)
        self._watch_for_loops(calls, turn, conversation)
        return turn

    def _ask_for_tool_call(self, reply: Message, calls: list[Block]) -> Turn[T]:
        """Only a reply that stopped for its tool calls has them run."""
        stop = reply.notes.stop or ""
        ending = next(name for name, tool in self._tools.items() if tool.submits_result)
        advice = {"max_tokens": _CUT_OFF, "pause_turn": "Go on."}.get(
            stop, f"Nobody reads plain text. Go on with your tools, and call `{ending}` when you are done."
        )
        results = [_result(call, "Not run.", is_error=True) for call in calls]
        blameless = stop == "pause_turn" or reply.notes.truncated_by_budget
        return Turn([*results, text_block(advice)], Notes(format_error=None if blameless else "reply"))

    def _run(self, call: Block, reply: Message, turn: Turn[T], conversation: Conversation) -> None:
        tool, error = self._tools.get(call["name"]), None
        output: Output | Submitted[T | AttemptResult]
        try:
            output = self._call_handler(tool, call, reply, turn)
            if isinstance(output, list) and is_full_of_images([*conversation.history, {"content": turn.content}]):
                raise ToolError("denied", _NO_ROOM)
        except Finished as finished:
            output = Submitted(finished.result)
        except ToolError as failure:
            error = failure.kind
            output = failure.text if error == "failed" else f"{error}: {failure.text}"
            if isinstance(failure, MalformedInput):
                turn.notes.format_error = turn.notes.format_error or "reply"
            if error == "bad input" and tool and tool.submits_result:
                turn.notes.format_error = "result"
        if isinstance(output, Submitted):
            turn.value, output = output.value, "Handed in."
        if isinstance(output, str):
            output = redact(output).encode(errors="replace").decode() or "(no output)"
        turn.content.append(_result(call, output, is_error=bool(error)))
        error_text = str(output)[:600] if error else ""
        record = ToolCall(tool=call["name"], text=summarize(call), error=error, error_text=error_text)
        turn.notes.calls = [*turn.notes.calls, record]  # only a field that was assigned is stored

    def _call_handler(self, tool: Tool[T] | None, call: Block, reply: Message, turn: Turn[T]) -> Output | Submitted[T]:
        if turn.value is not None:
            raise ToolError("denied", "Not run: your work had already ended.")
        if tool is None:
            raise ToolError("denied", f"You have no tool {call['name']}. Yours are: {', '.join(self._tools)}.")
        if not tool.repeatable:
            text = redact(f"{tool.name} {json.dumps(call['input'], ensure_ascii=False)}")[:500]
            if not self._start_once(reply, len(turn.notes.calls), text):
                raise ToolError("failed", _NOT_REPEATED)
        try:
            return tool.handler(call["input"], self._context)
        except TierworkError as error:
            if error.code not in ("invalid-plan", "invalid-dependencies", "too-large"):
                raise
            raise ToolError("bad input", f"{error}\nFix that and call it again.") from error

    def _capture(self, turn: Turn[T]) -> None:
        try:
            turn.work = self._context.workdir.capture() if self._context.keeps_changes else None
        except TierworkError as error:
            if error.code != "too-large":
                raise
            turn.value = AttemptResult(kind="stuck", text=f"The last turn's changes were dropped. {error}")

    def _watch_for_loops(self, calls: list[Block], turn: Turn[T], conversation: Conversation) -> None:
        edits = {record.edit_hash for record in conversation.calls()} - {None}
        for call, result, record in zip(calls, turn.content, turn.notes.calls, strict=True):
            if self._may_have_edited(call, record, turn):
                record.edit_hash = _hash(call["input"])
                edits.add(record.edit_hash)
            record.fingerprint = _hash(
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

    def _may_have_edited(self, call: Block, record: ToolCall, turn: Turn[T]) -> bool:
        if call["name"] == "bash":  # what a tester changes is never captured, so any of its commands may have
            return bool(turn.work) or not self._context.keeps_changes
        return call["name"] in ("write_file", "edit_file") and not record.error


def _hash(*what: object) -> str:
    return hashlib.sha256(json.dumps(what).encode()).hexdigest()[:12]


def _result(call: Block, content: str | list[Block], *, is_error: bool) -> Block:
    return {
        "type": "tool_result",
        "tool_use_id": call["id"],
        "content": content,
        **({"is_error": True} if is_error else {}),
    }
