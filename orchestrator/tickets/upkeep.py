"""Looks after an open pull request: red CI, writers' reviews, conflicts with the base, and its being a draft."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from tierwork.config.text import counted
from tierwork.orchestrator.forges import feedback
from tierwork.orchestrator.forges.forge import CiRun, PullRequest
from tierwork.orchestrator.forges.rest import ForgeError
from tierwork.orchestrator.model.ticket import CiState, OwnedPull, Purpose, TicketState
from tierwork.orchestrator.tickets import mirror, starting
from tierwork.orchestrator.tickets.visit import Visit, fingerprint

LEAST_QUIET_SECONDS = 5
QUIET_POLLS = 2  # with no new feedback, after which a job starts on all of it
PATIENCE_POLLS = 20  # for checks that still run, before the red ones are dealt with
LONGEST_CI_PAUSE = 6 * 3600


class _Failures(NamedTuple):
    ours: Sequence[CiRun] = ()
    excused: Sequence[CiRun] = ()  # they are red on the base too
    base_has_fix: bool = False  # one of ours was red where the branch left the base, and is no longer
    base_is_running: bool = False  # the base has yet to show how one of ours fares there


def ci_fingerprint(runs: Sequence[CiRun]) -> str:
    return fingerprint(sorted((run.name, str(run.id), str(run.state)) for run in runs))


def ci_pause(unchanged_seconds: float, state: CiState | None, least: float) -> float:
    """No list of changes shows a CI run, so it is asked for: less often, the longer it has stayed the same."""
    return min(max(unchanged_seconds / (60 if state == CiState.PENDING else 10), least), LONGEST_CI_PAUSE)


def look_after(visit: Visit, pull: PullRequest, owned: OwnedPull) -> None:
    forge, settings = visit.forge, visit.settings
    if not (tip := mirror.tip(visit.named, pull.base, pull.head)) or not (base_tip := forge.tip(pull.base)):
        return visit.move(TicketState.OPEN, "A branch of the pull request is gone.")
    runs = forge.ci(pull.number, tip)
    owned, talk = _note(visit, owned.but(base=pull.base), tip, runs), visit.ticket.conversation
    red, excused, base_has_fix, base_is_running = _sort_failures(visit, owned, runs, base_tip)
    settled = {*talk.tried, *talk.answers}
    asked = [one for one in feedback.from_people(forge, pull.number, visit.on_pull) if set(one.keys) - settled]
    merge_key, has_conflict = fingerprint("merge", tip), _has_conflict(visit, pull, base_tip)
    must_merge = has_conflict and merge_key not in talk.tried
    purpose = Purpose.FEEDBACK if asked or talk.requests else Purpose.CONFLICT if must_merge else Purpose.CI
    notes = [f"{_names(excused)} on {pull.base} too, so that is not this change's to fix."] if excused else []
    if has_conflict and not must_merge:
        notes.append(f"Its conflict with {pull.base} is left for a person, or for `/tierwork retry`.")

    if purpose != Purpose.CI or red:
        wanted = [one.keys for one in asked], talk.requests, [run.id for run in red], must_merge, owned.reran
        is_running = purpose == Purpose.CI and (base_is_running or any(run.state == CiState.PENDING for run in runs))
        if _is_gathering(visit, owned, fingerprint(tip, wanted), PATIENCE_POLLS if is_running else QUIET_POLLS):
            return visit.move(TicketState.OPEN, " ".join(notes) or None)
        if purpose == Purpose.CI and _rerun(visit, red):
            return visit.move(TicketState.OPEN, f"{_names(red)}, and is being run once more.")
        has_rounds = owned.ci_rounds < settings.ci_rounds
        fixable = [run for run in red if has_rounds and feedback.run_key(run) not in talk.tried]
        if purpose != Purpose.CI or fixable:
            merges = must_merge or (fixable and base_has_fix and not has_conflict)
            failures = [feedback.failure(forge, run) for run in fixable]
            return starting.update(visit, pull, purpose, [*asked, *failures], merge_key if merges else None)
        notes.insert(0, _give_up(visit, owned, red))
    elif owned.draft and owned.confident and visit.ticket.ci == CiState.GREEN:
        forge.mark_ready(pull.number)
        visit.hold.save(pull=owned.but(draft=False))
    visit.move(TicketState.OPEN, " ".join(notes) or None)


def _note(visit: Visit, owned: OwnedPull, tip: str, runs: Sequence[CiRun]) -> OwnedPull:
    """Records the branch's tip and the state of its CI."""
    now, states, seen = visit.hold.now, {run.state for run in runs}, ci_fingerprint(runs)
    if tip != owned.tip:
        owned = owned.but(tip=tip, reran=[], ci_seen="")
        visit.hold.save(base_seen=None, person_pushed=visit.ticket.person_pushed or tip not in owned.pushed)
    if seen != owned.ci_seen:
        owned = owned.but(ci_seen=seen, ci_changed_at=now)
    state = next((one for one in (CiState.RED, CiState.PENDING, CiState.GREEN) if one in states), None)
    pause = ci_pause(now - owned.ci_changed_at, state, visit.settings.poll_seconds)
    visit.hold.save(pull=owned, ci=state, ci_due_at=now + pause)
    return owned


def _sort_failures(visit: Visit, owned: OwnedPull, runs: Sequence[CiRun], base_tip: str) -> _Failures:
    if not (red := [run for run in runs if run.state == CiState.RED]):
        return _Failures()
    by_commit = {commit: visit.forge.ci(None, commit) for commit in {owned.started_from, base_tip}}
    then, now = ({_check(run): run.state for run in by_commit[commit]} for commit in (owned.started_from, base_tip))
    latest = then | {name: state for name, state in now.items() if state != CiState.PENDING}
    excused = [run for run in red if latest.get(_check(run)) == CiState.RED]
    ours = [run for run in red if run not in excused]
    is_running = any(now.get(_check(run)) == CiState.PENDING for run in red)
    if excused or is_running:  # no poll watches the base's CI
        state = CiState.PENDING if is_running else CiState.RED
        visit.come_back(ci_pause(visit.hold.now - owned.ci_changed_at, state, 2 * visit.settings.poll_seconds))
    return _Failures(ours, excused, any(then.get(_check(run)) == CiState.RED for run in ours), is_running)


def _check(run: CiRun) -> str:
    """Gitea's Actions put the event into a check's name."""
    return re.sub(r" \((push|pull_request\w*)\)$", "", run.name)


def _has_conflict(visit: Visit, pull: PullRequest, base_tip: str) -> bool:
    if visit.ticket.base_seen != base_tip:
        visit.hold.save(base_seen=base_tip, has_conflict=mirror.conflicts(visit.named, pull.base, pull.head))
    return visit.ticket.has_conflict


def _is_gathering(visit: Visit, owned: OwnedPull, wanted: str, polls: int) -> bool:
    """Whether more may yet come that belongs in the same job."""
    if owned.gathering != wanted:
        visit.hold.save(pull=(owned := owned.but(gathering=wanted, gathering_since=visit.hold.now)))
    left = owned.gathering_since + max(polls * visit.settings.poll_seconds, LEAST_QUIET_SECONDS) - visit.hold.now
    if left > 0:
        visit.come_back(left)
    return left > 0


def _rerun(visit: Visit, red: Sequence[CiRun]) -> bool:
    """Each check once on a commit. That is recorded first, so a visit that is cut off cannot make it twice."""
    owned = visit.ticket.pull
    if not owned or not (runs := [run for run in red if run.rerun and run.name not in owned.reran]):
        return False
    visit.hold.save(pull=owned.but(reran=[*owned.reran, *(run.name for run in runs)]))
    visit.come_back(0)
    try:
        for path in dict.fromkeys(str(run.rerun) for run in runs):
            visit.forge.rerun(path)
    except ForgeError as error:  # a token need not have that right
        if error.is_temporary:
            raise
        return False
    return True


def _give_up(visit: Visit, owned: OwnedPull, red: Sequence[CiRun]) -> str:
    tries = f" after {counted(owned.ci_rounds, 'round')} of fixes" if owned.ci_rounds else ""
    words = f"{_names(red)}{tries}. That is left for a person, or for `/tierwork retry`."
    summaries = "\n".join(f"{run.name}: {run.summary[:1000]}" for run in red[:20] if run.summary)
    visit.say(("ci", owned.tip, len(visit.ticket.jobs)), words, summaries)
    return words


def _names(runs: Sequence[CiRun]) -> str:
    more = f" and {len(runs) - 10} more" if runs[10:] else ""
    return f"CI is red ({', '.join(run.name for run in runs[:10])}{more})"
