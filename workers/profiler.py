"""Reads a task's profile outside any job, for `route` and `eval routes`."""

import threading

from pydantic import ValidationError

from tierwork.config.errors import TierworkError
from tierwork.config.schema import explain
from tierwork.config.settings import Settings
from tierwork.orchestrator.briefs.briefs import prompt
from tierwork.orchestrator.briefs.fitting import Part, compile_brief
from tierwork.orchestrator.store.budget import shortage
from tierwork.routing.route import Profile
from tierwork.workers.agent.conversation import size, text_block
from tierwork.workers.agent.model_calls import API_OVERHEAD_TOKENS
from tierwork.workers.providers.anthropic import AnthropicProvider, CallFailed
from tierwork.workers.steps.plan import SubmitProfile
from tierwork.workers.tools.tool import definition

MAX_TOKENS = 4096


class Profiler:
    """All its calls together stay within `budget_usd`. A person is watching, so none is retried."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._model = settings, AnthropicProvider()
        self.spent_usd = 0.0

    def read(self, task: str) -> Profile:
        model, job = self._settings.tiers["low"].model, self._settings.job
        price = self._settings.prices[model]
        brief = compile_brief([Part("task", 1, [task])], 15_000)
        request = {
            "model": model,
            "max_tokens": MAX_TOKENS,
            "system": prompt("profile"),
            "tools": [definition(SubmitProfile)],
            "messages": [{"role": "user", "content": [text_block(brief.text)]}],
            "extra_headers": {"X-Tierwork-Job": "route"},
        }
        worst = price.worst(size(request) + API_OVERHEAD_TOKENS, MAX_TOKENS, 0)
        if self.spent_usd + worst > job.budget_usd:
            raise TierworkError("budget", f"{shortage(job.budget_usd, self.spent_usd, worst)} Raise budget_usd.")
        try:
            reply = self._model.stream(request, job.stream_timeout, threading.Event())
            self.spent_usd += price.cost(reply.usage)
            return Profile.model_validate(next((block["input"] for block in reply.content if "input" in block), {}))
        except CallFailed as failure:
            raise TierworkError("model", f"{failure.cause} `route --rules-only` needs no model.") from failure
        except ValidationError as error:
            raise TierworkError("model", f"{model} gave no usable profile. Try again.\n{explain(error)}") from error
