import pytest

from tierwork.config.errors import TierworkError
from tierwork.orchestrator.plans.files import parse_plan
from tierwork.orchestrator.plans.graph import layers, ranks, warnings
from tierwork.orchestrator.plans.schema import MAX_SUBTASKS, SubtaskSpec
from tierwork.orchestrator.plans.validation import within_strategy
from tierwork.routing.strategies import strategy


def subtask(id, *deps, **fields):
    return SubtaskSpec(**{"id": id, "deps": deps, "brief": "Do it", "checks": ["true"], **fields})


def test_layers_keep_the_plans_order_and_repeated_dependencies_do_no_harm():
    plan = [subtask("D", "B", "C"), subtask("C", "A", "A"), subtask("B", "A"), subtask("A"), subtask("E")]

    assert layers(plan) == [["A", "E"], ["C", "B"], ["D"]]


def test_a_dependency_that_is_met_need_not_be_in_the_plan():
    assert layers([subtask("B", "A")], met={"A"}) == [["B"]]


def test_a_rank_is_the_longest_way_to_the_end():
    plan = [subtask("A", "gone"), subtask("B", "A"), subtask("C", "A", "B"), subtask("D", "A")]

    assert ranks(plan) == {"A": 3, "B": 2, "C": 1, "D": 1}


@pytest.mark.parametrize(
    ("plan", "code", "said"),
    [
        ([subtask("twin"), subtask("twin")], "invalid-plan", "the id twin"),
        ([subtask("T-1"), subtask("T-2", "t1")], "invalid-dependencies", "Did you mean 'T-1'"),
        ([subtask("A"), subtask("B"), subtask("C", "A, B")], "invalid-dependencies", "as a list"),
        ([subtask("A", "A")], "invalid-dependencies", "A depends on itself"),
        (
            [subtask("A", "C"), subtask("B", "A"), subtask("C", "B")],
            "invalid-dependencies",
            "A -> C -> B -> A. To cut it, you could remove C from the deps of A",
        ),
        (
            [subtask("A", "B", inputs="b", outputs="a"), subtask("B", "A", inputs="other", outputs="b")],
            "invalid-dependencies",
            "remove A from the deps of B: B reads none of its outputs",
        ),
    ],
)
def test_a_faulty_graph_is_refused_with_a_way_out(plan, code, said):
    with pytest.raises(TierworkError, match=said) as caught:
        layers(plan)

    assert caught.value.code == code


def test_a_chain_may_be_as_long_as_a_plan():
    chain = [subtask("0"), *(subtask(str(n), str(n - 1)) for n in range(1, MAX_SUBTASKS))]

    assert len(layers(chain)) == ranks(chain)["0"] == MAX_SUBTASKS
    with pytest.raises(TierworkError, match=r"^.{,300}$"):
        layers([subtask("0", chain[-1].id), *chain[1:]])


def test_warnings_name_what_the_author_may_not_expect():
    plan = [
        subtask("A", outputs="src/**"),
        subtask("B", outputs="src/b.py"),
        subtask("C", inputs="src/b.py", checks=[]),
        subtask("D", "A", outputs="src/b.py", checks=[], review="never"),
    ]

    cases = [warning.partition(": ")[2] for warning in warnings(plan)]
    assert cases == ["A and B (src/b.py).", "C reads src/b.py from B.", "C.", "D."]


def test_a_tidy_plan_has_no_warning():
    assert warnings([subtask("A", outputs="src/a"), subtask("B", outputs="src/ab")]) == []


def test_many_cases_make_one_short_warning():
    (warning,) = warnings([subtask(str(n), outputs="same.txt") for n in range(2000)])

    assert warning.endswith("and 1,994 more.")


def test_a_collaboration_gives_each_file_one_owner_in_a_layer():
    def check(**second):
        many = [{"id": n, "brief": "Do it.", "outputs": f"lib/{n}.py"} for n in range(3000)]
        owners = [{"id": "A", "deps": "started", "outputs": "src"}, {"id": "B", "outputs": "src/till.py", **second}]
        plan = parse_plan({"subtasks": [*many, *({"brief": "Do it.", **owner} for owner in owners)]})
        within_strategy(plan, strategy("collaboration"))

    check(deps="A")
    with pytest.raises(TierworkError, match=r"A and B \(src/till.py\) share outputs"):
        check()
