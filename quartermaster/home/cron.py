"""Parse standard five-field cron lines. apscheduler's own parser counts Monday as 0, so it is given day names."""

import re
from dataclasses import dataclass
from datetime import tzinfo
from typing import Any

_DAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_FIELDS = (
    ("minute", 0, 59, ()),
    ("hour", 0, 23, ()),
    ("day", 1, 31, ()),
    ("month", 1, 12, _MONTHS),
    ("weekday", 0, 7, _DAYS),
)
_SHORTHANDS = {"@hourly": "0 * * * *", "@daily": "0 0 * * *", "@weekly": "0 0 * * 0", "@monthly": "0 0 1 * *"}


@dataclass(frozen=True)
class Cron:
    line: str
    values: tuple[tuple[int, ...], ...]
    either_day: bool  # With both day fields given, cron runs on a match of either.

    def trigger(self, zone: tzinfo) -> Any:
        """Build the apscheduler trigger for this line in a timezone."""
        from apscheduler.triggers.combining import OrTrigger
        from apscheduler.triggers.cron import CronTrigger

        minute, hour, day, month = (",".join(map(str, values)) for values in self.values[:4])
        weekday = ",".join(dict.fromkeys(_DAYS[number % 7] for number in self.values[4]))
        shared = {"minute": minute, "hour": hour, "month": month, "timezone": zone}
        if self.either_day:
            return OrTrigger([CronTrigger(day=day, **shared), CronTrigger(day_of_week=weekday, **shared)])
        return CronTrigger(day=day, day_of_week=weekday, **shared)


def parse_cron(line: str) -> Cron:
    """Parse a cron line, or a shorthand such as `@daily`. Raises ValueError, naming the bad field."""
    fields = _SHORTHANDS.get(line.strip().lower(), line).lower().split()
    if len(fields) != len(_FIELDS):
        raise ValueError(f'"{line}" is not a cron line. It takes minute, hour, day, month and weekday: "0 9 * * 1-5".')
    values = tuple(_expand_field(text, *field) for text, field in zip(fields, _FIELDS, strict=True))
    cron = Cron(line, values, not fields[2].startswith("*") and not fields[4].startswith("*"))
    longest_month = max(29 if month == 2 else 30 if month in (4, 6, 9, 11) else 31 for month in values[3])
    if values[2][0] > longest_month:
        raise ValueError(f'"{line}" names a day that its months do not have.')
    return cron


def _expand_field(text: str, what: str, lowest: int, highest: int, names: tuple[str, ...]) -> tuple[int, ...]:
    numbered = text
    for number, name in enumerate(names, lowest):
        numbered = numbered.replace(name, str(number))
    values: set[int] = set()
    for part in numbered.split(","):
        match = re.fullmatch(r"(?:\*|([0-9]{1,2})(?:-([0-9]{1,2}))?)(?:/([1-9][0-9]?))?", part)
        first = int(match[1] or lowest) if match else -1
        last = int(match[2] or (first if match[1] and not match[3] else highest)) if match else -1
        if what == "weekday" and last == 0 < first:
            last = 7
        if not match or not lowest <= first <= last <= highest:
            raise ValueError(f'"{text}" is not a cron {what}, which runs from {lowest} to {highest}.')
        values.update(range(first, last + 1, int(match[3] or 1)))
    return tuple(sorted(values))
