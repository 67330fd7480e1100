"""Tickets and their outcomes, as users and their programs see them."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median
from typing import Self

from tierwork.orchestrator.store.tables import Ticket
from tierwork.orchestrator.store.ticket_list import Outcome


@dataclass(frozen=True)
class TicketStatus:
    repo: str
    issue: int | None  # None for a task that was submitted
    issue_url: str | None
    title: str
    by: str
    state: str
    reason: str | None
    pull_request: str | None  # its URL
    ci: str | None  # pending, green or red; None while no check has reported
    jobs: list[str]  # oldest first
    cost_usd: float
    estimated_usd: float  # the part of the cost that is for calls whose final usage never arrived
    budget_usd: float
    rounds: int  # the jobs that updated its pull request
    merged: bool
    person_pushed: bool
    seconds_to_pull_request: float | None
    seconds_to_merge: float | None

    @classmethod
    def from_row(cls, row: Ticket, estimated_usd: float = 0) -> Self:
        return cls(
            repo=row.repo,
            issue=row.issue,
            issue_url=row.issue_url,
            title=row.title,
            by=row.order.by,
            state=str(row.state),
            reason=row.problem or row.reason,
            pull_request=row.pull.url if row.pull else None,
            ci=str(row.ci) if row.ci else None,
            jobs=list(row.jobs),
            cost_usd=round(row.spent_usd, 6),
            estimated_usd=round(estimated_usd, 6),
            budget_usd=row.budget_usd,
            rounds=row.rounds,
            merged=bool(row.merged_at),
            person_pushed=row.person_pushed,
            seconds_to_pull_request=row.opened_at and round(row.opened_at - row.created_at, 1),
            seconds_to_merge=row.merged_at and round(row.merged_at - row.created_at, 1),
        )


@dataclass(frozen=True)
class MergeRecord:
    """Over the tickets that have ended. A rate is None where there is nothing to divide by."""

    ended: int
    merged: int
    merged_untouched: int  # with no commit of a person's
    merge_rate: float | None
    cost_usd: float
    cost_per_merged_usd: float | None  # the tickets that were not merged are paid for too
    median_seconds_to_merge: float | None

    @classmethod
    def of(cls, outcomes: Sequence[Outcome]) -> Self:
        merged, cost = [one for one in outcomes if one.merged], sum(one.cost_usd for one in outcomes)
        return cls(
            ended=len(outcomes),
            merged=len(merged),
            merged_untouched=sum(not one.person_pushed for one in merged),
            merge_rate=round(len(merged) / len(outcomes), 4) if outcomes else None,
            cost_usd=round(cost, 6),
            cost_per_merged_usd=round(cost / len(merged), 6) if merged else None,
            median_seconds_to_merge=round(median(one.seconds for one in merged), 1) if merged else None,
        )
