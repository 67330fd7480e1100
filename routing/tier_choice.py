"""Picks the tier of a subtask's next attempt."""

import random
from collections.abc import Callable

from tierwork.config.schema import TIERS, Tier
from tierwork.routing.ladder import Ladder
from tierwork.routing.roles import Role
from tierwork.routing.route import Route


def pick_tier(
    route: Route,
    role: Role,
    *,
    requested: Tier | None,
    current: Tier | None,
    climb: bool,
    ladder: Callable[[], Ladder],
    rng: random.Random,
) -> Tier:
    """A first attempt takes the first of: the user's or the plan's tier, a role or strategy that starts high, the
    ladder's choice. A later one stays on the `current` tier unless it is to `climb`. A writer never goes below the
    floor of the job's risk. The `ladder` is only called for when it is needed, since its history takes a query.
    """
    if current:
        tier = ladder().climb(current, rng) if climb else current
    else:
        by_role: Tier | None = "high" if role.tier == "high" else None
        tier = requested or by_role or route.strategy.start_tier or ladder().start(rng)
    return highest(tier, route.floor.lowest_writer) if role.writes else tier


def highest(*tiers: Tier | None) -> Tier:
    return max((tier or "low" for tier in tiers), key=TIERS.index)
