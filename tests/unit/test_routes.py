"""From a profile to a route, and how a route rises."""

from typing import get_args

import pytest

from tierwork.orchestrator.plans.schema import Plan
from tierwork.orchestrator.plans.validation import rate_plan
from tierwork.routing.risk import rate_text
from tierwork.routing.roles import find_role
from tierwork.routing.route import Profile, decide, reroute_for_paths
from tierwork.routing.strategies import Category, strategy


def routed(task="Tidy the shop", flag=None, mode=None, **axes):
    profile = Profile.model_validate({"category": "simple", "risk": "R1", "confidence": 0.95, **axes})
    return decide(profile, rate_text(task), flag, mode)


@pytest.mark.parametrize("category", get_args(Category))
def test_a_confident_profile_with_no_other_axis_keeps_its_category(category):
    route = routed(category=category)

    assert (route.category, route.strategy_version) == (category, strategy(category).version)
    assert all(find_role(name).family == "reviewer" for name in route.strategy.reviewers)


@pytest.mark.parametrize(
    ("axes", "category"),
    [
        ({"category": "unknown"}, "spec_driven"),
        ({"category": "mixed"}, "medium_change"),
        ({"category": "needs_spec"}, "spec_driven"),
        ({"confidence": 0.4}, "spec_driven"),
        ({"ambiguity": "high"}, "spec_driven"),
        ({"scope": "system"}, "medium_change"),
        ({"collaboration": True}, "collaboration"),
        ({"confidence": 0.7, "alternatives": ["refactor"]}, "refactor"),
        ({"confidence": 0.95, "alternatives": ["refactor"]}, "simple"),
        ({"confidence": 0.7, "alternatives": ["research"]}, "simple"),
        ({"category": "architecture", "confidence": 0.7, "alternatives": ["simple"]}, "architecture"),
        ({"category": "research", "scope": "system"}, "research"),
        ({"scope": "file", "ambiguity": "low", "novelty": "low", "collaboration": False}, "simple"),
    ],
)
def test_doubt_makes_the_route_heavier_and_never_lighter(axes, category):
    assert routed(**axes).category == category


def test_flags_override_the_model_but_not_the_floor():
    assert routed(flag="simple", category="unknown").category == "simple"
    assert routed(mode="quick", category="spec_driven").mode == "quick"

    risky = routed("Switch password hashing to Argon2", flag="simple", mode="quick")
    assert (risky.risk, risky.mode, risky.strategy.plans) == ("R3", "normal", True)


def test_the_risk_is_the_highest_of_the_model_and_the_rules():
    assert routed(risk="R2").risk == "R2"
    assert routed(reversibility="impossible").needs_person
    assert routed("Email all customers about the new prices", risk="R0").needs_person


@pytest.mark.parametrize(
    ("category", "paths", "fixed", "risen"),
    [
        ("simple", ["a.py"], False, ("simple", "R1")),
        ("simple", [f"{n}.py" for n in range(6)], False, ("medium_change", "R1")),
        ("simple", ["pyproject.toml"], False, ("medium_change", "R2")),
        ("medium_change", ["db/migrations/2.sql"], False, ("spec_driven", "R3")),
        ("medium_change", ["db/migrations/2.sql"], True, ("medium_change", "R3")),
    ],
)
def test_wider_or_riskier_changes_raise_the_route_but_not_the_mode(category, paths, fixed, risen):
    route = reroute_for_paths(routed(category=category), paths, fixed_strategy=fixed)

    assert (route.category, route.risk, route.mode) == (*risen, "quick")
    assert reroute_for_paths(route, ["a.py"], fixed_strategy=fixed) == route


@pytest.mark.parametrize(
    ("subtask", "level"),
    [
        ({"role": "analyst", "run": "terraform destroy -auto-approve"}, "R4"),
        ({"role": "qa-tester", "brief": "Drop the customers table in the production database"}, "R4"),
        ({"role": "qa-tester", "brief": "Try the login and the payment page"}, "R0"),
        ({"role": "analyst", "brief": "Drop the customers table in the production database"}, "R0"),
    ],
)
def test_a_plan_that_changes_no_file_still_needs_a_person_for_what_its_commands_do(subtask, level):
    assert rate_plan(Plan(subtasks=[{"id": "A", **subtask}]), by_person=True).level == level


@pytest.mark.parametrize(
    ("axes", "planned"),
    [
        ({"scope": "module", "novelty": "high"}, False),
        ({"splits": True}, True),
        ({"category": "medium_change"}, True),
        ({"category": "medium_change", "splits": False}, False),
        ({"category": "refactor", "splits": False}, False),
        ({"category": "new", "scope": "module"}, False),
        ({"category": "new", "scope": "system"}, True),
        ({"category": "research"}, False),
        ({"category": "research", "splits": True}, True),
        ({"category": "research", "flag": "research"}, True),
        ({"category": "mixed", "splits": False}, True),
        ({"category": "medium_change", "splits": False, "risk": "R3"}, True),
    ],
)
def test_only_work_that_splits_or_needs_a_specification_is_planned(axes, planned):
    assert routed(**axes).needs_planner == planned
