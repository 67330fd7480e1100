import json
import math
import random
from pathlib import Path
from statistics import NormalDist

import pytest

from tierwork.config.errors import TierworkError
from tierwork.config.schema import TIERS
from tierwork.routing.evaluation import Review, evaluate_ladder, evaluate_routes, read_labelled


def line(*outcomes):
    """An outcome is whether it solved the task, its cost, and perhaps its calls."""
    named = (dict(zip(("solved", "cost_usd", "calls"), outcome, strict=False)) for outcome in outcomes)
    return json.dumps(dict(zip(TIERS, named, strict=True))) + "\n"


def outcomes(rates, mean_costs, spread=0.5):
    """500 made-up tasks. A hard one tends to be hard, and dear, on every tier."""
    rng, text = random.Random(7), ""
    for _ in range(500):
        hardness = rng.gauss()
        size = 0.5 * hardness + 0.87 * rng.gauss()
        solved = [NormalDist().cdf(0.9 * hardness + 0.44 * rng.gauss()) < rate for rate in rates]
        costs = [mean * math.exp(spread * (0.8 * size + 0.6 * rng.gauss()) - spread**2 / 2) for mean in mean_costs]
        text += line(*zip(solved, costs, strict=True))
    return text


def policies(text, **options):
    return {row["name"]: (row["solved"], row["cost_usd"]) for row in evaluate_ladder(text, "runs.jsonl", **options)}


@pytest.mark.parametrize(
    ("world", "most"),
    [
        pytest.param(((0.3, 0.55, 0.8), (0.4, 0.7, 0.6)), 1.05, id="high alone is cheapest"),
        pytest.param(((0.55, 0.7, 0.8), (0.4, 0.6, 0.55)), 1.05, id="high alone is just cheapest"),
        pytest.param(((0.75, 0.77, 0.8), (0.05, 0.5, 1)), 0.45, id="low is nearly as good"),
        pytest.param(((0.25, 0.77, 0.8), (0.2, 0.3, 1)), 0.7, id="medium is best"),
        pytest.param(((0.6, 0.7, 0.8), (0.25, 0.6, 0.8), 1.3), 0.9, id="heavy tails"),
    ],
)
def test_balanced_solves_about_as_many_as_high_alone_at_a_fitting_cost(world, most):
    rows = policies(outcomes(*world))
    solved, cost = rows["balanced"][0] - rows["high"][0], rows["balanced"][1] / rows["high"][1]
    print(f"{solved * 100:+.1f} points at {cost:.2f} of the cost of high")

    assert solved >= -0.015
    assert cost <= most


def test_the_ladder_makes_the_same_choices_when_everything_costs_a_hundred_times_more():
    solved, cost = policies(outcomes((0.6, 0.7, 0.8), (0.3, 0.6, 0.8)))["balanced"]

    assert policies(outcomes((0.6, 0.7, 0.8), (30, 60, 80)))["balanced"] == pytest.approx((solved, cost * 100))


def test_each_policy_pays_for_just_the_attempts_that_it_makes():
    text = line((True, 1), (True, 2), (True, 4)) + "\n" + line((False, 1), (True, 2), (False, 4))

    assert policies(text) == {
        "low": (0.5, 1),
        "medium": (1, 2),
        "high": (0.5, 4),
        "thorough": (1, 2),
        "balanced": (0.5, 3),
    }


def test_an_attempt_that_would_pass_its_cap_fails_at_the_cap():
    rows = policies(line((True, 1), (False, 9), (False, 9)) * 199 + line((True, 1000), (False, 9), (False, 9)))

    assert rows["balanced"][0] < rows["low"][0]
    assert rows["balanced"][1] < rows["low"][1] / 2


@pytest.mark.parametrize("false_accept", [0, 1])
def test_an_attempt_past_its_turn_limit_fails_there_however_weak_the_checks_are(false_accept):
    text = line((True, 1, 40), (True, 2, 20), (True, 4))

    assert policies(text, max_turns={"low": 10, "medium": 20, "high": 1}, false_accept=false_accept) == {
        "low": (0, 0.25),
        "medium": (1, 2),
        "high": (1, 4),
        "thorough": (1, 2.25),
        "balanced": (1, 4.25),
    }


@pytest.mark.parametrize("false_accept", [0, 0.3, 1])
def test_a_wrong_result_that_passes_the_checks_ends_the_climb_and_is_not_solved(false_accept):
    rows = policies(line((False, 1), (True, 2), (True, 4)) * 50, false_accept=false_accept)

    climbed = 1 - false_accept
    assert rows["thorough"] == pytest.approx((climbed, 1 + 2 * climbed), abs=0.05)
    assert (rows["low"], rows["high"]) == ((0, 1), (1, 4))


@pytest.mark.parametrize(
    ("bad", "fault"),
    [
        ("{oops", "Line 2 is not JSON"),
        ("[1]", "Line 2: "),
        ('{"low": {"solved": true, "cost_usd": 1}}', "Line 2: medium: Field required"),
        (line((True, -1), (True, 1), (True, 1)), "Line 2: low.cost_usd"),
        (line((True, 1, -1), (True, 1), (True, 1)), "Line 2: low.calls"),
        (line((True, 1), (True, math.nan), (True, 1)), "Line 2: medium.cost_usd"),
        (line((True, 1), (True, 1), ("perhaps", 1)), "Line 2: high.solved"),
    ],
)
def test_a_bad_line_is_named(bad, fault):
    with pytest.raises(TierworkError, match=fault):
        evaluate_ladder(line((True, 1), (True, 1), (True, 1)) + bad, "runs.jsonl")


def test_an_empty_file_is_refused():
    with pytest.raises(TierworkError, match="no tasks"):
        evaluate_ladder("\n\n", "runs.jsonl")


def test_routes_are_scored_by_category_by_open_answer_and_by_confidence():
    scores = evaluate_routes(
        [("simple", "simple", 1), ("simple", "mixed", 0.9), ("unknown", "needs_spec", 0.5), ("mixed", "simple", 0.5)]
    )

    assert scores["confusion"] == {
        "simple": {"simple": 1, "mixed": 1},
        "unknown": {"needs_spec": 1},
        "mixed": {"simple": 1},
    }
    assert (scores["accuracy"], scores["open_set_accuracy"], scores["false_open_rate"]) == (0.25, 0.5, 0.5)
    assert scores["calibration"] == [
        {"tasks": 2, "confidence": 0.5, "accuracy": 0},
        {"tasks": 2, "confidence": 0.95, "accuracy": 0.5},
    ]
    assert scores["calibration_error"] == pytest.approx(0.475)


def test_too_light_a_route_costs_more_than_too_heavy_a_one():
    light, heavy = evaluate_routes([("refactor", "simple", 1)]), evaluate_routes([("simple", "refactor", 1)])

    assert (light["cost_weighted_error"], heavy["cost_weighted_error"]) == (3, 1)
    assert light["open_set_accuracy"] is None


def test_the_example_set_covers_every_category_and_open_answer():
    tasks = read_labelled((Path(__file__).parents[2] / "examples/routes.jsonl").read_text("utf-8"), "routes.jsonl")

    assert len({category for _, category in tasks}) == 12


def test_a_label_that_is_no_category_is_named():
    with pytest.raises(TierworkError, match=r"routes.jsonl: Line 1: category: .*'simple'.*not 'easy'.* such as {"):
        read_labelled('{"task": "Greet", "category": "Easy"}', "routes.jsonl")


RIGHT, WRONG = line((True, 1), (True, 10), (True, 100)), line((False, 1), (False, 10), (True, 100))


@pytest.mark.parametrize(
    ("text", "false_accept", "review", "expected"),
    [
        pytest.param(RIGHT, 0, {}, (1, 1 + 5), id="a right result is reviewed once"),
        pytest.param(WRONG, 0, {}, (1, 1 + 0.25 + 100 + 5), id="what fails the checks is not reviewed"),
        pytest.param(WRONG, 1, {}, (1, 1 + 0.25 + 100 + 3 * 5), id="a fix, then a higher tier"),
        pytest.param(WRONG, 1, {"false_pass": 1}, (0, 1 + 5), id="a wrong result gets through"),
        pytest.param(WRONG, 1, {"max_fix_rounds": 0}, (0, 1 + 5), id="no fix round"),
        pytest.param(RIGHT, 0, {"false_fail": 1}, (0, 1.25 + 125 + 4 * 5), id="right work that never passes"),
        pytest.param(line((True, 2, 20), (True, 10), (True, 100)), 1, {}, (1, 1 + 100 + 5), id="out of turns"),
    ],
)
def test_a_review_and_its_fix_rounds_are_paid_for(text, false_accept, review, expected):
    assumed = Review(**{"cost_usd": 5, "false_pass": 0, "false_fail": 0, "profile_usd": 0.5} | review)

    rows = policies(text, max_turns=dict.fromkeys(TIERS, 10), false_accept=false_accept, review=assumed)

    assert rows["balanced"] == pytest.approx((expected[0], expected[1] + 0.5))
    assert rows["high_unreviewed"] == (1, 100)


def test_a_tier_alone_keeps_its_fix_rounds_on_that_tier():
    assumed = Review(cost_usd=5, false_pass=0, profile_usd=0)

    assert policies(WRONG, false_accept=1, review=assumed)["low"] == pytest.approx((0, 1 + 3 * 0.25 + 4 * 5))
