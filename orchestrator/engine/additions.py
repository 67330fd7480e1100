"""Makes sure that some agent works in each of the user's additions to the task."""

from tierwork.config.files import prompt
from tierwork.orchestrator.engine import subtasks
from tierwork.orchestrator.model.states import SubtaskKind, SubtaskState
from tierwork.orchestrator.plans.schema import SubtaskSpec
from tierwork.orchestrator.store.tables import Subtask
from tierwork.orchestrator.store.transactions import Tx

MAX_EARLIER_ANSWERS = 20


def note_accepted(tx: Tx, subtask: Subtask) -> None:
    """An agent's work is only ever accepted if it had been told all additions that are for it."""
    job = tx.job
    told = [one for one in job.additions_for(subtask) if not one.worked_in]
    if not told or not subtask.has_agent:
        return
    if not job.role(subtask.spec).writes and _job_writes(tx):  # then it could not change what they may ask for
        told = [one for one in told if one.subtask]
    marked = [one.but(worked_in=True) if one in told else one for one in job.request.additions]
    job.request = job.request.but(additions=marked)


def add_subtask_for_late_ones(tx: Tx) -> bool:
    """Once all other work has ended, gives a subtask to the additions that no agent got. Says whether it did."""
    job = tx.job
    if not (late := [one for one in job.request.additions if not one.worked_in]):
        return False
    skipped = {one.id for one in tx.subtasks(Subtask.state == SubtaskState.SKIPPED)}
    late = [one for one in late if one.subtask not in skipped]
    if not late or (skipped and job.request.unattended):  # such a job may have stopped at its deadline or budget
        return False
    id = f"addition-{job.request.additions.index(late[-1]) + 1}"
    while taken := tx.subtask(id):
        if taken.kind == SubtaskKind.ADDITION:  # it was skipped
            return False
        id += "+"
    words = "\n\n".join(one.labelled for one in late)
    if _job_writes(tx):
        spec = SubtaskSpec(id=id, name="Work in what the user added", brief=f"{prompt('addition')}\n\n{words}")
    else:
        answers = [one.id for one in tx.subtasks(Subtask.state == SubtaskState.DONE, ~Subtask.is_step)]
        spec = SubtaskSpec(
            id=id,
            name="Answer what the user added",
            role="analyst",
            brief=f"{prompt('addition_answer')}\n\n{words}",
            deps=answers[-MAX_EARLIER_ANSWERS:],
        )
    subtasks.add(tx, [(SubtaskKind.ADDITION, spec)])
    return True


def _job_writes(tx: Tx) -> bool:
    return tx.job.writes(tx.subtasks(~Subtask.is_step))
