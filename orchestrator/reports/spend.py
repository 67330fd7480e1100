"""What a team spent over a period, and how many of its tickets were merged for that."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Literal

from tierwork.orchestrator.store import usage
from tierwork.orchestrator.store.transactions import Store
from tierwork.orchestrator.store.usage import Merges, Spend

Period = Literal["week", "quarter", "year"]  # as 7 days, 12 weeks or 12 months


@dataclass(frozen=True)
class SpendReport:
    people: dict[str | None, Spend]
    repositories: dict[str | None, Spend]
    merges: Merges
    merges_by_repository: dict[str, Merges]
    merges_over_time: dict[str, Merges]  # by the name of each day, week or month, oldest first


def spend_over(store: Store, period: Period, repo: str | None, now: float) -> SpendReport:
    starts = _starts(period, datetime.fromtimestamp(now, UTC))
    over_time, by_repository = {}, defaultdict[str, Merges](Merges)
    for start, found in zip(starts, usage.merges(store, [one.timestamp() for one in starts], repo), strict=False):
        over_time[f"{start:%b}" if period == "year" else f"{start.day} {start:%b}"] = sum(found.values(), Merges())
        for name, merges in found.items():
            by_repository[name] += merges
    people, repositories = usage.spend(store, starts[0].timestamp(), repo)
    repositories = {name: Spend() for name in by_repository} | repositories
    return SpendReport(people, repositories, sum(over_time.values(), Merges()), dict(by_repository), over_time)


def _starts(period: Period, now: datetime) -> list[datetime]:
    """Those of the period's parts, and that of the part after the present one."""
    today = now.replace(hour=0, minute=0, second=0, microsecond=0)
    if period == "week":
        return [today + timedelta(days=days) for days in range(-6, 2)]
    if period == "quarter":
        return [today + timedelta(weeks=weeks, days=-today.weekday()) for weeks in range(-11, 2)]
    months = (divmod(today.year * 12 + today.month - 1 + months, 12) for months in range(-11, 2))
    return [datetime(year, month + 1, 1, tzinfo=UTC) for year, month in months]
