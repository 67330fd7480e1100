"""Whether a review is due, and on which tier."""

from dataclasses import replace

import pytest
from test_routes import routed

from tierwork.routing.review_policy import WholeChange, Work, final_review_due, verdict_due

PROVEN = WholeChange(
    subtasks=1,
    proven_by_user_check=True,
    tests_untouched=True,
    red_flags=False,
    all_checks_sound=True,
    verdict_due=False,
)


@pytest.mark.parametrize(
    ("axes", "review", "checked", "tier"),
    [
        ({}, "auto", True, None),
        ({}, "auto", False, "medium"),
        ({}, "never", False, None),
        ({}, "always", True, "medium"),
        ({"category": "refactor"}, "auto", True, "medium"),
        ({"risk": "R2"}, "never", True, "medium"),
        ({"risk": "R3"}, "never", True, "high"),
    ],
)
def test_when_a_verdict_is_due(axes, review, checked, tier):
    assert verdict_due(routed(**axes), Work(review=review, checked=checked)) == tier


@pytest.mark.parametrize(
    ("risk", "work", "tier"),
    [
        ("R3", Work(by_command=True), "high"),
        ("R3", Work(by_command=True, model_planned=False), None),
        ("R1", Work(by_command=True, checked=False), None),
        ("R1", Work(by_command=True, red_flags=lambda: ["a test was deleted"]), "medium"),
        ("R1", Work(review="never", red_flags=lambda: ["a test was deleted"]), "medium"),
        ("R3", Work(passed_on="medium"), "high"),
        ("R3", Work(passed_on="high"), None),
    ],
)
def test_commands_red_flags_and_earlier_verdicts_count_too(risk, work, tier):
    assert verdict_due(routed(risk=risk), work) == tier


@pytest.mark.parametrize(("risk", "checked", "tier"), [("R1", False, None), ("R2", True, None), ("R3", True, "high")])
def test_below_r3_the_final_review_stands_in_for_a_verdict(risk, checked, tier):
    assert verdict_due(routed(risk=risk), Work(checked=checked, final_review_follows=True)) == tier


def test_a_users_check_that_one_clean_change_made_pass_waives_the_final_review():
    assert final_review_due(routed(), PROVEN, "medium") is None


@pytest.mark.parametrize(
    "doubt",
    [
        {"subtasks": 2},
        {"proven_by_user_check": False},
        {"tests_untouched": False},
        {"red_flags": True},
        {"all_checks_sound": False},
        {"verdict_due": True},
        {"goes_beyond_task": True},
    ],
    ids=str,
)
def test_any_doubt_brings_the_final_review_back(doubt):
    assert final_review_due(routed(), replace(PROVEN, **doubt), "medium") == "medium"


@pytest.mark.parametrize(("risk", "tier"), [("R1", "low"), ("R2", "medium"), ("R3", "high")])
def test_the_risk_sets_a_floor_for_the_final_reviewers_tier(risk, tier):
    assert final_review_due(routed(risk=risk), replace(PROVEN, subtasks=2), "low") == tier
