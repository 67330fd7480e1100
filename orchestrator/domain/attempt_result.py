"""How an agent's work ended, on its way to review."""

from typing import Literal

from pydantic import Field

from tierwork.config.schema import Form
from tierwork.orchestrator.plans.schema import SubtaskSpec


class Ending(Form):
    """`text` is the summary of finished work, and the reason for anything else.

    `stuck` is rejected like a failed check. `fault` is beyond a fix round, and goes to the fault policy.
    """

    kind: Literal["finished", "promote", "split", "stuck", "fault"]
    text: str = ""
    report: str | None = None
    parts: list[SubtaskSpec] = Field(default=[])
