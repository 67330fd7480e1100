"""Exports a job's model replies, and plays them again with no key."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from pydantic import BaseModel, ValidationError

from tierwork.cli.app import open_job
from tierwork.config.errors import TierworkError
from tierwork.config.files import read_text
from tierwork.config.prices import Price
from tierwork.config.providers import Endpoint, ProviderSettings
from tierwork.config.schema import explain
from tierwork.config.settings import Settings
from tierwork.orchestrator.engine import conversations
from tierwork.orchestrator.store.tables import REPLAY

if TYPE_CHECKING:
    from tierwork.workers.providers.provider import Provider


class _Reply(BaseModel, defer_build=True):
    content: list[dict[str, Any]]
    stop_reason: str = "tool_use"


class Recording(BaseModel, defer_build=True):
    version: Literal[1] = 1
    final_review: bool = False  # whether it has the replies for one, which every job that starts from a task needs
    replies: dict[str, list[_Reply]]  # by speaker


def export(prefix: str) -> dict[str, Any]:
    store, job = open_job(prefix)
    replies: dict[str, list[_Reply]] = {}
    for message in conversations.replies(store, job.id):
        # A replay never fills its context, so it asks for no handoff. And it has no other model to fall back on.
        if message.notes.handoff or message.notes.stop == "refusal":
            continue
        reply = _Reply(content=message.content, stop_reason=message.notes.stop or "")
        replies.setdefault(message.notes.speaker, []).append(reply)
    return Recording(replies=replies, final_review=bool(job.request.task)).model_dump()


@contextmanager
def played(recording: Recording) -> Iterator["Provider"]:
    from tierwork.workers.providers import replay_server
    from tierwork.workers.providers.anthropic import AnthropicProvider

    with replay_server.Server(replay_server.player(recording.model_dump()["replies"])) as server:
        yield AnthropicProvider(Endpoint(REPLAY, ProviderSettings(base_url=server.url)))


@dataclass(frozen=True)
class Replay:
    settings: Settings
    provider: "Provider"


@contextmanager
def replaying(settings: Settings, file: Path, *, is_task: bool) -> Iterator[Replay]:
    """A replay runs in this process, on a model that costs nothing and that the ladder learns nothing from."""
    try:
        recording = Recording.model_validate(json.loads(read_text(file, "invalid-option")))
    except (ValidationError, ValueError) as error:
        why = explain(error) if isinstance(error, ValidationError) else error
        raise TierworkError(
            "invalid-option", f"{file} is not the output of `tierwork log JOB --replay`: {why}"
        ) from error
    if is_task and not recording.final_review:
        cause = "it was recorded from your own plan, or by version 0.1, which had no final review"
        raise TierworkError(
            "invalid-option", f"{file} cannot play a task: {cause}. Give that --plan, or record it anew."
        )
    replayed = {"model": REPLAY, "context_tokens": sys.maxsize} | dict.fromkeys(
        ("provider", "backup_model", "backup_provider")
    )
    tiers = {name: tier.model_copy(update=replayed) for name, tier in settings.tiers.items()}
    free = {REPLAY: Price(input=0, output=0, cache_read=0, cache_write=0)}
    built_in = {"provider": "anthropic", "providers": {}}
    settings = settings.model_copy(update={"tiers": tiers, "prices": free, "broker_url": None, **built_in})
    with played(recording) as provider:
        yield Replay(settings, provider)
