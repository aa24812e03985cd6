"""How long an agent may be silent before that is unusual: as configured, or else as learned from its own past."""

import math
from collections.abc import Sequence
from datetime import datetime

from coop_substrate.ancestry import forebears
from coop_substrate.members import Member
from coop_substrate.names import same
from quartermaster.fold import Wait
from quartermaster.journal.events import Expectation, GapNoticed
from quartermaster.overseer import Overseer

MOST_SAMPLES, FEWEST_SAMPLES = 50, 5
_MOST_ASSIGNMENTS = 2 * MOST_SAMPLES


def learn(waits_in_minutes: Sequence[float]) -> int | None:
    """The 95th percentile, with a margin that is wider the fewer the samples. None with too few."""
    ordered = sorted(waits_in_minutes[-MOST_SAMPLES:])
    if len(ordered) < FEWEST_SAMPLES:
        return None
    return max(1, math.ceil(ordered[math.ceil(0.95 * len(ordered)) - 1] * (1.25 + 5 / len(ordered))))


def expectation(overseer: Overseer, member: Member) -> Expectation:
    """For work whose delegation names no normal."""
    if member.expect:
        return Expectation(expect_minutes=member.expect_minutes, expect_source="agent")
    with overseer.ledger.reading():
        samples = _samples(overseer, member.nick)
    if (minutes := learn(samples)) is None:
        return Expectation()
    return Expectation(expect_minutes=minutes, expect_source="learned", expect_samples=len(samples))


def _samples(overseer: Overseer, nick: str) -> list[float]:
    """Its latest waits and then its forebears', in minutes, without the time in which we were not listening."""
    line, waits = [nick, *reversed(forebears(overseer.home.coop, nick))], list[Wait]()
    newest_first = f"number DESC LIMIT {_MOST_ASSIGNMENTS}"
    for assignment_id in (id for one in line for id in overseer.ledger.ids("agent = ?", one, order=newest_first)):
        if len(waits) >= MOST_SAMPLES:
            break
        if work := overseer.ledger.find(assignment_id):
            waits += [wait for wait in work.waits if any(same(wait.agent, one) for one in line)]
    waits = sorted(waits, key=lambda wait: wait.until)[-MOST_SAMPLES:]
    gaps = _gaps(overseer, min(wait.since for wait in waits)) if waits else []
    samples = []
    for _, since, until in waits:
        unheard = sum(max(0, (min(until, end) - max(since, start)).total_seconds()) for start, end in gaps)
        if not unheard or unheard < (until - since).total_seconds():
            samples.append(((until - since).total_seconds() - unheard) / 60)
    return samples


def _gaps(overseer: Overseer, since: datetime) -> list[tuple[datetime, datetime]]:
    found = []
    for event in overseer.journal.home_events(GapNoticed, newest_first=True):
        if (end := datetime.fromisoformat(event.at)) < since:
            break
        found.append((datetime.fromisoformat(event.data.since), end))
    return found
