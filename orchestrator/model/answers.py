"""Answers as people type them: at the prompt, or in a file of `Q-001: text` lines."""

import re
import unicodedata
from pathlib import Path
from textwrap import dedent

from tierwork.config.errors import TierworkError
from tierwork.config.files import read_text

_NARROW = {wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)}  # full-width letters, digits and punctuation
_ID = r"q(?:uestion)?\s?[-_\u2010-\u2015]?\s?(?P<number>\d{1,9})"
_BULLET = r"\s*(?:[-+•>]\s*|\*\s+|#+\s*|\d+[.)]\s+)?(?:\[[ x]\]\s*)?"
_LABEL = re.compile(
    rf"{_BULLET}(?P<bold>[*_`]*){_ID}(?P<closed>(?P=bold))?"
    r"(?:\s*[:=、]|[.)](?!\S)|\s+[-\u2013\u2014](?!\S)|\t|\s*$)(?(closed)|(?P=bold))",
    re.IGNORECASE,
)
_WITHOUT_COLON = re.compile(r"(?:[-*+•]\s*)?q-\d+\b", re.IGNORECASE)
_PLACEHOLDER = re.compile(
    r"\W*(?:to ?do|tb[acd]|fixme|x{3,}|placeholder|to be (?:determined|decided|confirmed)|fill (?:me |this )?in"
    r"|(?:(?:type|write|put|insert) )?(?:your answer(?: here)?|answer here)|待定|待补充|待确认|待填写?)\W*"
    r"|[<\[{(]+\s*(?:answer|text|value|your [\w ]+|[\w ]+ here|答案|回答)\s*[>\]})]+"
    r"""|[\s?…_"'`<>\u2013\u2014-]*|[.。]{2,}|[<\[(](?:\s*|\.{3}|…)[>\])]"""
)
_GOOD = r"(?:good|great|fine|right|correct|ok|okay)"
_YES = re.compile(
    rf"\b(?:(?:(?:it|that|this|all|everything) )?(?:looks|sounds) {_GOOD}(?: to me)?"
    rf"|(?:it|that|this)(?: is|'?s) {_GOOD}|(?:(?:it|that|this|everything) )?works(?: {_GOOD}| well)?(?: now| for me)?"
    r"|y|yes|yep|yup|yeah|lgtm|ok|okay|sure|true|correct|(?:i )?(?:confirm(?:ed)?|approved?|agreed?)|verified|granted"
    r"|go ahead|go for it|of course|absolutely|all good)\b|是的?|好的?|可以|确认|没问题"
)
# These may accompany a yes, but are not one by themselves.
_COURTESY = re.compile(
    r"\b(?:(?:many )?thanks(?: a lot)?|thank you(?: very much)?|thx|cheers|please(?: do)?|no problem|indeed"
    r"|(?:good|great|nice) (?:job|work)|well done|good|great|fine|perfect|it (?:does|is|did|has|can|may)"
    r"|you (?:can|may)|do (?:it|so)|go on|proceed)\b|谢谢|多谢|[👍✅🙂]"
)
# A question mark is left out, since "ok?" is not a yes.
_PUNCTUATION = re.compile(r"""[\s.,;:!'"`*_()\[\]/&+~。、“”「」\u2013\u2014-]*""")


def question_id(typed: str) -> str:
    """The id as it is stored: `q1`, `Q-1` and `1` all mean `Q-001`."""
    found = re.fullmatch(rf"{_ID}:?|(?P<bare>\d{{1,9}})", typed.translate(_NARROW).strip(), re.IGNORECASE)
    if not found:
        raise TierworkError("invalid-answer", f"{typed!r:.80} is not a question's id. Ids look like Q-001.")
    return f"Q-{int(found['number'] or found['bare']):03}"


def is_yes(answer: str | None) -> bool:
    """Whether the answer says yes and nothing else. Any other word may be a reservation: "yes, it crashes"."""
    rest, found = _YES.subn(",", _normalized(answer))
    return bool(found and _PUNCTUATION.fullmatch(_COURTESY.sub(",", rest)))


def starts_like_yes(answer: str | None) -> bool:
    return bool(_YES.match(re.sub(r"^\W+", "", _normalized(answer))))


def _normalized(answer: str | None) -> str:
    text = unicodedata.normalize("NFKC", answer or "").lower().replace("\u2019", "'").replace("_", " ")
    return " ".join(text.split())


def is_placeholder(text: str) -> bool:
    """Whether the text only stands in for an answer. "no", "none" and "0" are answers."""
    return bool(_PLACEHOLDER.fullmatch(text.translate(_NARROW).strip().lower()))


def read_answers(path: Path) -> dict[str, str]:
    """Answers by question id, empty ones included. An answer runs on to the next id; `# ` starts a comment line."""
    answers: dict[str, list[str]] = {}
    lines: list[str] = []  # a title above the first answer lands here, and is dropped
    in_code = False
    for number, line in enumerate(read_text(path, "invalid-answer").split("\n"), 1):
        if re.search(r"[\x00\x1b]", line):
            raise _line_error(path, number, "it has a control character. Save the file as plain text.")
        if in_code:
            lines.append(line)
        elif label := _LABEL.match(line.translate(_NARROW)):
            id = question_id(label["number"])
            if id in answers:
                raise _line_error(path, number, f"{id} is answered twice. Keep one answer.")
            lines = answers[id] = [line[label.end() :]]
        elif found := _WITHOUT_COLON.match(line):
            raise _line_error(
                path, number, f"put a colon after {found[0]}, or indent the line if it continues an answer."
            )
        elif not re.match(r"#+(\s|$)", line):
            lines.append(line)
        in_code ^= line.count("```") % 2 == 1
    if in_code:
        raise TierworkError(
            "invalid-answer", f"{path} opens a block with ``` and never closes it. Add the closing ```."
        )
    if not answers:
        raise TierworkError("invalid-answer", f"{path} holds no answer. Write one on each line, as `Q-001: text`.")
    return {id: _joined(*lines) for id, lines in answers.items()}


def _joined(first: str, *rest: str) -> str:
    return "\n".join([first.strip(), dedent("\n".join(rest))]).strip()


def _line_error(path: Path, line: int, reason: str) -> TierworkError:
    return TierworkError("invalid-answer", f"{path}, line {line}: {reason}")
