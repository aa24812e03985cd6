import time
from datetime import datetime

import pytest

from coop_substrate.runtimes.limits import limit_reset

NOW = datetime.fromisoformat("2026-10-29T12:00:00Z")  # A Thursday. New York's clocks go back on Sunday.
CLAUDE = "You've hit your session limit · resets "
CODEX = "You've hit your usage limit. Upgrade to Pro (https://chatgpt.com/explore/pro), or try again "


@pytest.fixture(autouse=True)
def machine_in_new_york():
    with pytest.MonkeyPatch.context() as patched:
        patched.setenv("TZ", "America/New_York")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize(
    ("message", "reset"),
    [
        (CLAUDE + "4:10am (America/Sao_Paulo)", "10-30T07:10"),
        (CLAUDE + "8pm (UTC)", "10-29T20:00"),
        (CLAUDE + "8pm (Etc/GMT+3) · /upgrade for more", "10-29T23:00"),
        (CLAUDE + "8pm", "10-30T00:00"),
        (CLAUDE + "in 45m", "10-29T12:45"),
        ("You've hit your weekly limit · resets Nov 2, 9am (Europe/Berlin)", "11-02T08:00"),
        ("You've hit your Opus limit · resets Nov 2 at 9:30am (Asia/Tokyo)", "11-02T00:30"),
        ("You've hit your limit · resets Mon 12:00am", "11-02T05:00"),
        ("You're out of extra usage · resets Nov 1 (UTC)", "11-01T00:00"),
        ("5-hour limit reached ∙ resets 3pm", "10-29T19:00"),
        ("Claude usage limit reached. Your limit will reset at 3 p.m. (Europe/London).", "10-29T15:00"),
        ("Claude AI usage limit reached|1793286000", "10-29T15:00"),
        (CODEX + "at 3:45 PM.", "10-29T19:46"),
        (CODEX + "at 12:05 AM.", "10-30T04:06"),
        (CODEX + "at Nov 2nd, 2026 7:02 PM.", "11-03T00:03"),
        (CODEX + "in 2 days 3 hours 5 minutes.", "10-31T15:05"),
        (CODEX + "in less than a minute.", "10-29T12:01"),
        ("You\u2019ve hit your usage limit for gpt-5. Switch models now, or try again at 9:00 AM.", "10-29T13:01"),
    ],
)
def test_a_usage_limit_gives_its_reset(message, reset):
    assert limit_reset(message, NOW) == datetime.fromisoformat(f"2026-{reset}Z")


def test_a_reset_that_is_running_late_is_tried_in_a_minute_and_not_tomorrow():
    assert limit_reset(CLAUDE + "11:58am (UTC)", NOW) == datetime.fromisoformat("2026-10-29T12:01Z")


@pytest.mark.parametrize(
    "message",
    [
        "",
        "Rate limit reached for gpt-5 on tokens per min. Please try again in 20s.",
        "API Error: 529 Overloaded. Try again in 5 minutes.",
        "You've hit your rate limit. Try again in 5 minutes.",
        "You've hit your fast limit · resets in 20m",
        "Context limit reached · resets 8pm",
        f'The test expected "{CLAUDE}8pm (UTC)".',
        "You've hit your monthly spend limit.",
        CODEX + "later.",
        CODEX + "at Feb 30th, 2027 7:02 PM.",
        CODEX + "at Oct 1st, 2026 7:02 PM.",
        CODEX + "in 99999999 days.",
        CLAUDE + "25pm (UTC)",
        CLAUDE + "8pm (Mars/Olympus)",
        CLAUDE + "8pm (America)",
        CLAUDE + "8pm (/etc/passwd)",
        pytest.param(CLAUDE + "resets " * 100_000, id="endless"),
    ],
)
def test_nothing_else_gives_a_time(message):
    assert limit_reset(message, NOW) is None
