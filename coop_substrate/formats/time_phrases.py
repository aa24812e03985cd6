"""Read the English for a day, a time of day or a span. `times.parse_moment` is the way in.

Each pattern must match the whole text. Date-parsing libraries find a date in "may" or "5", and are slow to import.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import NamedTuple

from coop_substrate.formats.errors import Refusal

WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_WEEKDAY_NUMBERS = {"tues": 1, "weds": 2, "thur": 3, "thurs": 3} | {
    spelling: number for number, name in enumerate(WEEKDAYS) for spelling in (name, name[:3])
}
_MONTH_NUMBERS = {"sept": 9} | {
    spelling: number for number, name in enumerate(_MONTHS, 1) for spelling in (name, name[:3])
}
_DAYS_FROM_TODAY = {"yesterday": -1, "today": 0, "tomorrow": 1, "tmrw": 1, "day after tomorrow": 2}
_COUNTS = {"a": 1, "an": 1, "fifteen": 15, "twenty": 20, "thirty": 30, "forty": 40, "forty-five": 45, "ninety": 90} | {
    word: number
    for number, word in enumerate(
        ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"), 1
    )
}
_DAY = timedelta(days=1)
_END_OF_DAY = timedelta(days=1, milliseconds=-1)
# A date with no year that passed this recently is more likely a slip than a date eleven months off.
_RECENTLY = timedelta(days=31)


class UnclearTime(Refusal):
    """The refusal of words that do name a time, but not one time for certain, such as "tomorrow at 5"."""

    def __init__(self, text: str, why: str) -> None:
        super().__init__("bad_time", f'"{text[:60]}" {why}')


class _PartOfDay(NamedTuple):
    """The hours that a word such as "morning" covers, and the hour that it means after "until" and after "by"."""

    hours: range
    until: int
    by: int


_PARTS_OF_DAY = {
    "morning": _PartOfDay(range(12), until=9, by=9),
    "afternoon": _PartOfDay(range(12, 19), until=12, by=17),
    "evening": _PartOfDay(range(16, 24), until=18, by=21),
    "night": _PartOfDay(range(17, 24), until=18, by=24),
}

# Idioms, and the plainer words that they stand for, applied in this order.
_IDIOMS = (
    (r"(?<![a-z])([ap])\.m\b\.?", r"\1m"),
    (r"(?<=[a-z])\.|[.!]+$|,", " "),
    (r"\s+", " "),
    (r"\b(?:the )?end of (?:the )?(?:day|play)\b", "eod"),
    (r"\b(?:the )?(?:close|end) of business\b", "cob"),
    (r"\beow\b", "end of week"),
    (r"\beom\b", "end of month"),
    (r"\btonight\b", "today night"),
    (r"\blast night\b", "yesterday night"),
    (r"\bthis (morning|afternoon|evening)\b", r"today \1"),
    (r"\bfirst thing (\w+)(?: morning)?$", r"\1 morning"),
)
_LEAD = r"(?:due )?(?:(?P<lead>by|at|on|before|until|till|no later than) )?"
_CLOCK = (
    r"(?P<named>(?:12 )?(?:noon|midnight)|midday|eod|cob)"
    r"|(?P<hour>[0-9]{1,2})(?:(?::|\.(?=.. ?[ap]m))(?P<minute>[0-5][0-9]))?(?: ?(?P<half>[ap]m)|(?P<oclock> o'?clock))?"
)
_ZONE = r"(?: (?P<utc>utc|gmt))?"
_WEEKDAY = "|".join(_WEEKDAY_NUMBERS)
_MONTH = rf"(?P<month>{'|'.join(_MONTH_NUMBERS)})"
_DAY_OF_MONTH = r"(?:the )?(?P<day>[0-9]{1,2})(?:st|nd|rd|th)?"
_YEAR = r"(?: (?P<year>[2-8][0-9]{3}))?"
_DATES = (
    rf"{_MONTH} {_DAY_OF_MONTH}{_YEAR}",
    rf"{_DAY_OF_MONTH} (?:of )?{_MONTH}{_YEAR}",
    r"(?P<year>[2-8][0-9]{3})-(?P<month>[0-9]{2})-(?P<day>[0-9]{2})",
)


def plain_words(text: str) -> str:
    """Lower the case, drop punctuation, and replace idioms such as "tonight" by the words that the patterns know."""
    words = text.strip().lower().replace("\u2019", "'")
    for idiom, plain in _IDIOMS:
        words = re.sub(idiom, plain, words, flags=re.ASCII).strip()
    return words


def span_in_digits(words: str) -> str:
    """Rewrite a span such as "an hour and a half" for `parse_duration`. Other words come back no more valid."""
    if re.fullmatch(r"a (?:sec|second|min|minute)", words):  # These only mean "soon".
        return words
    words = re.sub(r"^(?:a )?quarter (?:of an )?hour$", "15 minutes", words)
    words = re.sub(r"^(?:half an|a half) hour$", "30 minutes", words)
    words = re.sub(r"^(?:a )?couple (?:of )?", "2 ", words)
    words = re.sub(r"^(?:hour|day|week)$", r"1 \g<0>", words)
    words = " ".join(str(_COUNTS.get(word, word)) for word in words.replace("and a half", "+").split())
    words = re.sub(r"^([0-9]+)(?: \+( [a-z]+)|( [a-z]+) \+)$", r"\1.5\2\3", words)
    return re.sub(r"(?<=[a-z]) and (?=[0-9])", " ", words)


def names_a_date(text: str) -> bool:
    """Return whether a typed time holds a date of the calendar, such as "jan 5" or an ISO time."""
    return any(re.search(rf"\b{pattern}", plain_words(text)) for pattern in (*_DATES, "[0-9]{4}-"))


class CalendarReader(NamedTuple):
    """Finds the moment that words such as "friday 3pm" name. `text` is what was typed, for refusals."""

    text: str
    now: datetime
    zone: tzinfo
    ahead: bool
    in_sentence: bool

    @property
    def _today(self) -> date:
        return self.now.astimezone(self.zone).date()

    def read(self, words: str) -> datetime | None:
        """Return the moment in UTC, or None if the words name none. Raises UnclearTime."""
        if not (whole := re.fullmatch(rf"{_LEAD}(?P<rest>.+)", words)):
            return None
        lead, rest = whole["lead"] or "", whole["rest"]
        if self.in_sentence and not lead and re.fullmatch(r"mon|wed|weds|sat|sun|the \w+", rest):
            return None
        means_start = lead in ("before", "until", "till") and "end of" not in rest
        for day_words, clock in self._splits(rest):
            day_words, _, last_word = day_words.rpartition(" ")
            if not (part := _PARTS_OF_DAY.get(last_word)):
                day_words = f"{day_words} {last_word}".strip()
            if not day_words and (part or not clock):
                continue
            if not (days := self._days(day_words.removesuffix(" in the") if part else day_words, clock)):
                continue
            if clock:
                is_hour = bool(day_words and (part or clock["at"] or (lead == "at" and clock.start("hour") == 0)))
                offset = self._time_of_day(clock, part, number_is_hour=is_hour)
            elif part:
                offset = min(timedelta(hours=part.until if means_start else part.by), _END_OF_DAY)
            else:
                offset = timedelta(0) if means_start else _END_OF_DAY
            if offset is not None:
                return self._nearest(days, offset, UTC if clock and clock["utc"] else self.zone)
        return None

    @staticmethod
    def _splits(words: str) -> Iterator[tuple[str, re.Match[str] | None]]:
        """Yield each way to divide the words into a day and a time of day, either of which may be missing."""
        yield words, None
        for pattern in (
            rf"(?:(?P<day>.+?) (?:(?P<at>at|by|before) )?)??(?:{_CLOCK}){_ZONE}",
            rf"(?P<at>)(?:{_CLOCK}){_ZONE} (?:on )?(?P<day>.+)",
        ):
            if clock := re.fullmatch(pattern, words):
                yield clock["day"] or "", clock

    def _time_of_day(self, clock: re.Match[str], part: _PartOfDay | None, *, number_is_hour: bool) -> timedelta | None:
        """Return how far into the day a time is by the wall clock, or None if it is not a time."""
        if named := clock["named"]:
            hours = {"noon": 12, "midday": 12, "cob": 17}.get(named.removeprefix("12 "))
            return timedelta(hours=hours) if hours else _END_OF_DAY
        hour, is_bare = int(clock["hour"]), not (clock["minute"] or clock["half"])
        is_only_a_number = is_bare and not clock["oclock"] and not number_is_hour
        if hour > 23 or is_only_a_number or (clock["half"] and not 1 <= hour <= 12):
            return None
        if clock["half"]:
            hour = hour % 12 + (12 if clock["half"] == "pm" else 0)
        elif part:
            hour += 12 if hour + 12 in part.hours else 0
        elif (is_bare or self.in_sentence) and 1 <= hour <= 6 and not clock["hour"].startswith("0"):
            said = f"{hour}:{clock['minute']}" if clock["minute"] else hour
            raise UnclearTime(self.text, f"could be morning or afternoon. Write {said}am or {said}pm.")
        if part and hour not in part.hours:
            raise UnclearTime(self.text, 'names an hour outside that part of the day. Write it like "tomorrow 1am".')
        return timedelta(hours=hour, minutes=int(clock["minute"] or 0))

    def _days(self, words: str, clock: re.Match[str] | None) -> list[date]:
        """List, in order, the days that the words could mean. Empty if they name no day."""
        today, way = self._today, 1 if self.ahead else -1
        monday = today - today.weekday() * _DAY
        if not words:
            is_today = clock and clock["named"] in ("eod", "cob")
            return [today] if is_today else [today + count * _DAY for count in range(-2, 3)]
        if end := re.fullmatch(r"(?:the )?end of (?:the |this |(next ))?(week|month)", words):
            if not self.ahead:
                return []
            if end[2] == "month":
                return [_first_of_month(today, 2 if end[1] else 1) - _DAY]
            return [monday + (11 if end[1] else 4 if today.weekday() <= 4 else 6) * _DAY]
        words = re.sub(r"^(?:the )?end of |^the (?=day)", "", words)
        if (count := _DAYS_FROM_TODAY.get(words)) is not None:
            return [today + count * _DAY] if count * way >= 0 else []
        words = re.sub(r"^(\w+) (next|this) week$|^(next|this) week (?:on )?(\w+)$", r"\2\3 \1\4", words)
        if named := re.fullmatch(rf"(?:(this|this coming|next|last) )?({_WEEKDAY})", words):
            weekday = _WEEKDAY_NUMBERS[named[2]]
            if named[1] == "next":
                return [monday + (7 + weekday) * _DAY] if self.ahead else []
            if named[1] == "last":
                return [] if self.ahead else [today - ((today.weekday() - weekday) % 7 or 7) * _DAY]
            return [monday + (weekday + 7 * weeks) * _DAY for weeks in (-1, 0, 1)]
        if ordinal := re.fullmatch(r"the ([0-9]{1,2})(?:st|nd|rd|th)", words):
            months = (_first_of_month(today, count) for count in range(-2, 3))
            return _real_dates((month.year, month.month, int(ordinal[1])) for month in months)
        return self._dates(words)

    def _dates(self, words: str) -> list[date]:
        """Return the one day that a date such as "fri jan 5" means, or nothing if the words are not a date."""
        matches = (re.fullmatch(rf"(?:(?P<weekday>{_WEEKDAY}) )?{pattern}", words) for pattern in _DATES)
        if not (match := next(filter(None, matches), None)):
            return []
        today, month = self._today, _MONTH_NUMBERS.get(match["month"]) or int(match["month"])
        years = [int(match["year"])] if match["year"] else range(today.year - 8, today.year + 9)
        if not (days := _real_dates((year, month, int(match["day"])) for year in years)):
            raise UnclearTime(self.text, "is not a day of the calendar. Check the day and the month.")
        if match["year"]:
            day = days[0]
        elif self.ahead:
            day = next(day for day in days if day >= today - _RECENTLY)
        else:
            day = max(day for day in days if day <= today)
        if match["weekday"] and _WEEKDAY_NUMBERS[match["weekday"]] != day.weekday():
            raise UnclearTime(self.text, f"does not fit: {day} is a {WEEKDAYS[day.weekday()].title()}. Give only one.")
        return [day]

    def _nearest(self, days: list[date], offset: timedelta, zone: tzinfo) -> datetime:
        """Return the first moment to come, or the last that has been. Failing that, the closest on the wrong side."""
        moments = [moment for day in days for moment in _moments_on(day, offset, zone)]
        if self.ahead:
            return next((moment for moment in moments if moment > self.now), moments[-1])
        return max((moment for moment in moments if moment <= self.now), default=moments[0])


def _first_of_month(day: date, months_on: int) -> date:
    year, month = divmod(day.year * 12 + day.month - 1 + months_on, 12)
    return date(year, month + 1, 1)


def _real_dates(candidates: Iterator[tuple[int, int, int]]) -> list[date]:
    days = []
    for year, month, day in candidates:
        with suppress(ValueError):
            days.append(date(year, month, day))
    return days


def _moments_on(day: date, offset: timedelta, zone: tzinfo) -> list[datetime]:
    """List when the wall clock shows a time on a day, in UTC: twice if the clocks go back over it.

    A time that the clocks skip is read by the clock before the change, so 02:30 becomes 03:30.
    """
    if offset == _END_OF_DAY:  # Some zones repeat a day's last hour.
        return [datetime.combine(day + _DAY, time(), zone).astimezone(UTC) - (_DAY - _END_OF_DAY)]
    wall = datetime.combine(day, time(), zone) + offset
    first, second = wall.astimezone(UTC), wall.replace(fold=1).astimezone(UTC)
    return [first, second] if second > first else [first]
