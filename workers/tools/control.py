"""The tools with which an agent ends its work, or changes its course."""

from typing import Literal

from pydantic import BaseModel, Field

from tierwork.orchestrator.engine import agent_requests
from tierwork.orchestrator.engine.fencing import Interrupted
from tierwork.orchestrator.model.attempt_result import AttemptResult
from tierwork.orchestrator.plans.schema import Paths, SubtaskSpec
from tierwork.orchestrator.plans.validation import validate_parts
from tierwork.workers.tools.tool import Finished, ToolContext, ToolError, ToolInput, tool

MAX_SPLIT_DEPTH = 2


class FinishInput(ToolInput):
    summary: str = Field(description="A few sentences for those who build on your work.")
    report: str | None = Field(default=None, description="Your whole answer, if your work is to find something out.")
    commit_message: str | None = Field(
        default=None, description="If you changed files: a subject, a blank line and a body, about your whole change."
    )


@tool(FinishInput, submits_result=True)
def finish(args: FinishInput, context: ToolContext) -> str:
    """Hands in your work."""
    raise Finished(
        AttemptResult(kind="finished", text=args.summary, report=args.report, commit_message=args.commit_message or "")
    )


class PromoteInput(ToolInput):
    reason: str = Field(description="What makes it hard, what you tried, and what you learned.")


@tool(PromoteInput)
def promote(args: PromoteInput, context: ToolContext) -> str:
    """Hands this subtask, with your changes so far, to a stronger agent."""
    raise Finished(AttemptResult(kind="promote", text=args.reason))


class SplitInput(ToolInput):
    subtasks: list[SubtaskSpec]


@tool(SplitInput)
def split(args: SplitInput, context: ToolContext) -> str:
    """Replaces this subtask with smaller ones inside its outputs, each for an agent of its own. Changes that you have
    made are not passed on, so decide early."""
    subtask, job = context.lease.subtask, context.lease.job
    if subtask.depth >= MAX_SPLIT_DEPTH:
        raise ToolError("denied", "This subtask is already a part of a part. Do it as it is.")
    raise Finished(AttemptResult(kind="split", parts=validate_parts(args.subtasks, subtask.spec, job.plan_settings)))


class AskInput(ToolInput):
    question: str = Field(min_length=1, description="One question that can be answered without your context.")
    fact: str | None = Field(default=None, description="A short name for what it settles, such as currency.")
    context: str = Field(default="", description="Why it matters, and the options that you see.")
    assumption: str | None = Field(default=None, description="What you will assume if nobody can be asked.")


@tool(AskInput)
def ask(args: AskInput, context: ToolContext) -> str:
    """Asks the user. The answer may take hours, so ask only what nothing else can tell you. Call it by itself."""
    question = agent_requests.ask(context.lease, args.question, args.fact, args.context, args.assumption)
    if question.answer is None:
        raise Interrupted  # the whole reply is run again once there is an answer
    if question.assumed:
        return f"Nobody can be asked. {question.answer}. Go on, and say in your result what you assumed."
    return question.answer


class WidenInput(ToolInput):
    paths: Paths = Field(min_length=1)
    reason: str


@tool(WidenInput)
def widen(args: WidenInput, context: ToolContext) -> str:
    """Asks to change files beyond your outputs."""
    lease = context.lease
    match agent_requests.widen(lease, args.paths, args.reason):
        case agent_requests.AwaitsAnswer():
            raise Interrupted
        case agent_requests.Denied(why):
            raise ToolError("denied", f"{why} Do without it, and say in your summary what is left.")
        case agent_requests.Granted(subtask):
            lease.subtask = subtask
            return "Granted."


class Item(BaseModel):
    text: str
    state: Literal["open", "doing", "done"] = "open"


class TodoInput(ToolInput):
    items: list[Item]


@tool(TodoInput)
def todo(args: TodoInput, context: ToolContext) -> str:
    """Replaces your to-do list. It is kept for you if your context fills up."""
    return "\n".join(f"[{item.state}] {item.text}" for item in args.items) or "The list is empty."
