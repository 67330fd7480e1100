"""How an agent's work ended, on its way to review."""

from typing import Literal

from pydantic import Field

from tierwork.config.schema import StrictModel
from tierwork.orchestrator.plans.schema import SubtaskSpec


class AttemptResult(StrictModel):
    """`text` is the summary of finished work, and the reason for anything else.

    `stuck` is rejected like a failed check. `fault` and `error` go straight to the fault policy: the first is the
    agent's own doing, and the second is not, as with a request that the API refuses. `refused` means that the
    model declined the work, so a higher tier is tried first.
    """

    kind: Literal["finished", "promote", "split", "stuck", "fault", "error", "refused"]
    text: str = ""
    report: str | None = None
    commit_message: str = ""
    parts: list[SubtaskSpec] = Field(default=[])
