"""What a brief, or a prompt at the terminal, draws on."""

from collections.abc import Sequence
from dataclasses import dataclass

from tierwork.orchestrator.store import blobs, questions
from tierwork.orchestrator.store.tables import Job, Question, Subtask
from tierwork.orchestrator.store.transactions import Tx, query


@dataclass(frozen=True)
class Context:
    job: Job
    dependencies: Sequence[Subtask]
    settled: Sequence[Question]
    documents: dict[str, str]  # requirements, instructions, layout, baseline, earlier


@query
def load(tx: Tx, deps: Sequence[str] = ()) -> Context:
    dependencies = sorted(filter(None, map(tx.subtask, set(deps))), key=lambda subtask: subtask.position)
    return Context(tx.job, dependencies, questions.settled(tx), blobs.documents(tx))


@query
def revised_since(tx: Tx, revision: int) -> list[Question]:
    return [question for question in questions.questions(tx) if question.revision > revision]


@query
def is_open(tx: Tx, question: int) -> bool:
    """Whether an answer to the question with this number is still of use."""
    return tx.job.ended_at is None and tx.existing(Question, tx.job.id, question).answer is None
