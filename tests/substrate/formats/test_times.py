"""`parse_moment`: what it takes, what it refuses, and what it does when the clocks change."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.time_phrases import UnclearTime
from coop_substrate.formats.times import parse_future, parse_moment

BERLIN = ZoneInfo("Europe/Berlin")
WEDNESDAY = datetime(2026, 12, 30, 14, 0, tzinfo=BERLIN)


def table(text):
    """Turn lines of `RESULT = PHRASE | PHRASE` into (phrase, result) pairs."""
    rows = [line.split(" = ") for line in text.strip().splitlines()]
    return [(phrase, result.strip()) for result, phrases in rows for phrase in phrases.split(" | ")]


def local(text, now=WEDNESDAY, *, ahead=True, **options):
    return f"{parse_moment(text, now, BERLIN, ahead=ahead, **options).astimezone(BERLIN):%Y-%m-%d %H:%M}"


AHEAD = table("""
    2026-12-30 17:00 = 5pm | 5 PM | by 5 p.m. | at 17:00 | 5pm today | COB | this afternoon | 16:00 UTC | before 5pm
    2026-12-30 17:30 = 17:30 | 5:30pm | 5.30 pm | due by 17:30 | no later than 5:30pm | this afternoon at 5:30
    2026-12-30 21:00 = tonight at 9 | 9 tonight | 9pm tonight | this evening
    2026-12-30 23:59 = EOD | by end of day | by the end of the day | tonight | today | midnight | EOD today | wednesday
    2026-12-31 00:00 = 12am | until tomorrow | before thursday | until 2026-12-31
    2026-12-31 09:00 = 9am | tomorrow 9am | tomorrow at 9 | tomorrow at 9:00 | 9am tomorrow | Tomorrow, 9am. | 9 o'clock
    2026-12-31 09:00 = tomorrow morning | first thing tomorrow | until tomorrow 9am | tomorrow by 9am | at 9 tomorrow
    2026-12-31 12:00 = noon | by midday | 12pm | 12 noon | tomorrow at 12 | noon tomorrow
    2026-12-31 23:59 = tomorrow | EOD tomorrow | tomorrow EOD | end of month | by the end of tomorrow | tomorrow night
    2027-01-01 15:00 = friday 3pm | on Friday at 3pm | 3pm on friday | fri 15:00 | friday afternoon at 3
    2027-01-01 23:59 = end of week | EOW | by the end of the week | this friday | the day after tomorrow | by fri
    2027-01-04 23:59 = next monday | by next Monday | monday | monday next week
    2027-01-05 23:59 = jan 5 | by January 5th | 5 jan | on the 5th of January | Tue, Jan. 5 | jan 5, 2027 | by the 5th
    2027-01-05 17:00 = jan 5 5pm | jan 5 at 17:00 | 5pm on 5 jan | 2027-01-05 5pm | by 2027-01-05T17:00
    2027-01-06 09:00 = wednesday 9am
    2027-01-08 23:59 = next friday | end of next week
    2027-05-05 23:59 = may 5
    2028-02-29 23:59 = feb 29
    2026-12-30 16:00 = in 2 hours | in two hours | within 2h | in a couple of hours | 2 hours from now
    2026-12-30 14:30 = in half an hour | in 30 min | in thirty minutes
    2026-12-30 15:00 = in an hour | within the hour | in the next hour
    2026-12-30 15:30 = in an hour and a half | in one and a half hours | in 1 hour and 30 minutes | in 1.5 hours
    2027-01-06 14:00 = in a week | in 7 days
""")


@pytest.mark.parametrize("in_sentence", [False, True])
def test_what_people_type_is_read(in_sentence):
    assert [(text, local(text, in_sentence=in_sentence)) for text, _ in AHEAD] == AHEAD


@pytest.mark.parametrize(
    ("text", "moment"),
    table("""
        2026-12-30 14:05 = 5 | 5m
        2026-12-30 16:00 = 2h | 2 hours
        2027-01-02 14:00 = in 3d
        2026-12-31 05:30 = 5:30 | tomorrow 5:30
        2027-01-02 23:59 = sat
    """),
)
def test_some_words_are_a_time_only_where_one_was_asked_for(text, moment):
    assert local(text) == moment
    with pytest.raises(Refusal):
        local(text, in_sentence=True)


def test_looking_back_finds_the_last_such_moment():
    expected = table("""
        2026-12-30 12:00 = 2h | 2h ago | two hours ago | 120 | noon | today 12:00
        2026-12-29 17:00 = 5pm | 17:00 | yesterday 5pm | tuesday at 5pm
        2026-12-28 23:59 = monday | last monday | dec 28 | 2026-12-28
        2026-12-23 23:59 = last wednesday
        2026-01-05 23:59 = jan 5
    """)
    assert [(text, local(text, ahead=False)) for text, _ in expected] == expected


@pytest.mark.parametrize(
    "text",
    [
        *("", "in the repo", "may", "in may", "march", "by 5", "at 5", "in 5", "on 5", "in 2027", "by", "by hand"),
        *("in a second", "in a minute", "in 10 miles", "in a few hours", "in the morning", "morning", "next week"),
        *("day", "soon", "13pm", "0am", "25:00", "9:75", "5pm EST", "1/5", "friday 5", "5 friday", "at 5.30"),
        *("tomorrow and friday", "5pm or so", "yesterday", "2h ago", "last monday", "the 32nd", "in \uff15 hours"),
    ],
)
def test_words_that_are_not_a_time_are_refused(text):
    with pytest.raises(Refusal, match="is not a time") as refused:
        local(text)
    assert refused.value.code == "bad_time"


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("tomorrow at 5", "Write 5am or 5pm"),
        ("monday jan 5", "2027-01-05 is a Tuesday"),
        ("feb 30", "not a day of the calendar"),
        ("tonight at 1am", "outside that part of the day"),
        ("today 9am", "means 2026-12-30 09:00, which has already passed"),
        ("this morning", "already passed"),
        ("dec 28", "means 2026-12-28 23:59, which has already passed"),
        ("2020-01-01", "already passed"),
    ],
)
def test_a_doubtful_or_past_time_is_refused_with_the_reason(text, advice):
    with pytest.raises(UnclearTime, match=advice):
        parse_future(text, WEDNESDAY, BERLIN)


def test_at_the_weekend_the_week_ends_on_sunday():
    assert local("end of week", datetime(2027, 1, 2, 10, tzinfo=BERLIN)) == "2027-01-03 23:59"


@pytest.mark.parametrize(
    ("zone", "now", "text", "moment"),
    [
        ("America/New_York", "2027-03-13T12:00-05:00", "tomorrow 9am", "2027-03-14T09:00-04:00"),
        ("America/New_York", "2027-03-14T01:00-05:00", "in 2 hours", "2027-03-14T04:00-04:00"),
        ("America/New_York", "2027-03-14T01:00-05:00", "2:30am", "2027-03-14T03:30-04:00"),
        ("America/New_York", "2027-11-06T18:00-04:00", "5pm", "2027-11-07T17:00-05:00"),
        ("America/New_York", "2027-11-07T01:00-04:00", "1:30am", "2027-11-07T01:30-04:00"),
        ("America/New_York", "2027-11-07T01:45-04:00", "1:30am", "2027-11-07T01:30-05:00"),
        ("America/New_York", "2027-11-07T01:10-05:00", "today 1:30am", "2027-11-07T01:30-05:00"),
        ("Australia/Sydney", "2027-10-02T12:00+10:00", "next monday 9am", "2027-10-04T09:00+11:00"),
        ("Australia/Sydney", "2027-04-04T02:45+11:00", "in half an hour", "2027-04-04T02:15+10:00"),
        ("America/Santiago", "2027-04-03T12:00-03:00", "EOD", "2027-04-03T23:59:59.999-04:00"),
        ("America/Santiago", "2027-09-04T12:00-04:00", "until tomorrow", "2027-09-05T01:00-03:00"),
    ],
)
def test_a_change_of_the_clocks_is_allowed_for(zone, now, text, moment):
    now = datetime.fromisoformat(now).astimezone(ZoneInfo(zone))
    assert parse_moment(text, now, ZoneInfo(zone), ahead=True) == datetime.fromisoformat(moment)


WORDS = sorted({word for text, _ in AHEAD for word in text.split()} | {"0", "31", "99", "8999", "9999-12-31", "ago"})


@pytest.mark.slow
@settings(max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(WORDS), max_size=5).map(" ".join), st.booleans())
def test_any_mix_of_its_words_gives_a_moment_in_utc_or_a_refusal(text, ahead):
    try:
        assert parse_moment(text, WEDNESDAY, BERLIN, ahead=ahead).tzinfo is UTC
    except Refusal as refusal:
        assert refusal.code == "bad_time"
