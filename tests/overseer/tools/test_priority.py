"""Priorities: how they are set and kept, and the order in which work is then taken."""

import pytest
from support.briefings import inbox_of, take_turn

from coop_substrate.runner import claims


def turns(world, count, nick="bee"):
    return [take_turn(world, nick)[0] for _ in range(count)]


def ask_each(world, *priorities, agent="bee"):
    for priority in priorities:
        world.ask(f"some {priority} work", agent=agent, priority=priority)


def as_the_agent_has_it(world, nick="bee", id="a-1"):
    with inbox_of(world, nick) as inbox:
        return inbox.head(id).terms.priority


def test_a_request_of_normal_priority_stays_one_line(world):
    world.cli("delegate", "bee", "file it", "--priority", "normal")
    assert len(world.lines()) == 1
    assert world.row()["priority"] == "normal"


@pytest.mark.parametrize("command", [("delegate", "bee", "x", "--priority", "asap"), ("priority", "a-1", "asap")])
def test_an_unknown_level_is_refused_with_the_known_ones(world, command):
    world.ask()
    before = world.footprint()
    assert "'urgent', 'high', 'normal' or 'low'" in world.json(*command, status=1)["reason"]
    assert world.footprint() == before


def test_a_key_does_not_stand_for_another_priority(world):
    world.ask(key="k", priority="low")
    assert world.qm.delegate("bee", "file the receipts", key="k", priority="high")["code"] == "key_conflict"


def test_turns_go_by_priority_and_each_urgent_assignment_has_its_own(world):
    ask_each(world, "low", "normal", "urgent", "high", "urgent", "high")
    assert turns(world, 5) == [["a-3"], ["a-5"], ["a-4", "a-6"], ["a-2"], ["a-1"]]


def test_an_urgent_turn_is_shown_no_other_work_or_message(world):
    world.say("sam", "@bee some idle talk", "bee")
    ask_each(world, "normal", "urgent")
    told = take_turn(world)[1].text
    assert [text for text in ("urgent work", "normal work", "idle talk") if f"some {text}" in told] == ["urgent work"]


def test_a_message_that_urgent_work_may_be_waiting_for_goes_first_and_serves_only_that(world):
    ask_each(world, "normal", "urgent")
    turns(world, 2)
    ask_each(world, "high")
    world.say("sam", "@bee the password is swordfish", "bee")
    assert turns(world, 2) == [["a-2"], ["a-3"]]


@pytest.mark.slow
def test_a_program_takes_the_most_urgent_and_then_the_oldest(live):
    live.add_program("bee", 'echo "$COOP_TAG" >> ran')
    ask_each(live, "low", "normal", "high", "normal", "high")
    live.cli("priority", "a-4", "urgent")
    live.run_once("bee")
    assert (live.path / "ran").read_text().split() == ["a-4", "a-3", "a-5", "a-2", "a-1"]


@pytest.fixture
def team(world):
    world.add("ann", room="den"), world.add("bob", room="den")
    return world


def claimed_by_ann(team):
    with inbox_of(team, "ann") as inbox:
        before = inbox.open_tags()
        claims.race(inbox, team.rooms.roster.agent("ann"))
        return [tag for tag in inbox.open_tags() if tag not in before]


def test_a_team_takes_the_most_urgent_and_then_the_oldest(team):
    ask_each(team, "normal", "high", "high", agent="den")
    assert claimed_by_ann(team) == ["a-2"]


def test_a_teams_request_moves_up_when_the_owner_raises_it(team):
    ask_each(team, "normal", "normal", agent="den")
    team.cli("priority", "a-2", "urgent")
    assert claimed_by_ann(team) == ["a-2"]
    assert as_the_agent_has_it(team, "ann", "a-2") == "urgent"


@pytest.mark.parametrize(("own", "claimed"), [("low", ["a-2"]), ("normal", [])])
def test_an_agent_claims_ahead_of_its_own_queue_only_what_outranks_that(team, own, claimed):
    ask_each(team, own, agent="ann")
    ask_each(team, "normal", agent="den")
    assert claimed_by_ann(team) == claimed


def test_a_change_is_reported_and_is_on_record_as_the_owners(world):
    ask_each(world, "low")
    assert world.cli("priority", "1", "high").stdout == "a-1: its priority is now high, and was low.\n"
    assert world.json("show", "a-1")["timeline"][-1]["what"] == "sam set its priority to high"
    assert "high priority; asked" in world.cli("assignments").stdout


def test_a_change_can_be_made_in_chat(world):
    world.ask()
    world.tell("/priority a-1 urgent")
    assert world.row()["priority"] == "urgent"


def test_a_change_wakes_nobody(world):
    world.ask()
    take_turn(world)
    world.cli("priority", "a-1", "urgent")
    with inbox_of(world) as inbox:
        assert inbox.waiting() == []


@pytest.mark.slow
def test_closed_work_takes_no_priority(world):
    world.ask()
    world.say("bee", "[a-1] done")
    assert world.json("priority", "a-1", "high", status=1)["code"] == "already_closed"


def test_an_agent_cannot_change_a_priority_by_writing_the_line(world):
    world.ask()
    world.say("bee", '/priority a-1 {"priority": "urgent", "revision": 9}')
    assert (world.row()["priority"], as_the_agent_has_it(world)) == ("normal", "")


@pytest.mark.parametrize("level", ["urgent", "normal"])
def test_waiting_work_is_asked_with_the_priority_that_it_was_last_given(world, level):
    world.ask()
    world.ask("then this", after="a-1", priority="low")
    world.cli("priority", "a-2", level)
    assert world.qm.assignments()["waiting"][0]["priority"] == level
    world.say("bee", "[a-1] done")
    world.qm.tick()
    assert (world.row("a-2")["priority"], as_the_agent_has_it(world, id="a-2")) == (level, level)


@pytest.fixture(params=["at first", "later"])
def urgent(request, world):
    """a-1 is urgent, and old.db is from before it was asked."""
    world.cli("journal", "backup", "old.db")
    world.ask(priority="urgent" if request.param == "at first" else "low")
    world.cli("priority", "a-1", "urgent")
    return world


def test_a_priority_survives_a_restore(urgent):
    urgent.restore("old.db")
    assert urgent.row()["priority"] == "urgent"


@pytest.mark.slow
def test_a_priority_survives_a_restatement_and_then_a_restore(urgent):
    urgent.remake()
    urgent.qm.tick()
    assert as_the_agent_has_it(urgent) == "urgent"
    urgent.restore("old.db")
    assert urgent.row()["priority"] == "urgent"


@pytest.mark.slow
def test_a_priority_survives_a_reassignment(urgent):
    urgent.add("ant")
    urgent.cli("reassign", "a-1", "ant")
    assert (urgent.row()["priority"], as_the_agent_has_it(urgent, "ant")) == ("urgent", "urgent")


@pytest.mark.slow
def test_a_priority_survives_a_redo(urgent):
    urgent.say("bee", "[a-1] done")
    urgent.cli("redo", "a-1", "again")
    assert urgent.row("a-2")["priority"] == "urgent"


@pytest.mark.slow
@pytest.mark.parametrize("heir", ["ant", "cat"])
def test_the_latest_change_counts_after_a_restore_whichever_room_is_read_first(urgent, heir):
    urgent.add(heir)
    urgent.cli("reassign", "a-1", heir)
    urgent.cli("priority", "a-1", "high")
    urgent.restore("old.db")
    assert urgent.row()["priority"] == "high"


def test_a_change_to_waiting_work_survives_a_restore(world):
    world.ask()
    world.ask("then this", after="a-1")
    world.cli("journal", "backup", "old.db")
    world.cli("priority", "a-2", "high")
    world.restore("old.db")
    assert world.qm.assignments()["waiting"][0]["priority"] == "high"
