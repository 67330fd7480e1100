"""The tools with which an agent ends its work, or changes its course."""

from typing import Literal

from pydantic import BaseModel, Field

from tierwork.orchestrator.domain.attempt_result import AttemptResult
from tierwork.orchestrator.plans.schema import Paths, SubtaskSpec
from tierwork.orchestrator.plans.validation import validate_parts
from tierwork.orchestrator.store import agent_requests
from tierwork.orchestrator.store.fencing import Interrupted
from tierwork.workers.tools.tool import Finished, Tool, ToolContext, ToolError

MAX_SPLIT_DEPTH = 2


class Finish(Tool):
    """Hands in your work."""

    name, submits_result = "finish", True
    summary: str = Field(description="A few sentences for those who build on your work.")
    report: str | None = Field(default=None, description="Your whole answer, if your work is to find something out.")

    def run(self, tool_context: ToolContext) -> str:
        raise Finished(AttemptResult(kind="finished", text=self.summary, report=self.report))


class Promote(Tool):
    """Hands this subtask, with your changes so far, to a stronger agent."""

    name = "promote"
    reason: str = Field(description="What makes it hard, what you tried, and what you learned.")

    def run(self, tool_context: ToolContext) -> str:
        raise Finished(AttemptResult(kind="promote", text=self.reason))


class Split(Tool):
    """Replaces this subtask with smaller ones inside its outputs, each for an agent of its own. Changes that you have
    made are not passed on, so decide early."""

    name = "split"
    subtasks: list[SubtaskSpec]

    def run(self, tool_context: ToolContext) -> str:
        subtask, job = tool_context.context.subtask, tool_context.context.job
        if subtask.depth >= MAX_SPLIT_DEPTH:
            raise ToolError("denied", "This subtask is already a part of a part. Do it as it is.")
        raise Finished(
            AttemptResult(kind="split", parts=validate_parts(self.subtasks, subtask.spec, job.plan_settings))
        )


class Ask(Tool):
    """Asks the user. The answer may take hours, so ask only what nothing else can tell you. Call it by itself."""

    name = "ask"
    question: str = Field(min_length=1, description="One question that can be answered without your context.")
    fact: str | None = Field(default=None, description="A short name for what it settles, such as currency.")
    context: str = Field(default="", description="Why it matters, and the options that you see.")
    assumption: str | None = Field(default=None, description="What you will assume if nobody can be asked.")

    def run(self, tool_context: ToolContext) -> str:
        question = agent_requests.ask(
            tool_context.context.lease, self.question, self.fact, self.context, self.assumption
        )
        if question.answer is None:
            raise Interrupted  # the whole reply is run again once there is an answer
        if question.assumed:
            return f"Nobody can be asked. {question.answer}. Go on, and say in your result what you assumed."
        return question.answer


class Widen(Tool):
    """Asks to change files beyond your outputs."""

    name = "widen"
    paths: Paths = Field(min_length=1)
    reason: str

    def run(self, tool_context: ToolContext) -> str:
        lease = tool_context.context.lease
        match agent_requests.widen(lease, self.paths, self.reason):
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


class Todo(Tool):
    """Replaces your to-do list. It is kept for you if your context fills up."""

    name = "todo"
    items: list[Item]

    def run(self, tool_context: ToolContext) -> str:
        return "\n".join(f"[{item.state}] {item.text}" for item in self.items) or "The list is empty."
