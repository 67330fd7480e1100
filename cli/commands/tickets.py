"""The command that lists tickets, and what has come of them."""

from typing import Annotated

from typer import Option

from tierwork.cli import terminal
from tierwork.cli.app import Command, Json, app
from tierwork.config.text import counted, dollars
from tierwork.orchestrator import Client, MergeRecord, TicketStatus
from tierwork.orchestrator.model.ticket import TICKET_ACTIVE, TicketState
from tierwork.server import documents

_HEADER = ("Repository", "Issue", "State", "CI", "Rounds", "Cost", "Pull request", "Title")


@app.command(cls=Command, rich_help_panel="Look and take")
def tickets(
    repo: Annotated[str | None, Option(metavar="NAME", help="Only this repository's.")] = None,
    state: Annotated[list[str] | None, Option(help="Only those in this state. Repeatable.")] = None,
    limit: Annotated[int, Option(min=1, help="How many, from the newest.")] = 100,
    json: Json = False,
) -> None:
    """List the fleet's tickets, with the merge rate and the cost per merged pull request."""
    document = documents.tickets(Client(), limit, state or (), repo)
    found, repositories, record = document["tickets"], document["repositories"], document["outcomes"]
    lines = terminal.table(_HEADER, map(_cells, found)) if found else [_none(has_repository=bool(repositories))]
    notes = [f"{one.name} waits: {one.problem}" for one in repositories if one.problem]
    notes += [f"{_name(one)}: {one.reason}" for one in found if one.reason and one.state in TICKET_ACTIVE]
    for paragraph in ([terminal.one_line(note, 500) for note in notes], _summary(record)):
        lines += ["", *paragraph] if paragraph else []
    terminal.result(document, *lines)


def _cells(one: TicketStatus) -> list[object]:
    ci = one.ci if one.state == TicketState.OPEN else None
    return [one.repo, one.issue, one.state, ci, one.rounds, dollars(one.cost_usd), one.pull_request, one.title]


def _name(ticket: TicketStatus) -> str:
    return f"{ticket.repo} #{ticket.issue}" if ticket.issue else f"{ticket.repo}, job {ticket.jobs[-1]}"


def _none(*, has_repository: bool) -> str:
    if has_repository:
        return "No tickets. Label an issue, or use `tierwork submit TASK --repo NAME --pr`."
    return "No tickets. Name a repository under [repositories] in the settings, and label an issue of it."


def _summary(record: MergeRecord) -> list[str]:
    if record.merge_rate is None:
        return []
    lines = [f"Merged: {record.merged} of {counted(record.ended, 'ticket')} that ended ({record.merge_rate:.0%})."]
    if record.cost_per_merged_usd is not None and record.median_seconds_to_merge is not None:
        lines += [
            f"Cost per merged pull request: {dollars(record.cost_per_merged_usd)}, with the other tickets counted in.",
            f"A person pushed to {record.merged - record.merged_untouched} of them. "
            f"The median time to a merge is {terminal.duration(record.median_seconds_to_merge)}.",
        ]
    return lines
