"""Tells a check that was corrected from one that was narrowed or left out."""

import re
from collections.abc import Sequence

# How a program is started, and how much it prints, do not change what it checks.
_INCIDENTAL = re.compile(
    r"\b[A-Z_]+=\S* |\b(?:uv|poetry|pdm|pipenv|hatch) run(?: --\S+)* |\b(?:npx|bunx|bundle exec|pnpm exec) |\S*/bin/|"
    r"\bpython[\d.]*(?: -[BIuW]\S*)* -m |\b(?:npm|pnpm|yarn|bun)(?: run)? | (?:-q+|-v+|--offline|--quiet|--locked)\b"
)


def left_out(before: Sequence[str], after: Sequence[str]) -> dict[str, str]:
    """The checks of `before` that `after` does less of, each with what became of it."""
    old, new = ({_INCIDENTAL.sub("", check).strip(): check for check in checks} for checks in (before, after))
    added, lost = {core: check for core, check in new.items() if core not in old}, {}
    for core, check in old.items():
        if core in new:
            continue
        if longer := next((one for other, one in added.items() if other.startswith(f"{core} ")), None):
            lost[check] = f"was changed to `{longer}`, which may check less"
        elif added:
            lost[check] = f"was replaced by {', '.join(f'`{one}`' for one in added.values())}"
        else:
            lost[check] = "was left out"
    return lost
