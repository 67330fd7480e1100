"""What a project asks of its contributors: its guide, and the folders that each change must add a file to."""

import re
from collections.abc import Callable, Sequence

from tierwork.config.text import whole_sentences

MAX_GUIDE_CHARS = 6000
_GUIDE = re.compile(r"(\.github/|\.gitlab/|docs?/)?contributing(\.(md|rst|txt|adoc))?", re.IGNORECASE)
_NOTES = re.compile(
    r"(?:.*/)?(?:\.changeset|\.changes|changelog\.d|newsfragments|releasenotes/notes)/|changelog/|news/"
)
_CHANGELOG = re.compile(r"(changelog|changes|history)\.(md|rst)", re.IGNORECASE)
_SECTION = re.compile(r"^(?=#{1,3} )|^(?=.+\n[=-]{3,}$)", re.MULTILINE)
_ABOUT_CHANGES = re.compile(r"test|style|lint|format|commit|pull request|change|convention|migrat|doc", re.IGNORECASE)


def conventions(files: Sequence[str], read: Callable[[str], str]) -> list[str]:
    found = []
    for folder in list(dict.fromkeys(notes[0] for notes in map(_NOTES.match, files) if notes))[:3]:
        examples = ", ".join([path for path in files if path.startswith(folder)][-3:])
        found.append(
            f"A change that users will notice needs a new file in {folder}, in the form used there ({examples})."
        )
    logs = [] if found else list(filter(_CHANGELOG.fullmatch, files))
    if logs and "unreleased" in read(logs[0])[:2000].lower():
        found.append(
            f"{logs[0]} has a section for unreleased changes. One that users will notice needs an entry there."
        )
    if guide := min(filter(_GUIDE.fullmatch, files), key=len, default=None):
        found.append(f"From {guide}, as far as it bears on a change:\n{_within_limit(read(guide), guide)}")
    return found


def _within_limit(text: str, path: str) -> str:
    """A long guide loses first the sections that are about other things, such as reporting a bug."""
    if len(text) > MAX_GUIDE_CHARS:
        text = "".join(one for one in _SECTION.split(text) if _ABOUT_CHANGES.search(one.partition("\n")[0])) or text
    return whole_sentences(text.strip(), MAX_GUIDE_CHARS, path)
