"""Reads the rules of risk, with their patterns as regular expressions, and the facts that each requires."""

import re
from collections.abc import Mapping
from functools import cache
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, ValidationError, ValidationInfo, model_validator

from tierwork.config.errors import suggestion
from tierwork.config.files import bad_override, data, entries
from tierwork.config.schema import Risk, StrictModel, explain

# Unlike \b, this holds between Chinese characters, and at the underscores of `STRIPE_API_KEY`.
_EDGE = r"(?!(?<=[a-z])[a-z])"
_GAP = ".{0,60}?"  # bounded, so that matching takes linear time


def _expand(pattern: str, words: dict[str, str]) -> str:
    def word(name: re.Match[str]) -> str:
        if name[1] not in words:
            raise ValueError(f"{name[0]} is not in [words].{suggestion(name[1], words)}")
        return _expand(words[name[1]], words)

    choices = "|".join(filter(None, map(str.strip, pattern.splitlines())))
    return "(?:" + re.sub(r"<([a-z_]+)>", word, choices).replace("…", _GAP + _EDGE) + ")"


def _compile(pattern: Any, info: ValidationInfo) -> re.Pattern[str]:
    if not isinstance(pattern, str) or not pattern.strip():
        raise ValueError("a pattern is a string that is not empty")
    try:
        return re.compile(_EDGE + _expand(pattern, info.context or {}) + _EDGE, re.ASCII)
    except re.error as error:
        raise ValueError(f"this is not a regular expression: {error.msg}") from error
    except RecursionError as error:
        raise ValueError("it uses an entry of [words] that contains itself") from error


Pattern = Annotated[re.Pattern[str], BeforeValidator(_compile)]


class Rule(StrictModel):
    level: Risk
    reason: str
    match: Pattern
    unless: Pattern | None = None

    def applies(self, text: str) -> bool:
        return bool(self.match.search(text)) and not (self.unless and self.unless.search(text))


class Rewrite(StrictModel):
    match: Pattern
    to: str

    @model_validator(mode="after")
    def _names_its_own_groups(self) -> Self:
        try:
            self.match.sub(self.to, "")
        except (re.error, IndexError) as error:
            raise ValueError(f"`to` does not fit `match`: {error}") from error
        return self


class Grammar(StrictModel):
    sentence_end: Pattern
    question: Pattern
    joint: Pattern
    lead_in: Pattern
    excluded: Pattern
    inquiry: Pattern
    background: Pattern
    harmless: Pattern


class Files(StrictModel):
    docs: Pattern
    source: Pattern


class _Words(StrictModel):
    words: dict[str, str]


class Rulebook(_Words):
    """`text` and `paths` hold the rules by the kind of risk that each finds."""

    rewrites: dict[str, Rewrite]
    grammar: Grammar
    text: dict[str, Rule]
    paths: dict[str, Rule]
    files: Files


@cache
def rulebook() -> Rulebook:
    tables = data("risk.toml")
    try:
        return Rulebook.model_validate(tables, context=_Words(words=tables["words"]).words)
    except ValidationError as error:
        raise bad_override("risk.toml", explain(error)) from error


@cache
def facts() -> Mapping[str, Mapping[str, str]]:
    """By kind of risk, the question for each fact that must be known."""
    return entries("facts.toml", rulebook().text | rulebook().paths, dict[str, str])
