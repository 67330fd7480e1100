"""A stored conversation, as the agent loop sees it.

The loop keeps no state of its own: all that it knows is in the messages' notes, so any worker can go on from any turn.
An `opening` message starts the history that the model sees. `starts_round` resets the counts of turns and cost.
"""

import json
from collections.abc import Iterable
from itertools import takewhile
from typing import Any

from tierwork.orchestrator.model.messages import Block, Notes, ToolCall
from tierwork.orchestrator.store.tables import Message
from tierwork.workers.agent import history
from tierwork.workers.providers.server_tools import TOKENS_PER_WEB_USE

IMAGE_TOKENS = 20_000  # well above what the API counts for one, once it has scaled it down
BYTES_PER_TOKEN = 2.5
NOTHING = "(Nothing.)"  # stands in for the text of a reply that only thought


def text_block(text: str) -> Block:
    return {"type": "text", "text": text}


def size(value: object) -> int:
    """Its size in bytes as JSON. That bounds its tokens, since no token is shorter than a byte."""
    return len(json.dumps(value, ensure_ascii=False).encode(errors="replace"))


def _text(message: Message) -> str:
    return "\n".join(block["text"] for block in message.content if block["type"] == "text" and block["text"] != NOTHING)


def _token_bound(block: Block) -> int:
    """An image costs by its pixels, and a search's results are encrypted, so neither costs by its bytes."""
    if block["type"] == "web_search_tool_result":
        return min(size(block), TOKENS_PER_WEB_USE)
    parts = history.parts(block)
    others = [part for part in parts if part["type"] != "image"]
    images = len(parts) - len(others)
    return images * IMAGE_TOKENS + size(others) if images else size(block)


class Conversation:
    def __init__(self, job_id: str, subtask_id: str, name: str, stored: Iterable[Message] = ()) -> None:
        self._key: dict[str, Any] = {"job_id": job_id, "subtask_id": subtask_id, "conversation": name}
        self._count = 0
        self.opening = Notes()  # the notes of the opening message: the system prompt and the tools
        self.history: list[Block] = []  # what the model sees
        self.round: list[Notes] = []  # the notes of this attempt's messages
        self.all_calls: list[ToolCall] = []  # of every attempt
        self.seen: dict[str, str] = {}  # the files that the agent has read, each with a hash of what it saw
        self.revision = 0
        self.last: Message | None = None
        self._unsaved_opening: Message | None = None
        self.counted_tokens = 0  # the size of the history up to the last reply, by the API's count
        self.uncounted_bytes = 0
        self.opening_tokens = 0  # an estimate of what the history began with
        self.last_sent_messages = 0  # how much of the history the last request held
        self.last_sent_at = 0.0
        self.cached_tokens: dict[str, int] = {}  # by model, how much of the history it has put in the prompt cache
        self.refused_by: set[str] = set()  # models
        self.provider = ""  # the one whose replies the history holds, if it has any
        self.round_began_with = ""  # such as why the work was sent back
        self.handoff_asked = False  # since the opening
        self.handoff = ""  # the last one that the agent wrote
        for message in stored:
            self.add(message)

    def open(self, system: str, tools: list[Block], texts: Iterable[str], revision: int = 0, shared: str = "") -> None:
        """Starts the history that the model sees, or starts it again. Other conversations begin with `shared` too."""
        notes = Notes(opening=True, system=system, tools=tools, revision=revision)
        blocks = [history.cached(text_block(shared))] if shared else []
        self._unsaved_opening = self.draft("user", [*blocks, *(text_block(text) for text in texts if text)], notes)
        self.add(self._unsaved_opening)

    def pop_unsaved_opening(self) -> Message | None:
        """The opening message, once. It is stored with the first call's reservation, which saves a transaction."""
        opening, self._unsaved_opening = self._unsaved_opening, None
        return opening

    def draft(self, role: str, content: list[Block], notes: Notes) -> Message:
        """The next message. It counts once it is stored and passed to `add`."""
        return Message(**self._key, number=self._count, role=role, content=content, notes=notes, at=0)

    def add(self, message: Message) -> None:
        notes = message.notes
        self._count, self.last = self._count + 1, message
        if notes.opening:
            self.opening, self.history, self.seen = notes, [], {}
            self.counted_tokens, self.uncounted_bytes = 0, size([notes.system, notes.tools])
            self.opening_tokens = int((self.uncounted_bytes + size(message.content)) / BYTES_PER_TOKEN)
            self.handoff_asked, self.cached_tokens, self.provider = False, {}, ""
        if notes.starts_round:
            self.round, self.round_began_with = [], _text(message)
        if message.role == "assistant":
            self.last_sent_messages, self.last_sent_at = len(self.history), notes.sent_at
            self.cached_tokens[notes.model] = notes.cached_tokens
        if notes.stop == "refusal" and not notes.handoff:
            self.refused_by.add(notes.model)
        if notes.handoff:
            self.handoff_asked = True
            if notes.stop in ("end_turn", "max_tokens"):
                self.handoff = _text(message) or self.handoff
        self.round.append(notes)
        self.all_calls += notes.calls
        self.seen |= notes.seen
        self.revision = self.revision if notes.revision is None else notes.revision
        if notes.withdraws_images:
            history.withdraw_images(self.history, message.content)
        elif not notes.hidden_from_model:
            history.append(self.history, message.role, message.content)
            self.provider = notes.provider or self.provider
            if notes.tokens is not None:
                self.counted_tokens, self.uncounted_bytes = notes.tokens, 0
            self.uncounted_bytes += sum(map(_token_bound, message.content))

    @property
    def tokens(self) -> int:
        """An estimate of the next prompt's size."""
        return self.counted_tokens + int(self.uncounted_bytes / BYTES_PER_TOKEN)

    @property
    def turns(self) -> int:
        return sum(notes.stop not in (None, "refusal") and not notes.handoff for notes in self.round)

    @property
    def format_errors(self) -> int:
        """Malformed replies in a row, or malformed results submitted at any time, whichever are more."""
        errors = [notes.format_error for notes in self.round if notes.stop is None or notes.format_error]
        return max(len(list(takewhile(bool, reversed(errors)))), errors.count("result"))

    def calls(self) -> Iterable[ToolCall]:
        """The record of each tool call of this attempt."""
        return (call for notes in self.round for call in notes.calls)
