"""Fits text into a brief: each part within its share of the budget, and a workspace's files as a short listing.

A part that is cut is attached in full as a file.
"""

import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from tierwork.config.secrets import redact

ATTACHMENTS = ".tierwork/brief"
ENTRIES_PER_FOLDER = 40
_CUT = "… [cut]"


@dataclass(frozen=True)
class Part:
    """`items` share the part's room evenly. A part that is `whole` is shown entirely or only attached."""

    name: str
    share: float
    items: Sequence[str]
    whole: bool = False


@dataclass(frozen=True)
class Size:
    part: str
    chars: int
    cut: int


@dataclass(frozen=True)
class Brief:
    text: str
    attachments: Mapping[str, str | bytes]  # by path in the checkout
    shared: str = ""  # the start of the text, which others in the job get too, so the prompt cache holds it once


def compile_brief(parts: Iterable[Part], budget: int, shared: Sequence[Part] = ()) -> Brief:
    """The `shared` parts come first."""
    if shared:
        start, rest = compile_brief(shared, budget), compile_brief(parts, budget)
        return Brief(f"{start.text}\n\n{rest.text}".strip(), {**start.attachments, **rest.attachments}, start.text)
    texts, attachments = [], {}
    for part in parts:
        items = [redact(item).encode(errors="replace").decode().strip() for item in part.items if item.strip()]
        if not items:
            continue
        full, room = "\n\n".join(items), int(part.share * budget)
        shown = full if len(full) <= room else "" if part.whole else _fit(items, room)
        if cut := len(full) - len(shown):
            attachments[f"{ATTACHMENTS}/{part.name}.md"] = full
            shown = f"{shown}\n{_cut_marker(part.name, cut)}".lstrip()
        inert = re.sub(rf"</(?=\s*{part.name})", r"<\\/", shown, flags=re.IGNORECASE)  # no text may end its own part
        texts.append(f"<{part.name}>\n{inert}\n</{part.name}>")
    return Brief("\n\n".join(texts), attachments)


def sizes(text: str) -> list[Size]:
    """Each part's size and what was cut from it, read from the text, which is all that is stored of a brief."""
    found = []
    for name, body in re.findall(r"^<(\w+)>\n(.*?)\n</\1>$", text, re.MULTILINE | re.DOTALL):
        found.append(Size(name, len(body), _characters_cut(name, body)))
    return found


def _cut_marker(part: str, cut: int) -> str:
    """The last line of a part that was cut. Stored briefs hold it, so `sizes` needs it to stay as it is."""
    return f"[{cut:,} characters are not shown. All of this part is in the file {ATTACHMENTS}/{part}.md.]"


def _characters_cut(part: str, body: str) -> int:
    last_line = body.rpartition("\n")[2]
    number = re.match(r"\[(\d{1,3}(?:,\d{3}){0,4}) ", last_line)
    cut = int(number[1].replace(",", "")) if number else 0
    return cut if last_line == _cut_marker(part, cut) else 0


def _fit(items: Sequence[str], room: int) -> str:
    """Short items stay whole, and the long ones share what is left."""
    left, longest = room - 3 * len(items), 0
    for done, length in enumerate(sorted(map(len, items))):
        longest = max(left // (len(items) - done), 40)
        if length > longest:
            break
        left -= length
    return "\n\n".join(item if len(item) <= longest else item[: longest - len(_CUT)] + _CUT for item in items)[:room]


def listing(heading: str, lines: Iterable[str]) -> str:
    """A heading with a bullet per line; empty if there are none."""
    bullets = [f"- {line}" for line in lines]
    return "\n".join([heading, *bullets]) if bullets else ""


def folder_overview(files: Sequence[str]) -> str:
    """The root and its largest folders, with the number of files in each subfolder."""
    largest = Counter(path.partition("/")[0] for path in files if "/" in path).most_common(12)
    return "\n".join(_folder_line(folder, files) for folder in ["", *sorted(folder for folder, _ in largest)])


def folders_near(paths: Iterable[str], files: Sequence[str]) -> str:
    """For each path, the deepest folder on its way that exists."""
    folders = dict.fromkeys(path.partition("*")[0] for path in paths)
    return "\n".join(dict.fromkeys(_nearest(path.rstrip("/"), files) for path in list(folders)[:16]))


def _nearest(path: str, files: Sequence[str]) -> str:
    return _folder_line(path, files) or (path and _nearest(posixpath.dirname(path), files))


def _folder_line(folder: str, files: Sequence[str]) -> str:
    prefix = f"{folder}/" if folder else ""
    below = (path[len(prefix) :].partition("/") for path in files if path.startswith(prefix))
    entries = Counter(name + slash for name, slash, _ in below)
    shown = [f"{name} ({count})" if name.endswith("/") else name for name, count in entries.items()]
    if len(shown) > ENTRIES_PER_FOLDER:
        shown[ENTRIES_PER_FOLDER:] = [f"and {len(shown) - ENTRIES_PER_FOLDER} more"]
    return f"{prefix or './'}: {', '.join(shown)}" if shown else ""
