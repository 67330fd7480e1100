"""The one error that users see."""

from collections.abc import Iterable
from difflib import get_close_matches


class TierworkError(Exception):
    """Bad input or set-up. `code` is for programs; the message names the cause and the way out."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


def cause_of(error: Exception) -> str:
    return str(error) if isinstance(error, TierworkError) else f"{type(error).__name__}: {error}"


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known word, with a space before it; empty if none is near."""
    near = get_close_matches(word.lower(), list(known), n=1)
    return f" Did you mean {near[0]!r}?" if near else ""
