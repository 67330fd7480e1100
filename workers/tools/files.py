"""Reading and changing files. These run outside the sandbox, so each path is resolved and checked here."""

import base64
import errno
import hashlib
import os
import stat
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from pydantic import Field

from tierwork.config.secrets import MASK, redact
from tierwork.orchestrator.briefs.fitting import ATTACHMENTS
from tierwork.routing.diff.scope import Forbidden, is_text
from tierwork.workers.tools.tool import (
    Finished,
    Output,
    ToolContext,
    ToolError,
    ToolInput,
    limit_reached,
    tool,
)

MAX_CHARS = 40_000
MAX_LINE_CHARS = 2000
MAX_EDIT_BYTES = 10 * 2**20
MAX_IMAGE_BYTES = 3_500_000
_IMAGES = {b"\x89PNG": "image/png", b"\xff\xd8\xff": "image/jpeg", b"GIF8": "image/gif", b"RIFF": "image/webp"}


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
        context.seen[name] = digest
        with file.open("rb") as data:
            start = data.read(4096)
        if image := _image(file, start):
            return [image]
        if not is_text(start.decode(errors="replace")):
            return f"{name} is a binary file of {file.stat().st_size:,} bytes."
        with file.open(encoding="utf-8-sig", errors="replace") as text:
            return _numbered(text, args.offset, args.limit)


class WriteFileInput(ToolInput):
    path: str
    content: str


@tool(WriteFileInput)
def write_file(args: WriteFileInput, context: ToolContext) -> str:
    """Creates a file, or replaces all of one that you have read. Folders are made as needed."""
    with _located(context, args.path) as (file, name):
        _allow_change(context, file, name)
        old = file.read_bytes() if file.exists() and file.stat().st_size <= MAX_EDIT_BYTES else b""
        if MASK in args.content and redact(text := old.decode(errors="replace")) != text:
            raise ToolError("denied", f"{name} holds a secret that you saw as {MASK}. Use edit_file around it.")
        data = args.content.encode(errors="replace")
        _write(context, file, name, _with_crlf(data) if _is_crlf(old) else data)
    return f"Wrote {name}."


class EditFileInput(ToolInput):
    path: str
    old: str = Field(min_length=1)
    new: str
    all: bool = Field(default=False, description="Replace every match.")


@tool(EditFileInput)
def edit_file(args: EditFileInput, context: ToolContext) -> str:
    """Replaces text in a file that you have read. `old` must match exactly, without line numbers, and only once."""
    with _located(context, args.path) as (file, name):
        if file.stat().st_size > MAX_EDIT_BYTES:
            raise ToolError("denied", f"{name} is too large to edit here. Change it with a command.")
        _allow_change(context, file, name)
        data, old, new = file.read_bytes(), args.old.encode(errors="replace"), args.new.encode(errors="replace")
        if _is_crlf(data) or old not in data:
            old, new = _with_crlf(old), _with_crlf(new)
        if not (matches := data.count(old)):
            raise ToolError("not found", f"`old` is not in {name}. Copy it exactly, with its white space.")
        if matches > 1 and not args.all:
            raise ToolError("bad input", f"`old` is in {name} {matches} times. Add lines around it, or set `all`.")
        _write(context, file, name, data.replace(old, new))
    return f"Edited {name}."


def _numbered(text: TextIO, offset: int, limit: int) -> str:
    shown: list[str] = []
    size = 0
    for number, line in enumerate(_lines(text), 1):
        if len(shown) == limit or size > MAX_CHARS:
            return "\n".join([*shown, f"[The file goes on. Read on with offset={number}, or search it with grep.]"])
        if number >= offset:
            shown.append(f"{number}\t{line}")
            size += len(shown[-1])
    return "\n".join(shown) or "[There are no lines here.]"


def _is_crlf(data: bytes) -> bool:
    """`read_file` hides carriage returns, so an agent leaves them out, and they must be put back for it."""
    return 0 < data.count(b"\r\n") == data.count(b"\n")


def _with_crlf(data: bytes) -> bytes:
    return data.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")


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
        yield f"{line} [the line is cut here]" if cut else line


def _image(file: Path, start: bytes) -> dict[str, Any] | None:
    kind = next((kind for magic, kind in _IMAGES.items() if start.startswith(magic)), None)
    if not kind or file.suffix.lower() not in (".png", ".jpg", ".jpeg", ".gif", ".webp"):
        return None
    if file.stat().st_size > MAX_IMAGE_BYTES:
        raise ToolError("denied", f"The image is larger than {MAX_IMAGE_BYTES:,} bytes. Use a smaller copy.")
    data = base64.b64encode(file.read_bytes()).decode()
    return {"type": "image", "source": {"type": "base64", "media_type": kind, "data": data}}


def _allow_change(context: ToolContext, file: Path, name: str) -> None:
    if why := context.workdir.bounds.forbids(name):
        advice = "Call `widen` if the work needs it." if why is Forbidden.OUTSIDE_OUTPUTS else "Find another way."
        raise ToolError("denied", f"{name} {why}. {advice}")
    if os.path.lexists(file) and context.seen.get(name) != _digest(file, name):
        raise ToolError("stale read", f"You have not read {name} as it is now. Read it, then change it.")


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
    context.seen[name] = _digest(file, name)
