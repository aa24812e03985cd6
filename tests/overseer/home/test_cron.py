from datetime import UTC, datetime
from zoneinfo import ZoneInfo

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
        ("0 9 * * 6-0", 7),
        ("0 9 */2 * tue", 17),
        ("0 9 31 feb tue", 2),
        ("@monthly", 1),
        ("@yearly", 1),
    ],
)
def test_cron_lines_count_days_as_cron_does(line, day):
    saturday = datetime(2026, 3, 7, tzinfo=UTC)
    assert parse_cron(line).next_after(saturday, UTC).day == day


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("60 * * * *", '"60" is not a cron minute'),
        ("*/0 * * * *", "not a cron minute"),
        ("0 9 L * *", "not a cron day"),
        ("0 9 * * 5-2", "not a cron weekday"),
        ("0 0 9 * * *", "not a cron line"),
        ("@reboot", "not a cron line"),
        ("0 9 30 feb *", "a day that its months do not have"),
    ],
)
def test_a_bad_line_is_refused_by_its_field(line, reason):
    with pytest.raises(ValueError, match=reason):
        parse_cron(line)


def test_the_daemons_trigger_steps_through_the_repeated_hour_once():
    trigger = parse_cron("30 1 * * *").trigger(ZoneInfo("America/New_York"))
    evening = datetime(2027, 11, 7, tzinfo=UTC)
    first = trigger.get_next_fire_time(None, evening)
    assert first == datetime(2027, 11, 7, 5, 30, tzinfo=UTC)
    assert trigger.get_next_fire_time(first, first) == datetime(2027, 11, 8, 6, 30, tzinfo=UTC)


def test_the_next_time_from_inside_a_repeated_hour_is_not_in_the_past():
    second_pass = datetime(2027, 11, 7, 6, 10, tzinfo=UTC)  # 01:10 in New York, for the second time.
    following = parse_cron("30 1 * * *").next_after(second_pass, ZoneInfo("America/New_York"))
    assert following == datetime(2027, 11, 8, 6, 30, tzinfo=UTC)
