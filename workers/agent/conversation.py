"""A stored conversation, as the agent loop sees it.

The loop keeps no state of its own: all that it knows is in the messages' notes, so any worker can go on from any turn.
An `opening` message starts the history that the model sees, and a `round` message restarts the counts of a new attempt.
"""

import json
from collections.abc import Iterable
from itertools import takewhile
from typing import Any

from tierwork.orchestrator.domain.messages import Block, Notes, ToolCall
from tierwork.orchestrator.store import conversations
from tierwork.orchestrator.store.fencing import Lease
from tierwork.orchestrator.store.tables import Message

IMAGE_TOKENS = 20_000  # well above what the API counts for one, once it has scaled it down


def text_block(text: str) -> Block:
    return {"type": "text", "text": text}


def size(value: object) -> int:
    """Its bytes as JSON. No token is shorter than a byte."""
    return len(json.dumps(value, ensure_ascii=False).encode(errors="replace"))


def _weight(block: Block) -> int:
    """An image costs by its pixels, which the API bounds, and not by its bytes."""
    inner = block.get("content")
    return IMAGE_TOKENS if isinstance(inner, list) and inner and inner[0].get("type") == "image" else size(block)


class Conversation:
    def __init__(self, lease: Lease, name: str) -> None:
        self._key: dict[str, Any] = {"job_id": lease.job.id, "subtask_id": lease.subtask.id, "conversation": name}
        self._count = 0
        self.opening = Notes()  # the notes of the opening message: the system prompt and the tools
        self.history: list[Block] = []  # what the model sees
        self.round: list[Notes] = []  # the notes of this attempt's messages
        self.seen: dict[str, str] = {}  # the files that the agent has read, each with a hash of what it saw
        self.revision = 0
        self.last: Message | None = None
        self.unsaved_opening: Message | None = None  # it is stored with the reservation of the first call
        self.counted_tokens = 0  # the size of the history up to the last reply, by the API's count
        self.uncounted_bytes = 0
        for message in () if lease.first else conversations.load(lease.store, lease.job.id, lease.subtask.id, name):
            self.take(message)

    def draft(self, role: str, content: list[Block], notes: Notes) -> Message:
        """The next message. It counts once it is stored and passed to `take`."""
        return Message(**self._key, number=self._count, role=role, content=content, notes=notes, at=0)

    def take(self, message: Message) -> None:
        notes = message.notes
        self._count, self.last = self._count + 1, message
        if notes.opening:
            self.opening, self.history, self.seen = notes, [], {}
            self.counted_tokens, self.uncounted_bytes = 0, size([notes.system, notes.tools])
        if notes.starts_round:
            self.round = []
        self.round.append(notes)
        self.seen |= notes.seen
        self.revision = self.revision if notes.revision is None else notes.revision
        if not notes.hidden_from_model:
            self.history.append({"role": message.role, "content": message.content})
            if notes.tokens is not None:
                self.counted_tokens, self.uncounted_bytes = notes.tokens, 0
            self.uncounted_bytes += sum(map(_weight, message.content))

    @property
    def turns(self) -> int:
        return sum(notes.stop is not None for notes in self.round)

    @property
    def format_errors(self) -> int:
        """Malformed replies in a row, or faulty results handed in at any time, whichever are more."""
        judged = [notes.format_error for notes in self.round if notes.stop is None or notes.format_error]
        return max(len(list(takewhile(bool, reversed(judged)))), judged.count("result"))

    def calls(self) -> Iterable[ToolCall]:
        """The gateway's record of each tool call of this attempt."""
        return (call for notes in self.round for call in notes.calls)
