"""Faults that people who run fleets meet, and that belong to no one package."""

import re
from dataclasses import replace

from support import owner
from support.world import REPO


def test_nothing_can_type_into_a_terminal():
    """A chase is a post. Only the pane that the owner types in, on the web desk, has a way to send keys."""
    sources = [*REPO.glob("quartermaster/**/*.py"), *REPO.glob("coop_substrate/**/*.py")]
    ways = r"send-keys|paste-buffer|TIOCSTI|xdotool|keystroke|/dev/pts"
    assert [path.name for path in sources if re.search(ways, path.read_text())] == ["terminals.py"]


def test_an_echo_at_the_desk_is_not_put_to_the_brain(world):
    world.ask()
    world.say("bee", "[a-1] done")
    world.qm.tick()
    world.say("sam", world.log("desk").read_text().rstrip(), "desk")
    before = world.footprint()
    assert world.qm.tick()["ok"]
    assert world.footprint() == before


def test_work_can_be_reassigned_after_the_clock_was_set_back(world):
    world.add("ant")
    world.ask()
    world.wait(hours=-1)
    owner.reassign(world.overseer, "a-1", "ant")
    assert (world.row()["agent"], world.row()["room"]) == ("ant", "ant")


def test_one_members_decline_cannot_be_cited_for_the_whole_team(world):
    world.add("ant", room="hive")
    world.add("wasp", room="hive")
    world.ask(agent="hive")
    decline = world.say("ant", "[a-1] declined: not mine", "hive")
    answers = [world.qm.heard("a-1", decline), world.qm.close_assignment("a-1", decline, "declined")]
    assert [answer.get("code") for answer in answers] == ["wrong_sender"] * 2


def test_a_plain_line_delivered_twice_in_one_page_counts_once(world):
    world.echo("09:00 < bee> hello")
    page = world.rooms.read("bee", None)
    with world.overseer.ledger.writing():
        taken = world.overseer.bookmarks.take("bee", replace(page, messages=page.messages * 2), "2026-03-02T09:00:00Z")
    assert taken == page.messages
