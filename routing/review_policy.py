"""Decides whether a subtask's work is due a reviewer's verdict, and on which tier."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tierwork.config.schema import Tier
from tierwork.routing.route import Route
from tierwork.routing.tier_choice import highest


@dataclass(frozen=True, kw_only=True)
class Work:
    """What the decision depends on, besides the job's route."""

    review: str = "auto"  # the plan's wish: auto, always or never
    changed: bool = True
    checked: bool = True
    by_command: bool = False  # a `run` subtask made it, and no agent
    own_plan: bool = False  # a person wrote the plan
    needs_reviewer: bool = False  # it names specialists, or has a criterion that only a reviewer can confirm
    red_flags: Callable[[], Sequence[str]] = tuple  # finding them reads files, so it is only done if they matter
    passed_on: Tier | None = None  # the tier of a verdict that it has passed already


def verdict_due(route: Route, work: Work) -> Tier | None:
    """The tier that must pass this work, or None if no verdict, or no further one, is due."""
    tier = route.floor.verdict_tier
    if work.passed_on and highest(tier, work.passed_on) == work.passed_on:
        return None
    if work.by_command:
        # A person's own command is taken as it is. A planner must not be able to get risky work past review with one.
        due = not work.own_plan and ((work.changed and route.risk >= "R3") or bool(work.red_flags()))
        return tier if due else None
    asked = work.review == "always" or (
        work.review == "auto" and (not work.checked or route.strategy.review == "always")
    )
    due = asked or work.needs_reviewer or (work.changed and route.floor.verdict) or bool(work.red_flags())
    return tier if due else None
