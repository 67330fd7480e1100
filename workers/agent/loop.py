"""The one agent loop. Planner, executor and reviewer differ only in their prompts and tools."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from typing import Generic, TypeVar

from tierwork.config.files import prompt
from tierwork.config.text import dollars
from tierwork.orchestrator.briefs.fitting import Brief
from tierwork.orchestrator.git.packs import Pack
from tierwork.orchestrator.model.attempt_result import AttemptResult
from tierwork.orchestrator.model.messages import Block, Notes
from tierwork.orchestrator.store.tables import Message
from tierwork.workers.agent.context_window import ASK_FOR_HANDOFF, handoff, prompt_limits
from tierwork.workers.agent.conversation import Conversation, text_block
from tierwork.workers.agent.history import can_withdraw_images, count_images, is_full_of_images
from tierwork.workers.agent.model_calls import BLOCKED, BudgetedModel
from tierwork.workers.agent.tool_runner import ToolRunner
from tierwork.workers.providers.provider import CallFailed
from tierwork.workers.tools.tool import limit_reached

T = TypeVar("T")
MAX_CORRECTIONS = 2
MAX_BLOCKED = 3  # in one attempt; each is paid for
_ONLY_THINKING = "Your reply was cut off at its token limit before it said anything. Think less, and take a small step."


@dataclass(frozen=True)
class Limits:
    turns: int
    usd: float | None = None
    extra_turn: bool = False  # at the turn limit, the agent gets one more turn to submit what it has


@dataclass
class AgentResult(Generic[T]):
    value: T | AttemptResult  # what the agent submitted, or else how its attempt ended
    message: Message | None = None  # its last turn, which is not stored yet
    work: Pack | None = None  # the files after that turn
    revision: int = 0  # the job's, as far as the agent has been told


@dataclass(kw_only=True)
class Agent(Generic[T]):
    model: BudgetedModel
    tools: ToolRunner[T]
    conversation: Conversation
    system: str
    brief: Brief
    limits: Limits
    save: Callable[[Message, Pack | None], int]  # stores a turn, and returns the job's revision
    news_since: Callable[[int], tuple[str, int]]  # what the user said after this revision, and the job's revision now
    revision: int = 0  # of the brief
    server_tools: Sequence[Block] = ()
    fallbacks: Sequence[BudgetedModel] = ()  # after a refusal, the next of these takes the conversation over
    keep_cache_alive: Callable[[BudgetedModel], AbstractContextManager[object]] = nullcontext  # while tools run
    _latest_revision: int = field(default=0, init=False)

    def run(self) -> AgentResult[T]:
        """Goes on from the conversation's last message, whichever worker stored it."""
        self._latest_revision = self.revision
        if self.conversation.last is None:
            self._open("")
        while True:
            models = (self.model, *self.fallbacks)
            self.model = next((one for one in models if one.id not in self.conversation.refused_by), self.model)
            last = self.conversation.last
            assert last
            if self.conversation.handoff_asked:
                result = self._hand_off(last)
            else:
                result = self._ask() if last.role == "user" else self._answer(last)
            if result:
                return replace(result, revision=self.conversation.revision)

    def _ask(self) -> AgentResult[T] | None:
        conversation = self.conversation
        if self._leave_provider():
            return None
        if conversation.last and conversation.last.role == "user":  # the API takes no text in the middle of a turn
            self._pass_on(*self._news(conversation.revision))
        if ending := self._limit():
            return AgentResult(ending)
        limits = prompt_limits(self.model.settings, self.model.price, conversation.opening_tokens)
        full = conversation.tokens > limits.restart or is_full_of_images(conversation.history)
        if full and len(conversation.history) > 3:
            paused = conversation.history[-1]["role"] == "assistant"  # the API takes no text in the middle of a turn
            if paused or conversation.tokens + len(ASK_FOR_HANDOFF) > limits.ceiling:
                return self._restart()
            request = conversation.draft("user", [text_block(ASK_FOR_HANDOFF)], Notes(handoff=True))
            self.save(request, None)
            conversation.add(request)
            return None
        try:
            conversation.add(self.model.next_reply(conversation))
        except CallFailed as failure:
            if failure.kind == "too_long":
                return self._restart()
            if failure.kind == "invalid" and count_images(conversation.history):
                return self._drop_images(failure.cause)
            if failure.kind != "blocked":
                return AgentResult(AttemptResult(kind="error", text=failure.cause))
            self._store(self.model.blocked_reply(conversation, failure))
        return None

    def _leave_provider(self) -> bool:
        """Starts afresh if another provider wrote the history: its thinking and its tool calls' ids hold only there."""
        if self.conversation.provider in ("", self.model.model.provider):
            return False
        self._open(handoff(self.conversation, "another model has taken over"))
        return True

    def _drop_images(self, cause: str) -> AgentResult[T] | None:
        """A refused request costs nothing, so it is tried without images whatever the refusal's wording."""
        if not can_withdraw_images(self.conversation.history):
            return self._restart()
        advice = f"No image of this turn is shown, because {cause} Read them one at a time, or go on without them."
        self._say([text_block(advice)], Notes(withdraws_images=True))
        return None

    def _hand_off(self, last: Message) -> AgentResult[T] | None:
        """The agent is asked once. Whatever comes of that, the conversation restarts, and no tool call is run."""
        if self._leave_provider():
            return None
        if last.role == "user" and last.notes.handoff:
            with suppress(CallFailed):
                self.conversation.add(self.model.next_reply(self.conversation))
        return self._restart()

    def _answer(self, reply: Message) -> AgentResult[T] | None:
        stop = reply.notes.stop
        if stop == "refusal" and self.model.id in self.conversation.refused_by:
            return AgentResult(AttemptResult(kind="refused", text=reply.notes.refusal))
        if stop == BLOCKED:
            return self._explain_block()
        if stop == "model_context_window_exceeded":
            return self._restart()
        if stop in ("refusal", "schema_enforcement_failed"):
            return self._ask()
        if reply.notes.hidden_from_model:
            advice = _ONLY_THINKING if stop == "max_tokens" else "Your reply was empty. Go on with your tools."
            self._say([text_block(advice)], Notes(format_error=None if reply.notes.truncated_by_budget else "reply"))
            return None
        if stop == "pause_turn" and reply.content[-1]["type"] == "server_tool_use":
            return self._ask()
        with self.keep_cache_alive(self.model):
            turn = self.tools.answer(reply, self.conversation)
        if turn.value is not None:
            self._latest_revision = max(self._latest_revision, reply.notes.latest_revision)
            news, revision = self._news(self.conversation.revision)
            if not news:
                return AgentResult(turn.value, self.conversation.draft("user", turn.content, turn.notes), turn.work)
            self._say(turn.content, turn.notes, turn.work)
            self._pass_on(news, revision, starts_round=True)  # it finished within its limits, so they start afresh
            return None
        if self.limits.extra_turn and self.conversation.turns == self.limits.turns:
            turn.content.append(
                text_block("You are out of turns. Hand in what you have now; say what you left unread.")
            )
        self._say(turn.content, turn.notes, turn.work)
        return None

    def _explain_block(self) -> AgentResult[T] | None:
        """The same request would be blocked again, so the agent must try something else."""
        if sum(notes.stop == BLOCKED for notes in self.conversation.round) >= MAX_BLOCKED:
            cause = f"the API's content filter blocked {MAX_BLOCKED} of its replies."
            advice = "If the task needs a well-known text, such as a licence, add that file yourself."
            return AgentResult(AttemptResult(kind="error", text=f"{cause} {advice}"))
        self._say([text_block(prompt("blocked"))], Notes())
        return None

    def _limit(self) -> AttemptResult | None:
        conversation, limits = self.conversation, self.limits
        if conversation.format_errors > MAX_CORRECTIONS:
            errors = [call.error_text for call in conversation.calls() if call.error]
            last = f" The last error: {errors[-1]}" if errors else ""
            return AttemptResult(
                kind="fault", text=f"its output was still unusable after {MAX_CORRECTIONS} corrections.{last}"
            )
        if conversation.turns >= (limits.turns + 1 if limits.extra_turn else limits.turns):
            return limit_reached(self.model.tier, f"It did not finish within {limits.turns} turns.")
        if limits.usd is not None and sum(notes.usd for notes in conversation.round) >= limits.usd:
            return limit_reached(self.model.tier, f"It spent its cap of {dollars(limits.usd)} without finishing.")
        return None

    def _open(self, work_so_far: str) -> None:
        tools = [*self.tools.definitions(), *self.server_tools]
        news, revision = self._news(self.revision)
        own = self.brief.text.removeprefix(self.brief.shared).lstrip()
        self.conversation.open(self.system, tools, [own, work_so_far, news], revision, self.brief.shared)

    def _news(self, since: int) -> tuple[str, int]:
        return self.news_since(since) if self._latest_revision > since else ("", since)

    def _pass_on(self, news: str, revision: int, *, starts_round: bool = False) -> None:
        if news:
            self._say([text_block(news)], Notes(revision=revision, starts_round=starts_round))

    def _restart(self) -> AgentResult[T] | None:
        """History is append-only, so a full context window means a new start, with the files as they are."""
        if len(self.conversation.history) == 1:
            advice = "Check `context_tokens` and `max_tokens` under [tiers]."
            return AgentResult(
                AttemptResult(kind="error", text=f"its brief alone is too long for {self.model.id}. {advice}")
            )
        self._open(handoff(self.conversation))
        return None

    def _say(self, content: list[Block], notes: Notes, work: Pack | None = None) -> None:
        self._store(self.conversation.draft("user", content, notes), work)

    def _store(self, message: Message, work: Pack | None = None) -> None:
        self._latest_revision = self.save(message, work)
        self.conversation.add(message)
