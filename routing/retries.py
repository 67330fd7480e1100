"""What comes next when an attempt is rejected or lost. `fault` means that the job's fault policy applies."""

from typing import Literal

MAX_CONFLICTS = 8


def after_rejection(fix_rounds: int, max_fix_rounds: int) -> Literal["fix", "climb", "fault"]:
    """`fix_rounds` counts those used so far. The first stays on its tier, and each further one climbs."""
    if fix_rounds >= max_fix_rounds:
        return "fault"
    return "climb" if fix_rounds else "fix"


def after_loss(losses: int, retry_count: int) -> Literal["retry", "backup", "fault"]:
    """`losses` includes the one that just happened."""
    if losses <= retry_count:
        return "retry"
    return "backup" if losses == retry_count + 1 else "fault"
