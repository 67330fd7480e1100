"""The tool that runs a shell command."""

import re
from dataclasses import replace
from typing import Never

from tierwork.routing.project.check_output import condense, failing_tests, summaries
from tierwork.workers.runtime.workdir import Workdir, describe
from tierwork.workers.sandbox.launch import CUT_ADVICE, HEAD, TAIL
from tierwork.workers.sandbox.sandbox import CommandResult
from tierwork.workers.tools.tool import Kind, Tool, ToolContext, ToolError, ToolInput, tool

_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_OFFLINE = re.compile(r"Network is unreachable|name resolution|Could not resolve host|ENOTFOUND|EAI_AGAIN")


class BashInput(ToolInput):
    command: str


@tool(BashInput)
def bash(args: BashInput, context: ToolContext) -> str:
    """Runs a shell command in the workspace's root. Each call is a new shell, and whatever it starts ends with it, so
    start a server and its client in one command. Put scratch files in $TMPDIR."""
    return _run(args, context)


def _run(args: BashInput, context: ToolContext) -> str:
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


def before(start: Workdir) -> Tool[Never]:
    """The shell of a second checkout, which has the commit that the change began from."""

    @tool(BashInput)
    def bash_before(args: BashInput, context: ToolContext) -> str:
        """As `bash`, but in a checkout of the code without the change. It shares no file with the other one."""
        return _run(args, replace(context, workdir=start))

    return bash_before


def _shown(result: CommandResult) -> str:
    """A test run loses its colours. One that is too long loses its passes too, since its failures may be anywhere."""
    full = result.full_output
    if not (summaries(full) or failing_tests(full)):
        return result.output
    if result.output == full:
        return _COLOUR.sub("", full)
    return f"[This is long, so passes and other lines are left out. {CUT_ADVICE}]\n{condense(full, HEAD + TAIL)}"
