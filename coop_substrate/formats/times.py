"""Parse and format durations and times. Nothing here reads a clock."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.time_phrases import CalendarReader, UnclearTime, plain_words, span_in_digits

_UNITS = {
    1: ("s", "sec", "secs", "second", "seconds"),
    60: ("m", "min", "mins", "minute", "minutes"),
    3600: ("h", "hr", "hrs", "hour", "hours"),
    86400: ("d", "day", "days"),
    604800: ("w", "week", "weeks"),
}
UNIT_SECONDS = {spelling: seconds for seconds, spellings in _UNITS.items() for spelling in spellings}
_NUMBER = r"[0-9]+(?:\.[0-9]+)?"
LONGEST = timedelta(days=3650)


def parse_duration(text: str) -> timedelta:
    """Parse `90s`, `15m`, `1h30m`, `2d` or `2 hours`; a bare number is minutes. Raises Refusal."""
    normalised = text.strip().lower()
    if len(normalised) <= 60:
        if re.fullmatch(_NUMBER, normalised):
            normalised += "m"
        if re.fullmatch(rf"(?:{_NUMBER} *[a-z]+ *)+", normalised):
            parts = re.findall(rf"({_NUMBER}) *([a-z]+)", normalised)
            if all(unit in UNIT_SECONDS for _, unit in parts):
                seconds = sum(float(number) * UNIT_SECONDS[unit] for number, unit in parts)
                if 0.001 <= seconds <= LONGEST.total_seconds():
                    return timedelta(seconds=seconds)
    raise Refusal(
        "bad_duration",
        f'"{text[:60]}" is not a duration between nothing and ten years. Write it like 90s, 15m, 1h30m, 2d '
        'or "2 hours"; a bare number is minutes.',
    )


def format_duration(span: timedelta) -> str:
    """Format a duration for people, rounded down: "40 s", "74 min", "3 h 5 min", "2 d 4 h"."""
    seconds = max(0, int(span.total_seconds()))
    if seconds < 60 or (seconds < 120 and seconds % 60):
        return f"{seconds} s"
    if seconds < 7200:
        return f"{seconds // 60} min"
    if seconds < 172800:
        hours, minutes = divmod(seconds // 60, 60)
        return f"{hours} h {minutes} min" if minutes else f"{hours} h"
    days, hours = divmod(seconds // 3600, 24)
    return f"{days} d {hours} h" if hours else f"{days} d"


def iso(moment: datetime) -> str:
    """Format a time as ISO 8601 in UTC, to the millisecond. These strings sort in time order."""
    return moment.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def iso_seconds(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"


def read_iso(text: str, zone: tzinfo = UTC) -> datetime | None:
    """Parse an ISO 8601 time, in `zone` if it gives no offset. Return None if it is not a valid time."""
    try:
        moment = datetime.fromisoformat(text.strip().upper())
        moment = (moment if moment.tzinfo else moment.replace(tzinfo=zone)).astimezone(UTC)
    except (ValueError, OverflowError):
        return None
    return moment if 1970 <= moment.year < 9000 else None


def parse_moment(text: str, now: datetime, zone: tzinfo, *, ahead: bool, in_sentence: bool = False) -> datetime:
    """Parse a time as people type it, in `zone`, and return it in UTC.

    It takes a span ("2h", "in half an hour"), a time of day ("5pm", "17:00 UTC"), a day ("next monday", "jan 5",
    "EOD"), a day with a time, or an ISO time. "by", "at", "on", "before" or "until" may come first. A day alone means
    its end, or its start after "before" or "until".

    Words that fit many moments ("5pm", "friday") mean the next if `ahead`, and else the last. Words that fit one
    ("today 9am") mean that one even if it has passed: `parse_future` refuses those.

    Pass `in_sentence` for words that may not be a time at all. It also refuses what is a time only where one was
    asked for: "5" (minutes), "2 hours" without "in", "in 3d", "sat", and "5:30" without am or pm.

    Raises Refusal, which is an `UnclearTime` if the words name a time but leave a doubt.
    """
    now, typed = now.astimezone(UTC), text.strip()
    stamp = re.sub(r"(?i)^(?:by|at|on|before|until) +", "", typed)
    if "-" in stamp and not re.fullmatch(r"[2-8]\d{3}-\d\d-\d\d", stamp):
        if moment := read_iso(stamp + "T23:59:59.999" if re.fullmatch(r"\d{4}-\d\d-\d\d", stamp) else stamp, zone):
            return moment
    if len(typed) <= 80:
        words = plain_words(typed)
        if span := _read_span(words, ahead=ahead, in_sentence=in_sentence):
            return now + span if ahead else now - span
        if moment := CalendarReader(typed, now, zone, ahead, in_sentence).read(words):
            return moment
    examples = '2h, 5pm, 17:00, "tomorrow 9am", friday' if ahead else '2h, 9am, 17:00, "yesterday 5pm", monday'
    raise Refusal("bad_time", f'"{text[:60]}" is not a time. Write it like {examples}, "jan 5" or 2027-01-31T17:00.')


def _read_span(words: str, *, ahead: bool, in_sentence: bool) -> timedelta | None:
    """Read "2h", "in two hours" or "an hour ago" as a span. Return None for any other words."""
    forms = r"(?:due )?(?:in|within) (?:the next |the (?=hour$))?(.+)|(?:by )?(.+) from now" if ahead else "(.+?) ?ago"
    if marked := re.fullmatch(forms, words):
        words = marked[marked.lastindex or 0]
        if (ahead and re.fullmatch(_NUMBER, words)) or (in_sentence and words in ("2d", "3d")):
            return None
    elif in_sentence or words.isalpha():
        return None
    try:
        return parse_duration(span_in_digits(words))
    except Refusal:
        return None


def parse_future(text: str, now: datetime, zone: tzinfo, *, in_sentence: bool = False) -> datetime:
    """Parse a time that must be still to come, as `parse_moment` does. Raises Refusal if it has passed."""
    moment = parse_moment(text, now, zone, ahead=True, in_sentence=in_sentence)
    if moment <= now:
        read_as = f"{moment.astimezone(zone):%Y-%m-%d %H:%M}"
        raise UnclearTime(text, f"means {read_as}, which has already passed. Give a later time.")
    return moment


def parse_since(text: str, now: datetime, zone: tzinfo) -> datetime:
    """Parse when a period began, such as "12h" or "yesterday 6pm". A day alone means its start. Raises Refusal."""
    words = re.sub(r"(?i)^\s*since\s", "", text)
    try:
        moment = parse_moment(f"until {words}", now, zone, ahead=False)
    except Refusal:
        moment = parse_moment(words, now, zone, ahead=False)
    if moment > now:
        raise UnclearTime(
            text, f"means {moment.astimezone(zone):%Y-%m-%d %H:%M}, which is still to come. Give an earlier time."
        )
    return moment


def parse_wait(text: str, now: datetime, zone: tzinfo) -> datetime:
    """Parse how long to wait, such as "2h" or "until tomorrow 9am", and return when that ends. Raises Refusal.

    "until" may be left out, so "friday" is the start of Friday.
    """
    words = re.sub(r"(?i)^\s*for\s", "", text)
    with suppress(Refusal):
        return parse_future(f"until {words}", now, zone)
    try:
        return parse_future(words, now, zone)
    except UnclearTime:
        raise
    except Refusal:
        raise Refusal(
            "bad_duration",
            f'"{text[:60]}" is not a duration or a time. Write it like 15m, 1h30m, 5pm or "tomorrow 9am".',
        ) from None
