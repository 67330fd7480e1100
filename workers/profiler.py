"""Reads a task's profile outside any job, for `route` and `eval routes`."""

from pydantic import ValidationError

from tierwork.config.errors import TierworkError
from tierwork.config.files import prompt
from tierwork.config.schema import explain
from tierwork.orchestrator.briefs.fitting import Part, compile_brief
from tierwork.orchestrator.store.transactions import Store
from tierwork.routing.route import Profile
from tierwork.workers.agent.conversation import Conversation
from tierwork.workers.agent.ledger import CommandLedger
from tierwork.workers.agent.model_calls import BudgetedModel
from tierwork.workers.providers.provider import CallFailed
from tierwork.workers.providers.registry import Providers
from tierwork.workers.steps.plan import submit_profile

MAX_TOKENS = 4096


class Profiler:
    """Makes one call for each task. All its calls together stay within `budget_usd` and the daily budget."""

    def __init__(self, store: Store) -> None:
        settings = store.settings
        tier, model = settings.tiers["low"], settings.model("low")
        price = settings.prices[model.id]
        self._ledger = CommandLedger(store, price)
        self._model = BudgetedModel(
            provider=Providers(settings).of(model),
            ledger=self._ledger,
            model=model,
            price=price,
            tier="low",
            settings=tier.model_copy(update={"max_tokens": MAX_TOKENS}),
            stream_timeout=settings.job.stream_timeout,
            role="profiler",
            job_id="route",
        )

    @property
    def spent_usd(self) -> float:
        return self._ledger.spent_usd

    def read(self, task: str) -> Profile:
        brief = compile_brief([Part("task", 1, [task])], 15_000)
        conversation = Conversation(self._model.job_id, "", "profiler")
        conversation.open(prompt("profile"), [submit_profile.definition], [brief.text])
        try:
            reply = self._model.next_reply(conversation)
            if reply.notes.stop == "refusal":
                raise CallFailed("invalid", reply.notes.refusal)
            return Profile.model_validate(next((block["input"] for block in reply.content if "input" in block), {}))
        except CallFailed as failure:
            raise TierworkError("model", f"{failure.cause} `route --rules-only` needs no model.") from failure
        except ValidationError as error:
            message = f"{self._model.id} gave no usable profile. Try again.\n{explain(error)}"
            raise TierworkError("model", message) from error
        finally:
            self._ledger.end_call()  # a call that Ctrl-C cut off may have been billed
