"""Reading and changing files. These run outside the sandbox, so each path is resolved and checked here."""

import errno
import hashlib
import os
import stat
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from pydantic import Field

from tierwork.config.secrets import MASK, redact
from tierwork.orchestrator.briefs.fitting import ATTACHMENTS
from tierwork.routing.project.diff.scope import Forbidden, is_text
from tierwork.workers.tools import images, text_edits
from tierwork.workers.tools.tool import Finished, Output, ToolContext, ToolError, ToolInput, limit_reached, tool

MAX_CHARS = 40_000
MAX_LINE_CHARS = 2000
MAX_EDIT_BYTES = 10 * 2**20
_LINE_CUT = " [the line is cut here]"


@dataclass(frozen=True)
class _Seen:
    """What an agent has seen of a file. It is stored with the conversation as `digest` or `digest:lines`."""

    digest: str
    lines: int | None = None  # how many lines from the top it saw uncut, or None if that is all of them

    @classmethod
    def recall(cls, context: ToolContext, name: str, digest: str) -> "_Seen | None":
        """None unless the agent has read the file as it is now."""
        stored, _, lines = context.seen.get(name, "").partition(":")
        return cls(digest, int(lines) if lines else None) if stored == digest else None

    def remember(self, context: ToolContext, name: str) -> None:
        context.seen[name] = self.digest if self.lines is None else f"{self.digest}:{self.lines}"


class ReadFileInput(ToolInput):
    path: str
    offset: int = Field(default=1, description="The first line to read.")
    limit: int = Field(default=1000, ge=1, description="How many lines.")


@tool(ReadFileInput)
def read_file(args: ReadFileInput, context: ToolContext) -> Output:
    """Reads a text file, with line numbers, or shows an image. A long file comes in pieces."""
    with _located(context, args.path, to_read=True) as (file, name):
        digest = _digest(file, name)
        if not name.startswith(f"{ATTACHMENTS}/"):
            if context.max_files and name not in context.read and len(context.read) >= context.max_files:
                raise Finished(limit_reached(context.tier, f"It needs to read more than {context.max_files} files."))
            context.read.add(name)
        seen = _Seen.recall(context, name, digest) or _Seen(digest, 0)
        seen.remember(context, name)
        with file.open("rb") as data:
            start = data.read(4096)
        if images.is_image(file, start):
            return images.show(file, name)
        if start.startswith(text_edits.WIDE_BOMS):
            return f"{name} is UTF-16 or UTF-32 text, which the file tools cannot read or change. Use iconv."
        if not is_text(start.decode(errors="replace")):
            return f"{name} is a binary file of {file.stat().st_size:,} bytes."
        with file.open(encoding="utf-8-sig", errors="replace") as text:
            shown, seen = _numbered(text, args.offset, args.limit, seen)
        seen.remember(context, name)
        return shown


class WriteFileInput(ToolInput):
    path: str
    content: str


@tool(WriteFileInput)
def write_file(args: WriteFileInput, context: ToolContext) -> str:
    """Creates a file, or replaces one that you have read in full. Folders are made as needed. A file keeps its line
    ends."""
    with _located(context, args.path) as (file, name):
        _allow_change(context, name, args.content)
        old = _replaceable_content(context, file, name) if os.path.lexists(file) else b""
        if MASK in args.content and redact(text := old.decode(errors="replace")) != text:
            raise ToolError("denied", f"{name} holds a secret that you saw as {MASK}. Use edit_file around it.")
        _write(context, file, name, text_edits.rewrite(old, args.content))
        _Seen(_digest(file, name)).remember(context, name)
        return f"Wrote {name}.{_delivery_warning(context, name)}"


def _replaceable_content(context: ToolContext, file: Path, name: str) -> bytes:
    """The file's bytes, if the agent has seen all that a rewrite would replace."""
    if not (seen := _Seen.recall(context, name, _digest(file, name))):
        raise _stale_read(name)
    data = _content(file, name)
    text_edits.require_utf8(name, data)
    if seen.lines is not None:
        raise ToolError(
            "denied",
            f"You have seen only part of {name}: from line {seen.lines + 1} on, some was cut or not read, and a "
            "rewrite would lose that. Use edit_file. To replace the file whatever it holds, delete it first.",
        )
    return data


class EditFileInput(ToolInput):
    path: str
    old: str = Field(min_length=1)
    new: str
    all: bool = Field(default=False, description="Replace every match.")


@tool(EditFileInput)
def edit_file(args: EditFileInput, context: ToolContext) -> str:
    """Replaces text in a file. `old` must match exactly, without line numbers, and only once. With `all`, read the
    file first."""
    with _located(context, args.path) as (file, name):
        seen = _Seen.recall(context, name, _digest(file, name))
        _allow_change(context, name, args.new)
        data = _content(file, name)
        text_edits.require_safe_edit(name, data, args.old, args.new)
        edited, matches = text_edits.replace(data, args.old, args.new)
        if not matches:
            raise ToolError("not found", f"`old` is not in {name}. Copy it exactly, with its white space.")
        if matches > 1 and not args.all:
            raise ToolError("bad input", f"`old` is in {name} {matches} times. Add lines around it, or set `all`.")
        if matches > 1 and not seen:
            raise _stale_read(name)
        _write(context, file, name, edited)
        if seen:  # the edit may have moved lines, so a count of those that were seen no longer holds
            _Seen(_digest(file, name), None if seen.lines is None else 0).remember(context, name)
        return f"Edited {name}.{_delivery_warning(context, name)}"


def _numbered(text: TextIO, offset: int, limit: int, seen: _Seen) -> tuple[str, _Seen]:
    """The lines to show, and what the agent has seen once it has them."""
    shown: list[str] = []
    size, number, uncut = 0, 0, seen.lines
    for number, line in enumerate(_lines(text), 1):
        if len(shown) == limit or size > MAX_CHARS:
            shown.append(f"[The file goes on. Read on with offset={number}, or search it with grep.]")
            break
        if number >= offset:
            shown.append(f"{number}\t{line}")
            size += len(shown[-1])
            if uncut == number - 1 and len(line) <= MAX_LINE_CHARS:
                uncut = number
    else:
        if uncut == number:
            uncut = None
    return "\n".join(shown) or "[There are no lines here.]", _Seen(seen.digest, uncut)


@contextmanager
def _located(context: ToolContext, path: str, *, to_read: bool = False) -> Iterator[tuple[Path, str]]:
    """The file after resolving links, and its name in the checkout. No command runs meanwhile to swap a link."""
    workdir, root = context.workdir, context.workdir.checkout.path
    path = path.removeprefix(f"{workdir.visible_path}/")  # as a command prints it
    try:
        # What `setup` installed may lie in a folder that other checkouts share, so it can only be read there.
        if to_read and workdir.mounted and not os.path.lexists(root / path):
            root = workdir.mounted.resolve()
        file = Path(os.path.realpath(root / path))
        if not file.is_relative_to(root) or ".git" in map(str.lower, file.relative_to(root).parts):
            raise ToolError("denied", f"{path} is outside the workspace, or in .git. Use a path inside the workspace.")
        yield file, file.relative_to(root).as_posix()
    except FileNotFoundError as error:
        raise ToolError("not found", f"There is no {path}. Look for it with glob.") from error
    except (OSError, ValueError) as error:
        if getattr(error, "errno", None) == errno.ENOSPC:
            raise
        raise ToolError("bad input", f"{path}: {getattr(error, 'strerror', error)}. Use another path.") from error


def _digest(file: Path, name: str) -> str:
    status = file.lstat()
    if not stat.S_ISREG(status.st_mode):
        raise ToolError("bad input", f"{name} is not a regular file. List a folder with glob.")
    if status.st_size > MAX_EDIT_BYTES:  # hashing it would have no time limit
        return f"{status.st_size} {status.st_ctime_ns}"
    with file.open("rb") as data:
        return hashlib.file_digest(data, "sha256").hexdigest()[:16]


def _lines(text: TextIO) -> Iterator[str]:
    while line := text.readline(MAX_LINE_CHARS):
        rest, cut = line, False
        while rest and not rest.endswith("\n"):
            rest = text.readline(2**20)
            cut = cut or bool(rest.rstrip("\n"))
        line = line.removesuffix("\n")
        yield line + _LINE_CUT if cut else line


def _allow_change(context: ToolContext, name: str, text: str) -> None:
    if why := context.workdir.bounds.forbids(name):
        advice = "Call `widen` if the work needs it." if why is Forbidden.OUTSIDE_OUTPUTS else "Find another way."
        raise ToolError("denied", f"{name} {why}. {advice}")
    if any(len(line) > MAX_LINE_CHARS // 2 and line.endswith(_LINE_CUT) for line in text.splitlines()):
        raise ToolError("denied", "This holds a line that read_file showed cut. Edit around it, or use a command.")


def _stale_read(name: str) -> ToolError:
    return ToolError("stale read", f"You have not read {name} as it is now. Read it, then change it.")


def _content(file: Path, name: str) -> bytes:
    if file.stat().st_size > MAX_EDIT_BYTES:
        raise ToolError("denied", f"{name} is too large to edit here. Change it with a command.")
    return file.read_bytes()


def _delivery_warning(context: ToolContext, name: str) -> str:
    checkout = context.workdir.checkout
    if checkout.tracked([name]) or name in checkout.changed():
        return ""
    return (
        " It will not be delivered, and checks will not see it: git ignores this path, or it is in a cache. "
        "If it is part of your work, use another path or change the ignore rule."
    )


def _write(context: ToolContext, file: Path, name: str, data: bytes) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_name(f".{uuid.uuid4().hex}")
    context.workdir.touch()
    try:
        draft.write_bytes(data)
        if file.exists():
            draft.chmod(stat.S_IMODE(file.stat().st_mode))
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)
    if file.read_bytes() != data:
        raise ToolError("failed", f"{name} did not read back as it was written. Write it again.")
