"""All output. Text from users and models is shown as text, never as escape codes or markup."""

import sys
from collections.abc import Iterable, Sequence
from typing import Any, TextIO

from tierwork.config.text import json_text, plain

as_json = False  # then standard output is one JSON document, and all else goes to standard error


def one_line(text: object, width: int = 200) -> str:
    line = " ".join(plain(str(text)[: width * 4]).split())
    return line if len(line) <= width else line[: width - 1] + "…"


def stream() -> TextIO:
    return sys.stderr if as_json else sys.stdout


def is_interactive() -> bool:
    return sys.stdin.isatty() and stream().isatty()


def say(*lines: object) -> None:
    """Progress, which goes to standard error if the result is JSON."""
    print(*map(plain, lines), sep="\n", file=stream(), flush=True)


def warn(text: object) -> None:
    print(plain(text), file=sys.stderr, flush=True)


def result(document: Any, *lines: object) -> None:
    """A command's result: the document with --json, and otherwise the lines."""
    if as_json:
        print(json_text(document), flush=True)
    elif lines:
        say(*lines)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    """Aligned lines. The last column is the one that may be long."""
    cells = [list(header), *([one_line("" if cell is None else cell, 100) for cell in row] for row in rows)]
    widths = [max(len(row[column]) for row in cells) for column in range(len(header))]
    return ["  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in cells]


def duration(seconds: float) -> str:
    minutes, seconds = divmod(int(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60}h{minutes % 60:02}m"
    return f"{minutes}m{seconds:02}s" if minutes else f"{seconds}s"
