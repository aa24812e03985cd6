"""Parse and format durations and times. Nothing here reads a clock."""

import re
from datetime import UTC, datetime, time, timedelta, tzinfo

from coop_substrate.formats.errors import Refusal

_UNITS = {
    1: ("s", "sec", "secs", "second", "seconds"),
    60: ("m", "min", "mins", "minute", "minutes"),
    3600: ("h", "hr", "hrs", "hour", "hours"),
    86400: ("d", "day", "days"),
    604800: ("w", "week", "weeks"),
}
UNIT_SECONDS = {spelling: seconds for seconds, spellings in _UNITS.items() for spelling in spellings}
_NUMBER = r"[0-9]+(?:\.[0-9]+)?"
_CLOCK = r"(?:[01]?[0-9]|2[0-3]):[0-5][0-9]"
DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday", "today", "tomorrow")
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


def _on_day(day: str, clock: str | None, now: datetime) -> datetime:
    """Resolve a day's name and an optional time of day. A weekday is the next on which that time is still to come."""
    at = time.fromisoformat(clock.zfill(5)) if clock else time(23, 59, 59, 999_000)
    today = datetime.combine(now.date(), at, now.tzinfo)
    if day in ("today", "tomorrow"):
        return today + timedelta(days=day == "tomorrow")
    days = (DAYS.index(day) - now.weekday()) % 7
    return today + timedelta(days=days if days or today > now else 7)


def parse_moment(text: str, now: datetime, zone: tzinfo, *, ahead: bool) -> datetime:
    """Parse a duration from `now`, a time of day, or an ISO time. The first two count forwards if `ahead`.

    If `ahead`, a day may be named, as in "tomorrow" or "friday 17:00". A day or a date alone means its end.
    """
    if ahead and (named_day := re.fullmatch(rf"({'|'.join(DAYS)})(?: ({_CLOCK}))?", text.strip().lower())):
        return _on_day(named_day[1], named_day[2], now.astimezone(zone)).astimezone(UTC)
    if re.fullmatch(_CLOCK, text.strip()):
        hour, minute = map(int, text.split(":"))
        moment = datetime.combine(now.astimezone(zone).date(), time(hour, minute), zone)
        if (moment > now) != ahead:
            moment += timedelta(days=1 if ahead else -1)
        return moment.astimezone(UTC)
    if re.fullmatch(r"\d{4}-\d\d-\d\d", text.strip()):
        text = text.strip() + "T23:59:59.999"
    if "-" in text and (named := read_iso(text, zone)):
        return named
    try:
        span = parse_duration(text if ahead else text.strip().removesuffix("ago"))
    except Refusal:
        raise Refusal(
            "bad_time",
            f'"{text[:60]}" is not a time. Write a duration (2h), a time of day (17:00) '
            "or a date and time (2027-01-31T17:00).",
        ) from None
    return now + span if ahead else now - span
