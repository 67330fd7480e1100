from datetime import UTC, datetime

import pytest

from tierwork.orchestrator.reports.spend import _starts


@pytest.mark.parametrize(
    ("period", "parts", "first", "next_one"),
    [
        ("week", 7, "2026-12-25", "2027-01-01"),
        ("quarter", 12, "2026-10-12", "2027-01-04"),
        ("year", 12, "2026-01-01", "2027-01-01"),
    ],
)
def test_a_period_ends_with_the_present_day_week_or_month(period, parts, first, next_one):
    starts = _starts(period, datetime(2026, 12, 31, 23, 59, tzinfo=UTC))

    assert len(starts) == parts + 1
    assert [f"{start:%F}" for start in (starts[0], starts[-1])] == [first, next_one]
