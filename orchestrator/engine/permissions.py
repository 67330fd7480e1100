"""What is reserved for a person, and so refused to an agent; and for an admin, and so refused to the rest of a team.

The transitions ask here while they hold the job's lock, so nothing can change between the check and the decision.
"""

from collections.abc import Iterable

from tierwork.config.errors import TierworkError
from tierwork.config.settings import JobSettings
from tierwork.config.text import dollars
from tierwork.orchestrator.model.states import FACTUAL, JobState
from tierwork.orchestrator.store.tables import Job, Question
from tierwork.orchestrator.store.transactions import Store, Tx
from tierwork.routing.risk import floor, rate_text

# Among the others, a plan counts as a person's own, a category may need no approval, and an unattended job succeeds
# without its criteria being confirmed.
_OPTIONS = frozenset({"workspace", "setup", "checks", "yes", "budget_usd", "follows"})


def refuse(store: Store, act: str, command: str) -> None:
    if store.agent:
        raise TierworkError("needs-person", f"Only a person can {act}. Ask your user, who can run: tierwork {command}")


def require_admin(store: Store, act: str) -> None:
    if store.role != "admin":
        raise TierworkError("forbidden", f"Only an admin can {act}.")


def needs_admin(job: Job) -> bool:
    """Whether only an admin can approve its plan."""
    return job.route.floor.person_approves


def approves_again(store: Store, job: Job) -> bool:
    """Whether words that this client adds to the task need an approval that it could not give."""
    return (store.agent is not None and job.route.needs_person) or (store.role != "admin" and needs_admin(job))


def check_options(store: Store, given: Iterable[str]) -> None:
    if others := sorted(set(given) - _OPTIONS):
        refuse(store, f"submit a job with {', '.join(others)}", "submit")


def check_follow_up(store: Store, earlier: Job) -> None:
    """A follow-up's agents read the earlier task, but only the new words are rated."""
    if earlier.route.needs_person and earlier.state != JobState.SUCCEEDED:
        refuse(store, f"take up job {earlier.id}, which needed their approval", f"submit TASK --from {earlier.id}")


def check_budget(store: Store, usd: float, command: str) -> None:
    if usd > (most := store.settings.job.budget_usd):
        act = f"give a job more than the operator's budget of {dollars(most)}"
        refuse(store, act, f"{command} --budget {usd:g}")
        require_admin(store, act)


def check_approval(tx: Tx, *, edited: bool) -> None:
    job = tx.job
    if edited:
        refuse(tx.store, "change a plan or its category", f"approve {job.id}")
    if job.route.needs_person:
        refuse(tx.store, f"approve this {job.route.risk} {job.route.category} plan", f"approve {job.id}")
    if needs_admin(job):
        require_admin(tx.store, f"approve this {job.route.risk} plan")


def check_answer(tx: Tx, question: Question, text: str) -> None:
    command = f"answer {tx.job.id} {question.id} TEXT"
    if question.kind not in FACTUAL:
        refuse(tx.store, f"answer {question.id}, which asks for their consent", command)
    if question.answer is not None:
        refuse(tx.store, f"replace the answer to {question.id}", f"{command} --revise")
    admin_will_approve = needs_admin(tx.job) and not tx.job.approved
    is_limited = tx.store.agent or (tx.store.role != "admin" and not admin_will_approve)
    if is_limited and floor((rating := rate_text(text)).level).person_approves:  # no approval follows an answer
        act = f"give an answer that is rated {rating.level} ({rating.reasons[0]})"
        refuse(tx.store, act, command)
        require_admin(tx.store, act)


def check_settings(tx: Tx, settings: JobSettings) -> None:
    job = tx.job
    if changed := [name for name, value in settings if name != "budget_usd" and value != getattr(job.settings, name)]:
        refuse(tx.store, f"change {', '.join(changed)}", f"resume {job.id} --set KEY=VALUE")
    if "budget_usd" in settings.model_fields_set and settings.budget_usd != job.budget_usd:
        check_budget(tx.store, settings.budget_usd, f"resume {job.id}")
