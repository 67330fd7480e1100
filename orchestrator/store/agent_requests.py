"""What agents ask for while they work: an answer, or more room."""

from collections.abc import Sequence

from tierwork.orchestrator.store import fault_policy, questions, routes
from tierwork.orchestrator.store.fencing import leased
from tierwork.orchestrator.store.scheduler import held_outputs
from tierwork.orchestrator.store.tables import Question, Subtask
from tierwork.orchestrator.store.transactions import Tx
from tierwork.routing.paths import matches, overlap


@leased
def ask(tx: Tx, subtask: Subtask, text: str, fact: str | None, context: str, assumption: str | None) -> Question:
    """If the question comes back with no answer, the subtask now waits for one and the lease has ended."""
    return _ask(tx, subtask, "ask", text, fact or text, context, assumption or "the most cautious reading")


def _ask(tx: Tx, subtask: Subtask, kind: str, text: str, fact: str, context: str, assumption: str) -> Question:
    asked = sum(question.kind == "ask" and not question.assumed for question in questions.questions(tx))
    question, new = questions.raise_question(tx, kind, fact, text)
    if new:
        question.subtask_id, question.context = subtask.id, context
        if tx.job.order.unattended or (kind == "ask" and asked >= tx.job.route.strategy.questions):
            question.answer, question.assumed, question.answered_at = f"Assumed: {assumption}", True, tx.now
            tx.record("assumption", f"{question.id}: {assumption}", subtask, question=question.id)
    if question.answer is None:
        fault_policy.hold(tx, subtask, "answer", questions.open_notice(question))
        subtask.question = question.number
    return question


@leased
def widen(tx: Tx, subtask: Subtask, paths: Sequence[str], reason: str) -> Subtask | str | None:
    """The subtask with its new outputs; or why not; or None if it now waits for a person and the lease has ended."""
    job = tx.job
    if protected := [path for path in paths if overlap([path], job.charter.protected)]:
        return f"{', '.join(protected)} is protected."
    paths = [path for path in paths if not matches(path, subtask.spec.outputs)]
    if not subtask.spec.outputs or not paths:
        return subtask
    if job.order.own_plan:
        text = f"May {subtask.id} also change {', '.join(paths)}? Answer yes or no. Its reason: {reason}"
        question = _ask(tx, subtask, "widen", text, f"{subtask.id} {paths}", reason, "no")
        if not questions.is_yes(question.answer):
            return question.answer and f"The user's plan does not allow it. {question.answer}"
    if overlap(paths, held_outputs(tx, but=subtask.id)):
        return "Another running subtask holds that path."
    subtask.spec = subtask.spec.model_copy(update={"outputs": [*subtask.spec.outputs, *paths]})
    subtask.widened = [*subtask.widened, *paths]
    tx.record("widened", f"{', '.join(paths)}: {reason}", subtask)
    routes.rise(tx, subtask, paths)
    return subtask
