"""The eight ways to work a task, as `strategies.toml` has them."""

from collections.abc import Mapping
from functools import cache
from typing import Literal, get_args

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from tierwork.config.files import entries
from tierwork.config.schema import Family, Mode, Risk, StrictModel, Tier

Category = Literal[
    "simple", "medium_change", "refactor", "new", "architecture", "research", "collaboration", "spec_driven"
]


class Upgrade(StrictModel):
    """A running job moves on to `to` when one change has more than `files`, or the risk rises to `risk`."""

    to: Category
    files: PositiveInt
    risk: Risk


class Strategy(StrictModel):
    version: int
    weight: float
    plans: bool = True
    max_subtasks: PositiveInt
    disjoint_owners: bool = False
    questions: NonNegativeInt
    context_chars: PositiveInt
    families: list[Family] = Field(default=list(get_args(Family)))
    roles: list[str] = Field(
        default=["executor", "debugger", "test-engineer", "writer"]
    )  # those offered to the planner
    mode: Mode = "quick"
    planner_tier: Tier = "high"
    start_tier: Tier | None = None
    budget_usd: PositiveFloat | None = None
    review: Literal["by-risk", "always"] = "by-risk"
    reviewers: list[str] = Field(default=["code-reviewer"], min_length=1)
    approval: Literal["plan", "person"] = "plan"
    protect_tests: bool = False
    evidence: list[str] = Field(default=[])
    guidance: str = ""
    template: bool = False
    upgrade: Upgrade | None = None


@cache
def strategies() -> Mapping[str, Strategy]:
    return entries("strategies.toml", get_args(Category), Strategy)


def strategy(category: Category) -> Strategy:
    return strategies()[category]
