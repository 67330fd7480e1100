"""Text on its way from a forge to a model, and from a model to a forge."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from tierwork.config.secrets import redact
from tierwork.orchestrator.model.commit_messages import without_closing_keywords

_MAX_BODY_CHARS = 65_536
_ZERO_WIDTH_SPACE = "\u200b"
_MARKER = re.compile(r"<!-- tierwork job=(\w+)((?: \w+)*) -->")
_CODE_OR_COMMENT = re.compile(
    r"(?P<code>^ {0,3}(?P<fence>`{3,}|~{3,})[^`\n]*\n.*?(?:^ {0,3}(?P=fence)|\Z)|`[^`\n]+`)"
    r"|<!--.*?-->|^ {0,3}<!--.*",
    re.DOTALL | re.MULTILINE,
)
# Code is defused too, because a squash merge makes a commit message of the title and the body.
_ACTIVE = re.compile(
    r"(?<![A-Za-z0-9])@(?=\w)|(?:[#!]|\bGH-)(?=\d)|<(?=!--)|\[(?=(?:skip|no|ci|actions) \w+\])",
    re.IGNORECASE,
)
_COMMAND = re.compile(r"`?/tierwork\b[ \t]*(\w+)?", re.IGNORECASE)
_QUICK_ACTION = re.compile(r"^[^\S\n]*(?=/\w)", re.MULTILINE)  # GitLab carries out a line such as /merge


@dataclass(frozen=True)
class Marker:
    """The hidden first line of all that Tierwork posts. `handled` has the keys of the feedback that the job met."""

    job: str
    handled: Sequence[str] = ()

    @classmethod
    def of(cls, body: str) -> Self | None:
        """A marker further down does not count, since a person's reply may quote one."""
        found = _MARKER.match(body)
        return cls(found[1], found[2].split()) if found else None

    def __str__(self) -> str:
        return f"<!-- tierwork job={' '.join([self.job, *self.handled])} -->"


def visible_text(body: str) -> str:
    """Without HTML comments, which the person who chose it did not see."""
    return _CODE_OR_COMMENT.sub(lambda found: found["code"] or "", body.replace("\r\n", "\n")).strip()


def without_quotes(words: str) -> str:
    return re.sub(r"(?m)^>.*", "", words).strip()


def command_in(words: str) -> str | None:
    """The word after `/tierwork`, if a comment's own words begin with that."""
    found = _COMMAND.match(without_quotes(words))
    return (found[1] or "help").lower() if found else None


def defused(text: str) -> str:
    """The text so that it mentions nobody, closes no issue, gives no order and holds no marker."""
    text = without_closing_keywords(redact(text.replace("&#8203;", "").replace("\r", "")))  # templates add that entity
    for pattern in (_ACTIVE, _QUICK_ACTION):
        text = pattern.sub(lambda found: found[0] + _ZERO_WIDTH_SPACE, text)
    return text


def body(marker: Marker, own_words: str, model_text: str) -> str:
    """Our own words come first, where no open code fence can swallow them."""
    return "\n\n".join(filter(None, [str(marker), own_words, defused(model_text)]))[:_MAX_BODY_CHARS]
