from datetime import UTC, datetime

import pytest

from quartermaster.home.cron import parse_cron


@pytest.mark.parametrize(
    ("line", "day"),
    [
        ("0 9 * * 1-5", 9),
        ("0 9 * * 0", 8),
        ("0 9 * * 7", 8),
        ("0 9 * * fri-sun", 7),
        ("0 9 20 * tue", 10),
        ("@monthly", 1),
    ],
)
def test_cron_lines_count_days_as_cron_does(line, day):
    saturday = datetime(2026, 3, 7, tzinfo=UTC)
    assert parse_cron(line).trigger(UTC).get_next_fire_time(None, saturday).day == day
