"""What all the tasks of one worker share."""

import threading
from dataclasses import dataclass, field

from tierwork.orchestrator.store.transactions import Store
from tierwork.workers.providers.anthropic import Model
from tierwork.workers.runtime.checkout_cache import Cache
from tierwork.workers.sandbox.sandbox import Sandbox


@dataclass(frozen=True)
class Services:
    store: Store
    model: Model
    sandbox: Sandbox
    cache: Cache
    draining: threading.Event = field(default_factory=threading.Event)  # finish the turn in hand, and start no other
