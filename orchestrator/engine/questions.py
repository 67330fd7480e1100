"""A job's questions, and the facts that their answers settle."""

import re
from collections.abc import Sequence

from tierwork.orchestrator.engine.forge_queue import wake_ticket_of_job
from tierwork.orchestrator.model.answers import is_placeholder, is_yes
from tierwork.orchestrator.model.states import FACTUAL, EventKind, QuestionKind
from tierwork.orchestrator.plans.schema import Criterion, Fact, PlanSettings
from tierwork.orchestrator.store.queries import asked
from tierwork.orchestrator.store.tables import Question
from tierwork.orchestrator.store.transactions import Tx

_UNKNOWN = re.compile(r"\W*(?:unknown|unclear|unspecified|not (?:known|specified|stated|given))\W*", re.IGNORECASE)


def fact_key(name: str) -> str:
    """Two spellings of one fact's name give the same key. Symbols count: C++ is not C#."""
    return "_".join(re.findall(r"""[^\s_.,:;!?'"`()/。\uff0c\uff1f-]+""", name.casefold())) or name


def confirmation(questions: Sequence[Question], criterion: Criterion) -> Question | None:
    return next((one for one in questions if (one.kind, one.fact) == (QuestionKind.CRITERION, criterion.text)), None)


def established_facts(plan_settings: PlanSettings) -> list[Fact]:
    """The specification's facts, less those that only say that they are not known."""
    given = plan_settings.spec.facts if plan_settings.spec else []
    return [fact for fact in given if not (is_placeholder(fact.value) or _UNKNOWN.fullmatch(fact.value))]


def open_notice(question: Question) -> str:
    return f"{question.id} is open: {question.text}"


def raise_question(tx: Tx, kind: QuestionKind, fact: str, text: str) -> tuple[Question, bool]:
    """The question, or one that stands for it, and whether it is new."""
    earlier_ones, fact = asked(tx), fact_key(fact) if kind in FACTUAL else fact
    question = Question(job_id=tx.job.id, number=len(earlier_ones) + 1, kind=kind, fact=fact, text=text)
    if earlier := next((one for one in reversed(earlier_ones) if _stands_for(one, question)), None):
        return earlier, False
    tx.add(question)
    tx.record(EventKind.QUESTION, f"{question.id}: {text}", question=question.id)
    wake_ticket_of_job(tx)
    return question, True


def _stands_for(earlier: Question, new: Question) -> bool:
    """Consent holds only for the very thing that was asked, and no assumption settles a required fact."""
    if earlier.kind not in FACTUAL or new.kind not in FACTUAL:
        return (earlier.kind, earlier.fact) == (new.kind, new.fact)
    same = earlier.fact == new.fact or fact_key(earlier.text) == fact_key(new.text)
    return same and not (earlier.assumed and new.kind == QuestionKind.FACT)


def ask_for_required(tx: Tx) -> None:
    job = tx.job
    known = {fact_key(fact.name) for fact in established_facts(job.plan_settings)}
    missing = {name: text for name, text in job.route.required_facts.items() if fact_key(name) not in known}
    if missing and any(not subtask.is_step and job.role(subtask.spec).writes for subtask in tx.subtasks()):
        for name, text in missing.items():
            raise_question(tx, QuestionKind.FACT, name, text)


def ask_for_confirmation(tx: Tx) -> None:
    for criterion in tx.job.plan_settings.criteria:
        if criterion.by_person:
            text = f'Only a person can confirm this, so answer yes or say what is wrong: "{criterion.text}"'
            raise_question(tx, QuestionKind.CRITERION, criterion.text, text)


def reopen_confirmations(tx: Tx) -> None:
    """What a person said of one result, yes or no, says nothing of the next."""
    for question in asked(tx):
        if question.kind == QuestionKind.CRITERION:
            question.answer, question.answered_at = None, None


def unconfirmed(tx: Tx) -> list[str]:
    criteria = (question for question in asked(tx) if question.kind == QuestionKind.CRITERION)
    return [
        f"{question.id} was not confirmed ({question.answer})." for question in criteria if not is_yes(question.answer)
    ]
