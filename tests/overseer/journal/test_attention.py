"""The index of work in doubt leaves out nothing that is late or needs the owner, and does leave out calm work."""

import sqlite3
from contextlib import closing
from datetime import timedelta
from itertools import product

import pytest
from support.world import START

from coop_substrate.formats.times import iso
from quartermaster.fold import fold
from quartermaster.journal import attention_projections, events, wait_projections
from quartermaster.ledger.decide import actions_for_owner

HEARD, OBSERVED = (None, "progress", "blocked"), ("queued", "held", "resumed", "stalled", "idle")


def history(verbs):
    """Return the events of work with a normal of 10 minutes, which has a line with each verb, 7 minutes apart."""
    found = []
    for seq, verb in enumerate(["request", *verbs], 1):
        at, place = iso(START + timedelta(minutes=7 * (seq - 1))), {"room": "bee", "reading": 1, "line": seq}
        said = events.StoredMessage(
            citation=f"bee:{seq}", **place, nick="bee", trust="verified", text=f"[a-1] {verb}", at=at, seen_at=at
        )
        data = events.Opened(agent="bee", room="bee", request="x", expect_minutes=10, message=said)
        if seq > 1:
            data = (events.Heard if verb in HEARD else events.Observed)(verb=verb, message=said)
        found.append(events.Event(seq, at, data.kind, "a-1", "bee", data))
    return found


def minutes_missed(verbs):
    """Return the minutes at which the work is late or needs the owner, though the index calls it calm."""
    happened = history(verbs)
    with closing(sqlite3.connect(":memory:")) as db:
        db.executescript(";".join(attention_projections.SCHEMA + wait_projections.SCHEMA))
        for event in happened:
            attention_projections.add(db, event)
        (look_at,) = db.execute("SELECT look_at FROM attention").fetchone()
    work = fold(happened).assignments["a-1"]
    moments = {minute: START + timedelta(minutes=minute) for minute in range(7 * len(verbs), 45, 2)}
    return [
        minute
        for minute, now in moments.items()
        if (work.late_by(now) is not None or actions_for_owner(work, now)) and look_at > now.timestamp()
    ]


@pytest.mark.slow
def test_no_run_of_lines_hides_work_that_is_late_or_needs_the_owner():
    runs = (verbs for length in range(4) for verbs in product(HEARD + OBSERVED, repeat=length))
    assert [verbs for verbs in runs if minutes_missed(verbs)] == []


def in_doubt(world):
    world.qm.fleet()
    with world.overseer.ledger.reading():
        return world.overseer.ledger.in_doubt(world.now()).ids()


@pytest.mark.parametrize(
    ("terms", "lines", "expected"),
    [
        ({}, [], []),
        ({"expect_minutes": 60}, ["progress: half"], []),
        ({"expect_minutes": 10}, ["queued"], []),
        ({"expect_minutes": 10}, [], ["a-1"]),
        ({"due": "20m"}, ["queued"], ["a-1"]),
        ({}, ["blocked: which?"], ["a-1"]),
        ({}, ["blocked: which?", "done"], []),
    ],
)
def test_after_half_an_hour_only_work_that_may_be_in_trouble_is_in_doubt(world, terms, lines, expected):
    world.ask(**terms)
    for line in lines:
        world.say("bee", f"[a-1] {line}")
    world.qm.fleet()
    world.wait(minutes=30)
    assert in_doubt(world) == expected
