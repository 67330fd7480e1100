"""Markdown templates, in which every value stays text: no HTML, headings, tables, links, fences or mentions."""

import re
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from tierwork.config.rendering import environment
from tierwork.config.text import counted, dollars, plain

if TYPE_CHECKING:
    from jinja2 import Environment

_ACTIVE = re.compile(
    r"(?P<span>(?<!\S)`[^`]+`(?!`))"  # inert as it is
    r"|(?P<tag><(?! ))"
    r"|(?P<mention>(?<![A-Za-z0-9])@(?=\w)|#(?=\d))"  # GitHub notifies people and closes issues despite a backslash
    r"|[\\`*\[|~]|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])|^[#>+=-]|:(?=-)"
)
_NUMBERED = re.compile(r"^(\d+)([.)])(?!\S)")


class _Markdown(str):
    """Safe to put into a page as it is."""


def _escape(found: re.Match[str]) -> str:
    return {"span": found[0], "tag": "&lt;", "mention": f"{found[0]}&#8203;"}.get(
        found.lastgroup or "", f"\\{found[0]}"
    )


def text(value: object) -> str:
    """On one line. Every value goes through this, unless it has been through one of the filters below."""
    return value if isinstance(value, _Markdown) else _line("" if value is None else str(value))


@lru_cache(maxsize=1024)  # a large job says the same few words on most lines
def _line(value: str) -> str:
    line = " ".join(plain(value).split())
    return _NUMBERED.sub(r"\1\\\2", _ACTIVE.sub(_escape, line))


def paragraphs(value: str) -> str:
    return _Markdown("\n\n".join(filter(None, map(text, value.splitlines()))))


def _longest_ticks(value: str) -> int:
    return max(map(len, re.findall("`+", value)), default=0)


def code(value: object) -> str:
    line = plain(value).replace("\n", " ⏎ ") or " "
    ticks, gap = "`" * (_longest_ticks(line) + 1), " " if "`" in line else ""
    return _Markdown(f"{ticks}{gap}{line}{gap}{ticks}")


def block(value: str) -> str:
    """Verbatim. It must stand at the start of a line."""
    fence = "`" * max(3, _longest_ticks(value) + 1)
    return _Markdown(f"{fence}text\n{plain(value).rstrip()}\n{fence}")


@cache
def markdown_environment() -> "Environment":
    filters = {"paragraphs": paragraphs, "code": code, "block": block, "usd": dollars, "of": counted}
    return environment(filters | {"markdown": _Markdown}, finalize=text, keep_trailing_newline=True)
