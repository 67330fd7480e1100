import random
from collections import Counter

import pytest

from tierwork.routing.ladder import Ladder, Try


def tries(tier, cost, accepted=0, failed=0, first=True):
    return [Try(tier, False, cost, first)] * failed + [Try(tier, True, cost, first)] * accepted


def starts(ladder):
    return Counter(ladder.start(random.Random(seed)) for seed in range(2000))


def climbs(ladder):
    return Counter(ladder.climb("low", random.Random(seed)) for seed in range(2000))


LOW_IS_HOPELESS = tries("low", 0.5, accepted=2, failed=60) + tries("medium", 0.9, accepted=3, failed=20)


def test_with_nineteen_accepted_attempts_it_neither_skips_nor_explores_nor_caps():
    ladder = Ladder("balanced", LOW_IS_HOPELESS + tries("high", 1, accepted=14))

    assert (set(starts(ladder)), set(climbs(ladder)), ladder.cap("high")) == ({"low"}, {"high"}, None)


def test_from_the_twentieth_it_skips_a_rung_that_does_not_pay_but_still_tries_it_now_and_then():
    chosen = starts(Ladder("balanced", tries("low", 0.5, accepted=5, failed=15) + tries("high", 1, accepted=15)))

    assert chosen["high"] > 1700
    assert chosen["low"] > 0


def test_a_cheap_tier_that_works_stays_the_start():
    history = tries("low", 0.02, accepted=80, failed=20) + tries("high", 1, accepted=20, first=False)

    assert starts(Ladder("balanced", history))["low"] > 1980


@pytest.mark.parametrize(("accepted", "failed", "next_tier"), [(30, 10, "medium"), (10, 30, "high")])
def test_the_middle_rung_is_used_if_it_mends_enough_of_what_low_fails(accepted, failed, next_tier):
    history = tries("medium", 0.5, accepted, failed, first=False) + tries("high", 1, accepted=30, first=False)

    assert climbs(Ladder("balanced", history))[next_tier] > 1900


def test_thorough_climbs_every_rung_with_no_cap_whatever_it_has_seen():
    ladder = Ladder("thorough", LOW_IS_HOPELESS + tries("high", 1, accepted=100))

    assert (set(starts(ladder)), set(climbs(ladder)), ladder.cap("high")) == ({"low"}, {"medium"}, None)


@pytest.mark.parametrize("tier", ["medium", "high"])
def test_the_climb_ends_at_high(tier):
    assert Ladder("balanced", tries("low", 0.1, accepted=50)).climb(tier, random.Random(0)) == "high"


def test_a_cap_leaves_room_above_the_dearest_accepted_attempt_of_its_own_tier():
    ladder = Ladder("balanced", tries("low", 0.3, accepted=99) + tries("low", 0.4, accepted=1) + tries("high", 2, 4))

    assert ladder.cap("low") == pytest.approx(0.5, rel=0.05)
    assert ladder.cap("high") is None


def test_widely_spread_costs_get_more_room():
    even, spread = (tries("low", usual, accepted=99) + tries("low", 1, accepted=1) for usual in (0.9, 0.05))

    assert Ladder("balanced", spread).cap("low") > 1.5 * Ladder("balanced", even).cap("low")


def test_the_top_tier_gives_up_its_outliers_only_when_lower_tiers_add_results():
    top = tries("high", 9, accepted=1) + tries("high", 1, accepted=40)

    assert Ladder("balanced", top).cap("high") > 9
    assert Ladder("balanced", top + tries("low", 0.1, accepted=100)).cap("high") < 2


def test_when_the_work_outgrows_the_cap_it_is_lifted_and_learned_again():
    ladder = Ladder("balanced", tries("low", 0.1, accepted=50))
    for _ in range(2):
        ladder.learn(Try("low", False, ladder.cap("low"), True))
    assert ladder.cap("low") is None

    ladder.learn(Try("low", True, 3, True))
    assert ladder.cap("low") > 3


def test_attempts_that_cost_nothing_set_no_cap():
    ladder = Ladder("balanced", tries("low", 0, accepted=50))

    assert (ladder.cap("low"), set(starts(ladder))) == (None, {"low"})


def test_only_the_latest_thousand_attempts_count():
    recent = tries("low", 0.1, accepted=900) + tries("high", 1, accepted=100, first=False)
    old, new = Ladder("balanced", tries("low", 7, accepted=10, failed=500) + recent), Ladder("balanced", recent)

    assert (old.cap("low"), starts(old)) == (new.cap("low"), starts(new))
