"""Calculate quiet hours in the owner's local time. Pure."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta, tzinfo


@dataclass(frozen=True)
class QuietHours:
    start: time
    end: time

    @classmethod
    def parse(cls, text: str) -> "QuietHours":
        """Parse a range such as "23:00-07:00". Raises ValueError."""
        clock = r"\s*([01]?[0-9]|2[0-4]):([0-5][0-9])\s*"
        if match := re.fullmatch(rf"{clock}(?:-|\u2013|to){clock}", text):
            start, end = (time(int(match[hour]) % 24, int(match[hour + 1])) for hour in (1, 3))
            if start != end:
                return cls(start, end)
        raise ValueError(f'"{text}" should be two different times of day, such as "23:00-07:00".')

    def periods(self, since: datetime, until: datetime, zone: tzinfo) -> Iterator[tuple[datetime, datetime]]:
        """Yield the start and end of each quiet period between two times. Some may lie just outside.

        They are in UTC, so that a night on which the clocks change has its true length.
        """
        day = since.astimezone(zone).date() - timedelta(days=2)
        while day <= until.astimezone(zone).date():
            last_day = day + timedelta(days=self.end < self.start)
            yield (
                datetime.combine(day, self.start, zone).astimezone(UTC),
                datetime.combine(last_day, self.end, zone).astimezone(UTC),
            )
            day += timedelta(days=1)

    def covers(self, moment: datetime, zone: tzinfo) -> bool:
        return any(start <= moment < end for start, end in self.periods(moment, moment, zone))

    def last_end(self, moment: datetime, zone: tzinfo) -> datetime:
        return max(end for _, end in self.periods(moment, moment, zone) if end <= moment)

    def waking_time(self, since: datetime, until: datetime, zone: tzinfo) -> timedelta:
        """Return how much of the time between two moments is outside quiet hours."""
        overlaps = (min(end, until) - max(start, since) for start, end in self.periods(since, until, zone))
        return until - since - sum((overlap for overlap in overlaps if overlap > timedelta(0)), timedelta(0))
