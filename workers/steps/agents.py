"""Builds an agent for a step, with the job's ledger and its stored conversation, and runs it."""

from collections.abc import Sequence
from functools import partial
from typing import TypeVar

from tierwork.orchestrator.briefs import briefs
from tierwork.orchestrator.briefs.fitting import Brief
from tierwork.orchestrator.domain.messages import Block
from tierwork.orchestrator.store import conversations, queries
from tierwork.workers.agent.conversation import Conversation
from tierwork.workers.agent.ledger import JobLedger
from tierwork.workers.agent.loop import Agent, AgentResult, Limits
from tierwork.workers.agent.model_calls import BudgetedModel
from tierwork.workers.agent.tool_runner import ToolRunner
from tierwork.workers.runtime.context import TaskContext
from tierwork.workers.tools.tool import Tool, ToolContext

T = TypeVar("T")


def run_agent(
    context: TaskContext,
    tools: Sequence[Tool[T]],
    tool_context: ToolContext,
    *,
    conversation: str,
    role: str,
    system: str,
    brief: Brief,
    revision: int,
    limits: Limits,
    subtask_id: str | None = None,
    model: str | None = None,
    server_tools: Sequence[Block] = (),
) -> AgentResult[T]:
    """Resumes the `conversation` of this name, if it is stored. `subtask_id` is what the agent works on or reviews."""
    lease, store, job, tier = context.lease, context.lease.store, context.job, tool_context.tier
    model = model or lease.model(tier)
    key = job.id, context.subtask.id, conversation
    tool_context.workdir.attachments = brief.attachments
    return Agent(
        model=BudgetedModel(
            provider=context.worker.provider,
            ledger=JobLedger(context),
            name=model,
            price=store.settings.prices[model],
            tier=tier,
            settings=store.settings.tiers[tier],
            stream_timeout=job.settings.stream_timeout,
            role=role,
            job_id=job.id,
            subtask_id=subtask_id,
            stop=lease.stop,
        ),
        tools=ToolRunner(tools, tool_context),
        conversation=Conversation(*key, stored=() if lease.first else conversations.load(store, *key)),
        system=system,
        brief=brief.text,
        limits=limits,
        save=partial(conversations.save, lease),
        answers_since=lambda since: map(briefs.fact, queries.revised_since(store, job.id, since)),
        revision=revision,
        server_tools=server_tools,
    ).run()
