"""The risk floor: rules that need no model, on a task's text and on changed paths."""

import posixpath
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

from tierwork.config.schema import Risk, Tier
from tierwork.routing.project.paths import is_a
from tierwork.routing.rulebook import rulebook

SEVERAL_MODULES = 3


@dataclass(frozen=True)
class Rating:
    """`kinds` names every rule that matched. `reasons` has one line for each, the highest first."""

    level: Risk
    reasons: tuple[str, ...] = ()
    kinds: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Floor:
    """The least care that a level of risk demands, whatever the plan and the flags say."""

    lowest_writer: Tier
    verdict: bool
    verdict_tier: Tier
    normal_mode: bool
    person_approves: bool


@dataclass(frozen=True)
class _Hit:
    kind: str
    level: Risk
    reason: str
    evidence: str


def floor(level: Risk) -> Floor:
    high_risk = level >= "R3"
    return Floor(
        lowest_writer="medium" if high_risk else "low",
        verdict=level >= "R2",
        verdict_tier="high" if high_risk else "medium",
        normal_mode=high_risk,
        person_approves=level == "R4",
    )


def rate_text(*texts: str) -> Rating:
    """The risk of doing what tasks, briefs or commands say. A mention is not an act; R0 is a pure question."""
    orders = [acts for acts in map(_acts, dict.fromkeys(texts)) if acts is not None]
    if not orders:
        return Rating("R0")
    harmless, rules = rulebook().grammar.harmless, rulebook().text
    return _rating(
        _Hit(kind, rule.level, rule.reason, act)
        for act in dict.fromkeys(chain.from_iterable(orders))  # a plan's briefs share most of their clauses
        if not harmless.match(act)
        for kind, rule in rules.items()
        if rule.applies(act)
    )


def rate_paths(paths: Sequence[str]) -> Rating:
    """The risk of changing these paths or globs: R0 if there are none, and never R4."""
    if not paths:
        return Rating("R0")
    files = rulebook().files
    product = dict.fromkeys(path for path in paths if not files.docs.search(path.lower()) and not is_a("tests", path))
    hits = [hit for path in paths for hit in _path_hits(path) if hit.level < "R3" or path in product]
    modules = sorted({posixpath.dirname(path) or "." for path in product if files.source.search(path.lower())})
    if len(modules) >= SEVERAL_MODULES:
        hits.append(_Hit("modules", "R2", f"changes source in {len(modules)} modules", ", ".join(modules)))
    return _rating(hits)


def _acts(text: str) -> list[str] | None:
    """The clauses that are no questions; None if those are only the background of a question."""
    grammar, clauses = rulebook().grammar, dict.fromkeys(filter(None, _clauses(text)))
    acts = [clause for clause in clauses if not grammar.inquiry.match(clause)]
    return None if len(acts) < len(clauses) and all(map(grammar.background.match, acts)) else acts


def _clauses(text: str) -> Iterator[str]:
    """Each clause from its verb on, without what it rules out."""
    grammar = rulebook().grammar
    text = unicodedata.normalize("NFKC", text).replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    # A capital tells a new line from a wrapped one, which lower case would hide.
    lines = (" ".join(line.split()) for line in text.splitlines())
    text = "\n".join(f" {line}" if line[:1].isupper() else line for line in lines).lower()
    for rewrite in rulebook().rewrites.values():
        text = rewrite.match.sub(rewrite.to, text)
    for sentence in map(str.strip, _split(grammar.sentence_end, text)):
        for clause in [sentence] if grammar.question.match(sentence) else _split(grammar.joint, sentence):
            order = grammar.lead_in.sub("", " ".join(clause.split()))
            yield grammar.excluded.sub("", order).strip(" ,?")


def _split(separator: re.Pattern[str], text: str) -> list[str]:
    return separator.split(text)[:: separator.groups + 1]


def _path_hits(path: str) -> Iterator[_Hit]:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "-", path).lower()
    for kind, rule in rulebook().paths.items():
        if rule.applies(words):
            yield _Hit(kind, min(rule.level, "R3"), rule.reason, path)
    if is_a("secrets", path):
        yield _Hit("secrets", "R3", "changes a file of secrets", path)
    if is_a("manifests", path) or is_a("locks", path):
        yield _Hit("dependencies", "R2", "changes a manifest or a lock file", path)


def _rating(hits: Iterable[_Hit]) -> Rating:
    by_kind: dict[str, _Hit] = {}
    for hit in sorted(hits, key=lambda hit: hit.level, reverse=True):
        by_kind.setdefault(hit.kind, hit)
    levels: list[Risk] = ["R1", *(hit.level for hit in by_kind.values())]
    return Rating(
        max(levels), tuple(f"{hit.reason}: {hit.evidence[:100]!r}" for hit in by_kind.values()), frozenset(by_kind)
    )
