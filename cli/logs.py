"""Log lines, on standard error: plain for people, or JSON for a log collector."""

import json
import logging
import sys
from contextlib import suppress
from datetime import UTC, datetime

from tierwork.cli.progress import in_words
from tierwork.cli.terminal import one_line
from tierwork.config.secrets import redact

_IDS = ("job", "subtask", "attempt", "event")


class _Plain(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        ids = [str(value) for name in ("job", "subtask") if (value := getattr(record, name, None))]
        level = [f"{record.levelname.lower()}:"] if record.levelno > logging.INFO else []
        text, kind = one_line(record.getMessage(), 500), getattr(record, "event", None)
        line = " ".join([self.formatTime(record, "%H:%M:%S"), *level, *ids, in_words(kind, text) if kind else text])
        debugging = record.exc_info and record.levelno == logging.DEBUG
        return redact(f"{line}\n{self.formatException(record.exc_info)}" if debugging and record.exc_info else line)


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": redact(record.getMessage()),
            **{name: value for name in _IDS if (value := getattr(record, name, None)) is not None},
        }
        if record.exc_info:
            entry["exception"] = redact(self.formatException(record.exc_info))
        return json.dumps(entry)


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):  # a log on a full disk must not stop the work
            print(self.format(record), file=sys.stderr, flush=True)  # looked up each time: the live view replaces it


def to_terminal(level: int = logging.WARNING, *, as_json: bool = False) -> None:
    """`level` is for Tierwork's own lines. Libraries only get to warn."""
    handler = _Handler()
    handler.setFormatter(_Json() if as_json else _Plain())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("tierwork").setLevel(level)
    logging.captureWarnings(True)
