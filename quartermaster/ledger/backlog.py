"""Tell a team's request that only waits for a busy team from one that nobody takes."""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from coop_substrate.protocol.lifecycle import State
from quartermaster.fold import Assignment, TeamWait

_AT_WORK = (State.WORKING, State.QUEUED, State.AWAITING_PERMISSION)


class Availability(NamedTuple):
    """Whether an agent has work in hand, and when it last had."""

    nick: str
    is_busy: bool
    last_busy_at: datetime | None


def availability(nick: str, assignments: list[Assignment]) -> Availability:
    """Judge an agent by its open assignments, and by the last that it closed."""
    is_busy = any(work.picked_up and work.phase in _AT_WORK for work in assignments)
    words = [work.closed.message if work.closed else work.last_word for work in assignments]
    ends = [datetime.fromisoformat(word.at) for word in words if word]
    return Availability(nick, is_busy, max(ends, default=None))


def team_wait(request: Assignment, takers: Iterable[Availability]) -> TeamWait | None:
    """Return how the agents stand that could take a request. None if there are none, or one has never been busy."""
    able = [taker for taker in takers if taker.nick.lower() not in request.declined]
    free_since = [taker.last_busy_at for taker in able if not taker.is_busy]
    if not able or None in free_since:
        return None
    return TeamWait(min(filter(None, free_since), default=None))
