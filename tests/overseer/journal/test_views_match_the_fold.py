"""The SQL views `assignments` and `open_assignments` say what the fold says, column for column."""

import subprocess
from datetime import datetime
from unittest.mock import patch

import pytest
from simulation.fleet import Fleet, simulate
from support.owner import accept, cancel, reassign
from support.world import REPO, World

from quartermaster.fold import fold

OPEN_COLUMNS = ("id", "agent", "request", "opened_at", "asked_by", "expect_minutes", "due_at", "heard_at", "chases")


def row_of(assignment, asked_by):
    closed = assignment.closed
    return {
        "id": assignment.id,
        "agent": assignment.agent or None,
        "request": assignment.terms.request,
        "opened_at": assignment.opened_at,
        "asked_by": asked_by,
        "expect_minutes": assignment.expectation.expect_minutes,
        "due_at": assignment.due_at,
        "heard_at": assignment.heard_at,
        "chases": assignment.chases,
        "closed_at": assignment.closed_at,
        "outcome": closed and closed.outcome,
        "closed_on_word_of": closed and closed.message.nick,
        "closing_words": closed and closed.message.text,
        "evidence": closed and closed.message.citation,
        "judged_by": closed and closed.judged_by,
        "passed_check": assignment.terms.check if closed and closed.checked else None,
    }


def select(journal, view):
    cursor = journal.db.execute(f"SELECT * FROM {view}")
    names = [column[0] for column in cursor.description]
    rows = [
        {
            name: datetime.fromisoformat(value) if value and name.endswith("_at") else value
            for name, value in zip(names, row, strict=True)
        }
        for row in cursor
    ]
    return sorted(rows, key=lambda row: row["id"])


def assert_views_match(journal):
    with journal.reading():
        events = list(journal.select("1"))
        every, still_open = select(journal, "assignments"), select(journal, "open_assignments")
    actors = {event.seq: event.actor for event in events}
    folded = [row_of(work, actors[work.opened_seq]) for _, work in sorted(fold(events).assignments.items())]
    assert folded
    assert every == folded
    assert still_open == [{name: row[name] for name in OPEN_COLUMNS} for row in folded if not row["outcome"]]


def take_step(world, step):
    match step.split():
        case ["reassign", nick]:
            reassign(world.overseer, "a-1", nick)
        case ["retire", nick]:
            world.say(nick, "/retire"), world.qm.tick()
        case ["cancel"]:
            cancel(world.overseer, "a-1")
        case ["accept"]:
            accept(world.overseer, "a-1")
        case ["chase"]:
            world.qm.follow_up("a-1", "well?")
        case ["tick"]:
            world.qm.tick()
        case [nick, word]:
            world.say(nick, f"[a-1] {word}", "hive" if nick in ("ant", "wasp") else nick.removesuffix("-II"))


@pytest.mark.parametrize(
    ("agent", "terms", "steps"),
    [
        ("bee", {}, "bee ack, chase, reassign ant, ant progress, reassign bee, bee done"),
        ("bee", {"expect_minutes": 7, "due": "2h"}, "bee blocked, reassign ant, ant failed"),
        ("hive", {}, "ant claimed, ant progress, ant declined, wasp ack, reassign bee"),
        ("hive", {"expect_minutes": 7}, "wasp declined, ant claimed, ant declined"),
        ("hive", {}, "ant declined, wasp declined, tick"),
        ("hive", {}, "ant done"),
        ("hive", {}, "cancel, ant claimed"),
        ("bee", {}, "bee ack, retire bee, bee-II done"),
        ("bee", {}, "bee ack, cancel, bee done, bee progress"),
        ("bee", {}, "bee finished, accept, bee progress, tick"),
    ],
)
def test_after_each_step_of_a_history(world, agent, terms, steps):
    world.add("ant", room="hive", expect="45m"), world.add("wasp", room="hive", expect="20m")
    world.overseer.refresh()
    world.ask(agent=agent, **terms)
    for step in steps.split(", "):
        world.wait(minutes=1)
        take_step(world, step)
        world.row()
        assert_views_match(world.overseer.journal)


def test_after_a_check_has_passed(live):
    live.add("bee")
    live.configure_table("checks", tests="true")
    live.cli("delegate", "bee", "file them", "--check", "tests")
    live.say("bee", "[a-1] done"), live.cli("tick")
    assert live.sql("SELECT passed_check FROM assignments") == [("tests",)]
    assert_views_match(live.overseer.journal)


@pytest.mark.parametrize("name", ["format-1", "format-2", "format-3", "release-b704f84"])
def test_in_a_stored_home(tmp_path, name):
    subprocess.run(["tar", "-xzf", REPO / f"tests/homes/{name}.tar.gz"], check=True)
    with World(tmp_path / "home", stopped_clock=False, existing=True) as home:
        assert_views_match(home.overseer.journal)


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 6))])
def test_after_each_day_of_a_simulated_fleet(seed):
    def live_a_day_and_compare(fleet):
        live_a_day(fleet)
        if fleet.overseer.journal.db.execute("SELECT 1 FROM events WHERE kind = 'opened'").fetchone():
            assert_views_match(fleet.overseer.journal)

    live_a_day = Fleet.live_a_day
    with patch.object(Fleet, "live_a_day", live_a_day_and_compare):
        simulate(seed, parts=("heirs", "checks", "backups", "chains"))
