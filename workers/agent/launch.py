"""Builds an agent for a step, with the job's ledger and its stored conversation, and runs it."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Never, TypeVar

from tierwork.config.providers import Model
from tierwork.config.schema import TIERS, Family, Tier
from tierwork.orchestrator.briefs import briefs
from tierwork.orchestrator.briefs.fitting import Brief
from tierwork.orchestrator.engine import conversations
from tierwork.orchestrator.model.messages import Block
from tierwork.orchestrator.store import blobs, queries
from tierwork.routing.retries import after_rejection
from tierwork.workers.agent.conversation import Conversation
from tierwork.workers.agent.ledger import JobLedger
from tierwork.workers.agent.loop import Agent, AgentResult, Limits
from tierwork.workers.agent.model_calls import BudgetedModel
from tierwork.workers.agent.prompt_cache import CHANCE_OF_FIX_ROUND, CacheKeeper
from tierwork.workers.agent.tool_runner import ToolRunner
from tierwork.workers.runtime.context import TaskContext
from tierwork.workers.runtime.workdir import Workdir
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
    server_tools: Sequence[Block] = (),
    family: Family | None = None,
) -> AgentResult[T]:
    """Resumes the `conversation` of this name, if it is stored. `subtask_id` is what the agent works on or reviews.

    With a `family`, it also gets the MCP tools that the operator has given to that family.
    """
    lease, store, job, tier = context.lease, context.lease.store, context.job, tool_context.tier
    key = job.id, context.subtask.id, conversation
    if (issue := job.request.issue) and issue.images and any(one.name == "read_file" for one in tools):
        brief = briefs.with_images(brief, issue, blobs.images(store, job.id))
    tool_context.workdir.attachments = brief.attachments
    caller = budgeted_model(context, tier, lease.model(tier), role, subtask_id, tool_context.workdir)
    stored = Conversation(*key, stored=() if lease.first else conversations.load(store, *key))
    with _mcp_tools(context, family, stored) as mcp_tools:
        runner = ToolRunner(
            [*tools, *mcp_tools],
            tool_context,
            partial(conversations.between_calls, tool_context.lease),
            partial(conversations.start_once, lease),
        )
        return Agent(
            model=caller,
            tools=runner,
            conversation=stored,
            system=system,
            brief=brief,
            limits=limits,
            save=partial(conversations.save, lease),
            news_since=partial(_news_since, context),
            revision=revision,
            server_tools=server_tools,
            fallbacks=[
                budgeted_model(context, *one, role, subtask_id, tool_context.workdir)
                for one in _fallbacks(context, tier)
            ],
            keep_cache_alive=lambda model: CacheKeeper(lease, model, lambda: stored).keep_alive(),
        ).run()


def _mcp_tools(
    context: TaskContext, family: Family | None, stored: Conversation
) -> AbstractContextManager[list[Tool[Never]]]:
    servers = {name: one for name, one in context.lease.store.settings.mcp.items() if family in one.families}
    if not servers:
        return nullcontext([])
    from tierwork.workers.tools import mcp_tools  # the SDK is slow to import

    return mcp_tools.connected(context.lease, servers, stored.opening.tools)


def _news_since(context: TaskContext, revision: int) -> tuple[str, int]:
    news = queries.news_since(context.lease.store, context.job.id, revision, context.subtask)
    return briefs.for_running_agent(news), news.revision


def _fallbacks(context: TaskContext, tier: Tier) -> list[tuple[Tier, Model]]:
    """A subtask's own agent stays on its tier here, because its review moves it to the next tier's queue."""
    names = [tier] if context.subtask.queue in TIERS else TIERS[TIERS.index(tier) :]
    return [(name, model) for name in names for model in context.lease.store.settings.models([name])]


def keep_cache_for_fix(context: TaskContext) -> AbstractContextManager[None]:
    """For a review: keeps the prompt cache of the subtask's agent, if a rejection would go back to that agent."""
    lease, subtask, attempt = context.lease, context.subtask, context.lease.attempt
    next_move = after_rejection(subtask.fix_rounds, context.job.settings.max_fix_rounds)
    same_agent = next_move == "fix" or (next_move == "climb" and subtask.tier == "high")
    model = next((one for one in lease.store.settings.models() if one.id == attempt.model), None)
    if not (same_agent and subtask.tier and attempt.role and model):
        return nullcontext()
    key = context.job.id, subtask.id, conversations.agent_conversation(subtask)
    caller = budgeted_model(context, subtask.tier, model, attempt.role, subtask.id)
    keeper = CacheKeeper(
        lease, caller, lambda: Conversation(*key, stored=conversations.load(lease.store, *key)), CHANCE_OF_FIX_ROUND
    )
    return keeper.keep_alive()


def budgeted_model(
    context: TaskContext, tier: Tier, model: Model, role: str, subtask_id: str | None, workdir: Workdir | None = None
) -> BudgetedModel:
    lease, store, job = context.lease, context.lease.store, context.job
    return BudgetedModel(
        provider=context.worker.providers.of(model),
        ledger=JobLedger(context, workdir),
        model=model,
        price=store.settings.prices[model.id],
        tier=tier,
        settings=store.settings.tiers[tier],
        stream_timeout=job.settings.stream_timeout,
        role=role,
        job_id=job.id,
        subtask_id=subtask_id,
        stop=lease.stop,
    )
