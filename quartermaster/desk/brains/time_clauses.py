"""Find the times in a request: a deadline, a later start, or a repetition. `parse_moment` says what is a time."""

import re
from datetime import UTC, datetime
from typing import NamedTuple

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.time_phrases import WEEKDAYS, UnclearTime
from coop_substrate.formats.times import parse_moment
from quartermaster.desk.brains import phrases

# A time counts only this near to the end of a clause. Elsewhere, "within 2 days" is likelier to be part of the work.
_EDGE = 80
_SEARCHED = 600
_ANY_MOMENT = datetime(2000, 1, 3, tzinfo=UTC)  # Whether words are a time does not depend on when they are said.
_CLOCK = r"\d{1,2}(?::\d\d)?(?: ?[ap]m)?|noon|midnight"
_ENDING = re.compile(r"(?i)(?:,? (?:please|pls|thanks|at the latest))?[.!? ]*\Z")
_DEADLINE_OPENS = re.compile(
    r"(?i)[, ]+(?=by |before |within |in (?:\d|an? |half|the next|\w+ (?:min|hour|day|week)))"
    r"|(?<! for)(?<! of)(?<!from) (?=today|this week)|(?:,| -) (?=due |deadline )"
    r"|(?<=need it) |(?<=need this) |(?<=need that) "
)
_START_OPENS = re.compile(
    r"(?i)(?<! for)(?<!from)(?<! of) (?=at |on |tomorrow|tonight|next |this (?:afternoon|evening))"
)
# These say nothing about the work itself, so they are taken out of the request. A day often is part of the work.
_ONLY_A_DEADLINE = re.compile(rf"(?i)(?:within .*|in the next .*|(?:by|before) (?:{_CLOCK})(?: today)?)\Z")
_SOUNDS_LIKE_A_DEADLINE = re.compile(
    rf"(?i)(?:by|before) (?:\d\d?(?::\d\d|ish)?\Z"
    rf"|.*\b(?:end of|lunch\w*|weekend|(?:next|this) \w+|morning|tomorrow|{'|'.join(WEEKDAYS)})\b)"
)


class Deadline(NamedTuple):
    """A request and its deadline as typed, if any. `doubt` says why words that look like one were not taken."""

    request: str
    due: str = ""
    doubt: str = ""


def _is_a_time(words: str) -> bool:
    """Return whether the words are a time. Raises UnclearTime if they may be."""
    try:
        parse_moment(words, _ANY_MOMENT, UTC, ahead=True, in_sentence=True)
    except UnclearTime:
        raise
    except Refusal:
        return False
    return True


def _endings(text: str, opens: re.Pattern[str]) -> list[tuple[str, str]]:
    """List the ways to split a text where `opens` matches near its end, as what comes before and what after."""
    start = max(0, len(text) - _EDGE)
    ending = _ENDING.search(text, start)
    assert ending  # It may be empty.
    return [(text[: cut.start()], text[cut.end() : ending.start()]) for cut in opens.finditer(text, start)]


def deadline_first(text: str) -> Deadline | None:
    """Split off a deadline that opens the text, as in "by 5pm, send it"."""
    if re.match(r"(?i)by |before |within |in the next ", text):
        for cut in reversed(list(re.finditer(r"[,:]? +", text[:_EDGE]))):
            try:
                if _is_a_time(text[: cut.start()]) and text[cut.end() :].strip():
                    return Deadline(text[cut.end() :].strip(), text[: cut.start()].rstrip(",:"))
            except UnclearTime:
                continue
    return None


def _is_part_of_the_work(request: str) -> bool:
    """Return whether a time after these words would say what is wanted, and not by when."""
    start, end = request[:_EDGE], request[-_EDGE:]
    dates_a_thing = phrases.DATES_A_THING.search(end) and not phrases.WANTS_IT_DONE.search(f"{start} {end}")
    return bool(dates_a_thing or phrases.QUESTION.match(start) or phrases.SETS_A_BEHAVIOUR.search(start))


def split_deadline(text: str) -> Deadline:
    """Find a request's deadline: at its start, or at the end of it or of one of its first clauses."""
    ends = [len(text), *(pause.start() for pause in re.finditer(r"[,;.!?] | - | if | so | as ", text[:_SEARCHED]))]
    doubt = ""
    for end in ends:
        for request, words in _endings(text[:end], _DEADLINE_OPENS):
            words = re.sub(r"(?i)\Adeadline (?:is )?", "", words)
            words = "end of week" if words.lower() == "this week" else words
            try:
                is_a_time = bool(request.strip()) and _is_a_time(words)
            except UnclearTime as unclear:
                doubt, is_a_time = doubt or unclear.reason, False
            if is_a_time and _is_part_of_the_work(request):
                return Deadline(text)
            if is_a_time:
                return Deadline(request.strip() if end == len(text) and _ONLY_A_DEADLINE.match(words) else text, words)
            if _SOUNDS_LIKE_A_DEADLINE.match(words):
                doubt = doubt or f'I can\'t read "{words}" as a time.'
    if (first := deadline_first(text)) and first.request.lower().split()[0] in phrases.VERBS | {"please"}:
        return first
    return Deadline(text, doubt=doubt)


def later_start(text: str) -> str:
    """Return the words at either end of a request that say when to do it, as "at 5pm" does, or ""."""
    opens_with_one = _START_OPENS.match(f" {text[:_EDGE]}")
    openings = [("", text[: cut.start()]) for cut in re.finditer("[, ]", text[:_EDGE]) if opens_with_one]
    for request, words in openings + _endings(text, _START_OPENS):
        if phrases.DATES_A_THING.search(re.sub(rf"(?i) (?:before|after|by) (?:{_CLOCK})\Z", "", request[-_EDGE:])):
            return ""
        try:
            if _is_a_time(words):
                return words
        except UnclearTime:
            return words
    return ""


_DAY = "|".join(WEEKDAYS)
_PART = "morning|afternoon|evening|night"
_REPEATS = re.compile(
    rf"(?ai),? ?(?:\bat (?P<before>{_CLOCK}) )?\b(?:"
    rf"(?:on the (?:first|1st) (?:day )?of )?(?:every|each) (?:(?P<count>\d{{1,2}}) )?"
    rf"(?P<unit>minute|hour|day|weekday|week|month|{_PART}|(?:{_DAY})(?:(?:,| and) (?:{_DAY}))*)s?"
    rf"|on (?P<plural>weekday|{_DAY})s(?= at | ask | have | get |,)"
    rf"|(?P<adverb>hourly|daily|nightly|weekly|monthly)(?=[,.!]|\Z| at | ask | have | get )"
    rf")(?: (?P<part>{_PART})s?)?(?: on (?P<on>{_DAY})s?| on the (?P<date>\d\d?)(?:st|nd|rd|th))?"
    rf"(?: at (?P<after>{_CLOCK}))?(?![\w'-])[,:]?"
)
_ADVERBS = {"hourly": "hour", "daily": "day", "nightly": "night", "weekly": "week", "monthly": "month"}
_USUAL_HOUR = {"afternoon": 14, "evening": 18, "night": 22}


class Repetition(NamedTuple):
    cron: str
    words: str  # As typed.


def repetition(text: str) -> Repetition | None:
    """Read words such as "every weekday at 9am" as a cron line. With no time of day, it is 09:00."""
    if not (match := _REPEATS.search(text[:2_000])):
        return None
    unit, count = (match["unit"] or match["plural"] or _ADVERBS[match["adverb"].lower()]).lower(), match["count"]
    if unit in ("minute", "hour"):
        if count and not (int(count) and (60 if unit == "minute" else 24) % int(count) == 0):
            return None  # A cron line would start afresh each hour or day, and so leave uneven gaps.
        step = f"*/{count}" if count else "*"
        return Repetition(f"{step} * * * *" if unit == "minute" else f"0 {step} * * *", match[0])
    if count or not (time := _time_of_day(match["after"] or match["before"], (match["part"] or unit).lower())):
        return None
    days = [str((WEEKDAYS.index(day) + 1) % 7) for day in re.findall(_DAY, f"{unit} {match['on']}".lower())]
    weekdays = ",".join(days) or {"weekday": "1-5", "week": "1"}.get(unit, "*")
    return Repetition(
        f"{time[1]} {time[0]} {match['date'] or ('1' if unit == 'month' else '*')} * {weekdays}", match[0]
    )


_AGAIN_AND_AGAIN = re.compile(
    rf"(?ai)\b(?:every|each) (?:\w+ ){{0,2}}(?:minute|hour|day|week|month|year|quarter|{_PART}|{_DAY})s?\b(?!['\u2019])"
)


def may_repeat(text: str) -> bool:
    """Return whether a text asks for something again and again, whether or not `repetition` can read how often."""
    return bool(_AGAIN_AND_AGAIN.search(text, 0, 2_000))


def _time_of_day(clock: str | None, part: str) -> tuple[int, int] | None:
    if not clock:
        return _USUAL_HOUR.get(part, 9), 0
    if bare := re.fullmatch(r"([1-9]|1[012])(?::\d\d)?", clock):
        hour = int(bare[1]) % 12
        is_pm = hour > 5 if part == "night" else part in _USUAL_HOUR or (hour == 0 and part != "morning")
        clock += "pm" if is_pm else "am"
    try:
        moment = parse_moment(f"{clock}:00" if clock.isdecimal() else clock, _ANY_MOMENT, UTC, ahead=True)
    except Refusal:
        return None
    return moment.hour, moment.minute
