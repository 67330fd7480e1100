"""Which gates each kind of work must pass."""

import pytest

from tierwork.orchestrator.model.states import SubtaskKind
from tierwork.workers.review.gates import gates_for

WORK = [SubtaskKind.AGENT, SubtaskKind.COMMAND, SubtaskKind.RESOLVER, SubtaskKind.REPAIR, SubtaskKind.ADDITION]


def names(kind=SubtaskKind.AGENT, writes=True, is_whole_task=False):
    scope, *others = gates_for(kind, writes=writes, is_whole_task=is_whole_task)
    return [gate.__name__ for gate in (*scope.rules, *others)]


@pytest.mark.parametrize("kind", WORK)
def test_no_change_is_run_or_shown_to_a_reviewer_before_it_is_in_bounds_merged_and_free_of_keys(kind):
    order = ["stays_in_bounds", "filters_allowed", "merges", "join_locks", "no_secrets", "checks_pass"]
    assert [name for name in names(kind) if name in order] == order
    assert names(kind)[-1] == "reviewers_pass"


def test_work_that_only_reads_is_not_merged():
    assert names(writes=False) == ["changes_nothing", "cites_real_lines", "checks_pass", "reviewers_pass"]


def test_a_resolver_is_searched_for_the_markers_that_it_began_with():
    assert set(names(SubtaskKind.RESOLVER)) - set(names()) == {"resolves_conflicts"}


@pytest.mark.parametrize("kind", [SubtaskKind.REPAIR, SubtaskKind.ADDITION])
def test_rework_must_keep_the_outputs_of_the_plan(kind):
    assert set(names(kind)) - set(names()) == {"keeps_planned_outputs"}


@pytest.mark.parametrize(
    ("kind", "gate"), [(SubtaskKind.AGENT, "task_is_done"), (SubtaskKind.COMMAND, "task_is_done_if_verdict_due")]
)
def test_a_tasks_only_subtask_gets_the_final_review_after_its_checks(kind, gate):
    assert names(kind, is_whole_task=True)[-3:] == ["checks_pass", gate, "reviewers_pass"]
