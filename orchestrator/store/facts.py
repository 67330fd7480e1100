"""A job's questions, and the facts that their answers settle."""

import re
from collections.abc import Sequence

from tierwork.orchestrator.answers import is_placeholder
from tierwork.orchestrator.plans.schema import Charter, Criterion, Fact
from tierwork.orchestrator.store.tables import Question
from tierwork.orchestrator.store.transactions import Tx

_YES = re.compile(
    r"\W*(?:(?:yes|yep|yeah|lgtm)\b|(?:y|ok|okay|sure|true|correct|confirm(?:ed)?|verified|approved?|granted|go ahead"
    r"|(?:it )?(?:looks (?:good|fine|right)|works)|是的?|好的?|可以|确认)\s*(?:$|[^\w\s?]))",
    re.IGNORECASE,
)
_RESERVATION = re.compile(r"\b(?:but|except|however|although|though|unless|and no)\b|但|不过", re.IGNORECASE)
_UNKNOWN = re.compile(r"\W*(?:unknown|unclear|unspecified|not (?:known|specified|stated|given))\W*", re.IGNORECASE)


def is_yes(answer: str | None) -> bool:
    """Neither "OK button is missing" nor "yes, but it is slow" is one."""
    return bool(answer and _YES.match(answer) and not _RESERVATION.search(answer))


def key(name: str) -> str:
    """Two spellings of one fact's name give the same key. Symbols count: C++ is not C#."""
    return "_".join(re.findall(r"""[^\s_.,:;!?'"`()/。\uff0c\uff1f-]+""", name.casefold())) or name


def about(asked: Sequence[Question], fact: str) -> Question | None:
    return next((question for question in asked if question.fact == key(fact)), None)


def confirmation(criterion: Criterion) -> str:
    """The name of the fact that a person has confirmed this criterion."""
    return f"criterion {criterion.text}"


def established(charter: Charter) -> list[Fact]:
    """The specification's facts, less those that only say that they are not known."""
    given = charter.spec.facts if charter.spec else []
    return [fact for fact in given if not (is_placeholder(fact.value) or _UNKNOWN.fullmatch(fact.value))]


def questions(tx: Tx) -> Sequence[Question]:
    return tx.rows(Question, tx.job.id)


def open_notice(question: Question) -> str:
    return f"{question.id} is open: {question.text}"


def raise_question(tx: Tx, kind: str, fact: str, text: str) -> tuple[Question, bool]:
    """The question about this fact, or in these words, and whether it is new."""
    asked = questions(tx)
    for question in asked:
        if question.fact == key(fact) or key(question.text) == key(text):
            return question, False
    question = Question(job_id=tx.job.id, number=len(asked) + 1, kind=kind, fact=key(fact), text=text)
    tx.add(question)
    tx.record("question", f"{question.id}: {text}", question=question.id)
    return question, True


def ask_for_required(tx: Tx) -> None:
    job = tx.job
    known = {key(fact.name) for fact in established(job.charter)}
    missing = {name: text for name, text in job.route.required_facts.items() if key(name) not in known}
    if missing and any(subtask.layer is not None and job.role(subtask.spec).writes for subtask in tx.subtasks()):
        for name, text in missing.items():
            raise_question(tx, "fact", name, text)


def ask_for_confirmation(tx: Tx) -> None:
    spec = tx.job.charter.spec
    for criterion in spec.criteria if spec else []:
        if criterion.by_person:
            text = f'Only a person can confirm this, so answer yes or say what is wrong: "{criterion.text}"'
            raise_question(tx, "criterion", confirmation(criterion), text)


def unconfirmed(tx: Tx) -> list[str]:
    criteria = (question for question in questions(tx) if question.kind == "criterion")
    return [
        f"{question.id} was not confirmed ({question.answer})." for question in criteria if not is_yes(question.answer)
    ]
