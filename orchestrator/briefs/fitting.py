"""Compiles a brief from parts, each within its share of the budget. What is cut is attached as a file."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from tierwork.config.secrets import redact

ATTACHMENTS = ".tierwork/brief"
ENTRIES_PER_FOLDER = 40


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
    attachments: dict[str, str]  # by path in the checkout


def compile_brief(parts: Iterable[Part], budget: int) -> Brief:
    texts, attachments = [], {}
    for part in parts:
        items = [redact(item).encode(errors="replace").decode().strip() for item in part.items if item.strip()]
        if not items:
            continue
        full, room = "\n\n".join(items), int(part.share * budget)
        shown = full if len(full) <= room else "" if part.whole else _fit(items, room)
        if cut := len(full) - len(shown):
            attachments[path := f"{ATTACHMENTS}/{part.name}.md"] = full
            shown = f"{shown}\n[{cut:,} characters are not shown. All of this part is in the file {path}.]".lstrip()
        inert = re.sub(rf"</(?=\s*{part.name})", r"<\\/", shown, flags=re.IGNORECASE)  # no text may end its own part
        texts.append(f"<{part.name}>\n{inert}\n</{part.name}>")
    return Brief("\n\n".join(texts), attachments)


def sizes(text: str) -> list[Size]:
    """Each part's size and what was cut from it, read from a brief's own text."""
    found = []
    for name, body in re.findall(r"^<(\w+)>\n(.*?)\n</\1>$", text, re.MULTILINE | re.DOTALL):
        cut = re.search(r"^\[([\d,]+) characters are not shown\..*\Z", body, re.MULTILINE)
        found.append(Size(name, len(body), int(cut[1].replace(",", "")) if cut else 0))
    return found


def _fit(items: Sequence[str], room: int) -> str:
    """Short items stay whole, and the long ones share what is left."""
    left, longest = room - 3 * len(items), 0
    for done, length in enumerate(sorted(map(len, items))):
        longest = max(left // (len(items) - done), 40)
        if length > longest:
            break
        left -= length
    return "\n\n".join(item if len(item) <= longest else item[:longest] + "…" for item in items)[:room]


def listing(heading: str, lines: Iterable[str]) -> str:
    """A heading with a bullet per line; empty if there are none."""
    bullets = [f"- {line}" for line in lines]
    return "\n".join([heading, *bullets]) if bullets else ""


def _line(folder: str, files: Sequence[str]) -> str:
    prefix = f"{folder}/" if folder else ""
    below = (path[len(prefix) :].partition("/") for path in files if path.startswith(prefix))
    entries = Counter(name + slash for name, slash, _ in below)
    shown = [f"{name} ({count})" if name.endswith("/") else name for name, count in entries.items()]
    more = [f"and {len(shown) - ENTRIES_PER_FOLDER} more"] * (len(shown) > ENTRIES_PER_FOLDER)
    return f"{prefix or './'}: {', '.join(shown[:ENTRIES_PER_FOLDER] + more)}" if shown else ""


def folder_overview(files: Sequence[str]) -> str:
    """The root and its largest folders, with the number of files in each subfolder."""
    largest = Counter(path.partition("/")[0] for path in files if "/" in path).most_common(12)
    return "\n".join(_line(folder, files) for folder in ["", *sorted(folder for folder, _ in largest)])


def folders_near(paths: Iterable[str], files: Sequence[str]) -> str:
    """For each path, the deepest folder on its way that exists."""
    folders = dict.fromkeys(path.partition("*")[0] for path in paths)
    return "\n".join(dict.fromkeys(_nearest(path.rstrip("/"), files) for path in list(folders)[:16]))


def _nearest(path: str, files: Sequence[str]) -> str:
    return _line(path, files) or (path and _nearest(posixpath.dirname(path), files))
