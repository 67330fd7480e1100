"""Turns a model's words into a commit message that only describes: it gives no order to git, a forge or CI."""

import re
import textwrap
import unicodedata
from collections.abc import Sequence

from tierwork.config.secrets import redact
from tierwork.config.text import counted, shortened

WIDTH = 72
MAX_CHARS = 10_000

# These are the forms of an issue's reference and the closing keywords of GitHub, GitLab, Gitea and Bitbucket.
_REFERENCE = r"(?:[\w./-]*(?:\\?[#!]|&\#35;|&num;)\d|GH-\d|\[issue:|\S*/(?:issues|pulls?|work_items)/\d)"
_GAP = r"""[\s:*_~`"'(<\[]"""
_CLOSING = re.compile(
    r"(?<![a-z0-9])(?:(?:clos|resolv)(?=e|ing)|fix|implement|reopen)(?P<ending>e?s|ed|ing|e?)"
    rf"(?={_GAP}*+(?:(?:issue|bug|ticket)s?{_GAP}*+)?(?<![a-z]){_REFERENCE}|(?:\\?#|GH-)\d)",
    re.IGNORECASE,
)
_ENDINGS = {"": "", "e": "", "s": "es", "es": "es", "ed": "ed", "ing": "ing"}
_SKIP_CI = re.compile(
    r" ?(?:\[\s*(?:skip[\s-]+[\w\s-]{1,30}|[\w\s-]{1,30}[\s-]skip|(?:no|skip)[\s_-]*ci|ci_?skip)\s*\]"
    r"|\*{3}NO_CI\*{3}|skip-checks\s*:\s*true|--skip-ci\b)",
    re.IGNORECASE,
)
_ESCAPE_SEQUENCE = re.compile(r"(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)")
_ATTRIBUTION = r"(?:[a-z]+-){1,4}by|change-id|tierwork-\w+"
_TRAILER = re.compile(
    rf"\s*(?:{_ATTRIBUTION})\s*:|(?:\w+(?:-\w+)+|cc|refs?|link|bug|fixes|closes|resolves)\s*:(?:\s|$)", re.IGNORECASE
)
# `git am` and `git interpret-trailers` end a message at such a line.
_DIVIDER = re.compile(r"---|diff -|Index: |\W*>8\W*$")
# No line may start with these words, since git would take it for a comment, a divider or a trailer.
_NO_BREAK = re.compile(r" (?=#|---|diff -|Index: |\w+(?:-\w+)+ ?:)")
_BULLET = re.compile(r"\s*(?:[-*+]|\d{1,2}[.)]) +")


def without_closing_keywords(text: str) -> str:
    """Turns "Fixes #12" into "Addresses #12", which links to the issue and leaves it open."""

    def reworded(found: re.Match[str]) -> str:
        return ("Address" if found[0][0].isupper() else "address") + _ENDINGS.get(found["ending"].lower(), "")

    return _CLOSING.sub(reworded, text)


def visible(text: str) -> str:
    """The text without escape sequences, and without characters that are invisible or that reorder a line."""
    lines = _ESCAPE_SEQUENCE.sub("", text).expandtabs(4).splitlines()
    return "\n".join("".join(map(_visible_character, line)).rstrip() for line in lines)


def _visible_character(character: str) -> str:
    category = unicodedata.category(character)
    return " " if category == "Zs" else "" if category in ("Cc", "Cf", "Cs") else character


def _gives_an_order(line: str, above: str) -> bool:
    """A line such as "built-in: it is…" is no trailer if it goes on with the sentence above it."""
    is_prose = line[:1].islower() and above[-1:].isalpha() and not re.match(_ATTRIBUTION, line)
    return bool(_DIVIDER.match(line.lstrip()) or (_TRAILER.match(line) and not is_prose))


def _harmless(text: str) -> str:
    text, before = redact(visible(text[:MAX_CHARS])).strip(), None
    while text != before:  # taking one thing out can join the halves of another
        before = text
        first, *rest = _SKIP_CI.sub("", text).strip().split("\n")
        # A subject such as "docs-site: add a page" looks like a trailer, and is none.
        first = re.sub(rf"(?i)^(?:(?:{_ATTRIBUTION})\s*:.*|(?:fixup|squash|amend)!|#+ )", "", first)
        kept = [line for above, line in zip(["", *rest], rest, strict=False) if not _gives_an_order(line, above)]
        text = re.sub(rf"(?i)\b({_ATTRIBUTION})\s*:", r"\1", "\n".join([first, *kept]))
    return without_closing_keywords(text)


def first_sentence(text: str) -> str:
    """A line break ends it only before a blank line, a list or a capital, because the text may be wrapped."""
    sentence = re.split(r"(?<!e\.g)(?<!i\.e)(?<=\S)\.(?:\s|$)|(?<=[?!])\s|\n(?!\s*[a-z])", text.strip(), maxsplit=1)[0]
    return " ".join(sentence.split())


def named_files(paths: Sequence[str]) -> str:
    """As in "a.py and b.py", or "a.py and 2 more files"."""
    names = [path.rpartition("/")[2] for path in paths]
    return " and ".join(names if len(names) <= 2 else [names[0], f"{len(names) - 1:,} more files"])


def wrapped(text: str, indent: str = "") -> str:
    """Fills paragraphs and the items of lists. Indented lines keep their breaks, and a long URL stays whole."""
    blocks: list[str] = []
    for line in re.sub(r"\n{3,}", "\n\n", text).strip("\n").split("\n"):
        last = blocks[-1] if blocks else ""
        continues = _BULLET.match(last) or not (last.startswith((" ", "```")) or line.startswith((" ", "```")))
        if last and line and continues and not _BULLET.match(line):
            blocks[-1] += f" {line.strip()}"
        else:
            blocks.append(line)
    return "\n".join(_filled(block, indent) for block in blocks)


def _filled(block: str, indent: str) -> str:
    hanging = bullet.end() if (bullet := _BULLET.match(block)) else len(block) - len(block.lstrip())
    lines = textwrap.wrap(
        _NO_BREAK.sub("\0", block),
        WIDTH,
        initial_indent=indent,
        subsequent_indent=indent + " " * min(hanging, 8),
        break_long_words=any(unicodedata.east_asian_width(character) == "W" for character in block),
        break_on_hyphens=False,
    )
    return "\n".join(lines).replace("\0", " ")


def compose(written: str, fallbacks: Sequence[str], *, name: str = "") -> str:
    """A subject and a wrapped body from what a model wrote, or else from the first fallback that says something.

    `name` is a person's choice of subject, so it is neither cut nor reworded.
    """
    name = " ".join(visible(name).split())
    text = _harmless(written) or ("" if name else next(filter(None, map(_harmless, fallbacks)), "Update files"))
    first, _, body = text.partition("\n")
    first = " ".join(first.split())
    subject = name or shortened(first)
    if name and not body.strip() and first.rstrip(".").lower() != name.lower():
        body = first
    elif not name and subject != first:  # what did not fit is not lost
        body = f"{first}\n{body}"
    body = "\n".join(line for line in body.split("\n") if not _DIVIDER.match(line))
    return _message(subject, wrapped(body))


def safe_subject(name: str) -> str:
    """A name that a model chose, as one line that can be a subject. It is empty if nothing is left of it."""
    return shortened(_harmless(" ".join(_harmless(name).split())))


def joined(title: str, messages: Sequence[str]) -> str:
    """One message for several commits, whose own messages have no trailers. They become a list below the title."""
    first, *rest = unique = list(dict.fromkeys(messages))
    if not rest:
        return first
    subject = safe_subject(first_sentence(title))
    if not subject:
        subject = shortened(f"{first.splitlines()[0]}, and {counted(len(rest), 'more change')}")
    items = []
    for message in unique:
        line, _, body = message.partition("\n\n")
        item = "" if line == subject else wrapped(f"- {line}")
        items.append("\n\n".join(filter(None, [item, wrapped(body, "  " if item else "")])))
    gap = "\n\n" if any("\n\n" in message for message in unique) else "\n"
    return _message(subject, gap.join(filter(None, items)))


def _message(subject: str, body: str) -> str:
    together = f"{subject}\n{body}"
    if any(
        found.end() <= len(subject) and not _CLOSING.match(subject, found.start())
        for found in _CLOSING.finditer(together)
    ):
        # The subject ends with a closing keyword, and the body starts with an issue.
        body = wrapped(f"See {body}")
    return f"{subject}\n\n{body}".strip()


def with_trailers(message: str, key: str, id: str, signed_off_by: str | None) -> str:
    """Git reads only the last paragraph as trailers, so every message ends with Tierwork's own."""
    sign_off = f"\nSigned-off-by: {signed_off_by}" if signed_off_by else ""
    return f"{message}\n\n{key}: {_harmless(id)}{sign_off}"  # a planner chooses the ids of its subtasks
