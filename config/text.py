"""How values are shown: text from users and models, money, counts and JSON."""

import json
import re
from dataclasses import asdict, is_dataclass
from typing import Any

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# A line break alone ends no sentence, because text may be wrapped. A blank line or the next item of a list does.
_SENTENCE_END = re.compile(r"(?<!e\.g)(?<!i\.e)(?<!\n\d)[.!?][\"')]?(?=\s)|\u3002|\n(?=\s*(?:\n|[-*#]+ |\d+\. ))")


def plain(text: object) -> str:
    """Control characters, and those that reorder a line, are spelt out. Tabs and line ends stay."""
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], str(text).replace("\r\n", "\n"))


def json_text(document: Any) -> str:
    return json.dumps(document, default=_jsonable)


def _jsonable(value: Any) -> Any:
    return asdict(value) if is_dataclass(value) and not isinstance(value, type) else str(value)


def dollars(usd: float) -> str:
    return f"${usd:,.2f}" if usd >= 0.1 or not usd else f"${usd:.4f}"


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def whole_sentences(text: str, limit: int, rest: str) -> str:
    """As many of its sentences as fit the limit. If that is not all, it says that the others are in `rest`."""
    if len(text) <= limit:
        return text
    end = max((found.end() for found in _SENTENCE_END.finditer(text, 0, limit + 1)), default=0)
    return f"{text[:end].rstrip()} (The rest is in {rest}.)" if end else f"(This is too long to show. See {rest}.)"


def shortened(line: str, width: int = 72) -> str:
    """A line that is too long ends after a clause if it can, and otherwise after a word."""
    if len(line) <= width:
        return line
    if clause := re.match(rf"(.{{30,{width}}})(?:[,;:.] | \(| so that | because )", line):
        return clause[1].rstrip(",;:. ")
    return (line[:width].rpartition(" ")[0].rstrip(",;: ") or line[: width - 1]) + "…"
