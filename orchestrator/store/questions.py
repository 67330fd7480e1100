"""A job's questions, and the facts that their answers settle."""

import re
from collections.abc import Sequence

from tierwork.orchestrator.domain.answers import is_placeholder
from tierwork.orchestrator.plans.schema import Charter, Criterion, Fact
from tierwork.orchestrator.store.tables import Question
from tierwork.orchestrator.store.transactions import Tx

FACTUAL = ("ask", "fact")  # the other kinds of question ask for a person's consent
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


def confirmation(asked: Sequence[Question], criterion: Criterion) -> Question | None:
    return next((one for one in asked if (one.kind, one.fact) == ("criterion", criterion.text)), None)


def established(charter: Charter) -> list[Fact]:
    """The specification's facts, less those that only say that they are not known."""
    given = charter.spec.facts if charter.spec else []
    return [fact for fact in given if not (is_placeholder(fact.value) or _UNKNOWN.fullmatch(fact.value))]


def questions(tx: Tx) -> Sequence[Question]:
    return tx.rows(Question, tx.job.id)


def settled(tx: Tx) -> list[Question]:
    """Of two answers about one fact, the later: a person's, in place of an assumption."""
    answered = (question for question in questions(tx) if question.answer and question.kind != "widen")
    return list({(question.kind in FACTUAL, question.fact): question for question in answered}.values())


def open_notice(question: Question) -> str:
    return f"{question.id} is open: {question.text}"


def raise_question(tx: Tx, kind: str, fact: str, text: str) -> tuple[Question, bool]:
    """The question, or one that stands for it, and whether it is new."""
    asked, fact = questions(tx), key(fact) if kind in FACTUAL else fact
    question = Question(job_id=tx.job.id, number=len(asked) + 1, kind=kind, fact=fact, text=text)
    if earlier := next((one for one in reversed(asked) if _stands_for(one, question)), None):
        return earlier, False
    tx.add(question)
    tx.record("question", f"{question.id}: {text}", question=question.id)
    return question, True


def _stands_for(earlier: Question, new: Question) -> bool:
    """Consent holds only for the very thing that was asked, and no assumption settles a required fact."""
    if earlier.kind not in FACTUAL or new.kind not in FACTUAL:
        return (earlier.kind, earlier.fact) == (new.kind, new.fact)
    same = earlier.fact == new.fact or key(earlier.text) == key(new.text)
    return same and not (earlier.assumed and new.kind == "fact")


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
            raise_question(tx, "criterion", criterion.text, text)


def unconfirmed(tx: Tx) -> list[str]:
    criteria = (question for question in questions(tx) if question.kind == "criterion")
    return [
        f"{question.id} was not confirmed ({question.answer})." for question in criteria if not is_yes(question.answer)
    ]
