"""Asks a repository what has changed, and wakes the tickets concerned. Tickets that have ended cost it nothing."""

import logging
from functools import cache

from tierwork.config.errors import TierworkError
from tierwork.orchestrator.engine import tickets
from tierwork.orchestrator.engine.forge_queue import Hold
from tierwork.orchestrator.forges.connection import Named
from tierwork.orchestrator.forges.forge import HostedIssue
from tierwork.orchestrator.model.ticket import CiState, Order
from tierwork.orchestrator.store import ticket_list
from tierwork.orchestrator.store.tables import Watch
from tierwork.orchestrator.tickets import mirror, upkeep
from tierwork.orchestrator.tickets.visit import is_outage

log = logging.getLogger(__name__)


def poll(hold: Hold[Watch], named: Named) -> float:
    """Returns the seconds until the next."""
    store, watch, forge, label = hold.store, hold.row, named.forge, named.settings.label
    source = f"{named.settings.url} {label}"
    if watch.cursor is None or watch.source != source:
        changed = list(forge.labelled(label))
        tickets.wake_all(store, watch.repo)
    else:
        changed = list(forge.changed_since(watch.cursor - forge.lag_seconds))
    issues = sorted((one for one in changed if not one.is_pull_request), key=lambda one: one.number)
    pulls = [one.number for one in changed if one.is_pull_request]
    known = tickets.wake_changed(store, watch.repo, [one.number for one in issues], pulls) if changed else set()
    for issue in issues:
        if issue.number not in known and issue.is_open and issue.has_label(label):
            _open(hold, named, issue)
    hold.save(source=source, cursor=forge.first_answered_at(), seen_at=hold.now)
    _glance_at_pull_requests(hold, named)
    return named.settings.poll_seconds


def _open(hold: Hold[Watch], named: Named, issue: HostedIssue) -> None:
    """Others can add a label too: through an issue's template, or with GitHub's triage role."""
    event, repo = named.forge.label_event(issue.number, named.settings.label), hold.row.repo
    if event and named.forge.can_write(event.by):
        tickets.open_labelled(
            hold.store, repo, issue.number, Order(by=event.by, at=event.at, needs_label=True), event.id
        )
    else:
        log.info("Issue #%d of %s is left alone, since no writer added its label.", issue.number, repo)


def _glance_at_pull_requests(hold: Hold[Watch], named: Named) -> None:
    """CI and the base branch change without changing the pull request."""
    now, rows = ticket_list.with_open_pull_request(hold.store, hold.row.repo)
    tip_of = cache(named.forge.tip)
    for ticket in rows:
        if not (owned := ticket.pull) or (ticket.due_at or now + 1) <= now:
            continue
        changes: dict[str, object] = {}
        try:
            if (ticket.ci_due_at or 0) <= now:
                if upkeep.ci_fingerprint(named.forge.ci(ticket.pull_number, owned.tip)) != owned.ci_seen:
                    changes["due_at"] = now
                pause = upkeep.ci_pause(now - owned.ci_changed_at, ticket.ci, named.settings.poll_seconds)
                changes["ci_due_at"] = now + pause
            if (base_tip := tip_of(owned.base)) and base_tip != ticket.base_seen:
                changes["base_seen"] = base_tip
                changes["has_conflict"] = mirror.conflicts(named, owned.base, owned.branch)
                if changes["has_conflict"] != ticket.has_conflict or ticket.ci == CiState.RED:
                    changes["due_at"] = now
        except TierworkError as error:
            if is_outage(error):
                raise
            changes |= {"due_at": now, "ci_due_at": now + 3600}  # its own visit says what is wrong
        if changes:
            tickets.note_glance(hold.store, ticket.id, changes)
