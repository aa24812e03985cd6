"""A team's request that waits because the team is busy."""

import pytest


@pytest.fixture
def team(world):
    """ant and bee are at work on a-1 and a-2, and a-3 is on offer to both."""
    world.add("ant")
    world.cli("room", "add", "shop")
    for nick in ("ant", "bee"):
        world.cli("room", "invite", "shop", nick)
        world.say(nick, f"[{world.ask(agent='shop')}] ack", "shop")
    world.ask(agent="shop", expect_minutes=5)
    return world


def after(world, minutes):
    world.wait(minutes=minutes)
    world.qm.tick(), world.wait(minutes=2)  # Past the grace that follows a gap.
    return [notice["about"] for notice in world.qm.tick()["told"]]


def test_it_is_neither_told_nor_an_inbox_item(team):
    assert (after(team, 12), team.inbox()) == ([], [])


def test_its_row_says_why_it_waits_and_is_not_overdue(team):
    team.wait(minutes=12)
    row = team.row("a-3")
    assert row["standing"].endswith("and waits its turn: all who could take it are busy")
    assert (row["turn"], row["overdue"]) == ("agent", False)


@pytest.mark.parametrize("word", ["done", "blocked: which year?"])
def test_one_who_comes_free_has_the_usual_time_to_take_it(team, word):
    team.wait(minutes=30)
    team.say("ant", f"[a-1] {word}", "shop")
    team.wait(minutes=4)
    assert team.row("a-3")["state"] == "posted"
    team.wait(minutes=2)
    assert ("a-3", "unclaimed") in team.inbox()


def test_it_waits_for_the_busy_one_when_the_free_one_has_declined(team):
    team.say("ant", "[a-1] done", "shop"), team.say("ant", "[a-3] declined", "shop")
    after(team, 12)
    assert team.inbox() == []


@pytest.mark.slow
def test_it_goes_to_the_owner_if_the_team_is_paused(team):
    team.cli("pause", "ant"), team.cli("pause", "bee")
    after(team, 12)
    assert team.inbox() == [("a-3", "unclaimed")]


@pytest.mark.slow
def test_it_goes_to_the_owner_if_one_who_is_free_leaves_it(team):
    team.add("cat"), team.cli("room", "invite", "shop", "cat")
    after(team, 12)
    assert team.inbox() == [("a-3", "unclaimed")]
