"""The figures by which a team chooses a policy."""

import pytest

from tierwork.routing.comparison import is_too_small, wilson


@pytest.mark.parametrize(
    ("hits", "tries", "interval"), [(81, 263, (0.2553, 0.3662)), (0, 20, (0, 0.1611)), (0, 0, (0, 1))]
)
def test_the_interval_of_a_share_is_wilsons(hits, tries, interval):
    assert wilson(hits, tries) == pytest.approx(interval, abs=1e-4)


@pytest.mark.parametrize(
    ("both", "only_first", "only_second", "too_small"),
    [(0, 5, 0, True), (14, 4, 2, True), (8, 12, 0, False), (10, 0, 0, True), (190, 5, 5, False)],
)
def test_a_sample_is_enough_once_policies_clearly_differ_or_are_clearly_alike(both, only_first, only_second, too_small):
    first = [True] * (both + only_first) + [False] * only_second
    second = [True] * both + [False] * only_first + [True] * only_second

    assert is_too_small([first, second]) is too_small
