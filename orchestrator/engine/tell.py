"""`tell`: a person adds to the task of a job that is under way."""

from tierwork.config.errors import TierworkError
from tierwork.config.secrets import redact
from tierwork.orchestrator.engine import conversations, permissions, questions, routes, subtasks
from tierwork.orchestrator.engine.decisions import check_again, named, unended
from tierwork.orchestrator.engine.scheduler import advance
from tierwork.orchestrator.model.request import MAX_TASK_CHARS, Addition
from tierwork.orchestrator.model.states import (
    ACTIVE,
    BEFORE_APPROVAL,
    FINAL,
    UNFINISHED,
    AttemptOutcome,
    EventKind,
    Stage,
)
from tierwork.orchestrator.store.tables import Subtask
from tierwork.orchestrator.store.transactions import Tx, transition
from tierwork.routing.risk import Rating, floor, rate_text
from tierwork.routing.route import raise_risk


@transition
def tell(tx: Tx, text: str, subtask_id: str | None) -> None:
    job, text = unended(tx), redact(text).encode(errors="replace").decode().strip()
    earlier = job.request.additions
    if tx.repeated and earlier and (earlier[-1].text, earlier[-1].subtask) == (text, subtask_id):
        return  # it was committed and the answer got lost
    _validate(tx, text, subtask_id)
    _apply_risk(tx, rate_text(text))
    job.revision += 1
    addition = Addition(text=text, revision=job.revision, subtask=subtask_id)
    job.request = job.request.but(additions=[*earlier, addition])
    tx.record(EventKind.TOLD, addition.labelled, of=subtask_id, by=tx.store.person())
    _void_reviews(tx, addition)
    advance(tx)


def _validate(tx: Tx, text: str, subtask_id: str | None) -> None:
    request = tx.job.request
    if not text:
        raise TierworkError("invalid-option", "The text is empty. Say what to add to the task.")
    if len(text) + sum(len(one.text) for one in request.additions) > MAX_TASK_CHARS:
        message = f"The additions to a task may have {MAX_TASK_CHARS:,} characters in all. Say it in fewer."
        raise TierworkError("invalid-option", message)
    if subtask_id is not None:
        subtask = named(tx, subtask_id)
        way_out = "Tell the whole job instead."
        if not subtask.has_agent:
            raise TierworkError("invalid-option", f"{subtask_id} is not an agent's subtask. {way_out}")
        if subtask.state not in UNFINISHED:
            raise TierworkError("wrong-state", f"Subtask {subtask_id} is {subtask.state} already. {way_out}")


def _apply_risk(tx: Tx, rating: Rating) -> None:
    """An earlier approval does not cover new words, so at R4 all work stops until a person approves again.

    It stops too for any words that an agent or a member adds to what they could not have approved.
    """
    job = tx.job
    needs_person = floor(rating.level).person_approves or permissions.approves_again(tx.store, job)
    if needs_person and job.request.unattended:
        why = f" ({rating.reasons[0]})" if rating.reasons else ""
        cause = f"A person must approve that{why}, and job {job.id} is unattended."
        way_out = "a new job" if tx.store.remote else f"`tierwork run --from {job.id}`"
        raise TierworkError("wrong-state", f"{cause} Nothing was added. Give it to {way_out}.")
    route = raise_risk(job.route, rating)
    reasons = list(dict.fromkeys([*route.reasons, *rating.reasons]))
    routes.change(tx, route.model_copy(update={"reasons": reasons, "kinds": sorted({*route.kinds, *rating.kinds})}))
    if needs_person and job.stage not in BEFORE_APPROVAL:
        for subtask in tx.subtasks(Subtask.state.in_(ACTIVE)):
            subtasks.reset_to_pending(tx, subtask)
        job.approved, job.stage = False, Stage.APPROVAL


def _void_reviews(tx: Tx, addition: Addition) -> None:
    """Work that was finished without these words goes back to its agent, and the final step starts again."""
    for subtask in tx.subtasks(Subtask.queue == "review", Subtask.state.in_(UNFINISHED), ~Subtask.is_step):
        attempt = tx.open_attempt(subtask)
        is_finished = attempt and attempt.result and attempt.result.kind == "finished"
        if is_finished and subtask.has_agent and addition in tx.job.additions_for(subtask):
            conversations.take_back(tx, subtask)
    if final := tx.subtask(FINAL):
        check_again(tx)
        # A new attempt has new reviewers.
        subtasks.end_attempt(tx, final, AttemptOutcome.CANCELLED, "the user added to the task, so it will start again")
    questions.reopen_confirmations(tx)
