"""What agents ask for while they work: an answer, or leave to change more files."""

from collections.abc import Sequence
from dataclasses import dataclass

from tierwork.orchestrator.engine import fault_policy, questions, routes
from tierwork.orchestrator.engine.fencing import leased
from tierwork.orchestrator.engine.ready_subtasks import held_outputs
from tierwork.orchestrator.model.answers import is_yes
from tierwork.orchestrator.model.states import EventKind, QuestionKind, SubtaskWait
from tierwork.orchestrator.store import queries
from tierwork.orchestrator.store.tables import Question, Subtask
from tierwork.orchestrator.store.transactions import Tx
from tierwork.routing.project.paths import matches, overlap

_MOST_ACTS = 20


@dataclass(frozen=True)
class Granted:
    subtask: Subtask  # with its new outputs


@dataclass(frozen=True)
class Denied:
    reason: str


class AwaitsAnswer:
    """A person has been asked, and the lease has ended."""


@leased
def ask(tx: Tx, subtask: Subtask, text: str, fact: str | None, context: str, assumption: str | None) -> Question:
    """If the question comes back with no answer, the subtask now waits for one and the lease has ended."""
    return _ask(tx, subtask, QuestionKind.ASK, text, fact or text, context, assumption or "the most cautious reading")


def _ask(tx: Tx, subtask: Subtask, kind: QuestionKind, text: str, fact: str, context: str, assumption: str) -> Question:
    asked = sum(question.kind == QuestionKind.ASK and not question.assumed for question in queries.asked(tx))
    question, new = questions.raise_question(tx, kind, fact, text)
    if new:
        question.subtask_id, question.context = subtask.id, context
        if tx.job.request.unattended or (kind == QuestionKind.ASK and asked >= tx.job.route.strategy.questions):
            question.answer, question.assumed, question.answered_at = f"Assumed: {assumption}", True, tx.now
            tx.record(EventKind.ASSUMPTION, f"{question.id}: {assumption}", subtask, question=question.id)
    if question.answer is None:
        fault_policy.hold(tx, subtask, SubtaskWait.ANSWER, questions.open_notice(question))
        subtask.question = question.number
    return question


@leased
def allow_filter_change(tx: Tx, subtask: Subtask, acts: Sequence[str]) -> Granted | Denied | AwaitsAnswer:
    """Only a person can allow these, in any plan. Each of `acts` completes "May it ..."."""
    more = f"; and {len(acts) - _MOST_ACTS} more" if len(acts) > _MOST_ACTS else ""
    listed = "; ".join(acts[:_MOST_ACTS]) + more
    text = f"May {subtask.id} {listed}? Answer yes or no."
    context = (
        "Git filters keep files encrypted or out of the repository. What an agent wrote is taken as a file's whole "
        f"plain text. To see it: tierwork diff {tx.job.id} {subtask.id}"
    )
    question = _ask(tx, subtask, QuestionKind.FILTER, text, f"{subtask.id} {acts}", context, "no")
    if question.answer is None:
        return AwaitsAnswer()
    if is_yes(question.answer):
        return Granted(subtask)
    return Denied(f"The user did not allow it to {listed} ({question.answer}).")


@leased
def widen(tx: Tx, subtask: Subtask, paths: Sequence[str], reason: str) -> Granted | Denied | AwaitsAnswer:
    """Adds these paths to the subtask's outputs. In a plan that a person wrote, only a person can allow that."""
    job = tx.job
    if protected := [path for path in paths if overlap([path], job.plan_settings.protected)]:
        return Denied(f"{', '.join(protected)} is protected.")
    paths = [path for path in paths if not matches(path, [*subtask.spec.outputs, *job.plan_settings.shared])]
    if not subtask.spec.outputs or not paths:
        return Granted(subtask)
    if not job.request.model_plans:
        text = f"May {subtask.id} also change {', '.join(paths)}? Answer yes or no. Its reason: {reason}"
        question = _ask(tx, subtask, QuestionKind.WIDEN, text, f"{subtask.id} {paths}", reason, "no")
        if question.answer is None:
            return AwaitsAnswer()
        if not is_yes(question.answer):
            return Denied(f"The user's plan does not allow it. {question.answer}")
    if overlap(paths, held_outputs(tx, but=subtask.id)):
        return Denied("Another running subtask holds that path.")
    subtask.spec = subtask.spec.model_copy(update={"outputs": [*subtask.spec.outputs, *paths]})
    subtask.widened = [*subtask.widened, *paths]
    tx.record(EventKind.WIDENED, f"{', '.join(paths)}: {reason}", subtask)
    routes.reroute_for_paths(tx, subtask, paths)
    return Granted(subtask)
