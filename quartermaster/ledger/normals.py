"""Work out an agent's normal: how long it may be silent. It is configured, or else learned from past replies."""

import math
from collections.abc import Sequence
from datetime import datetime

from coop_substrate.formats.names import same
from coop_substrate.roster.members import Member
from quartermaster.fold import Wait
from quartermaster.journal.events import Expectation, GapNoticed
from quartermaster.ledger.snapshot import Snapshot

MOST_SAMPLES, FEWEST_SAMPLES = 50, 5
_MOST_ASSIGNMENTS = 2 * MOST_SAMPLES


def learn_normal(waits_in_minutes: Sequence[float]) -> int | None:
    """Estimate a normal in minutes: the 95th percentile, with a margin that is wider the fewer the samples.

    Returns None if there are too few.
    """
    ordered = sorted(waits_in_minutes[-MOST_SAMPLES:])
    if len(ordered) < FEWEST_SAMPLES:
        return None
    return max(1, math.ceil(ordered[math.ceil(0.95 * len(ordered)) - 1] * (1.25 + 5 / len(ordered))))


def expectation_for(snapshot: Snapshot, member: Member) -> Expectation:
    """Return the agent's configured or learned normal, for work whose delegation names none."""
    if member.expect:
        return Expectation(expect_minutes=member.expect_minutes, expect_source="agent")
    with snapshot.ledger.reading():
        samples = _wait_samples(snapshot, member.nick)
    if (minutes := learn_normal(samples)) is None:
        return Expectation()
    return Expectation(expect_minutes=minutes, expect_source="learned", expect_samples=len(samples))


def _wait_samples(snapshot: Snapshot, nick: str) -> list[float]:
    """Return the agent's latest waits and then its forebears', in minutes, less the time when we were not listening."""
    lineage, waits = [nick, *reversed(snapshot.forebears(nick))], list[Wait]()
    for assignment_id in (id for name in lineage for id in snapshot.ledger.opened(agent=name).ids(_MOST_ASSIGNMENTS)):
        if len(waits) >= MOST_SAMPLES:
            break
        found = snapshot.ledger.waits_of(assignment_id)
        waits += [wait for wait in found if any(same(wait.agent, name) for name in lineage)]
    waits = sorted(waits, key=lambda wait: wait.until)[-MOST_SAMPLES:]
    gaps = _listening_gaps(snapshot, min(wait.since for wait in waits)) if waits else []
    samples = []
    for _, since, until in waits:
        gap_seconds = sum(max(0, (min(until, end) - max(since, start)).total_seconds()) for start, end in gaps)
        if not gap_seconds or gap_seconds < (until - since).total_seconds():
            samples.append(((until - since).total_seconds() - gap_seconds) / 60)
    return samples


def _listening_gaps(snapshot: Snapshot, since: datetime) -> list[tuple[datetime, datetime]]:
    found = []
    for event in snapshot.ledger.journal.home_events(GapNoticed, newest_first=True):
        if (end := datetime.fromisoformat(event.at)) < since:
            break
        found.append((datetime.fromisoformat(event.data.since), end))
    return found
