"""Parse five-field cron lines, and find their next time. cronsim says what a line means, as Debian's cron would."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from typing import Any

from cronsim import CronSim, CronSimError

_DAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_FIELDS = (
    ("minute", 0, 59, ()),
    ("hour", 0, 23, ()),
    ("day", 1, 31, ()),
    ("month", 1, 12, _MONTHS),
    ("weekday", 0, 7, _DAYS),
)
_SHORTHANDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}


@dataclass(frozen=True)
class Cron:
    line: str  # As it was typed.
    expression: str  # As cronsim takes it.

    def next_after(self, moment: datetime, zone: tzinfo) -> datetime | None:
        """Return the line's first time after `moment`, in UTC, or None if it has none.

        A line with a set hour and minute runs once when the clocks go back, and as soon as they have gone forward
        over it. A line whose hour or minute starts with `*` runs whenever the clock shows a match.
        """
        times = (time.astimezone(UTC) for time in CronSim(self.expression, moment.astimezone(zone)))
        # Started in an hour's second pass, cronsim can answer with a time in its first.
        return next((time for time in times if time > moment), None)

    def next_times(self, moment: datetime, zone: tzinfo, count: int) -> list[datetime]:
        """List the line's first `count` times after `moment`, or as many as it has."""
        times: list[datetime] = []
        while len(times) < count and (following := self.next_after(times[-1] if times else moment, zone)):
            times.append(following)
        return times

    def trigger(self, zone: tzinfo) -> Any:
        """Build an apscheduler trigger that fires at this line's times."""
        from apscheduler.triggers.base import BaseTrigger

        next_after = self.next_after

        class Trigger(BaseTrigger):  # type: ignore[misc]
            def get_next_fire_time(self, previous_fire_time: datetime | None, now: datetime) -> datetime | None:
                return next_after(previous_fire_time or now, zone)

        return Trigger()


def parse_cron(line: str) -> Cron:
    """Parse a cron line, or a shorthand such as `@daily`. Raises ValueError, naming the bad field."""
    typed = _SHORTHANDS.get(line.strip().lower(), line).lower().split()
    if len(typed) != len(_FIELDS):
        raise ValueError(f'"{line}" is not a cron line. It takes minute, hour, day, month and weekday: "0 9 * * 1-5".')
    expression = " ".join(_numbered_field(text, position) for position, text in enumerate(typed))
    if not _is_valid(expression):
        raise ValueError(f'"{line}" names a day that its months do not have.')
    return Cron(line, expression)


def _numbered_field(text: str, position: int) -> str:
    """Return a field with numbers for its names. Raises ValueError if crontab(5) has no such field."""
    what, lowest, highest, names = _FIELDS[position]
    field = text
    for number, name in enumerate(names, lowest):
        field = field.replace(name, str(number))
    if what == "weekday":  # Stored schedules may end a range on Sunday, as in fri-sun. cronsim wants 7 there.
        field = re.sub(r"(?<=[1-7])-0+\b", "-7", field)
    alone = " ".join(field if index == position else "*" for index in range(len(_FIELDS)))
    if not (re.fullmatch(r"[0-9*,/-]+", field) and _is_valid(alone)):
        raise ValueError(f'"{text}" is not a cron {what}, which runs from {lowest} to {highest}.')
    return field


def _is_valid(expression: str) -> bool:
    try:
        CronSim(expression, datetime.fromtimestamp(0, UTC))
    except (CronSimError, ValueError):
        return False
    return True
