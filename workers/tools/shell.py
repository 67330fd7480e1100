"""The tools that run a program. Searching is among them, so that it has the sandbox's bounds and time limit."""

import os
import re
import shlex

from pydantic import Field

from tierwork.orchestrator.briefs.fitting import ATTACHMENTS
from tierwork.routing.check_output import condense, failing_tests, summaries
from tierwork.workers.runtime.workdir import describe
from tierwork.workers.sandbox.launch import CUT_ADVICE, HEAD, TAIL
from tierwork.workers.sandbox.sandbox import CommandResult
from tierwork.workers.tools.tool import Kind, ToolContext, ToolError, ToolInput, tool

SEARCH_SECONDS = 30
_NOTHING = "Nothing matches."
_OFFLINE = re.compile(r"Network is unreachable|name resolution|Could not resolve host|ENOTFOUND|EAI_AGAIN")


class BashInput(ToolInput):
    command: str


@tool(BashInput)
def bash(args: BashInput, context: ToolContext) -> str:
    """Runs a shell command in the workspace's root. Each call is a new shell, and whatever it starts ends with it, so
    start a server and its client in one command. Put scratch files in $TMPDIR."""
    workdir = context.workdir
    setup = workdir.set_up()
    preface = f"The project's setup failed:\n{describe(setup)}\n\n" if setup and setup.exit_code else ""
    if context.keeps_changes:
        workdir.touch()
    result = workdir.run(args.command, context.command_timeout)
    if not result.exit_code:
        return preface + _shown(result)
    kind: Kind = "failed"
    advice = ""
    if result.timed_out:
        kind, advice = "timeout", " Run something narrower, or something that ends by itself."
    elif not context.lease.job.plan_settings.network and _OFFLINE.search(result.output):
        kind, advice = "network", " Commands have no network. To add a dependency, put it in the manifest."
    raise ToolError(kind, preface + describe(result, _shown(result)) + advice)


def _shown(result: CommandResult) -> str:
    """A test run that is too long to show loses its passes, since its failures may be anywhere."""
    full = result.full_output
    if result.output == full or not (summaries(full) or failing_tests(full)):
        return result.output
    return f"[This is long, so passes and other lines are left out. {CUT_ADVICE}]\n{condense(full, HEAD + TAIL)}"


class GrepInput(ToolInput):
    pattern: str = Field(description="Perl-compatible. Start it with (?i) to ignore case.")
    path: str = Field(default=".", description="A file, a folder or a glob such as *.py.")


@tool(GrepInput)
def grep(args: GrepInput, context: ToolContext) -> str:
    """Finds the lines that match a regular expression, as path:line:text. Ignored and binary files are left out."""
    attached = ["--no-exclude-standard"] if args.path.startswith(ATTACHMENTS) else []
    found = _search(context, "grep", "--untracked", *attached, "-InP", "-e", args.pattern, "--", args.path or ".")
    return found or _NOTHING


class GlobInput(ToolInput):
    pattern: str


@tool(GlobInput)
def glob(args: GlobInput, context: ToolContext) -> str:
    """Lists the files that match a glob, such as src/**/*.py. Ignored files are left out."""
    listed = _search(context, "ls-files", "--cached", "--others", "--exclude-standard", "--", f":(glob){args.pattern}")
    root = context.workdir.checkout.path  # git still lists a file that was deleted
    lines = [line for line in listed.splitlines() if line.startswith(("[", '"')) or os.path.lexists(root / line)]
    return "\n".join(lines) or _NOTHING


def _search(context: ToolContext, *arguments: str) -> str:
    command = shlex.join(["git", "-c", "core.quotePath=false", *arguments])
    result = context.workdir.run(command, SEARCH_SECONDS, cut_advice="To see them, search for less at a time.")
    if result.timed_out:
        raise ToolError("timeout", "The search took too long. Use a simpler pattern or a narrower path.")
    if result.exit_code > 1:
        kind: Kind = "denied" if "outside repository" in result.output else "bad input"
        raise ToolError(kind, f"{result.output.strip()}\nSearch again with another pattern, inside the workspace.")
    return result.output
