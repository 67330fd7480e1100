"""Finds the lines of one side of a merge that were lost in resolving or repairing it."""

_MOST_SHOWN = 5


def lost_lines(merged: str, result: str, side: str, other: str) -> list[str]:
    """Some lines that only `side` brought into `merged`, and that `result` lacks. Lines that were rewritten to hold
    both sides are not lost, so there are none if the result has as many lines of its own.
    """
    in_merge, kept, ours, theirs = (
        {line.strip() for line in one.splitlines()} for one in (merged, result, side, other)
    )
    missing = (in_merge & ours) - theirs - kept - {""}
    if len(missing) <= len(kept - ours - theirs):
        return []
    return [line.strip()[:200] for line in side.splitlines() if line.strip() in missing][:_MOST_SHOWN]
