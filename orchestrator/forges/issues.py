"""Reads an issue as a task, with its images."""

import html
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from tierwork.config.errors import TierworkError
from tierwork.config.secrets import redact
from tierwork.orchestrator.forges import action
from tierwork.orchestrator.forges.connection import Connection
from tierwork.orchestrator.forges.forge import Forge, Post
from tierwork.orchestrator.forges.rest import ForgeError
from tierwork.orchestrator.forges.text import Marker, command_in, visible_text
from tierwork.orchestrator.model.request import Issue
from tierwork.orchestrator.model.ticket import IssueText

MAX_IMAGES, MAX_IMAGE_BYTES = 10, 10_000_000
_IMAGE = re.compile(r"""!\[[^\]\n]*\]\(\s*<?([^\s)>]+)|<img\s[^>]*?\bsrc=["']?([^\s"'>]+)""", re.IGNORECASE)
_REFERENCE = re.compile(r"!\[([^\]\n]*)\](?:\[([^\]\n]*)\])?(?!\()")
_DEFINITION = re.compile(r"^ {0,3}\[([^\]\n]+)\]:\s*<?([^\s>]+)", re.MULTILINE)
_FORMATS = {"png": rb"\x89PNG", "jpg": rb"\xff\xd8\xff", "gif": rb"GIF8", "webp": rb"(?s)RIFF....WEBP"}


@dataclass(frozen=True)
class IssueTask:
    issue: Issue
    text: str
    images: dict[str, bytes] = field(default_factory=dict)  # by file name
    warnings: list[str] = field(default_factory=list)


def read(connection: Connection, reference: str) -> IssueTask:
    forge, number = connection.forge, connection.number_in(reference, "an issue")
    if (issue := forge.issue(number)).is_pull_request:
        raise TierworkError("invalid-option", f"#{number} is a pull request. Use `tierwork update` with its URL.")
    action.check_label(forge, issue)
    return as_task(forge, number, issue.text, forge.comments(number, on_pull_request=False))


def as_task(forge: Forge, number: int, written: IssueText, comments: Sequence[Post]) -> IssueTask:
    """The task is its text, with the comments of people who have write access."""
    parts = [written.title, visible_text(written.body)]
    for comment in comments:
        words = visible_text(comment.body)
        if words and not Marker.of(comment.body) and not command_in(words) and forge.can_write(comment.author):
            parts += [f"A comment from {comment.author}:", words]
    text = "\n\n".join(filter(None, parts))
    defined = {name.lower(): url for name, url in _DEFINITION.findall(text)}
    referred = (defined.get((name or alt).lower()) for alt, name in _REFERENCE.findall(text))
    shown = [html.unescape(url) for url in (*map("".join, _IMAGE.findall(text)), *filter(None, referred))]
    others = [url for url in written.uploads if url.rpartition("/")[2] not in text]
    images, sources, warnings = _fetch(forge, list(dict.fromkeys([*shown, *others])))
    issue = Issue(number=number, title=redact(written.title), images=sources)
    return IssueTask(issue, "\n\n".join([text, *warnings]), images, warnings)


def _fetch(forge: Forge, urls: Sequence[str]) -> tuple[dict[str, bytes], dict[str, str], list[str]]:
    """By file name, each image and its address; and a sentence for each that is left out."""
    images, sources, left_out = {}, {}, []
    for number, url in enumerate(urls[:MAX_IMAGES], 1):
        try:
            data = forge.attachment(url, MAX_IMAGE_BYTES)
            why = "it is no PNG, JPEG, GIF or WebP" if data is not None else f"it is no upload to {forge.name}"
        except ForgeError as error:
            data, why = None, str(error)
        if data and (ending := next((one for one, start in _FORMATS.items() if re.match(start, data)), None)):
            images[name := f"image-{number}.{ending}"], sources[name] = data, redact(url[:300])
        else:
            left_out.append(f"The issue's attachment {url[:300]} is left out: {why}.")
    if rest := urls[MAX_IMAGES:]:
        left_out.append(f"The issue's attachments past the first {MAX_IMAGES} are left out: {', '.join(rest)[:1000]}.")
    return images, sources, left_out
