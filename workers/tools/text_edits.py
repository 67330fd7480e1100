"""Changes a file's bytes from an agent's text, which has neither the file's BOM nor its carriage returns."""

import codecs
import re
from difflib import SequenceMatcher

from tierwork.routing.project.diff.scope import is_text
from tierwork.workers.tools.tool import ToolError

WIDE_BOMS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
_LINE_END = re.compile(rb"\r\n|\r(?!\n)|(?<!\r)\n")
_UNDECODABLE = "\N{REPLACEMENT CHARACTER}"


def require_utf8(name: str, data: bytes) -> None:
    """Refuses a rewrite of bytes that the agent cannot have seen as they are."""
    if not _is_utf8(name, data):
        raise ToolError(
            "denied",
            f"{name} is not UTF-8, so a rewrite would damage the characters that you saw as {_UNDECODABLE}. "
            "Use edit_file around them.",
        )


def require_safe_edit(name: str, data: bytes, old: str, new: str) -> None:
    if _is_utf8(name, data):
        return
    if _UNDECODABLE in old + new:
        raise ToolError(
            "denied",
            f"{name} is not UTF-8, and {_UNDECODABLE} only stands for bytes that cannot be shown. "
            "Leave it out of `old` and `new`, and edit the text around it.",
        )
    if not all(character.isascii() or character in old for character in new):
        raise ToolError(
            "denied",
            f"{name} is not UTF-8, so text that is not ASCII would give it a second encoding. "
            "Write ASCII, or use a command that writes the file's own encoding.",
        )


def _is_utf8(name: str, data: bytes) -> bool:
    """Raises `ToolError` for a file in which not even ASCII can be edited."""
    if data.startswith(WIDE_BOMS):
        raise ToolError("denied", f"{name} is UTF-16 or UTF-32, which this would damage. Use a command, with iconv.")
    text = data.decode(errors="replace")
    if not is_text(text):
        raise ToolError("denied", f"{name} is binary or UTF-16, which this would damage. Change it with a command.")
    return text.encode() == data


def rewrite(data: bytes, content: str) -> bytes:
    """`content`, with the BOM and the line ends of `data`."""
    bom = _bom(data)
    new = content.encode(errors="replace").removeprefix(bom)
    return bom + _with_line_ends(new, data.removeprefix(bom), _usual_end(data))


def replace(data: bytes, old: str, new: str) -> tuple[bytes, int]:
    """`data` with every `old` replaced, and the number of matches. A line end in `old` matches any line end."""
    bom = _bom(data)
    body, before, after = (
        one.removeprefix(bom) for one in (data, old.encode(errors="replace"), new.encode(errors="replace"))
    )
    if not before:
        return data, 0
    if before != after and _LINE_END.split(before) == _LINE_END.split(after):  # changing line ends is the point of it
        return bom + body.replace(before, after), body.count(before)
    after, usual = after.replace(b"\r\n", b"\n"), _usual_end(body)

    def replacement(match: re.Match[bytes]) -> bytes:
        if b"\n" not in after:
            return after
        newline = body.find(b"\n", match.start())
        local = b"\r\n" if body.endswith(b"\r", 0, newline) else b"\n"
        return _with_line_ends(after, match[0], usual if newline < 0 else local)

    pattern = (b"(?:%s)" % _LINE_END.pattern).join(map(re.escape, _LINE_END.split(before)))
    edited, matches = re.subn(pattern, replacement, body)
    return bom + edited, matches


def _bom(data: bytes) -> bytes:
    return codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b""


def _usual_end(data: bytes) -> bytes:
    """In a file that has line feeds, a carriage return by itself is data, as in a progress bar's log."""
    if b"\n" not in data:
        return b"\r" if b"\r" in data else b"\n"
    return b"\r\n" if 2 * data.count(b"\r\n") > data.count(b"\n") else b"\n"


def _with_line_ends(new: bytes, old: bytes, usual: bytes) -> bytes:
    """Each line feed of `new` becomes the end of the line of `old` that it stands for, or else the usual end."""
    old_ends = _LINE_END.findall(old)
    lines, given = _LINE_END.split(new), _LINE_END.findall(new)
    kept: dict[int, bytes] = {}
    if set(old_ends) - {usual}:
        for _, start, stop, new_start, new_stop in SequenceMatcher(None, _LINE_END.split(old), lines).get_opcodes():
            kept.update(zip(range(new_start, new_stop), old_ends[start:stop], strict=False))
    ends = [kept.get(number, usual) if end == b"\n" else end for number, end in enumerate(given)]
    return b"".join(line + end for line, end in zip(lines, [*ends, b""], strict=True))
