"""The providers that a process calls, by their names in the settings."""

from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

from tierwork.config.errors import TierworkError
from tierwork.config.providers import Model
from tierwork.config.schema import QUEUES, TIERS
from tierwork.config.settings import Settings
from tierwork.workers.providers.anthropic import AnthropicProvider
from tierwork.workers.providers.provider import Provider


class Providers:
    def __init__(self, settings: Settings, queues: Collection[str] = QUEUES, stand_in: Provider | None = None) -> None:
        """Only those that the `queues` call are checked and loaded. A `stand_in` takes the place of them all."""
        self._all = {
            model.provider: stand_in or AnthropicProvider(settings.endpoint(model.provider))
            for model in settings.models()
        }
        tiers = [tier for tier in TIERS if {tier, "planner", "review"}.intersection(queues)]
        self._needed = list(dict.fromkeys(self.of(model) for model in settings.models(tiers)))

    def of(self, model: Model) -> Provider:
        return self._all[model.provider]

    def require_credentials(self) -> None:
        for provider in self._needed:
            provider.require_credentials()

    def load(self) -> None:
        for provider in self._needed:
            with suppress(TierworkError):  # a job that may start without credentials reports them at its first call
                provider.load()

    @contextmanager
    def loading(self) -> Iterator[None]:
        """Loads them while the block runs, and waits for that afterwards."""
        with ThreadPoolExecutor(1) as background:
            background.submit(self.load)
            yield
