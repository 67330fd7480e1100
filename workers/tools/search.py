"""The tools that search. They run git in the sandbox, so that they have its bounds and its time limit."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from pydantic import Field

from tierwork.orchestrator.briefs.fitting import ATTACHMENTS
from tierwork.routing.project.paths import alternatives, is_glob, pathspecs
from tierwork.workers.sandbox.launch import HEAD, TAIL, shorten
from tierwork.workers.sandbox.sandbox import CommandResult
from tierwork.workers.tools.tool import Kind, ToolContext, ToolError, ToolInput, tool

SEARCH_SECONDS = 30
LINE_BYTES = 300
LINES_PER_FILE = (500, 50, 10, 3, 1)  # the first of these with which the result fits is used
_NOTHING = "Nothing matches."
_CUT_ADVICE = "To see them, search for less at a time."
_GLOB_SYNTAX = "It starts at the workspace's root, and has *, ?, ** and {a,b}. Brackets are literal."
# The sandbox keeps only so much output, so long lines and floods are cut inside it. This leaves a wide margin around
# the match, since a secret that is cut in two is not redacted. It prints the path, the line's number, the match's
# column (0 in a line of context) and the text, with \001 between them.
_FIRST_CUT = rf"""tr '\000' '\001' | LC_ALL=C awk -F '\001' '
    NF < 3 || ++lines[$1] > {LINES_PER_FILE[0] + 1} {{ next }}
    {{
        column = NF > 3 ? $3 + 0 : 0
        text = substr($0, length($1 $2) + 3 + (column ? length($3) + 1 : 0))
        skip = column > 1000 ? column - 1000 : 0
        print $1 FS $2 FS (column - skip) FS substr(text, skip + 1, 2000)
    }}'"""
_FOUND = re.compile(r"^(.+?)\x01(\d+)\x01(\d+)\x01(.*?)\r?$", re.MULTILINE)


class GrepInput(ToolInput):
    pattern: str = Field(description="Perl-compatible. Start it with (?i) to ignore case.")
    path: str = Field(default=".", description="A file, a folder, or a pattern as for `glob`, such as **/*.py.")
    context: int = Field(default=0, ge=0, description="How many lines to show before and after each match.")


@tool(GrepInput)
def grep(args: GrepInput, context: ToolContext) -> str:
    """Finds the lines that match a regular expression, as path:line:text. Long lines are clipped around the match.
    Binary files, and untracked ones that git ignores, are left out unless `path` names them."""
    found = _grep(context, args, args.path or ".")
    if not _stays_at_top(args.path):
        return found or _NOTHING
    if not found and (deeper := _grep(context, args, f"**/{args.path}")):
        return f"[Nothing matches in {args.path}, which stays at the top. These are in **/{args.path}.]\n{deeper}"
    return f"{found}\n[{args.path} stays at the top; **/{args.path} reaches into folders.]" if found else _NOTHING


def _grep(context: ToolContext, args: GrepInput, path: str) -> str:
    root = context.workdir.checkout.path
    path = _through_links(root, path)
    specs = shlex.join(selected := _pathspecs(path))
    without_diff = shlex.join(spec.replace(":(", ":(attr:-diff,", 1) for spec in selected)
    pattern = f"(*ANYCRLF){args.pattern}" if "$" in args.pattern else args.pattern  # so that $ matches before CRLF
    binary = "-a" if os.path.isfile(root / path) else "-I"
    options = shlex.join(["-nzP", "--column", "--no-color", f"-C{min(args.context, 100)}", "-e", pattern])
    named = shlex.join(os.path.join(".", one) for one in alternatives(path))
    names_ignored = "true" if path.startswith(ATTACHMENTS) else f"git check-ignore -- {named} >/dev/null 2>&1"
    # Git leaves out tracked text files that an ignore rule covers or that have the attribute -diff, as lock files often
    # do, so they get a search of their own.
    command = f"""
        if {names_ignored}; then
            git grep --untracked --no-exclude-standard {binary} {options} -- {specs}
        else
            git grep --untracked {binary} {options} -- {specs}
            (git ls-files -z --cached --ignored --exclude-standard -- {specs}; git ls-files -z -- {without_diff}) |
                LC_ALL=C xargs -0 -r grep -Ils --null -e . -- |
                xargs -0 -r git --literal-pathspecs grep -a {options} --
        fi | {_FIRST_CUT}"""
    output = _run(context, command).full_output
    files: dict[str, dict[str, str]] = {}
    for name, number, column, text in _FOUND.findall(output):
        lines = files.setdefault(name, {})
        # A line of context has the path only if it is its file's first.
        place = f"{name}:{number}:" if int(column) else f"{number}-" if lines else f"{name}-{number}-"
        lines[number] = place + _clipped(text, int(column))
    notes = "\n".join(dict.fromkeys(line for line in output.split("\n") if line and "\x01" not in line))
    if "fatal:" in notes and not files:
        raise _search_error(notes)
    return "\n".join(filter(None, [_fitted({name: list(files[name].values()) for name in sorted(files)}), notes[:500]]))


def _through_links(root: Path, path: str) -> str:
    """Git follows no link, so a link that stays in the workspace is replaced by its target."""
    if "\0" in path or not os.path.exists(root / path):
        return path
    target = Path(os.path.realpath(root / path))
    return target.relative_to(root).as_posix() if target.is_relative_to(root) else path


def _clipped(text: str, column: int) -> str:
    """Git counts columns in bytes."""
    data = text.encode()
    start = max(0, min(column - LINE_BYTES // 3, len(data) - LINE_BYTES))
    before, after = "[…]" if start else "", "[…]" if start + LINE_BYTES < len(data) else ""
    return before + data[start : start + LINE_BYTES].decode(errors="ignore") + after


def _fitted(files: Mapping[str, Sequence[str]]) -> str:
    """Files with many matches are cut first, so that they hide no other file."""
    for limit in LINES_PER_FILE:
        lines: list[str] = []
        for name, found in files.items():
            lines += found[:limit]
            if len(found) > limit:
                lines.append(f"[{name} has more lines.]")
        if any(len(found) > limit for found in files.values()):
            lines.append(f"[Some lines are left out. {_CUT_ADVICE}]")
        if len(text := "\n".join(lines)) <= HEAD + TAIL:
            break
    return shorten(text, len(text.encode()), _CUT_ADVICE)


class GlobInput(ToolInput):
    pattern: str = Field(description=_GLOB_SYNTAX)


@tool(GlobInput)
def glob(args: GlobInput, context: ToolContext) -> str:
    """Lists the files that match a glob, such as src/**/*.{ts,tsx}, and those in a folder that matches. Untracked
    files that git ignores are left out."""
    command = ["git", "-c", "core.quotePath=false", "ls-files", "--cached", "--others", "--exclude-standard", "--"]
    listed = _run(context, shlex.join([*command, *_pathspecs(args.pattern or ".")])).output
    root = context.workdir.checkout.path  # git still lists a file that was deleted
    lines = [line for line in listed.splitlines() if line.startswith(("[About ", '"')) or os.path.lexists(root / line)]
    if not lines and _stays_at_top(args.pattern):
        return f"{_NOTHING} {args.pattern} stays at the top; **/{args.pattern} reaches into folders."
    return "\n".join(lines) or _NOTHING


def _stays_at_top(pattern: str) -> bool:
    """Whether it is a glob such as *.py, which other programs match at any depth."""
    return is_glob(pattern) and "/" not in pattern and bool(pattern.strip("*"))


def _pathspecs(pattern: str) -> list[str]:
    try:
        return pathspecs(pattern)
    except ValueError as error:
        raise ToolError("bad input", f"{error}.") from error


def _run(context: ToolContext, command: str) -> CommandResult:
    result = context.workdir.run(command, SEARCH_SECONDS, cut_advice=_CUT_ADVICE, bare=True)
    if result.timed_out:
        raise ToolError("timeout", "The search took too long. Use a simpler pattern or a narrower path.")
    if result.exit_code:
        raise _search_error(result.output)
    return result


def _search_error(output: str) -> ToolError:
    kind: Kind = "denied" if "outside repository" in output else "bad input"
    return ToolError(kind, f"{output.strip()}\nSearch again with another pattern, inside the workspace.")
