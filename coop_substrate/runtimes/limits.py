"""Read when a subscription's usage limit resets from the error message of Claude Code or Codex."""

import re
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.times import parse_moment

_MOST_CHARACTERS = 1_000
_MINUTE = timedelta(minutes=1)
# A time that passed this recently is a reset that is running late, and not the same time tomorrow.
_LATE_BY = timedelta(minutes=10)

# A message must open with one of these. An API's rate limit, a full context or a quoted limit does not.
_USAGE_LIMIT = re.compile(
    r"(?:(?:API )?Error: (?:429 )?)?"
    r"(?:You['\u2019]ve (?:hit|reached) your (?!(?:rate|context|fast) )(?:[\w'-]+ ){0,3}limit"
    r"|You['\u2019]re out of (?:extra )?usage"
    r"|(?:Claude (?:AI )?)?(?:usage|session|[0-9]+-hour|(?:\w+ )?weekly|monthly) limit reached)\b",
    re.IGNORECASE,
)
_EPOCH = re.compile(r"\|([0-9]{10})$")
_RESET = re.compile(
    r"\b(?:resets?|(?P<retry>try again)) (?P<when>(?:[\w ,:]|(?<=[ap])\.m\.)+)(?:\((?P<zone>[\w/+-]+)\))?",
    re.IGNORECASE,
)


def limit_reset(message: str, now: datetime) -> datetime | None:
    """Return when the usage limit that an error message reports will reset, in UTC and always after `now`.

    It reads "resets 4:10am (America/Sao_Paulo)", "try again at Dec 27th, 2026 7:02 PM" and "try again in 2 days
    3 hours". A time with no zone is this machine's. Returns None for any other error, and for a limit that names no
    time to come.
    """
    message = message.strip()[:_MOST_CHARACTERS]
    if not _USAGE_LIMIT.match(message):
        return None
    if epoch := _EPOCH.search(message):
        reset: datetime | None = datetime.fromtimestamp(int(epoch[1]), UTC)
    else:
        reset = next(filter(None, (_moment(said, now) for said in _RESET.finditer(message))), None)
    if reset is None or reset < now - _LATE_BY:
        return None
    return (reset if reset > now else now + _MINUTE).astimezone(UTC)


def _moment(said: re.Match[str], now: datetime) -> datetime | None:
    """Return the time that a match of `_RESET` names, or None if it names none."""
    when = said["when"].strip().lower()
    try:
        if when.startswith("in "):
            return parse_moment(when.replace("less than a minute", "1 minute"), now, UTC, ahead=True)
        local = now.astimezone().tzinfo or UTC
        zone = ZoneInfo(said["zone"]) if said["zone"] else local
        # After "until", a day with no time of day means its start.
        moment = parse_moment(f"until {re.sub('^(?:at|on) ', '', when)}", now - _LATE_BY, zone, ahead=True)
    except (Refusal, ZoneInfoNotFoundError, ValueError, OSError):
        return None
    if zone is local and not when.endswith(("utc", "gmt")):  # That is today's offset, and the clocks may change first.
        moment = moment.astimezone(local).replace(tzinfo=None).astimezone()
    return moment + _MINUTE if said["retry"] else moment  # Codex cuts the seconds off.
